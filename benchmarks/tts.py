"""Text to speech on kathleen's report sentences, beside her recordings, espeak-ng and Piper.

Runs are kept in WORK. Training and `speed` are timed, so they need a quiet machine.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import time
from pathlib import Path
from typing import Any, Mapping, Sequence

import numpy as np

import wavenet
from benchmarks import judges
from benchmarks.corpora import split, transcripts
from benchmarks.harness import run_in_peer_environment, scratch, spread, watch
from benchmarks.vocoder import filtered_noise, network_alone, refined
from wavenet.audio.decode import read_audio
from wavenet.audio.sound_check import measure_sound
from wavenet.runs.plots import as_png, new_figure

RATE = 22_050
FIRST_SEED = 1_000  # The preset was tuned on lower ones, and on the other 20 sentences.
# By each run's name, its corpus and its flags.
RUNS = {
    "20m": ("kathleen", "--wavenet_params tts --max_checkpoints 0"),
    "2m": ("kathleen", "--wavenet_params tts --time_budget 2m"),
    "adapted": ("ljspeech", "--restore_from kathleen --time_budget 5m"),
    "alone": ("ljspeech", "--wavenet_params tts"),
}
SHOWN_MINUTES = (4, 7, 12)  # The checkpoints nearest to these are scored.
PREDICTED_MELS = {"fastspeech2_lj_58k": "tacotron2", "matcha_a": "hifigan"}

Clips = Sequence[np.ndarray]


class Benchmark:
    def __init__(self, audio: Path, work: Path) -> None:
        self.audio = audio
        self.work = work
        self.report = sorted(split(audio, "kathleen", work).held_out.iterdir())[:20]
        texts = transcripts(self.audio / "kathleen")
        self.texts = [texts[path.stem] for path in self.report]

    def corpus_flags(self, corpus: str, texts: Mapping[str, str]) -> list[object]:
        folder = split(self.audio, corpus, self.work).training
        table = self.work / f"{corpus}.csv"
        table.write_text("".join(f"{p.stem}|{texts[p.stem]}\n" for p in sorted(folder.iterdir())))
        return ["--data_dir", folder, "--transcripts", table]

    def run(self, name: str) -> Path:
        return self.work / "train" / name

    def train(self, name: str) -> None:
        """With a cold cache. The time of each checkpoint is kept beside the run."""
        corpus, flags = RUNS[name]
        data = self.corpus_flags(corpus, transcripts(self.audio / corpus))
        place = ["--logdir_root", self.work, "--run_name", name, "--cache_dir", f"cache-{name}"]
        watched = watch("train", *flags.split(), *data, *place)
        lines = ((at, re.match(r"Saved (\S+);", line)) for at, line in watched.lines)
        times = {found[1]: at for at, found in lines if found}
        times[str(self.run(name))] = watched.seconds
        (self.work / f"{name}.json").write_text(json.dumps(times))
        print(f"{name}: {len(watched.step_times):,} steps in {watched.seconds:.0f} s", flush=True)

    def said(self, model: Path | str, vocoder: str | None = None, **settings: Any) -> Clips:
        voice = wavenet.load(model, vocoder=vocoder)
        numbered = enumerate(self.texts, FIRST_SEED)
        return [voice.generate(text=text, seed=seed, **settings) for seed, text in numbered]

    def judged(self, title: str, clips: Clips) -> tuple[float, float]:
        """Print and return the word errors and Distill-MOS."""
        errors, words = judges.word_errors(self.texts, clips, RATE)
        opinion = judges.distill_mos({title: clips}, RATE)[title]
        sound = measure_sound(clips, RATE)
        print(
            f"{title}: {errors / words:.1%} word errors ({errors} of {words}); Distill-MOS "
            f"{opinion:.2f}; pitch {sound.pitch_median:.0f} Hz, from {sound.pitch_low:.0f} to "
            f"{sound.pitch_high:.0f}; {sum(map(len, clips)) / RATE:.0f} s",
            flush=True,
        )
        return errors / words, opinion

    def espeak(self) -> Clips:
        clips = []
        for text in self.texts:
            subprocess.run(
                ["espeak-ng", "-v", "en-us", "-w", "a.wav"], input=text.encode(), check=True
            )
            clips.append(read_audio(Path("a.wav"), RATE))
        return clips

    def piper(self) -> Clips:
        rate = run_in_peer_environment("piper_voice", json.dumps(self.texts), "piper.npz")
        assert rate == RATE
        return list(np.load("piper.npz").values())

    def score(self) -> None:
        recordings = [read_audio(path, RATE) for path in self.report]
        rows = {"recordings": recordings, "Piper": self.piper(), "espeak-ng": self.espeak()}
        references = {title: self.judged(title, clips) for title, clips in rows.items()}
        self.judged("the packaged kathleen", self.said("kathleen"))

        short, long = (json.loads((self.work / f"{n}.json").read_text()) for n in ("2m", "20m"))
        between = [min(long, key=lambda path: abs(long[path] - 60 * at)) for at in SHOWN_MINUTES]
        curve = {}
        for path in (str(self.run("2m")), *between, str(self.run("20m"))):
            minutes = {**short, **long}[path] / 60
            curve[minutes] = self.judged(f"after {minutes:.1f} minutes", self.said(path))
        draw(curve, references, self.work / "tts.png")

        for name in ("alone", "adapted"):
            self.judged(f"ljspeech, {name}", self.said(self.run(name)))
        theirs = split(self.audio, "ljspeech", self.work).training.iterdir()
        sound = measure_sound([read_audio(path, RATE) for path in theirs], RATE)
        print(f"ljspeech's recordings: pitch {sound.pitch_median:.0f} Hz")

    def swaps(self) -> None:
        for corpus in ("kathleen", "ljspeech"):
            texts = transcripts(self.audio / corpus)
            names = sorted(p.stem for p in split(self.audio, corpus, self.work).training.iterdir())
            swapped = np.random.default_rng(FIRST_SEED).choice(names, len(names) // 20, False)
            texts.update({a: texts[b] for a, b in zip(swapped, np.roll(swapped, 1))})
            flags = ["--wavenet_params", "tts", "--json", *self.corpus_flags(corpus, texts)]
            skipped = json.loads(watch("inspect", *flags).output)["skipped"]
            named = {Path(path).stem for path in skipped}
            print(
                f"{corpus}: {len(named & set(swapped))} of {len(swapped)} swapped clips are named, "
                f"and {len(named - set(swapped))} of {len(names) - len(swapped):,} others"
            )

    def vocoder(self) -> None:
        rows = {
            f"{name or 'anyvoice'}, {passes} passes": self.said("kathleen", name, refine=passes)
            for passes in (wavenet.load("kathleen").output_params.refine, 48)
            for name in (None, "none")
        }
        anyvoice = wavenet.load("anyvoice")
        for name, mel_format in PREDICTED_MELS.items():
            mels = anyvoice.frames(self.audio.parent / "predicted-mels" / f"{name}.npy", mel_format)
            for make in (network_alone, filtered_noise):
                for passes in (12, 48):
                    audio = refined(anyvoice, mels, make(anyvoice, mels), passes)
                    rows[f"{name}, {make.__name__}, {passes} passes"] = [audio]
        for title, opinion in judges.distill_mos(rows, RATE).items():
            print(f"{title}: Distill-MOS {opinion:.2f}", flush=True)

    def speed(self) -> None:
        """On one core."""
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, [min(cores)])
        started = time.perf_counter()
        voice = wavenet.load("kathleen")
        print(f"Loading takes {time.perf_counter() - started:.2f} s")
        factors, delays = [], []
        for first in range(0, len(self.texts), 4):
            started = time.perf_counter()
            blocks = voice.stream(text=" ".join(self.texts[first : first + 4]))
            samples = len(next(blocks))
            delays.append(time.perf_counter() - started)
            samples += sum(map(len, blocks))
            factors.append(samples / RATE / (time.perf_counter() - started))
        os.sched_setaffinity(0, cores)
        print(
            f"{spread(factors, 1)} times real time. First audio after {delays[0]:.2f} s, and in "
            f"later calls {spread(delays[1:], 2)} s"
        )

    def memory(self) -> None:
        words = " ".join(transcripts(self.audio / "kathleen").values()).split()
        for count in (1_000, 10_000):
            Path("text.txt").write_text(" ".join((2 * words)[:count]))
            watched = watch("generate", "kathleen", "--text_file=text.txt", "--wav_out_path=a.flac")
            print(f"{count:,} words: {watched.peak / 2**20:.0f} MiB, in {watched.seconds:.0f} s")


def draw(
    curve: Mapping[float, tuple[float, float]],
    references: Mapping[str, tuple[float, float]],
    path: Path,
) -> None:
    figure = new_figure((9, 3))
    measures = (("word errors, %", 100), ("Distill-MOS", 1))
    for at, (axes, (title, scale)) in enumerate(zip(figure.subplots(1, 2), measures)):
        axes.plot(list(curve), [scale * each[at] for each in curve.values()], "o-", label="tts")
        for colour, (name, scores) in enumerate(references.items(), 1):
            axes.axhline(scale * scores[at], color=f"C{colour}", linestyle="--", label=name)
        axes.set(xlabel="minutes on two cores", ylabel=title, xlim=(0, None))
    figure.axes[0].legend()
    path.write_bytes(as_png(figure))


def main() -> None:
    parts = [*RUNS, "score", "swaps", "vocoder", "speed", "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("audio", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    arguments = parser.parse_args()
    with scratch():
        benchmark = Benchmark(arguments.audio, arguments.work)
        for part in arguments.parts:
            if part not in RUNS:
                getattr(benchmark, part)()
            elif not benchmark.run(part).exists():
                benchmark.train(part)


if __name__ == "__main__":
    main()
