import numpy as np
import pytest

from tests.models import SMALL, model_in_session, random_weights
from wavenet import optimizer_factory
from wavenet.runtime.tf_compat import tf
from wavenet.training.optimisation import Optimisation
from wavenet.training.options import TrainOptions

pytestmark = pytest.mark.tf1


@pytest.mark.parametrize("name", ["adam", "sgd", "rmsprop"])
def test_the_flat_optimiser_equals_one_on_each_variable(name):
    weights = random_weights(SMALL)
    steps = [random_weights(SMALL, seed) for seed in (1, 2, 3)]
    with model_in_session(SMALL, weights) as (model, sess):
        ours = Optimisation(model, TrainOptions(optimizer=name, momentum=0.5))
        sess.run([variable.initializer for variable in ours.state.values()])
        for step in steps:
            flat = np.concatenate([step[key].ravel() for key in SMALL.flat_shapes])
            ours.apply(sess, flat, np.linalg.norm(flat), 0.1, 0)
        norms = ours.squared_norms(flat)
        assert norms == pytest.approx({k: (g**2).sum() for k, g in step.items()}, rel=1e-4)
        actual = sess.run(model.named_variables)

    with model_in_session(SMALL, weights) as (model, sess):
        optimizer = optimizer_factory[name](learning_rate=0.1, momentum=0.5)
        fed = {key: tf.placeholder(tf.float32, value.shape) for key, value in weights.items()}
        update = optimizer.apply_gradients([(fed[k], v) for k, v in model.named_variables.items()])
        sess.run([variable.initializer for variable in optimizer.variables()])
        for step in steps:
            sess.run(update, {fed[key]: gradient for key, gradient in step.items()})
        for key, expected in sess.run(model.named_variables).items():
            np.testing.assert_allclose(actual[key], expected, atol=1e-5)


def test_clipping_shortens_only_a_long_gradient_and_the_average_trails_the_weights():
    options = TrainOptions(optimizer="sgd", momentum=0, clip_norm=2, ema_decay=0.9)
    direction = np.full(SMALL.parameter_count, SMALL.parameter_count**-0.5, np.float32)
    zeros = SMALL.unflatten(0 * direction)
    with model_in_session(SMALL, zeros) as (model, sess):
        ours = Optimisation(model, options)
        sess.run([v.initializer for v in (*ours.state.values(), *ours.averages.values())])
        for norm, step, moved, averaged in ((1, 10, 1, 0.5), (50, 1000, 3, 0.75)):
            ours.apply(sess, -norm * direction, norm, 1.0, step)
            weights = np.concatenate([w.ravel() for w in sess.run(model.named_variables).values()])
            np.testing.assert_allclose(weights, moved * direction, 1e-5)
            np.testing.assert_allclose(
                *sess.run(list(ours.averages.values())), averaged * direction, 1e-5
            )
