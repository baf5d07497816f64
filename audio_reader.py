"""The same as `wavenet inspect`. Imported, it stands in for `wavenet.audio_reader`."""

from importlib import import_module
from typing import Any

from wavenet.cli.main import run


def __getattr__(name: str) -> Any:
    # Lazy, because inspecting a corpus should not wait for TensorFlow.
    if name in ("AudioReader", "find_files", "trim_silence"):
        return getattr(import_module("wavenet.audio_reader"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if __name__ == "__main__":
    run("inspect")
