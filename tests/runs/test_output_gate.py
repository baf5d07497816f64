"""No output of any command replaces one of its inputs, under any name."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import (
    TINY,
    contents,
    record,
    tone,
    train,
    write_audio,
    write_corpus,
    write_json,
)
from wavenet.cli.main import main
from wavenet.runs.stored_model import packaged_model
from wavenet.system.signals import Interrupts

RUN_FILES = "run/run.json run/metrics.jsonl run/model.ckpt-11.index run/model.ckpt-0.index"
SCORED = "audio/ann/take0.wav audio/broken.wav audio/stranger/take0.wav labels.csv"
EVALUATE = "evaluate run m.npz --data_dir audio --labels labels.csv --wavenet_params params.json"
TRAIN = "train --data_dir audio --wavenet_params params.json --labels labels.csv --gc_channels 4"

# A command with {} for its output, the name that it would write there, and its inputs.
CASES = [
    (
        "generate run --gc_id 0 --wav_seed s.wav --wavenet_params params.json --wav_out_path {}",
        "out.wav",
        f"s.wav params.json {RUN_FILES}",
    ),
    ("generate m.npz --gc_id 0 --wav_out_path {}", "out.wav", "m.npz"),
    (
        "generate m.npz --gc_id 0 --wav_seed s.wav --wav_out_path {folder}/",
        "generated.wav",
        "s.wav",
    ),
    ("generate m.npz --gc_id 0 --num_outputs 2 --wav_out_path {folder}/x.wav", "x-1.wav", "m.npz"),
    ("generate v.npz --condition s.wav --wav_out_path {}", "out.wav", "s.wav v.npz"),
    ("generate v.npz --condition c/a.npy --wav_out_path {}", "out.wav", "c/a.npy"),
    ("generate v.npz --condition c --wav_out_path {folder}", "a.wav", "c/a.npy c/b.wav v.npz"),
    ("export m.npz {}", "out.npz", "m.npz"),
    ("export run {} --wavenet_params params.json", "out.npz", f"params.json {RUN_FILES}"),
    (EVALUATE + " --json={}", "out.json", f"{SCORED} m.npz params.json {RUN_FILES}"),
    (EVALUATE + " --report={}", "out.html", f"{SCORED} m.npz params.json {RUN_FILES}"),
    (TRAIN + " --logdir {folder}", "metrics.jsonl", "audio/ann/take0.wav labels.csv params.json"),
    (TRAIN + " --restore_from m.npz --logdir_root {root} --run_name r", "loss.png", "m.npz"),
]


@pytest.fixture
def inputs(trained, exported, tmp_path):
    shutil.copytree(trained, "run")
    shutil.copy(exported, "m.npz")
    shutil.copy(packaged_model("ljspeech"), "v.npz")
    write_corpus(tmp_path / "audio", ["ann", "bob", "stranger"], takes=1)
    Path("audio/broken.wav").write_text("junk")
    Path("labels.csv").write_text("ann/take0,ann\nbob/take0,bob\nstranger/take0,cy\n")
    write_json(tmp_path / "params.json", TINY)
    write_audio(tmp_path / "s.wav", tone(200, 900))
    write_audio(tmp_path / "c" / "b.wav", tone(200, 900))
    np.save("c/a.npy", np.full((5, 80), -5, np.float32))
    return contents(tmp_path)


def other_names(source, name, place):
    """Paths that reach `source`, each with the folder that it is in."""
    for kind, link in (("soft", os.symlink), ("hard", os.link)):
        folder = place / kind / "train" / "r"
        folder.mkdir(parents=True)
        link(source.absolute(), folder / name)
        yield folder / name
    (place / "folder").symlink_to(source.parent.absolute())
    yield place / "folder" / source.name
    yield source
    yield Path("run/..") / source


@pytest.mark.parametrize("command, name, sources", CASES)
@pytest.mark.slow
def test_every_output_against_every_input(inputs, tmp_path_factory, capsys, command, name, sources):
    for source in map(Path, sources.split()):
        for path in other_names(source, name, tmp_path_factory.mktemp("links")):
            if "{}" not in command and path.name != name:
                continue  # The command chooses the name.
            words = command.format(path, folder=path.parent, root=path.parent.parent.parent)
            assert main(words.split(), Interrupts()) == 2, words
            error = capsys.readouterr().err
            assert re.search(r"to keep it|ends in \.npz|cannot write \.\w+ files", error), (
                words,
                error,
            )
    assert contents(Path.cwd()) == inputs


@pytest.mark.parametrize(
    "words, message",
    [
        ("evaluate m.npz --data_dir audio --json run/run.json", "part of a training run"),
        ("generate m.npz --gc_id 0 --wav_out_path run/model.ckpt-99.index", "part of a training"),
        ("evaluate m.npz --data_dir audio --json=same --report=./same", "another output"),
    ],
)
def test_runs_that_are_not_inputs_and_other_outputs_are_spared_too(inputs, capsys, words, message):
    assert main(words.split(), Interrupts()) == 2 and message in capsys.readouterr().err
    assert contents(Path.cwd()) == inputs


def test_a_link_stays_a_link_and_a_device_is_not_replaced(inputs):
    Path("old.npz").write_text("old")
    Path("link.npz").symlink_to("old.npz")
    assert main(["export", "m.npz", "link.npz"], Interrupts()) == 0
    assert Path("link.npz").is_symlink() and Path("old.npz").read_bytes().startswith(b"PK")
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    words = ["generate", "m.npz", "--gc_id=0", "--samples=9", "--wav_out_path=pipe"]
    assert main(words, Interrupts()) == 0
    assert len(os.read(reader, 999)) == 88 + 18 and Path("pipe").is_fifo()
    os.close(reader)


@pytest.mark.slow
def test_another_tools_files_are_set_aside_once(tiny, tmp_path):
    theirs = {"metrics.jsonl": b'{"epoch": 1}\n', "loss.png": b"png", "checkpoint": b"weights"}
    Path("exp").mkdir()
    for name, data in {**theirs, "notes.txt": b"mine"}.items():
        Path("exp", name).write_bytes(data)
    result = train(*tiny, "--logdir=exp", "--num_steps=1")
    assert all(name in result.stderr for name in theirs) and "set-aside" in result.stderr
    assert train("--logdir=exp", "--num_steps=2").stderr == ""
    assert {
        path.name: data for path, data in contents(tmp_path / "exp/set-aside").items()
    } == theirs
    assert Path("exp/notes.txt").exists() and record(tmp_path / "exp")
