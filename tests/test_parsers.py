"""Whatever a user's file or flag holds, it is read rightly or refused with an InputError."""

import csv
import io
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import wavenet
from wavenet import InputError
from wavenet.cli import evaluate, generate, train
from wavenet.corpus.labels import LabelFile
from wavenet.corpus.recordings import Recording
from wavenet.sampling.conditions import read_frames
from wavenet.spec.params import ModelParams
from wavenet.storage.run_directory import RunDirectory
from wavenet.training.options import KINDS, checked_options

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
    return LabelFile(Path("l.csv")).find(Recording(name, f"/audio/{name}", b"", 0, 1, 0, 1.0))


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


@given(st.binary() | st.text('a.wv,;"\r\n\t\\/ ').map(str.encode))
def test_any_label_file_gives_text_or_nothing(data):
    Path("l.csv").write_bytes(data)
    with suppress(InputError):
        assert label_of("a.wav") != ""


@given(st.sampled_from(list(KINDS)), json_values | st.text("0123456789.:,e-smh", max_size=6))
def test_any_stored_option_is_refused_or_stable(name, value):
    with suppress(InputError):
        checked = checked_options({name: value}, "run.json")
        assert checked_options(json.loads(json.dumps(checked, allow_nan=False)), "") == checked


@given(st.data())
def test_any_words_are_refused_or_parsed(data):
    parser = data.draw(st.sampled_from([train, generate, evaluate])).build_parser()
    flags = st.sampled_from([flag for flag in parser._types if flag != "--help"])
    words = data.draw(st.lists(flags | st.text("01.-ex:=true", max_size=4), max_size=4))
    with suppress(InputError):
        json.dumps(parser.parse(words), allow_nan=False)


@given(st.data())
def test_any_change_to_a_run_record_is_refused_or_round_trips(trained, data):
    values = json.loads((trained / "run.json").read_text())
    part = data.draw(
        st.sampled_from([values, *(values[k] for k in ("speakers", "pieces", "best"))])
    )
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(json_values)
    Path("run.json").write_text(json.dumps(values))
    run = RunDirectory(Path())
    with suppress(InputError):
        record = run.read_record()
        run.write_record(record)
        assert repr(run.read_record()) == repr(record)


@given(st.integers(0, 10**6), st.integers(1, 255))
def test_a_changed_byte_in_an_export_is_refused_or_harmless(exported, place, bits):
    data = bytearray(exported.read_bytes())
    data[place * 7919 % len(data)] ^= bits
    Path("m.npz").write_bytes(data)
    with suppress(InputError):
        audio = [wavenet.load(p).generate(20, speaker=0, seed=0) for p in ("m.npz", exported)]
        np.testing.assert_array_equal(*audio)


@given(st.integers(0, 127), st.binary(min_size=1, max_size=3))
def test_any_npy_header_is_refused_or_gives_finite_frames(place, junk):
    np.save("a.npy", np.ones((9, 3), np.float32))
    data = Path("a.npy").read_bytes()
    Path("a.npy").write_bytes(data[:place] + junk + data[place + len(junk) :])
    with suppress(InputError):
        frames = read_frames("a.npy", ModelParams(local_condition="npy", lc_channels=3))
        assert frames.shape[1] == 3 and np.isfinite(frames).all()
