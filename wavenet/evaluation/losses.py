"""A model's loss on each recording of a corpus, from the training graph."""

from __future__ import annotations

from contextlib import closing

from wavenet.corpus.chunks import read_chunk
from wavenet.corpus.recordings import Corpus
from wavenet.model import WaveNetModel
from wavenet.parallel.cluster import Cluster
from wavenet.parallel.devices import choose_devices
from wavenet.parallel.towers import Towers
from wavenet.runtime.progress import progress_bar
from wavenet.runtime.tf_compat import tf
from wavenet.storage.checkpoint import assign
from wavenet.storage.stored_model import StoredModel

_SAMPLES_AT_ONCE = 2**20


def summed_losses(stored: StoredModel, corpus: Corpus) -> list[float]:
    """Nats, summed over each recording's samples."""
    devices, params = choose_devices("auto", 1), stored.architecture.params
    with tf.Graph().as_default(), tf.Session(config=devices.session_config()) as sess:
        model = WaveNetModel.from_architecture(stored.architecture)
        assign(sess, model.named_variables, stored.weights)
        plan = devices.plan_pieces(sess, params, 0)
        lanes = devices.lanes_per_tower(params, plan.size)
        sums = [0.0] * len(corpus.recordings)
        bar = progress_bar(total=len(sums), desc="Scoring", unit="file", leave=False)
        with closing(Towers(sess, model, devices.names, plan, lanes, Cluster())) as towers, bar:
            for i, recording in enumerate(corpus.recordings):
                for start in range(0, recording.length, _SAMPLES_AT_ONCE):
                    stop = min(start + _SAMPLES_AT_ONCE, recording.length)
                    chunk = read_chunk(corpus, recording, start, stop, params.receptive_field)
                    sums[i] += towers.losses([chunk]).loss
                bar.update()
    return sums
