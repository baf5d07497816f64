"""Showing that work goes on: bars on a terminal, and a line for any long wait."""

from __future__ import annotations

import logging
import sys
import threading
from contextlib import contextmanager
from typing import Any, Iterator, TextIO

from tqdm import tqdm

log = logging.getLogger(__name__)

_FIRST_NOTICE_SECONDS = 3
_LATER_NOTICE_SECONDS = 60


def progress_bar(stream: TextIO | None = None, **options: Any) -> tqdm:
    """A bar that shows on a terminal, and stays out of logs."""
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
