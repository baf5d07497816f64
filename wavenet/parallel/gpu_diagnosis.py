"""Why a machine with an NVIDIA driver offers TensorFlow no GPU."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path

from wavenet.runtime.tf_compat import GPU_ADVICE, IS_TF1, tf

_DRIVER = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE
# Without any one of these, TensorFlow uses no GPU.
_LIBRARIES = (
    "libcudart.so.10.0 libcublas.so.10.0 libcufft.so.10.0 libcurand.so.10.0 libcusolver.so.10.0 "
    "libcusparse.so.10.0 libcudnn.so.7"
    if IS_TF1
    else "libcudart.so.12 libcublas.so.12 libcublasLt.so.12 libcufft.so.11 libcusolver.so.11 "
    "libcusparse.so.12 libcudnn.so.9"
).split()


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
    missing = [name for name in _LIBRARIES if not _is_installed(name)]
    if missing:
        return f"TensorFlow cannot load {', '.join(missing)}. For GPU support, {GPU_ADVICE}"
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
