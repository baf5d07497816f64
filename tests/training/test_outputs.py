"""What a run prints and writes."""

import fcntl
import os
import pty
import re
import shutil
import struct
import sys
import termios

import numpy as np
import pytest
import soundfile

import wavenet
from tests import oracle
from tests.helpers import (
    ROOT,
    command_line,
    execute,
    metrics,
    record,
    saved_steps,
    started,
    summaries,
    tensors,
    train,
    write_corpus,
)
from wavenet.config.architecture import EMBEDDING


@pytest.mark.tf1
def test_what_it_prints(trained):
    stdout = (trained.parent / "stdout").read_text()
    for pattern in (
        r"^TensorFlow \d.*on the CPU .*no GPU is in use",
        r"^Parameters from .*tiny.json",
        r"^Model: 4 layers, 3,\d{3} weights, receptive field 17 samples",
        r"^Corpus .*: \d files",
        r"^Detected --gc_cardinality=2$",
        r"^step 11 - loss = \d\.\d{3}, \(\d\.\d{3} sec/step\)",
        r"^  Phases +waiting for data .* towers .* averaging gradients .* update ",
        r"^  Slowest layers +layer\d ",
        r"^Finished 12 steps\.",
    ):
        assert re.search(pattern, stdout, re.MULTILINE), pattern
    assert (trained.parent / "stderr").read_text() == ""


@pytest.mark.tf1
def test_metrics_checkpoints_plot_and_traces(trained):
    rows = metrics(trained)
    assert [row["step"] for row in rows] == list(range(12))
    assert all(800 < row["samples"] <= 1400 and row["seconds"] > 0 for row in rows)
    assert [r["step"] for r in rows if "validation_loss" in r] == saved_steps(trained)
    assert saved_steps(trained) == [0, 4, 8, 11]
    assert rows[0]["loss"] == pytest.approx(np.log(64), abs=0.1)
    assert rows[-1]["validation_loss"] < rows[0]["validation_loss"] - 0.05
    assert (trained / "loss.png").read_bytes().startswith(b"\x89PNG")
    assert (trained / "timeline.trace").read_bytes() == (
        trained / "timelines/step_0008.trace"
    ).read_bytes()


@pytest.mark.tf1
def test_summaries_and_projector(trained):
    values = summaries(trained)
    last = {value.tag: value for _, value in values}
    assert last["loss"].simple_value == pytest.approx(metrics(trained)[-1]["loss"])
    assert last["learning_rate"].simple_value == pytest.approx(0.01)
    assert last["samples_per_second"].simple_value > 0 and last["l2_loss"].simple_value > 0
    assert 0 < max(value.simple_value for _, value in values if value.tag == "queue_fill") <= 1
    first = {value.tag: value.simple_value for step, value in values if step == 0}
    parts = [norm for tag, norm in first.items() if tag.startswith("gradient_norms/")]
    assert np.linalg.norm(parts) == pytest.approx(first["gradient_norm"], rel=1e-4)
    assert last["histograms/dilated_stack/layer0/filter"].histo.num == 2 * 8 * 6
    assert last["generated/ann"].audio.length_frames == 800
    assert 400 < last["generated/ann/recording"].audio.length_frames <= 800
    assert last["generated/ann/spectrograms"].image.encoded_image_string.startswith(b"\x89PNG")
    row = metrics(trained)[-1]
    waiting = last["time/share_waiting_for_data"].simple_value
    assert waiting == pytest.approx(row["data_seconds"] / row["seconds"])
    assert 100 < last["memory/process_mib"].simple_value < 5000

    assert (trained / "speaker_labels.tsv").read_text() == "speaker\tid\nann\t0\nbob\t1\n"
    table = tensors(trained / "model.ckpt-11")[EMBEDDING]
    np.testing.assert_allclose(np.loadtxt(trained / "speaker_vectors.tsv"), table, 1e-6)


