"""Generation beside wavenet-vocoder and the rate at which one core can read the weights."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np

import wavenet
from benchmarks.harness import peer, relu_network, scratch, spread, watch
from wavenet.audio import mu_law
from wavenet.audio.decode import read_audio
from wavenet.config.architecture import Architecture, xavier_limit
from wavenet.config.params_file import read_params
from wavenet.generation.variants import variant_for

_CASES = (("float32", 1), ("fast", 1), ("float32", 16), ("fast", 16))


@numba.njit
def _read(words: np.ndarray, passes: int) -> int:
    total = np.uint64(0)
    for _ in range(passes):
        for i in range(len(words)):
            total += words[i]
    return int(total)


def streaming_limit(size: int) -> float:
    """Passes a second of one core that only reads this many bytes."""
    words = np.ones(size // 8, np.uint64)
    _read(words, 1)
    started = time.perf_counter()
    _read(words, 5_000)
    return 5_000 / (time.perf_counter() - started)


def rate(sampler: wavenet.Sampler, streams: int) -> float:
    sampler.generate_batch(100, seeds=range(streams))
    started = time.perf_counter()
    samples = (16_000 if streams == 1 else 8_000) if sampler.is_compiled else 1_000
    audio = sampler.generate_batch(samples, seeds=range(streams))
    return audio.size / (time.perf_counter() - started)


def random_model(preset: str) -> tuple[Architecture, dict[str, np.ndarray]]:
    """Generation does the same work for any weights, so these are random."""
    architecture = Architecture(read_params(preset).params)
    random = np.random.default_rng(0)
    return architecture, {
        name: np.float32(xavier_limit((1, *shape))) * random.uniform(-1, 1, shape).astype("f")
        for name, shape in architecture.shapes.items()
    }


def changed(preset: str, rounds: int) -> None:
    """The stock network beside one that the compiled sampler cannot run."""
    stock, weights = random_model(preset)
    with scratch():
        relu = replace(stock, variant=variant_for(stock, relu_network()))
    for streams in (1, 16):
        samplers = [wavenet.Sampler(each, weights) for each in (stock, relu)]
        ours, graphs = zip(*([rate(each, streams) for each in samplers] for _ in range(rounds)))
        print(f"{preset} x {streams}: {spread(list(ours))}; with ReLU {spread(list(graphs))}")


def speeds(preset: str, rounds: int) -> None:
    architecture, weights = random_model(preset)
    theirs = []
    limits = []
    ours = []
    for _ in range(rounds):
        theirs += peer("generate", architecture.params, 300)
        limits.append([streaming_limit(size * architecture.parameter_count) for size in (4, 1)])
        ours.append([rate(wavenet.Sampler(architecture, weights, None, p), n) for p, n in _CASES])
    print(f"{preset}: the peer makes {spread(theirs)} samples/s")
    for name, values in zip(("float32", "int8"), zip(*limits)):
        print(f"  reading the weights as {name}: {spread(list(values))} passes/s")
    for (precision, streams), values in zip(_CASES, zip(*ours)):
        ratios = [value / other for value, other in zip(values, theirs)]
        print(f"  {precision} x {streams}: {spread(list(values))}; {spread(ratios)} times the peer")
    crowded(wavenet.Sampler(architecture, weights, None, "fast"))


def crowded(sampler: wavenet.Sampler) -> None:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    pinned = rate(sampler, 1)
    os.sched_setaffinity(0, cores)
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in list(cores)[1:]]
    try:
        print(f"  fast x 1: {pinned:,.0f} on one core; {rate(sampler, 1):,.0f} with the rest busy")
    finally:
        for process in busy:
            process.kill()
            process.wait()


def _log_probabilities(
    sampler: wavenet.Sampler, audio: np.ndarray, speaker: str | None
) -> np.ndarray:
    logits = sampler.logits(audio, speaker=speaker)[:-1].astype(np.float64)
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def quality(model: Path, held_out: Path) -> None:
    exact, fast = (wavenet.load(model, precision=p) for p in ("float32", "fast"))
    sums = np.zeros(3)
    samples = 0
    for path in sorted(held_out.rglob("*.wav")):
        audio = read_audio(path, exact.sample_rate)
        speaker = path.parent.name if exact.speakers else None
        p, q = (_log_probabilities(sampler, audio, speaker) for sampler in (exact, fast))
        targets = np.arange(len(p)), mu_law.encode(audio[1:], p.shape[1])
        sums += -p[targets].sum(), -q[targets].sum(), (np.exp(p) * (p - q)).sum()
        samples += len(p)
    print("held-out loss: float32 {:.4f}, fast {:.4f}; mean KL {:.5f}".format(*sums / samples))


def command_line(model: Path) -> None:
    watch("export", model, "model.npz")
    speaker = [f"--speaker={label}" for label in wavenet.load("model.npz").speakers][:1]
    for precision in ("float32", "fast"):
        flags = ["generate", "model.npz", *speaker, "--precision", precision]
        waits = []
        for _ in range(3):
            started = time.perf_counter()
            words = [sys.executable, "-m", "wavenet", *flags, "--wav_out_path=-"]
            with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
                assert run.stdout is not None and len(run.stdout.read(46)) == 46
                waits.append(time.perf_counter() - started)
        print(f"{precision}: command to first audio {spread(waits, 2)} s")
    short, long = (watch(*flags, "--seconds", seconds).peak for seconds in (10, 600))
    print(f"peak memory: {short / 2**20:.0f} MiB for 10 s, {long / 2**20:.0f} MiB for 10 min")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="*", default=["default", "small", "demo"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--changed", action="store_true", help="time a changed network instead")
    parser.add_argument("--model", type=Path, help="a trained model, for start-up and memory")
    parser.add_argument("--held_out", type=Path, help="SPEAKER/*.wav, for the cost of fast")
    arguments = parser.parse_args()
    for preset in arguments.presets:
        (changed if arguments.changed else speeds)(preset, arguments.rounds)
    if arguments.model and arguments.held_out:
        quality(arguments.model, arguments.held_out)
    if arguments.model:
        model = arguments.model.resolve()
        with scratch():
            command_line(model)


if __name__ == "__main__":
    main()
