import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import oracle
from tests.models import SMALL, model_in_session, random_audio, random_weights
from wavenet.corpus.chunks import Chunk
from wavenet.parallel.cluster import Cluster
from wavenet.parallel.pieces import cut
from wavenet.parallel.towers import Towers
from wavenet.runtime.tf_compat import tf
from wavenet.storage.run_directory import PiecePlan

pytestmark = pytest.mark.tf1

plans = st.builds(PiecePlan, st.integers(1, 3000), st.integers(1, 5), st.booleans())


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=4), plans, st.integers(1, 30))
def test_pieces_hold_each_target_once_after_its_context(lengths, plan, context):
    chunks = [
        Chunk(np.arange(-context, length, dtype=np.float32), length, speaker)
        for speaker, length in enumerate(lengths)
    ]
    targets = []
    for piece in cut(chunks, plan, context):
        assert piece.audio.size <= plan.size + context
        for audio, length, speaker in zip(*piece[:3]):
            assert length > 0 and (np.diff(audio[: context + length]) == 1).all()
            targets += [(speaker, target) for target in audio[context : context + length]]
    assert sorted(targets) == [(s, t) for s, length in enumerate(lengths) for t in range(length)]


def test_clips_of_every_length_make_few_shapes_and_fill_the_lanes():
    shapes = set()
    for length in range(4000, 100_000, 37):
        pieces = cut([Chunk(np.zeros(5117 + length), length, 0)], PiecePlan(7680, 2), 5117)
        assert len(pieces) % 2 == 0
        shapes.update(piece.audio.shape for piece in pieces)
    assert len(shapes) <= 20


def test_short_pieces_are_batched_but_every_tower_gets_some():
    chunks = [Chunk(np.zeros(110), 100, 0)] * 8
    assert [len(p.audio) for p in cut(chunks, PiecePlan(10_000, 2, True), 10)] == [4, 4]
    assert [len(p.audio) for p in cut(chunks, PiecePlan(350, 2, True), 10)] == [3, 3, 2]


@pytest.mark.parametrize(
    "plan", [PiecePlan(1000), PiecePlan(64, 2), PiecePlan(7), PiecePlan(400, 1, batched=True)]
)
def test_gradients_do_not_depend_on_the_pieces(plan):
    weights, context = random_weights(SMALL), SMALL.params.receptive_field
    lengths, speakers = [301, 17, 150], [3, 0, 3]
    chunks = [Chunk(random_audio(context + n, n), n, s) for n, s in zip(lengths, speakers)]
    padded = np.stack([np.pad(chunk.audio, (0, 301 - chunk.length)) for chunk in chunks])
    with model_in_session(SMALL, weights, batch_size=3) as (model, sess):
        variables = [model.named_variables[name] for name in SMALL.flat_shapes]
        uncut = model.loss(padded, speakers, lengths=lengths)
        gradients = tf.gradients(uncut, variables, unconnected_gradients="zero")
        expected = np.concatenate(sess.run([tf.reshape(g, [-1]) for g in gradients]))
        towers = Towers(sess, model, ["/cpu:0"], plan, 2, Cluster())
        totals = towers.gradients(chunks)
        towers.close()
    assert totals.samples == sum(lengths)
    np.testing.assert_allclose(totals.gradient / totals.samples, expected, atol=1e-5)
    nats = [oracle.losses(SMALL.params, weights, c.audio, c.speaker)[-c.length :] for c in chunks]
    assert totals.loss == pytest.approx(np.concatenate(nats).sum(), rel=1e-5)
