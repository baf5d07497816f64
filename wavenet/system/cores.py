"""Sharing work of many small parts among the cores."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Callable, Iterator, Sequence, TypeVar

from threadpoolctl import threadpool_limits

from wavenet.system.console import progress_bar
from wavenet.system.machine import usable_cores

Result = TypeVar("Result")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Inside, NumPy multiplies on the thread that asks.

    BLAS's own threads spin while they wait. On a busy machine, that makes small products very slow.
    """
    with threadpool_limits(1, user_api="blas"):
        yield


def on_all_cores(
    title: str, function: Callable[[Any], Result], items: Sequence[Any]
) -> list[Result]:
    """Return the function's result for each file or clip, in order. A terminal shows a bar."""
    with one_blas_thread(), ThreadPoolExecutor(usable_cores()) as pool:
        results = pool.map(function, items)
        bar = progress_bar(iterable=results, total=len(items), desc=title, unit="file", leave=False)
        try:
            return list(bar)
        finally:
            results.close()  # type: ignore[attr-defined]  # After Ctrl-C, this drops the rest.
