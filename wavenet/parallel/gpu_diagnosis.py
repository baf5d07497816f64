"""Why a machine with an NVIDIA driver offers TensorFlow no GPU."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path

from wavenet.errors import listing
from wavenet.runtime.tf_compat import CUDA_LIBRARIES, GPU_ADVICE, tf

_DRIVER = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE


def why_no_gpu() -> str | None:
    """The cause and the fix, or None if there is no driver, and so no GPU to expect."""
    try:
        driver = ctypes.CDLL(_DRIVER)
    except OSError:
        return None
    if not tf.test.is_built_with_cuda():
        return "this TensorFlow was built without CUDA. NVIDIA GPUs need Linux, or WSL 2"
    status = driver.cuInit(0)
    if status not in (0, _NO_DEVICE):
        return f"the driver cannot start (CUDA error {status}). Check it with nvidia-smi"
    cards = ctypes.c_int(0)
    driver.cuDeviceGetCount(ctypes.byref(cards))
    if not cards.value:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        if visible is not None:
            return f"CUDA_VISIBLE_DEVICES={visible!r} hides every card. Unset it"
        return "the driver reports no card. Check nvidia-smi; a container needs `--gpus all`"
    missing = [name for name in CUDA_LIBRARIES if not _is_installed(name)]
    if missing:
        return f"TensorFlow cannot load {listing(missing)}. For GPU support, {GPU_ADVICE}"
    return "TensorFlow rejects the cards, perhaps for their age or the driver's. --debug says why"


def _is_installed(library: str) -> bool:
    # TensorFlow finds the libraries that pip installed, although the loader alone does not.
    if any(any(Path(folder).glob(f"nvidia/*/lib/{library}")) for folder in sys.path):
        return True
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
