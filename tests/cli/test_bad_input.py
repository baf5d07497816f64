"""Each gets one line on stderr, exit code 2, and leaves nothing behind."""

import shutil

import numpy as np
import pytest

from tests.helpers import TINY, refusal, tone, write_audio, write_json


@pytest.fixture(autouse=True)
def folders(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "junk").mkdir()
    (tmp_path / "junk" / "a.wav").write_text("junk")
    (tmp_path / "bad.json").write_text("{")
    write_audio(tmp_path / "silent" / "a.wav", np.zeros(4000))
    write_audio(tmp_path / "quiet" / "a.wav", tone(200, 8000, 0.11 * 2**0.5))
    yield
    assert not (tmp_path / "logdir").exists()


@pytest.mark.parametrize(
    "words, message",
    [
        ("", "no folder VCTK-Corpus"),
        ("--data_dir empty", "has no audio files"),
        ("--data_dir junk", "none can be read (a.wav: Format not recognised"),
        ("--data_dir silent", "are silent"),
        ("--data_dir silent --silence_threshold 0", "are silent"),
        ("--data_dir quiet --silence_threshold 0.3", "leaves none (the loudest reaches 0.11)"),
        ("--data_dir quiet --validation_dir gone", "Point --validation_dir"),
        ("--data_dir quiet --cache_dir bad.json", "Choose another with --cache_dir"),
        ("--wavenet_params bad.json", "not valid JSON"),
        ("--wavenet_params smal", "one of: default, anyvoice, demo, music"),
        ("--logdir a --logdir_root b", "cannot be used together"),
        ("--logdir a --restore_from b", "cannot be used together"),
        ("--logdir bad.json", "cannot create the folder"),
        ("--validation_dir a --validation_split 0.1", "cannot be used together"),
        ("--demo --data_dir quiet", "cannot be used together"),
        ("--num_gpus 2 --device cpu", "means --device gpu"),
        ("--num_gpus 2 --gpu_nums 3", "means --num_towers 3"),
        ("--restore_from empty", "no checkpoint in"),
        ("--labels bad.json", "Add --gc_channels"),
        ("--data_dir quiet --lr_schedule step", "needs --decay_steps"),
        ("--data_dir quiet --features_dir empty", "needs a vocoder"),
        ("--lr_drops 1.5:0", "above 0 and at most 1"),
        ("--learning_rate nan", "a finite number"),
        ("--ema_decay 1", "not including, 1"),
        ("--run_name ../x", "plain folder name"),
    ],
)
def test_train(words, message):
    assert message in refusal("train", *words.split())


@pytest.mark.parametrize(
    "words, message",
    [
        ("", "CHECKPOINT"),
        ("empty", "no checkpoint in"),
        ("gone/model.ckpt-3", "no checkpoint at"),
        ("empty --samples 1 --seconds 1", "cannot be used together"),
        ("gone.npz", "no file gone.npz"),
        ("empty --top_p 0", "above 0"),
        ("empty --precision fast --fast_generation false", "needs the compiled sampler"),
        ("empty --speaker a --gc_id 0", "cannot be used together"),
    ],
)
def test_generate(words, message):
    assert message in refusal("generate", *words.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    "words, message",
    [
        ("", "needs a speaker. Choose with --speaker or --gc_id from: ann (id 0), bob (id 1)"),
        ("--speaker cy", "not trained on the speaker cy"),
        ("--gc_id 0 --gc_cardinality 7", "which has 2"),
        ("--speaker ann,bob --num_outputs 1", "too few for 2 speakers"),
        ("--speaker ann,bob --wav_out_path -", "carries one output"),
        ("--gc_id 0 --condition quiet", "takes no --condition"),
        ("--gc_id 0 --wav_seed junk/a.wav", "as audio"),
        ("--gc_id 0 --wav_out_path empty", "cannot write to"),
    ],
)
def test_generate_from_a_model(exported, words, message):
    assert message in refusal("generate", exported, *words.split())


@pytest.mark.slow
def test_checkpoints_that_do_not_fit_or_are_damaged(trained, tmp_path):
    for path in trained.glob("model.ckpt-11.*"):
        shutil.copy(path, "empty")
    error = refusal("generate", "empty", "--wavenet_params", "default")
    assert "dilations" in error and "the checkpoint" in error
    write_json(tmp_path / "wide.json", {**TINY, "skip_channels": 13})
    error = refusal("train", "--restore_from", "empty", "--wavenet_params", "wide.json")
    assert "skip_channels" in error and "13" in error
    (tmp_path / "empty" / "model.ckpt-11.data-00000-of-00001").write_bytes(b"short")
    assert "is damaged" in refusal("generate", "empty/model.ckpt-11")
