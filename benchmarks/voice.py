"""What `voice` and `piano` generate, beside the recordings and two baselines.

One is the `small` preset after the same time, and the other is the corpus's own mel frames
in a random order. Runs are kept in WORK. Training is timed, so it needs a quiet machine.
"""

from __future__ import annotations

import argparse
import os
import time
from pathlib import Path
from typing import Any, Sequence

import numpy as np
import soxr

import wavenet
from benchmarks import judges
from benchmarks.corpora import split
from benchmarks.harness import scratch, spread, watch
from benchmarks.judges import RATE, Clips, distill_mos
from wavenet.audio.decode import read_audio
from wavenet.audio.sound_check import SoundCheck, measure_sound
from wavenet.config.checks import duration
from wavenet.config.params_file import read_params
from wavenet.runs.plots import as_png, new_figure

CORPORA = ("ljspeech", "kathleen", "digits", "vctk", "piano")
LABELS = {
    "digits": ("--gc_channels", 16, "--speaker_pattern", r"^(\d)_"),
    "vctk": ("--gc_channels", 16),
}
CLIPS = 24
DIGITS = 200
JUDGED_SECONDS = 7  # Of each clip. Distill-MOS hears a little more than that at once.
FIRST_SEED = 1_000  # The presets were tuned on lower ones.
LONGEST_SECONDS = 30  # An utterance of this length has not ended by itself.
BASELINE_SECONDS = {"digits": 0.6, "piano": 10}  # Or else 4.
SECOND_CORE_GAIN = 1.5  # Rounded up. A run on one core gets that much more time.
OURS, SMALL, SHUFFLED = "ours", "small", "random frames"


class Trial:
    """One corpus, and the models that are trained on it."""

    def __init__(self, audio: Path, work: Path, name: str) -> None:
        self.name = name
        self.preset = "piano" if name == "piano" else "voice"
        self.folders = split(audio, name, work / "data")
        self.runs = {OURS: work / f"{self.preset}-{name}", SMALL: work / f"small-{name}"}

    def train(self, which: str) -> None:
        """With a cold cache of audio."""
        run = self.runs[which]
        if run.exists():
            return
        budget = duration.read(read_params(self.preset).params.training["time_budget"], "budget")
        if len(os.sched_getaffinity(0)) == 1:
            budget *= SECOND_CORE_GAIN
        preset = "small" if which == SMALL else self.preset
        flags: list[object] = ["--wavenet_params", preset, "--time_budget", f"{budget:.0f}s"]
        flags += ["--data_dir", self.folders.training, *LABELS.get(self.name, ())]
        watched = watch("train", *flags, "--logdir", run)
        print(f"{self.name}, {which}: {len(watched.step_times)} steps, {watched.seconds:.0f} s")
        print(
            *(line for _, line in watched.lines if line.startswith("The model")), end="", flush=True
        )

    def rows(self, count: int) -> dict[str, tuple[list[Any], Clips]]:
        """By each row's title, the label and the audio of its clips."""
        paths = [path for folder in self.folders for path in sorted(folder.iterdir())]
        # The held-out audio, and as much training audio as that is too little.
        paths = paths[-max(CLIPS, len(list(self.folders.held_out.iterdir()))) :]
        paths = [paths[i] for i in np.random.default_rng(0).permutation(len(paths))[:CLIPS]]
        real = [read_audio(path, RATE) for path in paths]
        labels = [path.name.split("_")[0] if self.name in LABELS else None for path in paths]
        seconds = BASELINE_SECONDS.get(self.name, 4)
        if self.preset == "piano":
            real = [part for a in real for part in np.array_split(a, round(len(a) / RATE / 10))]
        ours = wavenet.load(self.runs[OURS])
        rows: dict[str, tuple[list[Any], Clips]] = {"recordings": (labels, real)}
        rows[OURS] = generated(ours, count, seconds if self.preset == "piano" else None)
        if self.runs[SMALL].exists():
            rows[SMALL] = generated(wavenet.load(self.runs[SMALL]), CLIPS, seconds)
        rows[SHUFFLED] = (labels, shuffled(real, seconds))
        return rows

    def recordings(self, held_out: bool = False) -> list[np.ndarray]:
        return [read_audio(path, RATE) for path in sorted(self.folders[held_out].iterdir())]


def generated(model: wavenet.Sampler, count: int, seconds: float | None) -> tuple[list[Any], Clips]:
    known: list[Any] = list(model.speakers) or [None]
    labels = [known[index % len(known)] for index in range(count)]
    clips = [
        model.generate(seconds=seconds, speaker=label, seed=FIRST_SEED + index)
        for index, label in enumerate(labels)
    ]
    return labels, [soxr.resample(audio, model.sample_rate, RATE) for audio in clips]


def shuffled(real: Clips, seconds: float) -> Clips:
    vocoder = wavenet.load("anyvoice")
    frames = np.concatenate([judges.levelled_mels(audio) for audio in real])
    length = round(seconds * RATE / vocoder.params.hop_length)
    drawn = np.random.default_rng(0).choice(frames, (CLIPS, length))
    return [vocoder.generate(condition=mels, mel_format="hifigan", seed=0) for mels in drawn]


