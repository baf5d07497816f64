"""WaveNet training and generation. `__init__.pyi` lists the exports, which load on first use."""

import lazy_loader

__version__ = "0.4.0"

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# `from wavenet import *` must not bring the submodules, which would hide a script's own `model`.
__all__ = [name for name in _names if name not in ("audio_reader", "errors", "model", "ops")]
