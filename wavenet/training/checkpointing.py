"""Saving a run: its checkpoints, its record, and which checkpoints it keeps."""

from __future__ import annotations

import json
import logging
import math
import time
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from typing import Iterator

from wavenet.config.architecture import AVERAGE
from wavenet.config.params import ModelParams
from wavenet.config.params_file import PARAMS_FILE
from wavenet.config.speakers import Speakers
from wavenet.data.identity import merged, spans_of
from wavenet.errors import WaveNetError, describe_error
from wavenet.runs.checkpoint import CheckpointWriter, DamagedCheckpoint, assign, read_tensors
from wavenet.runs.checkpoint_files import prune, set_damage_aside
from wavenet.runs.directory import Best
from wavenet.runs.exported import METADATA_TENSOR, READING_OPTIONS, History, Metadata
from wavenet.system.console import explained_if_slow
from wavenet.system.files import write_text
from wavenet.system.tf_compat import Tensor, tf
from wavenet.training.preparation import PreparedRun
from wavenet.training.state import progress_as_tensors
from wavenet.training.step import Trainer
from wavenet.training.validation import Diverged, DivergenceWatch, Validation

log = logging.getLogger(__name__)

_MAX_UNSAVED_SECONDS = 600
# Overfitting is clear once the loss is this many nats over its best, well after that was reached.
_CLEAR_RISE = 0.05
_PATIENCE = 1.5  # Times the best step.
_MIN_PATIENCE_STEPS = 80
_MIN_EPOCHS_TO_OVERFIT = 2


