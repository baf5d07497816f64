"""Real file systems that fill up or turn read-only, in a mount namespace of their own."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import wavenet
from tests.helpers import command_line, execute, only_error, read_until, started, unshared

pytestmark = pytest.mark.slow


@pytest.fixture
def disk(tmp_path):
    """The words that enter the namespace, where `disk` is small, and its path from outside."""
    if not all(map(shutil.which, ("unshare", "nsenter"))):
        pytest.skip("disk tests need unshare and nsenter")
    (tmp_path / "disk").mkdir()
    script = "mount -t tmpfs -o size=4m tmpfs disk && echo up && exec cat"
    unshare = unshared("--mount")
    with started([*unshare, "sh", "-c", script], stdin=subprocess.PIPE) as holder:
        if holder.stdout.readline() != "up\n":
            pytest.skip(f"cannot mount a file system: {holder.stderr.read()}")
        enter = ["nsenter", f"--target={holder.pid}", "--mount", "--wd", "--preserve-credentials"]
        yield [*enter, *unshare[2:3]], Path(f"/proc/{holder.pid}/cwd/disk")


@pytest.mark.drill
def test_a_full_then_read_only_disk_stops_the_run_clearly_and_it_resumes(tiny, disk):
    enter, outside = disk
    words = [*enter, *command_line("train", *tiny, "--logdir=disk/run", "--checkpoint_every=5")]
    with started(words) as process:
        read_until(process, "step 11 ")
        while process.poll() is None:  # Pruning frees a little, so keep filling.
            subprocess.run(f"cat /dev/zero >> {outside}/filler", shell=True, capture_output=True)
            process.stdout.readline()
        assert process.returncode == 1 and "free space" in only_error(process.stderr.read())
    assert "free space" in only_error(execute(words, code=1).stderr)

    (outside / "filler").unlink()
    execute([*enter, "mount", "-o", "remount,ro", "disk"])
    assert "is read-only" in only_error(execute(words, code=2).stderr)
    assert len(wavenet.load(shutil.copytree(outside / "run", "copy")).generate(5)) == 5
    execute([*enter, "mount", "-o", "remount,rw", "disk"])
    result = execute([*words, "--time_limit=1s"])
    assert re.search(r"Resuming from .* at step \d\d", result.stdout) and result.stderr == ""


@pytest.mark.drill
def test_a_checkpoint_is_synced_before_it_is_announced_or_another_pruned(tiny):
    if not shutil.which("strace"):
        pytest.skip("this test needs strace")
    trace = ["strace", "-y", "-o", "calls", "-e", "trace=fsync,write,/^rename,/^unlink"]
    flags = [*tiny, "--logdir=run", "--num_steps=2", "--max_checkpoints=1"]
    execute([*trace, *command_line("train", *flags)])
    calls = Path("calls").read_text()
    order = [
        r"fsync.*\.saving/model.ckpt-1.index",
        r"fsync.*\.saving/model.ckpt-1.data",
        r"rename.*/run/model.ckpt-1.data",
        r"rename.*/run/model.ckpt-1.index.*\nfsync.*/run>",
        r"unlink.*/run/model.ckpt-0.index",
    ]
    places = [re.search(pattern, calls).start() for pattern in order]
    assert places == sorted(places) and places[-2] < calls.rindex('"Saved ')
