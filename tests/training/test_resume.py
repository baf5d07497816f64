import os
import shutil
import signal
import time

import numpy as np
import pytest

from tests.helpers import (
    ROOT,
    assert_same_tensors,
    command_line,
    generate,
    metrics,
    read_until,
    record,
    refusal,
    saved_steps,
    started,
    summaries,
    tensors,
    train,
    write_corpus,
)
from wavenet.config.architecture import EMBEDDING

pytestmark = pytest.mark.slow


def losses(run):
    return [(row["step"], row["loss"]) for row in metrics(run)]


def on_one_core():
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


@pytest.mark.parametrize(
    "optimizer", ["adam", *(pytest.param(x, marks=pytest.mark.drill) for x in ("sgd", "rmsprop"))]
)
def test_twenty_steps_equal_ten_and_ten(tiny, tmp_path, optimizer):
    flags = [*tiny, "--optimizer", optimizer, "--gc_channels", 4, "--batch_size", 3]
    flags += ["--piece_size", 200, "--l2_regularization_strength", 1e-3]
    train(*flags, "--logdir", "whole", "--num_steps", 20, "--checkpoint_every", 9)
    shutil.copytree("whole", "moved", ignore=shutil.ignore_patterns("model.ckpt-1[89].*"))
    result = train("--logdir", "moved", "--checkpoint_every", 50, preexec_fn=on_one_core)
    assert "at step 10" in result.stdout
    assert "Changing --checkpoint_every from 9 to 50" in result.stdout
    assert_same_tensors("whole/model.ckpt-19", "moved/model.ckpt-19")
    assert losses(tmp_path / "whole") == losses(tmp_path / "moved")


@pytest.mark.drill
@pytest.mark.tf1
def test_signals_lose_nothing(tiny, tmp_path):
    run = tmp_path / "run"
    flags = [*tiny, "--logdir", run, "--checkpoint_every", 10_000]
    for number, code in ((signal.SIGINT, 130), (signal.SIGTERM, 143)):
        with started(command_line("train", *flags)) as process:
            for _ in range(3):
                shown = int(read_until(process, "step ").split()[1])
            for _ in range(2):  # As `timeout` does: to the process, then to its group.
                process.send_signal(number)
                time.sleep(0.01)
            _, stderr = process.communicate(timeout=60)
        assert (process.returncode, stderr) == (code, "")
        assert saved_steps(run)[-1] >= shown
        flags = ["--logdir", run]

    steps = metrics(run)[-1]["step"] + 5
    train("--logdir", run, "--num_steps", steps)
    train(*tiny, "--logdir", "calm", "--num_steps", steps)
    assert_same_tensors(run / f"model.ckpt-{steps - 1}", f"calm/model.ckpt-{steps - 1}")
    assert losses(run) == losses(tmp_path / "calm")


@pytest.mark.parametrize(
    "prefix, code", [([], 128 + signal.SIGHUP), (["nohup"], 128 + signal.SIGUSR1)]
)
@pytest.mark.drill
def test_a_hangup_or_a_schedulers_warning_saves_but_nohup_still_holds(tiny, tmp_path, prefix, code):
    words = [*prefix, *command_line("train", *tiny, "--logdir=run", "--checkpoint_every=9999")]
    with started(words) as process:
        read_until(process, "step 1 ")
        process.send_signal(signal.SIGHUP)
        if prefix:
            read_until(process, f"step {len(metrics(tmp_path / 'run')) + 20} ")
            process.send_signal(signal.SIGUSR1)
        process.communicate(timeout=60)
    assert process.returncode == code
    assert saved_steps(tmp_path / "run")[-1] == metrics(tmp_path / "run")[-1]["step"] > 0


@pytest.mark.drill
def test_ctrl_c_does_not_wait_for_the_sampler_to_compile(tiny, tmp_path):
    words = command_line("train", *tiny, "--logdir=run", "--num_steps=1", "--clip_seconds=0.1")
    with started(words, env={**os.environ, "NUMBA_CACHE_DIR": "empty"}) as process:
        read_until(process, "Compiling a part of the sampler")
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60)[1], process.returncode) == ("", 130)
    assert saved_steps(tmp_path / "run") == [0]
    assert not any(value.tag.startswith("generated") for _, value in summaries(tmp_path / "run"))


@pytest.mark.drill
def test_a_second_trainer_is_refused_and_a_closed_pipe_does_not_stop_the_save(tiny, tmp_path):
    with started(command_line("train", *tiny, "--logdir", "run")) as process:
        read_until(process, "step 3 ")
        assert "another trainer" in refusal("train", "--logdir", "run")
        process.stdout.close()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 130
    assert saved_steps(tmp_path / "run")[-1] == metrics(tmp_path / "run")[-1]["step"]


