"""One long recording beside its text trains as a folder of clips does."""

import json
import re
import shutil
import textwrap
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.helpers import assert_same_tensors, refusal, train, wavenet_command, write_audio
from wavenet.config.options import DataOptions
from wavenet.config.params_file import read_params
from wavenet.data.dataset import Start, load_corpus
from wavenet.data.identity import corpus_spans, overlapping
from wavenet.data.transcripts import Transcripts
from wavenet.tasks import task_for

pytestmark = [pytest.mark.usefixtures("espeak")]
RATE = 16_000


@pytest.fixture(scope="module")
def sentences(real_data):
    """The text and the audio of each of a man's sentences."""
    folder = real_data / "audio/bdl"
    rows = [row.split("|") for row in (folder / "metadata.csv").read_text().splitlines()]
    return [(text, folder / f"wavs/{name}.flac") for name, text in rows[4:]]


def write_book(said, written):
    """Return the second at which each sentence that is said starts."""
    clips = [np.pad(soundfile.read(path)[0], (0, RATE // 5)) for _, path in said]
    write_audio(Path("book/one.flac"), np.concatenate(clips), RATE)
    Path("book/one.txt").write_text("\n\n".join(text for text, _ in written))
    return np.cumsum([0, *map(len, clips)]) / RATE


def load_book():
    params = read_params("tts").params
    loader = task_for(params).loader(Start(has_language=True))
    return load_corpus(loader, DataOptions("book"), params)


def assert_each_clip_is_one_of(said, starts, corpus):
    """Return the indices of the sentences that have a clip."""
    found = []
    for clip in corpus.recordings:
        start, stop = np.array([clip.start, clip.start + clip.length]) * 256 / 22_050
        index = np.searchsorted(starts, (start + stop) / 2) - 1
        assert corpus.transcripts[clip.name].text[:10] == said[index][0][:10]
        audio = soundfile.read(said[index][1])[0]
        loud = starts[index] + np.flatnonzero(np.abs(audio) > 0.1 * np.abs(audio).max()) / RATE
        assert starts[index] - 0.25 < start < loud[0] and loud[-1] < stop < starts[index + 1] + 0.1
        found.append(index)
    return found


@pytest.mark.slow
def test_what_the_reader_adds_or_leaves_out_is_skipped(sentences):
    added = [0, 1, 20, 41]
    said = sentences[:42]
    written = [each for index, each in enumerate(said) if index not in added]
    written[10:10] = sentences[100:103]
    starts = write_book(said, written)
    corpus = load_book()
    found = assert_each_clip_is_one_of(said, starts, corpus)
    assert len(found) >= 37 and not set(found) & set(added)
    assert 0.85 < corpus.usages()["one.flac"].share_of_words < 0.95


@pytest.mark.slow
def test_a_chapter_is_found_in_the_text_of_a_whole_book(sentences):
    said = sentences[300:330]
    starts = write_book(said, sentences)
    assert len(assert_each_clip_is_one_of(said, starts, load_book())) >= 29


@pytest.mark.slow
@pytest.mark.parametrize("written", [slice(100, 140), slice(100, 104), slice(100, 101)])
def test_the_text_of_another_recording_is_an_error(sentences, written):
    write_book(sentences[:30], sentences[written])
    error = refusal("inspect", "book", "--wavenet_params=tts", "--language=en-us")
    assert "one.flac seems to belong to another recording" in error


@pytest.mark.slow
def test_a_real_chapter_trains_holds_sentences_out_and_resumes_exactly(real_data):
    Path("book").mkdir()
    for path in (real_data / "audio/chapters").glob("preface.*"):
        shutil.copy(path, "book")
    flags = ["--wavenet_params=tts", "--data_dir=book", "--batch_size=2", "--clip_seconds=0"]
    flags += ["--lr_schedule=constant"]
    output = train(*flags, "--num_steps=2", "--logdir=whole").stdout
    assert "Cut preface.mp3 into" in output and "Held out: " in output
    train(*flags, "--num_steps=1", "--logdir=parts")
    train("--num_steps=2", "--logdir=parts", "--cache_dir=cold")
    assert_same_tensors("whole/model.ckpt-1", "parts/model.ckpt-1")
    found = json.loads(wavenet_command("inspect", "book", flags[0], "--json").stdout)
    _, words, audio = found["long_recordings"]["preface.mp3"].values()
    assert words > 0.95 and 0.8 < audio < 0.93  # The reader announces the book and himself.


@pytest.mark.slow
def test_captions_without_full_stops_are_cut_in_pauses_and_known_as_the_same_audio(sentences):
    said = sentences[:40]
    write_book(said, said)
    with_stops = load_book()
    words = re.findall(r"[\w']+", Path("book/one.txt").read_text().lower())
    lines = textwrap.wrap(" ".join(words), 40)
    Path("book/one.txt").write_text("".join(f"0:{at:02}\n{e}\n" for at, e in enumerate(lines)))
    corpus = load_book()
    assert corpus.usages()["one.flac"].share_of_words > 0.9
    assert not any(re.search(r"[.\d]", each.text) for each in corpus.transcripts.values())
    assert overlapping(corpus, corpus_spans(with_stops)) == corpus.recordings
    every_other = replace(corpus, recordings=corpus.recordings[::2])
    assert overlapping(corpus, corpus_spans(every_other)) == every_other.recordings


CUES = "00:00:01{0}000 --> 00:00:02{0}000{1}\n{2}\n\n{3}\n00:00:02{0}000 --> 00:00:03{0}000\n{4}\n"
SUBTITLES = {
    "a.srt": "1\n" + CUES.format(",", "", "<i>Tom &amp; I</i>\nwent", 2, "{\\an8}home. [Music]"),
    "a.en.vtt": "WEBVTT\n\nNOTE Not said.\n\n"
    + CUES.format(".", " align:start", "<v Ann>Tom &amp; I\nwent", "a cue's name", "went\nhome."),
}
SUBTITLES["a.en.srt"] = SUBTITLES["a.srt"].replace("\n\n", "\n \n")
SUBTITLES["a.en-us.srt"] = SUBTITLES["a.srt"].replace("\n\n", "\n")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", SUBTITLES)
def test_subtitles_are_a_text(tmp_path, name, newline):
    (tmp_path / name).write_bytes(SUBTITLES[name].replace("\n", newline).encode("utf-8-sig"))
    found = Transcripts([str(tmp_path / "a.wav")], lambda ways: [0])
    found.search(tmp_path)
    assert list(found.texts.values()) == [["Tom & I went home."]]
