"""An argument parser with the classic tool's habits, whose flags come from options classes."""

from __future__ import annotations

import argparse
import re
from typing import Any, NoReturn, Sequence

from wavenet.config.settings import DEBUG, Option, options_of
from wavenet.config.values import BOOLEANS, boolean, duration, path, text_value
from wavenet.errors import InputError, suggestion

_METAVARS = {boolean: "BOOL", duration: "TIME", path: "PATH", text_value: "NAME"}
_NEGATIVE_NUMBER = re.compile(r"-\.?[0-9]")


class UsageError(InputError):
    """About the words of a command line, so its flags stay flags."""

    def __str__(self) -> str:
        return self.with_flags


class Parser(argparse.ArgumentParser):
    """Flags that were not given are absent from the result."""

    def __init__(self, command: str, description: str, operands: str = "") -> None:
        super().__init__(
            prog=f"wavenet {command}",
            usage=f"%(prog)s {operands}[flags]",
            description=description,
            epilog="Flags accept _ or -. A boolean flag takes true, false, 1, 0 or no value.",
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        self.flags: dict[str, Option] = {}
        self._add_flag(self, "--debug", DEBUG)

    def add_options(self, title: str, options_class: Any) -> None:
        """A section of the help, with a flag for each of the class's options that has none yet."""
        section = self.add_argument_group(title)
        for name, declaration in options_of(options_class).items():
            if f"--{name}" not in self.flags:
                self._add_flag(section, f"--{name}", declaration)

    def parse(self, words: Sequence[str]) -> dict[str, Any]:
        normalised = []
        remaining = list(words)
        while remaining and remaining[0] != "--":
            word = remaining.pop(0)
            normalised.append(self._normalised(word, remaining) if word.startswith("--") else word)
        return vars(self.parse_args(normalised + remaining))

    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized"):
            for flag, declaration in self.flags.items():
                if declaration.suffixes:
                    message += f". A file after {flag} ends in {declaration.suffixes[0]}"
        raise UsageError(f"{message.rstrip('.')}. See `{self.prog} --help`.")

    def _add_flag(self, section: Any, flag: str, declaration: Option) -> None:
        self.flags[flag] = declaration
        has_optional_value = declaration.convert is boolean or declaration.alone is not None
        section.add_argument(
            flag,
            type=declaration.convert,
            action="append" if declaration.repeats else "store",
            nargs="?" if has_optional_value else None,
            metavar=declaration.metavar or _METAVARS.get(declaration.convert, "N"),
            help=declaration.help.replace("%", "%%") + _default_in_words(declaration.default),
        )

    def _normalised(self, word: str, following: list[str]) -> str:
        """The flag's full name, joined to its value wherever argparse would misjudge that."""
        typed, equals, value = word.partition("=")
        flag = self.full_name("--" + typed[2:].replace("-", "_"))
        if equals or flag == "--help":
            return flag + equals + value
        declaration = self.flags[flag]
        next_word = following[0].lower() if following else ""
        # After a flag that can stand alone, the next word may be a checkpoint instead.
        if declaration.convert is boolean:
            return f"{flag}={following.pop(0) if next_word in BOOLEANS else 'true'}"
        if declaration.alone is not None:
            is_its_value = next_word == declaration.alone or next_word.endswith(
                declaration.suffixes
            )
            return f"{flag}={following.pop(0) if is_its_value else declaration.alone}"
        if _NEGATIVE_NUMBER.match(next_word):  # argparse takes -1e-3 for a flag.
            return f"{flag}={following.pop(0)}"
        return flag

    def full_name(self, typed: str) -> str:
        known = ["--help", *self.flags]
        if typed in known:
            return typed
        matches = [flag for flag in known if flag.startswith(typed)]
        # A new flag must not make an abbreviation in an older command line ambiguous.
        classic = [flag for flag in matches if flag == "--help" or self.flags[flag].classic]
        released = [flag for flag in matches if flag in classic or not self.flags[flag].is_recent]
        matches = classic or released or matches
        if len(matches) > 1:
            self.error(f"{typed} could mean {' or '.join(matches)}")
        if not matches:
            raise UsageError(
                f"there is no flag {typed}.{suggestion(typed, known)} See `{self.prog} --help`."
            )
        return matches[0]


def _default_in_words(default: object) -> str:
    if default in (None, "", ()):
        return ""
    if isinstance(default, bool):
        return f" (default: {str(default).lower()})"
    return f" (default: {default:g})" if isinstance(default, float) else f" (default: {default})"
