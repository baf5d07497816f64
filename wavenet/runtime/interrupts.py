"""Ctrl-C and SIGTERM: raised at once by default, or held until the work can stop cleanly."""

from __future__ import annotations

import os
import signal
import time
from contextlib import contextmanager
from typing import Iterator

# Wrappers such as `timeout` deliver one signal twice: to the process, and to its group.
_ECHO_SECONDS = 0.25


class Interrupts:
    def __init__(self) -> None:
        self.received: int | None = None
        self._received_at = 0.0
        self._held = False

    def listen(self) -> None:
        signal.signal(signal.SIGINT, self._handle)
        signal.signal(signal.SIGTERM, self._handle)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Inside, a signal only sets `received`; the caller checks it and winds down."""
        self._held = True
        try:
            yield
        finally:
            self._held = False

    def _handle(self, number: int, _frame: object) -> None:
        if self.received is None:
            self._received_at = time.monotonic()
            self.received = number
            if not self._held:
                raise KeyboardInterrupt
        elif number == signal.SIGINT and time.monotonic() - self._received_at > _ECHO_SECONDS:
            # Safe, as files are renamed into place. Schedulers repeat SIGTERM, so it never counts.
            os._exit(128 + number)
