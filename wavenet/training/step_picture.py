"""The picture of a traced step: its timeline, its summary in words, and its graph's colours."""

from __future__ import annotations

import itertools
import re
import statistics
import time
from collections import defaultdict
from typing import Any, Iterable, Iterator, Sequence

from wavenet.system.console import aligned, format_bytes
from wavenet.system.tf_compat import tf
from wavenet.system.timeline import Span, Timeline
from wavenet.training.tracing import (
    AVERAGING,
    READER_WAIT,
    STEP_ROW,
    TOWERS,
    UPDATE,
    StepTrace,
    TracedRun,
)

# Such as tower_0/gradients/tower_0/dilated_stack/layer3/MatMul_grad/MatMul.
_SCOPES = re.compile(
    r"tower_\d+/(?P<backward>gradients(?:_\d+)?/(?:tower_\d+/)?)?"
    r"(?:(?P<part>[a-z_]*[a-z])(?:_\d+)?/(?:(?P<layer>layer\d+)/)?)?"
)
_TRANSFER = re.compile(r"^_SOURCE| = _(Host)?(Send|Recv)\(")
_DIRECTIONS = ("forward", "backward")
_HEAD = "postprocessing"
_KERNELS = "/stream:all"  # With CUPTI, a device of this name has the times of a GPU's own work.
_SHORTEST_OP = 5e-6  # Seconds. The ops that only pass shapes and constants take less.
_SLOWEST_SHOWN = 3
_PHASES = {
    READER_WAIT: "waiting for data",
    TOWERS: "towers",
    AVERAGING: "averaging gradients",
    UPDATE: "update",
}
_IN_USE = "memory in use"
_HELD = "memory held by the process"


