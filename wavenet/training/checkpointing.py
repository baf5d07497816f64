"""Saving a run: its checkpoints, its record, and which checkpoints it keeps."""

from __future__ import annotations

import json
import logging
import math
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from typing import Iterator

import numpy as np

from wavenet.corpus.spans import merged, spans_of
from wavenet.errors import WaveNetError, describe_error
from wavenet.runtime.files import write_text
from wavenet.runtime.progress import explained_if_slow
from wavenet.runtime.tf_compat import Tensor, tf
from wavenet.spec.params import ModelParams
from wavenet.spec.params_file import PARAMS_FILE
from wavenet.storage.checkpoint import CheckpointWriter, DamagedCheckpoint, assign, read_tensors
from wavenet.storage.checkpoint_files import prune, set_damage_aside
from wavenet.storage.run_directory import Best
from wavenet.storage.trained_on import read_trained_on, write_trained_on
from wavenet.training.divergence import Diverged, DivergenceWatch
from wavenet.training.preparation import PreparedRun
from wavenet.training.state import progress_as_tensors
from wavenet.training.trainer import Trainer
from wavenet.training.validation import Validation

log = logging.getLogger(__name__)


class Checkpointer:
    """This one saves nothing: in a cluster, only the chief writes."""

    def save(self, held_out_loss: float | None = None, is_last: bool = False) -> bool:
        """Checkpoint the last whole step, and return whether a new checkpoint was written.

        Absurd weights are not saved. If they are the run's last, that raises `Diverged`.
        """
        return False

    @contextmanager
    def until_the_end(self) -> Iterator[None]:
        """Whatever goes wrong inside, the steps made so far are kept if they can be."""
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
        """For `wavenet runs`."""


class ChiefCheckpointer(Checkpointer):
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
        self._fingerprint = trainer.graph.reader.schedule.fingerprint()
        self._saved_steps = run.first_step
        self._counters: dict[str, Tensor] = {}
        self._writer: CheckpointWriter | None = None

        newer = [step for step in run.directory.steps(partial=True) if step >= run.first_step]
        set_damage_aside(run.directory, newer)
        self._write_params_for_other_tools()
        if validation is not None:
            self._score_the_best_again(validation)
        self._write_record()
        _note_training_audio(run)

    def save(self, held_out_loss: float | None = None, is_last: bool = False) -> bool:
        steps = self._trainer.progress.steps
        if steps == self._saved_steps:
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

        remark = ""
        if held_out_loss is not None:
            is_best = self._note_held_out_loss(step, held_out_loss)
            remark = (
                f"; held-out loss = {held_out_loss:.4f}{', the best so far' if is_best else ''}"
            )
        self._write_record()
        self._prune()
        log.info(f"Saved {self._directory.prefix(step)}{remark}")
        return True

    def _record_end(self, failure: str | None) -> None:
        self._record = replace(self._record, is_open=False, failure=failure)
        with suppress(OSError):  # The record then stays open, which reads as a failure too.
            self._write_record()

    def _write_checkpoint(self, step: int) -> None:
        trainer = self._trainer
        epoch_length = trainer.graph.reader.schedule.epoch_length
        values = progress_as_tensors(trainer.progress, epoch_length, self._fingerprint)
        if self._writer is None:  # Built late, as it takes a second or two.
            with tf.device("/cpu:0"):
                for name, value in values.items():
                    self._counters[name] = tf.Variable(value, trainable=False, name=name)
            variables = {**trainer.graph.variables, **self._counters}
            self._writer = CheckpointWriter(self._directory, variables)
        assign(trainer.sess, self._counters, values)
        self._writer.save(trainer.sess, step)

    def _note_held_out_loss(self, step: int, loss: float) -> bool:
        """Returns whether it is the best so far."""
        assert self._validation is not None
        best = self._record.best
        fingerprint = self._validation.fingerprint
        to_beat = best.loss if best is not None and best.fingerprint == fingerprint else math.inf
        if loss < to_beat:
            self._record = replace(self._record, best=Best(step, loss, fingerprint))
        return loss < to_beat

    def _score_the_best_again(self, validation: Validation) -> None:
        """If the held-out audio has changed. Else any next checkpoint would displace it."""
        best = self._record.best
        if best is None or best.fingerprint == validation.fingerprint:
            return
        prefix = self._directory.prefix(best.step)
        try:
            stored = read_tensors(prefix)
        except DamagedCheckpoint as error:
            log.warning(f"the best checkpoint, {prefix}, is damaged ({error.cause}).")
            return
        sess = self._trainer.sess
        variables = self._trainer.graph.model.named_variables
        present = sess.run(variables)
        earlier = {name: np.array(value) for name, value in present.items()}
        for name, value in earlier.items():
            value[: len(stored[name])] = stored[name]  # Speakers may have joined since.
        assign(sess, variables, earlier)
        loss = validation.loss_on_this_worker(self._trainer)
        assign(sess, variables, present)
        self._record = replace(self._record, best=Best(best.step, loss, validation.fingerprint))
        log.info(
            f"The held-out audio has changed: on it, the best, {prefix.name}, scores {loss:.4f}"
        )

    def _prune(self) -> None:
        steps = self._directory.steps(partial=True)
        protected = {step for step in steps if step <= self._record.inherited_until}
        if self._record.best is not None:
            protected.add(self._record.best.step)
        prune(self._directory, self._max_checkpoints, protected)

    def _write_record(self) -> None:
        self._record = replace(self._record, pieces=self._trainer.lanes.plan)
        self._directory.write_record(self._record)

    def _write_params_for_other_tools(self) -> None:
        """A file of that name that we did not write is the user's, and stays."""
        path = self._directory.path / PARAMS_FILE
        earlier = self._directory.read_record()
        if not path.exists() or (
            earlier and path.read_bytes() == _as_json(earlier.params).encode()
        ):
            write_text(path, _as_json(self._record.params))


def _note_training_audio(run: PreparedRun) -> None:
    """With what the weights had heard before, in this run or in the one that they are from."""
    source = run.start_from.run if run.start_from else None
    earlier = read_trained_on(source) if source else None
    write_trained_on(run.directory, merged([earlier or {}, spans_of(run.dataset.training)]))


def _as_json(params: ModelParams) -> str:
    return json.dumps(asdict(params)) + "\n"
