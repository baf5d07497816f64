"""Times wavenet-vocoder, in its own environment: peer.py train|generate PARAMS_JSON LENGTH..."""

from __future__ import annotations

import json
import sys
import time
import warnings
from typing import Any, Callable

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


def _backward_pass(model: Any, streams: int, length: int, precision: str) -> Callable[[], float]:
    """Every sample of a chunk counts as a target, though the first lack their context."""
    device = next(model.parameters()).device
    codes = torch.randint(model.out_channels, (streams, length + 1), device=device)
    inputs = torch.nn.functional.one_hot(codes[:, :-1], model.out_channels).float().transpose(1, 2)

    def run() -> float:
        model.zero_grad()
        with torch.autocast(device.type, getattr(torch, precision), precision != "float32"):
            loss = torch.nn.functional.cross_entropy(model(inputs), codes[:, 1:])
        loss.backward()
        return loss.item()  # It waits for a GPU.

    return run


def _steps_per_second(step: Callable[[], object], seconds: float) -> float:
    step()
    steps = 0
    started = time.perf_counter()
    while steps < 2 or time.perf_counter() - started < seconds:
        step()
        steps += 1
    return steps / (time.perf_counter() - started)


def train(model: Any, length: int) -> float:
    optimizer = torch.optim.Adam(model.parameters())
    backward_pass = _backward_pass(model, 1, length, "float32")
    return length * _steps_per_second(lambda: optimizer.step(backward_pass), seconds=3)


def gradient_rate(model: Any, streams: int, length: int, precision: str, device: str) -> float:
    """Samples a second of the loss and its gradient, with the fastest of cuDNN's kernels."""
    torch.backends.cudnn.benchmark = True
    backward_pass = _backward_pass(model.to(device), streams, length, precision)
    return streams * length * _steps_per_second(backward_pass, seconds=1)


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
