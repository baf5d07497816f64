"""Recording what a step does and when, and choosing the steps to trace."""

from __future__ import annotations

import threading
import time
from contextlib import contextmanager
from typing import Any, Iterator, NamedTuple

import numpy as np

from wavenet.system import machine
from wavenet.system.tf_compat import ON_THIS_THREAD, Tensor, tf
from wavenet.system.timeline import Span

STEP_ROW = "step"
READER_WAIT = "reader wait"
TOWERS = "towers"
AVERAGING = "average_gradients"
UPDATE = "update"

_SECONDS_BETWEEN_MEMORY_SAMPLES = 0.002  # Sampling more often would slow the step that it measures.
# By then TensorFlow is set up, and a slow reader has used up the lead that it gained meanwhile.
_FIRST_ORDINARY_STEP = 8


class TracedRun(NamedTuple):
    """One call of the session."""

    span: Span
    step_stats: Any  # TensorFlow's record of each op.
    layer_times: np.ndarray | None  # From the fused stack: [direction, layer, start and end].


class MemorySample(NamedTuple):
    time: float
    resident: int
    allocated: int | None


class StepTrace:
    """A step's phases are always timed. With a `trace_level`, so are its ops and its memory."""

    def __init__(self, sess: Any, trace_level: int = tf.RunOptions.NO_TRACE) -> None:
        self.phases: list[Span] = []
        self.runs: list[TracedRun] = []
        self.memory: list[MemorySample] = []
        self._sess = sess
        self._trace_level = trace_level

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.phases.append(Span(STEP_ROW, name, started, time.perf_counter()))

    def seconds(self, phase: str) -> float:
        return sum(span.seconds for span in self.phases if span.name == phase)

    def run(self, fetches: Any, feed: Any) -> Any:
        """Run ops that belong to no tower."""
        return self._run(STEP_ROW, "", fetches, feed, None)

    def run_piece(self, row: str, tower: Any, feed: Any) -> None:
        """Have a tower add up one piece. Several threads may call this at once."""
        self._run(row, tower.name, tower.accumulate, feed, ON_THIS_THREAD, tower.layer_times)

    def _run(
        self, row: str, name: str, fetches: Any, feed: Any, options: Any, clocks: Tensor = ()
    ) -> Any:
        if not self._trace_level:
            return self._sess.run(fetches, feed, options)
        pool = options.inter_op_thread_pool if options else 0
        options = tf.RunOptions(trace_level=self._trace_level, inter_op_thread_pool=pool)
        metadata = tf.RunMetadata()
        started = time.perf_counter()
        result, layer_times = self._sess.run([fetches, clocks], feed, options, metadata)
        span = Span(row, name, started, time.perf_counter())
        self.runs.append(TracedRun(span, metadata.step_stats, next(iter(layer_times), None)))
        return result

    @contextmanager
    def watching_memory(self) -> Iterator[None]:
        finished = threading.Event()

        def sample() -> None:
            sizes = machine.resident_memory(), machine.allocated_memory()
            self.memory.append(MemorySample(time.perf_counter(), *sizes))

        def watch() -> None:
            while not finished.wait(_SECONDS_BETWEEN_MEMORY_SAMPLES):
                sample()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        sample()
        try:
            yield
        finally:
            finished.set()
            watcher.join()


class TraceSchedule:
    """Traces the first step, an early one, and one in `every`. With 0, it traces none.

    Steps with a short context are lighter than those with a whole one. So after each of those
    traces, the next step of the other kind is traced too.
    """

    def __init__(self, every: int, first_step: int) -> None:
        self.every = every
        self._first_step = first_step
        self._traced_kinds: set[bool] = set()

    def is_due(self, step: int, num_steps: int, has_short_context: bool) -> bool:
        """Call it once for each step."""
        if not self.every:
            return False
        early = min(self._first_step + _FIRST_ORDINARY_STEP, num_steps - 1)
        if step in (self._first_step, early) or step % self.every == 0:
            self._traced_kinds.clear()
        is_due = has_short_context not in self._traced_kinds
        self._traced_kinds.add(has_short_context)
        return is_due
