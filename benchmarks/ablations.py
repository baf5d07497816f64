"""What each part of the fast recipe is worth, and what mixed precision costs in loss."""

from __future__ import annotations

import argparse
from pathlib import Path

from benchmarks.harness import LINEAR, scratch
from benchmarks.kept_runs import KeptRuns
from benchmarks.time_to_loss import HEADLINE

# Each changes one thing, and keeps the number of samples.
ABLATIONS = {
    "as-it-is": "",
    "without-muon": "--optimizer adam",
    "without-smooth-codes": "--smooth_codes false",
    "without-short-chunks": "--batch_size 1 --sample_size 2304",
    "without-short-context": "--short_context_steps 0",
    "without-decay": "--lr_schedule constant",
    "with-warm-up": "--warmup_steps 20",
    "with-clipping": "--clip_norm 1",
}
# Weight decay matters only over many steps, which a tiny model makes affordable.
_MANY_STEPS = "--wavenet_params demo --num_steps 6000 --batch_size 2 --sample_size 256"


def ablation(runs: KeptRuns, part: str) -> float:
    flags = [*runs.data_flags("vctk", tuning=True), "--wavenet_params=small", "--num_steps=200"]
    return runs.curve(part, *flags, *LINEAR, *ABLATIONS[part].split())[-1].loss


def with_weight_decay(runs: KeptRuns, decay: float) -> float:
    flags = [*runs.data_flags("ljspeech", tuning=True), *_MANY_STEPS.split()]
    flags += ["--short_context_steps=0", "--validation_samples=200000", "--checkpoint_every=6000"]
    flags += ["--warmup_steps=20", "--clip_norm=1", *LINEAR]
    return runs.curve(f"weight-decay-{decay}", *flags, "--muon_weight_decay", decay)[-1].loss


def with_precision(runs: KeptRuns, narrow_type: str) -> float:
    flags = [*runs.data_flags("vctk"), "--wavenet_params=small", "--checkpoint_every=6000"]
    return runs.curve(narrow_type, *flags, *LINEAR, "--mixed_precision", narrow_type)[-1].loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("audio", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    arguments = parser.parse_args()
    runs = KeptRuns(arguments.audio, arguments.work)
    with scratch():
        for part in ABLATIONS:
            print(f"{part}: {ablation(runs, part):.3f}")
        for decay in (0, 0.05):
            print(f"6,000 steps, weight decay {decay}: {with_weight_decay(runs, decay):.3f}")
        print(f"float32: {HEADLINE.curve(runs, 'fast', whole=True)[-1].loss:.4f}")
        for narrow_type in ("bfloat16", "float16"):
            print(f"{narrow_type}: {with_precision(runs, narrow_type):.4f}")


if __name__ == "__main__":
    main()
