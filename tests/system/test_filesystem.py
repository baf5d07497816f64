import errno
import fcntl
import os
import shutil
import signal
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.helpers import ROOT, command_line, execute, read_until, saved_steps, started
from wavenet.system import filesystem


def failing_with(code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.fixture(autouse=True)
def nothing_warned_yet(monkeypatch):
    monkeypatch.setattr(filesystem, "_warned", set())


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS, errno.EINVAL])
def test_each_lost_guarantee_warns_once(monkeypatch, caplog, code):
    monkeypatch.setattr(os, "fsync", failing_with(code))
    Path("file").touch()
    for path in ("file", ".") * 2:
        filesystem.sync(Path(path))
    lost = [message.split(" cannot ")[1].split(" (")[0] for message in caplog.messages]
    assert lost == ["sync files", "sync folders"]


@contextmanager
def holder(machine="filesystem._this_machine()"):
    """A process that has the lock, by a `flock` that only its own machine would see."""
    script = f"""
import fcntl, pathlib, time
from wavenet.system import filesystem
fcntl.flock = lambda *_: None
filesystem._this_machine = lambda name={machine}: name
filesystem._BEAT_SECONDS = 0.01
with filesystem.exclusive_lock(pathlib.Path("run/lock")):
    print("held", flush=True)
    time.sleep(600)
"""
    Path("run").mkdir()
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    with started([sys.executable, "-c", script], env=environment) as process:
        read_until(process, "held")
        yield process


def can_lock(path="run/lock"):
    with suppress(filesystem.AlreadyLocked), filesystem.exclusive_lock(Path(path)):
        return True
    return False


@pytest.mark.parametrize("flock", [fcntl.flock, failing_with(errno.ENOLCK)])
def test_without_flock_a_holder_here_blocks_until_it_is_killed(monkeypatch, flock):
    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(filesystem, "_goes_on_beating", None)  # Nobody has to wait.
    with holder() as process:
        process.send_signal(signal.SIGSTOP)
        assert filesystem.is_locked(Path("run/lock")) and not can_lock()
        assert can_lock(shutil.copytree("run", "copy") + "/lock")
    assert not filesystem.is_locked(Path("run/lock")) and can_lock()
    assert os.listdir("run") == ["lock"]


def test_a_holder_elsewhere_blocks_until_it_falls_silent_and_then_never_goes_on(monkeypatch):
    with holder(machine="'elsewhere'") as process:
        assert filesystem.is_locked(Path("run/lock")) and not can_lock()
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        monkeypatch.setattr(filesystem, "_SILENCE_SECONDS", 0.05)
        assert can_lock()
        process.send_signal(signal.SIGCONT)
        assert "another trainer took over" in process.stderr.read() and process.wait() == 1


@pytest.mark.parametrize("code", [errno.EIO, errno.ENOSPC, errno.EDQUOT])
def test_a_real_failure_is_not_taken_for_a_missing_feature(monkeypatch, code):
    monkeypatch.setattr(os, "fsync", failing_with(code))
    with pytest.raises(OSError, match=os.strerror(code)):
        filesystem.sync(Path())


@pytest.mark.drill
def test_training_goes_on_where_the_kernel_refuses_locks_and_syncs(tiny, tmp_path):
    if not shutil.which("strace"):
        pytest.skip("this test needs strace")
    faults = (
        "-o calls -e trace=flock,fsync -e inject=flock:error=ENOLCK -e inject=fsync:error=EINVAL"
    )
    flags = [*tiny, "--logdir=run", "--cache_dir=cache", "--num_steps=3", "--checkpoint_every=1"]
    stderr = execute(["strace", *faults.split(), *command_line("train", *flags)]).stderr
    assert [line.split(" cannot ")[1][:10] for line in stderr.splitlines()] == [
        "sync files",
        "sync folde",
    ]
    assert saved_steps(tmp_path / "run") == [0, 1, 2]
