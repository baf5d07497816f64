"""Changed networks: the examples of docs/changing-the-model.md, and the check of accelerators."""

import re
from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import ROOT
from tests.models import SMALL, VOCODER, example_of, model_in_session, random_audio, random_weights
from wavenet import InputError, Network, Sampler
from wavenet.config.architecture import Architecture
from wavenet.config.params_file import read_params
from wavenet.data.example import stacked
from wavenet.generation.probe import examine
from wavenet.generation.variants import variant_for
from wavenet.network import choice
from wavenet.network.passes import WholePass
from wavenet.network.weights import constant_weights
from wavenet.system.tf_compat import tf
from wavenet.training.devices import Devices
from wavenet.training.towers import training_pass

PAGE = (ROOT / "docs/changing-the-model.md").read_text()
*_CLASSES, SCRIPT = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
SOURCE = "\n\n".join(_CLASSES)
EXAMPLES = ["Relu", "Dropout", "LayerNorm", "SmallLogits"]
FUSABLE = replace(SMALL, params=replace(SMALL.params, residual_channels=16, dilation_channels=16))
FIELD = FUSABLE.params.receptive_field


def changed(network, architecture=FUSABLE):
    if isinstance(network, str):
        examples = {"__name__": "networks"}
        exec(SOURCE, examples)
        network = examples[network]
    return replace(architecture, variant=variant_for(architecture, network))


def piece_of(audio):
    piece = stacked([example_of(each, FIELD, speaker=2) for each in audio], len(audio[0]) - FIELD)
    return piece._replace(**{name: tf.constant(value) for name, value in piece._asdict().items()})


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_gradient_that_trains_is_the_slope_of_the_loss(name):
    architecture = changed(name)
    values = random_weights(architecture)
    with tf.Graph().as_default(), tf.Session() as sess:
        weights = constant_weights(architecture, values)
        piece = piece_of([random_audio(FIELD + 40, seed) for seed in (0, 1)])
        shortcuts = Devices(on_gpu=False, towers=1).shortcuts(architecture)
        gradients, loss = training_pass(
            architecture, shortcuts, piece, weights, None, tf.constant([3, 4])
        )
        total = sum(loss.added.values(), loss.nats)
        for (key, weight), gradient in zip(weights.items(), sess.run(gradients)):
            value, size = sess.run(weight), np.linalg.norm(gradient)
            step = (1e-3 * gradient / max(size, 1e-9)).reshape(value.shape)
            up, down = (sess.run(total, {weight: value + each}) for each in (step, -step))
            assert (up - down) / 2e-3 == pytest.approx(size, rel=0.03, abs=0.05), key
            assert size > 0 or key.startswith("extra/layer3"), key  # Nothing follows that one.


@pytest.mark.parametrize("name", EXAMPLES)
def test_generation_computes_what_the_training_graph_does(name):
    architecture = changed(name)
    values, audio = random_weights(architecture), random_audio(3 * FIELD)
    with tf.Graph().as_default(), tf.Session() as sess:
        piece = piece_of([np.pad(audio, (FIELD - 1, 1))])
        expected = sess.run(
            WholePass(architecture, constant_weights(architecture, values), piece).outputs
        )

    sampler = Sampler(architecture, values)
    np.testing.assert_allclose(sampler.logits(audio, speaker=2), expected, atol=1e-4)
    is_stock = np.allclose(Sampler(FUSABLE, values).logits(audio, speaker=2), expected, atol=1e-4)
    assert sampler.is_compiled == is_stock == (name in ("Dropout", "SmallLogits"))


