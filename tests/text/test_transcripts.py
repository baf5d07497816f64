"""Transcripts as people have them."""

import cProfile
import json
import pstats
from pathlib import Path

import pytest

from wavenet.data.transcripts import Transcripts
from wavenet.errors import InputError

ONE, TWO = '"Well, he said.', 'It is "5", they say'
LONG_ID = "0123456789abcdef" * 8
LAYOUTS = {
    "LJSpeech": {"metadata.csv": f"a|{ONE}|{ONE}\nb|It is 5, they say|{TWO}\n"},
    "a speaker after": {"metadata.csv": f"a|{ONE}|{'narrator_' * 9}\nb|{TWO}|{'narrator_' * 9}"},
    "long speakers": {"metadata.csv": f"a|{LONG_ID}|{ONE}\nb|{LONG_ID[::-1]}|{TWO}"},
    "a speaker first": {"list.txt": f"ann\ta.wav\t{ONE}\nann\tb.wav\t{TWO}"},
    "durations": {"metadata.csv": f"a|{ONE}|1.5\nb|{TWO}|2.25"},
    **{name: {name: f"a|{ONE}\nb|{TWO}"} for name in ("transcript.txt", "list.txt", "mine.txt")},
    "MLS": {
        "transcripts.txt": f"a\t{ONE}\nb\t{TWO}\n",
        "segments.txt": "a\turl\t1\t2\nb\turl\t2\t3",
    },
    "CMU ARCTIC": {
        "etc/txt.done.data": '( a "\\"Well, he said." )\n( b "It is \\"5\\", they say" )\n',
        "lab/a.lab": "#\n0.11 125 pau\n0.2 125 w\n",
    },
    "labels of Audacity": {
        "wavs/a.txt": f"0.000000\t1.500000\t{ONE}\n",
        "wavs/b.txt": '0,1\t0,9\tIt is "5",\n\\\t100.0\t900.0\n1,0\t2,0\tthey say\n',
    },
    **{
        f"own files beside {table!r}": {"metadata.csv": table, "wavs/a.txt": ONE, "wavs/b.txt": TWO}
        for table in (
            "file,speaker\na,ann\nb,bob",
            "file_name,label\na,ann\nb,bob",
            "a|Al Li\nb|Bo",
        )
    },
    **{
        f"own files beside {name}": {name: text, "wavs/a.txt": ONE, "wavs/b.txt": TWO}
        for name, text in {
            "speakers.txt": "a Mary Ann Lee\nb Bob Smith Jr.",
            "notes.csv": "a,It has a click at the end.",
            "metadata.csv": "file,speaker\na,Mary Ann Lee\nb,Bob Smith Jr.",
            "train.csv": "file_name,description\na,A man speaks slowly.\nb,A woman reads aloud.",
        }.items()
    },
    "a row without its bar": {"metadata.csv": f"a|{ONE}\nb|{TWO}\nb has no bar"},
    "a row with its text twice": {"metadata.csv": f"a|{ONE}|{ONE}\nb|{TWO}\nc|{TWO}"},
    "an id beside the file": {"m.csv": f"id\taudio_name\ttext\n7\ta\t{ONE}\n8\tb\t{TWO}"},
    "times": {
        "wavs/a.txt": f"[00:00:01] {ONE}",
        "wavs/b.txt": '0 9 It\n9 20 is\n20 30 "5",\n30 40 they\n40 50 say',
    },
    "rows that a spreadsheet has quoted": {
        "metadata.csv": '"a|""Well, he said."\r\n"b|It is ""5"", they say"\r\n'
    },
    "two columns": {"metadata.csv": f"\ufeffa|{ONE}\r\n\r\nb|{TWO}\r\n"},
    "a speaker between": {"train.csv": f"wavs/a.wav|ann|{ONE}\nwavs/b.wav|bob|{TWO}\n"},
    "a missing third column": {"metadata.csv": f"a|{ONE}|{ONE}\nb|{TWO}|\nc|{ONE}|{ONE}\n"},
    "VCTK": {"txt/p1/a.txt": f"{ONE}\n", "txt/p1/b.txt": TWO, "README.txt": "No clip."},
    "beside": {"wavs/a.txt": ONE.replace(" ", "\n"), "wavs/b.lab": TWO},
    "beside, after the whole name": {"wavs/a.wav.txt": ONE, "wavs/b.wav.txt": TWO},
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


def read(files, root="corpus", clips=("wavs/a.wav", "wavs/b.wav"), table=None):
    """The audio is empty, so it rules no column out."""
    for name, text in {**dict.fromkeys(clips, ""), **files}.items():
        Path("corpus", name).parent.mkdir(parents=True, exist_ok=True)
        Path("corpus", name).write_bytes(text.encode())
    paths = [str(Path("corpus", clip).resolve()) for clip in clips]
    found = Transcripts(paths, lambda columns: range(len(columns)))
    found.add_given_table(table) if table else found.search(Path(root))
    return found, paths


def found_in(*arguments, **keywords):
    found, paths = read(*arguments, **keywords)
    texts = {path: [" ".join(each.split()) for each in own] for path, own in found.texts.items()}
    return list(map(texts.get, paths)), found.unrecorded


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_texts(layout):
    texts, unrecorded = found_in(LAYOUTS[layout])
    assert texts == [[ONE], [TWO]] and unrecorded in ([], ["c"])


@pytest.mark.parametrize(
    "layout", ["LJSpeech", "VCTK", "Common Voice", "MLS", "CMU ARCTIC", "list.txt", "a manifest"]
)
def test_text_is_found_beside_the_folder_of_clips(layout):
    assert found_in(LAYOUTS[layout], "corpus/wavs")[0] == [[ONE], [TWO]]


def test_each_speakers_folder_has_its_own_texts():
    files = {"ann/metadata.csv": "1|A a.", "bob/metadata.csv": "1|B b."}
    files.update({"txt/cy/2.txt": "C c.", "txt/di/2.txt": "D d."})
    clips = ["ann/1.wav", "bob/1.wav", "wav/cy/2_mic1.flac", "wav/di/2_mic2.flac"]
    assert found_in(files, clips=clips)[0] == [["A a."], ["B b."], ["C c."], ["D d."]]
    assert found_in({}, "corpus/wav/di", clips[3:]) == ([["D d."]], [])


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
    for table in ("a,Well, yes it is so\nb,No, it never was", "file,text,speaker\na,Well, yes,al"):
        with pytest.raises(InputError, match="columns"):
            found_in({"metadata.csv": table})


def test_a_bad_row_is_named_and_no_other_table_stands_in_for_its_own():
    rows = "file,text,speaker\na,Well, yes,al\n"
    with pytest.raises(InputError, match=r"train\.csv, line 2"):
        found_in({"train.csv": rows, "val.csv": "file,text\nb,No."})


def test_files_that_name_no_clip_are_passed_over():
    files = {"notes.csv": 'x,"open\ny,z', "train_config.json": '{\n"x": 1}', "x.txt": "\0\0"}
    assert found_in({**files, **LAYOUTS["beside"]})[0] == [[ONE], [TWO]]


@pytest.mark.parametrize(
    "rows",
    ["a|One more time.|Noch ein Mal.\nb|It is so.|Es ist wahr.", "a|three|ann\nb|four|bob"],
)
def test_a_table_that_could_mean_two_things_is_refused_with_its_columns(rows):
    cells = '", "'.join(rows.partition("\n")[0].split("|"))
    with pytest.raises(InputError, match=f'3 columns.*"{cells}".*header'):
        found_in({"metadata.csv": rows})


@pytest.mark.parametrize(
    ("files", "clip", "source", "speaker"),
    [
        ({"m.csv": "a|ann|It is so."}, "a", "Piper (column 3 of m.csv)", "ann"),
        ({"m.csv": "a|It is so."}, "a", "LJSpeech (column 2 of m.csv)", ""),
        ({"m.csv": "a|ann|0|It is so."}, "a", "Piper (column 4 of m.csv)", "ann"),
        ({"m.tsv": "client_id\tpath\tsentence\nx\ta\tSo"}, "a", "Common Voice (column 3 of", "x"),
        ({"m.csv": "file_name,label,text\na,sad,So"}, "a", "Hugging Face audiofolder (col", ""),
        ({"m.jsonl": '{"audio_filepath": "a", "text": "So", "speaker": 3}'}, "a", "NeMo (", "3"),
        ({"19-2.trans.txt": "19-2-0001 SO"}, "19-2-0001", "LibriSpeech (19-2.trans.txt)", "19"),
        ({"transcripts.txt": "7_2_000001\tit is so"}, "7_2_000001", "MLS (", "7"),
        ({"8_2_000001_000002.normalized.txt": "So"}, "8_2_000001_000002", "LibriTTS (", "8"),
        ({"txt/a.txt": "So"}, "a", "VCTK (a.txt)", ""),
        ({"a.txt": "So"}, "a", "a file beside each clip (a.txt)", ""),
    ],
)
def test_each_layout_is_named_and_says_where_its_speaker_is(files, clip, source, speaker):
    found, (path,) = read(files, clips=[f"{clip}.wav"])
    assert found.describe().startswith(source) and found.speakers[path] == speaker


def test_a_column_after_the_text_does_not_outrank_the_speakers_folders():
    rows = "ann/a|It is so.|ok\nbob/b|It is not so.|ok"
    found, _ = read({"metadata.csv": rows}, clips=["ann/a.wav", "bob/b.wav"])
    assert len(found.texts) == 2 and not any(found.speakers.values())


def test_names_that_a_spreadsheet_took_for_numbers_find_their_clips():
    files = {"metadata.csv": f"1\t{ONE}\n10\t{TWO}"}
    assert found_in(files, clips=["001.wav", "010.wav"]) == ([[ONE], [TWO]], [])


def test_timed_phones_are_no_text():
    assert found_in({"wavs/a.lab": "0 500000 sil\n500000 900000 w\n"})[0] == [None, None]


@pytest.mark.parametrize("name, text", [("audio.txt", "It is {}."), ("m.csv", "audio|It is {}.")])
def test_the_work_for_a_folder_does_not_grow_with_the_number_of_folders(name, text):
    def calls(folders):
        files = {f"{folders}/{i}/{name}": text.format(i) for i in range(folders)}
        files.update({f"{folders}/stray{i}.txt": "No clip\nhas this." for i in range(folders)})
        clips = [f"{folders}/{i}/audio.wav" for i in range(folders)]
        with cProfile.Profile() as profile:
            texts = found_in(files, f"corpus/{folders}", clips)[0]
        assert texts[-1] == [f"It is {folders - 1}."]
        return pstats.Stats(profile).total_calls

    assert calls(400) < 5 * calls(100)
