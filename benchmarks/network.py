"""What a step spends on the network, between two namespaces whose link has a limited rate."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import scratch, spread
from tests.two_hosts import two_hosts
from wavenet.config.layering import OptionLayers
from wavenet.config.params_file import read_params
from wavenet.config.width import WIDTHS

_STEPS = {"small": 20, "default": 4, "tts": 20}
# `train.py`, whose chief prints the seconds of all the sums in each step. The workers meet before
# each sum, so that waiting for the slower one does not count.
_TIMED = """
import time, tests.preloaded
from wavenet.cli.main import run
from wavenet.training import cluster, step

spent = []
def timed_sum(self, values, real=cluster._MpiCluster.sum):
    real(self, values[:1])
    started = time.perf_counter()
    total = real(self, values)
    spent.append(time.perf_counter() - started)
    return total

def timed_step(self, *arguments, real=step.Trainer.step, **keywords):
    if self.cluster.is_chief and self.progress.steps > 1:
        print("network", sum(spent))
    spent.clear()
    return real(self, *arguments, **keywords)

cluster._MpiCluster.sum, step.Trainer.step = timed_sum, timed_step
run("train")
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", type=lambda text: Path(text).resolve())
    parser.add_argument("--presets", nargs="+", choices=_STEPS, default=_STEPS)
    arguments = parser.parse_args()
    with scratch() as folder, two_hosts(folder) as hosts:
        for preset in arguments.presets:
            batch = WIDTHS[-1] * OptionLayers(read_params(preset), {}, {}).tuned_step()[0] // 2
            for gigabits in (1, 10):
                hosts.limit_rate(gigabits)
                run = f"{preset}-{gigabits}"
                flags = ["--data_dir", arguments.audio / "ljspeech", "--wavenet_params", preset]
                flags += ["--batch_size", batch, "--num_steps", _STEPS[preset] + 2, "--logdir", run]
                words = hosts.mpiexec(sys.executable, "-c", _TIMED, *flags, "--clip_seconds", 0)
                lines = subprocess.check_output(list(map(str, words)), text=True).splitlines()
                network = [1e3 * float(x.split()[1]) for x in lines if x.startswith("network")]
                rows = (hosts.disks[0] / run / "metrics.jsonl").read_text().splitlines()[1:]
                steps = [1e3 * json.loads(row)["seconds"] for row in rows]
                print(
                    f"{preset} at {gigabits} Gbit/s: {spread(network, 1)} ms of "
                    f"{spread(steps)} ms, or {sum(network) / sum(steps[:-1]):.1%}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
