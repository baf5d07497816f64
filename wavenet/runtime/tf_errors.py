"""TensorFlow's errors, reduced to their cause and a fix."""

from __future__ import annotations

import re
from contextlib import contextmanager
from typing import Iterator

from wavenet.errors import WaveNetError
from wavenet.runtime.tf_compat import tf

_ROOT_ERROR = re.compile(r"^\s*\(0\) [A-Za-z_ ]+: (.+)", re.MULTILINE)
_PREAMBLE = re.compile(r"$|\s|Graph execution error|Detected at node|Node: ")
_GPU_DID_NOT_START = re.compile(r"blas|cudnn|cuda.*out.of.memory", re.IGNORECASE)


def cause_of(error: Exception) -> str:
    """The line that matters. TensorFlow puts it between two stack traces."""
    message = str(getattr(error, "message", error))
    root = _ROOT_ERROR.search(message)
    if root:
        return root.group(1).strip()
    lines = (line for line in message.splitlines() if not _PREAMBLE.match(line))
    return next(lines, message).strip()


@contextmanager
def tensorflow_errors_explained() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        cause = cause_of(error).rstrip(".")
        if _GPU_DID_NOT_START.search(cause):
            fix = (
                "The GPU's libraries could not start, usually because its memory is full. See "
                "what holds it with nvidia-smi, or choose another with CUDA_VISIBLE_DEVICES."
            )
        elif isinstance(error, tf.errors.ResourceExhaustedError):
            fix = "Free some memory, or use a smaller model."
        else:
            fix = "Add --debug for TensorFlow's own log."
        raise WaveNetError(f"TensorFlow failed: {cause} ({type(error).__name__}). {fix}") from error
