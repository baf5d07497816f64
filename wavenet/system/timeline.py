"""A timeline of named rows, and its two file formats: Chrome's, and TensorBoard's."""

from __future__ import annotations

import json
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

_MEBIBYTE = 2**20
_COUNTERS_LINE = "_counters_"  # TensorBoard draws the events of this line as a chart.


class Span(NamedTuple):
    """Times are seconds of `time.perf_counter`. The spans of a row nest, or follow each other."""

    row: str
    name: str
    start: float
    end: float
    details: Mapping[str, str] = {}

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Timeline(NamedTuple):
    groups: Mapping[str, Sequence[Span]]  # By their titles. Rows keep their first span's order.
    memory: Mapping[str, Sequence[tuple[float, int]]]  # Each chart's times and bytes.
    start: float

    def as_chrome_trace(self) -> str:
        events: list[dict[str, Any]] = []
        for pid, (title, rows) in enumerate(self._groups_of_rows()):
            events += _label("process", title, pid, 0, pid)
            for tid, (row, spans) in enumerate(rows.items()):
                events += _label("thread", row, pid, tid, tid)
                for _, name, start, end, details in spans:
                    first, last = self._microseconds(start), self._microseconds(end)
                    event = {"ph": "X", "name": name, "ts": first, "dur": last - first}
                    events.append({**event, "pid": pid, "tid": tid, "args": details})
        for name, time, size in self._memory_points():
            events.append({"ph": "C", "name": name, "ts": time, "pid": 0, "args": {"MiB": size}})
        return json.dumps({"traceEvents": events}, separators=(",", ":"))

    def as_xspace(self) -> bytes:
        """Return a profile for TensorBoard's trace viewer. TensorFlow 1.15 lacks this format."""
        from tensorflow.tsl.profiler.protobuf import xplane_pb2

        space = xplane_pb2.XSpace()
        for index, (title, rows) in enumerate(self._groups_of_rows()):
            plane = _Plane(space.planes.add(id=index, name=f"/device:CUSTOM:{title}"))
            for row, spans in rows.items():
                line = plane.add_line(row)
                for _, name, start, end, details in spans:
                    first, last = self._microseconds(start), self._microseconds(end)
                    plane.add_event(line, name, first, last - first, details)
            if not index:
                line = plane.add_line(_COUNTERS_LINE)
                for name, time, size in self._memory_points():
                    plane.add_event(line, name, time, 0, {"MiB": size})
        return space.SerializeToString()

    def _groups_of_rows(self) -> Iterator[tuple[str, dict[str, list[Span]]]]:
        for title, spans in self.groups.items():
            rows: dict[str, list[Span]] = {}
            for span in spans:
                rows.setdefault(span.row, []).append(span)
            for own in rows.values():
                own.sort(key=lambda span: (span.start, -span.end))
            yield title, rows

    def _memory_points(self) -> Iterator[tuple[str, int, float]]:
        for name, points in self.memory.items():
            for time, size in points:
                yield name, self._microseconds(time), round(size / _MEBIBYTE, 1)

    def _microseconds(self, time: float) -> int:
        return round((time - self.start) * 1e6)


def _label(kind: str, name: str, pid: int, tid: int, order: int) -> list[dict[str, Any]]:
    labels = {f"{kind}_name": {"name": name}, f"{kind}_sort_index": {"sort_index": order}}
    return [
        {"ph": "M", "name": key, "pid": pid, "tid": tid, "args": own} for key, own in labels.items()
    ]


class _Plane:
    """An XPlane, which keeps each name once, in a table."""

    def __init__(self, plane: Any) -> None:
        self._plane = plane
        self._ids: dict[str, int] = {}

    def add_line(self, name: str) -> Any:
        number = len(self._plane.lines) + 1
        return self._plane.lines.add(id=number, display_id=number, name=name)

    def add_event(
        self, line: Any, name: str, start: int, length: int, details: Mapping[str, Any]
    ) -> None:
        own = self._id(self._plane.event_metadata, name)
        event = line.events.add(
            metadata_id=own, offset_ps=start * 10**6, duration_ps=length * 10**6
        )
        for key, value in details.items():
            field = "str_value" if isinstance(value, str) else "double_value"
            event.stats.add(metadata_id=self._id(self._plane.stat_metadata, key), **{field: value})

    def _id(self, table: Any, name: str) -> int:
        number = self._ids.setdefault(name, len(self._ids) + 1)
        table[number].id, table[number].name = number, name
        return number
