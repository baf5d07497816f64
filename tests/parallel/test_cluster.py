"""Real workers, in a network namespace that has only loopback: the server has no authentication."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack

import psutil
import pytest

from tests.helpers import (
    assert_same_tensors,
    command_line,
    metrics,
    read_until,
    record,
    saved_steps,
    started,
    train,
    unshared,
    write_corpus,
)
from wavenet import InputError
from wavenet.parallel.cluster import Membership, read_membership
from wavenet.runtime.tf_compat import IS_TF1

ADDRESSES = ["127.0.0.1:2222", "127.0.0.1:2223"]


def tf_config(cluster, job="worker", index=0):
    return {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})}


@pytest.fixture
def worker():
    """Starts `train.py` as the worker of a given rank."""
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        pytest.skip("cluster tests need unshare, nsenter and ip, for a network namespace")
    users = [] if os.geteuid() == 0 else ["--user"]
    with ExitStack() as processes:
        script = "ip link set lo up && echo up && exec cat"
        holder = processes.enter_context(
            started([*unshared("--net"), "sh", "-c", script], stdin=subprocess.PIPE)
        )
        if holder.stdout.readline() != "up\n":
            pytest.skip(f"cannot make a network namespace: {holder.stderr.read()}")
        enter = ["nsenter", f"--target={holder.pid}", "--net", "--preserve-credentials", *users]

        def start(rank, *flags):
            environment = {k: v for k, v in os.environ.items() if "proxy" not in k.lower()}
            environment.update(tf_config({"worker": ADDRESSES}, index=rank))
            words = [*enter, *command_line("train", *flags)]
            return processes.enter_context(started(words, env=environment))

        yield start


def finish(process, code):
    stdout, stderr = process.communicate(timeout=120)
    assert process.returncode == code, stdout[-2000:] + stderr
    return stdout + stderr


@pytest.mark.slow
def test_two_workers_equal_one_and_need_no_shared_disk(worker, ten_steps, tmp_path):
    flags, expected = ten_steps

    def both(steps):
        own = [*flags, "--batch_size", 2, "--num_steps", steps]
        processes = [worker(rank, *own, "--logdir", f"run{rank}") for rank in (0, 1)]
        return [finish(process, 0) for process in processes]

    both(4)
    assert "step 4 - " in both(10)[1]
    assert_same_tensors(expected, "run0/model.ckpt-9", 1e-5)
    last, alone = metrics(tmp_path / "run0")[-1], metrics(expected.parent)[-1]
    for key in ("samples", "loss", "validation_loss"):
        assert last[key] == pytest.approx(alone[key], abs=1e-4)
    assert not (tmp_path / "run1").exists()
    assert all("already finished" in output for output in both(10))


@pytest.mark.slow
def test_workers_take_the_chiefs_recipe_and_its_budgets_steps(worker, tiny, tmp_path):
    flags = [*tiny, "--recipe=fast", "--short_context=4", "--mixed_precision=float16"]

    def both(*more):
        processes = [worker(rank, *flags, *more, f"--logdir=run{rank}") for rank in (0, 1)]
        return [finish(process, 0) for process in processes]

    outputs = both("--time_budget=1m", "--time_limit=0.1", "--momentum=0.5")
    steps = record(tmp_path / "run0")["options"]["num_steps"]
    assert all(f"gives --num_steps {steps}\n" in output for output in outputs)
    both("--num_steps=4", "--time_limit=0")  # Only the chief knows of that momentum.
    train(*flags, "--num_steps=4", "--momentum=0.5", "--batch_size=12", "--logdir=alone")
    assert_same_tensors("alone/model.ckpt-3", "run0/model.ckpt-3", 1e-3)


@pytest.mark.slow
def test_a_worker_that_stops_dies_or_freezes_ends_the_other_and_the_run_resumes(
    worker, tiny, tmp_path
):
    flags = [*tiny, "--logdir", "run", "--checkpoint_every", 10_000, "--cluster_timeout", 10]
    for number, code in ((signal.SIGINT, 143), (signal.SIGKILL, 1), (signal.SIGSTOP, 1)):
        chief, other = worker(0, *flags), worker(1, *flags)
        for _ in range(3):
            read_until(chief, "step ")
        other.send_signal(number)
        output = finish(chief, code)
        assert ("error: a worker has died or frozen" in output) == (code == 1)
        assert saved_steps(tmp_path / "run")[-1] == metrics(tmp_path / "run")[-1]["step"]
        if number == signal.SIGINT:
            finish(other, 130)
        other.kill()
        other.wait()
    steps = saved_steps(tmp_path / "run")[-1] + 3
    for process in [worker(rank, *flags, "--num_steps", steps) for rank in (0, 1)]:
        finish(process, 0)
    train(*tiny, "--logdir", "alone", "--batch_size", 2, "--num_steps", steps)
    assert_same_tensors(f"alone/model.ckpt-{steps - 1}", f"run/model.ckpt-{steps - 1}", 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("rank", [0, 1])
def test_a_worker_that_never_starts(worker, tiny, tmp_path, rank):
    assert "a worker has not started" in finish(worker(rank, *tiny, "--cluster_timeout", 2), 1)
    assert not (tmp_path / "logdir").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags, what", [(["--seed", 1], "--seed"), (["--data_dir", "other"], "the corpus")]
)
def test_workers_that_differ_all_say_how(worker, tiny, tmp_path, flags, what):
    write_corpus(tmp_path / "other", ["ann", "cy"])
    for process in [worker(0, *tiny), worker(1, *tiny, *flags)]:
        assert f"error: the workers differ in {what}" in finish(process, 2)


@pytest.mark.slow
def test_no_port_opens_without_tf_config(tiny):
    with started(command_line("train", *tiny, "--store_metadata")) as process:
        read_until(process, "step 3 ")
        assert psutil.Process(process.pid).net_connections("inet") == []


if IS_TF1:

    @pytest.mark.tf1
    def test_the_old_stack_refuses(worker, tiny):
        assert "needs TensorFlow 2" in finish(worker(0, *tiny), 2)


def test_membership():
    assert read_membership({}) is read_membership({"TF_CONFIG": "{}"}) is None
    assert read_membership(tf_config({"worker": ["a:1"]})) is None
    cluster = {"worker": ["a:1", "b:1"], "chief": ["c:1"]}
    assert read_membership(tf_config(cluster, "worker", 1)) == Membership(("c:1", "a:1", "b:1"), 2)
    assert read_membership(tf_config(cluster, "chief")).rank == 0


@pytest.mark.parametrize(
    "environment, message",
    [
        ({"TF_CONFIG": "{'cluster'"}, "cannot be read"),
        ({"TF_CONFIG": '{"cluster": {"worker": ["a:1"]}}'}, "cannot be read"),
        (tf_config({"worker": ["a:1"], "ps": ["b:1"]}), "only workers"),
        (tf_config({"worker": ["a:1"]}, index=1), "not in its cluster"),
        (tf_config({"worker": ["a:1", "a:1"]}), "different host:port"),
        (tf_config({"worker": ["a", "b:1"]}), "different host:port"),
    ],
)
def test_bad_tf_config(environment, message):
    with pytest.raises(InputError, match=message):
        read_membership(environment)
