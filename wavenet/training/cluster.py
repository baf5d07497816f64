"""Training in several processes, which `mpiexec` or `srun` has started: sums over MPI."""

from __future__ import annotations

import atexit
import ctypes
import functools
import json
import math
import os
import queue
import signal
import socket
import sys
import threading
import time
from concurrent.futures import Future, TimeoutError
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator, Mapping

import numpy as np
import psutil

from wavenet.errors import InputError, WaveNetError
from wavenet.system import machine
from wavenet.system.arrays import pad_time
from wavenet.system.console import explained_if_slow

# The first that is set counts, as launchers nest: a Slurm shell may have PMI_SIZE, and mpiexec may
# start its helpers with srun. A batch script has SLURM_NTASKS too, but only srun sets the step's.
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
_SIGNS_OF_A_LAUNCHER = ("PMI_RANK", "PMI_PORT", "PMIX_RANK")  # Some do not tell the size.
# On one machine, shared memory is enough. For UCX, Open MPI and libfabric, in that order.
_WITHOUT_A_NETWORK = {
    "UCX_TLS": "self,sm",
    "OMPI_MCA_btl": "^tcp",
    "FI_TCP_IFACE": "lo",
    "FI_SOCKETS_IFACE": "lo",
}
_TRAINING = -1  # In a roll call. A worker that is leaving answers with its exit code.
# MPI's own waits spin, on a core that a peer may need. Data only moves while it is polled.
_ROLL_CALL_NAP = 2e-3
_TRANSFER_NAP = 1e-5
_ABORT_SECONDS = 2


class Cluster:
    """A cluster of one. All workers must call the same methods in the same order."""

    rank = 0
    size = 1
    timeout = 0.0  # The longest wait for the others, in seconds. 0 is for ever.
    place = 0  # Among the workers that see the same GPUs.

    @property
    def is_chief(self) -> bool:
        return self.rank == 0

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Add up the workers' float32 or float64 vectors. Every worker gets the same bits."""
        return values

    def any(self, condition: bool) -> bool:
        return bool(self.sum(np.array([float(condition)]))[0])

    def from_chief(self, values: np.ndarray) -> np.ndarray:
        # Adding -0.0, unlike 0.0, changes no bit of any number.
        return self.sum(values if self.is_chief else np.full_like(values, -0.0))

    def gather(self, value: Any) -> list[Any]:
        """Return each worker's value. They can only add, so each fills a stretch of zeros."""
        own_bytes = np.frombuffer(json.dumps(value).encode(), np.uint8)
        lengths = np.zeros(self.size)
        lengths[self.rank] = len(own_bytes)
        ends = np.cumsum(self.sum(lengths)).astype(int)
        everyones = np.zeros(ends[-1], np.float32)
        everyones[ends[self.rank] - len(own_bytes) : ends[self.rank]] = own_bytes
        parts = np.split(self.sum(everyones).astype(np.uint8), ends[:-1])
        return [json.loads(part.tobytes()) for part in parts]


