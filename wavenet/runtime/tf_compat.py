"""Imports and sets up TensorFlow. Every difference between 1.15 and today's release is here."""

from __future__ import annotations

import gc
import os
import platform
import sys
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

from wavenet.errors import InputError


@contextmanager
def _stderr_held_back() -> Iterator[None]:
    """TensorFlow's C++ prints banners at any log level. Show them only if the import fails."""
    with tempfile.TemporaryFile() as held:
        original = os.dup(2)
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)


@contextmanager
def _keras_left_for_later() -> Iterator[None]:
    """TensorFlow tries this import for SavedModel's sake. It takes two seconds, and may fail."""
    name = "keras.src.optimizers"
    is_ours = name not in sys.modules
    sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if is_ours:
            del sys.modules[name]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The import makes many objects and little garbage, so collecting only slows it down."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _import_tensorflow() -> Any:
    if "tensorflow" not in sys.modules:
        if platform.machine().lower() in ("x86_64", "amd64"):
            # Off by default on AMD, where its matrix products are a quarter faster too.
            os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
        if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "0":
            with _stderr_held_back(), _keras_left_for_later(), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                with _collector_paused():
                    import tensorflow.compat.v1 as quiet
            quiet.logging.set_verbosity(quiet.logging.ERROR)
    import tensorflow.compat.v1 as module

    return module


tf = _import_tensorflow()
IS_TF1 = tf.__version__.startswith("1.")
Tensor = Any  # TensorFlow ships no type hints.

GPU_ADVICE = (
    "TensorFlow 1.15 needs an NVIDIA driver, CUDA 10.0 and cuDNN 7"
    if IS_TF1
    else 'install an NVIDIA driver, and run `pip install ".[gpu]"` in the checkout'
)


def gpu_count() -> int:
    """Counts without opening a context on any of them."""
    return len(tf.config.experimental.list_physical_devices("GPU"))


def all_reduce(values: Tensor, workers: int, instance: Tensor) -> Tensor:
    """The sum over all workers. An `instance` key stands for one shape and type."""
    if IS_TF1:
        raise InputError(
            "TF_CONFIG names a cluster, but training on several machines needs TensorFlow 2. "
            "Install requirements.txt, or unset TF_CONFIG to train on this machine."
        )
    return tf.raw_ops.CollectiveReduceV2(
        input=values,
        group_size=workers,
        group_key=1,
        instance_key=instance,
        ordering_token=[],
        merge_op="Add",
        final_op="Id",
    )


def chrome_trace(step_stats: Any) -> str:
    from tensorflow.python.client import timeline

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
