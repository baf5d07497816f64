import json
from pathlib import Path

import pytest

from wavenet import InputError
from wavenet.config.options import DataOptions
from wavenet.config.speakers import Speakers
from wavenet.data.corpus import Recording
from wavenet.data.label_file import LabelFile
from wavenet.runs.upgrade import label_columns

RECORDINGS = [Recording(name, f"/c/clips/{name}", b"", 1) for name in ("a.wav", "b.mp3", "c.wav")]


def labels(text, columns=None):
    Path("l.csv").write_text(text)
    return LabelFile(Path("l.csv"), columns).require(RECORDINGS)


@pytest.mark.parametrize(
    "text, columns",
    [
        ("audio_file|text|speaker_name\na.wav|Hi, you|ann\nb.mp3|No|bob\nc.wav|x|ann", None),
        ("id,gender,speaker\na,f,ann\nb,m,bob\nc,f,ann", None),
        ('client_id\tpath\tsentence\nann\ta.wav\t"So; he\nbob\tb.mp3\tsaid"\nann\tc.wav\t,', None),
        ('id|speaker|text\na|ann|"Open; shut\nb|bob|a;b;c;d\nc|ann|one, two" three', None),
        ('a|ann|"Open; shut\nb|bob|a;b\nc|ann|one; two', "1,2"),
        ('file,speaker,text\na,ann,"two\nlines"\nb,bob,bare, comma\nc,ann,x', None),
        (",File Name,Speaker ID\n0,a.wav,ann\n1,b.mp3,bob\n2,c.wav,ann", None),
        ("label,speaker_id,path\nsad,ann,a.wav\nglad,bob,b.mp3\nsad,ann,c.wav", None),
        ("sep=;\nTakes;\n;a.wav;ann;\n;b.mp3;bob;\n;c.wav;ann;\n;;;\n", None),
        ("ann,a.wav\nbob,b.mp3\nann,c.wav", None),
        ("a ann\nb bob\nc ann\n", None),
        ("Datei;Sprecher\na;ann\nb;bob\nc;ann\nMade by x; y; z", None),
        ("Datei;Alter;Sprecher\na;3;ann\nb;4;bob\nc;3;ann", "datei, Sprecher"),
        ("file,speaker,who\na,x,ann\nb,y,bob\nc,z,ann", "1,who"),
        ('file,text,speaker\na,"The sun, my dear\nand so am I",ann\nb,x,bob\nc,y,ann', None),
        ('a,"One, two\nthree, four, five\nsix, x, y",ann\nb,x,bob\nc,y,ann', "1,3"),
        ('file\ttext\tspeaker\na\t"One\ttwo\nthree"\tann\nb\tx\tbob\nc\ty\tann', None),
        ('file|speaker|text\na|ann|"One\nb|x"\nb|bob|x\nc|ann|y', None),
        ("a.wav,ann,x; y\nb.mp3,bob,x; y\nc.wav,ann,x; y", "1,2"),
        ("/old/a.flac,ann\n/old/b.flac,bob\n/old/c.flac,ann", None),
    ],
)
def test_the_right_columns_are_found(text, columns):
    assert labels(text, columns) == ["ann", "bob", "ann"]


@pytest.mark.parametrize(
    "text, columns, message",
    [
        ("a|Hello|Hello\nb|Mr. X|Mister X\nc|One, two|One, two", None, "3 columns.*label_columns"),
        ("file,age,city\na,3,x\nb,4,y\nc,3,x", None, "3 columns.*label_columns"),
        ("file,text\na,Hello\nb,Hello\nc,Bye", None, "no header that says.*label_columns"),
        ("file,speaker,speaker\na,x,y\nb,x,y\nc,x,y", None, 'two columns called "speaker"'),
        ("file,speaker\na,ann\nb,Smith, Bob\nc,ann", None, "line 3 has 3 columns, not 2"),
        ("file,text,speaker\na,x,ann\nb,one, two,bob\nc,x,ann", None, "line 3 has 4 columns"),
        ("file,text,speaker,notes\na,x,ann,\nb,So, yes,bob,\nc,x,ann,", None, "line 3 has 5"),
        ("file,speaker\na,ann\nb,\nc,ann", None, "no speaker for 1 file: b.mp3"),
        ("file,speaker\na,ann\nb,bob\nc,ann", "file,voice", "does not have both columns"),
        ("a,ann\nb,bob\nc,ann", "0,1", "numbered from 1"),
        ('file,speaker,text\na,ann,"Open\nb,bob,x\nc,ann,y', None, "line 2: a quote is not closed"),
        ("a,ann\nc,ann", None, "1 file: b.mp3.*listed_only"),
        ('{"file_name": "a.wav", "speaker": "x"}\n{"file', None, "line 2 is not one JSON object"),
        ('[{"file_name": "a.wav", "speaker": "x"}]', None, "line 1 is not one JSON object"),
        ('{"audio_filepath": "a.wav", "duration": 1, "text": "x"}', None, "label_columns"),
        ('{"audio_filepath": "a.wav", "offset": 2.5, "label": "x"}', None, "a part of a file"),
    ],
)
def test_what_is_in_doubt_is_refused_with_its_cause(text, columns, message):
    with pytest.raises(InputError, match=message):
        labels(text, columns)