class Checkpointer:
    """In a cluster, only the chief's writes anything."""

    def __init__(
        self,
        run: PreparedRun,
        trainer: Trainer,
        watch: DivergenceWatch,
        validation: Validation | None,
    ) -> None:
        self._directory = run.directory
        self._record = replace(run.record, is_open=True)
        self._max_checkpoints = run.options.max_checkpoints
        self._trainer = trainer
        self._watch = watch
        self._validation = validation
        self._fingerprint = trainer.reader.schedule.fingerprint()
        self._saved_steps = run.first_step
        self._saved_at = time.monotonic()
        self._is_scored = True
        self._has_clearly_overfitted = False
        heard = merged([run.heard, spans_of(run.dataset.training)])
        speakers = run.dataset.speakers or Speakers()
        reading = History(options={name: run.record.options[name] for name in READING_OPTIONS})
        self._metadata = Metadata(run.record.params, speakers, reading, heard).as_array()
        self._counters: dict[str, Tensor] = {}
        self._writer: CheckpointWriter | None = None

        self._writes = trainer.cluster.is_chief
        if not self._writes:
            return
        newer = [step for step in run.directory.steps(partial=True) if step >= run.first_step]
        set_damage_aside(run.directory, newer)
        self._write_params_for_other_tools()
        if validation is not None:
            self._score_the_best_again(validation)
        self._write_record()

    def save(self, held_out_loss: float | None = None, is_last: bool = False) -> bool:
        """Checkpoint the last whole step, and return whether a new checkpoint was written.

        Absurd weights are not saved. If they are the run's last, that raises `Diverged`.
        """
        steps = self._trainer.progress.steps
        if steps == self._saved_steps or not self._writes:
            return False
        step = steps - 1
        with explained_if_slow("saving a checkpoint"):
            if not self._watch.weights_are_sound():
                log.warning(f"not saving step {step}: its weights give an absurd loss.")
                if is_last:
                    raise Diverged("the loss exploded in the last steps")
                return False
            self._write_checkpoint(step)
        self._saved_steps = steps
        self._saved_at = time.monotonic()
        self._is_scored = False

        remark = "" if held_out_loss is None else f"; {self._note_held_out_loss(held_out_loss)}"
        self._write_record()
        self._prune()
        log.info(f"Saved {self._directory.prefix(step)}{remark}")
        return True

    def save_if_overdue(self) -> None:
        """Save without scoring now and then, so that a kill loses only minutes of a long run."""
        is_overdue = time.monotonic() - self._saved_at > _MAX_UNSAVED_SECONDS
        if is_overdue and not self._trainer.options.checkpoint_every:
            self._saved_at = time.monotonic()  # Also if the weights are not fit to be saved.
            self.save()

    def score_the_newest(self) -> float | None:
        """Return the held-out loss of a checkpoint that was just saved without one."""
        trainer = self._trainer
        if not self._validation or self._is_scored or self._saved_steps != trainer.progress.steps:
            return None
        loss = self._validation.loss_on_this_worker(trainer.weights_for_generation())
        log.info(f"Its {self._note_held_out_loss(loss)}")
        return loss

    def ends_for_overfitting(self) -> bool:
        """After a scored checkpoint, say if overfitting is clear, and return whether to stop."""
        best = self._record.best
        loss = self._directory.overfitted_loss(self._record) if self._writes else None
        if best is None or loss is None or loss < best.loss + _CLEAR_RISE:
            return False
        is_patient = self._trainer.progress.steps < _PATIENCE * best.step + _MIN_PATIENCE_STEPS
        if is_patient or not self._has_repeated_its_audio():
            return False
        if self._trainer.options.stop_overfitting:
            self._record = replace(self._record, is_overfitted=True)
        elif not self._has_clearly_overfitted:
            self.announce_overfitting()
        self._has_clearly_overfitted = True
        return self._record.is_overfitted

    def announce_overfitting(self) -> None:
        """Say so, if the run's latest held-out loss is clearly worse than its best."""
        best = self._record.best
        loss = self._directory.overfitted_loss(self._record) if self._writes else None
        if best is None or loss is None:
            return
        rise = (
            f"held-out loss was {best.loss:.4f} at step {best.step}, and has risen to {loss:.4f}. "
            f"{self._directory.path} now stands for the weights of that step."
        )
        if self._has_repeated_its_audio():
            log.info(
                f"The run overfits: its {rise} More audio would help, and more time would not."
            )
        else:
            log.info(f"The {rise}")

    def _has_repeated_its_audio(self) -> bool:
        steps = self._trainer.progress.steps - self._record.same_data_since
        return steps >= _MIN_EPOCHS_TO_OVERFIT * self._trainer.steps_per_epoch

    @contextmanager
    def until_the_end(self) -> Iterator[None]:
        """Whatever goes wrong inside, keep the steps made so far if they can be kept."""
        try:
            yield
        except Exception as error:
            # The first error is the one to report.
            with suppress(WaveNetError, OSError, tf.errors.OpError):
                if not isinstance(error, Diverged):
                    self.save()
            self._record_end(failure=describe_error(error))
            raise
        self._record_end(failure=None)

    def _record_end(self, failure: str | None) -> None:
        self._record = replace(self._record, is_open=False, failure=failure)
        with suppress(OSError):  # The record then stays open, which reads as a failure too.
            if self._writes:
                self._write_record()

    def _write_checkpoint(self, step: int) -> None:
        trainer = self._trainer
        epoch_length = trainer.reader.schedule.epoch_length
        values = progress_as_tensors(trainer.progress, epoch_length, self._fingerprint)
        values[METADATA_TENSOR] = self._metadata
        if self._writer is None:  # Built late, as it takes a second or two.
            with tf.device("/cpu:0"):
                for name, value in values.items():
                    self._counters[name] = tf.Variable(value, trainable=False, name=name)
            variables = {**trainer.variables, **self._counters}
            self._writer = CheckpointWriter(self._directory, variables)
        assign(trainer.sess, self._counters, values)
        self._writer.save(trainer.sess, step)

    def _note_held_out_loss(self, loss: float) -> str:
        """Take it as the newest checkpoint's, and return it in words."""
        assert self._validation is not None
        self._is_scored = True
        best = self._record.best
        fingerprint = self._validation.fingerprint
        to_beat = best.loss if best is not None and best.fingerprint == fingerprint else math.inf
        if loss < to_beat:
            self._record = replace(
                self._record, best=Best(self._saved_steps - 1, loss, fingerprint)
            )
        return f"held-out loss = {loss:.4f}{', the best so far' if loss < to_beat else ''}"

    def _score_the_best_again(self, validation: Validation) -> None:
        """If what is scored has changed. Else any next checkpoint would displace it."""
        best = self._record.best
        if best is None or best.fingerprint == validation.fingerprint:
            return
        trainer = self._trainer
        self._record = replace(self._record, same_data_since=trainer.progress.steps)
        prefix = self._directory.prefix(best.step)
        try:
            stored = read_tensors(prefix)
        except DamagedCheckpoint as error:
            log.warning(f"the best checkpoint, {prefix}, is damaged ({error.cause}).")
            return
        architecture = trainer.model.architecture
        flat = architecture.layout.flatten(trainer.weights_for_generation())
        earlier = stored[AVERAGE] if AVERAGE in stored else architecture.layout.flatten(stored)
        flat[: len(earlier)] = earlier  # Speakers may have joined since.
        loss = validation.loss_on_this_worker(architecture.layout.unflatten(flat))
        self._record = replace(self._record, best=Best(best.step, loss, validation.fingerprint))
        log.info(f"What is scored has changed: the best, {prefix.name}, now scores {loss:.4f}")

    def _prune(self) -> None:
        steps = self._directory.steps(partial=True)
        protected = {step for step in steps if step <= self._record.inherited_until}
        if self._record.best is not None:
            protected.add(self._record.best.step)
        prune(self._directory, self._max_checkpoints, protected)

    def _write_record(self) -> None:
        trainer = self._trainer
        options = {**self._record.options, "num_steps": trainer.options.num_steps}
        self._record = replace(self._record, options=options, pieces=trainer.lanes.plan)
        self._directory.write_record(self._record)

    def _write_params_for_other_tools(self) -> None:
        """A file of that name that we did not write is the user's, and stays."""
        path = self._directory.path / PARAMS_FILE
        earlier = self._directory.read_record()
        if not path.exists() or (
            earlier and path.read_bytes() == _as_json(earlier.params).encode()
        ):
            write_text(path, _as_json(self._record.params))


def _as_json(params: ModelParams) -> str:
    return json.dumps(asdict(params)) + "\n"
