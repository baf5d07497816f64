"""A voice's speed beside Piper's, the times of its words, and the cutting of long recordings."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Callable, Sequence

import numpy as np
import soundfile

import wavenet
from benchmarks import judges
from benchmarks.corpora import transcripts
from benchmarks.harness import ROOT, run_in_peer_environment, scratch, spread, watch
from wavenet.audio.decode import read_audio
from wavenet.config.options import DataOptions
from wavenet.config.params_file import read_params
from wavenet.data.dataset import load_corpus
from wavenet.tasks import task_for

RATE = 22_050
ROUNDS = 5
_WAV_HEADER = 100  # Bytes, at most.


def command(words: Sequence[object], text: str) -> dict[str, float]:
    """Time a command that reads a text and writes 16-bit audio to stdout."""
    Path("text.txt").write_text(text, encoding="utf-8")
    timed = ["/usr/bin/time", "--format=%M", "--output=peak", *map(str, words)]
    started = time.perf_counter()
    with open("text.txt") as given, subprocess.Popen(
        timed, stdin=given, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout is not None
        size = len(process.stdout.read(_WAV_HEADER))
        first_sound = time.perf_counter() - started
        size += len(process.stdout.read())
    assert not process.returncode, words
    return {
        "times real time": size / 2 / RATE / (time.perf_counter() - started),
        "seconds to the first sound": first_sound,
        "MiB": int(Path("peak").read_text()) / 1024,
    }


def printed(words: Sequence[object]) -> dict[str, float]:
    return json.loads(subprocess.check_output(list(map(str, words))))


def in_turns(title: str, ours: Callable[[], dict], pipers: Callable[[], dict]) -> None:
    rounds = [(ours(), pipers()) for _ in range(ROUNDS)]
    for name in rounds[0][0]:
        own, theirs = np.transpose([(a[name], b[name]) for a, b in rounds])
        print(
            f"{title}, {name}: {np.median(own):.2f}, and Piper {np.median(theirs):.2f}; "
            f"ratio {spread(list(own / theirs), 2)}",
            flush=True,
        )


def speed(audio: Path) -> None:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    sentences = list(transcripts(audio / "kathleen").values())[-80:-60]
    chapter = (audio / "chapters" / "preface.txt").read_text(encoding="utf-8")
    ours = [sys.executable, "-m", "wavenet", "generate", "kathleen", "--text_file=-"]
    ours += ["--wav_out_path=-"]
    model = run_in_peer_environment("piper_model")
    piper = [ROOT / ".venv-peer/bin/python", ROOT / "benchmarks/piper_on_one_core.py"]
    pipers, exported = [*piper, model], [*piper, "kathleen.onnx"]
    watch("export", "kathleen", "kathleen.onnx")

    os.environ["NUMBA_CACHE_DIR"] = os.path.abspath("empty")
    print(f"With nothing compiled: {command(ours, sentences[0])}")
    for title, texts in (("sentences", sentences), ("a chapter", [chapter])):
        # Piper's command takes each line as a text of its own.
        line = " ".join(texts[0].split())
        Path("texts.json").write_text(json.dumps(texts))
        theirs = partial(command, [*pipers, "--output-raw"], line)
        in_turns(f"The command, {title}", partial(command, ours, texts[0]), theirs)
        own = partial(command, [*exported, "--output-raw"], line)
        in_turns(f"Exported to Piper's command, {title}", own, theirs)
        theirs = partial(printed, [*pipers, "texts.json"])
        in_turns(f"Python, {title}", partial(printed, [sys.executable, "-c", _OUR_LOOP]), theirs)
        own = partial(printed, [*exported, "texts.json"])
        in_turns(f"Exported to Piper's Python, {title}", own, theirs)
    os.sched_setaffinity(0, cores)


_OUR_LOOP = """
import json, time, wavenet
voice = wavenet.load("kathleen")
voice.generate(text="Hello.")
started = time.perf_counter()
samples = sum(len(voice.generate(text=text)) for text in json.load(open("texts.json")))
speed = samples / voice.sample_rate / (time.perf_counter() - started)
print(json.dumps({"times real time": speed}))
"""


def timings(audio: Path) -> None:
    """Compare the times of a chapter's words with a forced alignment by wav2vec2."""
    chapter = (audio / "chapters" / "motiratika.txt").read_text(encoding="utf-8")
    for name in ("kathleen", "bdl"):
        clips, texts, ours, seconds = [], [], [], 0.0
        for speech in wavenet.load(name).sentences(chapter, seed=0):
            if not re.search(r"\d", speech.text):  # wav2vec2 has only letters.
                clips.append(judges.at_16_khz(speech.audio, RATE))
                texts.append(" ".join(re.sub("[^A-Z]", "", w.text.upper()) for w in speech.words))
                ours += [(word.start - seconds, word.end - seconds) for word in speech.words]
            seconds += len(speech.audio) / RATE
        np.savez("clips.npz", *clips)
        aligned = run_in_peer_environment("forced_word_times", "clips.npz", json.dumps(texts))
        errors = 1000 * (np.array(ours) - [word[1:] for own in aligned for word in own])
        for title, own in zip(("starts", "ends", "both"), (*errors.T, errors)):
            median, high = np.percentile(np.abs(own), [50, 95])
            print(
                f"{name}, {len(ours)} words, {title}: a median error of {median:.0f} ms, "
                f"{high:.0f} ms at the 95th percentile, and a bias of {np.median(own):.0f} ms"
            )


