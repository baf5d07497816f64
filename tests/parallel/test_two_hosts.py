"""A cluster over a real network, whose hosts share no disk."""

import shutil
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.helpers import (
    assert_same_tensors,
    command_line,
    execute,
    read_until,
    saved_steps,
    started,
    tensors,
    train,
)
from tests.two_hosts import two_hosts

pytestmark = pytest.mark.slow

# `train.py`, whose chief waits for a file before a step, and from then on has little patience.
HELD_UP = """
import os, time, tests.preloaded
from wavenet.cli.main import run
from wavenet.training.step import Trainer

def step(self, *arguments, real=Trainer.step, **keywords):
    if self.progress.steps == {step}:
        self.cluster.any(False)
        self.cluster.timeout = 1
        if self.cluster.is_chief:
            print("held up", flush=True)
            while not os.path.exists("broken{step}"):
                time.sleep(0.01)
    return real(self, *arguments, **keywords)

Trainer.step = step
run("train")
"""


def is_python(process):
    with suppress(psutil.NoSuchProcess):
        return process.name().startswith("python")


def assert_all_end(processes):
    _, left = psutil.wait_procs(processes, 60)
    assert not left


def test_two_hosts_equal_two_towers_and_resume_after_losing_the_link_or_a_host(
    mpiexec, ten_steps, corpus, tmp_path
):
    flags = [*ten_steps[0], "--batch_size=2", "--data_dir=audio", "--logdir=run"]
    with two_hosts(tmp_path) as hosts:
        run = hosts.disks[0] / "run"
        for disk in hosts.disks:
            shutil.copytree(corpus, disk / "audio")

        def broken(step, fault):
            words = hosts.mpiexec(sys.executable, "-c", HELD_UP.format(step=step), *flags)
            with started(words, stdin=subprocess.DEVNULL) as job:
                read_until(job, "held up")
                fault()
                (hosts.disks[0] / f"broken{step}").touch()
                assert job.wait(60) != 0
                assert_all_end([each for each in hosts.processes(1) if is_python(each)])
                hosts.set_link("up")  # Only now can the launcher's helper learn of the end.
                assert_all_end(hosts.processes(0) + hosts.processes(1))
                assert "error: a worker has died or frozen" in job.stderr.read()
            assert saved_steps(run)[-1] == step - 1

        def power_cut():
            hosts.set_link("down")  # So that nothing tells the chief.
            hosts.kill(1)

        broken(3, lambda: hosts.set_link("down"))
        broken(6, power_cut)
        before = hosts.bytes_received()
        words = hosts.mpiexec(*command_line("train", *flags))
        assert "Resuming from" in execute(words, stdin=subprocess.DEVNULL).stdout
        weights = sum(
            each.nbytes
            for name, each in tensors(run / "model.ckpt-9").items()
            if name.startswith("wavenet/")
        )
        assert hosts.bytes_received() - before > 4 * weights
        assert sorted(each.name for each in hosts.disks[1].iterdir()) == ["audio", "cache"]

    train(*flags, "--data_dir", corpus, "--num_towers=2")
    assert_same_tensors("run/model.ckpt-9", run / "model.ckpt-9", 1e-5)
