"""Printing the package's log."""

from __future__ import annotations

import logging
import sys
from contextlib import contextmanager, suppress
from typing import Iterator

from tqdm import tqdm

from wavenet.errors import printable


def as_plain_text(message: str) -> str:
    """A name in a message may hold escape codes, which a terminal would obey."""
    return "\n".join(printable(line) for line in message.split("\n"))


class _Console(logging.Handler):
    """Information to stdout, warnings to stderr, and neither through a progress bar."""

    def __init__(self, passes_warnings_on: bool) -> None:
        super().__init__()
        self._passes_warnings_on = passes_warnings_on

    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING
        if is_warning and self._passes_warnings_on:
            logging.getLogger().handle(record)
            return
        stream = sys.stderr if is_warning else sys.stdout
        text = f"warning: {record.getMessage()}" if is_warning else record.getMessage()
        # Ctrl-C also ends the `tee` that we print to, and the checkpoint is still to be saved.
        with suppress(OSError, UnicodeError):
            tqdm.write(as_plain_text(text), file=stream)
            stream.flush()


@contextmanager
def log_printed() -> Iterator[None]:
    """Print the log meanwhile, unless the program's own logging would show it."""
    logger = logging.getLogger("wavenet")
    if logger.handlers or (logger.hasHandlers() and logger.isEnabledFor(logging.INFO)):
        yield
        return
    # Some notebooks give the root logger a handler that shows only warnings.
    console = _Console(passes_warnings_on=logger.hasHandlers())
    level = logger.level
    propagate = logger.propagate
    logger.addHandler(console)
    logger.setLevel(level or logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(console)
        logger.setLevel(level)
        logger.propagate = propagate
