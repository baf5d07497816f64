"""DNSMOS: a model's prediction of listeners' scores. Unlike STOI and mels, it hears phase."""

from __future__ import annotations

from importlib.util import find_spec

import numpy as np

RATE = 16_000
HOW_TO_INSTALL = "For DNSMOS, a score that hears phase, install the extra: pip install '.[mos]'"


def is_installed() -> bool:
    return all(find_spec(package) for package in ("speechmos", "onnxruntime"))


def predicted_opinion(audio: np.ndarray) -> float | None:
    """From 1 to 5, on the scale of ITU-T P.808, for audio at `RATE`."""
    if not is_installed():
        return None
    from speechmos import dnsmos

    return float(dnsmos.run(np.clip(audio, -1, 1), RATE)["p808_mos"])
