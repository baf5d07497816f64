import numpy as np
import pytest

from tests import oracle
from tests.models import SMALL, model_in_session, random_audio, random_weights
from wavenet import InputError, WaveNetModel
from wavenet.config.architecture import EMBEDDING, Architecture
from wavenet.system.tf_compat import tf

pytestmark = pytest.mark.tf1

WEIGHTS = random_weights(SMALL)
FIELD = SMALL.params.receptive_field


def test_receptive_field():
    dilations = [2**i for i in range(10)] * 5
    assert WaveNetModel.calculate_receptive_field(2, dilations, False, 32) == 5117
    assert WaveNetModel.calculate_receptive_field(3, [1, 2], True, 8) == 14


def test_variables_have_classic_names_keys_and_first_values():
    with tf.Graph().as_default(), tf.Session() as sess:
        model = WaveNetModel(1, [1], 2, 30, 20, 40, 256, True, False, 32, False, 5, 5)
        names = {variable.op.name for variable in tf.global_variables()}
        sess.run(tf.global_variables_initializer())
        values = sess.run(model.variables)
    in_layer = "filter gate dense skip gc_filter gc_gate Variable Variable_1 Variable_2 Variable_3"
    at_end = "postprocess1 postprocess2 Variable Variable_1"
    assert names == {
        "wavenet/embeddings/gc_embedding",
        "wavenet/causal_layer/filter",
        *(f"wavenet/dilated_stack/layer0/{name}" for name in in_layer.split()),
        *(f"wavenet/postprocessing/{name}" for name in at_end.split()),
    }
    layer = values["dilated_stack"][0]
    assert layer["gc_filtweights"].shape == layer["gc_gateweights"].shape == (1, 5, 20)
    biases = [layer[f"{part}_bias"] for part in ("filter", "gate", "dense", "skip")]
    biases += [values["postprocessing"][f"postprocess{i}_bias"] for i in (1, 2)]
    assert [bias.tolist() for bias in biases] == [[0] * n for n in (20, 20, 30, 40, 40, 256)]
    np.testing.assert_array_equal(values["embeddings"]["gc_embedding"], np.eye(5))
    limit = np.sqrt(6 / (2 * 30 + 2 * 20))
    assert 0.95 * limit < np.abs(layer["filter"]).max() <= limit


def test_padded_batch_loss_is_the_length_weighted_mean():
    lengths, speakers = [40, 7, 23], [1, 3, 0]
    clips = [random_audio(FIELD + length, length) for length in lengths]
    padded = np.stack([np.pad(clip, (0, FIELD + 40 - len(clip))) for clip in clips])
    with model_in_session(SMALL, WEIGHTS, batch_size=3) as (model, sess):
        together = sess.run(model.loss(padded, speakers, lengths=lengths))
        model.batch_size = 1
        alone = sess.run([model.loss(*pair) for pair in zip(clips, speakers)])
    assert together == pytest.approx(np.average(alone, weights=lengths), abs=1e-5)


def test_loss_takes_any_shape_and_adds_l2_of_weights_alone():
    clips = np.stack([random_audio(FIELD + 9, seed) for seed in (0, 1)])
    plain = np.mean([oracle.losses(SMALL.params, WEIGHTS, clip, 1)[-9:] for clip in clips])
    l2 = sum((w**2).sum() / 2 for name, w in WEIGHTS.items() if "Variable" not in name)
    with model_in_session(SMALL, WEIGHTS, batch_size=2) as (model, sess):
        WaveNetModel(1, [1], 2, 4, 4, 4)  # Another model's weights are not this one's to decay.
        audio, ids = tf.placeholder(tf.float32), tf.placeholder(tf.int32)
        loss = model.loss(audio, ids, 0.01, name="mine")
        for shape, speakers in (([2, -1], [1, 1]), ([2, -1, 1], [[1], [1]]), ([-1], 1)):
            feed = {audio: clips.reshape(shape), ids: speakers}
            assert sess.run(loss, feed) == pytest.approx(plain + 0.01 * l2, rel=1e-5)
        summary = tf.Summary.FromString(sess.run(tf.summary.merge_all(), feed))
    assert {v.tag: v.simple_value for v in summary.value}["mine/loss"] == pytest.approx(plain, 1e-5)


def test_dense_condition_equals_the_table_row():
    clip = random_audio(FIELD + 9)
    weights = {name: value for name, value in WEIGHTS.items() if name != EMBEDDING}
    with model_in_session(Architecture(SMALL.params, 3), weights) as (model, sess):
        loss = sess.run(model.loss(clip, WEIGHTS[EMBEDDING][2]))
        with pytest.raises(InputError, match="4 channels, not 3"):
            model.loss(clip, np.zeros(4))
    assert loss == pytest.approx(oracle.losses(SMALL.params, WEIGHTS, clip, 2)[-9:].mean(), 1e-5)


def test_incremental_state_advances_only_with_push_ops_and_resets_with_init_ops():
    with model_in_session(SMALL, WEIGHTS) as (model, sess):
        code, speaker = tf.placeholder(tf.int32), tf.placeholder(tf.int32)
        proba = model.predict_proba_incremental(code, speaker)
        feed = {code: [5], speaker: 1}
        sess.run(model.init_ops)
        first = sess.run(proba, feed)
        np.testing.assert_array_equal(sess.run([proba, *model.push_ops], feed)[0], first)
        assert np.abs(sess.run(proba, feed) - first).max() > 1e-4
        sess.run(model.init_ops)
        np.testing.assert_array_equal(sess.run(proba, feed), first)
