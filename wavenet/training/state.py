"""What a checkpoint holds beside the weights, and getting it back."""

from __future__ import annotations

import logging
from typing import Any, Mapping

import numpy as np

from wavenet.checkpoint import assign
from wavenet.corpus.schedule import Schedule
from wavenet.tf_compat import Tensor, tf
from wavenet.training.cluster import Cluster

log = logging.getLogger(__name__)

_STEP, _POSITION, _EPOCH_LENGTH, _FINGERPRINT = _COUNTERS = tuple(
    f"training/{name}" for name in ("step", "position", "epoch_length", "fingerprint")
)


class Counters:
    """The step and the data position, as variables, so that they are saved with the weights."""

    def __init__(self, schedule: Schedule) -> None:
        self._epoch_length, self._fingerprint = schedule.epoch_length, schedule.fingerprint()
        with tf.device("/cpu:0"):
            self.variables = {
                name: tf.Variable(np.int64(0), trainable=False, name=name) for name in _COUNTERS
            }

    def set(self, sess: Any, step: int, position: int) -> None:
        values = map(np.array, (step, position, self._epoch_length, self._fingerprint))
        assign(sess, self.variables, dict(zip(_COUNTERS, values)))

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


def take_from_chief(sess: Any, variables: Mapping[str, Tensor], cluster: Cluster) -> None:
    """Only the chief needs to see the checkpoint, and no worker's random numbers matter."""
    values = sess.run(dict(variables))
    names = sorted(values)
    flat = cluster.from_chief(np.concatenate([np.ravel(values[name]) for name in names]))
    parts = np.split(flat, np.cumsum([np.size(values[name]) for name in names])[:-1])
    assign(sess, variables, {n: part.reshape(np.shape(values[n])) for n, part in zip(names, parts)})
