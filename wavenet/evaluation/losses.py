"""A model's loss on each recording of a corpus, from a tower like training's."""

from __future__ import annotations

from contextlib import ExitStack, closing
from typing import Sequence

from wavenet.audio_reader import piece_placeholders
from wavenet.data.audio_corpus import Chunk
from wavenet.data.corpus import Corpus
from wavenet.model import WaveNetModel
from wavenet.runs.checkpoint import assign
from wavenet.runs.stored_model import StoredModel
from wavenet.system.console import explained_if_slow, progress_bar
from wavenet.system.tf_compat import tensorflow_errors_explained, tf
from wavenet.tasks import task_of
from wavenet.training.devices import choose_devices
from wavenet.training.lanes import Lanes
from wavenet.training.towers import FlatWeights, Tower

_CHUNKS_AT_ONCE = 32


def summed_losses(
    stored: StoredModel, corpus: Corpus, chunks: Sequence[Chunk]
) -> dict[str, tuple[int, float]]:
    """By each recording's name, how many of its samples are in `chunks`, and their summed nats."""
    by_name: dict[str, list[Chunk]] = {}
    for chunk in chunks:
        by_name.setdefault(chunk.recording.name, []).append(chunk)
    devices = choose_devices("auto", towers=1)
    params = stored.architecture.params
    with tensorflow_errors_explained(), tf.Graph().as_default(), ExitStack() as cleanup:
        cleanup.enter_context(explained_if_slow("scoring"))
        sess = cleanup.enter_context(tf.Session(config=devices.session_config()))
        plan = devices.plan_pieces(sess, params, piece_size=0)
        model = WaveNetModel.from_architecture(stored.architecture)
        shapes = task_of(params).examples.shapes(params)
        piece = piece_placeholders(shapes, streams=None if plan.batched else 1)
        tower = Tower(FlatWeights(model), piece)
        assign(sess, model.named_variables, stored.weights)
        threads = devices.threads_per_tower(params, plan.size)
        lanes = cleanup.enter_context(closing(Lanes(sess, [tower], params, plan, threads)))
        bar = progress_bar(iterable=by_name.items(), desc="Scoring", unit="file", leave=False)
        return {name: _summed_loss(lanes, corpus, own) for name, own in bar}


def _summed_loss(lanes: Lanes, corpus: Corpus, chunks: list[Chunk]) -> tuple[int, float]:
    read = task_of(corpus.params).examples.read
    context = corpus.params.receptive_field
    nats = 0.0
    for start in range(0, len(chunks), _CHUNKS_AT_ONCE):
        some = chunks[start : start + _CHUNKS_AT_ONCE]
        nats += lanes.score([read(corpus, chunk, context) for chunk in some]).nats
    return sum(chunk.stop - chunk.start for chunk in chunks), nats
