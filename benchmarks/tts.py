"""Voices that say text, beside their readers' recordings and Piper.

Runs are kept in WORK. Training is timed, so it needs a quiet machine.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Sequence

import numpy as np

import wavenet
from benchmarks import judges
from benchmarks.corpora import READERS, reader, transcripts
from benchmarks.harness import run_in_peer_environment, scratch, watch
from wavenet.audio.decode import read_audio

RATE = 22_050
FIRST_SEED = 1_000  # The preset was tuned on lower ones, and on other sentences.
# Runs on five minutes of bdl, for `evaluate` to put in order.
RIVALS = {
    "good": "--num_steps 1200",
    "short": "--num_steps 250",
    "barely": "--num_steps 60",
    "german": "--num_steps 1200 --language de",
}
QUESTIONS = (
    "Is it far?|Did you see the moon?|Are they coming home?|Can we go now?|You know him?|"
    "Was the door open?|Have you read this book?|Will it rain tomorrow?|Do you want some milk?|"
    "Is that all you have to say?"
)

Clips = Sequence[np.ndarray]


class Benchmark:
    def __init__(self, audio: Path, work: Path, readers: Sequence[str]) -> None:
        self.audio = audio
        self.work = work
        self.readers = {name: reader(audio, name, work) for name in readers}
        self.english = list(reader(audio, "kathleen", work).report.values())

    def run(self, name: str) -> Path:
        return self.work / "train" / name

    def trained(self, name: str, corpus: str, *flags: str) -> Path:
        """Train with a cold cache, unless the run is there already."""
        if not self.run(name).exists():
            data = ["--data_dir", reader(self.audio, corpus, self.work).training]
            place = ["--logdir_root", self.work, "--run_name", name, "--cache_dir", f"cache-{name}"]
            watched = watch("train", "--wavenet_params=tts", *flags, *data, *place)
            print(f"{name}: {len(watched.step_times):,} steps in {watched.seconds:.0f} s")
        return self.run(name)

    def train(self) -> None:
        for name in self.readers:
            # No voice may start from its own reader. The tool cannot know him once he is resampled.
            self.trained(name, name, *["--restore_from=kathleen"] * (name == "bdl_deep"))

    def judged(self, title: str, clips: Clips, texts: Sequence[str], real: Clips = ()) -> None:
        """Print the scores of these clips. Without texts, there are no word errors."""
        low, median, high = judges.pitch_deciles(clips, RATE)
        figures = [
            f"Distill-MOS {judges.distill_mos({title: clips}, RATE)[title]:.2f}",
            f"DNSMOS {judges.dnsmos(clips, RATE):.2f}",
            f"pitch {median:.1f} Hz, over {12 * np.log2(high / low):.1f} semitones",
        ]
        if texts:
            errors, words = judges.word_errors(texts, clips, RATE)
            figures.append(f"{errors / words:.1%} word errors ({errors} of {words})")
        if real:
            figures.append(f"likeness {judges.likeness(clips, real, RATE):.2f}")
        print(f"{title}, {len(clips)} sentences: {'; '.join(figures)}", flush=True)

    def score(self) -> None:
        for name, own in self.readers.items():
            recorded, texts = own.report, list(own.report.values())
            if name == "ljspeech":  # Only ten of her clips are held out.
                theirs = transcripts(own.training)
                more = {path: theirs[path.stem] for path in sorted(own.training.glob("*.wav"))[:50]}
                recorded, texts = {**recorded, **more}, self.english
            is_english = name != "flemishguy"
            real = [read_audio(path, RATE) for path in recorded]
            self.judged(f"{name}'s recordings", real, list(recorded.values()) * is_english)
            self.judged(name, said(self.run(name), texts), texts * is_english, real)

    def packaged(self) -> None:
        for name in ("kathleen", "bdl"):
            report = reader(self.audio, name, self.work).report
            texts, real = list(report.values()), [read_audio(path, RATE) for path in report]
            self.judged(f"{name}'s recordings", real, texts)
            self.judged(f"The packaged {name}", said(name, texts), texts, real)

    def piper(self) -> None:
        assert run_in_peer_environment("piper_voice", json.dumps(self.english), "p.npz") == RATE
        self.judged("Piper", list(np.load("p.npz").values()), self.english)

    def exported(self) -> None:
        for name in ("kathleen", "bdl"):
            texts = list(reader(self.audio, name, self.work).report.values())
            watch("export", name, "v.onnx")
            run_in_peer_environment("piper_voice", json.dumps(texts), "p.npz", "v.onnx")
            self.judged(f"{name}, played here", said(name, texts), texts)
            self.judged(f"{name}, under Piper", list(np.load("p.npz").values()), texts)

    def questions(self) -> None:
        texts = QUESTIONS.split("|")
        for name in self.readers.keys() - {"flemishguy"}:
            asked, stated = (
                [judges.final_pitch(clip, RATE) for clip in said(self.run(name), own)]
                for own in (texts, [text.replace("?", ".") for text in texts])
            )
            rises = 12 * np.log2(np.divide(asked, stated))
            print(f"{name}: questions end higher by these semitones: {np.sort(rises).round(1)}")

    def choosing(self) -> None:
        runs = [self.trained(n, "bdl_5m", "--from_scratch", *f.split()) for n, f in RIVALS.items()]
        report = reader(self.audio, "bdl_5m", self.work).report
        texts = list(report.values())
        evaluation = wavenet.evaluate(*runs, data_dir=next(iter(report)).parent)
        for run, own in zip(runs, evaluation.runs):
            title = (
                f"{run.name} (distance {own.speech_distance:.2f}, loss {own.nats_per_sample:.2f})"
            )
            self.judged(title, said(run, texts), texts)

    def swaps(self) -> None:
        for corpus in ("kathleen", "ljspeech"):
            folder = reader(self.audio, corpus, self.work).training
            texts = transcripts(folder)
            swapped = np.random.default_rng(FIRST_SEED).choice([*texts], len(texts) // 20, False)
            texts.update({a: texts[b] for a, b in zip(swapped, np.roll(swapped, 1))})
            Path("swapped.csv").write_text("".join(f"{n}|{text}\n" for n, text in texts.items()))
            flags = ["--wavenet_params=tts", "--json", "--transcripts=swapped.csv"]
            skipped = json.loads(watch("inspect", folder, *flags).output)["skipped"]
            named = {Path(path).stem for path in skipped}
            print(
                f"{corpus}: {len(named & set(swapped))} of {len(swapped)} swapped clips are named, "
                f"and {len(named - set(swapped))} of {len(texts) - len(swapped):,} others"
            )


def said(model: Path | str, texts: Sequence[str]) -> Clips:
    voice = wavenet.load(model)
    return [voice.generate(text=text, seed=seed) for seed, text in enumerate(texts, FIRST_SEED)]


def main() -> None:
    parts = ["train", "score", "packaged", "piper", "exported", "questions", "choosing", "swaps"]
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("audio", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    parser.add_argument("--readers", nargs="+", default=list(READERS), choices=list(READERS))
    arguments = parser.parse_args()
    with scratch():
        benchmark = Benchmark(arguments.audio, arguments.work, arguments.readers)
        for part in arguments.parts:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
