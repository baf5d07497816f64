"""Training on several machines: `TF_CONFIG`, and sums over the workers.

Only the sums go through TensorFlow's server. Each worker computes in its own local session.
"""

from __future__ import annotations

import json
import logging
import math
import re
import threading
import time
from concurrent.futures import Future, TimeoutError
from dataclasses import dataclass
from typing import Any, Mapping

import numpy as np

from wavenet.errors import InputError, WaveNetError
from wavenet.runtime.progress import explained_if_slow

log = logging.getLogger(__name__)

_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


@dataclass(frozen=True)
class Membership:
    addresses: tuple[str, ...]  # The chief's is first.
    rank: int


def read_membership(environment: Mapping[str, str]) -> Membership | None:
    """None, unless `TF_CONFIG` names two workers or more."""

    def invalid(problem: str) -> InputError:
        return InputError(f"TF_CONFIG {problem}. It should look like {_EXAMPLE}")

    try:
        config = json.loads(environment.get("TF_CONFIG", "").strip() or "{}")
        if not config.get("cluster"):
            return None
        jobs = {name: list(tasks) for name, tasks in config["cluster"].items()}
        job = config["task"]["type"]
        index = config["task"]["index"]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise invalid(f"cannot be read ({error!r})") from error
    chiefs = jobs.pop("chief", [])
    workers = jobs.pop("worker", [])
    if jobs or len(chiefs) > 1:
        raise invalid("may list only workers and one chief: all-reduce needs no other job")
    own_job = {"chief": chiefs, "worker": workers}.get(str(job), [])
    if type(index) is not int or not 0 <= index < len(own_job):
        raise invalid(f"names the task {job!r} {index!r}, which is not in its cluster")
    addresses = (*chiefs, *workers)
    for address in addresses:
        if not _is_address(address) or addresses.count(address) > 1:
            raise invalid(f"needs a different host:port for each task, but has {address!r}")
    if len(addresses) == 1:
        return None
    return Membership(addresses, rank=addresses.index(own_job[index]))


def _is_address(address: object) -> bool:
    match = re.fullmatch(r"\S+:([0-9]{1,5})", address) if isinstance(address, str) else None
    return match is not None and 0 < int(match.group(1)) < 65_536


class Cluster:
    """A cluster of one. All workers must call the same methods in the same order."""

    rank = 0
    size = 1

    @property
    def is_chief(self) -> bool:
        return self.rank == 0

    def sum(self, values: np.ndarray) -> np.ndarray:
        """The sum of the workers' float32 or float64 vectors. Every worker gets the same bits."""
        return values

    def leave(self) -> None:
        """Call before the process exits."""

    def any(self, condition: bool) -> bool:
        return bool(self.sum(np.array([float(condition)]))[0])

    def from_chief(self, values: np.ndarray) -> np.ndarray:
        # Adding -0.0, unlike 0.0, changes no bit of any number.
        return self.sum(values if self.is_chief else np.full_like(values, -0.0))

    def gather(self, value: Any) -> list[Any]:
        """Each worker's value. Workers can only add, so each fills its own stretch of zeros."""
        own_bytes = np.frombuffer(json.dumps(value).encode(), np.uint8)
        lengths = np.zeros(self.size)
        lengths[self.rank] = len(own_bytes)
        ends = np.cumsum(self.sum(lengths)).astype(int)
        everyones = np.zeros(ends[-1], np.float32)
        everyones[ends[self.rank] - len(own_bytes) : ends[self.rank]] = own_bytes
        parts = np.split(self.sum(everyones).astype(np.uint8), ends[:-1])
        return [json.loads(part.tobytes()) for part in parts]


class _CollectiveCluster(Cluster):
    def __init__(self, membership: Membership, timeout: float) -> None:
        from wavenet.runtime.tf_compat import all_reduce, tf

        self.rank = membership.rank
        self.size = len(membership.addresses)
        self._addresses = membership.addresses
        self._timeout = timeout
        self._instances: dict[tuple[str, int], int] = {}
        self._has_met = False
        task = f"/job:worker/replica:0/task:{self.rank}"
        with tf.Graph().as_default() as graph, tf.device(f"{task}/device:CPU:0"):
            self._instance = tf.placeholder(tf.int32, [])
            self._inputs = {kind: tf.placeholder(kind, [None]) for kind in ("float32", "float64")}
            self._sums = {
                kind: all_reduce(values, self.size, self._instance)
                for kind, values in self._inputs.items()
            }
        # The first session of a process sizes the thread pool of all, so match the trainer's.
        config = tf.ConfigProto(device_count={"GPU": 0}, intra_op_parallelism_threads=1)
        config.experimental.collective_group_leader = "/job:worker/replica:0/task:0"
        config.device_filters.append(task)
        try:
            self._server = tf.distribute.Server(
                {"worker": list(self._addresses)}, "worker", self.rank, config=config
            )
        except tf.errors.OpError as error:
            raise InputError(
                f"cannot listen at {self._addresses[self.rank]}. If the port is in use, stop "
                "what holds it, or choose another in TF_CONFIG."
            ) from error
        self._session = tf.Session(self._server.target, graph, config)

    def sum(self, values: np.ndarray) -> np.ndarray:
        kind = values.dtype.name
        instance = self._instances.setdefault((kind, len(values)), len(self._instances) + 1)
        feed = {self._inputs[kind]: values, self._instance: instance}
        result: Future[np.ndarray] = Future()

        def reduce() -> None:
            try:
                result.set_result(self._session.run(self._sums[kind], feed))
            except Exception as error:
                result.set_exception(error)

        # On a thread, so that neither the deadline nor a signal depends on the call returning.
        threading.Thread(target=reduce, daemon=True).start()
        try:
            with explained_if_slow("waiting for the other workers"):
                total = result.result(min(self._timeout or math.inf, threading.TIMEOUT_MAX))
        except Exception as error:
            raise WaveNetError(self._describe_loss(isinstance(error, TimeoutError))) from error
        self._has_met = True
        return total

    def _describe_loss(self, timed_out: bool) -> str:
        others = ", ".join(a for rank, a in enumerate(self._addresses) if rank != self.rank)
        what = "has died or frozen" if self._has_met else "has not started, or cannot be reached"
        sign = f"no answer in {self._timeout:g} s" if timed_out else "the connection failed"
        return (
            f"a worker {what} ({sign}; the others are {others}). Run the same commands again to "
            "resume, with a longer --cluster_timeout if it was only slow."
        )

    def leave(self) -> None:
        # Another worker may still be fetching this one's share of the last sum. No sum is made
        # here, as one that has failed on its own would be taken for a step's by the others.
        time.sleep(1)


def join_cluster(membership: Membership | None, timeout: float) -> Cluster:
    """Opens a port only if there is a `membership`."""
    if membership is None:
        return Cluster()
    cluster = _CollectiveCluster(membership, timeout)
    role = "the chief, which writes the run" if cluster.is_chief else "which writes nothing"
    log.info(f"Worker {cluster.rank} of {cluster.size}, {role}; waiting for the others")
    return cluster
