import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from tests import oracle
from tests.models import (
    SMALL,
    averaged_by_a_tower,
    example_of,
    model_in_session,
    random_audio,
    random_weights,
)
from wavenet.config.params import ModelParams
from wavenet.config.params_file import read_params
from wavenet.runs.directory import PiecePlan
from wavenet.system.tf_compat import tf
from wavenet.training.pieces import cut, piece_bytes

pytestmark = pytest.mark.tf1

plans = st.builds(PiecePlan, st.integers(1, 3000), st.integers(1, 5), st.booleans())


def pieces_of(lengths, plan, params):
    context = params.receptive_field
    examples = [
        example_of(np.arange(-context, length, dtype=np.float32), context, speaker)
        for speaker, length in enumerate(lengths)
    ]
    return cut(examples, plan, params)


def balance(slots):
    """The mean load over the greatest. A load is the samples computed, padding and context too."""
    loads = [sum(piece.inputs.size for piece in pieces) for pieces in slots]
    return np.mean(loads) / max(loads)


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=4), plans, st.integers(1, 30))
def test_pieces_hold_each_target_once_after_its_context(lengths, plan, dilation):
    params = ModelParams(dilations=[dilation])
    context, targets = params.receptive_field, []
    for piece in (piece for pieces in pieces_of(lengths, plan, params) for piece in pieces):
        streams, time = piece.targets.shape
        assert streams * piece_bytes(params, time) <= piece_bytes(params, plan.size)
        for inputs, own, length, speaker in zip(*piece[:4]):
            assert length > 0
            expected = np.arange(own[0] - context, own[length - 1])
            np.testing.assert_array_equal(inputs[: context + length - 1], expected)
            targets += [(speaker, target) for target in own[:length]]
    assert sorted(targets) == [(s, t) for s, length in enumerate(lengths) for t in range(length)]


def test_clips_of_every_length_make_few_shapes_and_fill_both_lanes():
    shapes = set()
    for length in range(4000, 100_000, 137):
        slots = pieces_of([length], PiecePlan(7680, 2), ModelParams())
        assert balance(slots) > 0.9
        shapes.update(piece.inputs.shape for pieces in slots for piece in pieces)
    assert len(shapes) <= 20


def test_short_pieces_run_side_by_side_and_every_tower_gets_some():
    params = ModelParams(dilations=[8])
    for size, streams in ((10_000, [[4], [4]]), (384, [[3, 1], [3, 1]])):
        slots = pieces_of([100] * 8, PiecePlan(size, 2, batched=True), params)
        assert [[len(piece.length) for piece in pieces] for pieces in slots] == streams


@pytest.mark.parametrize("preset", ["default", "small"])
@pytest.mark.parametrize("batch", [1, 4])
def test_eight_towers_get_equal_work_from_vctk(real_data, preset, batch):
    params = read_params(preset).params
    most = 16_000 if preset == "small" else 100_000
    clips = [soundfile.info(str(path)).frames for path in real_data.glob("audio/vctk/*/*.wav")]
    chunks = [clip // parts for clip in clips for parts in [clip // most + 1] for _ in range(parts)]
    random, plan = np.random.RandomState(0), PiecePlan(262_144, 8, batched=True)
    for _ in range(20):
        assert balance(pieces_of(random.choice(chunks, 8 * batch).tolist(), plan, params)) >= 0.9


@pytest.mark.parametrize(
    "plan", [PiecePlan(1000), PiecePlan(64, 2), PiecePlan(7), PiecePlan(400, 1, batched=True)]
)
def test_gradients_do_not_depend_on_the_pieces(plan):
    weights, context = random_weights(SMALL), SMALL.params.receptive_field
    lengths, speakers = [301, 17, 150], [3, 0, 3]
    clips = [random_audio(context + length, length) for length in lengths]
    padded = np.stack([np.pad(clip, (0, context + 301 - len(clip))) for clip in clips])
    with model_in_session(SMALL, weights, batch_size=3) as (model, sess):
        variables = [model.named_variables[name] for name in SMALL.layout.shapes]
        uncut = model.loss(padded, speakers, lengths=lengths)
        gradients = tf.gradients(uncut, variables, unconnected_gradients="zero")
        expected = np.concatenate(sess.run([tf.reshape(g, [-1]) for g in gradients]))
        examples = [example_of(clip, context, row) for clip, row in zip(clips, speakers)]
        loss, gradient = averaged_by_a_tower(model, sess, examples, plan)
    np.testing.assert_allclose(gradient, expected, atol=1e-5)
    nats = [
        oracle.losses(SMALL.params, weights, clip, speaker)[-length:]
        for clip, speaker, length in zip(clips, speakers, lengths)
    ]
    assert loss == pytest.approx(np.concatenate(nats).mean(), rel=1e-5)
