"""Tracing one step, and saying where its time went."""

from __future__ import annotations

import re
import threading
from collections import defaultdict
from typing import Any

from wavenet.runtime.tf_compat import tf

_TOWER_OP = re.compile(r"tower_\d+/(gradients(?:_flat)?/)?(?:tower_\d+/)?(\w+)")


class StepTrace:
    """Stands in for a session, and collects the metadata of whatever runs through it."""

    def __init__(self, sess: Any) -> None:
        self.metadata = tf.RunMetadata()
        self._sess = sess
        self._one_at_a_time = threading.Lock()  # TensorFlow allows a single tracer.

    def run(self, fetches: Any, feed: Any = None) -> Any:
        options, metadata = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), tf.RunMetadata()
        with self._one_at_a_time:
            result = self._sess.run(fetches, feed, options, metadata)
            devices = self.metadata.step_stats.dev_stats
            for stats in metadata.step_stats.dev_stats:
                same = next((known for known in devices if known.device == stats.device), None)
                (devices.add() if same is None else same).MergeFrom(stats)
        return result

    def _op_seconds(self) -> list[tuple[str, float]]:
        devices = list(self.metadata.step_stats.dev_stats)
        # On a GPU, the device's own row only times the launches.
        kernels = [device for device in devices if device.device.endswith("/stream:all")]
        return [
            (node.node_name, node.all_end_rel_micros / 1e6)
            for device in kernels or [d for d in devices if d.device.startswith("/job:")]
            for node in device.node_stats
        ]

    def report(self, data_seconds: float, piece_seconds: float) -> tuple[str, str]:
        """Time by phase and by scope. The pieces' wall time is divided as the traced ones'."""
        passes: dict[str, float] = defaultdict(float)
        scopes: dict[str, float] = defaultdict(float)
        for name, seconds in self._op_seconds():
            match = _TOWER_OP.match(name)
            if match:
                direction = "backward" if match.group(1) else "forward"
                passes[direction] += seconds
                scopes[f"{match.group(2)} {direction}"] += seconds
            elif name.startswith("optimizer/"):
                passes["optimiser"] += seconds
        traced = passes["forward"] + passes["backward"] or 1.0
        times = {
            "data": data_seconds,
            "forward": piece_seconds * passes["forward"] / traced,
            "backward": piece_seconds * passes["backward"] / traced,
            "optimiser": passes["optimiser"],
        }
        total = sum(times.values())
        costliest = sorted(scopes, key=scopes.__getitem__, reverse=True)[:5]
        return (
            ", ".join(f"{phase} {s:.3f} s ({s / total:.0%})" for phase, s in times.items()),
            ", ".join(f"{scope} {scopes[scope] / traced:.0%}" for scope in costliest),
        )
