"""What this process may use of the machine, container limits included."""

from __future__ import annotations

import ctypes
import os
import platform
import sys
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Iterator, Sequence

import psutil

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")

# As LLVM names them.
_PRODUCT_INSTRUCTIONS = {
    "bfloat16": ("avx512bf16", "amx-bf16"),
    "float16": ("avx512fp16", "amx-fp16"),
}

_FloatEnvironment = ctypes.c_uint32 * 8  # x86-64's fenv_t, whose last word has these bits.
_FLUSH_TO_ZERO = 0x8000
_DENORMALS_ARE_ZERO = 0x0040

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_TOP_PAD = -2
_M_MMAP_MAX = -4
_M_ARENA_MAX = -8

_MallocInfo = type(
    "_MallocInfo", (ctypes.Structure,), {"_fields_": [("sizes", ctypes.c_size_t * 10)]}
)
_MAPPED_BYTES, _HEAP_BYTES = 4, 7  # The places of `hblkhd` and `uordblks` in it.

_process = lru_cache(maxsize=1)(psutil.Process)
_sharers = {"cores": 1, "memory": 1}


def _memory_cgroups() -> Iterator[Path]:
    """Yield this process's control groups and their ancestors, as any may set a limit."""
    try:
        lines = _OWN_CGROUPS.read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            own = Path(path.lstrip("/"))
            for folder in (own, *own.parents):
                yield _CGROUP_ROOT / controllers / folder


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def own_cores() -> list[int]:
    """Return the cores that this process is bound to."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else [0]


def share_among(workers: Sequence[Sequence[int]]) -> None:
    """Count only an equal share from now on, given the `own_cores` of each worker here."""
    _sharers["memory"] = len(workers) or 1
    _sharers["cores"] = sum(not set(own_cores()).isdisjoint(cores) for cores in workers) or 1


def usable_cores() -> int:
    """Count the cores within the process's affinity and its container's quota."""
    import joblib  # It sets an environment variable, which importing this package must not.

    return max(joblib.cpu_count() // _sharers["cores"], 1)


def streams_at_once() -> int:
    """Return how many generated streams fill the cores. Four share each read of the weights."""
    return 4 * usable_cores()


def multiplies_natively(narrow_type: str) -> bool:
    """Return whether the CPU has instructions for products of "bfloat16" or "float16"."""
    from llvmlite.binding import get_host_cpu_features

    features = get_host_cpu_features()
    return any(features.get(name) for name in _PRODUCT_INSTRUCTIONS[narrow_type])


def _memory_limits() -> Iterator[tuple[Path, int]]:
    for folder in _memory_cgroups():
        limit = _words(folder / "memory.max") or _words(folder / "memory.limit_in_bytes")
        if limit and limit[0].isdigit():
            yield folder, int(limit[0])


def total_memory() -> int:
    return min([psutil.virtual_memory().total, *(limit for _, limit in _memory_limits())])


def available_memory() -> int:
    """Return bytes that this process can still take without being killed for it."""
    available = psutil.virtual_memory().available
    for folder, limit in _memory_limits():
        # The group's page cache gives way on demand; only anonymous memory is spoken for.
        words = _words(folder / "memory.stat")
        stat = dict(zip(words[::2], words[1::2]))
        available = min(available, limit - int(stat.get("anon", stat.get("total_rss", "0"))))
    available //= _sharers["memory"]
    if hasattr(psutil, "RLIMIT_AS"):  # `ulimit -v`
        process = psutil.Process()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            available = min(available, address_space - process.memory_info().vms)
    return max(available, 0)


def resident_memory() -> int:
    """Return the bytes that this process holds now, with its libraries and what it may reuse."""
    return _process(os.getpid()).memory_info().rss


def allocated_memory() -> int | None:
    """Return the bytes that arrays and objects take now. Only glibc 2.33 or newer can tell."""
    mallinfo = getattr(_glibc(), "mallinfo2", None)
    if mallinfo is None:
        return None
    mallinfo.restype = _MallocInfo
    sizes = mallinfo().sizes
    return sizes[_MAPPED_BYTES] + sizes[_HEAP_BYTES]


def peak_memory() -> int:
    """Return the most bytes that this process has had resident."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Linux's `ru_maxrss` starts from the parent's.
    status = _words(Path("/proc/self/status"))
    if "VmHWM:" not in status:
        return resident_memory()
    return int(status[status.index("VmHWM:") + 1]) * 1024


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """Inside, this thread takes floats under 1e-38 as 0, as TensorFlow's own threads do.

    Our sessions run in the caller's thread. The momentum of a dead unit decays to such values
    within a few hundred steps, and each then costs an Intel CPU a hundred cycles.
    """
    if sys.platform != "linux" or platform.machine() != "x86_64":
        yield
        return
    library = ctypes.CDLL(None)
    before = _FloatEnvironment()
    library.fegetenv(before)
    flushing = _FloatEnvironment(*before[:-1], before[-1] | _FLUSH_TO_ZERO | _DENORMALS_ARE_ZERO)
    try:
        library.fesetenv(flushing)
        yield
    finally:
        library.fesetenv(before)


@lru_cache(maxsize=None)
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_freed_memory() -> None:
    """Make glibc keep freed tensors for the next piece, instead of faulting in new pages.

    Call it before TensorFlow is imported or a thread allocates.
    """
    glibc = _glibc()
    if glibc is not None:
        glibc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        glibc.mallopt(_M_TOP_PAD, 2**24)
        glibc.mallopt(_M_MMAP_MAX, 0)
        glibc.mallopt(_M_ARENA_MAX, 1)
        # TensorFlow's own pool never shrinks, so it leaves no room after an allocation fails.
        os.environ.setdefault("TF_ONEDNN_USE_SYSTEM_ALLOCATOR", "1")


def release_freed_memory() -> None:
    """Hand back what `reuse_freed_memory` has kept."""
    glibc = _glibc()
    if glibc is not None:
        glibc.malloc_trim(0)
