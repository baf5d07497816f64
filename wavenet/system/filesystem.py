"""Locking, and flushing to the disk, on file systems that may offer neither, as network shares."""

from __future__ import annotations

import errno
import logging
import os
import socket
import sys
import threading
import time
import uuid
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Iterator

import psutil

from wavenet.system.console import explained_if_slow

log = logging.getLogger(__name__)


if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

# "This is not offered here", as opposed to "this has failed", like EIO or ENOSPC.
_NOT_OFFERED = {errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL}
# Some shares also refuse to open a folder, or to sync what was opened for reading.
_REFUSED = {errno.EACCES, errno.EPERM, errno.EBADF, errno.EISDIR}
_HELD_BY_ANOTHER = {errno.EAGAIN, errno.EWOULDBLOCK, errno.EACCES}
_LONGEST_PROBE_SECONDS = 0.1
_MARK = "*-*-" + "[0-9a-f]" * 8  # A machine, a process, and one use of the lock.
_BEAT_SECONDS = 1.0
_SILENCE_SECONDS = 30.0  # After this long, a holder on another machine counts as dead.

_FILES = "cannot sync files ({cause}), so a power cut could damage the newest of them"
_FOLDERS = "cannot sync folders ({cause}), so a power cut could lose the newest files in them"

_warned: set[tuple[int, str]] = set()


class AlreadyLocked(Exception):
    pass


@contextmanager
def exclusive_lock(path: Path) -> Iterator[None]:
    """Hold a lock, or raise `AlreadyLocked` if a living process has it."""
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
        # Even after that: some shares grant each machine its own lock.
        with _folder_lock(path):
            yield


def is_locked(path: Path) -> bool:
    """Probe a lock without changing a file or waiting. This trusts another machine's clock."""
    try:
        with suppress(OSError), open(path, "rb") as file:
            _lock(file, shared=True)
    except AlreadyLocked:
        return True
    for mark in _marks_folder(path).glob(_MARK):
        holds = _holds_here(mark, path)
        if holds or (holds is None and time.time() - _last_beat(mark) < _SILENCE_SECONDS):
            return True
    return False


def _marks_folder(path: Path) -> Path:
    """Return the folder in which a lock's holder keeps touching a file that names it."""
    return path.with_name(f"{path.name}.d")


@contextmanager
def _folder_lock(path: Path) -> Iterator[None]:
    """Hold a lock through `mkdir`, which is atomic on any share."""
    folder = _marks_folder(path)
    for mark in folder.glob(_MARK):
        holds = _holds_here(mark, path)
        if holds or (holds is None and _goes_on_beating(mark)):
            raise AlreadyLocked
        with suppress(FileNotFoundError):
            mark.unlink()
    with suppress(OSError):
        folder.rmdir()
    own = folder / f"{_this_machine()}-{os.getpid()}-{uuid.uuid4().hex[:8]}"
    released = threading.Event()
    try:
        try:
            folder.mkdir()
            own.touch()
        except (FileExistsError, FileNotFoundError) as error:
            raise AlreadyLocked from error
        if os.listdir(folder) != [own.name]:  # A rival took it for abandoned while it was empty.
            raise AlreadyLocked
        threading.Thread(target=_beat, args=(own, path, released), daemon=True).start()
        yield
    finally:
        released.set()
        with suppress(OSError):
            own.unlink()
            folder.rmdir()


def _beat(own: Path, path: Path, released: threading.Event) -> None:
    while not released.wait(_BEAT_SECONDS):
        try:
            os.utime(own)
        except FileNotFoundError:
            if os.path.exists(path) and not released.is_set():
                message = f"error: another trainer took over {path.parent} while this one froze.\n"
                os.write(2, os.fsencode(message))
                os._exit(1)  # Winding down would save over the other's files.
        except OSError:
            pass  # The share may come back.


def _this_machine() -> str:
    """Return a name for the place where this process's number means this process."""
    namespace = os.readlink("/proc/self/ns/pid") if os.path.exists("/proc/self/ns/pid") else ""
    return f"{zlib.crc32(ascii([socket.gethostname(), psutil.boot_time(), namespace]).encode()):x}"


def _holds_here(mark: Path, path: Path) -> bool | None:
    """Return whether the process in a mark's name has the lock open, or None if we cannot look."""
    try:
        machine, pid, _ = mark.name.split("-")
        if machine != _this_machine() or int(pid) == os.getpid():  # Asking opens it too.
            return None
        files = [each.path for each in psutil.Process(int(pid)).open_files()]
        return any(name.endswith(path.name) and path.samefile(name) for name in files)
    except psutil.NoSuchProcess:
        return False
    except (ValueError, OSError, psutil.Error):
        return None


def _last_beat(mark: Path) -> float:
    with suppress(OSError), open(mark, "rb") as file:  # Opening makes NFS ask its server.
        return os.fstat(file.fileno()).st_mtime
    return 0.0


def _goes_on_beating(mark: Path) -> bool:
    """Watch whether a mark is still being touched, as the clocks of two machines may differ."""
    first = _last_beat(mark)
    deadline = time.monotonic() + _SILENCE_SECONDS
    with explained_if_slow("checking whether the run's last trainer is still alive"):
        while time.monotonic() < deadline and _last_beat(mark) == first:
            time.sleep(_BEAT_SECONDS / 4)
    return _last_beat(mark) not in (first, 0.0)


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
