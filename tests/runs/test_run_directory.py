import shutil
from pathlib import Path

import pytest

import wavenet
from tests.helpers import record, refusal, write_json
from wavenet import InputError
from wavenet.config.params import ModelParams
from wavenet.config.speakers import Speakers
from wavenet.runs.directory import Best, RunDirectory, RunRecord, find_checkpoint


@pytest.fixture
def run(tmp_path):
    folder = tmp_path / "train" / "run[1]"
    folder.mkdir(parents=True)
    for step in (9, 10):
        for part in ("index", "meta", "data-00000-of-00001"):
            (folder / f"model.ckpt-{step}.{part}").touch()
    (folder / "model.ckpt-11.data-00000-of-00001").touch()  # Its index is lost.
    (folder / "checkpoint").write_text('model_checkpoint_path: "/moved/model.ckpt-9"')
    return RunDirectory(folder)


def test_every_way_to_name_a_checkpoint(run):
    assert find_checkpoint(run.path) == find_checkpoint(run.path / "checkpoint") == run.path
    assert (run.steps(), run.steps(partial=True)) == ([9, 10], [9, 10, 11])
    for suffix in ("", ".index", ".meta", ".data-00000-of-00001"):
        assert find_checkpoint(f"{run.prefix(9)}{suffix}") == run.prefix(9)


def test_missing_checkpoints(run, tmp_path):
    with pytest.raises(InputError, match="no checkpoint at"):
        find_checkpoint(run.prefix(11))
    with pytest.raises(InputError, match=r"Did you mean .*run\[1\]"):
        find_checkpoint(tmp_path)
    with pytest.raises(InputError, match="no best checkpoint"):
        find_checkpoint(run.path / "best")


def test_record_round_trips_and_names_the_best(run):
    record = RunRecord(ModelParams(), {"seed": 1}, Speakers({"../\t": 0}, 1), best=Best(9, 1.5, 7))
    run.write_record(record)
    assert run.read_record() == record
    assert find_checkpoint(run.path / "best") == run.prefix(9)


@pytest.mark.parametrize("version, message", [(99, "Upgrade"), (1, "not a whole run record")])
def test_unusable_records(run, version, message):
    write_json(run.path / "run.json", {"format_version": version})
    with pytest.raises(InputError, match=message):
        run.read_record()


@pytest.mark.parametrize("name", ["best", "last", "model.ckpt-11", "best/more"])
def test_a_name_for_a_runs_weights_is_no_folder_for_another_run(trained, tiny, name):
    run = shutil.copytree(trained, Path("run"))
    assert "--restore_from" in refusal("train", *tiny, "--logdir", run / name)
    assert not (run / name).exists()


def test_a_stray_folder_does_not_hide_the_best_weights(trained):
    run = shutil.copytree(trained, Path("run"))
    (run / "best").mkdir()
    assert wavenet.load(run / "best").source.name == f"model.ckpt-{record(run)['best']['step']}"
