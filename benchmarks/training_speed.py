"""Training speed beside the first release, wavenet-vocoder and matrix products, in turns."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks.harness import GIB, RELEASE, checkout, peer, scratch, speed, spread, train
from wavenet.config.options import TrainOptions
from wavenet.config.params import ModelParams
from wavenet.config.params_file import read_params

_PEER_CHUNKS = (2_000, 4_000, 8_000, 16_000)
_STEPS = {"default": 5, "small": 12}
_MATMUL = """
import numpy, timeit
a = numpy.ones((3072, 3072), numpy.float32)
print(2 * 3072**3 / min(timeit.repeat(lambda: a @ a, number=1, repeat=5)))
"""


def matmul_rate() -> float:
    """Float32 operations a second, on all cores, with the kernel that OpenBLAS picks itself."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    return float(subprocess.check_output([sys.executable, "-c", _MATMUL], env=environment))


def operations_per_sample(params: ModelParams) -> int:
    """Two for each multiply-add, once forwards and twice backwards."""
    stack_inputs = (2 * params.filter_width + 1) * params.residual_channels
    layer = params.dilation_channels * (stack_inputs + params.skip_channels)
    head = params.skip_channels * (params.skip_channels + params.quantization_channels)
    return 6 * (len(params.dilations) * layer + head)


def one_round(preset: str, data_dir: Path, release: Path, with_peer: bool) -> dict[str, float]:
    params = read_params(preset).params
    flags = ["--data_dir", data_dir, "--wavenet_params", preset, "--num_steps", _STEPS[preset]]
    flags += ["--sample_size", TrainOptions.sample_size, "--clip_seconds", 0]
    # First steps include set-up, and are not timed for any of the three.
    watched, (_, *rows) = train(*flags)
    _, (_, *released_rows) = train(*flags, source=release)
    ours = speed(rows)
    waiting = sum(row["data_seconds"] for row in rows) / sum(row["seconds"] for row in rows)
    figures = {
        "samples/s": ours,
        f"ratio to {RELEASE}": ours / speed(released_rows),
        "% of the matmul rate": 100 * ours * operations_per_sample(params) / matmul_rate(),
        "% waiting for data": 100 * waiting,
        "peak GiB": watched.peak / GIB,
    }
    if with_peer:
        figures["the peer at its best"] = max(peer("train", params, *_PEER_CHUNKS))
        figures["ratio to the peer"] = ours / figures["the peer at its best"]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=lambda text: Path(text).resolve())
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no_peer", action="store_true")
    arguments = parser.parse_args()
    with scratch():
        release = checkout(RELEASE)
        for preset in _STEPS:
            rounds = defaultdict(list)
            for _ in range(arguments.rounds):
                figures = one_round(preset, arguments.data_dir, release, not arguments.no_peer)
                for name, value in figures.items():
                    rounds[name].append(value)
            for name, values in rounds.items():
                print(f"{preset}, {name}: {spread(values, digits=2)}")


if __name__ == "__main__":
    main()
