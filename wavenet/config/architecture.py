"""The names and shapes of a model's weights, shared by the graph, checkpoints and the sampler."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Callable, Mapping, NamedTuple, Sequence, Tuple

import numpy as np

from wavenet.config.heads import FLOW_CLOCK
from wavenet.config.params import ModelParams
from wavenet.errors import InputError, count, printable
from wavenet.system.arrays import FlatLayout, num_elements

Shape = Tuple[int, ...]

SCOPE = "wavenet"
EMBEDDING = f"{SCOPE}/embeddings/gc_embedding"
FRAME_MEAN = f"{SCOPE}/local_condition/mean"
FRAME_LOG_DEVIATION = f"{SCOPE}/local_condition/log_deviation"
TARGET_MEAN = f"{SCOPE}/target/mean"
TARGET_LOG_DEVIATION = f"{SCOPE}/target/log_deviation"
CONSTANT = -50.0  # The `TARGET_LOG_DEVIATION` of a channel that never changes.
FLOW = f"{SCOPE}/flow"
EXTRA = "extra"  # The group, under `SCOPE`, of the weights that a changed network adds.
STATISTICS = (FRAME_MEAN, FRAME_LOG_DEVIATION, TARGET_MEAN, TARGET_LOG_DEVIATION)  # Not learnt.
AVERAGE = "average/weights"  # The moving average of all weights, end to end in `layout`.
FRONT_END = "text/front_end"  # The bytes of JSON, in a model that says text.

_MAX_PARAMETERS = 500_000_000  # A tensor of all gradients must stay under 2 GiB.
# Where a weight's key in `WaveNetModel.variables` is not its name in a checkpoint.
_STORED_NAMES = {"gc_filtweights": "gc_filter", "gc_gateweights": "gc_gate"}
# In the order of their numbers. The frame network has only the first.
_LAYER_BIASES = ("filter_bias", "gate_bias", "dense_bias", "skip_bias")
_POSTPROCESSING_BIASES = ("postprocess1_bias", "postprocess2_bias")


class ExtraWeight(NamedTuple):
    shape: Shape
    initial: float | None = None  # Of every value. With None, it starts as a stock weight would.


@dataclass(frozen=True)
class Variant:
    """A changed network. A run and its checkpoints store the first three fields."""

    name: str
    weights: Mapping[str, ExtraWeight] = field(default_factory=dict)
    fingerprint: Sequence[float] = ()  # What it computes on a fixed input, if that is known.
    network: Any = None  # Its class, which only the user can give.
    loss_digest: int = 0  # Of its loss on that input. Held-out losses compare only if it is equal.
    why_not_fused: str = ""  # Why the fused stack cannot stand in for it, if it cannot.
    why_not_compiled: str = ""  # Why the compiled sampler cannot stand in for it, if it cannot.

    def as_json(self) -> dict[str, Any]:
        shapes = {name: list(weight.shape) for name, weight in self.weights.items()}
        return {"name": self.name, "weights": shapes, "fingerprint": list(self.fingerprint)}

    @classmethod
    def from_json(cls, values: Mapping[str, Any] | None) -> Variant | None:
        if values is None:
            return None
        weights = {name: ExtraWeight(tuple(shape)) for name, shape in values["weights"].items()}
        return cls(str(values["name"]), weights, list(map(float, values["fingerprint"])))

    def missing(self, model: str) -> InputError:
        return InputError(
            f"{model} was trained with a changed network, {printable(self.name)}. Give that class "
            "as --network FILE.py:CLASS, or use the source that has the same edit."
        )


@dataclass(frozen=True)
class Architecture:
    """Without a cardinality, a model with `gc_channels` is conditioned on a dense vector."""

    params: ModelParams
    gc_channels: int | None = None
    gc_cardinality: int | None = None
    variant: Variant | None = field(default=None, compare=False)  # None for the stock network.

    @property
    def network(self) -> Any:
        """The class of a changed network, or None for the stock one."""
        if self.variant and self.variant.network is None:
            raise self.variant.missing("this model")
        return self.variant and self.variant.network

    @property
    def extra_weights(self) -> dict[str, ExtraWeight]:
        """The weights that a changed network adds, by their names in a checkpoint."""
        weights = self.variant.weights if self.variant else {}
        return {f"{SCOPE}/{EXTRA}/{key}": weights[key] for key in sorted(weights)}

    def nested(self, make: Callable[[str, Shape], Any]) -> dict[str, Any]:
        """Call `make(checkpoint name, shape)` for each weight; nest as `WaveNetModel.variables`."""
        params = self.params

        def group(scope: str, shapes: Mapping[str, Shape]) -> dict[str, Any]:
            made = {}
            biases = 0
            for key, shape in shapes.items():
                name = _STORED_NAMES.get(key, key)
                if key.endswith("_bias"):
                    if not params.use_biases:
                        continue
                    # The classic tool left its biases unnamed, so TensorFlow numbered them.
                    name = f"Variable_{biases}" if biases else "Variable"
                    biases += 1
                made[key] = make(f"{SCOPE}/{scope}/{name}", shape)
            return made

        tree: dict[str, Any] = {}
        if self.gc_channels and self.gc_cardinality:
            table = (self.gc_cardinality, self.gc_channels)
            tree["embeddings"] = group("embeddings", {"gc_embedding": table})
        if params.has_frames:
            tree["local_condition"] = group("local_condition", self._frame_network_shapes())
        if params.sample_shape:
            statistics = dict.fromkeys(("mean", "log_deviation"), params.sample_shape)
            tree["target"] = group("target", statistics)
        first_filter = (params.input_width, params.input_channels, params.residual_channels)
        tree["causal_layer"] = group("causal_layer", {"filter": first_filter})
        tree["dilated_stack"] = [
            group(f"dilated_stack/layer{index}", self._layer_shapes())
            for index in range(len(params.dilations))
        ]
        tree["postprocessing"] = group("postprocessing", self._postprocessing_shapes())
        if params.predicts_mels:
            tree["flow"] = group("flow", self._flow_shapes())
        for name, weight in self.extra_weights.items():
            tree.setdefault(EXTRA, {})[name.split("/", 2)[2]] = make(name, weight.shape)
        return tree

    def first_value(self, name: str, shape: Shape, uniform: Callable[[Shape], Any]) -> Any:
        """Return what a new weight starts as. `uniform` draws values from -1 to 1."""
        initial = self.extra_weights.get(name, ExtraWeight(shape)).initial
        if initial is not None or is_bias(shape):
            return np.full(shape, initial or 0, np.float32)
        if name == EMBEDDING and shape[0] == shape[1]:
            return np.eye(shape[0], dtype=np.float32)
        return uniform(shape) * xavier_limit(shape)

    def _frame_network_shapes(self) -> dict[str, Shape]:
        inputs = self.params.frame_inputs
        hidden = self.params.lc_hidden_channels
        return {
            "mean": (inputs,),
            "log_deviation": (inputs,),
            "filter": (self.params.lc_filter_width, inputs, hidden),
            "filter_bias": (hidden,),
        }

    def _layer_shapes(self) -> dict[str, Shape]:
        params = self.params
        residual = params.residual_channels
        dilation = params.dilation_channels
        shapes: dict[str, Shape] = {
            "filter": (params.filter_width, residual, dilation),
            "gate": (params.filter_width, residual, dilation),
            "dense": (1, dilation, residual),
            "skip": (1, dilation, params.skip_channels),
        }
        if self.gc_channels:
            shapes["gc_filtweights"] = shapes["gc_gateweights"] = (1, self.gc_channels, dilation)
        if params.has_frames:
            shapes["lc_filter"] = shapes["lc_gate"] = (1, params.lc_hidden_channels, dilation)
        shapes["filter_bias"] = shapes["gate_bias"] = (dilation,)
        shapes["dense_bias"] = (residual,)
        shapes["skip_bias"] = (params.skip_channels,)
        return shapes

    def _postprocessing_shapes(self) -> dict[str, Shape]:
        skip = self.params.skip_channels
        outputs = self.params.head.width
        return {
            "postprocess1": (1, skip, skip),
            "postprocess2": (1, skip, outputs),
            "postprocess1_bias": (skip,),
            "postprocess2_bias": (outputs,),
        }

    def _flow_shapes(self) -> dict[str, Shape]:
        bands = self.params.target_channels
        channels = self.params.flow_channels
        return {
            "input": (bands + FLOW_CLOCK, channels),
            "layers": (self.params.flow_layers, channels, channels),
            "output": (channels, bands),
        }

    @property
    def shapes(self) -> dict[str, Shape]:
        """Every weight's shape, by its name in a checkpoint."""
        shapes: dict[str, Shape] = {}
        self.nested(shapes.__setitem__)
        return shapes

    @property
    def layout(self) -> FlatLayout:
        """The order of the weights in flat gradients, the optimiser's state and the average.

        Biases are first, so that L2 covers one stretch. The speaker table is last, so it can grow.
        """
        shapes = self.shapes
        names = sorted(
            shapes, key=lambda name: (not is_bias(shapes[name]), name == EMBEDDING, name)
        )
        return FlatLayout({name: shapes[name] for name in names})

    @property
    def parameter_count(self) -> int:
        return sum(num_elements(shape) for shape in self.shapes.values())

    def require_sane_size(self) -> None:
        if self.parameter_count > _MAX_PARAMETERS:
            raise InputError(
                f"this model has {self.parameter_count:,} parameters, over the limit of "
                f"{_MAX_PARAMETERS:,}. Use fewer layers or channels."
            )


