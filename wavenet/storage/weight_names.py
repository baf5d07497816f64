"""The account of a stored model's variables: a weight that cannot be used is an error."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Mapping

import numpy as np

from wavenet.errors import InputError, count, listing, printable
from wavenet.spec.architecture import AVERAGE, SCOPE, Architecture

# Forks give the biases the names that the classic tool meant to give, with its misspelling.
_CLASSIC_NAME_OF = {
    "filter_bias": "Variable",
    "gate_bias": "Variable_1",
    "dense_bias": "Variable_2",
    "skip_bias": "Variable_3",
    "slip_bias": "Variable_3",
    "postprocess1_bias": "Variable",
    "postprocess2_bias": "Variable_1",
}
_SCOPE_WITH_BIASES = re.compile(rf"{SCOPE}/(dilated_stack/layer\d+|postprocessing)")
# Our own training state, and that of TensorFlow's optimisers in a fork's checkpoint.
_NOT_A_WEIGHT = re.compile(
    rf"(optimizer|training)/.*|{AVERAGE}|(.*/)?(global_step|beta[12]_power)(_\d+)?"
    r"|.*/(Adam\w*|Adagrad|Adadelta|Ftrl|Momentum|RMSProp|ExponentialMovingAverage)(_\d+)?"
)


def with_classic_names(tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    renamed = dict(tensors)
    for name in tensors:
        scope, _, last = name.rpartition("/")
        if last in _CLASSIC_NAME_OF and _SCOPE_WITH_BIASES.fullmatch(scope):
            classic = f"{scope}/{_CLASSIC_NAME_OF[last]}"
            if classic not in renamed:
                renamed[classic] = renamed.pop(name)
    return renamed


def require_all_used(
    path: Path, tensors: Mapping[str, np.ndarray], architecture: Architecture
) -> None:
    used = architecture.shapes
    unused = [
        name
        for name in sorted(tensors)
        if name not in used
        and not _NOT_A_WEIGHT.fullmatch(name)
        # A lone number outside the network is a step count or a learning rate.
        and (np.ndim(tensors[name]) or name.startswith(f"{SCOPE}/"))
    ]
    if unused:
        # A fork adds the same variable to every layer.
        kinds = dict.fromkeys(re.sub(r"/layer\d+/", "/layer*/", name) for name in unused)
        names = unused if len(unused) <= 5 else list(kinds)
        raise InputError(
            f"{path} holds {count(len(unused), 'variable')} that this model has no place for: "
            f"{listing([printable(name) for name in names], most=50)}. Without them it would "
            "sound wrong. Use the fork or the --wavenet_params that it was trained with."
        )
