"""Where a run stands, and setting the graph's variables to match."""

from __future__ import annotations

import logging
from typing import Any, Mapping, NamedTuple

import numpy as np

from wavenet.config.architecture import AVERAGE, EMBEDDING
from wavenet.data.schedule import Schedule
from wavenet.data.statistics import frame_statistics
from wavenet.runs.checkpoint import assign
from wavenet.system.tf_compat import Tensor
from wavenet.training.cluster import Cluster
from wavenet.training.graph import TrainingGraph
from wavenet.training.learning_rate import LossTrend
from wavenet.training.loss_scale import LossScale
from wavenet.training.preparation import PreparedRun
from wavenet.training.update_rules import smooth_first_values

log = logging.getLogger(__name__)

_STEP = "training/step"
_POSITION = "training/position"
_EPOCH_LENGTH = "training/epoch_length"
_FINGERPRINT = "training/fingerprint"
_TREND = "training/loss_trend"
_LOSS_SCALE = "training/loss_scale"


class Progress(NamedTuple):
    """All of a run's state that is not in the graph."""

    steps: int  # Made so far, which is also the number of the next.
    position: int  # In the schedule: how many chunks those steps have taken.
    trend: LossTrend
    loss_scale: LossScale | None = None  # With float16.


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


def restore(sess: Any, graph: TrainingGraph, run: PreparedRun, cluster: Cluster) -> Progress:
    """Set every variable. Only the chief reads the run, and no worker's random numbers matter."""
    stored = _starting_values(graph, run) if cluster.is_chief else {}
    _initialise(sess, graph.variables, stored)
    if graph.optimizer.average is not None:
        # Where none is stored, as for a new speaker, the average starts from the weight itself.
        average = run.architecture.flatten(sess.run(graph.model.named_variables))
        known = stored.get(AVERAGE, average)
        average[: len(known)] = known
        assign(sess, graph.variables, {AVERAGE: average})
    position = _resumed_position(stored, graph.reader.schedule)
    trend = LossTrend._make(stored[_TREND].tolist()) if _TREND in stored else LossTrend()
    scale = LossScale._make(stored[_LOSS_SCALE].tolist()) if _LOSS_SCALE in stored else LossScale()
    if cluster.size > 1:
        of_the_chief = cluster.gather({"position": position, "trend": trend, "scale": scale})[0]
        position = of_the_chief["position"]
        trend = LossTrend._make(of_the_chief["trend"])
        scale = LossScale._make(of_the_chief["scale"])
        _take_from_chief(sess, graph.variables, cluster)
    return Progress(run.first_step, position, trend, None if graph.loss_scale is None else scale)


def _starting_values(graph: TrainingGraph, run: PreparedRun) -> Mapping[str, np.ndarray]:
    source = run.start_from
    if source is None:
        values = dict(run.statistics)
        if run.architecture.params.has_frames:
            values.update(frame_statistics(run.dataset.training))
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
    missing = set(graph.optimizer.state) - set(source.tensors)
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


def _resumed_position(stored: Mapping[str, np.ndarray], schedule: Schedule) -> int:
    if _POSITION not in stored:
        return 0
    position = int(stored[_POSITION])
    if stored[_FINGERPRINT] == schedule.fingerprint():
        return position
    log.info("The corpus, or how it is cut or shuffled, has changed: starting a new epoch.")
    next_epoch = position // int(stored[_EPOCH_LENGTH]) + 1
    return next_epoch * schedule.epoch_length


def _take_from_chief(sess: Any, variables: Mapping[str, Tensor], cluster: Cluster) -> None:
    values = sess.run(dict(variables))
    names = sorted(values)
    flat = cluster.from_chief(np.concatenate([np.ravel(values[name]) for name in names]))
    start = 0
    for name in names:
        size = np.size(values[name])
        shape = np.shape(values[name])
        values[name] = flat[start : start + size].reshape(shape)
        start += size
    assign(sess, variables, values)
