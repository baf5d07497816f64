"""Two hosts on this machine. Each has its own name, network and disk, and one cable joins them."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from tests.helpers import ROOT, execute, read_until, started, unshared

ADDRESSES = ("10.77.0.1", "10.77.0.2")  # Only the two namespaces can reach these.
_APART = ["--net", "--mount", "--uts", "--ipc"]
# MPI looks for network cards under /sys.
_BOOT = """
set -e
mount --bind "$1" "$2"
mount -t sysfs sysfs /sys
hostname "$3"
ip link set lo up
echo up
exec cat
"""


class Hosts:
    """On each host, `mount` is that host's own folder of `disks`. Its cache is there too."""

    def __init__(self, folder, cleanup):
        self.mount = folder / "disk"
        self.disks = [folder / "disk0", folder / "disk1"]
        self._folder = folder
        self._holders = []
        for each in (self.mount, *self.disks):
            each.mkdir(parents=True)
        for index, disk in enumerate(self.disks):
            start = [*self.on(0), "unshare"] if index else unshared("--net")
            words = [*start, *_APART, "sh", "-c", _BOOT, "-", disk, self.mount, ADDRESSES[index]]
            self._holders.append(cleanup.enter_context(started(words, stdin=subprocess.PIPE)))
            read_until(self._holders[index], "up")
            cleanup.callback(self.kill, index)
        self._run(0, f"ip link add cable type veth peer name cable netns {self._holders[1].pid}")
        for index, address in enumerate(ADDRESSES):
            self._run(index, f"ip address add {address}/24 dev cable")
        self.set_link("up")

    def on(self, host):
        """The start of a command that runs on that host."""
        user = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
        return ["nsenter", f"--target={self._holders[host].pid}", *user, *_APART]

    def mpiexec(self, *words):
        """The command that runs one worker on each host, with a stand-in for ssh."""
        remote = self._folder / "remote"
        enter = " ".join(map(shlex.quote, self.on(1)))
        remote.write_text(f'#!/bin/sh\nshift\nexec {enter} sh -c "$*"\n')
        remote.chmod(0o755)
        # Else MPI finds that the hosts share a kernel, and takes a short cut through its memory.
        settings = [
            "UCX_TLS=self,tcp",
            f"WAVENET_CACHE_DIR={self.mount}/cache",
            f"PYTHONPATH={ROOT}",
        ]
        launcher = [Path(sys.executable).with_name("mpiexec"), "-hosts", ",".join(ADDRESSES)]
        launcher += ["-launcher", "rsh", "-launcher-exec", remote, "-wdir", self.mount, "-n", 2]
        return [*self.on(0), "env", *settings, *launcher, *words]

    def set_link(self, state):
        for host in (0, 1):
            self._run(host, f"ip link set cable {state}")

    def limit_rate(self, gigabits):
        for host in (0, 1):
            shaper = f"tbf rate {gigabits}gbit burst 128k latency 100ms"
            self._run(host, f"tc qdisc replace dev cable root {shaper}")

    def bytes_received(self):
        (cable,) = json.loads(self._run(0, "ip -json -stats link show cable"))
        return cable["stats64"]["rx"]["bytes"]

    def processes(self, host):
        """Return all that runs on a host, but for the process that keeps it in being."""
        holder = psutil.Process(self._holders[host].pid)
        network = _network_of(holder)
        assert network not in (None, _network_of(psutil.Process()))
        others = set(psutil.process_iter()) - {holder}
        return [each for each in others if _network_of(each) == network]

    def kill(self, host):
        for each in self.processes(host):
            with suppress(psutil.NoSuchProcess):
                each.kill()

    def _run(self, host, command):
        return execute([*self.on(host), *command.split()]).stdout


def _network_of(process):
    with suppress(OSError):  # It has ended, or is another user's.
        return os.readlink(f"/proc/{process.pid}/ns/net")


@contextmanager
def two_hosts(folder):
    with ExitStack() as cleanup:
        yield Hosts(folder, cleanup)
