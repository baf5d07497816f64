"""Its arithmetic and its restraint."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT, contents, execute, metrics, record, refusal
from wavenet.config.options import TrainOptions
from wavenet.training.clock import Pace, Timetable

RELEASED = ROOT / "tests/releases/f489101"


@pytest.mark.drill
@pytest.mark.tf1
def test_it_changes_nothing_and_foresees_the_epochs_and_the_disk(tmp_path, corpus):
    script = f"""
import json, os, sys, wavenet
from concurrent.futures import ThreadPoolExecutor, wait
options = dict(
    data_dir={str(corpus)!r}, wavenet_params={{"extends": "demo", "dilations": [1, 2]}},
    sample_rate=4000, sample_size=200, batch_size=3, num_steps=40, checkpoint_every=20,
    clip_seconds=0, validation_split=0, logdir_root="runs",
)
thread = ThreadPoolExecutor().submit(wavenet.train, dry_run=True, **options)
prints = 0
while not wait([thread], 0.02).done:
    prints += sys.stdout.write("~")
dry = thread.result()
assert dry.outcome is wavenet.Outcome.DRY_RUN and os.listdir(".") == []
real = wavenet.train(**options)
files = {{path: path.read_bytes() for path in real.logdir.iterdir()}}
more = wavenet.train(dry_run=True, logdir=real.logdir, num_steps=45)
assert more.steps == 40 and files == {{path: path.read_bytes() for path in real.logdir.iterdir()}}
print(json.dumps({{**vars(dry.estimate), "prints": prints}}))
"""
    stdout = execute(
        [sys.executable, "-c", script], env={**os.environ, "PYTHONPATH": str(ROOT)}
    ).stdout
    estimate = json.loads(stdout.splitlines()[-1])
    assert stdout.count("~") == estimate["prints"]  # Another thread's are not swallowed.
    (run,) = tmp_path.glob("runs/train/*")
    assert record(run)["params"]["sample_rate"] == 4000
    # Two speakers, with takes of 450, 609, 767 and 926 samples.
    assert estimate["steps_an_epoch"] == pytest.approx(2 * (3 + 4 + 4 + 5) / 3)
    assert estimate["epochs"] == pytest.approx(metrics(run)[-1]["epochs"]) == 3.75
    assert estimate["disk"] == pytest.approx(sum(map(len, contents(run).values())), rel=0.1)
    assert stdout.count("Saved ") == 3 and stdout.count("step 0 - ") == 1
    assert "epoch 3.75" in stdout and "Epochs so far: 3.75. Peak memory: " in stdout
    assert "45, of which 40 are made" in stdout and "Time to finish" in stdout


def test_it_refuses_what_a_real_run_would(tiny):
    Path("file").touch()
    assert "no folder" in refusal("train", *tiny, "--dry_run", "--logdir", "file/run")
    assert "no folder" in refusal("train", "--dry_run", "--data_dir", "nowhere")
    assert os.listdir(".") == ["file"]


def test_another_sample_rate_contradicts_a_stored_model():
    model = shutil.copy(RELEASED / "adam_speakers_average.npz", ".")
    message = refusal("train", "--restore_from", model, "--sample_rate", 16000)
    assert "--sample_rate 16000 contradicts" in message and "8000 Hz" in message


@pytest.mark.parametrize("every", [1, 3, 50])
def test_checkpoints_are_counted_as_the_loop_makes_them(every):
    for first, total in ((0, 1), (0, 50), (0, 51), (0, 52), (3, 10), (4, 10), (9, 10)):
        saved = [step for step in range(first, total) if step % every == 0 or step == total - 1]
        timetable = Timetable(TrainOptions(checkpoint_every=every), 10, 0)
        assert timetable.count_checkpoints(first, total) == len(saved)


@pytest.mark.parametrize("num_steps", [1_300, 3_300, 100_000])
def test_by_default_a_run_scores_about_ten_times_at_a_small_cost(num_steps):
    options = TrainOptions(checkpoint_every=0)
    assert 9 <= Timetable(options, num_steps / 3, 43).count_checkpoints(0, num_steps) <= 11
    costly = Timetable(options, num_steps / 3, steps_worth_scoring=num_steps / 10)
    assert costly.count_checkpoints(0, num_steps) <= 4
    on_one_clip = Timetable(options, 17, 4).checkpoints(num_steps)
    assert on_one_clip[0] < 60 and len(on_one_clip) < 25


def test_a_resumed_run_pays_only_for_the_short_steps_that_are_left():
    options = TrainOptions(short_context_steps=60, checkpoint_every=1000)
    pace = Pace(whole_step=0.97, short_step=0.097, checkpoint=5)
    timetable = Timetable(options, 10, 0)
    assert timetable.seconds(pace, 50, 100) == pytest.approx(10 * 0.1 + 40 * 1 + 5)
    assert timetable.steps_within(46.5, pace, 50) == 100
