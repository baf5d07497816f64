"""Faults for a timeline to find. Each is a network for `--network`, and adds `DELAY` seconds."""

import time

import tensorflow.compat.v1 as tf

import wavenet
from wavenet.data.corpus import Corpus

DELAY = 0.15


def delayed(x):
    sleep = tf.numpy_function(lambda _: time.sleep(DELAY) or True, [x], tf.bool)
    with tf.control_dependencies([sleep]):
        return tf.identity(x)


class SlowLayer(wavenet.Network):
    def layer(self, x, layer):
        is_slow = self.training and layer.index == 2
        return super().layer(delayed(x) if is_slow else x, layer)


class SlowTower(wavenet.Network):
    def head(self, skips):
        is_slow = self.training and skips.name.startswith("tower_1/")
        return super().head(delayed(skips) if is_slow else skips)


class SlowReader(wavenet.Network):
    """The network is the stock one, but each chunk takes that long to read."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        Corpus.example = _slow_example


def _slow_example(*arguments, example=Corpus.example):
    time.sleep(DELAY)
    return example(*arguments)