def report(trial: Trial) -> None:
    rows = trial.rows(DIGITS if trial.name == "digits" else CLIPS)
    training = trial.recordings()
    recorded = measure_sound(training[:: len(training) // 100 + 1], RATE)
    has_sentences = trial.name in ("ljspeech", "kathleen", "vctk")
    judged = {k: [audio[: JUDGED_SECONDS * RATE] for audio in v] for k, (_, v) in rows.items()}
    opinions = distill_mos(judged, RATE) if has_sentences else {}
    for title, (labels, clips) in rows.items():
        check = SoundCheck(measure_sound(clips, RATE), recorded)
        facts = [check.verdict, check.generated.describe(), f"median {_median_pitch(clips)} Hz"]
        facts.append(f"{np.mean([len(audio) for audio in clips]) / RATE:.1f} s long")
        if has_sentences:
            facts.append(f"Distill-MOS {opinions[title]:.2f}")
        if trial.name == "vctk":
            facts += [f"{s} {_median_pitch(_of(s, labels, clips))} Hz" for s in sorted(set(labels))]
        if trial.name == "digits":
            right = np.equal(judges.digits_recognised(clips), list(map(int, labels)))
            facts.append(f"Whisper recognises {right.mean():.1%} of {len(clips)}")
        if trial.name == "piano":
            facts.append(f"{judges.share_close_to_keys(clips):.1%} close to the keys")
            facts.append(f"{judges.onsets_a_second(clips):.2f} onsets a second")
        print(f"{trial.name}, {title}: {'; '.join(facts)}", flush=True)

    ours = rows[OURS][1]
    print(f"{trial.name}, training audio: {recorded.describe()}, {recorded.pitch_median:.0f} Hz")
    if trial.preset == "piano":
        _, minutes = generated(wavenet.load(trial.runs[OURS]), 3, seconds=60)
        print(f"a minute's levels span {spread(list(map(judges.level_range, minutes)), 1)} dB")
    else:
        ended = np.mean([len(audio) < (LONGEST_SECONDS - 1) * RATE for audio in ours])
        print(f"{ended:.1%} end by themselves; the longest is {max(map(len, ours)) / RATE:.1f} s")
    if trial.name != "digits":  # Those are shorter than a second.
        own, held_out = (
            judges.distance_to_nearest_second(clips, training)
            for clips in (ours, trial.recordings(held_out=True))
        )
        seeds = judges.distance_to_nearest_second(ours[::2], ours[1::2])
        print(
            f"to the nearest second of training audio: {own:.3f}, and {held_out:.3f} from held-out "
            f"audio ({own / held_out:.2f}). To that of other seeds: {seeds:.3f}",
            flush=True,
        )
    if trial.name == "ljspeech":
        draw({title: clips for title, (_, clips) in rows.items()}, trial.runs[OURS] / "voice.png")


def _of(speaker: str, labels: Sequence[Any], clips: Clips) -> Clips:
    return [audio for label, audio in zip(labels, clips) if label == speaker]


def _median_pitch(clips: Clips) -> int:
    return round(measure_sound(clips, RATE).pitch_median or 0)


def draw(rows: dict[str, Clips], path: Path) -> None:
    """The first four seconds of each row, with no choice among the clips."""
    titles = {
        "recordings": "Recorded",
        OURS: "voice, which predicts mels",
        SMALL: "small, of the waveform",
    }
    shown = [key for key in titles if key in rows]
    figure = new_figure((10, 2.4))
    for axes, key in zip(figure.subplots(1, len(shown), sharey=True), shown):
        audio = np.concatenate(list(rows[key]))[: 4 * RATE]
        audio *= 0.05 / audio.std()
        axes.specgram(audio, NFFT=1024, Fs=RATE, noverlap=896, cmap="magma", vmin=-110)
        axes.set(title=titles[key], xlabel="seconds", ylim=(0, 6_000))
    figure.axes[0].set_ylabel("Hz")
    path.write_bytes(as_png(figure))


def report_speed(trial: Trial) -> None:
    """On one core, beside the vocoder alone on the same length."""
    model, vocoder = wavenet.load(trial.runs[OURS]), wavenet.load("anyvoice")
    speaker = next(iter(model.speakers), None)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    factors, alone, delays = [], [], []
    for seed in range(5):
        started = time.perf_counter()
        blocks = model.stream(seconds=5, speaker=speaker, seed=seed)
        audio = [next(blocks)]
        delays.append(time.perf_counter() - started)
        audio += blocks
        factors.append(5 / (time.perf_counter() - started))
        mels = judges.levelled_mels(soxr.resample(np.concatenate(audio), model.sample_rate, RATE))
        started = time.perf_counter()
        vocoder.generate(condition=mels, mel_format="hifigan")
        alone.append(5 / (time.perf_counter() - started))
    os.sched_setaffinity(0, cores)
    print(
        f"{trial.name}: {spread(factors, 1)} times real time, and anyvoice alone {spread(alone, 1)}"
        f". First audio after {delays[0]:.2f} s, and in later calls {spread(delays[1:], 2)} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("audio", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--corpora", nargs="+", default=CORPORA, choices=CORPORA)
    parser.add_argument("--parts", nargs="+", default=["train", "baseline", "speed", "score"])
    arguments = parser.parse_args()
    with scratch():
        for name in arguments.corpora:
            trial = Trial(arguments.audio, arguments.work, name)
            if "train" in arguments.parts:
                trial.train(OURS)
            if "baseline" in arguments.parts:
                trial.train(SMALL)
            if "speed" in arguments.parts:
                report_speed(trial)
            if "score" in arguments.parts:
                report(trial)


if __name__ == "__main__":
    main()
