"""An argument parser with the classic tool's habits, and checked types for flags."""

from __future__ import annotations

import argparse
import math
import os
import re
from typing import Any, Callable, NoReturn, Sequence

from wavenet.errors import InputError, suggestion

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise argparse.ArgumentTypeError(f"must be true, false, 1 or 0, not {text!r}")
    return _BOOLEANS[text.lower()]


def _checked(kind: type, accepts: Callable[[Any], bool], wanted: str) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            value = kind(text)
        except ValueError:
            value = None
        if value is None or not accepts(value):
            raise argparse.ArgumentTypeError(f"must be {wanted}, not {text!r}")
        return value

    return convert


def whole(low: int, high: int = 2**31 - 2) -> Callable[[str], int]:
    return _checked(int, lambda n: low <= n <= high, f"a whole number from {low} to {high:,}")


non_negative = _checked(float, lambda x: 0 <= x < math.inf, "a number, 0 or more")
fraction = _checked(float, lambda x: 0 <= x < 1, "a number from 0 up to, but not including, 1")
share = _checked(float, lambda x: 0 < x <= 1, "a number above 0 and at most 1")
text_value = _checked(str, bool, "some text")


def path(text: str) -> str:
    """Absolute, so that a stored option means the same from any working directory."""
    return os.path.abspath(os.path.expanduser(text_value(text)))


def duration(text: str) -> float:
    """Seconds, from the likes of 45, 45s, 90m, 1.5h, 1h30m or 2d."""
    part = r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([smhd]|$)"
    if len(text) > 32 or not re.fullmatch(f"(?:{part})+", text.lower()):
        raise argparse.ArgumentTypeError(f"must be a time such as 45s, 90m or 1h30m, not {text!r}")
    units = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
    return sum(float(number) * units[unit] for number, unit in re.findall(part, text.lower()))


class Parser(argparse.ArgumentParser):
    """Flags that were not given are absent from the result, unless they state a default."""

    def __init__(self, command: str, description: str, operands: str = "") -> None:
        super().__init__(
            prog=f"wavenet {command}",
            usage=f"%(prog)s {operands}[flags]",
            description=description,
            epilog="Flags accept _ or -. A boolean flag takes true, false, 1, 0 or no value.",
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        self._group: Any = self
        self._types: dict[str, Any] = {"--help": None}
        self._classic = {"--help"}
        self.flag("--debug", boolean, "show a traceback with an error, and TensorFlow's own log")

    def section(self, title: str) -> None:
        self._group = self.add_argument_group(title)

    def flag(self, name: str, kind: Any, help: str, classic: bool = False, **options: Any) -> None:
        if kind is boolean:
            options.update(nargs="?", metavar="BOOL")
        elif "choices" not in options:
            options.setdefault("metavar", {path: "PATH", text_value: "NAME"}.get(kind, "N"))
        self._group.add_argument(name, type=kind, help=help, **options)
        self._types[name] = kind
        if classic:
            self._classic.add(name)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message.rstrip('.')}. See `{self.prog} --help`.")

    def parse(self, words: Sequence[str]) -> dict[str, Any]:
        normal: list[str] = []
        words = list(words)
        while words:
            word = words.pop(0)
            if word == "--":
                normal, words = [*normal, word, *words], []
            elif word.startswith("--"):
                typed, equals, value = word.partition("=")
                name = self._full_name("--" + typed[2:].replace("-", "_"))
                if self._types[name] is boolean and not equals:
                    # Only a boolean word is its value: the next may be the checkpoint's path.
                    has_value = words and words[0].lower() in _BOOLEANS
                    equals, value = "=", words.pop(0) if has_value else "true"
                elif not equals and words and re.match(r"-\.?[0-9]", words[0]):
                    equals, value = "=", words.pop(0)  # argparse takes -1e-3 for a flag.
                normal.append(name + equals + value)
            else:
                normal.append(word)
        return vars(self.parse_args(normal))

    def _full_name(self, typed: str) -> str:
        if typed in self._types:
            return typed
        matches = [name for name in self._types if name.startswith(typed)]
        # A new flag must not make an abbreviation in a classic command line ambiguous.
        matches = [name for name in matches if name in self._classic] or matches
        if len(matches) > 1:
            self.error(f"{typed} could mean {' or '.join(matches)}")
        if not matches:
            raise InputError(
                f"there is no flag {typed}.{suggestion(typed, self._types)} "
                f"See `{self.prog} --help`."
            )
        return matches[0]


def refuse_together(given: dict[str, Any], first: str, *others: str, why: str) -> None:
    for other in others:
        if given.get(first) not in (None, False) and given.get(other) not in (None, False):
            raise InputError(f"--{first} and --{other} cannot be used together: {why}")