@pytest.mark.parametrize(
    "text, message",
    [
        ("file,label,actor\na,ann,1\nb,bob,2\nc,ann,3", 'taking the column "label"'),
        ("file,speaker,text\na,ann,x\nb,bob, Jr,x\nc,ann,x", "extra columns on line 3"),
    ],
)
def test_what_is_only_likely_is_used_with_a_warning(text, message, caplog):
    assert labels(text) == ["ann", "bob", "ann"] and message in caplog.text


@pytest.mark.parametrize(
    "record",
    [
        lambda name, who: {
            "audio_filepath": f"/c/clips/{name}",
            "text": "a,\u2028b",
            "speaker": who,
        },
        lambda name, who: {"audio_filepath": f"/old/{name}", "offset": 0.0, "label": who},
        lambda name, who: {"file_name": f"clips/{name}", "words": [1], "speaker_id": who},
        lambda name, who: {"audio": {"bytes": None, "path": name}, "id": 9, "speaker_id": who},
    ],
)
def test_manifests_of_nemo_and_hugging_face(record):
    records = [record(each.name, who) for each, who in zip(RECORDINGS, (0, "Zoë", 1.5))]
    text = "\r\n".join(json.dumps(each, ensure_ascii=False) for each in records)
    assert labels(f"{text}\n\n") == ["0", "Zoë", "1.5"]


def test_namesakes_need_their_folders_unless_a_run_has_stored_their_label():
    namesakes = [Recording(name, f"/{name}", b"", 1) for name in ("x/1.wav", "y/1.wav")]
    Path("l.csv").write_text("/old/x/1.wav,ann\n/old/y/1.wav,bob\n")
    assert LabelFile(Path("l.csv")).require(namesakes) == ["ann", "bob"]
    Path("l.csv").write_text("1.wav,ann\n")
    with pytest.raises(InputError, match=r"in several folders: 1\.wav"):
        LabelFile(Path("l.csv")).require(namesakes)
    stored = LabelFile(Path("l.csv"), known=Speakers({"ann": 0}, 1))
    assert stored.require(namesakes) == ["ann", "ann"]


@pytest.mark.parametrize(
    "found, message",
    [
        (["Hello there", "No", "Yes", "Four"], "nearly every file has a label of its own"),
        (["Ann", "ann ", "Ann"], "would be different speakers"),
        (["ann", "#N/A", "ann"], "looks like a missing value"),
    ],
)
def test_unlikely_labels_need_a_named_column_or_a_stored_run(found, message):
    Path("l.csv").write_text("a,x\n")
    with pytest.raises(InputError, match=f"{message}.*label_columns"):
        LabelFile(Path("l.csv")).check(found)
    LabelFile(Path("l.csv"), "1,2").check(found)
    LabelFile(Path("l.csv"), known=Speakers().extended(found, False)).check(found)


@pytest.mark.parametrize(
    "text",
    [
        "a|Hello|Hello\nb|Smith|Mister\nc|Hello|x",
        "file,speaker\na,Hello\nb,Smith, Bob\nc,Hello",
        "id,town,speaker\na,Hello,x\nb,Smith,y\nc,Hello,z",
    ],
)
def test_a_stored_run_keeps_the_labels_that_an_earlier_release_read(text, caplog):
    Path("l.csv").write_text(text)
    known = Speakers({"Hello": 0, "Smith": 1}, 2)
    columns = label_columns(DataOptions(labels="l.csv"), known, run_version=1)
    table = LabelFile(Path("l.csv"), columns, known)
    assert table.require(RECORDINGS) == ["Hello", "Smith", "Hello"] and caplog.text


def test_ljspeechs_transcripts_are_not_speakers(real_data):
    with pytest.raises(InputError, match=r"3 columns.*label_columns"):
        LabelFile(real_data / "audio/ljspeech/metadata.csv")