@pytest.mark.tf1
def test_the_classic_class_runs_the_subclass_in_all_of_its_graphs():
    architecture = changed(Scaled)
    values, codes = random_weights(architecture), np.arange(20)
    with model_in_session(FUSABLE, values, network=Scaled) as (model, sess):
        code = tf.placeholder(tf.int32)
        stepped = model.predict_proba_incremental(code, 1)
        sess.run(model.init_ops)
        for each in codes:
            last = sess.run([stepped, model.push_ops], {code: each})[0]
        np.testing.assert_allclose(last, sess.run(model.predict_proba(codes, 1)), atol=1e-5)
        loss = model.loss(random_audio(FIELD + 9), 1)
        assert sess.run(tf.gradients(loss, model.variables["extra"]["gain"]))[0].any()
    with model_in_session(FUSABLE, random_weights(FUSABLE)) as (model, sess):
        assert np.abs(last - sess.run(model.predict_proba(codes, 1))).max() > 1e-3


class Scaled(Network):
    def head(self, skips):
        return super().head(skips * self.weight("gain", [self.params.skip_channels], initial=1))


class Respelt(Network):
    def activation(self, filter_, gate):
        return (2 * tf.sigmoid(2 * filter_) - 1) * tf.sigmoid(gate)


class LastLayerOnly(Network):
    def layer(self, x, layer):
        x, output = super().layer(x, layer)
        return x, output * (1.1 if layer.index == 3 else 1)


class RarelyClipped(Network):
    def activation(self, filter_, gate):
        return super().activation(tf.clip_by_value(filter_, -50, 50), gate)


class FrozenGate(Network):
    def activation(self, filter_, gate):
        return super().activation(filter_, tf.stop_gradient(gate))


class LossInLayers(Network):
    def activation(self, filter_, gate):
        self.add_loss("gate_loss", tf.square(gate))
        return super().activation(filter_, gate)


class DropoutInHead(Network):
    def head(self, skips):
        return super().head(self.dropout(skips, 0.5))


class ReluOutsideTraining(Network):
    def activation(self, filter_, gate):
        return super().activation(filter_, gate) if self.training else tf.nn.relu(filter_)


class ShorterLongTaps(Network):
    def layer(self, x, layer):
        reach = layer.reach._replace(dilation=min(layer.reach.dilation, 7))
        return super().layer(x, layer._replace(reach=reach))


class RarelySkipped(Network):
    def layer(self, x, layer):
        x, output = super().layer(x, layer)
        if self.training:
            output *= tf.floor(0.9999 + tf.random.stateless_uniform([], self.random_seed()))
        return x, output


class CappedLogits(Network):
    def head(self, skips):
        logits = super().head(skips)
        return logits - tf.nn.relu(logits - 50)


class SoftlyCappedLogits(Network):
    def head(self, skips):
        return 300 * tf.tanh(super().head(skips) / 300)


class ClippedGradient(Network):
    def activation(self, filter_, gate):
        clipped = tf.custom_gradient(lambda x: (x, lambda d: tf.clip_by_value(d, -1e3, 1e3)))
        return clipped(super().activation(filter_, gate))


@pytest.mark.parametrize(
    "network, why_not_fused, why_not_compiled",
    [
        (Respelt, "", ""),
        (DropoutInHead, "", ""),
        pytest.param(Scaled, "", "other outputs", marks=pytest.mark.tf1),
        (LastLayerOnly, "other outputs", "other outputs"),
        (RarelyClipped, "could miss", "could miss"),
        (FrozenGate, "another gradient", ""),
        (LossInLayers, "adds a loss", ""),
        (ReluOutsideTraining, "other outputs", "other outputs"),
        (ShorterLongTaps, "looks back", "looks back"),
        (RarelySkipped, "could miss", ""),
        (CappedLogits, "", "could miss"),
        (SoftlyCappedLogits, "", "could miss"),
        (ClippedGradient, "could miss", ""),
    ],
)
def test_an_accelerator_runs_only_if_it_computes_the_same(network, why_not_fused, why_not_compiled):
    deep = replace(FUSABLE, params=replace(FUSABLE.params, dilations=(1, 2, 4, 16)))
    variant = changed(network, deep).variant
    for reason, expected in zip(
        (variant.why_not_fused, variant.why_not_compiled), (why_not_fused, why_not_compiled)
    ):
        assert expected in reason and bool(reason) == bool(expected)


