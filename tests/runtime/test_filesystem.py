import errno
import fcntl
import os
import shutil
from pathlib import Path

import pytest

from tests.helpers import command_line, execute, saved_steps
from wavenet.runtime import filesystem


def failing_with(code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.fixture(autouse=True)
def nothing_warned_yet(monkeypatch):
    monkeypatch.setattr(filesystem, "_warned", set())


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS, errno.EINVAL])
def test_each_lost_guarantee_warns_once_and_leaves_no_stale_lock(monkeypatch, caplog, code):
    monkeypatch.setattr(fcntl, "flock", failing_with(code))
    monkeypatch.setattr(os, "fsync", failing_with(code))
    for _ in range(2):
        with filesystem.exclusive_lock(Path("lock")), filesystem.exclusive_lock(Path("lock")):
            filesystem.sync(Path("lock"))
            filesystem.sync(Path())
    lost = [message.split(" cannot ")[1].split(" (")[0] for message in caplog.messages]
    assert lost == ["lock files", "sync files", "sync folders"]


@pytest.mark.parametrize("code", [errno.EIO, errno.ENOSPC, errno.EDQUOT])
def test_a_real_failure_is_not_taken_for_a_missing_feature(monkeypatch, code):
    monkeypatch.setattr(os, "fsync", failing_with(code))
    with pytest.raises(OSError, match=os.strerror(code)):
        filesystem.sync(Path())


@pytest.mark.slow
def test_training_goes_on_where_the_kernel_refuses_locks_and_syncs(tiny, tmp_path):
    if not shutil.which("strace"):
        pytest.skip("this test needs strace")
    faults = (
        "-o calls -e trace=flock,fsync -e inject=flock:error=ENOLCK -e inject=fsync:error=EINVAL"
    )
    flags = [*tiny, "--logdir=run", "--cache_dir=cache", "--num_steps=3", "--checkpoint_every=1"]
    stderr = execute(["strace", *faults.split(), *command_line("train", *flags)]).stderr
    assert [line.split(" cannot ")[1][:10] for line in stderr.splitlines()] == [
        "lock files",
        "sync files",
        "sync folde",
    ]
    assert saved_steps(tmp_path / "run") == [0, 1, 2]