def test_a_finished_run_says_so_and_its_shape_is_fixed(trained):
    shutil.copytree(trained, "run")
    assert "already finished 12 steps" in train("--logdir", "run").stdout
    more = ["--logdir", "run", "--num_steps", 13]
    assert "trained with 4" in refusal("train", *more, "--gc_channels", 8)
    assert "skip_channels is 128, not 12" in refusal("train", *more, "--wavenet_params", "small")


def test_a_changed_corpus_starts_an_epoch_and_keeps_ids_and_rows(trained, tmp_path):
    run = tmp_path / "run"
    shutil.copytree(trained, run)
    write_corpus(tmp_path / "more", ["abe", "ann", "bob"])
    result = train("--logdir", run, "--data_dir", "more", "--num_steps", 13, "--learning_rate", 0)
    assert "starting a new epoch" in result.stdout and "New speakers: abe" in result.stdout
    assert record(run)["speakers"]["ids"] == {"ann": 0, "bob": 1, "abe": 2}
    before, after = tensors(run / "model.ckpt-11"), tensors(run / "model.ckpt-12")
    np.testing.assert_array_equal(after[EMBEDDING][:2], before[EMBEDDING])
    assert after[EMBEDDING][2].any()
    assert after["training/position"] % after["training/epoch_length"] == 2  # Two towers.


def test_restoring_onto_new_speakers_keeps_rows_and_odd_labels_stay_text(trained, tiny, tmp_path):
    write_corpus(tmp_path / "audio", ["x", "y", "z"], takes=1)
    (tmp_path / "l.csv").write_text('x/take0,../x\ny/take0,"a\tb"\nz/take0,bob\n')
    flags = ["--data_dir=audio", "--labels=l.csv", "--num_steps=1", "--learning_rate=0"]
    train(*tiny, *flags, "--restore_from", trained, "--run_name=r", "--clip_seconds=0.01")
    run = tmp_path / "logdir" / "train" / "r"
    assert record(run)["speakers"]["ids"] == {"ann": 0, "bob": 1, "../x": 2, "a\tb": 3}
    table = tensors(run / "model.ckpt-0")[EMBEDDING]
    np.testing.assert_array_equal(table[:2], tensors(trained / "model.ckpt-11")[EMBEDDING])
    assert (run / "speaker_labels.tsv").read_text().endswith("../x\t2\na\\tb\t3\n")
    assert "generated/../x" in {value.tag for _, value in summaries(run)}
    assert [path.name for path in run.parent.iterdir()] == ["r"]


@pytest.mark.drill
def test_a_run_moves_between_the_stacks(tiny, tmp_path):
    old = ROOT / ".venv-tf1" / "bin" / "python"
    if not (ROOT / ".venv-tf1" / ".installed").exists():
        pytest.skip("no TensorFlow 1.15 in .venv-tf1: `make test` installs it, given a Python 3.7")
    flags = [*tiny, "--gc_channels", 4, "--num_steps", 4, "--recipe", "fast", "--decay_steps", 8]
    flags += ["--short_context", 4, "--short_context_steps", 3]
    assert "TensorFlow 1.15" in train(*flags, "--logdir", "old", python=old).stdout
    assert "TensorFlow 2." in train(*flags, "--logdir", "new").stdout
    for name in ("old", "new"):
        shutil.copytree(name, f"{name}-on-old")
        on_old = train("--logdir", f"{name}-on-old", "--num_steps", 8, python=old)
        on_new = train("--logdir", name, "--num_steps", 8)
        for output in (on_old.stdout, on_new.stdout):
            assert "at step 4" in output and "afresh" not in output and "new epoch" not in output
        assert_same_tensors(f"{name}/model.ckpt-7", f"{name}-on-old/model.ckpt-7", 1e-5)
    generate("new", "--speaker", "ann", "--samples", 50, "--wav_out_path", "a.wav", python=old)
    assert (tmp_path / "a.wav").stat().st_size == 88 + 100


@pytest.mark.slow
def test_momentum_that_dies_away_leaves_no_denormals_to_slow_the_steps(tiny):
    # Most codes never occur, and the others seldom, so their rows' momentum only decays.
    train(
        *tiny,
        "--optimizer=sgd",
        "--momentum=1e-6",
        "--num_steps=16",
        "--sample_size=3",
        "--logdir=run",
    )
    momentum = np.abs(tensors("run/model.ckpt-15")["optimizer/sgd/momentum"])
    assert np.finfo(np.float32).tiny <= momentum[momentum > 0].min() < 1e-25
