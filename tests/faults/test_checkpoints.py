import os
import shutil
from contextlib import ExitStack

import pytest

import wavenet
from tests.helpers import (
    assert_same_tensors,
    command_line,
    contents,
    read_until,
    refusal,
    saved_steps,
    started,
    train,
)
from wavenet.runs import checkpoint_files
from wavenet.runs.directory import RunDirectory
from wavenet.runs.stored_model import read_model

DATA = "data-00000-of-00001"


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-20])


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


@pytest.fixture
def run(trained, tmp_path):
    """It has the checkpoints 0, 4, 8 and 11, and a name that looks like a pattern."""
    return shutil.copytree(trained, tmp_path / "run[1]*")


@pytest.mark.tf1
@pytest.mark.parametrize("part", ["index", DATA])
@pytest.mark.parametrize("damage", [cut_short, flip_a_bit, os.unlink, lambda p: p.write_text("")])
def test_readers_fall_back_with_a_warning_and_change_nothing(run, damage, part, caplog):
    damage(run / f"model.ckpt-11.{part}")
    before = contents(run)
    assert read_model(run).path.name == "model.ckpt-8"
    assert "model.ckpt-11 is damaged" in caplog.text and contents(run) == before


@pytest.mark.drill
def test_a_copy_sets_damage_aside_redoes_the_steps_and_leaves_the_original_alone(run, trained):
    original = contents(trained)
    flip_a_bit(run / f"model.ckpt-11.{DATA}")
    (run / "model.ckpt-8.index").unlink()
    (run / "checkpoint").write_bytes(b"\0\xff garbled")
    damaged = {p.name: p.read_bytes() for p in run.iterdir() if "t-11" in p.name or "t-8" in p.name}
    damaged["checkpoint"] = b"\0\xff garbled"
    result = train("--logdir", run, "--clip_seconds", 0, "--store_metadata", "false")
    assert "at step 5" in result.stdout
    assert all(w in result.stderr for w in ("-11 is damaged", "-8 is damaged", "is garbled"))
    assert {p.name: data for p, data in contents(run / "damaged").items()} == damaged
    run = run.rename("plain")
    assert_same_tensors(run / "model.ckpt-11", trained / "model.ckpt-11")
    assert (run / "checkpoint").read_text().startswith('model_checkpoint_path: "model.ckpt-11"')
    assert contents(trained) == original


def test_pruning_takes_only_a_checkpoints_own_files(run):
    for name in ("model.ckpt-4.npz", "model.ckpt-4.wav", "model.ckpt-4.meta"):
        (run / name).touch()
    checkpoint_files.prune(RunDirectory(run), 1, protected={0})
    assert saved_steps(run) == [0, 11]
    assert sorted(path.suffix for path in run.glob("model.ckpt-4*")) == [".npz", ".wav"]


@pytest.mark.slow
def test_with_no_sound_checkpoint_it_stops_and_changes_nothing(run):
    for index in run.glob("*.index"):
        index.unlink()
    before = contents(run)
    assert "every checkpoint" in refusal("train", "--logdir", run, "--num_steps", 20)
    assert contents(run) == before


@pytest.mark.parametrize("moved, steps", [([], [0, 4, 8]), ([DATA], [0, 4, 8, 11])])
def test_an_interrupted_save_is_finished_or_dropped_but_is_no_damage(run, moved, steps, caplog):
    directory = RunDirectory(run)
    directory.staging.path.mkdir()
    for part in {"index", DATA} - set(moved):
        shutil.move(run / f"model.ckpt-11.{part}", directory.staging.path)
    assert read_model(run).path.name == "model.ckpt-8" and not caplog.text
    checkpoint_files.finish_interrupted_save(directory)
    assert directory.steps(partial=True) == steps and not directory.staging.path.exists()
    assert read_model(run).path.name == f"model.ckpt-{steps[-1]}"


@pytest.mark.drill
def test_generating_from_a_live_run_that_prunes_and_shares_a_new_cache(tiny, tmp_path, caplog):
    flags = [*tiny, "--checkpoint_every=1", "--max_checkpoints=1", "--validation_split=0.3"]
    with ExitStack() as stack:
        runs = [
            stack.enter_context(started(command_line("train", *flags, "--cache_dir=c", *own)))
            for own in (["--logdir=live"], ["--logdir=other", "--num_steps=3"])
        ]
        read_until(runs[0], "Saved ")
        runs[0].stdout.close()
        seen = set()
        while len(seen) < 25 and runs[0].poll() is None:
            seen.add(read_model("live").path)
            assert len(wavenet.load("live/best").generate(5)) == 5
        assert len(seen) == 25 and not caplog.text
        assert runs[1].wait(timeout=60) == 0 and 2 in saved_steps(tmp_path / "other")
