"""What a run shows and writes about its steps, and when."""

from __future__ import annotations

import logging
import math
import shlex
import sys
import time
from collections import deque
from contextlib import contextmanager
from typing import Iterator

from wavenet.config.architecture import EMBEDDING, readable_name
from wavenet.runs.events import write_hparams
from wavenet.system import machine
from wavenet.system.console import explained_if_slow, progress_bar
from wavenet.system.tf_compat import profiled, tf
from wavenet.training.clips import Clips
from wavenet.training.metrics import MetricsLog
from wavenet.training.pictures import Pictures
from wavenet.training.preparation import PreparedRun
from wavenet.training.summaries import Summaries
from wavenet.training.tracing import StepTrace
from wavenet.training.trainer import StepResult, Trainer

log = logging.getLogger(__name__)


DETAIL_EVERY = 50  # Steps between traces, histograms and the gradient norms of each variable.
_SHARE_FOR_EXTRAS = 0.02  # Of the run's time, for clips and the plot.
_FEWEST_SECONDS_BETWEEN_EXTRAS = 30
_STEPS_IN_THE_PACE = 200
_MIN_BUDGET_FOR_CLIPS = 40  # Seconds. The first clips may wait for the compiler.


def seconds_between_extras(seconds_taken: float) -> float:
    return max(seconds_taken / _SHARE_FOR_EXTRAS, _FEWEST_SECONDS_BETWEEN_EXTRAS)


class Recorder:
    """Prints each step and writes nothing: in a cluster, only the chief does."""

    def __init__(self, run: PreparedRun, trainer: Trainer, deadline: float) -> None:
        self.loss: float | None = None
        self.held_out_loss: float | None = None
        self.extras_seconds = 0.0  # How long the last plot and clips took.
        self._trainer = trainer
        self._step_noun = run.architecture.params.step_noun
        self._deadline = deadline
        self._step_ends: deque[float] = deque(maxlen=_STEPS_IN_THE_PACE)
        # With a time limit, the total waits until there is a pace to judge it by.
        total = run.options.num_steps if math.isinf(deadline) else None
        self._bar = progress_bar(
            sys.stdout, total=total, initial=run.first_step, unit="step", leave=not run.is_dry
        )

    def close(self) -> None:
        self._bar.close()

    def is_detailed(self, step: int) -> bool:
        return False

    @contextmanager
    def tracing(self, step: int) -> Iterator[StepTrace | None]:
        yield None

    def record_step(self, result: StepResult, trace: StepTrace | None) -> None:
        self.loss = result.loss
        loss = f"loss = {result.loss:.3f}"
        speed = f"{result.samples / result.seconds:,.0f} {self._step_noun}s/s"
        speed += f", epoch {result.epochs:.2f}"
        if self._bar.disable:
            log.info(f"step {result.step} - {loss}, ({result.seconds:.3f} sec/step) {speed}")
        self._bar.set_postfix_str(f"{loss}, {speed}", refresh=False)
        self._bar.total = self._expected_steps(result)
        self._bar.update()

    def record_held_out_loss(self, step: int, held_out_loss: float | None) -> None:
        self.held_out_loss = held_out_loss

    def record_checkpoint(self) -> None:
        """Bring TensorBoard's files up to date with a checkpoint."""

    def record_plot_and_clips(self, step: int, force: bool) -> None:
        """As often as their share of the time allows, or at once with `force`."""

    def record_stop(self, held_out_loss: float | None) -> None:
        """Bring the files up to date, quickly. The loss is the last step's, if it is new."""

    def _expected_steps(self, result: StepResult) -> int | None:
        """Where the run will stop: at its last step or its time limit, whichever is first."""
        num_steps = self._trainer.options.num_steps
        if math.isinf(self._deadline):
            return num_steps
        now = time.monotonic()
        self._step_ends.append(now)
        if len(self._step_ends) == 1:
            return None
        pace = (now - self._step_ends[0]) / (len(self._step_ends) - 1)
        affordable = math.ceil(max(self._deadline - now, 0) / pace)
        return min(result.step + 1 + affordable, num_steps)


