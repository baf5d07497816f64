"""The sampler with `--precision fast` on one core, beside the first release, on the same weights.

The second half hides AVX-512 from the compiler, which shows what an AVX2 CPU runs.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import FIRST_RELEASE, ROOT, checkout, scratch, spread, watch, write_noise

_ROUNDS = 5
_ONLY_AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
_TIMING = """
import json, os, sys, time, zlib, wavenet
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
results = {}
for name in sys.argv[1:]:
    model = wavenet.load(name, precision="fast")
    model.generate(100)
    started = time.perf_counter()
    audio = model.generate(24_000, seed=0)
    results[name] = [len(audio) / (time.perf_counter() - started), zlib.crc32(audio.tobytes())]
print(json.dumps(results))
"""


def export_of(preset: str, source: Path) -> str:
    flags = ["--data_dir=noise.wav", "--num_steps=1", "--clip_seconds=0"]
    watch("train", *flags, "--wavenet_params", preset, "--logdir", preset, source=source)
    watch("export", preset, f"{preset}.npz", source=source)
    return f"{preset}.npz"


def timing(source: Path, models: list[str], cpu: dict[str, str]) -> dict[str, list[float]]:
    """Samples a second, and a checksum of the audio, for each model."""
    environment = {**os.environ, **cpu, "PYTHONPATH": str(source)}
    words = [sys.executable, "-c", _TIMING, *models]
    return json.loads(subprocess.check_output(words, env=environment))


def main() -> None:
    with scratch():
        release = checkout(FIRST_RELEASE)
        write_noise(Path("noise.wav"), 1_000)
        models = [export_of(preset, release) for preset in ("default", "small")]
        for title, cpu in (("this CPU", {}), ("only AVX2", _ONLY_AVX2)):
            rounds = [[timing(s, models, cpu) for s in (ROOT, release)] for _ in range(_ROUNDS)]
            for name in models:
                speeds = [now[name][0] for now, _ in rounds]
                ratios = [now[name][0] / then[name][0] for now, then in rounds]
                is_same = all(now[name][1] == then[name][1] for now, then in rounds)
                print(
                    f"{title}, {name}: {spread(speeds)} samples/s, {spread(ratios, 2)} times "
                    f"{FIRST_RELEASE}, with {'the same' if is_same else 'OTHER'} audio"
                )


if __name__ == "__main__":
    main()
