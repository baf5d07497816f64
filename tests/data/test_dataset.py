import zlib

import pytest
import soundfile

from tests.helpers import RATE, dataset_for, tone, write_audio, write_corpus
from wavenet import InputError
from wavenet.config.options import DataOptions
from wavenet.config.params import ModelParams
from wavenet.config.speakers import Speakers


def load(**options):
    return dataset_for(DataOptions("audio", **options), ModelParams(sample_rate=RATE), Speakers())


def labels(dataset, corpus=None):
    label_of = {row: label for label, row in dataset.speakers.ids.items()}
    return {r.name: label_of[r.speaker] for r in (corpus or dataset.training).recordings}


def write(folder, names):
    for name in names:  # No two are the same recording.
        write_audio(
            folder / name, tone(200 + zlib.crc32(f"{folder.name}/{name}".encode()) % 3000, 50)
        )


@pytest.mark.parametrize(
    "expected, rows",
    [
        ({"x/p225_001.wav": "p225", "x/p7_002_mic1.flac": "p7"}, 226),
        ({"w/p225/p225_001_mic1.flac": "p225", "w/s5/s5_001_mic1.flac": "s5"}, 2),
        ({"clean/19/198/a.flac": "19", "clean/19/227/b.flac": "19", "clean/26/4/c.flac": "26"}, 2),
        ({"bass/loop1_01.wav": "bass", "drum/loop1_02.wav": "drum"}, 2),
        ({"sp1_01.wav": "p1", "sp3_01.wav": "p3"}, 4),
        ({"a.wav": "audio", "ann/b.wav": "ann"}, 2),
    ],
)
def test_labels_from_paths(tmp_path, expected, rows):
    write(tmp_path / "audio", expected)
    dataset = load()
    assert labels(dataset) == expected and dataset.speakers.cardinality == rows


def test_single_label_warns(tmp_path, caplog):
    write(tmp_path / "audio", ["ann/a.wav", "ann/b.wav"])
    assert load().speakers.ids == {"ann": 0}
    assert "the one label ann" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "x/a.wav,Zoë\nb.wav,../y\n",
        "file,speaker\nx/a,Zoë\nb,../y",
        "\ufeffMy takes\r\n\r\nSpeaker;Notes;FILE\r\nZoë;1,5;x\\a.wav\r\n;;\r\n../y;;./b.wav\r\n",
        'audio/x/a.wav\tZoë\n"b.wav"\t"../y"\n',
    ],
)
def test_labels_from_a_file(tmp_path, text):
    write(tmp_path / "audio", ["x/a.wav", "b.wav"])
    (tmp_path / "l.csv").write_bytes(text.encode())
    assert labels(load(labels="l.csv")) == {"x/a.wav": "Zoë", "b.wav": "../y"}


@pytest.mark.parametrize(
    "text, message",
    [
        ("a.wav,x\n", "no speaker for 1 file: b.wav"),
        ("a.wav,x\nb.wav,y\na.wav,z\n", "line 3: a.wav already has another speaker"),
        ("a.wav\nb.wav\n", "no rows of file,speaker"),
    ],
)
def test_bad_label_files(tmp_path, text, message):
    write(tmp_path / "audio", ["a.wav", "b.wav"])
    (tmp_path / "l.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        load(labels="l.csv")


def test_validation_folder_shares_the_ids_and_warns(tmp_path, caplog):
    write_corpus(tmp_path / "audio")
    write(tmp_path / "held", ["bob/new.wav", "zed/stranger.wav"])
    write_audio(
        tmp_path / "held/bob/copy.flac", soundfile.read("audio/bob/take0.wav", dtype="int16")[0]
    )
    dataset = load(validation_dir="held")
    assert labels(dataset, dataset.validation) == {"bob/copy.flac": "bob", "bob/new.wav": "bob"}
    assert "bob/take0.wav" not in labels(dataset)
    assert "not scoring zed/stranger.wav" in caplog.text
    assert len(load(validation_dir="held/bob").validation.recordings) == 2


def test_a_chapter_with_a_speakers_name_is_not_that_speaker(tmp_path):
    write(tmp_path / "audio", ["19/1/a.wav", "198/2/b.wav"])
    write(tmp_path / "held", ["19/3/c.wav", "84/198/d.wav"])
    dataset = load(validation_dir="held")
    assert labels(dataset, dataset.validation) == {"19/3/c.wav": "19"}


def test_rows_without_labels_draw_a_warning(corpus, caplog):
    dataset = dataset_for(DataOptions(str(corpus)), ModelParams(sample_rate=RATE), Speakers({}, 2))
    assert dataset.speakers.ids == {"ann": 2, "bob": 3} and "no labels for its 2" in caplog.text


def test_a_pattern_takes_speakers_from_paths(tmp_path):
    write(tmp_path / "audio", ["19-198-0.flac", "x/19-227-0.flac", "26-495-0.flac"])
    write(tmp_path / "held", ["26-1-1.flac"])
    dataset = load(speaker_pattern=r"^(\d+)-", validation_dir="held")
    assert list(labels(dataset).values()) == ["19", "26", "19"]
    assert labels(dataset, dataset.validation) == {"26-1-1.flac": "26"}
    with pytest.raises(InputError, match=r"no speaker in 1 path: 26-495-0\.flac"):
        load(speaker_pattern="(19)-")
