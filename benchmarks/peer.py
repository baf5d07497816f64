"""Times wavenet-vocoder, in its own environment: peer.py train|generate PARAMS_JSON LENGTH..."""

from __future__ import annotations

import json
import sys
import time
import warnings
from typing import Any

import torch
from wavenet_vocoder import WaveNet


def build(params: dict[str, Any]) -> Any:
    return WaveNet(
        out_channels=params["quantization_channels"],
        layers=len(params["dilations"]),
        stacks=params["dilations"].count(1),
        residual_channels=params["residual_channels"],
        gate_channels=2 * params["dilation_channels"],
        skip_out_channels=params["skip_channels"],
        kernel_size=params["filter_width"],
        dropout=0,
        weight_normalization=False,
    )


def train(model: Any, length: int) -> float:
    """Every sample of the chunk counts as a target, though the first lack their context."""
    optimizer = torch.optim.Adam(model.parameters())
    codes = torch.randint(model.out_channels, (1, length + 1))
    inputs = torch.nn.functional.one_hot(codes[:, :-1], model.out_channels).float().transpose(1, 2)

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), codes[:, 1:]).backward()
        optimizer.step()

    step()
    steps = 0
    started = time.perf_counter()
    while steps < 2 or time.perf_counter() - started < 3:
        step()
        steps += 1
    return steps * length / (time.perf_counter() - started)


def generate(model: Any, length: int) -> float:
    model.eval()
    with torch.no_grad():
        model.incremental_forward(T=20)
        started = time.perf_counter()
        model.incremental_forward(T=length)
    return length / (time.perf_counter() - started)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    task = {"train": train, "generate": generate}[sys.argv[1]]
    print(json.dumps([task(build(json.loads(sys.argv[2])), int(n)) for n in sys.argv[3:]]))
