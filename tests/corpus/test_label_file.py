from pathlib import Path

import pytest

from wavenet import InputError
from wavenet.corpus.label_file import LabelFile
from wavenet.corpus.recordings import Recording
from wavenet.spec.speakers import Speakers

RECORDINGS = [
    Recording(name, f"/c/clips/{name}", b"", 0, 1, 0, 1.0) for name in ("a.wav", "b.mp3", "c.wav")
]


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
    ],
)
def test_what_is_in_doubt_is_refused_with_its_cause(text, columns, message):
    with pytest.raises(InputError, match=message):
        labels(text, columns)


@pytest.mark.parametrize(
    "text, message",
    [
        ("/old/a.flac,ann\n/old/b.flac,bob\n/old/c.flac,ann", "matched by name alone"),
        ("file,label,actor\na,ann,1\nb,bob,2\nc,ann,3", 'taking the column "label"'),
        ("file,speaker,text\na,ann,x\nb,bob, Jr,x\nc,ann,x", "extra columns on line 3"),
    ],
)
def test_what_is_only_likely_is_used_with_a_warning(text, message, caplog):
    assert labels(text) == ["ann", "bob", "ann"] and message in caplog.text


def test_a_row_that_labels_namesakes_in_several_folders_warns(caplog):
    Path("l.csv").write_text("1.wav,ann\n")
    namesakes = [Recording(name, f"/{name}", b"", 0, 1, 0, 1.0) for name in ("x/1.wav", "y/1.wav")]
    assert LabelFile(Path("l.csv")).require(namesakes) == ["ann", "ann"]
    assert "in several folders: 1.wav" in caplog.text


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
    table = LabelFile(Path("l.csv"), known=Speakers({"Hello": 0, "Smith": 1}, 2))
    assert table.require(RECORDINGS) == ["Hello", "Smith", "Hello"] and caplog.text


def test_ljspeechs_transcripts_are_not_speakers(real_data):
    with pytest.raises(InputError, match=r"3 columns.*label_columns"):
        LabelFile(real_data / "audio/ljspeech/metadata.csv")
