import numpy as np
import pytest

import wavenet
from tests import oracle
from wavenet.audio import mu_law
from wavenet.system.tf_compat import tf

pytestmark = pytest.mark.tf1


@pytest.fixture
def sess():
    with tf.Graph().as_default(), tf.Session() as session:
        yield session


@pytest.mark.parametrize("levels", [2, 123, 256])
def test_mu_law_round_trips_and_matches_numpy(sess, levels):
    codes = np.arange(levels)
    audio = sess.run(wavenet.mu_law_decode(codes, levels))
    assert audio.dtype == mu_law.decode(codes, levels).dtype == np.float32
    np.testing.assert_allclose(audio, mu_law.decode(codes, levels), atol=1e-6)
    np.testing.assert_allclose(audio[[0, -1]], [-1, 1], atol=1e-6)
    np.testing.assert_array_equal(sess.run(wavenet.mu_law_encode(audio, levels)), codes)
    np.testing.assert_array_equal(mu_law.encode(audio, levels), codes)


def test_mu_law_clips_and_puts_silence_at_128(sess):
    codes = sess.run(wavenet.mu_law_encode([-3.0, -0.5, 0.0, 0.5, 3.0], 256))
    assert codes.tolist() == [0, 16, 128, 239, 255]


@pytest.mark.parametrize("width, dilation", [(1, 1), (2, 1), (2, 4), (3, 5)])
def test_causal_conv_and_its_gradient(sess, width, dilation):
    random = np.random.RandomState(0)
    x, kernel = (random.normal(size=s).astype(np.float32) for s in ((2, 23, 3), (width, 3, 4)))
    weights = tf.constant(kernel)
    result = wavenet.causal_conv(x, weights, dilation, name="conv")
    expected = np.stack([oracle.convolve(clip, kernel, dilation) for clip in x])
    np.testing.assert_allclose(sess.run(result), expected, atol=1e-5)
    gradient = sess.run(tf.gradients(result, weights)[0])
    np.testing.assert_allclose(gradient[0, :, 0], x[:, : expected.shape[1]].sum((0, 1)), atol=1e-4)


def test_time_to_batch_and_back(sess):
    x = np.arange(1, 11, dtype=np.float32).reshape(2, 5, 1)
    phases = wavenet.time_to_batch(x, 2)
    assert sess.run(phases)[..., 0].tolist() == [[1, 3, 5], [6, 8, 10], [2, 4, 0], [7, 9, 0]]
    np.testing.assert_array_equal(sess.run(wavenet.batch_to_time(phases, 2))[:, :5], x)


@pytest.mark.parametrize(
    "name, moved",
    [
        ("sgd", 0.1 * 1e-3),
        ("adam", 0.1 * 1e-3 / (1e-3 + 1e-4 / np.sqrt(1e-3))),
        ("rmsprop", 0.1 * 1e-3 / np.sqrt(0.9 + 1e-7 + 1e-5)),
    ],
)
def test_first_step_of_each_optimiser(sess, name, moved):
    weight = tf.Variable(0.0)
    step = wavenet.optimizer_factory[name](learning_rate=0.1, momentum=0.9).minimize(weight * 1e-3)
    sess.run(tf.global_variables_initializer())
    sess.run(step)
    assert sess.run(weight) == pytest.approx(-moved, rel=1e-4)
