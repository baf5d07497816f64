import shutil

import numpy as np
import pytest

import wavenet
from tests.helpers import (
    ROOT,
    assert_same_tensors,
    record,
    refusal,
    tensors,
    tone,
    train,
    wavenet_command,
    write_audio,
    write_corpus,
)
from wavenet.config.architecture import EMBEDDING
from wavenet.evaluation.evaluate import _held_out_audio
from wavenet.runs.stored_model import read_model

RELEASED = ROOT / "tests/releases/f489101"
BASE = RELEASED / "adam_speakers_average"


def assert_only_the_last_row_is_new(before, after):
    assert len(after[EMBEDDING]) == len(before[EMBEDDING]) + 1
    for name, value in before.items():
        assert after[name][: len(value)].tobytes() == value.tobytes(), name


@pytest.mark.slow
@pytest.mark.tf1
def test_old_voices_keep_every_bit_and_the_run_resumes_exactly(tmp_path):
    """In place, where the stored momentum, L2 and the moving average would all move them."""
    shutil.copytree(RELEASED / "audio", "audio")
    for take in range(4):
        write_audio(tmp_path / f"audio/cy/take{take}.wav", tone(700, 1500))
    for name in ("whole", "halves"):
        shutil.copytree(BASE, name)
    flags = ["--new_speakers_only", "--learning_rate", 0.1, "--clip_seconds", 0]
    flags += ["--max_checkpoints", 0, "--validation_by", "time"]
    assert "of known speakers" in train("--logdir", "whole", *flags, "--num_steps", 12).stdout
    train("--logdir", "halves", *flags, "--num_steps", 9)
    assert "--speaker cy" in train("--logdir", "halves", "--num_steps", 12).stdout
    assert_same_tensors("whole/model.ckpt-11", "halves/model.ckpt-11")

    assert record(tmp_path / "whole")["held_out_data"]["files"] == 4  # The new speaker's alone.
    model = read_model("whole")
    assert {each.speaker for each in _held_out_audio(model, model, {}).recordings} == {2}

    for averaged in (True, False):
        before, after = (read_model(run, averaged=averaged).weights for run in (BASE, "whole"))
        assert_only_the_last_row_is_new(before, after)
        earlier = read_model("halves/model.ckpt-8", averaged=averaged).weights
        assert np.abs(after[EMBEDDING][2] - earlier[EMBEDDING][2]).min() > 1e-4


@pytest.mark.slow
def test_a_classic_checkpoint_gains_a_named_voice_and_keeps_its_ids(tmp_path, real_data):
    classic = real_data / "reference/speakers"
    write_corpus(tmp_path / "audio", speakers=["cy"])
    flags = ["--new_speakers_only", "--recipe", "fast", "--num_steps", 3, "--clip_seconds", 0]
    result = train("--restore_from", classic, "--data_dir", "audio", "--run_name", "run", *flags)
    assert "--speaker cy" in result.stdout
    run = tmp_path / "logdir/train/run"
    assert record(run)["speakers"]["ids"] == {"cy": 229}
    assert_only_the_last_row_is_new(read_model(classic).weights, tensors(run / "model.ckpt-2"))

    wavenet_command("export", run, "model.npz")
    expected = wavenet.load(classic).generate(200, speaker=226, seed=0)
    for speaker in (226, "p226"):
        actual = wavenet.load("model.npz").generate(200, speaker=speaker, seed=0)
        np.testing.assert_array_equal(actual, expected)


def test_it_needs_a_model_with_speakers_and_a_new_one():
    flags = ["train", "--new_speakers_only", "--data_dir", RELEASED / "audio"]
    assert "--restore_from" in refusal(*flags)
    assert "no new speaker" in refusal(*flags, "--restore_from", f"{BASE}.npz")
    assert "has none" in refusal(*flags, "--restore_from", RELEASED / "sgd_logistic_mel.npz")
