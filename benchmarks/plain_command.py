"""What a user gets by default: the plain command, a run on one short clip, and one held-out figure.

The plain command is timed, so it needs a quiet machine. The classic run beside it may share one,
and resumes in WORK: its time is its samples over its pace, which is measured after the plain run.
"""

from __future__ import annotations

import argparse
import json
import re
from pathlib import Path

import soundfile

from benchmarks.harness import LAST_RELEASE, ROOT, checkout, scratch, speed, train, watch
from benchmarks.kept_runs import KeptRuns, Point
from wavenet.config.checks import duration

_CLASSIC = ("--recipe", "classic", "--validation_split", 0.05)  # The plain command's split.


def held_out_losses(run: Path) -> dict[int, float]:
    rows = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return {row["step"]: row["validation_loss"] for row in rows if "validation_loss" in row}


def classic_curve(runs: KeptRuns, steps: int) -> list[Point]:
    flags = ["--data_dir", runs.audio / "vctk", *_CLASSIC, "--checkpoint_every", 20]
    return runs.curve("plain-classic", *flags, "--num_steps", steps)


def plain_command(runs: KeptRuns, release: Path) -> None:
    vctk = runs.audio / "vctk"
    plain = watch("train", "--data_dir", vctk)  # With a cold cache of audio.
    (run,) = Path("logdir/train").iterdir()
    said_at, line = next(each for each in plain.lines if each[1].startswith("This run ends"))
    foreseen = said_at + duration.read(re.findall(r"in about (\w\S*),", line)[0], "the end")
    losses = held_out_losses(run)
    rows = list(map(json.loads, (run / "metrics.jsonl").read_text().splitlines()))
    in_steps = sum(row["seconds"] for row in rows[1:])
    between_steps = 1 - in_steps / (plain.step_times[-1] - plain.step_times[0])
    print("".join(line for _, line in plain.lines if not line.startswith("step ")))
    print(
        f"plain: after {said_at:.0f} s it foresaw {foreseen:.0f} s in all, and took "
        f"{plain.seconds:.0f} s ({foreseen / plain.seconds:.2f}) for {len(rows)} steps. It scored "
        f"{len(losses)} times, and all chores took {between_steps:.1%} of the loop's time. "
        f"Best held-out loss {min(losses.values()):.4f}, last {losses[max(losses)]:.4f}",
        flush=True,
    )

    _, (_, *timed) = train(
        "--data_dir", vctk, "--num_steps", 9, "--clip_seconds", 0, source=release
    )
    samples_per_step = sum(row["samples"] for row in timed) / len(timed)
    days = 100_000 * samples_per_step / speed(timed) / 86_400
    print(f"{LAST_RELEASE}'s plain command: {speed(timed):,.0f} samples/s, so {days:.1f} days")
    samples = speed(timed) * plain.seconds
    curve = classic_curve(runs, round(1.1 * samples / samples_per_step))
    point = next((each for each in curve if each.samples >= samples), curve[-1])
    best = min(each.loss for each in curve if each.samples <= point.samples)
    print(f"classic: best held-out loss {best:.4f} in {point.samples / speed(timed):.0f} s")


def one_clip(audio: Path, name: str, source: Path) -> None:
    """Of six seconds. Which weights does RUN stand for?"""
    clip, rate = soundfile.read(min((audio / "ljspeech").rglob("*0001.*")))
    Path("clip").mkdir(exist_ok=True)
    soundfile.write("clip/clip.wav", clip[: 6 * rate], rate)
    run = Path(f"clip-{name}")
    flags = ["--data_dir=clip", "--wavenet_params=demo", "--validation_split=0.2", "--logdir", run]
    if source != ROOT:
        flags.append("--checkpoint_every=50")  # Else it would not know its own best.
    watch("train", *flags, "--clip_seconds=0", source=source)
    played = watch("generate", run, "--samples=1", "--wav_out_path=out.wav", source=source)
    step = int(re.findall(r"Model \S+ckpt-([0-9]+)", played.output)[0])
    losses = held_out_losses(run)
    print(
        f"{name}, one clip: {max(losses) + 1} steps; generate uses step {step}, with a held-out "
        f"loss of {losses[step]:.4f}; the best is {min(losses.values()):.4f}"
    )


def one_figure(audio: Path, name: str, source: Path) -> None:
    """With a moving average, and more held-out audio than is scored."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = Path(f"figure-{name}")
    flags = ["--data_dir", audio / "vctk", "--wavenet_params=demo", "--validation_split=0.2"]
    flags += ["--num_steps=60", "--lr_schedule=constant", "--ema_decay=0.99", "--clip_seconds=0"]
    watch("train", *flags, "--logdir", run, source=source)
    ranked = json.loads(watch("runs", run, "--json", source=source).output)
    scores = json.loads(watch("evaluate", run, "--json", source=source).output)
    figures = {
        "runs": ranked["groups"][0]["runs"][0]["held_out_loss"],
        "evaluate": scores["runs"][0]["nats_per_sample"],
        "TensorBoard": EventAccumulator(str(run)).Reload().Scalars("validation_loss")[-1].value,
        "metrics.jsonl": held_out_losses(run)[59],
    }
    print(f"{name}: " + ", ".join(f"{key} {value:.5f}" for key, value in figures.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("audio", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--parts", nargs="+", default=["plain", "clip", "figure"])
    parser.add_argument("--no_training", action="store_true", help="use the classic run as it is")
    arguments = parser.parse_args()
    with scratch():
        release = checkout(LAST_RELEASE)
        if "plain" in arguments.parts:
            runs = KeptRuns(arguments.audio, arguments.work, trains=not arguments.no_training)
            plain_command(runs, release)
        for name, source in (("now", ROOT), (LAST_RELEASE, release)):
            if "clip" in arguments.parts:
                one_clip(arguments.audio, name, source)
            if "figure" in arguments.parts:
                one_figure(arguments.audio, name, source)


if __name__ == "__main__":
    main()