@pytest.mark.slow
def test_held_out_loss_is_right_and_the_best_checkpoint_outlives_pruning(tiny, tmp_path):
    # Noise gets less likely as the model learns tones, so the first checkpoint is the best.
    noise = np.random.RandomState(0).normal(0, 0.003, 999)
    soundfile.write("noise.wav", noise, 8000)
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "wavenet_params.json").write_text('{"mine": true}')
    flags = "--logdir run --validation_dir noise.wav --learning_rate 0.01 --num_steps 41"
    train(*tiny, *flags.split(), "--checkpoint_every=10", "--max_checkpoints=2")
    run = tmp_path / "run"
    assert saved_steps(run) == [0, 30, 40] and record(run)["best"]["step"] == 0
    assert (run / "wavenet_params.json").read_text() == '{"mine": true}'
    audio = np.append(0, soundfile.read("noise.wav")[0])
    expected = oracle.losses(
        wavenet.load(run / "best").params, tensors(run / "model.ckpt-0"), audio
    )
    assert metrics(run)[0]["validation_loss"] == pytest.approx(expected.mean(), abs=1e-4)

    # On other held-out audio, the old best is scored again, and a worse step does not oust it.
    before = record(run)["best"]
    soundfile.write("noise.wav", np.append(noise, 2 * noise), 8000)
    stdout = train("--logdir", run, "--num_steps", 42, "--max_checkpoints", 1).stdout
    after = record(run)["best"]
    assert "What is scored has changed" in stdout and "best so far" not in stdout
    assert saved_steps(run) == [0, 41] and after["step"] == 0
    audio = np.append(0, soundfile.read("noise.wav")[0])
    expected = oracle.losses(wavenet.load(run).params, tensors(run / "model.ckpt-0"), audio)
    assert after["loss"] == pytest.approx(expected.mean(), abs=1e-4) and after != before
    assert metrics(run)[41]["loss"] < metrics(run)[0]["loss"] - 0.3


@pytest.mark.slow
def test_l2_decays_weights_alone_and_stays_out_of_the_loss(tiny, trained, tmp_path):
    flags = [*tiny, "--restore_from", trained, "--num_steps", 1, "--optimizer", "sgd"]
    for name, strength in (("plain", 0), ("decayed", 0.5)):
        train(*flags, "--run_name", name, "--learning_rate=0.1", "--l2_reg", strength)
    plain, decayed = (tmp_path / "logdir" / "train" / name for name in ("plain", "decayed"))
    assert metrics(plain)[0]["loss"] == metrics(decayed)[0]["loss"]
    row = metrics(decayed)[0]
    plain, decayed = tensors(plain / "model.ckpt-0"), tensors(decayed / "model.ckpt-0")
    initial = {k: v for k, v in tensors(trained / "model.ckpt-11").items() if "wavenet/" in k}
    for name, value in initial.items():
        decay = 0 if "Variable" in name else 0.1 * 0.5 * value
        np.testing.assert_allclose(decayed[name], plain[name] - decay, atol=1e-6)
    squares = sum((value**2).sum() for name, value in initial.items() if "Variable" not in name)
    assert row["l2_loss"] == pytest.approx(0.5 * squares / 2, rel=1e-5)


@pytest.mark.slow
def test_time_limit_saves_a_dated_run_and_a_bad_file_is_named(tiny, tmp_path):
    write_corpus(tmp_path / "audio")
    (tmp_path / "audio" / "broken.wav").write_text("junk")
    result = train(*tiny, "--data_dir", "audio", "--time_limit", "1s", "--sample_size", 0)
    (run,) = (tmp_path / "logdir" / "train").iterdir()
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d", run.name)
    assert saved_steps(run)[-1] == metrics(run)[-1]["step"] < 99_999
    assert metrics(run)[0]["samples"] in (900, 1217, 1534, 1851)
    assert re.fullmatch("warning: skipped broken.wav: Format not recognised.*\n", result.stderr)


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar(tiny):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 120, 0, 0))
    with started(command_line("train", *tiny, "--num_steps", 3), stdout=theirs) as process:
        assert process.wait(timeout=120) == 0
        shown = os.read(ours, 2**16).decode()
    os.close(ours)
    os.close(theirs)
    assert "3/3" in shown and "step 2 - " not in shown


def test_pictures_need_no_backend_and_the_programs_own_is_kept():
    script = """
import os, sys
from wavenet.runs.plots import new_figure
from wavenet.evaluation.report import report_page
new_figure((1, 1)).savefig("picture.png")
print(os.environ["MPLBACKEND"], sys.modules["matplotlib"].rcParams["backend"])
"""
    for backend in ("module://matplotlib_inline.backend_inline", "svg"):
        environment = {**os.environ, "PYTHONPATH": str(ROOT), "MPLBACKEND": backend}
        stdout = execute([sys.executable, "-c", script], env=environment).stdout
    assert stdout == "svg svg\n"


@pytest.mark.parametrize("flag", ["--logdir", "--logdir_root", "--run_name"])
def test_a_run_cannot_be_written_under_a_name_that_is_not_utf8(tiny, tmp_path, flag):
    assert "is not UTF-8" in train(*tiny, flag, "caf\udce9", code=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_run_can_be_read_under_such_a_name(trained):
    assert wavenet.load(shutil.copytree(trained, "caf\udce9")).speakers
