"""How the kernel's functions are compiled."""

from __future__ import annotations

from typing import Any, Callable

import numba

# The kernel allocates nothing. Without `_nrt`, passing an array costs no atomic reference count.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}


def helper(function: Callable[..., Any]) -> Any:
    """For functions that only compiled code calls."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def entry_point(function: Callable[..., Any]) -> Any:
    """Cached beside the source or, if that is read-only, in the user's cache folder."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither can be written to.
        return numba.njit(**_OPTIONS)(function)
