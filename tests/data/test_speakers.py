"""Which files are used, and who speaks in each."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.helpers import RATE, dataset_for, tone, write_audio
from wavenet import InputError
from wavenet.config.options import DataOptions
from wavenet.config.params import ModelParams
from wavenet.config.speakers import Speakers
from wavenet.data.corpus import Recording
from wavenet.data.dataset import summary_lines
from wavenet.data.labels import Labeller


def labels(names, known="", is_strict=True):
    recordings = [Recording(f"{name}.wav", name, b"", 1) for name in names.split()]
    corpus = SimpleNamespace(root=Path("audio"), recordings=recordings, named_speakers=list)
    speakers = Speakers().extended(known.split(), numbered=False)
    return Labeller(DataOptions(), speakers, is_strict).label_training(corpus)


@pytest.mark.parametrize(
    "names, expected",
    [
        ("train/ann/a train/bob/a test/ann/b", "ann bob ann"),
        ("x/Training/wav/ann/a x/val/wav/bob/a x/dev_set/wav/cy/a", "ann bob cy"),
        ("train-clean-100/19/1/a train-other-500/26/2/a dev-clean/84/3/a", "19 26 84"),
        ("TRAIN/DR1/FCJF0/a TRAIN/DR2/MARC0/a TEST/DR1/FAKS0/a", "FCJF0 MARC0 FAKS0"),
        ("ann/train/a ann/test/a bob/train/a", "ann ann bob"),
        ("ann/a val/a devon/a", "ann val devon"),
        ("train/p1_1 test/p2_1", "p1 p2"),
        ("TrainingAudio/ann/a TestAudio/bob/a", "ann bob"),
        ("VALERIE/a/x DEVON/a/x", "VALERIE DEVON"),
    ],
)
def test_splits_are_not_speakers(names, expected):
    assert labels(names).each == expected.split()


def test_a_stray_in_a_speakers_folder_leaves_the_ids_as_numbers():
    assert labels("p5/p5_1 p5/notes p6/p6_1") == (["p5", "p5", "p6"], True)


@pytest.mark.parametrize(
    "names, message",
    [
        ("train/a train/b test/c", "look like splits"),
        ("ann/a bob/a test/ann/b", "look like splits"),
        ("train/ann/a test/bob/a extra/cy/a", "look like splits"),
        ("train/ann/a train/bob/a unseen/cy/a", "look like splits"),
        ("ann/a bob/a stray", "speaker of stray.wav"),
        ("p225_001 p226_001 a b c", "speaker of a.wav"),
        ("x/p1_1 x/p2_1 y/p1_2 y/p2_2 x/note", "speaker of x/note.wav"),
        ("p225_001 p226_001 out", "speaker of out.wav"),
        ("p225_001 p226_001 made/out", "speaker of made/out.wav"),
        ("wav48/p225/p225_001 wav48/p226/p226_001 out", "speaker of out.wav"),
        ("wavs/ann/a wavs/bob/a out", "speaker of out.wav"),
        ("wavs/ann/a wavs/bob/a made/out", "speaker of made/out.wav"),
    ],
)
def test_labels_in_doubt_are_refused(names, message):
    with pytest.raises(InputError, match=f"{message}.*speaker_pattern"):
        labels(names)


def test_labels_for_show_keep_their_rule_beside_a_stray(caplog):
    found = labels("p225_001 p226_001 out", is_strict=False)
    ids = Speakers().extended(*found).ids
    assert (ids["p225"], ids["p226"]) == (225, 226) and "out.wav" in caplog.text


@pytest.mark.parametrize(
    "names, known, expected",
    [
        ("train/ann/a train/bob/a test/ann/b", "train test", "train train test"),
        ("train/ann/a train/bob/a test/ann/b", "ann", "ann bob ann"),
        ("train/a test/b", "train test", "train test"),
        ("p225_001 p226_001 out", "audio", "audio audio audio"),
        ("wavs/ann/a wavs/bob/a more/cy/a more/cy/b", "ann bob", "ann bob cy cy"),
        ("84/19/a 85/26/a", "19 26 27 32 39", "84 85"),
    ],
)
def test_a_models_labels_keep_the_rule_that_made_them(names, known, expected):
    assert labels(names, known).each == expected.split()


def listed(table, known=None, name="l.txt", **options):
    for hertz, clip in enumerate(("train/1", "train/a, b", "train/3", "test/1"), 200):
        write_audio(Path(f"audio/{clip}.wav"), tone(hertz, 50))
    Path("audio/train/broken.wav").touch()
    Path(name).write_text(table)
    options = DataOptions("audio", labels=name, listed_only=True, **options)
    return dataset_for(options, ModelParams(sample_rate=RATE), known)


@pytest.mark.parametrize(
    "table",
    [
        "client_id\tpath\nann\ttrain/1.wav\nbob\ta, b.wav\ncy\tgone.wav\n",
        'train/1|"Hi|Hi\na, b|No|No\n',
        "train/1.wav\na, b.wav\n",
        '{"audio_filepath": "/x/train/1.wav", "n": 3}\n{"audio_filepath": "/x/train/a, b.mp3"}',
    ],
)
def test_only_listed_clips_are_read_with_or_without_speakers(table):
    corpus = listed(table).training
    assert [each.name for each in corpus.recordings] == ["train/1.wav", "train/a, b.wav"]
    assert not corpus.skipped


def test_a_row_means_the_clip_beside_its_table():
    table = '{"file_name": "1.wav", "speaker": "ann"}\n{"file_name": "3.wav", "speaker": "bob"}'
    dataset = listed(table, Speakers(), "audio/train/metadata.jsonl")
    speakers = {each.name: each.speaker for each in dataset.training.recordings}
    assert speakers == {"train/1.wav": 0, "train/3.wav": 1}
    assert summary_lines(dataset)[-1] == "Passed over: 3 files that --labels does not list"
    with pytest.raises(InputError, match="several folders"):
        listed(table)


def test_a_pattern_names_the_speakers_of_a_plain_list():
    dataset = listed("train/1.wav\ntest/1.wav\n", Speakers(), speaker_pattern="(.*)/")
    assert dataset.speakers.ids == {"test": 0, "train": 1}


def test_a_held_out_file_does_not_take_the_row_of_its_namesake():
    write_audio(Path("held/3.wav"), tone(900, 50))
    with pytest.raises(InputError, match="several folders"):
        listed("3.wav,ann\n", Speakers(), validation_dir="held")


def test_listed_only_needs_a_table_of_this_corpus_but_not_of_the_held_out_folder():
    with pytest.raises(InputError, match="lists none of the files"):
        listed("other.wav\n")
    with pytest.raises(InputError, match="needs the table"):
        dataset_for(DataOptions("audio", listed_only=True), ModelParams(), None)
    write_audio(Path("held/new.wav"), tone(900, 50))
    assert len(listed("3.wav\n", validation_dir="held").validation.recordings) == 1


def test_names_that_differ_in_vowel_signs_or_digit_groups_are_distinct():
    table = 'train/1,राम\ntrain/3,रमा\ntest/1,1-11\n"train/a, b",11-1\n'
    assert len(listed(table, Speakers(), "l.csv").speakers.ids) == 4
