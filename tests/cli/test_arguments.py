import sys

import pytest
from hypothesis import strategies as st

from tests.helpers import ROOT, execute, parse_flags
from tests.properties import accepts_some_and_refuses_some
from wavenet import InputError
from wavenet.config.checks import duration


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
