import os

import numpy as np
import pytest

from tests.helpers import TINY, Bomb, inspect, refusal, tone, write_audio, write_json
from wavenet import InputError
from wavenet.config.architecture import FRAME_LOG_DEVIATION, FRAME_MEAN
from wavenet.features.frame_arrays import require_same_units

GOOD = np.zeros((20, 3), np.float32)


@pytest.fixture(autouse=True)
def one_recording(tmp_path):
    write_audio(tmp_path / "audio" / "a.wav", tone(200, 1000))
    write_json(
        tmp_path / "p.json", {**TINY, "local_condition": "npy", "lc_channels": 3, "hop_length": 50}
    )


@pytest.mark.parametrize(
    "frames, phrases",
    [
        (GOOD.T, ["[3, 20]", "[20, 3]", "transposed"]),
        (GOOD[:, :2], ["[20, 2]", "[20, 3]", '"lc_channels": 2']),
        (GOOD[:10], ["[10, 3]", "[20, 3]", "suggest a hop of 100"]),
        (GOOD[None], ["[1, 20, 3]", "[20, 3]", "no batch axis"]),
        (GOOD.astype(complex), ["[20, 3]", "real numbers"]),
        (np.where(np.arange(20)[:, None] == 7, np.nan, GOOD), ["[20, 3]", "NaN in frame 7"]),
        (np.array([Bomb()]), ["Python objects", "[20, 3]", "numpy.save"]),
        (None, ["there is no", "a.npy", "[20, 3]", "--features_dir"]),
    ],
)
def test_training_refuses_them_with_both_shapes_and_the_fix(frames, phrases):
    if frames is not None:
        np.save("audio/a.npy", frames)
    error = refusal("train", "--data_dir", "audio", "--wavenet_params", "p.json")
    assert all(phrase in error for phrase in phrases), error
    assert not os.path.exists("unpickled") and not os.path.exists("logdir")


@pytest.mark.parametrize("frames", [np.zeros((21, 3), int), np.zeros((3, 19), ">f8").T])
def test_other_tools_paddings_and_number_types_are_taken(frames):
    np.save("audio/a.npy", frames)
    assert "1 file" in inspect("audio", "--wavenet_params", "p.json").stdout


def test_held_out_audio_never_gets_the_frames_of_its_namesake(tmp_path):
    write_audio(tmp_path / "held" / "a.wav", tone(300, 1000))
    np.save("a.npy", GOOD)
    flags = ["audio", "--wavenet_params=p.json", "--features_dir=.", "--validation_dir=held"]
    assert "frames of a training file" in refusal("inspect", *flags)
    np.save("held/a.npy", GOOD)
    assert "Held out: 1 file" in inspect(*flags).stdout


def test_a_condition_in_other_units_is_refused_but_a_rare_flag_is_not():
    statistics = {FRAME_MEAN: np.array([5.3, 0.001]), FRAME_LOG_DEVIATION: np.log([0.3, 0.03])}
    require_same_units(np.array([[5.9, 1.0]] * 9), statistics, "a.npy")
    with pytest.raises(InputError, match="channel 0 is about 220"):
        require_same_units(np.array([[220.0, 0.0]] * 9), statistics, "a.npy")
