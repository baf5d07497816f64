"""Phones, alignments and pitch are kept for each clip, and the cache never changes a result."""

import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import dataset_for
from wavenet.audio.periodicity import autocorrelation_at, autocorrelations
from wavenet.config.options import DataOptions
from wavenet.config.params_file import read_params
from wavenet.data import alignment, text_loader
from wavenet.data.cache import DecodedCache

PARAMS = read_params("tts").params


@pytest.fixture
def add_clip(real_data, espeak):
    source = real_data / "audio" / "kathleen"
    rows = (source / "metadata.csv").read_text(encoding="utf-8").splitlines()
    Path("clips").mkdir()

    def add(index):
        name, *_, text = rows[index].split("|")
        shutil.copy(source / "wavs" / f"{name}.flac", "clips")
        Path("clips", f"{name}.txt").write_text(text, encoding="utf-8")
        return Path("clips", f"{name}.txt")

    for index in range(12):
        add(index)
    return add


@pytest.fixture
def prepare(monkeypatch):
    """Returns the conditions of each clip, and how many clips each stage has worked on."""
    worked = []

    def counted(compute, corpus, key, clip_keys, real=alignment.cached_by_clip):
        return real(
            lambda clips: worked.append((key[0], len(clips))) or compute(clips),
            *(corpus, key, clip_keys),
        )

    for module in (alignment, text_loader):
        monkeypatch.setattr(module, "cached_by_clip", counted)

    def run(cache="cache"):
        worked.clear()
        corpus = dataset_for(DataOptions("clips", cache_dir=cache), PARAMS).training
        return {name: corpus.conditions(name).of() for name in corpus.deliveries}, dict(worked)

    return run


def test_only_what_has_changed_is_prepared_again(add_clip, prepare, monkeypatch):
    _, worked = prepare()
    assert worked == {"phones": 12, "durations": 12, "pitch": 12}
    assert prepare()[1] == {}
    text = add_clip(12)
    assert prepare()[1] == {"phones": 1, "durations": 13, "pitch": 1}  # The aligner learns from it.
    text.write_text(f"Oh, {text.read_text()}")
    warm, worked = prepare()
    assert worked == {"phones": 1, "durations": 13}
    cold, _ = prepare("another")
    np.testing.assert_equal(warm, cold)

    monkeypatch.setattr(text_loader, "espeak_release", lambda: "a newer one")
    assert prepare()[1] == {"phones": 13}


def test_a_clip_that_the_aligner_does_not_draw_leaves_the_other_alignments(
    add_clip, prepare, monkeypatch
):
    monkeypatch.setattr(alignment, "_ALIGNER_SECONDS", 30)
    monkeypatch.setattr(alignment, "_FEWEST_OCCURRENCES", 0)
    prepare()
    realigned = []
    for index in range(12, 17):
        add_clip(index)
        realigned.append(prepare()[1]["durations"])
    assert 1 in realigned


def test_what_was_derived_stays_for_as_long_as_its_corpus(add_clip, prepare):
    prepare()
    cache = DecodedCache("cache", PARAMS.sample_rate)

    def left_after_two_days():
        for path in cache.folder.iterdir():
            os.utime(path, (time.time() - 2 * 86_400,) * 2)
        cache.tidy()
        return len([*cache.folder.glob("*-text")])

    assert left_after_two_days() == 4
    shutil.rmtree("clips")
    assert left_after_two_days() == 0


def test_the_autocorrelation_at_one_lag_is_that_among_all_lags():
    random = np.random.default_rng(0)
    frames, lags = random.normal(size=(50, 300)), random.integers(1, 140, 50)
    expected = autocorrelations(frames, 140)[np.arange(50), lags]
    np.testing.assert_allclose(autocorrelation_at(frames, lags), expected, atol=1e-9)
