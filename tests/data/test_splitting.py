"""What is held out: about the share that was asked for, and nothing that was trained on."""

import logging
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import RATE, dataset_for, tone, write_audio, write_corpus
from wavenet import InputError
from wavenet.config.options import DataOptions
from wavenet.config.params import ModelParams
from wavenet.config.speakers import Speakers
from wavenet.data.identity import corpus_spans, merged, overlapping


def load(heard=None, by_default=False, rate=RATE, **options):
    params = ModelParams(sample_rate=rate)
    options = DataOptions("audio", **options)
    return dataset_for(options, params, Speakers(), seen=heard, split_by_default=by_default)


def write(lengths, rate=RATE):
    for name, length in lengths.items():
        noise = np.random.RandomState(list(name.encode())).uniform(-0.4, 0.4, length)
        write_audio(Path("audio", name), noise, rate)


def names(corpus):
    return {recording.name for recording in corpus.recordings}


def share(dataset):
    return dataset.validation.samples / (dataset.validation.samples + dataset.training.samples)


@pytest.mark.parametrize("seed", range(12))
def test_any_corpus_gives_about_the_share_trains_every_speaker_and_resumes_alike(seed):
    random = np.random.RandomState(seed)
    speakers = ["ann", "bob", "cat"][: random.randint(1, 4)]
    write(
        {
            f"{speaker}/{seed}-{take}.wav": int(300 * np.exp(random.uniform(0, 4)))
            for speaker in speakers
            for take in range(random.choice([1, 2, 12]))
        }
    )
    wanted = random.choice([0.05, 0.1, 0.3])
    dataset = load(validation_split=wanted)
    assert 0.69 * wanted < share(dataset) < 1.26 * wanted
    assert len({each.speaker for each in dataset.training.recordings}) == len(speakers)
    heard = corpus_spans(dataset.training)
    assert overlapping(dataset.validation, heard) == []
    resumed = load(heard, validation_split=wanted)
    assert resumed.training.recordings == dataset.training.recordings
    assert resumed.validation.recordings == dataset.validation.recordings


@pytest.mark.parametrize("seconds, least, most", [(2, 2.8, 5), (90, 30, 60)])
def test_the_default_is_a_twentieth_and_at_most_a_minute(seconds, least, most):
    write({f"ann/{take}.wav": 100 * seconds for take in range(40)}, rate=100)
    assert least <= load(by_default=True, rate=100).validation.samples / 100 <= most


def test_microphones_stay_together_and_added_files_move_nothing_heard_to_the_held_out_side():
    write({f"p1_{take}_mic{mic}.wav": 200 for take in range(20) for mic in (1, 2)})
    first = load(validation_split=0.25)
    assert {name.replace("mic1", "mic2") for name in names(first.validation)} <= names(
        first.validation
    )
    write({f"p1_{take}_mic{mic}.wav": 200 for take in range(20, 40) for mic in (1, 2)})
    second = load(corpus_spans(first.training), validation_split=0.25)
    assert not names(second.validation) & names(first.training) and share(second) == 0.25


@pytest.mark.parametrize("by", ["auto", "files", "time"])
def test_a_split_that_is_added_later_takes_only_new_audio(by):
    write({f"ann/{take}.wav": 1000 for take in range(8)})
    heard = corpus_spans(load().training)
    assert load(heard, validation_split=0.25, validation_by=by).validation is None
    write({f"ann/new{take}.wav": 1000 for take in range(4)})
    dataset = load(heard, validation_split=0.25, validation_by=by)
    assert all("new" in name for name in names(dataset.validation))
    heard = merged([heard, corpus_spans(dataset.training)])
    larger = load(heard, validation_split=0.5, validation_by=by)
    assert overlapping(larger.validation, heard) == []


def test_held_out_audio_is_left_out_of_training_under_any_name(caplog):
    caplog.set_level(logging.INFO)
    write_corpus(Path("audio"))
    write({"held/ann/own.wav": 500})
    shutil.copy("audio/ann/take0.wav", "audio/held/ann/twin.wav")
    dataset = load(validation_dir="audio/held")
    assert len(dataset.training.recordings) == 7 and "ann/take0.wav" not in names(dataset.training)
    assert set(dataset.speakers.ids) == {"ann", "bob"}
    assert "Leaving out of training 3 files" in caplog.text
    with pytest.raises(InputError, match="leaves none to train on"):
        load(validation_dir="audio")


@pytest.mark.parametrize("by", ["files", "time"])
def test_a_split_never_parts_two_copies_of_a_recording(by):
    write({f"ann/{take}.wav": 1000 for take in range(6)})
    for path in list(Path("audio/ann").iterdir()):
        shutil.copy(path, path.with_name(f"copy of {path.name}"))
    dataset = load(validation_split=0.2, validation_by=by)
    assert overlapping(dataset.validation, corpus_spans(dataset.training)) == []


def test_files_that_cannot_make_the_share_are_refused_if_files_were_asked_for():
    write({"a.wav": 1000, "b.wav": 1000, "c.wav": 1000})
    with pytest.raises(InputError, match="cannot make about 10%"):
        load(validation_split=0.1, validation_by="files")
    assert len(load(validation_split=0.1, splits_by_name=True).validation.recordings) == 1


def test_a_split_by_time_shares_out_every_sample_once():
    for hertz, name in enumerate(["a.wav", "b.wav"], 300):
        write_audio(Path("audio", name), np.pad(tone(hertz, 9000), 6000))
    whole = load().training
    dataset = load(validation_split=0.2, validation_by="time")
    assert dataset.validation.samples == pytest.approx(0.2 * whole.samples, abs=2)
    for index in range(2):
        audio, *parts = (
            corpus.read(corpus.recordings[index], 0, corpus.recordings[index].length)
            for corpus in (whole, dataset.training, dataset.validation)
        )
        np.testing.assert_array_equal(np.concatenate(parts), audio)


def test_a_small_share_of_long_files_is_a_few_long_ends():
    write({f"ann/{take}.wav": 18_000 for take in range(60)}, rate=100)
    dataset = load(by_default=True, rate=100)
    assert {each.length for each in dataset.validation.recordings} == {300}
    assert 30 <= dataset.validation.samples / 100 <= 60
    resumed = load(
        corpus_spans(dataset.training), rate=100, validation_split=dataset.validation_split
    )
    assert resumed.validation.recordings == dataset.validation.recordings


def test_by_default_most_of_the_audio_that_was_added_is_trained_on():
    write({f"ann/{take}.wav": 500 for take in range(100)})
    heard = corpus_spans(load().training)
    assert load(heard, by_default=True).validation_split == 0
    write({f"ann/new{take}.wav": 500 for take in range(4)})
    assert 60 < load(heard, by_default=True).validation.samples < 130


def test_an_unbalanced_split_keeps_its_training_side_whatever_was_heard():
    write({"a.wav": 1000})
    dataset = load(corpus_spans(load().training), validation_split=0.1, splits_by_name=True)
    assert dataset.training.samples == 900 and dataset.validation is None
