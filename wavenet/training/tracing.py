"""Tracing one step, and saying where its time went."""

from __future__ import annotations

import re
import threading
from collections import defaultdict
from typing import Any

from wavenet.system.tf_compat import tf

_TOWER_OP = re.compile(
    r"tower_\d+/(?P<backward>gradients/)?(?:tower_\d+/)?(?P<scope>[a-z_]*[a-z]|\w+)"
)
_SCOPES_SHOWN = 5


class StepTrace:
    """Stands in for a session, and collects the metadata of whatever runs through it."""

    def __init__(self, sess: Any) -> None:
        self.metadata = tf.RunMetadata()
        self._sess = sess
        self._one_at_a_time = threading.Lock()  # TensorFlow allows a single tracer.

    def run(self, fetches: Any, feed: Any = None, options: Any = None) -> Any:
        pool = options.inter_op_thread_pool if options else 0
        options = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE, inter_op_thread_pool=pool)
        metadata = tf.RunMetadata()
        with self._one_at_a_time:
            result = self._sess.run(fetches, feed, options, metadata)
            devices = self.metadata.step_stats.dev_stats
            for stats in metadata.step_stats.dev_stats:
                same = next((known for known in devices if known.device == stats.device), None)
                (devices.add() if same is None else same).MergeFrom(stats)
        return result

    def report(self, data_seconds: float, piece_seconds: float, update_seconds: float) -> list[str]:
        """Return lines on the time by phase and by scope.

        The wall time of all pieces is divided in the proportions of the traced ones.
        """
        passes = {"forward": 0.0, "backward": 0.0}
        scopes: dict[str, float] = defaultdict(float)
        for node in (node for row in self._timed_rows() for node in row.node_stats):
            seconds = node.all_end_rel_micros / 1e6
            match = _TOWER_OP.match(node.node_name)
            if match:
                direction = "backward" if match["backward"] else "forward"
                passes[direction] += seconds
                scopes[f"{match['scope']} {direction}"] += seconds

        traced = sum(passes.values()) or 1.0
        phases = {
            "data": data_seconds,
            "forward": piece_seconds * passes["forward"] / traced,
            "backward": piece_seconds * passes["backward"] / traced,
            "optimiser": update_seconds,
        }
        total = sum(phases.values())
        by_phase = [f"{name} {time:.3f} s ({time / total:.0%})" for name, time in phases.items()]
        costliest = sorted(scopes, key=lambda scope: -scopes[scope])[:_SCOPES_SHOWN]
        by_scope = [f"{scope} {scopes[scope] / traced:.0%}" for scope in costliest]
        return [", ".join(by_phase), ", ".join(by_scope)]

    @property
    def timed_only_launches(self) -> bool:
        """Without CUPTI, a GPU's row shows when kernels were launched, not how long they ran."""
        return any("/job:" in row.device and "GPU" in row.device for row in self._timed_rows())

    def _timed_rows(self) -> list[Any]:
        rows = list(self.metadata.step_stats.dev_stats)
        kernels = [row for row in rows if row.device.endswith("/stream:all") and row.node_stats]
        return kernels or [row for row in rows if row.device.startswith("/job:")]