class StepPicture:
    def __init__(self, trace: StepTrace, reads: Iterable[Span], threads: Iterable[str]) -> None:
        """`reads` are the latest spans of the reader's `threads`. Some may not have ended yet."""
        self._trace = trace
        self._start, self._end = trace.phases[0].start, trace.phases[-1].end
        self._clock_offset = time.perf_counter() - time.time()  # TensorFlow uses the time of day.
        reads = [
            each._replace(start=max(each.start, self._start), end=min(each.end, self._end))
            for each in reads
            if each.end > self._start and each.start < self._end
        ]
        idle = set(threads) - {each.row for each in reads}
        self._reads = sorted([*reads, *(Span(row, "idle", self._start, self._end) for row in idle)])
        pieces = [run for run in trace.runs if run.span.row != STEP_ROW]
        pieces.sort(key=lambda run: (len(run.span.row), run.span.row, run.span.start))
        self._pieces = [run.span for run in pieces]
        self._parts = [part for run in pieces for part in self._parts_of(run)]

    def timeline(self, title: str) -> Timeline:
        directions = _joined(part._replace(name=part.details["pass"]) for part in self._parts)
        spans = [*self._trace.phases, *self._reads, *self._pieces, *directions, *self._parts]
        spans += self._tails()
        # A row's later pieces have the same ops as its first, and would only make the file large.
        firsts = {piece.row: piece for piece in reversed(self._pieces)}.values()
        runs = [run for run in self._trace.runs if run.span.row == STEP_ROW or run.span in firsts]
        ops = [op for run in runs for op in self._ops(run)]
        groups = {title: spans, "TensorFlow's ops": _in_free_rows(ops)}
        return Timeline(groups, self._memory(), self._start)

    def summary(self) -> list[str]:
        """Return a line for each question that the timeline answers."""
        seconds = self._end - self._start
        phases = [
            f"{words} {_milliseconds(own)} ({own / seconds:.0%})"
            for words, own in zip(_PHASES.values(), map(self._trace.seconds, _PHASES))
        ]
        rows = [["Phases", ", ".join(phases)]]
        towers = _mean_seconds(self._pieces)
        if len(towers) > 1:
            rows.append(["Towers", _listed(towers, towers)])

        parts = _mean_seconds(self._parts)
        slowest = sorted(parts, key=parts.__getitem__, reverse=True)
        layers = [name for name in slowest if name.startswith("layer")]
        if layers:
            median = _milliseconds(statistics.median(parts[name] for name in layers))
            rows.append(
                ["Slowest layers", f"{_listed(layers[:_SLOWEST_SHOWN], parts)} (median {median})"]
            )
        others = [name for name in slowest if name not in layers][:_SLOWEST_SHOWN]
        if others:
            rows.append(["Other parts", _listed(others, parts)])
        return aligned([*rows, ["Memory", self._describe_memory()]])

    @property
    def timed_only_launches(self) -> bool:
        """Whether the parts of a GPU's tower show when work was launched, and not when it ran."""
        devices = [each for run in self._trace.runs for each in run.step_stats.dev_stats]
        return any("GPU" in each.device for each in devices) and not _with_kernels(devices)

    def graph_colours(self) -> Any:
        """Return run metadata in which the time of each scope is the sum of its ops' times.

        TensorBoard times a scope from its first op's start to its last one's end, and colours one
        device at a time. So the ops are laid end to end, scope by scope, on a single device.
        """
        microseconds: dict[str, int] = defaultdict(int)
        nodes = {}
        for run in self._trace.runs:
            for _, node in _nodes(run.step_stats.dev_stats):
                microseconds[node.node_name] += node.all_end_rel_micros
                nodes[node.node_name] = node
        metadata = tf.RunMetadata()
        shown = metadata.step_stats.dev_stats.add(device="/device:ALL:0").node_stats
        start = 1
        for name in sorted(nodes):
            length = microseconds[name]
            sizes = {"memory": nodes[name].memory, "output": nodes[name].output}
            shown.add(node_name=name, all_start_micros=start, all_end_rel_micros=length, **sizes)
            start += length
        return metadata

    def _ops(self, run: TracedRun, kernels: bool = False) -> Iterator[Span]:
        """Yield each op's span. With `kernels`, a GPU's own times replace the host's."""
        devices = run.step_stats.dev_stats
        for device, node in _nodes((kernels and _with_kernels(devices)) or devices):
            start = node.all_start_micros / 1e6 + self._clock_offset
            kind = node.timeline_label.partition(" = ")[2].partition("(")[0] or node.node_name
            details = {"name": node.node_name, "device": device}
            yield Span(run.span.row, kind, start, start + node.all_end_rel_micros / 1e6, details)

    def _parts_of(self, run: TracedRun) -> list[Span]:
        """Return the spans of a piece's layers and other parts, in each direction."""
        row, spans = run.span.row, []
        for op in self._ops(run, kernels=True):
            scopes = _SCOPES.match(op.details["name"])
            is_fused_stack = run.layer_times is not None and op.name == "PyFunc"
            is_fused_stack &= scopes is not None and scopes["part"] == "dilated_stack"
            if scopes and op.seconds >= _SHORTEST_OP and not is_fused_stack:
                is_backward = scopes["backward"] or scopes["part"] == "accumulate"
                details = {"pass": _DIRECTIONS[bool(is_backward)]}
                name = scopes["layer"] or scopes["part"] or "other"
                name = "compiled tower" if op.name.endswith("PartitionedCall") else name
                spans.append(Span(row, name, op.start, op.end, details))
        if run.layer_times is not None:
            for direction, times in zip(_DIRECTIONS, run.layer_times + self._clock_offset):
                for index, (start, end) in enumerate(times.tolist()):
                    spans.append(Span(row, f"layer{index}", start, end, {"pass": direction}))

        # The gradient's shapes and transposes may be computed early, amid the forward pass.
        forward = {"pass": _DIRECTIONS[0]}
        outputs = [each.end for each in spans if (each.name, each.details) == (_HEAD, forward)]
        turn = max(outputs, default=0.0)
        spans = [each._replace(details=forward) if each.end <= turn else each for each in spans]
        return _joined(_without_overlaps(spans, run.span))

    def _tails(self) -> Iterator[Span]:
        """After a piece's last op, its tower waits for the GPU, or for the tracing itself."""
        for run in self._trace.runs:
            ops = list(self._ops(run))
            is_on_gpu = any("GPU" in op.details["device"] for op in ops)
            last = max((op.end for op in ops), default=run.span.end)
            if last < run.span.end:
                name = "waiting for the GPU" if is_on_gpu else "collecting the trace"
                yield Span(run.span.row, name, last, run.span.end)

    def _memory(self) -> dict[str, list[tuple[float, int]]]:
        samples = sorted(each for each in self._trace.memory if each.time < self._end)
        charts = {
            _IN_USE: [(each.time, each.allocated) for each in samples if each.allocated],
            _HELD: [(each.time, each.resident) for each in samples],
        }
        for run in self._trace.runs:
            for device, node in _nodes(run.step_stats.dev_stats):
                for each in node.memory:
                    if each.allocator_name.startswith("GPU") and each.allocator_bytes_in_use:
                        moment = node.all_start_micros / 1e6 + self._clock_offset
                        point = (moment, each.allocator_bytes_in_use)
                        charts.setdefault(f"{_IN_USE} on {device}", []).append(point)
        return {
            name: sorted((max(moment, self._start), size) for moment, size in points)
            for name, points in charts.items()
            if points
        }

    def _describe_memory(self) -> str:
        charts = self._memory()
        held = format_bytes(max(size for _, size in charts.pop(_HELD)))
        peaks = []
        for name, points in charts.items():
            moment, size = max(points, key=lambda point: point[1])
            place = name[len(_IN_USE) :]
            peaks.append(f"at most {format_bytes(size)} in use{place}, during {self._at(moment)}")
        return "; ".join([*peaks, f"the process holds {held} with its libraries"])

    def _at(self, moment: float) -> str:
        """Name the part of a tower, or else the phase, that was running then."""
        for part in self._parts:
            if part.start <= moment <= part.end:
                return f"the {part.details['pass']} pass of {part.name}"
        phases = [phase.name for phase in self._trace.phases if phase.start <= moment]
        return f"the phase '{phases[-1]}'"


