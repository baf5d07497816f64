"""What stopping or extending a run of `small` costs, beside runs that were planned for the length.

Losses do not depend on the machine's load, so this may share it. It resumes in WORK.
"""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path

from benchmarks.harness import LAST_RELEASE, ROOT, checkout, scratch, spread
from benchmarks.kept_runs import KeptRuns

STEPS = 1_300  # The recipe's own.
QUARTER = STEPS // 4
SEEDS = (0, 1, 2)


def compare(runs: KeptRuns, corpus: str, release: Path) -> None:
    def losses(
        name: str, steps: int, seed: int = 0, source: Path = ROOT, every: int = 10**6
    ) -> list[float]:
        flags = [*runs.data_flags(corpus), "--wavenet_params", "small", "--seed", seed]
        flags += ["--num_steps", steps, "--checkpoint_every", every]
        curve = runs.curve(f"{corpus}-{name}-{seed}", *flags, source=source)
        return [point.loss for point in curve]

    def planned(steps: int, seed: int = 0) -> float:
        return losses(f"{LAST_RELEASE}-{steps}", steps, seed, release)[-1]

    # A stop saves and scores the weights of its step, as a scheduled checkpoint does.
    _, *stopped, finished = losses("whole", STEPS, every=QUARTER)
    for quarters, loss in enumerate(stopped, 1):
        steps = quarters * QUARTER + 1  # Steps count from 0.
        other = planned(steps)
        print(
            f"{corpus}, stopped after {steps} steps: {loss:.4f}; {LAST_RELEASE} planned for "
            f"that: {other:.4f}; {loss - other:+.4f}",
            flush=True,
        )

    ours = [finished, *(losses("whole", STEPS, seed)[-1] for seed in SEEDS[1:])]
    theirs = [planned(STEPS, seed) for seed in SEEDS]
    print(f"{corpus}, finished: {spread(ours, 4)}; {LAST_RELEASE}: {spread(theirs, 4)}", flush=True)

    copy = runs.work / "runs" / f"{corpus}-extended-0"
    if not copy.exists():
        shutil.copytree(copy.with_name(f"{corpus}-whole-0"), copy)
    extended = losses("extended", 2 * STEPS)[-1]
    twice = losses("twice", 2 * STEPS)[-1]
    print(
        f"{corpus}, extended to {2 * STEPS} steps: {extended:.4f}; planned so: {twice:.4f}; "
        f"{extended - twice:+.4f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("audio", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--corpora", nargs="+", default=["vctk", "ljspeech"])
    arguments = parser.parse_args()
    with scratch():
        release = checkout(LAST_RELEASE)
        for corpus in arguments.corpora:
            compare(KeptRuns(arguments.audio, arguments.work), corpus, release)


if __name__ == "__main__":
    main()
