"""WaveNet training and generation. Exports are lazy, so importing this loads no TensorFlow."""

from __future__ import annotations

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_MODULE_OF = {
    "AudioReader": "audio_reader",
    "InputError": "errors",
    "Sampler": "sampling.sampler",
    "WaveNetError": "errors",
    "WaveNetModel": "model",
    "batch_to_time": "ops",
    "causal_conv": "ops",
    "load": "sampling.loading",
    "mu_law_decode": "ops",
    "mu_law_encode": "ops",
    "optimizer_factory": "ops",
    "time_to_batch": "ops",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    if name in _MODULE_OF.values():  # `wavenet.ops.x` after a plain `import wavenet`
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
