"""Training beside wavenet-vocoder, matrix products, a changed network or a commit, in turns."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Dict, NamedTuple, Sequence

import numpy as np

from benchmarks.corpora import split
from benchmarks.harness import (
    GIB,
    ROOT,
    checkout,
    peer,
    relu_network,
    scratch,
    speed,
    spread,
    train,
    watch,
)
from wavenet.config.architecture import Architecture
from wavenet.config.options import TrainOptions
from wavenet.config.params import ModelParams
from wavenet.config.params_file import read_params
from wavenet.system.arrays import num_elements

Figures = Dict[str, float]

_PEER_CHUNKS = (2_000, 4_000, 8_000, 16_000)
_CLASSIC_STEPS = 5
# Each has the recipe's mix of short and whole contexts. `small`'s is its whole run.
_FAST_STEPS = {"small": 1_300, "default": 100, "voice": 100, "tts": 100}
_SHORTER_STEPS = {"small": 300, "default": 50}
_AVX2_ALONE = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "NUMBA_CPU_NAME": "haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}
_MATMUL = """
import numpy, timeit
a = numpy.ones((3072, 3072), numpy.float32)
print(2 * 3072**3 / min(timeit.repeat(lambda: a @ a, number=1, repeat=5)))
"""


class Rival(NamedTuple):
    """Another way to train, which is timed in turns with the stock network of this source."""

    whose: str
    source: Path
    flags: Sequence[object] = ()


def operations_per_sample(params: ModelParams) -> int:
    """Two for each multiply-add, in three passes. Context and the optimiser are left out."""
    shapes = Architecture(params).shapes
    del shapes[f"wavenet/dilated_stack/layer{len(params.dilations) - 1}/dense"]  # It is unused.
    if not params.scalar_input:
        del shapes["wavenet/causal_layer/filter"]
    return 6 * sum(num_elements(shape) for shape in shapes.values() if len(shape) > 1)


def matmul_share(preset: str, samples_per_second: float) -> Figures:
    """Beside float32 products on all cores, with the kernel that OpenBLAS picks itself."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    if os.environ.items() >= _AVX2_ALONE.items():
        environment.update(_AVX2_ALONE)
    rate = float(subprocess.check_output([sys.executable, "-c", _MATMUL], env=environment))
    share = samples_per_second * operations_per_sample(read_params(preset).params) / rate
    return {"GFLOPS of matrix products": rate / 1e9, "% of that rate": 100 * share}


def side_by_side(
    preset: str,
    recipe: str,
    rival: Rival | None,
    seed: int,
    *flags: object,
    own: Sequence[object] = (),
) -> Figures:
    """First steps include set-up, and are timed apart."""
    figures: Figures = {}
    flags = ("--wavenet_params", preset, *flags, "--seed", seed)
    both = [Rival("", ROOT, own), *([rival] if rival else [])]
    for whose, source, own_flags in reversed(both) if seed % 2 else both:
        watched, (_, *rows) = train(*flags, *own_flags, source=source, recipe=recipe)
        figures[f"{whose}samples/s"] = speed(rows)
        figures[f"{whose}seconds to the first step"] = watched.step_times[0]
        figures[f"{whose}peak GiB"] = watched.peak / GIB
        if "validation_loss" in rows[-1]:
            figures[f"{whose}held-out loss"] = rows[-1]["validation_loss"]
    for name in ("samples/s", "seconds to the first step", "peak GiB"):
        if rival:
            figures[f"ratio of {name}"] = figures[name] / figures[rival.whose + name]
    return {**figures, **matmul_share(preset, figures["samples/s"])}


def fast(preset: str, audio: Path, rival: Rival | None, seed: int) -> Figures:
    vctk = split(audio, "vctk", Path.cwd())
    flags = ["--data_dir", vctk.training, "--validation_dir", vctk.held_out]
    steps = _FAST_STEPS[preset]
    flags += ["--validation_samples", 0, "--num_steps", steps, "--checkpoint_every", steps]
    return side_by_side(preset, "fast", rival, seed, *flags)


def changed(preset: str, audio: Path, _rival: Rival | None, seed: int) -> Figures:
    """The stock network beside one that the fused stack cannot run."""
    relu = Rival("ReLU's ", ROOT, ("--network", relu_network()))
    return side_by_side(preset, "fast", relu, seed, *_brief_run(preset, audio))


