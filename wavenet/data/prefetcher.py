"""Preparing jobs on several threads, and delivering them in order."""

from __future__ import annotations

import threading
from collections import deque
from typing import Callable, Generic, Iterable, TypeVar

Job = TypeVar("Job")
Part = TypeVar("Part")
Item = TypeVar("Item")


class Prefetcher(Generic[Job, Part, Item]):
    """Each of the endless `jobs` is prepared on any thread, and delivered when its turn comes.

    `deliver` returns an item once it has all of that item's parts. With `ahead`, the items wait
    for `take`, and no more than that many do.
    """

    def __init__(
        self,
        jobs: Iterable[Job],
        prepare: Callable[[Job], Part],
        deliver: Callable[[Part], Item | None],
        ahead: int | None = None,
    ) -> None:
        self._unclaimed = enumerate(jobs)
        self._prepare = prepare
        self._deliver = deliver
        self._ahead = ahead
        self._changed = threading.Condition()
        self._turn = 0
        self._waiting: deque[Item] = deque()
        self.is_stopped = False
        self.is_awaited = False  # `take` is waiting.

    @property
    def fill(self) -> float:
        """The share of `ahead` that is ready."""
        return len(self._waiting) / self._ahead if self._ahead else 0.0

    def work(self) -> None:
        """Prepare and deliver jobs until `stop`. Each thread runs this."""
        while not self.is_stopped:
            with self._changed:
                turn, job = next(self._unclaimed)
            part = self._prepare(job)
            if not self._wait_for_turn(turn):
                return
            item = self._deliver(part)
            with self._changed:
                if self._ahead and item is not None:
                    self._waiting.append(item)
                self._turn += 1
                self._changed.notify_all()

    def take(self) -> Item | None:
        """Return the oldest delivered item, or None after `stop`."""
        with self._changed:
            if not self._waiting:
                self.is_awaited = True
                self._changed.notify_all()
            self._changed.wait_for(lambda: self._waiting or self.is_stopped)
            self.is_awaited = False
            return None if self.is_stopped else self._waiting.popleft()

    def refill(self) -> None:
        """Wake the threads to replace what was taken."""
        with self._changed:
            self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self.is_stopped = True
            self._changed.notify_all()

    def _wait_for_turn(self, turn: int) -> bool:
        def may_deliver() -> bool:
            has_room = not self._ahead or len(self._waiting) < self._ahead
            return self._turn == turn and has_room

        with self._changed:
            self._changed.wait_for(lambda: may_deliver() or self.is_stopped)
            return not self.is_stopped