def cuts(audio: Path) -> None:
    """Count the cuts that fall between the letters of a word, as wav2vec2 hears them."""
    params = read_params("tts").params
    corpus = load_corpus(task_for(params).loader(), DataOptions(audio / "chapters"), params)
    print("\n".join(corpus.describe_sources()))
    for path in sorted({each.path for each in corpus.recordings}):
        np.savez("clips.npz", judges.at_16_khz(read_audio(Path(path), RATE), RATE))
        (words,) = run_in_peer_environment("word_times", "clips.npz").values()
        clips = [each for each in corpus.recordings if each.path == path]
        frames = {edge for each in clips for edge in (each.start, each.start + each.length)}
        seconds = np.array([*frames]) / params.samples_per_second
        inside = [(word, at) for word, start, stop in words for at in seconds if start < at < stop]
        print(f"{Path(path).name}: {len(inside)} of {len(seconds)} cuts are in a word. {inside}")


def hours(audio: Path) -> None:
    """Read kathleen's clips as one recording, with a second reading for the second hour."""
    texts = transcripts(audio / "kathleen")
    paths = {path.stem: path for path in (audio / "kathleen").glob("wavs/*")}
    for minutes in (30, 120):
        Path("book").mkdir()
        names = []
        with soundfile.SoundFile("book/a.flac", "w", RATE, 1) as file:
            for name in [*texts, *reversed([*texts]), *texts]:
                if file.frames < minutes * 60 * RATE:
                    file.write(np.pad(soundfile.read(paths[name])[0], (0, RATE // 4)))
                    names.append(name)
        Path("book/a.txt").write_text("\n\n".join(texts[name] for name in names))
        watched = watch("inspect", "book", "--wavenet_params=tts", "--json")
        usage = json.loads(watched.output)["long_recordings"]
        print(
            f"{minutes} minutes: {watched.seconds:.0f} s, {watched.peak / 2**20:.0f} MiB; {usage}"
        )
        shutil.rmtree("book")


def main() -> None:
    parts = {part.__name__: part for part in (speed, timings, cuts, hours)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", type=lambda text: Path(text).resolve())
    parser.add_argument("--parts", nargs="+", default=list(parts), choices=list(parts))
    arguments = parser.parse_args()
    with scratch():
        for name in arguments.parts:
            parts[name](arguments.audio)


if __name__ == "__main__":
    main()
