"""Saving a run's checkpoints and its record, and restoring a trainer from them."""

from __future__ import annotations

import json
import logging
import math
import time
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Iterator, Mapping

import numpy as np

from wavenet.config.architecture import AVERAGE, EMBEDDING
from wavenet.config.params import ModelParams
from wavenet.config.params_file import PARAMS_FILE
from wavenet.config.speakers import Speakers
from wavenet.data.identity import corpus_spans, merged
from wavenet.data.schedule import Schedule
from wavenet.data.statistics import frame_statistics
from wavenet.errors import WaveNetError, describe_error
from wavenet.runs.checkpoint import CheckpointWriter, DamagedCheckpoint, read_tensors
from wavenet.runs.checkpoint_files import prune, set_damage_aside
from wavenet.runs.directory import Best
from wavenet.runs.exported import METADATA_TENSOR, READING_OPTIONS, History, Metadata
from wavenet.system.console import explained_if_slow
from wavenet.system.files import write_text
from wavenet.system.tf_compat import tf
from wavenet.training.preparation import PreparedRun
from wavenet.training.progress import LossScale, LossTrend, Progress
from wavenet.training.state import first_weights
from wavenet.training.step import Trainer
from wavenet.training.update_rules import smooth_first_values
from wavenet.training.validation import Diverged, DivergenceWatch, Validation

log = logging.getLogger(__name__)

_MAX_UNSAVED_SECONDS = 600
# Overfitting is clear once the loss is this many nats over its best, well after that was reached.
_CLEAR_RISE = 0.05
_PATIENCE = 1.5  # Times the best step.
_MIN_PATIENCE_STEPS = 80
_MIN_EPOCHS_TO_OVERFIT = 2
# The counters' names in a checkpoint.
_STEP = "training/step"
_POSITION = "training/position"
_EPOCH_LENGTH = "training/epoch_length"
_FINGERPRINT = "training/fingerprint"
_TREND = "training/loss_trend"
_LOSS_SCALE = "training/loss_scale"


class Checkpointer:
    """In a cluster, only the chief's writes anything."""

    def __init__(
        self,
        run: PreparedRun,
        trainer: Trainer,
        watch: DivergenceWatch,
        validation: Validation | None,
    ) -> None:
        self.newest: Path | None = None  # The last checkpoint that it has written.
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
        seen = merged([run.seen, corpus_spans(run.dataset.training)])
        speakers = run.dataset.speakers or Speakers()
        reading = History(options={name: getattr(run.options, name) for name in READING_OPTIONS})
        metadata = Metadata(run.record.params, speakers, reading, seen, run.architecture.variant)
        self._constants = {
            METADATA_TENSOR: metadata.as_array(),
            **run.vocoder,
            **run.dataset.front_end,
        }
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
        log.info(f"That checkpoint's {self._note_held_out_loss(loss)}")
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
            f"Commands that are given {self._directory.path} will use the weights of that step."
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
        """Record how the run ends. After an error, save the steps so far if that is possible."""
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
        values.update({**self._constants, **trainer.state.read()})
        if self._writer is None:  # Built late, for a quick start.
            dtypes = {name: value.dtype for name, value in values.items()}
            self._writer = CheckpointWriter(self._directory, dtypes)
        self.newest = self._writer.save(trainer.sess, step, values)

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
        """Score the best checkpoint on new held-out audio, or any next one would displace it."""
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
        log.info(
            f"What is scored has changed. The best checkpoint, {prefix.name}, now scores {loss:.4f}"
        )

    def _prune(self) -> None:
        steps = self._directory.steps(partial=True)
        protected = {step for step in steps if step <= self._record.inherited_until}
        if self._record.best is not None:
            protected.add(self._record.best.step)
        prune(self._directory, self._max_checkpoints, protected)

    def _write_record(self) -> None:
        trainer = self._trainer
        options = asdict(trainer.options)
        self._record = replace(self._record, options=options, pieces=trainer.lanes.plan)
        self._directory.write_record(self._record)

    def _write_params_for_other_tools(self) -> None:
        """Write `wavenet_params.json`, unless the user has put one of their own there."""
        path = self._directory.path / PARAMS_FILE
        earlier = self._directory.read_record()
        if not path.exists() or (
            earlier and path.read_bytes() == _as_json(earlier.params).encode()
        ):
            write_text(path, _as_json(self._record.params))


