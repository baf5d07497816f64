"""Printing the package's log."""

from __future__ import annotations

import logging
import sys
from contextlib import contextmanager, suppress
from typing import Iterator

from tqdm import tqdm


class _Console(logging.Handler):
    """Information to stdout, warnings to stderr, and neither through a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING
        stream = sys.stderr if is_warning else sys.stdout
        text = f"warning: {record.getMessage()}" if is_warning else record.getMessage()
        # Ctrl-C also ends the `tee` that we print to, and the checkpoint is still to be saved.
        with suppress(OSError, UnicodeError):
            tqdm.write(text, file=stream)
            stream.flush()


@contextmanager
def log_printed() -> Iterator[None]:
    """Print the log meanwhile, unless the program has set up logging in its own way."""
    logger = logging.getLogger("wavenet")
    if logger.hasHandlers():
        yield
        return
    console, level, propagate = _Console(), logger.level, logger.propagate
    logger.addHandler(console)
    logger.setLevel(level or logging.INFO)
    logger.propagate = False  # TensorFlow may give the root logger a handler.
    try:
        yield
    finally:
        logger.removeHandler(console)
        logger.setLevel(level)
        logger.propagate = propagate