class _MpiCluster(Cluster):
    """Each sum starts with a roll call, so a worker can leave at any time and strand nobody.

    MPI runs on a thread of its own. Neither a deadline nor a signal then depends on a call
    returning, and a signal leaves no sum half made.
    """

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._mpi = _import_mpi()
        self._world = self._mpi.COMM_WORLD
        self._has_met = False
        self._is_lost = False

    def join(self, launched: int | None) -> None:
        if not self._mpi.Is_initialized():
            self._in_time(self._initialise)
            atexit.register(lambda: _on_mpi_thread(self._mpi.Finalize).result())
        self.rank = self._world.Get_rank()
        self.size = self._world.Get_size()
        if launched not in (None, self.size):
            raise InputError(
                f"the launcher started {launched} processes, but MPI sees {self.size}. Use the "
                "mpiexec of the library that mpi4py loads, or give srun --mpi=pmi2 or --mpi=pmix. "
                + _how_to_train_alone()
            )
        own = [socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES"), machine.own_cores()]
        everyone = self.gather(own)
        self._has_met = True
        self.place = sum(other[:2] == own[:2] for other in everyone[: self.rank])
        machine.share_among([cores for host, _, cores in everyone if host == own[0]])

    def sum(self, values: np.ndarray) -> np.ndarray:
        def add_up() -> np.ndarray:
            answers = self._roll_call(_TRAINING)
            if answers.max() != _TRAINING:
                error = WaveNetError(f"worker {answers.argmax()} has failed, or was told to stop.")
                error.exit_code = int(answers.max()) or 1  # A launcher merges the workers' codes.
                raise error
            # Each adds up one stretch for all. `Allreduce` may round differently for each worker.
            total = pad_time(values, 0, -len(values) % self.size)
            stretch = np.empty(len(total) // self.size, total.dtype)
            _wait(self._world.Ireduce_scatter_block(total, stretch), _TRANSFER_NAP)
            _wait(self._world.Iallgather(stretch, total), _TRANSFER_NAP)
            return total[: len(values)]

        return self._in_time(add_up)

    def leave(self, exit_code: int) -> None:
        """Wait until all are leaving: once one process fails, a launcher kills the saving chief."""

        def answer() -> None:
            while self._roll_call(exit_code).min() == _TRAINING:
                pass

        machine.share_among([])
        if self._mpi.Is_initialized() and not self._is_lost:
            self._in_time(answer)

    def _initialise(self) -> None:
        # This waits for all workers, and mpi4py's own call would hold the GIL meanwhile.
        start = ctypes.CDLL(self._mpi.__file__).MPI_Init_thread
        start(None, None, self._mpi.THREAD_MULTIPLE, ctypes.byref(ctypes.c_int()))
        self._world.Set_errhandler(self._mpi.ERRORS_RETURN)

    def _roll_call(self, answer: int) -> np.ndarray:
        own = np.array([answer], np.int32)
        answers = np.empty(self._world.Get_size(), np.int32)
        _wait(self._world.Iallgather(own, answers), _ROLL_CALL_NAP)
        return answers

    def _in_time(self, work: Callable[[], Any]) -> Any:
        # The chief gives up first, so that it has saved before any exit ends the job.
        seconds = (self.timeout or math.inf) * (1 if self.is_chief else 2)
        try:
            with explained_if_slow("waiting for the other workers"):
                return _on_mpi_thread(work).result(min(seconds, threading.TIMEOUT_MAX))
        except (TimeoutError, self._mpi.Exception) as error:
            self._is_lost = True
            atexit.register(self._abort)  # Finalising would wait for the lost one.
            what = "died or frozen" if self._has_met else "not started"
            raise WaveNetError(
                f"a worker has {what}, or cannot be reached "
                f"({str(error) or f'no answer in {seconds:g} s'}). Run the same command again to "
                "resume, with a longer --cluster_timeout if the worker was only slow."
            ) from error

    def _abort(self) -> None:
        if self._has_met:
            # MPI waits for the launcher, for ever if the network is down. The alarm ends that.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(_ABORT_SECONDS)
            self._world.Abort(1)
        os._exit(1)


def _wait(request: Any, longest_nap: float) -> None:
    started = time.monotonic()
    while not request.Test():
        time.sleep(min((time.monotonic() - started) / 20, longest_nap))


@functools.lru_cache(maxsize=None)
def _mpi_thread() -> queue.SimpleQueue:
    """Start MPI's thread, and return its queue. An executor's, if stuck, would block the exit."""
    jobs: queue.SimpleQueue = queue.SimpleQueue()

    def serve() -> None:
        for work, future in iter(jobs.get, None):
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=serve, daemon=True).start()
    return jobs


def _on_mpi_thread(work: Callable[[], Any]) -> Future:
    future: Future = Future()
    _mpi_thread().put((work, future))
    return future


def _import_mpi() -> Any:
    os.environ.setdefault("UCX_DEBUG_SIGNO", "0")  # Else it takes SIGHUP for itself.
    if sys.platform == "linux" and _is_one_machine(os.environ):
        _stay_off_the_network()
    try:
        import mpi4py

        mpi4py.rc.initialize = False  # It would wait for the others with no deadline.
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"a launcher started several processes, but they cannot load MPI ({cause}). Run "
            '`pip install ".[cluster]"` in the checkout, and `pip install mpich` if this machine '
            f"has no MPI. {_how_to_train_alone()}"
        ) from error
    return MPI


def _how_to_train_alone() -> str:
    name = _SIZES[0] if _SIZES[0] in os.environ else "PMI_SIZE"
    return f"To train alone in each process, set {name}=1."


def _stay_off_the_network() -> None:
    for name, value in _WITHOUT_A_NETWORK.items():
        os.environ.setdefault(name, value)
    # MPICH's mpiexec listens on every interface, with no setting against it. We inherit its socket.
    with suppress(OSError, psutil.Error):
        own = psutil.Process()
        launchers = [parent for parent in own.parents() if parent.name().startswith("mpi")]
        addresses = {each.laddr for parent in launchers for each in parent.net_connections()}
        for each in own.net_connections():
            if each.status == psutil.CONN_LISTEN and each.laddr in addresses:
                with socket.socket(fileno=each.fd) as inherited:
                    inherited.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")


def _is_one_machine(environment: Mapping[str, str]) -> bool:
    for local in ("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE"):
        if local in environment:
            return environment[local] == str(launched_processes(environment))
    is_forked = any(parent.name() == "mpiexec.gforker" for parent in psutil.Process().parents())
    return is_forked or environment.get("SLURM_STEP_NUM_NODES") == "1"


def launched_processes(environment: Mapping[str, str]) -> int | None:
    """Count a launcher's processes: 1 without a launcher, and None if only MPI can tell."""
    # The shell's own launcher has set these two, and srun --mpi=pmix has left them as they were.
    is_stale = environment.get("PMI_SIZE") == "1" and {"PMI_FD", "PMIX_RANK"} <= environment.keys()
    for name in _SIZES:
        if environment.get(name, "").isdecimal() and not (name == "PMI_SIZE" and is_stale):
            return int(environment[name])
    return None if any(name in environment for name in _SIGNS_OF_A_LAUNCHER) else 1


@contextmanager
def joined_cluster(timeout: float) -> Iterator[Cluster]:
    """Join the processes that a launcher started with this one. Alone, MPI is not loaded."""
    launched = launched_processes(os.environ)
    if launched == 1:
        yield Cluster()
        return
    cluster = _MpiCluster(timeout)
    try:
        cluster.join(launched)
        yield cluster
    except BaseException as error:
        is_signal = isinstance(error, KeyboardInterrupt)
        with suppress(WaveNetError):  # The first error is the one to report.
            cluster.leave(128 + signal.SIGTERM if is_signal else getattr(error, "exit_code", 1))
        raise
    cluster.leave(0)
