"""Frames that come with a corpus, and the statistics that standardise them."""

from pathlib import Path

import numpy as np
import pytest

from tests.helpers import RATE, dataset_for, tone, write_audio
from wavenet import InputError
from wavenet.config.architecture import (
    FRAME_LOG_DEVIATION,
    FRAME_MEAN,
    TARGET_LOG_DEVIATION,
    TARGET_MEAN,
    Architecture,
)
from wavenet.config.options import DataOptions
from wavenet.config.params import parse_params
from wavenet.data.dataset import caveat_lines, summary_lines
from wavenet.data.frame_files import refuse_doubtful_frames
from wavenet.data.statistics import frame_statistics, restandardised, target_statistics

PARAMS = parse_params(
    {
        "target": "npy",
        "target_channels": 3,
        "local_condition": "npy",
        "lc_channels": 3,
        "dilations": [1],
    },
    "test",
)
FRAMES = np.random.RandomState(0).normal(1, 0.2, (200, 3)).astype(np.float32)
STATISTICS = ((FRAME_MEAN, FRAME_LOG_DEVIATION), (TARGET_MEAN, TARGET_LOG_DEVIATION))


def corpus_of(frames):
    for folder in (Path("frames"), Path("conditions")):
        folder.mkdir(exist_ok=True)
        np.save(folder / "a.npy", frames.astype(np.float32))
    return dataset_for(DataOptions("frames", features_dir="conditions"), PARAMS, None).training


def weights_for(frames):
    corpus = corpus_of(frames)
    ones = {name: np.ones(shape, np.float32) for name, shape in Architecture(PARAMS).shapes.items()}
    return {**ones, **frame_statistics(corpus), **target_statistics(corpus)}


def assert_standard(frames, weights):
    for mean, log_deviation in STATISTICS:
        scores = (frames - weights[mean]) / np.exp(weights[log_deviation])
        np.testing.assert_allclose([scores.mean(axis=0), scores.std(axis=0) - 1], 0, atol=0.02)


@pytest.mark.parametrize("units", [1e-15, 1e-6, 1e5])
def test_units_do_not_matter_in_training_or_fine_tuning(units):
    assert_standard(units * FRAMES, weights_for(units * FRAMES))
    trained = weights_for(FRAMES)
    assert_standard(units * FRAMES, restandardised(trained, corpus_of(units * FRAMES)))


@pytest.mark.parametrize("units", [1e-6, 1])
def test_a_channel_that_was_constant_joins_in_without_changing_the_sound(units):
    trained = weights_for(FRAMES * [1, 0, 1])
    frames = FRAMES * [1, units, 1]
    weights = restandardised(trained, corpus_of(frames))
    assert_standard(frames, weights)
    for name in ("wavenet/local_condition/filter", "wavenet/causal_layer/filter"):
        assert weights[name].any(axis=(0, 2)).tolist() == [True, False, True]
    with pytest.raises(InputError, match="channel 1"):
        restandardised(trained, corpus_of(frames), may_change=False)


def test_similar_frames_leave_the_weights_alone():
    trained = weights_for(FRAMES * [1, 0, 1] + 0.1)
    weights = restandardised(trained, corpus_of(FRAMES * [2, 0, 0] + 0.1), may_change=False)
    assert all(np.array_equal(weights[name], trained[name]) for name in trained)


def vocoder_data(kind, frames, **options):
    values = {"sample_rate": RATE, "local_condition": kind, "lc_channels": 3, "hop_length": 40}
    for hertz, name in enumerate(("audio/a", "audio/b"), 200):
        write_audio(Path(f"{name}.wav"), tone(hertz, 8000))
        np.save(f"{name}.npy", frames)
    return dataset_for(DataOptions("audio", **options), parse_params(values, "test"), None)


@pytest.mark.parametrize("options", [{}, {"validation_split": 0.5}, {"features_dir": "audio"}])
def test_frames_that_are_used_are_not_passed_over(options):
    assert "Passed over" not in summary_lines(vocoder_data("npy", FRAMES, **options))[-1]
    np.save("audio/spare.npy", FRAMES)
    assert summary_lines(vocoder_data("npy", FRAMES, **options))[-1] == "Passed over: 1 .npy file"


def test_magnitudes_are_not_taken_for_log_mels():
    corpus = vocoder_data("mel", FRAMES / 4, features_dir="audio").training
    assert "2 doubtful files" in caveat_lines(corpus)[0]
    with pytest.raises(InputError, match="no negative value"):
        refuse_doubtful_frames(corpus)
