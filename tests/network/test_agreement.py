"""The graph, the compiled sampler and the oracle are three accounts of one function."""

import numpy as np
import pytest
from hypothesis import given, settings

from tests import oracle
from tests.models import (
    a_speaker,
    architectures,
    model_in_session,
    random_audio,
    random_weights,
    sample_losses,
)
from wavenet import Sampler
from wavenet.audio import mu_law
from wavenet.system.tf_compat import tf

pytestmark = pytest.mark.tf1


@given(architectures)
def test_sampler_matches_oracle(architecture):
    weights, speaker = random_weights(architecture), a_speaker(architecture)
    audio = random_audio(2 * architecture.params.receptive_field + 5)
    actual = Sampler(architecture, weights).logits(audio, speaker=speaker)
    expected = oracle.logits(architecture.params, weights, audio, speaker)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@given(architectures)
def test_fast_sampler_matches_oracle_as_closely_as_8_bits_allow(architecture):
    weights, speaker = random_weights(architecture), a_speaker(architecture)
    audio = random_audio(2 * architecture.params.receptive_field + 5)
    actual = Sampler(architecture, weights, precision="fast").logits(audio, speaker=speaker)
    expected = oracle.logits(architecture.params, weights, audio, speaker)
    np.testing.assert_allclose(actual, expected, atol=0.05 * max(np.abs(expected).max(), 1))


@given(architectures)
def test_fast_sampler_is_exact_for_weights_that_8_bits_can_hold(architecture):
    weights, speaker = random_weights(architecture), a_speaker(architecture)
    for name, weight in weights.items():
        if weight.ndim == 3:  # Each column's largest value is 127 steps.
            step = np.abs(weight).max() / 127 if "skip" not in name else 1 / 512
            weights[name] = np.clip(np.rint(weight / step), -127, 127) * np.float32(step)
            weights[name][0, 0] = 127 * step
    audio = random_audio(2 * architecture.params.receptive_field + 5)
    actual = Sampler(architecture, weights, precision="fast").logits(audio, speaker=speaker)
    expected = oracle.logits(architecture.params, weights, audio, speaker)
    np.testing.assert_allclose(actual, expected, atol=2e-3 * max(np.abs(expected).max(), 1))


@settings(max_examples=15)
@given(architectures)
def test_graph_matches_oracle_for_each_clip_of_a_batch(architecture):
    params, weights = architecture.params, random_weights(architecture)
    clips = [random_audio(params.receptive_field + 20, seed) for seed in range(3)]
    speakers = [3, 0, 1] if architecture.gc_channels else None
    with model_in_session(architecture, weights, batch_size=3) as (model, sess):
        actual = sess.run(sample_losses(model, np.stack(clips), speakers))
    for i, clip in enumerate(clips):
        expected = oracle.losses(params, weights, clip, speakers and speakers[i])
        np.testing.assert_allclose(actual[i], expected[-20:], atol=1e-4)


@settings(max_examples=8)
@given(architectures)
def test_both_predict_methods_match_oracle_from_the_first_sample(architecture):
    params, weights = architecture.params, random_weights(architecture)
    levels, speaker = params.quantization_channels, a_speaker(architecture)
    codes = mu_law.encode(random_audio(params.receptive_field + 8), levels)
    rows = oracle.logits(params, weights, mu_law.decode(codes, levels), speaker)
    with model_in_session(architecture, weights) as (model, sess):
        fed = tf.placeholder(tf.int32)
        whole = model.predict_proba(fed, speaker)
        incremental = model.predict_proba_incremental(fed, speaker)
        sess.run(model.init_ops)
        for t, expected in enumerate(np.exp(oracle.log_softmax(rows))):
            stepped, _ = sess.run([incremental, model.push_ops], {fed: codes[t]})
            np.testing.assert_allclose(stepped, expected, atol=1e-4)
            np.testing.assert_allclose(sess.run(whole, {fed: codes[: t + 1]}), expected, atol=1e-4)


@settings(max_examples=15)
@given(architectures)
def test_a_sample_changes_no_prediction_before_it_nor_beyond_the_receptive_field(architecture):
    weights, speaker = random_weights(architecture), a_speaker(architecture)
    field = architecture.params.receptive_field
    t = field + 5
    clips = np.stack([random_audio(t + field + 6)] * 2)
    clips[:, t] = (-0.9, 0.9)

    sampler = Sampler(architecture, weights)
    first, second = (sampler.logits(clip, speaker=speaker) for clip in clips)
    np.testing.assert_array_equal(first[:t], second[:t])
    np.testing.assert_array_equal(first[t + field :], second[t + field :])

    with model_in_session(architecture, weights) as (model, sess):
        clip = tf.placeholder(tf.float32, [1, None])
        losses = sample_losses(model, clip, speaker)[0]
        first, second = (sess.run(losses, {clip: [audio]}) for audio in clips)
    np.testing.assert_array_equal(first[: t - field], second[: t - field])
    np.testing.assert_array_equal(first[t + 1 :], second[t + 1 :])
    assert first[t - field] != second[t - field] or not architecture.params.use_biases
