"""What a checkpoint holds beside the weights, and getting it back."""

from __future__ import annotations

import logging
from typing import Any, Mapping

import numpy as np

from wavenet.corpus.schedule import Schedule
from wavenet.model import WaveNetModel
from wavenet.parallel.cluster import Cluster
from wavenet.runtime.tf_compat import Tensor, tf
from wavenet.spec.architecture import AVERAGE
from wavenet.storage.checkpoint import assign
from wavenet.training.learning_rate import LossTrend

log = logging.getLogger(__name__)

_STEP, _POSITION, _EPOCH_LENGTH, _FINGERPRINT = _COUNTERS = tuple(
    f"training/{name}" for name in ("step", "position", "epoch_length", "fingerprint")
)
_TREND = "training/loss_trend"


class Counters:
    """The step, the data position and the loss's trend, as variables, to be saved with weights."""

    def __init__(self, schedule: Schedule) -> None:
        self._epoch_length, self._fingerprint = schedule.epoch_length, schedule.fingerprint()
        zeros = {**dict.fromkeys(_COUNTERS, np.int64(0)), _TREND: np.zeros(2)}
        with tf.device("/cpu:0"):
            self.variables = {n: tf.Variable(zeros[n], trainable=False, name=n) for n in zeros}

    def set(self, sess: Any, step: int, position: int, trend: LossTrend) -> None:
        values = map(np.array, (step, position, self._epoch_length, self._fingerprint, trend))
        assign(sess, self.variables, dict(zip(self.variables, values)))

    def resumed_trend(self, stored: Mapping[str, np.ndarray]) -> LossTrend:
        return LossTrend(*map(float, stored.get(_TREND, ())))

    def resumed_position(self, stored: Mapping[str, np.ndarray]) -> int:
        if _POSITION not in stored:
            return 0
        if stored[_FINGERPRINT] == self._fingerprint:
            return int(stored[_POSITION])
        log.info("The corpus, or how it is cut or shuffled, has changed: starting a new epoch.")
        return (int(stored[_POSITION]) // int(stored[_EPOCH_LENGTH]) + 1) * self._epoch_length


def initialise(
    sess: Any, variables: Mapping[str, Tensor], stored: Mapping[str, np.ndarray]
) -> None:
    """Take what is stored, and start the rest afresh, such as the rows of new speakers."""
    values = {name: stored[name] for name in variables if name in stored}
    grown = [
        name for name in values if values[name].shape != tuple(variables[name].shape.as_list())
    ]
    sess.run([variables[n].initializer for n in variables if n in grown or n not in values])
    for name in grown:
        table = np.array(sess.run(variables[name]))
        table[: len(values[name])] = values[name]
        values[name] = table
    assign(sess, variables, values)


def initialise_average(
    sess: Any, model: WaveNetModel, average: Tensor, stored: np.ndarray | None
) -> None:
    """Where none is stored, as for a new speaker, the average starts from the weight itself."""
    weights = sess.run(model.named_variables)
    values = np.concatenate([weights[name].ravel() for name in model.architecture.flat_shapes])
    if stored is not None:
        values[: len(stored)] = stored
    assign(sess, {AVERAGE: average}, {AVERAGE: values})


def take_from_chief(sess: Any, variables: Mapping[str, Tensor], cluster: Cluster) -> None:
    """Only the chief needs to see the checkpoint, and no worker's random numbers matter."""
    values = sess.run(dict(variables))
    names = sorted(values)
    flat = cluster.from_chief(np.concatenate([np.ravel(values[name]) for name in names]))
    parts = np.split(flat, np.cumsum([np.size(values[name]) for name in names])[:-1])
    assign(sess, variables, {n: part.reshape(np.shape(values[n])) for n, part in zip(names, parts)})
