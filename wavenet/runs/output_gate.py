"""The gate that every output passes: it spares inputs and runs, and never leaves half a file."""

from __future__ import annotations

import itertools
import os
import shutil
import stat
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Callable, Iterable, Iterator, TextIO

from wavenet.config.settings import PathLike
from wavenet.errors import InputError, printable
from wavenet.runs.directory import RunDirectory
from wavenet.system.files import make_folder, replace_durably, temporary_beside

_MAX_STEM_BYTES = 200  # A name may have 255.


def _identity(path: PathLike) -> tuple[int, int] | None:
    """Return what is the same for all names of a file: links, mounts and other letter cases."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


class OutputGate:
    """Tell it all of a command's inputs, then `admit` each output before any work is done."""

    def __init__(self) -> None:
        self._roles: dict[tuple[int, int] | None, str] = {}
        self._admitted: set[str] = set()

    def protect(self, role: str, paths: Iterable[PathLike | None]) -> None:
        """Mark inputs. `role` completes the sentence "PATH is ...", such as "the --wav_seed"."""
        for path in paths:
            if path is not None:
                self._roles.setdefault(_identity(path), role)

    def require_spared(self, path: Path, flag: str) -> None:
        identity = _identity(path)
        if identity is not None and identity in self._roles:
            raise InputError(
                f"{printable(str(path))} is {self._roles[identity]}. Choose another {flag}, to "
                "keep it."
            )

    def admit(
        self, path: Path, flag: str, may_replace: Callable[[Path], bool] | None = None
    ) -> None:
        """Raise unless `path` can be written. An existing file must pass any `may_replace`."""
        self.require_spared(path, flag)
        target = Path(os.path.realpath(path))
        problem = None
        if RunDirectory(target.parent).holds(target.name):
            problem = "it is part of a training run"
        elif str(target) in self._admitted:
            problem = "another output of this command goes there"
        elif is_behind(sys.stderr, path):
            problem = "warnings and errors are printed there"
        elif target.is_dir():
            problem = "it is a folder"
        elif target.is_file() and not os.access(target, os.W_OK):
            problem = "it is read-only"
        elif (
            may_replace is not None
            and target.exists()
            and not (target.is_file() and may_replace(target))
        ):
            problem = "a file that we did not make is already there"
        if problem:
            raise InputError(
                f"cannot write to {printable(str(path))}: {problem}. Choose another {flag}."
            )
        if not is_stream(path):
            make_folder(target.parent, f"Choose another {flag}.")
        self._admitted.add(str(target))


def is_stream(path: Path) -> bool:
    """Return whether this is a pipe or a device, which is written to and never replaced."""
    try:
        mode = path.stat().st_mode
    except OSError:
        return False
    return not stat.S_ISREG(mode) and not stat.S_ISDIR(mode)


def is_behind(stream: TextIO, path: PathLike) -> bool:
    """Return whether what is printed to a stream goes to this path, as with /dev/stdout."""
    try:
        status = os.fstat(stream.fileno())
    except (OSError, ValueError):
        return False
    return _identity(os.devnull) != _identity(path) == (status.st_dev, status.st_ino)


class Draft:
    """An output in the making. Write to `path`; the target changes only on `publish`."""

    def __init__(self, target: Path) -> None:
        self._target = target if is_stream(target) else Path(os.path.realpath(target))
        self.path = self._target if is_stream(target) else temporary_beside(self._target)

    def make_visible(self) -> None:
        """Write where the audio can be played as it grows, and where it stays after a stop.

        That is the target itself or, to spare an earlier file, one like `chapter.partial.wav`.
        """
        target = self._target
        if is_stream(target) or not target.exists() or not target.stat().st_size:
            self.path = target
            return
        stem = os.fsencode(target.stem)[:_MAX_STEM_BYTES].decode(errors="ignore")
        for number in itertools.count(1):
            mark = "partial" if number == 1 else f"partial-{number}"
            self.path = target.with_name(f"{stem}.{mark}{target.suffix}")
            with suppress(FileExistsError):
                self.path.touch(stat.S_IMODE(target.stat().st_mode), exist_ok=False)
                return

    def keep_apart(self) -> None:
        """Leave the draft where it is, and the target as it was."""
        self._target = self.path

    def publish(self) -> None:
        """Put the draft in the target's place."""
        if self.path == self._target:
            return
        with suppress(OSError):
            shutil.copymode(self._target, self.path)
        replace_durably(self.path, self._target)
        self.path = self._target

    def discard(self) -> None:
        """Delete the draft, unless it has been published."""
        if self.path != self._target:
            with suppress(OSError):
                self.path.unlink()


@contextmanager
def drafted(target: Path) -> Iterator[Path]:
    """Give a path to write to, which takes the target's place if the block ends well."""
    draft = Draft(target)
    try:
        yield draft.path
        draft.publish()
    finally:
        draft.discard()
