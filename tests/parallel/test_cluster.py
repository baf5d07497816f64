"""Real workers, under a real mpiexec. No outcome depends on how fast they are."""

import os
import re
import shutil
import sys
from dataclasses import asdict
from unittest.mock import Mock

import psutil
import pytest

from tests.helpers import (
    ROOT,
    assert_same_tensors,
    command_line,
    metrics,
    read_until,
    record,
    saved_steps,
    started,
    train,
    write_corpus,
)
from wavenet import InputError
from wavenet.runs.directory import PiecePlan
from wavenet.training import devices
from wavenet.training.agreement import agreed_plan
from wavenet.training.cluster import joined_cluster, launched_processes

# `train.py`, in which worker 1 runs some code as a given step begins.
WITH_A_FAULT = """
import signal, time, psutil, tests.preloaded
from wavenet.cli.main import run
from wavenet.training.step import Trainer

def step(self, *arguments, real=Trainer.step, **keywords):
    if self.progress.steps == {step}:
        self.cluster.any(False)  # The chief has done all that comes before.
        if self.cluster.is_chief:
            self.cluster.timeout = {timeout}
        else:
            {fault}
    return real(self, *arguments, **keywords)

Trainer.step = step
run("train")
"""
TERMINATE_MPIEXEC = (
    "psutil.Process().parents()[1].terminate()\n"
    "            while not self.interrupts.has_received(): time.sleep(0.01)"
)
JOINED = """
import os, time, psutil
from wavenet.training.cluster import joined_cluster
from wavenet.system import machine

alone = machine.usable_cores()
for _ in range(2):  # A program may train more than once.
    with joined_cluster(0) as cluster:
        assert cluster.gather(cluster.place) == [0, 1, 2]
        assert machine.usable_cores() == max(alone // 3, 1)
        assert psutil.Process().net_connections() == []
assert machine.usable_cores() == alone
with joined_cluster(0) as cluster:
    before = time.process_time()
    if cluster.is_chief:
        os.system(f"ss -Hltnp | grep pid={os.getppid()},")
        time.sleep(1)
    cluster.any(False)
    assert time.process_time() - before < 0.5, "waiting burns a core"
"""


def apart(*flags, start=None):
    """Two workers that share no run folder."""
    return [[*(start or command_line("train")), *flags, f"--logdir=run{rank}"] for rank in (0, 1)]


@pytest.mark.slow
def test_two_workers_equal_one_and_resume_exactly_after_any_fault(mpiexec, ten_steps, tmp_path):
    flags, expected = ten_steps
    flags = [*flags, "--batch_size=2"]
    run = tmp_path / "run0"

    def disturbed(step, fault, code, timeout=0):
        script = WITH_A_FAULT.format(step=step, fault=fault, timeout=timeout)
        return mpiexec(*apart(*flags, start=[sys.executable, "-c", script]), code=code)

    stdout = disturbed(2, "signal.raise_signal(signal.SIGINT)", 143).stdout
    assert saved_steps(run)[-1] == 1 and stdout.count("step 1 - ") == 1
    disturbed(4, TERMINATE_MPIEXEC, 143)
    assert saved_steps(run)[-1] == 3
    stderr = disturbed(6, "signal.raise_signal(signal.SIGSTOP)", 1, timeout=1).stderr
    assert saved_steps(run)[-1] == 5 and "error: a worker has died or frozen" in stderr
    disturbed(8, "signal.raise_signal(signal.SIGKILL)", 9)
    assert "Resuming from" in mpiexec(*apart(*flags)).stdout
    assert not (tmp_path / "run1").exists()

    mpiexec(*[command_line("train", *flags, "--logdir=calm")] * 2)
    assert_same_tensors("calm/model.ckpt-9", run / "model.ckpt-9")
    assert_same_tensors(expected, run / "model.ckpt-9", 1e-5)
    for key in ("samples", "loss", "validation_loss"):
        assert metrics(run)[-1][key] == pytest.approx(metrics(expected.parent)[-1][key], abs=1e-4)


@pytest.mark.drill
def test_workers_take_the_chiefs_recipe_and_budget(mpiexec, tiny, tmp_path):
    flags = [*tiny, "--recipe=fast", "--short_context=4", "--mixed_precision=float16"]
    # They refuse to start, or fall out of step, unless they agree with the chief.
    mpiexec(*apart(*flags, "--time_budget=1s", "--momentum=0.5"))
    steps = saved_steps(tmp_path / "run0")[-1] + 2
    mpiexec(*apart(*flags, "--num_steps", steps))  # Only the chief knows of that momentum.
    assert saved_steps(tmp_path / "run0")[-1] == steps - 1
    assert record(tmp_path / "run0")["options"]["momentum"] == 0.5
    alone = train("--logdir=run0", "--num_steps", steps + 1)
    assert "Changing the workers from 2 to 1" in alone.stdout