def _with_kernels(devices: Iterable[Any]) -> list[Any]:
    return [each for each in devices if each.device.endswith(_KERNELS) and each.node_stats]


def _nodes(devices: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    """Yield each op with its device, such as CPU:0. Waiting for another device is left out."""
    for device in devices:
        if device.device.startswith("/job:") or device.device.endswith(_KERNELS):
            for node in device.node_stats:
                if not _TRANSFER.search(f"{node.node_name} {node.timeline_label}"):
                    yield device.device.rpartition("device:")[2], node


def _in_free_rows(ops: Iterable[Span]) -> list[Span]:
    """Give the ops that ran side by side further rows, as the spans of one row cannot overlap."""
    busy_until: dict[str, float] = defaultdict(float)
    placed = []
    for op in sorted(ops, key=lambda op: op.start):
        rows = (f"{op.row}: ops {number}" for number in itertools.count(1))
        row = next(row for row in rows if busy_until[row] <= op.start)
        busy_until[row] = op.end
        placed.append(op._replace(row=row))
    return sorted(placed, key=lambda op: op.row)


def _without_overlaps(spans: Iterable[Span], piece: Span) -> Iterator[Span]:
    """Where ops ran side by side, give the time to the one that began first."""
    free_from = piece.start
    for span in sorted(spans, key=lambda span: span.start):
        start, end = max(span.start, free_from), min(span.end, piece.end)
        if end > start:
            free_from = end
            yield span._replace(start=start, end=end)


def _joined(spans: Iterable[Span]) -> list[Span]:
    """Make one span of each series that has the same row, name and details."""
    joined: list[Span] = []
    for span in spans:
        if joined and (joined[-1][:2], joined[-1].details) == (span[:2], span.details):
            span = span._replace(start=joined.pop().start)
        joined.append(span)
    return joined


def _mean_seconds(spans: Iterable[Span]) -> dict[str, float]:
    """Return each name's time in a row, as a mean over the rows that have that name."""
    by_row: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for span in spans:
        by_row[span.name][span.row] += span.seconds
    return {name: statistics.mean(rows.values()) for name, rows in by_row.items()}


def _listed(names: Iterable[str], seconds: dict[str, float]) -> str:
    return ", ".join(f"{name} {_milliseconds(seconds[name])}" for name in names)


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{2 if seconds < 0.001 else 1}f} ms"
