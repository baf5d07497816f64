import numpy as np
import pytest

from tests.models import SMALL, model_in_session, random_weights, stepper
from wavenet import optimizer_factory
from wavenet.system.tf_compat import tf

pytestmark = pytest.mark.tf1


@pytest.mark.parametrize("name", ["adam", "sgd", "rmsprop"])
def test_the_stacked_optimiser_equals_one_on_each_variable(name):
    weights = random_weights(SMALL)
    steps = [random_weights(SMALL, seed) for seed in (1, 2, 3)]
    with stepper(SMALL, weights, optimizer=name, momentum=0.5) as (state, apply):
        for step in steps:
            measures = apply(step, 0.1)
        norm = np.linalg.norm(SMALL.layout.flatten(step))
        assert measures.gradient_norm == pytest.approx(norm, 1e-4)
        actual = state.read()

    with model_in_session(SMALL, weights) as (model, sess):
        optimizer = optimizer_factory[name](learning_rate=0.1, momentum=0.5)
        fed = {key: tf.placeholder(tf.float32, value.shape) for key, value in weights.items()}
        update = optimizer.apply_gradients([(fed[k], v) for k, v in model.named_variables.items()])
        sess.run([variable.initializer for variable in optimizer.variables()])
        for step in steps:
            sess.run(update, {fed[key]: gradient for key, gradient in step.items()})
        for key, expected in sess.run(model.named_variables).items():
            np.testing.assert_allclose(actual[key], expected, atol=1e-5)
        for slot in optimizer.get_slot_names():  # In the order in which every release stores them.
            slots = {key: optimizer.get_slot(v, slot) for key, v in model.named_variables.items()}
            expected = SMALL.layout.flatten(sess.run(slots))
            np.testing.assert_allclose(actual[f"optimizer/{name}/{slot}"], expected, atol=1e-5)


def test_clipping_shortens_only_a_long_gradient_and_the_average_trails_the_weights():
    direction = np.full(SMALL.parameter_count, SMALL.parameter_count**-0.5, np.float32)
    options = {"optimizer": "sgd", "momentum": 0, "clip_norm": 2, "ema_decay": 0.9}
    with stepper(SMALL, SMALL.layout.unflatten(0 * direction), **options) as (state, apply):
        for norm, step, moved, averaged in ((1, 10, 1, 0.5), (50, 1000, 3, 0.75)):
            apply(SMALL.layout.unflatten(-norm * direction), 1.0, step)
            after = state.read()
            np.testing.assert_allclose(SMALL.layout.flatten(after), moved * direction, 1e-5)
            np.testing.assert_allclose(after["average/weights"], averaged * direction, 1e-5)
