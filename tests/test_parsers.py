"""Whatever a user's file or flag holds, it is read rightly or refused with an InputError."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wavenet
from tests.helpers import parse_flags
from tests.properties import accepts_some_and_refuses_some
from wavenet.cli.commands import build_parser
from wavenet.config.architecture import FRAME_LOG_DEVIATION, FRAME_MEAN
from wavenet.config.options import TrainOptions
from wavenet.config.params import ModelParams
from wavenet.config.settings import check_options, declared_in
from wavenet.data.corpus import Recording
from wavenet.data.label_file import LabelFile
from wavenet.features.conditions import read_condition
from wavenet.runs.directory import RunDirectory

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)
labels = st.text(st.characters(blacklist_categories=["Cs", "Cc"]), min_size=1).filter(
    lambda text: text == text.strip()
)


def label_of(name):
    return LabelFile(Path("l.csv")).require([Recording(name, name, b"", 1)])[0]


@given(
    st.lists(labels, min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([[], [["File", "SPEAKER"]], [["My takes"], [], ["file", "speaker"]]]),
)
def test_a_label_file_gives_back_its_labels_however_it_was_saved(labels, delimiter, encoding, top):
    text = io.StringIO()
    rows = [[f"{i}.wav", label] for i, label in enumerate(labels)]
    csv.writer(text, delimiter=delimiter).writerows([*top, *rows, []])
    Path("l.csv").write_bytes(text.getvalue().encode(encoding))
    assert [label_of(name) for name, _ in rows] == labels


@given(
    st.lists(st.text('ab ,;|\t"\r\n', max_size=12), min_size=2, max_size=3),
    st.sampled_from(",;\t|"),
    st.permutations(range(3)),
)
def test_no_transcript_that_the_csv_module_wrote_changes_a_label(texts, delimiter, order):
    rows = [["file", "text", "speaker"]]
    rows += [[f"{i}.wav", text, f"s{i}"] for i, text in enumerate(texts)]
    with open("l.csv", "w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([row[i] for i in order] for row in rows)
    assert [label_of(row[0]) for row in rows[1:]] == [row[2] for row in rows[1:]]


def test_any_label_file_gives_the_label_in_it_or_is_refused():
    junk = st.binary(max_size=8) | st.text('wv,;"\r\n\t\\/ ', max_size=8).map(str.encode)

    @accepts_some_and_refuses_some(junk)
    def read(data):
        Path("l.csv").write_bytes(b"file,speaker\na.wav,ann\nb.wav,bob\n" + data)
        assert label_of("a.wav") == "ann"

    read()


def test_any_stored_option_is_refused_or_stable():
    names = st.sampled_from(list(declared_in(TrainOptions)))
    likely = st.sampled_from([1, 0.5, True])
    values = likely | json_values | st.text("0123456789.:,e-smh", max_size=6)

    @accepts_some_and_refuses_some(st.tuples(names, values))
    def check(item):
        checked = check_options(TrainOptions, dict([item]), "run.json")
        assert list(checked) == [item[0]]
        stored = json.loads(json.dumps(checked, allow_nan=False))
        assert check_options(TrainOptions, stored, "run.json") == checked

    check()


@pytest.mark.parametrize(
    "command, operands", [("train", []), ("generate", ["m"]), ("evaluate", ["m"])]
)
def test_any_flags_are_refused_or_each_gives_its_option(command, operands):
    names = [flag for flag in build_parser(command).flags if flag != "--debug"]
    values = st.sampled_from(["0", "1", "true"]) | st.text("01.-ex:=true", max_size=4)
    pairs = st.tuples(st.sampled_from(names), values)

    @accepts_some_and_refuses_some(st.lists(pairs, min_size=1, max_size=2))
    def parse(flags):
        parsed = parse_flags(command, [*operands, *(f"{flag}={value}" for flag, value in flags)])
        assert set(parsed) - {"CHECKPOINT", "RUN"} == {flag[2:] for flag, _ in flags}
        assert json.loads(json.dumps(parsed, allow_nan=False)) == parsed

    parse()


def test_any_change_to_a_run_record_is_refused_or_round_trips(trained):
    @accepts_some_and_refuses_some(st.data())
    def change(data):
        values = json.loads((trained / "run.json").read_text())
        part = data.draw(
            st.sampled_from([values, *(values[k] for k in ("speakers", "pieces", "best"))])
        )
        part[data.draw(st.sampled_from(sorted(part)))] = data.draw(st.integers(2, 9) | json_values)
        Path("run.json").write_text(json.dumps(values))
        run = RunDirectory(Path())
        record = run.read_record()
        run.write_record(record)
        assert repr(run.read_record()) == repr(replace(record, format_version=4))

    change()


def test_a_changed_byte_in_an_export_is_refused_or_harmless(exported):
    expected = wavenet.load(exported).generate(20, speaker=0, seed=0)

    # Few bytes are harmless, so it takes many tries to meet some.
    @accepts_some_and_refuses_some(
        st.tuples(st.integers(0, 10**6), st.integers(1, 255)), examples=200
    )
    def change(damage):
        place, bits = damage
        data = bytearray(exported.read_bytes())
        data[place * 7919 % len(data)] ^= bits
        Path("m.npz").write_bytes(data)
        audio = wavenet.load("m.npz").generate(20, speaker=0, seed=0)
        np.testing.assert_array_equal(audio, expected)

    change()


def test_any_npy_header_is_refused_or_gives_finite_frames():
    junk = st.binary(min_size=1, max_size=3) | st.sampled_from([b" ", b"\t"])

    @accepts_some_and_refuses_some(st.tuples(st.integers(0, 127), junk))
    def change(damage):
        place, junk = damage
        np.save("a.npy", np.ones((9, 3), np.float32))
        data = Path("a.npy").read_bytes()
        Path("a.npy").write_bytes(data[:place] + junk + data[place + len(junk) :])
        statistics = {FRAME_MEAN: np.ones(3), FRAME_LOG_DEVIATION: np.zeros(3)}
        params = ModelParams(local_condition="npy", lc_channels=3)
        frames = read_condition("a.npy", params, None, statistics).whole()
        assert frames.shape[1] == 3 and np.isfinite(frames).all()

    change()
