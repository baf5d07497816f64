"""What the terminal shows: the log, progress bars, tables, times and sizes."""

from __future__ import annotations

import logging
import sys
import threading
from contextlib import contextmanager, suppress
from typing import Any, Container, Iterator, Sequence, TextIO

from tqdm import tqdm

from wavenet.errors import printable

log = logging.getLogger(__name__)


_FIRST_NOTICE_SECONDS = 3
_LATER_NOTICE_SECONDS = 60
TIME_UNITS = (("hours", 3600), ("minutes", 60), ("seconds", 1))


def as_plain_text(message: str) -> str:
    """Escape the control codes that a name in a message may hold, which a terminal would obey."""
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


def progress_bar(stream: TextIO | None = None, **options: Any) -> tqdm:
    """Return a bar that shows on a terminal, and stays out of logs."""
    stream = stream or sys.stderr
    is_quiet = logging.getLogger("wavenet").level > logging.INFO
    return tqdm(file=stream, disable=is_quiet or not stream.isatty(), dynamic_ncols=True, **options)


@contextmanager
def explained_if_slow(activity: str) -> Iterator[None]:
    """Say what is going on, such as "building the graph", if it takes more than a few seconds."""
    finished = threading.Event()

    def explain() -> None:
        if finished.wait(_FIRST_NOTICE_SECONDS):
            return
        log.info(f"{activity[0].upper()}{activity[1:]}...")
        while not finished.wait(_LATER_NOTICE_SECONDS):
            log.info(f"Still {activity}...")

    threading.Thread(target=explain, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def format_duration(seconds: float) -> str:
    """Spell a time in its two largest units: 4.2s, 3m20s, 1h05m or 2d03h."""
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d{hours:02}h"
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{whole_seconds:02}s"


def format_length(seconds: float) -> str:
    """Spell an amount of audio: 13.5 seconds, 4.4 minutes or 23.9 hours."""
    unit, size = next((each for each in TIME_UNITS if seconds >= 2 * each[1]), TIME_UNITS[-1])
    return f"{seconds / size:,.{2 if seconds < 1 else 1}f} {unit}"


def format_bytes(size: float) -> str:
    """Spell a number of bytes in MiB or GiB."""
    return f"{size / 2**30:,.2f} GiB" if size >= 2**30 else f"{size / 2**20:,.1f} MiB"


def aligned(rows: Sequence[Sequence[str]], number_columns: Container[int] = ()) -> list[str]:
    """Return a line for each row, with numbers set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = []
    for row in rows:
        cells = [
            cell.rjust(width) if column in number_columns else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths))
        ]
        lines.append(("  " + "  ".join(cells)).rstrip())
    return lines