@pytest.mark.tf1
@pytest.mark.parametrize("preset", ["small", "vocoder", "singing", "tts"])
def test_the_accelerators_match_the_definition_that_starts_without_a_check(preset):
    params = replace(read_params(preset).params, dilations=(1, 2, 4))
    assert examine(Network, Architecture(params, gc_channels=3)) is None
    assert choice.definition_digest() == choice.CHECKED_DIGEST, "update CHECKED_DIGEST"
    assert choice.changed_network(None) is None


def test_a_program_that_replaces_a_method_has_changed_the_network(monkeypatch):
    monkeypatch.setattr(Network, "activation", lambda self, filter_, gate: filter_ * gate)
    assert "other outputs" in variant_for(FUSABLE, None).why_not_compiled


def test_an_edit_to_the_loss_of_training_alone_is_a_change(monkeypatch):
    stock = Network.loss
    halved = lambda self, *both: stock(self, *both) * (0.5 if self.training else 1)  # noqa: E731
    monkeypatch.setattr(Network, "loss", halved)
    assert variant_for(FUSABLE, None).name == choice.EDITED


def test_another_loss_has_another_digest_and_must_be_a_vector():
    class Halved(Network):
        def loss(self, outputs, targets):
            return super().loss(outputs, targets) / 2

    class Column(Network):
        def loss(self, outputs, targets):
            return super().loss(outputs, targets)[:, None]

    same, also, other = (changed(each).variant.loss_digest for each in (Respelt, "Dropout", Halved))
    assert same == also != other
    with pytest.raises(InputError, match="a value for each row"):
        changed(Column)


def test_stored_fingerprints_stay_valid():
    assert changed("Relu", VOCODER).variant.fingerprint[:3] == pytest.approx(
        [-3.740, -1.035, 8.049], rel=1e-3
    )


class BatchNorm(Network):
    def head(self, skips):
        return super().head(skips - tf.reduce_mean(skips, axis=0))


class Unseeded(Network):
    def head(self, skips):
        return super().head(tf.nn.dropout(skips, rate=0.1) if self.training else skips)


class OwnVariable(Network):
    def head(self, skips):
        return super().head(skips * tf.Variable(1.0))


class TooNarrow(Network):
    def head(self, skips):
        return super().head(skips)[:, :5]


class Mistyped(Network):
    def head(self, skips):
        return self.haed(skips)


class TakenName(Network):
    def head(self, skips):
        self.add_loss("loss", skips)
        return super().head(skips)


@pytest.mark.parametrize(
    "network, message",
    [
        (BatchNorm, "mixes different rows"),
        (Unseeded, r"Use self\.dropout"),
        (OwnVariable, r"self\.weight"),
        (TooNarrow, "5 channels, and this model needs 32"),
        (Mistyped, r"test_changed\.py, line \d+: AttributeError"),
        (TakenName, "does not use yet"),
        (dict, "no subclass of wavenet.Network"),
    ],
)
def test_a_network_that_cannot_work_is_refused_with_the_cause(network, message):
    with pytest.raises(InputError, match=message):
        changed(network)


@pytest.mark.parametrize(
    "effect",
    [
        lambda x: tf.print("layer"),
        lambda x: tf.numpy_function(lambda: True, [], tf.bool),
        lambda x: tf.debugging.check_numerics(x, "layer"),
    ],
    ids=["print", "python", "check"],
)
def test_no_accelerator_drops_a_side_effect_that_leaves_the_outputs_alone(effect):
    class Watched(Network):
        def layer(self, x, layer):
            with tf.control_dependencies([effect(x)]):
                return super().layer(tf.identity(x), layer)

    variant = changed(Watched).variant
    assert "uses the op" in variant.why_not_fused and "uses the op" in variant.why_not_compiled
