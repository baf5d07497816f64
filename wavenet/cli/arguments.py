"""An argument parser with the classic tool's habits, and checked types for flags."""

from __future__ import annotations

import argparse
import re
from typing import Any, NoReturn, Sequence

from wavenet.errors import InputError, suggestion
from wavenet.spec.values import BOOLEANS, boolean, path, text_value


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
        self._optional_files: dict[str, tuple[tuple[str, ...], str]] = {}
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

    def file_flag(self, name: str, suffixes: tuple[str, ...], alone: str, help: str) -> None:
        """The next word is its value only if it has one of the suffixes: it may be a run."""
        self.flag(name, text_value, help, nargs="?", metavar=f"FILE{suffixes[0]}")
        self._optional_files[name] = (suffixes, alone)

    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized"):
            rules = self._optional_files.items()
            message += "".join(
                f". A file after {flag} ends in {ends[0]}" for flag, (ends, _) in rules
            )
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
                    has_value = words and words[0].lower() in BOOLEANS
                    equals, value = "=", words.pop(0) if has_value else "true"
                elif name in self._optional_files and not equals:
                    suffixes, alone = self._optional_files[name]
                    has_value = words and (words[0] == alone or words[0].lower().endswith(suffixes))
                    equals, value = "=", words.pop(0) if has_value else alone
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
