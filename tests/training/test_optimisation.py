import numpy as np
import pytest

from tests.internals import tf
from tests.models import SMALL, model_in_session, random_weights, stepper
from wavenet import optimizer_factory

pytestmark = pytest.mark.tf1


@pytest.mark.parametrize("name", ["adam", "sgd", "rmsprop"])
def test_the_flat_optimiser_equals_one_on_each_variable(name):
    weights = random_weights(SMALL)
    steps = [random_weights(SMALL, seed) for seed in (1, 2, 3)]
    with model_in_session(SMALL, weights) as (model, sess):
        _, apply = stepper(model, sess, optimizer=name, momentum=0.5)
        for step in steps:
            scalars, norms = apply(step, 0.1)
        assert list(norms) == pytest.approx(
            [np.linalg.norm(step[k]) for k in SMALL.layout.shapes], 1e-4
        )
        assert scalars.gradient_norm == pytest.approx(np.linalg.norm(norms), 1e-4)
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
    direction = np.full(SMALL.parameter_count, SMALL.parameter_count**-0.5, np.float32)
    with model_in_session(SMALL, SMALL.layout.unflatten(0 * direction)) as (model, sess):
        options = {"optimizer": "sgd", "momentum": 0, "clip_norm": 2, "ema_decay": 0.9}
        optimizer, apply = stepper(model, sess, **options)
        for norm, step, moved, averaged in ((1, 10, 1, 0.5), (50, 1000, 3, 0.75)):
            apply(SMALL.layout.unflatten(-norm * direction), 1.0, step)
            weights = SMALL.layout.flatten(sess.run(model.named_variables))
            np.testing.assert_allclose(weights, moved * direction, 1e-5)
            np.testing.assert_allclose(sess.run(optimizer.average), averaged * direction, 1e-5)


@pytest.mark.parametrize("bad, name", [(np.nan, "muon"), (np.inf, "adam"), (1e30, "adam")])
def test_a_gradient_that_is_not_finite_or_whose_square_is_not_changes_nothing(bad, name):
    with model_in_session(SMALL, random_weights(SMALL)) as (model, sess):
        optimizer, apply = stepper(
            model, sess, optimizer=name, smooth_codes=True, ema_decay=0.9, clip_norm=1
        )
        gradient = SMALL.layout.flatten(random_weights(SMALL, 1))
        assert not apply(SMALL.layout.unflatten(gradient), 0.1)[0].is_skipped
        everything = {**model.named_variables, **optimizer.variables}
        before = sess.run(everything)
        gradient[7] = bad
        assert apply(SMALL.layout.unflatten(gradient), 0.1)[0].is_skipped
        np.testing.assert_equal(sess.run(everything), before)
