"""Training speed beside wavenet-vocoder and this machine's matrix products, in turns."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import peer, scratch, speed, spread, train
from wavenet.spec.params import ModelParams
from wavenet.spec.params_file import read_params
from wavenet.training.options import TrainOptions

_PEER_CHUNKS = (2_000, 4_000, 8_000, 16_000)
_STEPS = {"default": 5, "small": 16}
_MATMUL = """
import numpy, timeit
a = numpy.ones((3072, 3072), numpy.float32)
print(2 * 3072**3 / min(timeit.repeat(lambda: a @ a, number=1, repeat=5)))
"""


def matmul_rate() -> float:
    """Float32 operations a second, on all cores, with the kernel that OpenBLAS picks itself."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    return float(subprocess.check_output([sys.executable, "-c", _MATMUL], env=environment))


def operations_per_sample(p: ModelParams) -> int:
    """Two for each multiply-add, once forwards and twice backwards."""
    layer = p.dilation_channels * ((2 * p.filter_width + 1) * p.residual_channels + p.skip_channels)
    head = p.skip_channels * (p.skip_channels + p.quantization_channels)
    return 6 * (len(p.dilations) * layer + head)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=lambda text: Path(text).resolve())
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with scratch():
        for preset, steps in _STEPS.items():
            params, rounds = read_params(preset).params, []
            for _ in range(arguments.rounds):
                flags = ("--wavenet_params", preset, "--num_steps", steps)
                chunk = ("--sample_size", TrainOptions.sample_size)  # Not the preset's own.
                watched, rows = train("--data_dir", arguments.data_dir, *flags, *chunk)
                rows = rows[1:]  # The peer's first step is not timed either.
                ours, theirs, matmul = (
                    speed(rows),
                    peer("train", params, *_PEER_CHUNKS),
                    matmul_rate(),
                )
                waiting = sum(r["data_seconds"] for r in rows) / sum(r["seconds"] for r in rows)
                share = ours * operations_per_sample(params) / matmul
                rounds.append((ours, max(theirs), ours / max(theirs), 100 * share, 100 * waiting))
                print(
                    f"{preset}: ours {ours:,.0f}, in {watched.peak / 2**30:.2f} GiB; the peer by "
                    f"chunk {dict(zip(_PEER_CHUNKS, map(round, theirs)))}; "
                    f"{matmul / 1e9:.0f} GFLOP/s"
                )
            names = ("ours", "peer at its best", "ratio", "% of matmul rate", "% waiting for data")
            for name, values, digits in zip(names, zip(*rounds), (0, 0, 2, 0, 2)):
                print(f"  {name}: {spread(list(values), digits)}")


if __name__ == "__main__":
    main()
