"""Each variable of a stored model is used, or refused."""

from dataclasses import asdict

import numpy as np
import pytest

from tests.helpers import write_json
from tests.models import SMALL, random_weights
from wavenet import InputError
from wavenet.runs.stored_model import read_model
from wavenet.system.tf_compat import tf

WEIGHTS = random_weights(SMALL)


def saved(tensors, folder):
    with tf.Graph().as_default(), tf.Session() as sess:
        variables = {name: tf.Variable(value) for name, value in tensors.items()}
        sess.run(tf.global_variables_initializer())
        tf.train.Saver(variables).save(sess, str(folder / "model.ckpt-1"))
    write_json(folder / "wavenet_params.json", asdict(SMALL.params))
    return folder


@pytest.mark.parametrize("skip", ["slip", "skip"])
def test_a_forks_named_biases_load_whole(tmp_path, caplog, skip):
    def forks_name(name):
        scope, _, last = name.rpartition("/")
        parts = (
            ["filter", "gate", "dense", skip]
            if "layer" in scope
            else ["postprocess1", "postprocess2"]
        )
        number = int(last.partition("_")[2] or 0) if last.startswith("Variable") else None
        return name if number is None else f"{scope}/{parts[number]}_bias"

    tensors = {forks_name(name): value for name, value in WEIGHTS.items()}
    slots = {f"{name}/Adam_1": value for name, value in tensors.items()}
    numbers = {"beta1_power": np.float32(0.9), "learning_rate": np.float32(0.1), "Variable": 7}
    model = read_model(saved({**tensors, **slots, **numbers}, tmp_path))
    np.testing.assert_equal(model.weights, WEIGHTS)
    assert not caplog.text


def test_variables_with_no_place_are_refused(tmp_path):
    extra = ["upsample/kernel", "wavenet/causal_layer/bias", "wavenet/dilated_stack/layer2/lc_gate"]
    with pytest.raises(InputError, match=f"3 variables .* no place for: {', '.join(extra)}"):
        read_model(saved({**WEIGHTS, **dict.fromkeys(extra, np.ones(2, np.float32))}, tmp_path))
