"""TensorFlow itself. Every difference between 1.15 and today's release is here."""

from __future__ import annotations

import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator

from wavenet.runtime.tf_startup import import_tensorflow

tf = import_tensorflow()
IS_TF1 = tf.__version__.startswith("1.")
Tensor = Any  # TensorFlow ships no type hints.

if IS_TF1:
    GPU_ADVICE = "TensorFlow 1.15 needs an NVIDIA driver, CUDA 10.0 and cuDNN 7"
elif sys.platform == "linux":
    GPU_ADVICE = 'install an NVIDIA driver, and run `pip install ".[gpu]"` in the checkout'
else:
    GPU_ADVICE = "use Linux, or WSL 2 on Windows: TensorFlow has no CUDA build for this system"


def gpu_count() -> int:
    """Counts without opening a context on any of them."""
    return len(tf.config.experimental.list_physical_devices("GPU"))


def compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """With XLA, which compiles it again for each new shape of its arguments."""
    switch = "experimental_compile" if IS_TF1 else "jit_compile"
    return tf.function(function, autograph=False, **{switch: True})


def chrome_trace(step_stats: Any) -> str:
    from tensorflow.python.client import timeline  # No public API writes this format.

    return timeline.Timeline(step_stats).generate_chrome_trace_format(show_memory=True)


@contextmanager
def profiled(logdir: Path, step: int) -> Iterator[None]:
    """Record what runs inside for TensorBoard's Trace Viewer."""
    if IS_TF1:
        from tensorflow.python.eager import profiler

        profiler.start()
        try:
            yield
        finally:
            profiler.save(str(logdir), profiler.stop())
    else:
        from tensorflow import profiler

        api = profiler.experimental
        with api.Profile(str(logdir)), api.Trace("train", step_num=step, _r=1):
            yield
