"""The names and shapes of a model's weights, shared by the graph, checkpoints and the sampler."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Callable, Mapping, Sequence, Tuple

import numpy as np

from wavenet.config.heads import FLOW_CLOCK
from wavenet.config.params import ModelParams
from wavenet.errors import InputError, count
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
STATISTICS = (FRAME_MEAN, FRAME_LOG_DEVIATION, TARGET_MEAN, TARGET_LOG_DEVIATION)  # Not learnt.
AVERAGE = "average/weights"  # The moving average of all weights, end to end in `layout`.
FRONT_END = "text/front_end"  # The bytes of JSON, in a model that says text.

_MAX_PARAMETERS = 500_000_000  # A tensor of all gradients must stay under 2 GiB.
# Where a weight's key in `WaveNetModel.variables` is not its name in a checkpoint.
_STORED_NAMES = {"gc_filtweights": "gc_filter", "gc_gateweights": "gc_gate"}
# In the order of their numbers. The frame network has only the first.
_LAYER_BIASES = ("filter_bias", "gate_bias", "dense_bias", "skip_bias")
_POSTPROCESSING_BIASES = ("postprocess1_bias", "postprocess2_bias")


@dataclass(frozen=True)
class Architecture:
    """Without a cardinality, a model with `gc_channels` is conditioned on a dense vector."""

    params: ModelParams
    gc_channels: int | None = None
    gc_cardinality: int | None = None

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
        if params.step_shape:
            statistics = dict.fromkeys(("mean", "log_deviation"), params.step_shape)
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
        return tree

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
        outputs = self.params.output_channels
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
    if last.startswith("Variable"):
        biases = _POSTPROCESSING_BIASES if scope == "postprocessing" else _LAYER_BIASES
        last = biases[int(last.partition("_")[2] or 0)]
    return f"{scope}/{last}"


def is_bias(shape: Sequence[int]) -> bool:
    return len(shape) == 1


def xavier_limit(shape: Shape) -> float:
    taps = shape[0] if len(shape) == 3 else 1
    return math.sqrt(6 / (taps * (shape[-2] + shape[-1])))


def fit_architecture(params: ModelParams, stored: Mapping[str, Shape]) -> Architecture:
    """Return the architecture of stored weights, or raise a ValueError on how `params` misfit."""
    projection = stored.get(f"{SCOPE}/dilated_stack/layer0/gc_filter", ())
    table = stored.get(EMBEDDING)
    architecture = Architecture(
        params,
        gc_channels=projection[-2] if len(projection) == 3 else None,
        gc_cardinality=table[0] if table and projection else None,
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