class ChiefRecorder(Recorder):
    def __init__(
        self,
        run: PreparedRun,
        trainer: Trainer,
        deadline: float = math.inf,
        end_of_budget: float = math.inf,
    ) -> None:
        folder = run.directory.path
        self._run = run
        self._metrics = MetricsLog(folder, run.first_step)
        self._histograms = tf.summary.merge_all()
        write_hparams(folder, run.record)
        self._summaries = Summaries(folder, trainer.sess.graph, run.first_step)
        shown_as = Pictures if run.architecture.params.predicts_frames else Clips
        self._clips = shown_as(run.architecture, run.dataset, run.options.clip_seconds)
        self._end_of_budget = end_of_budget
        budget = end_of_budget - time.monotonic()
        self._makes_clips = run.options.clip_seconds > 0 and budget >= _MIN_BUDGET_FOR_CLIPS
        # Under a budget they are timed early, so that there is room for the last ones.
        self._extras_due = time.monotonic() + min(1 / _SHARE_FOR_EXTRAS, budget / 3)
        log.info(f"Watch with: tensorboard --logdir {shlex.quote(str(folder))}")
        super().__init__(run, trainer, deadline)

    def close(self) -> None:
        super().close()
        self._summaries.close()

    def is_detailed(self, step: int) -> bool:
        return step % DETAIL_EVERY == 0 or step == self._run.first_step

    @contextmanager
    def tracing(self, step: int) -> Iterator[StepTrace | None]:
        """Trace a step, and profile the next: TensorFlow cannot do both at once."""
        # The first step's times include TensorFlow's set-up, so the third is traced too.
        is_traced = self.is_detailed(step) or step == self._run.first_step + 2
        if self._run.options.store_metadata and is_traced:
            yield StepTrace(self._trainer.sess)
        elif self._run.options.store_metadata and self.is_detailed(step - 1):
            with profiled(self._run.directory.path, step):
                yield None
        else:
            yield None

    def record_step(self, result: StepResult, trace: StepTrace | None) -> None:
        super().record_step(result, trace)
        measures = {"loss": result.loss, "learning_rate": result.learning_rate}
        if self._run.options.l2_regularization_strength:
            measures["l2_loss"] = result.l2_term
        if result.loss_scale is not None:
            measures["loss_scale"] = result.loss_scale
        self._metrics.append(
            step=result.step,
            **measures,
            samples=result.samples,
            epochs=round(result.epochs, 6),
            seconds=result.seconds,
            data_seconds=result.data_seconds,
        )
        scalars = {
            **measures,
            "samples_per_second": result.samples / result.seconds,
            "queue_fill": result.queue_fill,
            "gradient_norm": result.gradient_norm,
        }
        for name, norm in result.gradient_norms.items():
            scalars[f"gradient_norms/{readable_name(name)}"] = norm
        self._summaries.add_scalars(scalars, result.step)
        if self._histograms is not None and self.is_detailed(result.step):
            self._summaries.add(self._trainer.sess.run(self._histograms), result.step)
        if trace is not None:
            self._record_trace(result, trace)

    def record_held_out_loss(self, step: int, held_out_loss: float | None) -> None:
        super().record_held_out_loss(step, held_out_loss)
        if held_out_loss is not None:
            self._metrics.add_to_last_row(validation_loss=held_out_loss)
            self._summaries.add_scalars({"validation_loss": held_out_loss}, step)

    def record_checkpoint(self) -> None:
        self._record_speakers()
        self._summaries.flush()

    def record_plot_and_clips(self, step: int, force: bool) -> None:
        started = time.monotonic()
        if (
            not force
            and not self._extras_due <= started < self._end_of_budget - 3 * self.extras_seconds
        ):
            return
        machine.release_freed_memory()  # Else these libraries would add to a step's peak.
        try:
            with explained_if_slow("drawing the loss and generating clips"):
                self._metrics.plot(self._run.architecture.params.loss_unit)
                if self._makes_clips:
                    weights = self._trainer.weights_for_generation()
                    self._summaries.add(self._clips.summary(weights), step)
        except Exception as error:  # No picture is worth a run.
            log.warning(f"no plot or clip for step {step}: {type(error).__name__}: {error}")
        self.extras_seconds = time.monotonic() - started
        self._extras_due = started + seconds_between_extras(self.extras_seconds)

    def record_stop(self, held_out_loss: float | None) -> None:
        if held_out_loss is not None:
            self.record_held_out_loss(self._trainer.progress.steps - 1, held_out_loss)
        self._record_speakers()
        self._metrics.plot(self._run.architecture.params.loss_unit)

    def _record_speakers(self) -> None:
        speakers = self._run.dataset.speakers
        if speakers is not None:
            table = self._trainer.sess.run(self._trainer.graph.variables[EMBEDDING])
            self._summaries.set_speakers(speakers, table)

    def _record_trace(self, result: StepResult, trace: StepTrace) -> None:
        self._summaries.add_trace(trace.metadata, result.step)
        phases, scopes = trace.report(result.data_seconds, result.piece_seconds)
        is_first = result.step == self._run.first_step
        log.info(f"Step time{', with one-off set-up' if is_first else ''}: {phases}")
        log.info(f"Costliest scopes: {scopes}")
        if trace.timed_only_launches:
            log.info(
                "Without CUPTI, this trace timed only the launches of GPU kernels, not their "
                "work. Install NVIDIA's CUPTI library to time that."
            )