def constant_channels(weights: Mapping[str, np.ndarray]) -> tuple[int, ...]:
    """Return the predicted channels that never changed in training. The loss leaves them out."""
    return tuple(
        np.flatnonzero(weights.get(TARGET_LOG_DEVIATION, np.zeros(0)) <= CONSTANT).tolist()
    )


def readable_name(name: str) -> str:
    """Return a weight's name without `SCOPE`, and with `dense_bias` for `Variable_2`."""
    scope, _, last = name[len(SCOPE) + 1 :].rpartition("/")
    if last.startswith("Variable") and not scope.startswith(EXTRA):
        biases = _POSTPROCESSING_BIASES if scope == "postprocessing" else _LAYER_BIASES
        last = biases[int(last.partition("_")[2] or 0)]
    return f"{scope}/{last}"


def is_bias(shape: Sequence[int]) -> bool:
    return len(shape) == 1


def xavier_limit(shape: Shape) -> float:
    taps = shape[0] if len(shape) == 3 else 1
    return math.sqrt(6 / (taps * (shape[-2] + shape[-1])))


def fit_architecture(
    params: ModelParams, stored: Mapping[str, Shape], variant: Variant | None = None
) -> Architecture:
    """Return the architecture of stored weights, or raise a ValueError on how `params` misfit."""
    projection = stored.get(f"{SCOPE}/dilated_stack/layer0/gc_filter", ())
    table = stored.get(EMBEDDING)
    prefix = f"{SCOPE}/{EXTRA}/"
    extra = {n[len(prefix) :]: ExtraWeight(stored[n]) for n in stored if n.startswith(prefix)}
    if extra and variant is None:  # A script's own `Saver` does not name its network.
        variant = Variant(f"which adds the weight {min(extra)}", extra)
    architecture = Architecture(
        params,
        gc_channels=projection[-2] if len(projection) == 3 else None,
        gc_cardinality=table[0] if table and projection else None,
        variant=variant,
    )
    layers = 0
    while f"{SCOPE}/dilated_stack/layer{layers}/filter" in stored:
        layers += 1
    if layers != len(params.dilations):
        raise ValueError(
            f'it has {count(layers, "layer")}, but "dilations" lists {len(params.dilations)}'
        )
    has_biases = f"{SCOPE}/postprocessing/Variable" in stored
    if has_biases != params.use_biases:
        raise ValueError(f'it was trained with "use_biases": {str(has_biases).lower()}')
    if FRAME_MEAN in stored and not params.has_frames:
        raise ValueError('it was trained with a "local_condition"')
    for name, shape in architecture.shapes.items():
        if name not in stored:
            raise ValueError(f"it lacks {name}")
        if stored[name] != shape:
            raise ValueError(f"its {name} is {list(stored[name])}, not {list(shape)}")
    return architecture
