"""The names and shapes of a model's weights, shared by the graph, checkpoints and the sampler."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce
from operator import mul
from typing import Any, Callable, Mapping, Sequence, Tuple

import numpy as np

from wavenet.errors import InputError, count
from wavenet.spec.params import ModelParams

Shape = Tuple[int, ...]

SCOPE = "wavenet"
EMBEDDING = f"{SCOPE}/embeddings/gc_embedding"
FRAME_MEAN = f"{SCOPE}/local_condition/mean"
FRAME_LOG_DEVIATION = f"{SCOPE}/local_condition/log_deviation"
AVERAGE = "average/weights"  # The moving average of all weights, end to end in `flat_shapes`.
_MOST_PARAMETERS = 500_000_000  # A tensor of all gradients must stay under 2 GiB.


@dataclass(frozen=True)
class Architecture:
    """Without a cardinality, a model with `gc_channels` is conditioned on a dense vector."""

    params: ModelParams
    gc_channels: int | None = None
    gc_cardinality: int | None = None

    def nested(self, make: Callable[[str, Shape], Any]) -> dict[str, Any]:
        """Call `make(checkpoint name, shape)` for each weight; nest as `WaveNetModel.variables`."""
        p = self.params
        width, levels = p.filter_width, p.quantization_channels
        residual, dilation, skip = p.residual_channels, p.dilation_channels, p.skip_channels

        def group(scope: str, weights: dict[str, Shape], biases: dict[str, int]) -> dict[str, Any]:
            names = {"gc_filtweights": "gc_filter", "gc_gateweights": "gc_gate"}
            made = {k: make(f"{SCOPE}/{scope}/{names.get(k, k)}", s) for k, s in weights.items()}
            # The classic tool left its biases unnamed, so TensorFlow numbered them.
            for i, (key, size) in enumerate(biases.items() if p.use_biases else ()):
                made[key] = make(f"{SCOPE}/{scope}/Variable{f'_{i}' if i else ''}", (size,))
            return made

        layer: dict[str, Shape] = {
            "filter": (width, residual, dilation),
            "gate": (width, residual, dilation),
            "dense": (1, dilation, residual),
            "skip": (1, dilation, skip),
        }
        layer_biases = {
            "filter_bias": dilation,
            "gate_bias": dilation,
            "dense_bias": residual,
            "skip_bias": skip,
        }
        tree: dict[str, Any] = {}
        if self.gc_channels:
            layer["gc_filtweights"] = layer["gc_gateweights"] = (1, self.gc_channels, dilation)
            if self.gc_cardinality:
                table = (self.gc_cardinality, self.gc_channels)
                tree["embeddings"] = group("embeddings", {"gc_embedding": table}, {})
        if p.has_frames:
            inputs, hidden = p.frame_inputs, p.lc_hidden_channels
            layer["lc_filter"] = layer["lc_gate"] = (1, hidden, dilation)
            frames = {"mean": (inputs,), "log_deviation": (inputs,)}
            tree["local_condition"] = group(
                "local_condition",
                {**frames, "filter": (p.lc_filter_width, inputs, hidden)},
                {"filter_bias": hidden},
            )
        first = (p.input_width, 1 if p.scalar_input else levels, residual)
        tree["causal_layer"] = group("causal_layer", {"filter": first}, {})
        tree["dilated_stack"] = [
            group(f"dilated_stack/layer{i}", layer, layer_biases) for i in range(len(p.dilations))
        ]
        tree["postprocessing"] = group(
            "postprocessing",
            {"postprocess1": (1, skip, skip), "postprocess2": (1, skip, p.output_channels)},
            {"postprocess1_bias": skip, "postprocess2_bias": p.output_channels},
        )
        return tree

    @property
    def shapes(self) -> dict[str, Shape]:
        shapes: dict[str, Shape] = {}
        self.nested(shapes.__setitem__)
        return shapes

    @property
    def flat_shapes(self) -> dict[str, Shape]:
        """In the order of flat gradients, the optimiser's stored state and the average.

        Biases are first, so that L2 covers one stretch. The speaker table is last, so it can grow.
        """
        shapes = self.shapes
        names = sorted(shapes, key=lambda n: (not is_bias(shapes[n]), n == EMBEDDING, n))
        return {name: shapes[name] for name in names}

    def unflatten(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        shapes = self.flat_shapes
        parts = np.split(flat, np.cumsum([reduce(mul, shape) for shape in shapes.values()])[:-1])
        return {name: part.reshape(shapes[name]) for name, part in zip(shapes, parts)}

    @property
    def parameter_count(self) -> int:
        return sum(reduce(mul, shape) for shape in self.shapes.values())

    def require_sane_size(self) -> None:
        if self.parameter_count > _MOST_PARAMETERS:
            raise InputError(
                f"this model has {self.parameter_count:,} parameters, over the limit of "
                f"{_MOST_PARAMETERS:,}. Use fewer layers or channels."
            )


def is_bias(shape: Sequence[int]) -> bool:
    return len(shape) == 1


def xavier_limit(shape: Shape) -> float:
    taps = shape[0] if len(shape) == 3 else 1
    return math.sqrt(6 / (taps * (shape[-2] + shape[-1])))


def fit_architecture(params: ModelParams, stored: Mapping[str, Shape]) -> Architecture:
    """The architecture of stored weights. Raises ValueError, saying how, if `params` misfit."""
    projection = stored.get(f"{SCOPE}/dilated_stack/layer0/gc_filter")
    table = stored.get(EMBEDDING)
    architecture = Architecture(
        params, projection[1] if projection else None, table[0] if table else None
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
