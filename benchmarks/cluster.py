"""Two workers beside one process with two towers, and the ports that they listen on."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import ROOT, checkout, scratch, watch
from wavenet.runs.checkpoint import read_tensors

_WITH_A_SERVER = "e68deba"
_STEPS = 20
_TRAIN = [sys.executable, "-m", "wavenet", "train"]
# That commit's server runs any graph for anyone, so all of this runs with no network around it.
_ISOLATED = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && "$@"', "sh"]


def print_ports(roots: list[subprocess.Popen]) -> None:
    """`ss` also shows the interface that a socket is confined to, as in 0.0.0.0%lo."""
    sockets = subprocess.check_output(["ss", "-Hltunp"], text=True).splitlines()
    for root in map(psutil.Process, (each.pid for each in roots)):
        for process in (root, *root.children(recursive=True)):
            name = "a worker" if process.cmdline()[: len(_TRAIN)] == _TRAIN else process.name()
            own = [line.split() for line in sockets if f"pid={process.pid}," in line]
            ports = ", ".join(f"{fields[0]} {fields[4]}" for fields in own)
            print(f"  {name} listens on {ports or 'nothing'}")


def compare(
    name: str, source: Path, flags: list[str], launches: list[tuple[list[str], dict[str, str]]]
) -> None:
    """Each launch is the words before the command, and what it adds to the environment."""
    print(f"{name}:")
    environment = {key: value for key, value in os.environ.items() if "proxy" not in key.lower()}
    processes = [
        subprocess.Popen(
            [*launcher, *_TRAIN, *flags, f"--logdir={name}/workers"],
            stdout=subprocess.PIPE,
            text=True,
            env={**environment, "PYTHONPATH": str(source), **added},
        )
        for launcher, added in launches
    ]
    next(line for line in processes[0].stdout or () if line.startswith("step "))
    print_ports(processes)
    for process in processes:
        process.communicate()
        if process.returncode:
            sys.exit(f"{process.args!r} failed")
    watch("train", *flags, f"--logdir={name}/towers", "--num_towers=2", source=source)

    first, workers, towers = (
        read_tensors(Path(name, run, f"model.ckpt-{step}"))
        for run, step in (("towers", 0), ("workers", _STEPS - 1), ("towers", _STEPS - 1))
    )
    weights = [key for key in towers if key.startswith("wavenet/")]
    apart, moved = (
        max(np.abs(other[key] - towers[key]).max() for key in weights) for other in (workers, first)
    )
    print(f"  after {_STEPS} steps, weights differ by at most {apart:.1e}, and moved {moved:.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=lambda text: Path(text).resolve())
    data_dir = parser.parse_args().data_dir
    if any(stats.isup for name, stats in psutil.net_if_stats().items() if name != "lo"):
        sys.exit(subprocess.call([*_ISOLATED, sys.executable, "-m", __spec__.name, str(data_dir)]))
    flags = [f"--data_dir={data_dir}", f"--num_steps={_STEPS}", "--wavenet_params=small"]
    flags += ["--recipe=classic", "--sample_size=8000", "--clip_seconds=0", "--device=cpu"]
    with scratch():
        mpiexec = [str(Path(sys.executable).with_name("mpiexec")), "-n", "2"]
        compare("now", ROOT, flags, [(mpiexec, {})])
        cluster = {"worker": ["127.0.0.1:2222", "127.0.0.1:2223"]}
        configs = [{"cluster": cluster, "task": {"type": "worker", "index": i}} for i in (0, 1)]
        source = checkout(_WITH_A_SERVER)
        compare(
            _WITH_A_SERVER, source, flags, [([], {"TF_CONFIG": json.dumps(c)}) for c in configs]
        )


if __name__ == "__main__":
    main()
