"""Errors whose message is written for the user: it names the cause and the fix."""

from __future__ import annotations

import difflib
import re
from contextlib import contextmanager
from typing import Any, Iterable, Iterator, Mapping, Sequence

# A command in backticks keeps its flags, so it is matched first and left as it is.
_COMMAND_OR_FLAG = re.compile(r"`[^`]*`|(?<![^\s(])--([a-z][a-z0-9_]+)")


class WaveNetError(Exception):
    """Something failed while running.

    Messages are written once, with flags. `str(error)` shows each as its Python argument.
    """

    exit_code = 1
    # The arguments that are not simply named after their flag.
    argument_names: Mapping[str, str] = {"wav_seed": "prime", "gc_id": "an id"}

    @property
    def with_flags(self) -> str:
        """The message as a command prints it."""
        return super().__str__()

    def __str__(self) -> str:
        def as_argument(match: re.Match[str]) -> str:
            flag = match.group(1)
            return match.group() if flag is None else self.argument_names.get(flag, flag)

        return _COMMAND_OR_FLAG.sub(as_argument, self.with_flags)

    def __reduce__(self) -> tuple[Any, ...]:
        # Skips `__init__`, whose arguments differ in subclasses, so that all of them unpickle.
        return type(self).__new__, (type(self), *self.args), self.__dict__


class InputError(WaveNetError, ValueError):
    """The command, an argument, or a file that one of them names, is wrong."""

    exit_code = 2


class NothingToSay(InputError):
    """A text has no words."""


class MissingPackage(InputError, ImportError):
    """As in the small install, which only generates."""

    def __init__(self, package: str) -> None:
        super().__init__(
            f"this needs {package}, which is not installed. Without it, only exported and packaged "
            "models work: make one with `wavenet export` where the run was trained, or install "
            "everything with `pip install .` in the checkout."
        )


@contextmanager
def naming_arguments(**names: str) -> Iterator[None]:
    """Inside, an error calls each of these flags by the name that its argument has here."""
    try:
        yield
    except WaveNetError as error:
        error.argument_names = names
        raise


def describe_error(error: Exception) -> str:
    """Return any error, as a command prints it."""
    if isinstance(error, WaveNetError):
        return error.with_flags
    if isinstance(error, OSError) and error.strerror:
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror}. Check the path, its permissions and the free space."
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line} (--debug shows the traceback)"


def suggestion(word: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """Return a sentence to append to a message, or nothing if no known word is close."""
    close = difflib.get_close_matches(word.lower(), list(known), n=1, cutoff=likeness)
    return f" Did you mean {close[0]}?" if close else ""


def listing(items: Sequence[str], most: int = 5) -> str:
    """Return a phrase such as "a, b and 3 more"."""
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def count(number: int, noun: str) -> str:
    """Return a phrase such as "1 file" and "2,000 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """Return a user's label or file name on one line, with control characters escaped."""
    return "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode()
        for character in text
    )
