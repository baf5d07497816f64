"""What a file system may be unable to do: lock, and flush to its disk.

Network shares often cannot. Work then goes on, with one warning for each lost guarantee.
"""

from __future__ import annotations

import errno
import logging
import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Iterator

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

log = logging.getLogger(__name__)

# "This is not offered here", as opposed to "this has failed", like EIO or ENOSPC.
_NOT_OFFERED = {errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL}
# Some shares also refuse to open a folder, or to sync what was opened for reading.
_REFUSED = {errno.EACCES, errno.EPERM, errno.EBADF, errno.EISDIR}
_HELD_BY_ANOTHER = {errno.EAGAIN, errno.EWOULDBLOCK, errno.EACCES}
_LONGEST_PROBE_SECONDS = 0.1

_LOCKS = "cannot lock files ({cause}), so nothing stops a second trainer from using the same run"
_FILES = "cannot sync files ({cause}), so a power cut could damage the newest of them"
_FOLDERS = "cannot sync folders ({cause}), so a power cut could lose the newest files in them"

_warned: set[tuple[int, str]] = set()


class AlreadyLocked(Exception):
    pass


@contextmanager
def exclusive_lock(path: Path) -> Iterator[None]:
    """The operating system drops the lock when its holder dies, so none is ever stale."""
    with open(path, "ab") as file:
        try:
            try:
                _lock(file, shared=False)
            except AlreadyLocked:
                time.sleep(_LONGEST_PROBE_SECONDS)  # The holder may only be `is_locked`.
                _lock(file, shared=False)
        except OSError as error:
            if error.errno not in _NOT_OFFERED | _REFUSED:
                raise
            _warn_once(path, _LOCKS, error)
        yield


def is_locked(path: Path) -> bool | None:
    """None if there is no telling. This changes no file."""
    try:
        with open(path, "rb") as file:
            _lock(file, shared=True)
    except AlreadyLocked:
        return True
    except FileNotFoundError:
        return False
    except OSError:
        return None
    return False


def _lock(file: BinaryIO, shared: bool) -> None:
    try:
        if sys.platform == "win32":
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in _HELD_BY_ANOTHER:
            raise AlreadyLocked from error
        raise


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, to the disk."""
    if sys.platform == "win32" and path.is_dir():
        return  # Windows cannot open a folder, and its file systems journal the names.
    try:
        descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
        try:
            _flush(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _NOT_OFFERED | _REFUSED:
            raise
        _warn_once(path, _FOLDERS if path.is_dir() else _FILES, error)


def _flush(descriptor: int) -> None:
    if sys.platform == "darwin":
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # There, fsync stops at the drive's cache.
            return
        except OSError:
            pass  # A share has no drive of ours to flush.
    os.fsync(descriptor)


def _warn_once(path: Path, lost_guarantee: str, error: OSError) -> None:
    key = (path.stat().st_dev, lost_guarantee)
    if key not in _warned:
        _warned.add(key)
        folder = path if path.is_dir() else path.parent
        log.warning(f"the file system of {folder} {lost_guarantee.format(cause=error.strerror)}.")