def bfloat16(preset: str, audio: Path, _rival: Rival | None, seed: int) -> Figures:
    """float32 beside bfloat16, which a CPU without such products only imitates."""
    narrow = Rival("bfloat16's ", ROOT, ("--mixed_precision", "bfloat16"))
    return (frames if preset in PARTS["frames"][1] else fast)(preset, audio, narrow, seed)


def _brief_run(preset: str, audio: Path) -> list[object]:
    flags = ["--data_dir", audio / "vctk", "--num_steps", _SHORTER_STEPS[preset]]
    return [*flags, "--clip_seconds", 0, "--validation_split", 0]


@lru_cache(maxsize=None)
def _chosen_batch(preset: str, data_dir: Path) -> list[object]:
    """Return the flag for the batch of a default run, as a given length keeps the tuned one."""
    output = watch("train", "--wavenet_params", preset, "--data_dir", data_dir, "--dry_run").output
    return ["--batch_size", re.findall(r"takes (\d+) chunks", output)[0]]


def frames(preset: str, audio: Path, rival: Rival | None, seed: int) -> Figures:
    """These models' samples are frames. Each source has the batch of its default run."""
    flags = ["--data_dir", audio / "ljspeech", "--num_steps", _FAST_STEPS[preset]]
    own = _chosen_batch(preset, audio / "ljspeech")
    return side_by_side(preset, "fast", rival, seed, *flags, "--clip_seconds", 0, own=own)


def classic(preset: str, audio: Path, rival: Rival | None, seed: int) -> Figures:
    flags = ["--data_dir", audio / "vctk", "--num_steps", _CLASSIC_STEPS]
    figures = side_by_side(
        preset, "classic", rival, seed, *flags, "--sample_size", TrainOptions.sample_size
    )
    theirs = max(peer("train", read_params(preset).params, *_PEER_CHUNKS))
    return {**figures, "the peer's": theirs, "ratio to the peer": figures["samples/s"] / theirs}


def cores(preset: str, audio: Path, _rival: Rival | None, seed: int) -> Figures:
    """Two cores against one, both with the batch that two choose."""
    flags = [*_brief_run(preset, audio), "--wavenet_params", preset, "--seed", seed]
    flags += _chosen_batch(preset, audio / "vctk")
    own = sorted(os.sched_getaffinity(0))
    rates = []
    for count in (1, 2):
        os.sched_setaffinity(0, own[:count])
        rates.append(speed(train(*flags, recipe="fast")[1][1:]))
    os.sched_setaffinity(0, own)
    return {"two cores over one": rates[1] / rates[0]}


PARTS: dict[str, tuple[Callable[..., Figures], tuple[str, ...]]] = {
    "fast": (fast, ("small", "default")),
    "changed": (changed, ("small", "default")),
    "frames": (frames, ("voice", "tts")),
    "bfloat16": (bfloat16, ("small", "default", "voice", "tts")),
    "classic": (classic, ("default",)),
    "cores": (cores, ("small", "default")),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", type=lambda text: Path(text).resolve())
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--presets", nargs="+", help="only these")
    parser.add_argument("--rounds", type=int, default=3, help="each with its own seed")
    parser.add_argument("--beside", metavar="COMMIT", help="time that commit too")
    parser.add_argument("--avx2", action="store_true", help="hold every library to AVX2")
    arguments = parser.parse_args()
    os.environ.update(_AVX2_ALONE if arguments.avx2 else {})
    with scratch():
        commit = arguments.beside
        rival = Rival(f"{commit}'s ", checkout(commit)) if commit else None
        vctk = split(arguments.audio, "vctk", Path.cwd())
        # This fills the caches of audio, bytecode and kernels.
        for source in (ROOT, rival.source) if rival else (ROOT,):
            for folder in (arguments.audio / "vctk", *vctk):
                train("--data_dir", folder, "--num_steps", 1, "--sample_size", 99, source=source)
        for part in arguments.parts:
            measure, presets = PARTS[part]
            for preset in (each for each in presets if each in (arguments.presets or presets)):
                rounds: dict[str, Any] = defaultdict(list)
                for seed in range(arguments.rounds):
                    for name, value in measure(preset, arguments.audio, rival, seed).items():
                        rounds[name].append(value)
                for name, values in rounds.items():
                    digits = 3 if np.median(values) < 100 else 0
                    print(f"{part}, {preset}, {name}: {spread(values, digits)}", flush=True)


if __name__ == "__main__":
    main()