@pytest.mark.drill
def test_workers_resume_a_released_run_that_only_the_chief_can_see(mpiexec, tmp_path):
    release = ROOT / "tests/releases/e68deba"
    shutil.copytree(release / "audio", "audio")
    shutil.copytree(release / "adam_speakers_average", "run0")
    before = record(tmp_path / "run0")["options"]
    flags = ["--data_dir=audio", "--wavenet_params=run0/wavenet_params.json", "--num_steps=8"]
    mpiexec(*apart(*flags))
    after = record(tmp_path / "run0")["options"]
    assert saved_steps(tmp_path / "run0")[-1] == 7 and not after["remove_offset"]
    assert after["validation_split"] == before["validation_split"]


@pytest.mark.drill
def test_workers_end_with_a_chief_that_has_finished(mpiexec, ten_steps):
    flags, checkpoint = ten_steps
    shutil.copytree(checkpoint.parent, "run0")
    assert "already finished" in mpiexec(*apart(*flags)).stdout


@pytest.mark.slow
def test_workers_that_differ_all_say_how(mpiexec, tiny, tmp_path):
    chief, other = apart(*tiny)
    write_corpus(tmp_path / "other", ["ann", "cy"])
    stderr = mpiexec(chief, [*other, "--data_dir=other"], code=2).stderr
    assert stderr.count("error: the workers differ in the corpus") == 2


@pytest.mark.slow
def test_bad_input_on_one_worker_ends_the_others_without_a_timeout(mpiexec, tiny):
    chief, other = apart(*tiny, "--cluster_timeout=0")
    stderr = mpiexec([*chief, "--data_dir=gone"], other, code=2).stderr
    assert "gone" in stderr and "error: worker 0 has failed" in stderr


def test_a_worker_that_never_starts(mpiexec, tiny, tmp_path):
    chief = command_line("train", *tiny, "--cluster_timeout=0.2")
    # The launcher reports the chief's status, or the signal with which it ended the other.
    assert "a worker has not started" in mpiexec(chief, ["sleep", 600], code=(1, 9)).stderr
    assert not (tmp_path / "logdir").exists()


def test_on_one_machine_workers_share_it_and_nothing_listens_beyond_loopback(mpiexec):
    (launcher,) = mpiexec(*[[sys.executable, "-c", JOINED]] * 3).stdout.splitlines()
    assert re.search(r"%lo:\d+ .*mpiexec", launcher)


def test_an_mpi_that_sees_one_process_is_refused(mpiexec, tiny):
    result = train(*tiny, code=2, env={**os.environ, "SLURM_STEP_NUM_TASKS": "2"})
    assert "started 2 processes, but MPI sees 1" in result.stderr


@pytest.mark.drill
def test_a_batch_script_is_one_trainer_with_no_port(tiny):
    environment = {**os.environ, "SLURM_NTASKS": "4", "SLURM_PROCID": "0", "SLURM_JOB_ID": "7"}
    with started(command_line("train", *tiny, "--store_metadata"), env=environment) as process:
        read_until(process, "step 3 ")
        assert psutil.Process(process.pid).net_connections("inet") == []


@pytest.mark.parametrize(
    "name", ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "PMIX_RANK"]
)
def test_several_processes_without_mpi4py_are_refused(monkeypatch, name):
    monkeypatch.setattr(os, "environ", {name: "2"})
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(InputError, match=r"\[cluster\]") as refused, joined_cluster(0):
        pass
    os.environ[re.search(r"set (\w+)=1", str(refused.value))[1]] = "1"
    with joined_cluster(0) as cluster:
        assert cluster.size == 1


def test_the_size_that_a_slurm_shell_has_left_behind_does_not_count():
    shell = {"PMI_SIZE": "1", "PMI_RANK": "0", "PMI_FD": "5", "SLURM_STEP_NUM_TASKS": "1"}
    assert launched_processes(shell) == 1
    assert launched_processes({**shell, "OMPI_COMM_WORLD_SIZE": "2"}) == 2
    assert launched_processes({**shell, "PMIX_RANK": "1", "SLURM_STEP_NUM_TASKS": "4"}) == 4


@pytest.mark.parametrize("found, cards", [(8, "2,3"), (2, "0,1")])
def test_the_second_worker_takes_the_next_gpus_if_it_sees_any(monkeypatch, found, cards):
    monkeypatch.setattr(devices, "gpu_count", lambda: found)
    config = devices.choose_devices("gpu", 2, place=1).session_config()
    assert config.gpu_options.visible_device_list == cards


def test_a_worker_cuts_its_steps_by_the_plan_that_is_stored():
    cluster = Mock(is_chief=False, gather=lambda _: [asdict(PiecePlan(500, slots=4))])
    assert agreed_plan(cluster, PiecePlan(900), piece_size=0) == PiecePlan(500, slots=4)
    assert agreed_plan(cluster, PiecePlan(900), piece_size=900).size == 900
