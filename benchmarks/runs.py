"""`wavenet runs` over 200 runs, one of a million steps, beside the same command over one run."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from benchmarks.harness import scratch, spread, watch

_RUNS = 200
_STEPS = 2_000
_MOST_STEPS = 1_000_000
_ROUNDS = 5


def write_metrics(run: Path, steps: int, with_totals: bool) -> None:
    """Lines like a real run's. The first release wrote no running total of the time."""
    row = json.loads(Path("real/metrics.jsonl").read_text().splitlines()[-1])
    del row["total_seconds"], row["validation_loss"]
    with open(run / "metrics.jsonl", "w") as file:
        for step in range(steps):
            total = {"total_seconds": (step + 1) * row["seconds"]} if with_totals else {}
            file.write(json.dumps({**row, "step": step, **total}) + "\n")


def main() -> None:
    with scratch():
        watch("train", "--demo", "--num_steps", 3, "--clip_seconds", 0, "--logdir", "real")
        record = json.loads(Path("real/run.json").read_text())
        runs = [Path(shutil.copytree("real", f"all/{index}")) for index in range(_RUNS)]
        for index, run in enumerate(runs):
            record["options"]["seed"] = index
            (run / "run.json").write_text(json.dumps(record))
        for with_totals, release in ((True, "this release"), (False, "the first release")):
            for run in runs:
                write_metrics(run, _MOST_STEPS if run is runs[0] else _STEPS, with_totals)
            rounds = [(watch("runs", "all"), watch("runs", "real")) for _ in range(_ROUNDS)]
            assert f"{_MOST_STEPS:,}" in rounds[0][0].output
            print(
                f"Metrics as {release} writes them: {spread([a.seconds for a, _ in rounds], 2)} s; "
                f"{spread([a.seconds / one.seconds for a, one in rounds], 1)} times one run's"
            )


if __name__ == "__main__":
    main()
