"""Everything that a run writes to its directory, and when."""

from __future__ import annotations

import json
import logging
import math
import time
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from typing import Iterator

from wavenet.parallel.tracing import StepTrace
from wavenet.runtime import machine
from wavenet.runtime.files import write_text
from wavenet.runtime.tf_compat import profiled, tf
from wavenet.spec.architecture import EMBEDDING, SCOPE
from wavenet.spec.params_file import PARAMS_FILE
from wavenet.storage.checkpoint import CheckpointWriter
from wavenet.storage.checkpoint_files import prune, set_damage_aside
from wavenet.storage.run_directory import Best
from wavenet.training.preparation import PreparedRun
from wavenet.training.reporting.clips import Clips
from wavenet.training.reporting.metrics import MetricsLog
from wavenet.training.reporting.summaries import Board
from wavenet.training.trainer import StepResult, Trainer

log = logging.getLogger(__name__)

_DETAIL_EVERY = 50  # Steps between traces, histograms and the gradient norms of each variable.
_SHARE_FOR_EXTRAS = 0.02  # Of the run's time, for clips and the plot.


class Recorder:
    """Writes nothing, as befits every worker but the chief."""

    @contextmanager
    def observing(self, step: int) -> Iterator[StepTrace | None]:
        yield None

    def record_step(
        self, step: int, result: StepResult, trace: StepTrace | None, held_out: float | None
    ) -> None: ...

    def save(self, step: int, held_out: float | None = None) -> bool:
        return True

    def illustrate(self, step: int, force: bool) -> None: ...

    def plot(self) -> None: ...


class ChiefRecorder(Recorder):
    def __init__(self, run: PreparedRun, trainer: Trainer, cleanup: ExitStack) -> None:
        self._run, self._trainer, self._record = run, trainer, run.record
        self._saved_step = run.first_step - 1
        self._checkpoints: CheckpointWriter | None = None
        folder, options = run.directory.path, run.options

        newer = [step for step in run.directory.steps(partial=True) if step >= run.first_step]
        set_damage_aside(run.directory, newer)
        self._write_params_for_other_tools()
        self._write_record()
        self._metrics = MetricsLog(folder, run.first_step)
        self._histograms = tf.summary.merge_all()
        self._board = Board(folder, trainer.sess.graph, run.first_step)
        cleanup.callback(self._board.close)
        self._clips = Clips(run.architecture, run.dataset, options.clip_seconds)
        self._extras_due = time.monotonic() + 1 / _SHARE_FOR_EXTRAS

    def _write_params_for_other_tools(self) -> None:
        """A file of that name that we did not write is the user's, and stays."""
        path, earlier = self._run.directory.path / PARAMS_FILE, self._run.directory.read_record()
        old, new = (json.dumps(r and asdict(r.params)) + "\n" for r in (earlier, self._record))
        if not path.exists() or path.read_bytes() == old.encode():
            write_text(path, new)

    def _write_record(self) -> None:
        self._record = replace(self._record, pieces=self._trainer.towers.plan)
        self._run.directory.write_record(self._record)

    def _is_detailed(self, step: int) -> bool:
        return step % _DETAIL_EVERY == 0 or step == self._run.first_step

    @contextmanager
    def observing(self, step: int) -> Iterator[StepTrace | None]:
        """Trace a step, and profile the next: TensorFlow cannot do both at once."""
        # The first step's times include TensorFlow's set-up, so the third is traced too.
        is_traced = self._is_detailed(step) or step == self._run.first_step + 2
        if self._run.options.store_metadata and is_traced:
            yield StepTrace(self._trainer.sess)
        elif self._run.options.store_metadata and self._is_detailed(step - 1):
            with profiled(self._run.directory.path, step):
                yield None
        else:
            yield None

    def record_step(
        self, step: int, result: StepResult, trace: StepTrace | None, held_out: float | None
    ) -> None:
        measures = {"loss": result.loss}
        if self._run.options.l2_regularization_strength:
            measures["l2_loss"] = result.l2_term
        if held_out is not None:
            measures["validation_loss"] = held_out
        measures["learning_rate"] = result.learning_rate
        times = {"seconds": result.seconds, "data_seconds": result.data_seconds}
        self._metrics.append({"step": step, **measures, "samples": result.samples, **times})
        scalars = {
            **measures,
            "samples_per_second": result.samples / result.seconds,
            "queue_fill": result.queue_fill,
            "gradient_norm": math.sqrt(sum(result.squared_norms.values())),
        }
        if self._is_detailed(step):
            for name, squared in result.squared_norms.items():
                scalars[f"gradient_norms{name[len(SCOPE) :]}"] = math.sqrt(squared)
            if self._histograms is not None:
                self._board.add_summary(self._trainer.sess.run(self._histograms), step)
        self._board.add_scalars(scalars, step)
        if trace is not None:
            self._board.add_trace(trace.metadata, step)
            phases, scopes = trace.report(result.data_seconds, result.piece_seconds)
            is_first = step == self._run.first_step
            log.info(f"Step time{', with one-off set-up' if is_first else ''}: {phases}")
            log.info(f"Costliest scopes: {scopes}")

    def save(self, step: int, held_out: float | None = None) -> bool:
        """Checkpoint the weights as they are after `step`. Returns False if they are unsound."""
        if step == self._saved_step:
            return True
        trainer, directory = self._trainer, self._run.directory
        if not trainer.is_sound():
            log.warning(f"not saving step {step}: its weights give an absurd loss.")
            return False
        if self._checkpoints is None:  # Built late, as it takes a second or two.
            variables = {**trainer.variables, **trainer.counters.variables}
            self._checkpoints = CheckpointWriter(directory, variables)
        trainer.counters.set(trainer.sess, step, trainer.position, trainer.trend)
        prefix = self._checkpoints.save(trainer.sess, step)
        self._saved_step = step

        best, remark = self._record.best, ""
        if held_out is not None and trainer.validation is not None:
            remark = f"; held-out loss = {held_out:.4f}"
            comparable = best is not None and best.fingerprint == trainer.validation.fingerprint
            if held_out < (best.loss if best and comparable else math.inf):
                best = Best(step, held_out, trainer.validation.fingerprint)
                remark += ", the best so far"
        self._record = replace(self._record, best=best)
        self._write_record()
        inherited = [s for s in directory.steps(partial=True) if s <= self._record.inherited_until]
        protected = {*inherited, best.step} if best else set(inherited)
        prune(directory, self._run.options.max_checkpoints, protected)

        if self._record.speakers is not None:
            table = trainer.sess.run(trainer.variables[EMBEDDING])
            self._board.set_speakers(self._record.speakers, table)
        self._board.flush()
        log.info(f"Saved {prefix}{remark}")
        return True

    def illustrate(self, step: int, force: bool) -> None:
        """Draw the plot and generate clips, as often as their share of the time allows."""
        started = time.monotonic()
        if not force and started < self._extras_due:
            return
        machine.release_freed_memory()  # Else these libraries would add to a step's peak.
        try:
            self.plot()
            if self._run.options.clip_seconds:
                weights = self._trainer.weights_for_generation()
                self._board.add_summary(self._clips.summary(weights), step)
        except Exception as error:  # No picture is worth a run.
            log.warning(f"no plot or clip for step {step}: {type(error).__name__}: {error}")
        self._extras_due = started + max((time.monotonic() - started) / _SHARE_FOR_EXTRAS, 30)

    def plot(self) -> None:
        self._metrics.plot()
