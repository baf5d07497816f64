"""Running the real commands and the peer, and watching them."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Iterator

import numpy as np
import psutil
import soundfile

from wavenet.config.params import ModelParams

ROOT = Path(__file__).resolve().parent.parent
GIB = 2**30
RATE = 16_000
# The schedule that `time_to_loss` trains with. A finished run scores alike under the default one.
LINEAR = ("--lr_schedule", "linear", "--ema_decay", 0, "--whole_context_every", 0)
_MEMORY_CAP = 12 * GIB


@contextmanager
def scratch() -> Iterator[Path]:
    """A working directory with a cache of its own."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["WAVENET_CACHE_DIR"] = os.path.join(folder, "cache")
        os.environ["PYTHONPATH"] = str(ROOT)
        os.chdir(folder)
        yield Path(folder)
        os.chdir(ROOT)


@dataclass
class Watched:
    started: float
    seconds: float = 0.0
    peak: int = 0  # Resident bytes, as the kernel counted them.
    step_times: list[float] = field(default_factory=list)  # Seconds since the command started.
    resident: list[int] = field(default_factory=list)  # After each step.
    private: list[int] = field(default_factory=list)
    lines: list[tuple[float, str]] = field(default_factory=list)  # Of stdout, with their times.

    @property
    def output(self) -> str:
        return "".join(line for _, line in self.lines)


def checkout(commit: str) -> Path:
    """The source of an earlier commit, in the working directory."""
    source = Path(f"source-{commit}").absolute()
    source.mkdir()
    archive = subprocess.check_output(["git", "-C", str(ROOT), "archive", commit])
    subprocess.run(["tar", "-x", "-C", str(source)], input=archive, check=True)
    return source


def environment_of(source: Path) -> dict[str, str]:
    environment = {**os.environ, "PYTHONPATH": str(source)}
    if source != ROOT:  # A release deletes the caches of those before it.
        environment["WAVENET_CACHE_DIR"] = f"{source}-cache"
    return environment


def watch(*words: object, source: Path = ROOT) -> Watched:
    """Run `wavenet WORDS` from this source, and kill it if it passes the memory cap."""
    started = time.perf_counter()
    watched = Watched(started)
    command = [sys.executable, "-m", "wavenet", *map(str, words)]
    environment = environment_of(source)
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
    assert process.stdout is not None
    child = psutil.Process(process.pid)
    ended = threading.Event()

    def guard() -> None:
        # Not `ru_maxrss`, which a child inherits from this process.
        with suppress(OSError, psutil.Error):
            while not ended.wait(0.05):
                status = Path(f"/proc/{process.pid}/status").read_text()
                for kibibytes in re.findall(r"VmHWM:\s*([0-9]+)", status):
                    watched.peak = int(kibibytes) * 1024
                if watched.peak > _MEMORY_CAP:
                    child.kill()

    threading.Thread(target=guard, daemon=True).start()
    for line in process.stdout:
        watched.lines.append((time.perf_counter() - started, line))
        if line.startswith("step "):
            memory = child.memory_info()
            watched.step_times.append(time.perf_counter() - started)
            watched.resident.append(memory.rss)
            watched.private.append(memory.rss - memory.shared)
    status = process.wait()
    ended.set()
    if status:
        sys.exit(f"{command} failed:\n{watched.output}")
    watched.seconds = time.perf_counter() - started
    return watched


def relu_network() -> str:
    """Write a network that no accelerator can run, and return it as `--network` takes it."""
    page = (ROOT / "docs" / "changing-the-model.md").read_text()
    Path("networks.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    return "networks.py:Relu"


def classic_chunks(preset: str) -> list[object]:
    """The flag that fits the classic recipe's chunks to the `small` preset."""
    return ["--sample_size", 16_000] if preset == "small" else []


def train(
    *flags: object, source: Path = ROOT, recipe: str = "classic"
) -> tuple[Watched, list[dict[str, Any]]]:
    """A new run, and its metrics."""
    run = Path(tempfile.mkdtemp(dir="."))
    watched = watch("train", "--logdir", run, *flags, "--recipe", recipe, source=source)
    return watched, [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def speed(rows: list[dict[str, Any]]) -> float:
    return sum(row["samples"] for row in rows) / sum(row["seconds"] for row in rows)


def run_in_peer_environment(*arguments: object, script: str = "peer_models.py") -> Any:
    """What the script prints, as JSON."""
    python = ROOT / ".venv-peer" / "bin" / "python"
    if not python.exists():
        sys.exit("Run `make install-benchmarks` first.")
    words = [python, ROOT / "benchmarks" / script, *arguments]
    return json.loads(subprocess.check_output(list(map(str, words))))


def peer(task: str, params: ModelParams, *lengths: int) -> list[float]:
    """Samples a second of wavenet-vocoder, in our shape, for each length."""
    return run_in_peer_environment(task, json.dumps(asdict(params)), *lengths, script="peer.py")


def write_noise(path: Path, samples: int, rate: int = RATE, channels: int = 1) -> Path:
    """Audio in which nothing is silent, so that its length in training is known."""
    path.parent.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(samples)
    with soundfile.SoundFile(path, "w", rate, channels) as file:
        for start in range(0, samples, 2**20):
            file.write(random.uniform(-0.3, 0.3, (min(2**20, samples - start), channels)))
    return path


def spread(values: list[float], digits: int = 0) -> str:
    return (
        f"{np.median(values):,.{digits}f} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"
    )