def _as_json(params: ModelParams) -> str:
    return json.dumps(asdict(params)) + "\n"


def progress_as_tensors(progress: Progress, epoch_length: int, fingerprint: int) -> dict[str, Any]:
    """Return a checkpoint's counters, with what tells if the position still means the same."""
    tensors: dict[str, Any] = {
        _STEP: np.int64(progress.steps - 1),
        _POSITION: np.int64(progress.position),
        _EPOCH_LENGTH: np.int64(epoch_length),
        _FINGERPRINT: np.int64(fingerprint),
        _TREND: np.array(progress.trend, np.float64),
    }
    if progress.loss_scale is not None:
        tensors[_LOSS_SCALE] = np.array(progress.loss_scale, np.float64)
    return tensors


def restore(trainer: Trainer, run: PreparedRun) -> Progress:
    """Set every variable. Only the chief reads the run, and no worker's random numbers matter."""
    cluster, state = trainer.cluster, trainer.state
    stored = _starting_values(trainer, run) if cluster.is_chief else {}
    weights = first_weights(run.architecture, run.options.seed)
    for name in weights.keys() & stored.keys():  # The rows of new speakers stay as they were drawn.
        weights[name][: len(stored[name])] = stored[name]
    # Where none is stored, as for a new speaker, the average starts from the weight itself.
    state.write(weights, {AVERAGE: run.architecture.layout.flatten(weights)}, stored)
    if cluster.size > 1:
        state.put_back(cluster.from_chief(state.snapshot()))
    own = [np.array(stored.get(name, [])).tolist() for name in (_TREND, _LOSS_SCALE)]
    position, trend, scale = cluster.gather([_position(stored, trainer.reader.schedule), *own])[0]
    loss_scale = LossScale(*scale) if run.options.mixed_precision == "float16" else None
    return Progress(run.first_step, position, LossTrend(*trend), loss_scale)


def _starting_values(trainer: Trainer, run: PreparedRun) -> Mapping[str, np.ndarray]:
    source = run.start_from
    if source is None:
        values = {**run.statistics, **frame_statistics(run.dataset.training)}
        if run.options.smooth_codes:
            values.update(smooth_first_values(run.architecture, run.options.seed))
        return values
    if not run.first_step:
        log.info(f"Starting from the weights of {source.path}")
        # Speakers that the model gains start with no effect on its sound.
        shapes = run.architecture.shapes
        gained = (
            shapes.keys() - source.weights.keys() - {EMBEDDING, *run.architecture.extra_weights}
        )
        return {**{name: np.zeros(shapes[name], np.float32) for name in gained}, **source.weights}
    log.info(f"Resuming from {source.path} at step {run.first_step}")
    missing = set(trainer.optimizer.state) - set(source.tensors)
    if any(name.startswith(f"optimizer/{run.options.optimizer}/") for name in missing):
        log.info(f"It holds no {run.options.optimizer} state: the optimiser starts afresh.")
    return source.tensors


def _position(stored: Mapping[str, np.ndarray], schedule: Schedule) -> int:
    if _POSITION not in stored:
        return 0
    position = int(stored[_POSITION])
    if stored[_FINGERPRINT] == schedule.fingerprint():
        return position
    log.info("The corpus, or how it is cut or shuffled, has changed: starting a new epoch.")
    next_epoch = position // int(stored[_EPOCH_LENGTH]) + 1
    return next_epoch * schedule.epoch_length
