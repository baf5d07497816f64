"""Muon and smooth codes, against the same arithmetic written plainly in NumPy."""

import numpy as np
import pytest

from tests.models import SMALL, VOCODER, random_weights, stepper
from wavenet.config.architecture import Architecture
from wavenet.config.params import ModelParams
from wavenet.system.tf_compat import tf
from wavenet.training.muon import orthogonalised
from wavenet.training.update_rules import input_basis, output_basis, smooth_first_values

pytestmark = pytest.mark.tf1

INPUT_TABLE = "wavenet/causal_layer/filter"
OUTPUT_MATRIX = "wavenet/postprocessing/postprocess2"


def newton_schulz(matrix):
    left, values, right = np.linalg.svd(matrix.astype(float), full_matrices=False)
    values /= np.linalg.norm(values)
    for _ in range(5):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    return left * values @ right


@pytest.mark.parametrize("shape", [(6, 20), (20, 6), (1, 1)])
def test_singular_values_come_near_one_and_a_zero_matrix_stays_zero(shape):
    matrix = np.random.RandomState(0).normal(size=shape).astype("f")
    with tf.Graph().as_default(), tf.Session() as sess:
        result, zeros = sess.run(orthogonalised(tf.constant(np.stack([1e-4 * matrix, 0 * matrix]))))
    np.testing.assert_allclose(result, newton_schulz(matrix), atol=1e-4)
    assert np.abs(np.linalg.svd(result, compute_uv=False) - 1).max() < 0.35
    assert not zeros.any()


@pytest.mark.parametrize("shape", [(1100, 400), (400, 400)])
def test_blocks_give_the_whole_result_even_where_one_direction_dominates(shape):
    random = np.random.RandomState(0)
    matrix = (random.normal(size=shape) * np.logspace(0, -6, shape[1])).astype("f")
    matrix = matrix @ np.linalg.qr(random.normal(size=(400, 400)))[0].astype("f")
    with tf.Graph().as_default(), tf.Session() as sess:
        result = sess.run(orthogonalised(tf.constant(matrix), in_blocks=True))
    np.testing.assert_allclose(result, newton_schulz(matrix), atol=1e-3)


def test_the_graph_that_each_start_writes_for_tensorboard_holds_no_large_constants():
    default = Architecture(ModelParams())
    with stepper(default, random_weights(default), optimizer="muon", smooth_codes=True):
        assert tf.get_default_graph().as_graph_def().ByteSize() < 1_000_000


def matrices_of(architecture):
    """Each hidden matrix, as its weights' names and the axis along which they are joined."""
    layers = [f"wavenet/dilated_stack/layer{i}" for i in range(len(architecture.params.dilations))]
    yield [f"{layer}/skip" for layer in layers], 0
    yield ["wavenet/postprocessing/postprocess1"], 0
    for layer in layers:
        yield [f"{layer}/filter", f"{layer}/gate"], 1
        yield [f"{layer}/dense"], 0
        if architecture.params.has_frames:
            yield [f"{layer}/lc_filter", f"{layer}/lc_gate"], 1
    if architecture.params.has_frames:
        yield ["wavenet/local_condition/filter"], 0


@pytest.mark.parametrize("architecture", [SMALL, VOCODER], ids=["codes", "mel"])
def test_muon_moves_the_hidden_matrices_and_adam_the_rest(architecture):
    before, first, second = (random_weights(architecture, seed) for seed in range(3))
    after = {}
    for name in ("adam", "muon"):
        options = {"momentum": 0.5, "muon_weight_decay": 0.25, "ema_decay": 0.5}
        with stepper(architecture, before, optimizer=name, **options) as (state, apply):
            apply(first, 0.1, muon_rate=0)
            apply(second, 0.1, muon_rate=0.3)
            after[name] = state.read(list(before))
            average = state.read()[
                "average/weights"
            ]  # At step 0, it takes the weights as they are.
            np.testing.assert_allclose(average, architecture.layout.flatten(after[name]), atol=1e-6)

    for names, axis in matrices_of(architecture):

        def joined(tensors, names=names, axis=axis):
            parts = [tensors[name].reshape(-1, tensors[name].shape[-1]) for name in names]
            return np.concatenate(parts, axis)

        nesterov = 1.5 * joined(second) + 0.25 * joined(first)
        direction = newton_schulz(nesterov) * 0.2 * np.sqrt(max(nesterov.shape))
        expected = joined(before) - 0.3 * (direction + 0.25 * joined(before))
        np.testing.assert_allclose(joined(after["muon"]), expected, atol=1e-4)
        for name in names:
            del after["adam"][name]
    assert {INPUT_TABLE, OUTPUT_MATRIX} < set(after["adam"])
    for name, expected in after["adam"].items():
        np.testing.assert_allclose(after["muon"][name], expected, atol=1e-6)


def test_the_velocity_is_stored_layer_after_layer_as_in_every_release():
    gradient = random_weights(VOCODER, 1)
    with stepper(VOCODER, random_weights(VOCODER), optimizer="muon") as (state, apply):
        apply(gradient, 0.1)
        velocity = state.read()["optimizer/muon/velocity"]

    def per_layer(*keys):
        layers = range(len(VOCODER.params.dilations))
        return [f"dilated_stack/layer{i}/{key}" for i in layers for key in keys]

    names = [*per_layer("filter", "gate"), *per_layer("dense"), *per_layer("skip")]
    names += ["postprocessing/postprocess1", *per_layer("lc_filter", "lc_gate")]
    expected = [gradient[f"wavenet/{name}"].ravel() for name in [*names, "local_condition/filter"]]
    np.testing.assert_array_equal(velocity, np.concatenate(expected))


def test_smooth_codes_equal_training_a_free_part_and_a_mix():
    before, gradient = random_weights(SMALL), random_weights(SMALL, 1)
    with stepper(SMALL, before, optimizer="sgd", momentum=0, smooth_codes=True) as (state, apply):
        apply(gradient, 0.01)
        after = state.read()
    assert all(name.startswith("optimizer/") for name in after.keys() - before.keys())

    inputs, outputs = input_basis(32), output_basis(32)
    gradient[INPUT_TABLE] += inputs @ (inputs.T @ gradient[INPUT_TABLE])
    gradient[OUTPUT_MATRIX] += (gradient[OUTPUT_MATRIX] @ outputs) @ outputs.T
    for name in before:
        np.testing.assert_allclose(after[name], before[name] - 0.01 * gradient[name], atol=1e-4)


def test_first_tables_are_smooth_and_a_model_without_codes_has_none():
    table = smooth_first_values(SMALL, seed=0)[INPUT_TABLE]
    assert np.corrcoef(table[:, 1:].ravel(), table[:, :-1].ravel())[0, 1] > 0.9
    assert smooth_first_values(VOCODER, seed=0) == {}
