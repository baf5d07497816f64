"""Traffic, launches and set-up time on stand-in GPUs, and even loads."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

import numpy as np

from benchmarks.harness import (
    ROOT,
    checkout,
    classic_chunks,
    scratch,
    train,
)
from tests import stand_in_gpu
from wavenet.config.options import DataOptions
from wavenet.config.params import ModelParams
from wavenet.data.audio_corpus import AudioCorpus
from wavenet.data.dataset import Loader, load_corpus
from wavenet.data.schedule import Schedule
from wavenet.runs.directory import PiecePlan
from wavenet.training.pieces import choose_size, cut

_QUIET = ("--clip_seconds", 0)
_NO_SCORES = ("--validation_split", 0, "--checkpoint_every", 1_000)


def counts_of_a_step(
    source: Path, *flags: object, recipe: str = "classic", first: int = 2, last: int = 6
) -> stand_in_gpu.Counts:
    """The mean over the steps from `first` to `last`."""
    for steps in (first, last):
        Path(f"counts{steps}").write_bytes(b"")
        os.environ["FAKE_COUNTS"] = f"counts{steps}"
        train(*flags, *_QUIET, "--num_steps", steps, source=source, recipe=recipe)
    return stand_in_gpu.counts_per_step(f"counts{first}", f"counts{last}", last - first)


def on_stand_in_gpus(name: str, source: Path, data_dir: Path) -> None:
    small = ["--wavenet_params", "small", *classic_chunks("small")]
    step = counts_of_a_step(source, "--data_dir", data_dir, *small, "--num_gpus", 4)
    print(
        f"{name}, small, 4 cards: {step.copies_between:.0f} copies between cards and "
        f"{step.bytes_to_host:,.0f} bytes to the host in a step"
    )
    for preset, recipe in (("default", "fast"), ("small", "fast"), ("default", "classic")):
        one_card = ("--data_dir", data_dir, "--wavenet_params", preset, "--num_gpus", 1)
        step = counts_of_a_step(source, *one_card, *_NO_SCORES, recipe=recipe, first=20, last=100)
        print(
            f"{name}, {preset}, {recipe}, a step from 20 to 100: {step.timings:.1f} kernels timed, "
            f"{step.launches:,.0f} launches, {step.stream_operations:,.0f} stream operations, "
            f"{step.copies_to_card + step.copies_to_host + step.copies_within:,.0f} copies"
        )
    for towers in (1, 2, 8):
        flags = ("--data_dir", data_dir, "--num_gpus", towers, "--num_steps", 1, *_QUIET)
        watched, (first,) = train(*flags, source=source)
        print(
            f"{name}, default, {towers} towers: the first step takes {first['seconds']:.1f} s, and "
            f"ends {watched.step_times[0]:.1f} s after the command"
        )


def balance(data_dir: Path, batch: int, towers: int = 8, steps: int = 50) -> list[float]:
    """For each step, the mean load over the greatest, with context and padding."""
    params = ModelParams()
    corpus = load_corpus(Loader(AudioCorpus), DataOptions(data_dir), params)
    schedule = Schedule(corpus, sample_size=100_000, seed=0)
    plan = PiecePlan(choose_size(params, 2**40, on_gpu=True), towers, batched=True)
    ratios = []
    for first in range(0, steps * towers * batch, towers * batch):
        chunks = map(schedule.chunk, range(first, first + towers * batch))
        examples = [corpus.example(chunk) for chunk in chunks]
        loads = [sum(piece.inputs.size for piece in slot) for slot in cut(examples, plan, params)]
        ratios.append(float(np.mean(loads) / max(loads)))
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=lambda text: Path(text).resolve())
    parser.add_argument("--beside", metavar="COMMIT", help="count that commit's too")
    arguments = parser.parse_args()
    data_dir = arguments.data_dir
    with scratch() as folder:
        for batch in (1, 4):
            ratios = balance(data_dir, batch)
            print(f"8 towers, batch {batch}: {np.mean(ratios):.3f}, at worst {min(ratios):.3f}")
        os.environ["LD_LIBRARY_PATH"] = str(stand_in_gpu.build(folder))
        on_stand_in_gpus("now", ROOT, data_dir)
        if arguments.beside:
            on_stand_in_gpus(arguments.beside, checkout(arguments.beside), data_dir)


if __name__ == "__main__":
    main()
