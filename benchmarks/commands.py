"""What users wait for: each command and its Python call, on a small input and a large one."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Iterator, NamedTuple

import soundfile

from benchmarks.corpora import transcripts
from benchmarks.harness import GIB, ROOT, checkout, environment_of, scratch, watch

_TIMED_CALL = "import time, wavenet; t = time.time(); {}; print(time.time() - t)"
_SENTENCE = "The harbour lights came on one by one."


class Wait(NamedTuple):
    name: str
    words: tuple[object, ...]
    call: str = ""  # The same in Python, if there is such a call and it finds the same cache.


def write_readers(source: Path, folder: Path, readers: int) -> None:
    """Write that many copies of a transcribed corpus, each at a speed of its own."""
    folder.mkdir()
    texts, rows = transcripts(source), []
    for path in sorted(source.rglob("*.flac")):
        samples, rate = soundfile.read(path, dtype="int16")
        for copy in range(readers):
            name = f"{copy}-{path.stem}"
            soundfile.write(folder / f"{name}.wav", samples, round(rate * (0.9 + copy / 50)))
            rows.append(f"{name}|{texts[path.stem]}\n")
    (folder / "metadata.csv").write_text("".join(rows), encoding="utf-8")


def add_a_clip(corpus: Path) -> None:
    name, text = next(iter(transcripts(corpus).items()))
    samples, rate = soundfile.read(next(corpus.glob(f"{name}.*")))
    soundfile.write(corpus / "new.wav", samples, rate + 100)
    with (corpus / "metadata.csv").open("a", encoding="utf-8") as table:
        table.write(f"\nnew|{text}\n")


def preparing(size: str, corpus: Path) -> Iterator[Wait]:
    """Each wait leaves the cache and the run that the next one needs."""
    run = f"tts-{size}"
    inspect = ("inspect", corpus, "--wavenet_params", "tts")
    yield Wait(f"inspect audio, {size}", ("inspect", corpus))
    yield Wait(f"prepare transcripts, {size}", inspect)
    yield Wait(f"prepare again, {size}", inspect)
    train = ("train", "--logdir", run, "--clip_seconds", 0, "--num_steps")
    start = ("--data_dir", corpus, "--wavenet_params", "tts", "--from_scratch")
    yield Wait(f"first step of a voice, {size}", (*train, 1, *start))
    yield Wait(
        f"resume a voice, {size}",
        (*train, 2),
        f"wavenet.train(logdir={run!r}, num_steps=3, clip_seconds=0)",
    )
    add_a_clip(corpus)
    yield Wait(f"prepare after one new clip, {size}", inspect)
    yield Wait(f"resume after one new clip, {size}", (*train, 4))
    yield Wait(f"evaluate a voice, {size}", ("evaluate", run), f"wavenet.evaluate({run!r})")


def using(audio: Path, source: Path) -> Iterator[Wait]:
    small, large = audio / "voices" / "libritts", audio / "vctk"
    for preset in ("small", "default", "voice"):
        train = ("train", "--logdir", preset, "--clip_seconds", 0, "--num_steps")
        watch(*train, 2, "--data_dir", small, "--wavenet_params", preset, source=source)
        call = f"wavenet.train(logdir={preset!r}, num_steps=4, clip_seconds=0)"
        yield Wait(f"resume {preset}", (*train, 3), call)
        yield Wait(f"inspect {preset}", ("inspect", preset))
        yield Wait(f"export {preset}", ("export", preset, f"{preset}.npz"))
    yield Wait("export for Piper", ("export", "kathleen", "voice.onnx"))
    for model, folder in (
        ("small", small),
        ("small", large),
        ("default", small),
        ("ljspeech", small),
    ):
        call = f"wavenet.evaluate({model!r}, data_dir={str(folder)!r})"
        name = f"evaluate {model} on {folder.name}"
        yield Wait(name, ("evaluate", model, "--data_dir", folder), call)
    for model, lengths in (("small", (1, 30)), ("default", (1, 5)), ("voice", (2, 120))):
        for seconds in lengths:
            yield generating(f"generate {seconds} s from {model}", model, "seconds", seconds)
    for clip in (min(small.glob("*.flac")), min((audio / "singing").glob("*.flac"))):
        name = f"vocode {soundfile.info(clip).duration:.0f} s"
        yield generating(name, "anyvoice", "condition", str(clip))
    chapter = (audio / "chapters" / "motiratika.txt").read_text(encoding="utf-8")
    yield generating("say a sentence", "bdl", "text", _SENTENCE)
    yield generating("say a chapter", "bdl", "text", chapter)


def generating(name: str, model: str, option: str, value: object) -> Wait:
    words = ("generate", model, f"--{option}", value, "--wav_out_path", "out.wav")
    return Wait(name, words, f"wavenet.load({model!r}).generate({option}={value!r})")


def waits(audio: Path, source: Path, parts: list[str]) -> Iterator[Wait]:
    if "using" in parts:
        yield from using(audio, source)
    if "small" in parts:
        corpus = Path(shutil.copytree(audio / "voices" / "flemishguy", "dutch"))
        yield from preparing("11 minutes", corpus)
    if "large" in parts:
        write_readers(audio / "kathleen", Path("readers"), 10)
        yield from preparing("10 hours", Path("readers"))


def main() -> None:
    parts = ("using", "small", "large")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", type=lambda text: Path(text).resolve())
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--commit", help="time that commit, in place of this source")
    arguments = parser.parse_args()
    with scratch():
        source = checkout(arguments.commit) if arguments.commit else ROOT
        for wait in waits(arguments.audio, source, arguments.parts):
            watched = watch(*wait.words, source=source)
            line = f"{wait.name}: {watched.seconds:.1f} s, {watched.peak / GIB:.2f} GiB"
            if wait.call:
                words = [sys.executable, "-c", _TIMED_CALL.format(wait.call)]
                printed = subprocess.check_output(words, env=environment_of(source))
                line += f"; from Python {float(printed.split()[-1]):.1f} s"
            print(line, flush=True)


if __name__ == "__main__":
    main()
