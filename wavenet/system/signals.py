"""Signals that ask for a stop: raised at once by default, or held until work can end cleanly."""

from __future__ import annotations

import _thread
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator

# Wrappers such as `timeout` deliver one signal twice: to the process, and to its group.
_ECHO_SECONDS = 0.25
_RAISE_AGAIN_SECONDS = 0.01
# A closed terminal, and the warnings that schedulers give of a job's end. Windows has none.
_OTHER_STOP_SIGNALS = ("SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU")


class Interrupts:
    """With `owns_process`, a second Ctrl-C exits. Otherwise it raises KeyboardInterrupt."""

    def __init__(self, owns_process: bool = True) -> None:
        self.received: int | None = None
        self._owns_process = owns_process
        self._received_at = 0.0
        self._held = False
        self._swallowed = False

    def listen(self) -> dict[int, Any]:
        """Take over the signals. Returns the handlers that they had."""
        if self._owns_process:
            sys.unraisablehook = self._raise_again_soon
        others = [getattr(signal, name) for name in _OTHER_STOP_SIGNALS if hasattr(signal, name)]
        # Only where they would kill us: `nohup` ignores one, and a program may have a use for one.
        fatal = [number for number in others if signal.getsignal(number) == signal.SIG_DFL]
        return {each: signal.signal(each, self) for each in (signal.SIGINT, signal.SIGTERM, *fatal)}

    def has_received(self) -> bool:
        return self.received is not None

    @contextmanager
    def held(self) -> Iterator[None]:
        """Inside, a signal only sets `received`; the caller checks it and winds down."""
        self._held = True
        try:
            yield
        finally:
            self._held = False

    @contextmanager
    def postponed(self) -> Iterator[None]:
        """Inside an `attempt`, finish this part before a signal ends the work."""
        with self.held():
            yield
        if self.received is not None:
            raise KeyboardInterrupt

    def attempt(self, work: Callable[[], None]) -> None:
        """Do something dispensable, which a signal ends at once even while signals are held."""
        was_held = self._held
        with suppress(KeyboardInterrupt):
            try:
                self._held = False
                if self.received is None:
                    work()
            finally:
                self._held = was_held

    def _raise_again_soon(self, unraisable: Any) -> None:
        """Raise a Ctrl-C again that Python dropped in a destructor or in a callback from C."""
        if unraisable.exc_type is not KeyboardInterrupt:
            sys.__unraisablehook__(unraisable)
            return
        self._swallowed = True
        threading.Timer(_RAISE_AGAIN_SECONDS, _thread.interrupt_main).start()

    def __call__(self, number: int, _frame: object) -> None:
        if self._swallowed:
            self._swallowed = False
            if not self._held:
                raise KeyboardInterrupt
            return
        if self.received is None:
            self._received_at = time.monotonic()
            self.received = number
            if not self._held:
                raise KeyboardInterrupt
            return
        # Schedulers repeat SIGTERM, so only Ctrl-C counts as insisting.
        if number == signal.SIGINT and time.monotonic() - self._received_at > _ECHO_SECONDS:
            if self._owns_process:
                os._exit(128 + number)  # Safe, as files are renamed into place.
            raise KeyboardInterrupt


@contextmanager
def borrowed_signals() -> Iterator[Interrupts]:
    """Take signals for a library call. Then the program gets its handlers back, and any signal."""
    of_the_command = signal.getsignal(signal.SIGTERM)
    if isinstance(of_the_command, Interrupts):
        yield of_the_command
        return
    interrupts = Interrupts(owns_process=False)
    is_main_thread = threading.current_thread() is threading.main_thread()
    handlers = interrupts.listen() if is_main_thread else {}
    try:
        yield interrupts
    finally:
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if interrupts.received not in (None, signal.SIGINT):
            os.kill(os.getpid(), interrupts.received)
    if interrupts.received == signal.SIGINT:
        raise KeyboardInterrupt
