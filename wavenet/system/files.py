"""Reading files as people save them, and writing files that are never seen half-done."""

from __future__ import annotations

import itertools
import json
import logging
import os
import sys
import time
import tokenize
import uuid
import zipfile
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Iterable, Iterator

import numpy as np
import webencodings

from wavenet.errors import InputError, printable
from wavenet.system.filesystem import sync

log = logging.getLogger(__name__)

PACKAGED_MODELS = Path(__file__).parents[1] / "pretrained"


_MAX_ARCHIVE_BYTES = 2**31
# What zipfile and NumPy's header parser raise on a bad file.
SIGNS_OF_DAMAGE = (
    EOFError,
    MemoryError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def require_file(path: Path) -> Path:
    """Refuse anything but a regular file, as opening a named pipe would hang."""
    if not os.path.isfile(path):
        raise InputError(f"there is no file {path}. Check the path.")
    return path


def read_text(source: Path | None, max_mebibytes: int = 64) -> str:
    """Read a file, or without one the standard input."""
    path = source or "the standard input"
    try:
        with open(source or sys.stdin.fileno(), "rb", closefd=source is not None) as file:
            data = file.read(max_mebibytes * 2**20 + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > max_mebibytes * 2**20:
        raise InputError(f"{path} is over the limit of {max_mebibytes} MiB. Is it the right file?")
    try:
        text, _ = webencodings.decode(data, "utf-8", errors="strict")  # It honours any BOM.
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from error
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is not plain text. Save it as UTF-8.")
    return text


def read_json_object(path: Path, max_mebibytes: int = 64) -> dict[str, Any]:
    text = read_text(path, max_mebibytes)

    def as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        values = dict(pairs)
        for key, earlier in pairs:
            if earlier is not values[key] and earlier != values[key]:
                log.warning(f'{path} sets "{printable(key)}" twice. The last value is used.')
        return values

    try:
        value = json.loads(text, object_pairs_hook=as_object)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Correct it there.") from error
    if not isinstance(value, dict):
        raise InputError(f'{path} must hold one JSON object, such as {{"key": 1}}.')
    return value


def temporary_beside(path: Path) -> Path:
    """Return a hidden name in the same folder, and so on the same file system."""
    return path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex[:8]}.tmp")


def replace_durably(source: Path, target: Path) -> None:
    """After a power cut, `target` is the old file or the whole new one."""
    sync(source)
    os.replace(source, target)
    sync(target.parent)


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[BinaryIO]:
    """Write beside `path`, then rename over it. A `durable` file also survives a power cut."""
    temporary = temporary_beside(path)
    try:
        with open(temporary, "wb") as file:
            yield file
        if durable:
            replace_durably(temporary, path)
        else:
            os.replace(temporary, path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def remove_leftovers(folder: Path, older_than: float = 0) -> None:
    """Delete what `replacing` left when it was killed, at least this many seconds ago."""
    for path in folder.glob(".*." + "[0-9a-f]" * 8 + ".tmp"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime >= older_than:
                path.unlink()


def write_text(path: Path, text: str, durable: bool = False) -> None:
    with replacing(path, durable) as file:
        file.write(text.encode("utf-8"))


def move_aside(paths: Iterable[Path], parent: Path) -> Path:
    """Move files to a new, numbered folder in `parent`, and return that."""
    folders = (parent / str(number) for number in itertools.count(1))
    folder = next(folder for folder in folders if not folder.exists())
    folder.mkdir(parents=True)
    for path in paths:
        os.replace(path, folder / path.name)
    return folder


def make_folder(path: Path, fix: str) -> None:
    """Create a folder that the user chose, and check that it can be written to."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create the folder {path}: {error.strerror}. {fix}") from error
    if not os.access(path, os.W_OK):
        raise InputError(f"the folder {path} is read-only. {fix}")


def nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.absolute().parents) if os.path.lexists(each))


def require_room_for_folder(path: Path, fix: str) -> None:
    """Make the checks of `make_folder`, and create nothing."""
    existing = nearest_existing(path)
    if not existing.is_dir():
        raise InputError(f"cannot create the folder {path}: {existing} is no folder. {fix}")
    if not os.access(existing, os.W_OK):
        raise InputError(f"the folder {existing} is read-only. {fix}")


def folder_size(path: Path) -> int:
    """Return the bytes of all files in it and below it."""
    return sum(each.stat().st_size for each in path.rglob("*") if each.is_file())


@contextmanager
def dated_folder(parent: Path, fix: str) -> Iterator[Path]:
    """Make a new folder in `parent` that no other process gets, and remove it if it stays empty."""
    made = [path for path in (parent, *parent.parents) if not path.exists()]
    while True:
        make_folder(parent, fix)
        folder = parent / time.strftime("%Y-%m-%dT%H-%M-%S")
        with suppress(FileExistsError, FileNotFoundError):
            folder.mkdir()
            break
        time.sleep(0.2)
    try:
        yield folder
    finally:
        with suppress(OSError):
            for path in (folder, *made):
                path.rmdir()


def read_arrays(path: str | os.PathLike) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_ARCHIVE_BYTES:
            raise ValueError("it unpacks to more than the limit of 2 GiB")
    with np.load(path, allow_pickle=False) as arrays:
        return {name: np.asarray(arrays[name]) for name in arrays.files}
