"""Check and time the programs of `tower_export.py` under JAX: python tower_run.py FOLDER...

It needs only JAX and NumPy. With PyTorch and wavenet-vocoder, it also times that peer.
It times one tower's loss and gradient, with no reader and no update, and so not the trainer.
"""

from __future__ import annotations

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The peer shares the card.
os.environ.setdefault("JAX_ENABLE_X64", "1")

import jax
from jax.extend.backend import get_backend, get_compile_options

# The most relative error of any weight's gradient. Rounding flips ReLUs, so it goes with the square
# root of the precision. A GPU multiplies float32 in TF32, which has float16's 10 bits.
TOLERANCES = {"float32": 0.05, "bfloat16": 0.15, "float16": 0.05}
_LOSS_TOLERANCE = 0.01  # Nats.
_SECONDS_TIMED = 1.0


def compile_program(path: Path) -> Any:
    options = get_compile_options(num_replicas=1, num_partitions=1)
    return get_backend().compile_and_load(path.read_text(), jax.devices()[:1], options)


def median_seconds(program: Any, arguments: list[Any]) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < _SECONDS_TIMED:
        started = time.perf_counter()
        jax.block_until_ready(program.execute(arguments))
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def measure(folder: Path, precision: str, program: Any) -> dict[str, Any]:
    arguments = [jax.device_put(each) for each in np.load(folder / "arguments.npz").values()]
    expected = np.load(folder / "sums.npy").astype(np.float64)
    found = np.asarray(program.execute(arguments)[0], np.float64)
    loss_error = abs(found[-2] / found[-1] - expected[-2] / expected[-1])
    ends = np.load(folder / "ends.npy")
    by_weight = zip(np.split(found, ends)[:-1], np.split(expected, ends))
    errors = [np.linalg.norm(a - b) / (np.linalg.norm(b) or 1) for a, b in by_weight]
    gradient_error = float(np.max(errors))
    seconds = median_seconds(program, arguments)
    streams, targets = arguments[1].shape
    row = {
        "folder": folder.name,
        "precision": precision,
        "device": jax.devices()[0].device_kind,
        "agrees": bool(loss_error < _LOSS_TOLERANCE and gradient_error < TOLERANCES[precision]),
        "loss_error": loss_error,
        "gradient_error": gradient_error,
        "seconds": seconds,
        "samples_per_second": streams * targets / seconds,
        "working_bytes": program.get_compiled_memory_stats().temp_size_in_bytes,
    }
    if find_spec("wavenet_vocoder"):
        import peer

        params = json.loads((folder / "params.json").read_text())
        device = "cpu" if jax.default_backend() == "cpu" else "cuda"
        rate = peer.gradient_rate(peer.build(params), streams, targets, precision, device)
        row.update(peer_samples_per_second=rate, ratio_to_peer=row["samples_per_second"] / rate)
    return row


def main() -> None:
    paths = [Path(folder, f"{name}.mlir") for folder in sys.argv[1:] for name in TOLERANCES]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        programs = list(pool.map(compile_program, paths))
    agreed = []
    for path, program in zip(paths, programs):
        row = measure(path.parent, path.stem, program)
        print(json.dumps(row), flush=True)
        agreed.append(row["agrees"])
    if not (agreed and all(agreed)):
        sys.exit("A program disagrees with the CPU." if agreed else __doc__)


if __name__ == "__main__":
    main()
