"""How functions are compiled with numba."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any, Callable

import numba

# The kernel allocates nothing. Without `_nrt`, passing an array costs no atomic reference count.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls."""
    inlined = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return numba.njit(function, **inlined, **OPTIONS)


def entry_point(function: Callable[..., Any]) -> Any:
    """Compile a function, and cache it beside the source or else in the user's cache folder."""
    # numba notices changes to the function's own file only. The name picks the cache file.
    siblings = sorted(Path(function.__code__.co_filename).parent.glob("*.py"))
    here = Path(__file__)
    sources = [here, here.with_name("tanh.py"), here.parents[1] / "config" / "heads.py", *siblings]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    function.__qualname__ += "_" + digest.hexdigest()[:12]
    try:
        return numba.njit(cache=True, **OPTIONS)(function)
    except RuntimeError:  # Neither can be written to.
        return numba.njit(**OPTIONS)(function)
