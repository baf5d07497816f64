"""Transcripts as people have them."""

import json
from pathlib import Path

import pytest

from tests.internals import find_transcripts
from wavenet.errors import InputError

ONE, TWO = '"Well, he said.', 'It is "5", they say'
LAYOUTS = {
    "LJSpeech": {"metadata.csv": f"a|raw|{ONE}\nb|raw|{TWO}\n"},
    "two columns": {"metadata.csv": f"\ufeffa|{ONE}\r\n\r\nb|{TWO}\r\n"},
    "a speaker between": {"train.csv": f"wavs/a.wav|ann|{ONE}\nwavs/b.wav|bob|{TWO}\n"},
    "a missing third column": {"metadata.csv": f"a|raw|{ONE}\nb|{TWO}|\nc|raw|{ONE}\n"},
    "VCTK": {"txt/p1/a.txt": f"{ONE}\n", "txt/p1/b.txt": TWO, "README.txt": "No clip."},
    "beside": {"wavs/a.txt": ONE.replace(" ", "\n"), "wavs/b.lab": TWO},
    "LibriTTS": {"wavs/a.normalized.txt": ONE, "wavs/b.normalized.txt": TWO},
    "LibriSpeech": {"wavs/1-2.trans.txt": f"a {ONE}\nb {TWO}\n"},
    "Common Voice": {
        "validated.tsv": f"client_id\tpath\tsentence\tage\nx\ta.mp3\t{ONE}\t\nx\tb.mp3\t{TWO}\t\n",
        "invalidated.tsv": "client_id\tpath\tsentence\tage\nx\ta.mp3\tWrong.\t\n",
    },
    "a manifest": {
        "train.jsonl": "".join(
            json.dumps({"audio_filepath": f"/moved/{name}.wav", "duration": 1, "text": text}) + "\n"
            for name, text in (("a", ONE), ("b", TWO))
        )
    },
    "a spreadsheet's": {
        "metadata.csv": 'file_name,text\nwavs/a.wav,"""Well, he said."\nwavs/b.wav,' + TWO,
        "labels.csv": "a,ann\nb,bob\n",
    },
}


def found_in(files, root="corpus", clips=("wavs/a.wav", "wavs/b.wav"), table=None):
    for name, text in {**dict.fromkeys(clips, ""), **files}.items():
        Path("corpus", name).parent.mkdir(parents=True, exist_ok=True)
        Path("corpus", name).write_bytes(text.encode())
    paths = [str(Path("corpus", clip).resolve()) for clip in clips]
    found = find_transcripts(Path(root), paths, table)
    return [found.texts.get(path) for path in paths], found.unrecorded


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_texts(layout):
    texts, unrecorded = found_in(LAYOUTS[layout])
    assert texts == [[ONE], [TWO]] and unrecorded in ([], ["c"])


@pytest.mark.parametrize("layout", ["LJSpeech", "VCTK", "Common Voice"])
def test_text_is_found_beside_the_folder_of_clips(layout):
    assert found_in(LAYOUTS[layout], "corpus/wavs")[0] == [[ONE], [TWO]]


def test_each_speakers_folder_has_its_own_texts():
    files = {"ann/metadata.csv": "1|A a.", "bob/metadata.csv": "1|B b."}
    files.update({"txt/cy/2.txt": "C c.", "txt/di/2.txt": "D d."})
    clips = ["ann/1.wav", "bob/1.wav", "wav/cy/2_mic1.flac", "wav/di/2_mic2.flac"]
    assert found_in(files, clips=clips)[0] == [["A a."], ["B b."], ["C c."], ["D d."]]


def test_what_has_no_partner_or_two_is_told():
    files = {"metadata.csv": "a|One.\na|Other.\ngone|Lost.\n"}
    assert found_in(files) == ([["One.", "Other."], None], ["gone"])


def test_a_given_table_is_the_only_source():
    files = {**LAYOUTS["LJSpeech"], "mine.txt": "a,Yes, and no\nb,Maybe\n"}
    assert found_in(files, table="corpus/mine.txt")[0] == [["Yes, and no"], ["Maybe"]]


def test_a_clip_never_gets_the_text_of_its_namesake():
    clips = ["al/1.wav", "bo/1.wav"]
    assert found_in({"al/1.txt": "Al's."}, clips=clips)[0] == [["Al's."], None]
    with pytest.raises(InputError, match="several folders"):
        found_in({"metadata.csv": "1|Whose?"}, clips=clips)
    assert found_in({}, "corpus/al", clips[:1])[0] == [["Al's."]]


def test_a_backup_does_not_replace_the_corrected_table():
    files = {"metadata - Copy.csv": "a|Old.", "metadata.csv": "a|New."}
    assert found_in(files)[0] == [["New."], None]


def test_commas_without_quotes_lose_no_words():
    assert found_in({"metadata.csv": "a,Well, 1,000\nb,No"})[0] == [["Well, 1,000"], ["No"]]
    for table in ("a,Well, yes\nb,No, never", "file,text,speaker\na,Well, yes,al"):
        with pytest.raises(InputError, match="columns"):
            found_in({"metadata.csv": table})
