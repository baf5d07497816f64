"""A run's state in a checkpoint, and setting a trainer's variables from it."""

from __future__ import annotations

import logging
from typing import Any, Mapping

import numpy as np

from wavenet.config.architecture import AVERAGE, EMBEDDING
from wavenet.data.schedule import Schedule
from wavenet.data.statistics import frame_statistics
from wavenet.runs.checkpoint import assign
from wavenet.system.arrays import FlatLayout
from wavenet.system.tf_compat import Tensor
from wavenet.training.preparation import PreparedRun
from wavenet.training.progress import LossScale, LossTrend, Progress
from wavenet.training.step import Trainer
from wavenet.training.update_rules import smooth_first_values

log = logging.getLogger(__name__)

_STEP = "training/step"
_POSITION = "training/position"
_EPOCH_LENGTH = "training/epoch_length"
_FINGERPRINT = "training/fingerprint"
_TREND = "training/loss_trend"
_LOSS_SCALE = "training/loss_scale"


def progress_as_tensors(progress: Progress, epoch_length: int, fingerprint: int) -> dict[str, Any]:
    """As a checkpoint holds it, with what tells whether the position still means the same."""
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
    sess, cluster, variables = trainer.sess, trainer.cluster, trainer.variables
    stored = _starting_values(trainer, run) if cluster.is_chief else {}
    _initialise(sess, variables, stored)
    if AVERAGE in variables:
        # Where none is stored, as for a new speaker, the average starts from the weight itself.
        average = run.architecture.layout.flatten(sess.run(trainer.model.named_variables))
        known = stored.get(AVERAGE, average)
        average[: len(known)] = known
        assign(sess, variables, {AVERAGE: average})
    if cluster.size > 1:
        values = sess.run(variables)
        layout = FlatLayout({name: np.shape(values[name]) for name in sorted(values)})
        assign(sess, variables, layout.unflatten(cluster.from_chief(layout.flatten(values))))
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
        gained = shapes.keys() - source.weights.keys() - {EMBEDDING}
        return {**{name: np.zeros(shapes[name], np.float32) for name in gained}, **source.weights}
    log.info(f"Resuming from {source.path} at step {run.first_step}")
    missing = set(trainer.optimizer.state) - set(source.tensors)
    if any(name.startswith(f"optimizer/{run.options.optimizer}/") for name in missing):
        log.info(f"It holds no {run.options.optimizer} state: the optimiser starts afresh.")
    return source.tensors


def _initialise(
    sess: Any, variables: Mapping[str, Tensor], stored: Mapping[str, np.ndarray]
) -> None:
    """Take what is stored, and start the rest afresh, such as the rows of new speakers."""
    values = {name: stored[name] for name in variables if name in stored}
    grown = [name for name in values if list(values[name].shape) != variables[name].shape.as_list()]
    fresh = [name for name in variables if name in grown or name not in values]
    sess.run([variables[name].initializer for name in fresh])
    for name in grown:
        value = np.array(sess.run(variables[name]))
        value[: len(values[name])] = values[name]
        values[name] = value
    assign(sess, variables, values)


def _position(stored: Mapping[str, np.ndarray], schedule: Schedule) -> int:
    if _POSITION not in stored:
        return 0
    position = int(stored[_POSITION])
    if stored[_FINGERPRINT] == schedule.fingerprint():
        return position
    log.info("The corpus, or how it is cut or shuffled, has changed: starting a new epoch.")
    next_epoch = position // int(stored[_EPOCH_LENGTH]) + 1
    return next_epoch * schedule.epoch_length
