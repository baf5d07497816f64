"""Settings that TensorFlow reads as it loads. Only a command or a call applies them."""

from __future__ import annotations

import gc
import logging
import os
import platform
import sys
import tempfile
import warnings
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from importlib.util import find_spec
from typing import Any, ContextManager, Iterator

from wavenet.errors import MissingPackage
from wavenet.system.console import explained_if_slow

log = logging.getLogger(__name__)


_LOG_LEVEL = "TF_CPP_MIN_LOG_LEVEL"

_is_set_up = False
_is_wanted_soon = ContextVar("is_wanted_soon", default=False)


def set_up_tensorflow(debug: bool = False) -> None:
    """Arrange for a quiet import and fast kernels. This does not import TensorFlow."""
    global _is_set_up
    if "tensorflow" in sys.modules:
        if not _is_set_up:
            log.warning(
                "TensorFlow was loaded before its kernels, threads and allocator could be set up, "
                "so this may be slower than the command, and may not resume bit for bit. Call "
                "wavenet.train or wavenet.evaluate before anything imports TensorFlow."
            )
        return
    if platform.machine().lower() in ("x86_64", "amd64"):
        # Off by default on AMD, where its matrix products are a quarter faster too.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if debug:
        os.environ[_LOG_LEVEL] = "0"
    os.environ.setdefault(_LOG_LEVEL, "3")
    _is_set_up = True


def require_tensorflow() -> None:
    """Raise unless TensorFlow is installed, without the wait for its import."""
    if sys.modules.get("tensorflow") is None and find_spec("tensorflow") is None:
        raise MissingPackage("TensorFlow")


def import_tensorflow() -> Any:
    """Import `tensorflow.compat.v1`, quietly if `set_up_tensorflow` has been called."""
    require_tensorflow()
    if _is_quiet() and "tensorflow" not in sys.modules:
        _import_quietly()
    import tensorflow.compat.v1 as tf

    return tf


@contextmanager
def tensorflow_wanted_soon() -> Iterator[None]:
    """Inside, this thread loads TensorFlow when it would otherwise wait for others."""
    token = _is_wanted_soon.set(True)
    try:
        yield
    finally:
        _is_wanted_soon.reset(token)


def import_tensorflow_if_wanted() -> None:
    if _is_wanted_soon.get():
        import_tensorflow()


def banners_held_back() -> ContextManager[None]:
    """For a session's first run, in which TensorFlow 2.19 prints at any log level."""
    return _stderr_held_back() if _is_quiet() else nullcontext()


def _is_quiet() -> bool:
    return _is_set_up and os.environ.get(_LOG_LEVEL) != "0"


def _import_quietly() -> None:
    with explained_if_slow("loading TensorFlow"), _stderr_held_back(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with _keras_left_for_later(), _collector_paused():
            import tensorflow.compat.v1 as tf
    tf.logging.set_verbosity(tf.logging.ERROR)


@contextmanager
def _stderr_held_back() -> Iterator[None]:
    """Hold back the banners that TensorFlow prints at any log level, unless it fails."""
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
    """Block an import that TensorFlow tries for SavedModel. It takes two seconds, and may fail."""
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
    """Keep the collector off the import's objects, which are many and never become garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        if was_on:
            gc.enable()
