import re
import shlex
import sys
from pathlib import Path

import pytest
from hypothesis import strategies as st

from tests.helpers import ROOT, execute, parse_flags
from tests.properties import accepts_some_and_refuses_some
from wavenet import InputError
from wavenet.cli.commands import COMMANDS, build_parser
from wavenet.cli.help import spelt_default
from wavenet.config.checks import duration
from wavenet.config.options import LaunchOptions
from wavenet.config.recipes import FastRecipe
from wavenet.runs.directory import RunDirectory
from wavenet.training.preparation import prepare_run


@pytest.mark.parametrize(
    "words, fast",
    [
        ("--fast_generation run", True),
        ("run --fast-generation", True),
        ("--fast_generation FALSE run", False),
        ("--fast_generation=0 run", False),
        ("--fast 1 run", True),
    ],
)
def test_booleans_never_swallow_the_checkpoint(words, fast):
    parsed = parse_flags("generate", words.split())
    assert (parsed["CHECKPOINT"], parsed["fast_generation"]) == ("run", fast)


def test_only_flag_names_are_normalised_and_classic_abbreviations_hold():
    words = ["--run-name=a-b_c", "--num", "7", "--store_metadata", "false", "--lea", "0"]
    assert parse_flags("train", words) == {
        "run_name": "a-b_c",
        "num_steps": 7,
        "store_metadata": False,
        "learning_rate": 0,
    }


@pytest.mark.parametrize(
    "words, message",
    [
        ("--learning_rate nan", "0 or more"),
        ("--learning_rate -1e-3", "0 or more"),
        ("--batch_size 0", "from 1"),
        ("--num_steps 1.5", "whole number"),
        ("--optimizer adagrad", "rmsprop"),
        ("--histograms=maybe", "true or false"),
        ("--validation_split 1", "not including, 1"),
        ("--time_limit soon", "such as 45s"),
        ("--sample_sise 3", "Did you mean --sample_size"),
        ("--log x", "--logdir or --logdir_root"),
        ("--logdir=", "a path"),
    ],
)
def test_bad_flags(words, message):
    with pytest.raises(InputError, match=message):
        parse_flags("train", words.split())


def seconds(text):
    return duration.read(text, "a time")


def test_durations():
    texts = ["0", "45", "45s", "90m", "1.5H", "1h30m", "2d"]
    assert list(map(seconds, texts)) == [0, 45, 45, 5400, 5400, 5400, 172800]
    slurms = ["02:00:00", "48:00:01", "0:05:00", "1-12", "1-0:30", "2-00:00:05"]
    assert list(map(seconds, slurms)) == [7200, 172801, 300, 129600, 88200, 172805]


@pytest.mark.parametrize("text", ["1h30", "2d12", "1:30", "1.5.5h", "1m1h", "1h1h", "1:90:00", ""])
def test_a_duration_that_could_be_misread_is_refused(text):
    with pytest.raises(InputError, match="1h30m"):
        seconds(text)


def test_any_duration_is_refused_or_finite():
    @accepts_some_and_refuses_some(st.text("0123456789.smhd -e"))
    def parse(text):
        assert 0 <= seconds(text) < float("inf")

    parse()


@pytest.mark.parametrize("words", ["--help", "train --help", "generate -h", "inspect --help"])
def test_help_imports_nothing_heavy(words):
    result = execute(
        [sys.executable, "-X", "importtime", "-m", "wavenet", *words.split()], cwd=ROOT
    )
    assert result.stdout.startswith("usage: wavenet")
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "wavenet.errors" in imported
    assert not imported & {"tensorflow", "numba", "matplotlib"}


def shown_help(capsys, command, *words):
    with pytest.raises(SystemExit):
        build_parser(command).parse(words)
    return capsys.readouterr().out


@pytest.mark.parametrize("command", COMMANDS)
def test_help_is_short_with_examples_that_parse_and_help_all_is_whole(capsys, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    short = shown_help(capsys, command, "--help")
    examples = re.findall(rf"^  wavenet {command} ([^>\n]*)", short, re.MULTILINE)
    assert len(short.splitlines()) <= 32 and examples
    for example in examples:
        parse_flags(command, shlex.split(example))
    listed = re.findall(r"^  (--\w+)", shown_help(capsys, command, "--help-all"), re.MULTILINE)
    assert sorted(listed) == sorted(build_parser(command).flags)


@pytest.mark.parametrize("flags", ["", "--wavenet_params speech", "--recipe classic"])
def test_the_defaults_in_the_help_are_those_of_a_real_run(capsys, corpus, flags):
    entries = re.split(r"\n  --", shown_help(capsys, "train", "--help-all", *flags.split()))
    pattern = r"(\w+) .*\(default: ([\w.-]+)(?:\)| on a CPU)"
    matches = (re.match(pattern, " ".join(entry.split())) for entry in entries)
    given = parse_flags("train", flags.split())
    launch = LaunchOptions(wavenet_params=given.pop("wavenet_params", None))
    run = prepare_run(RunDirectory(Path("run")), {**given, "data_dir": str(corpus)}, launch)
    in_use = {name: spelt_default(value) for name, value in vars(run.options).items()}
    shown = {each[1]: each[2] for each in matches if each and each[1] in FastRecipe._fields}
    assert len(shown) >= 15 and shown == {name: in_use[name] for name in shown}
