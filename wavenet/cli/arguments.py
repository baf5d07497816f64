"""An argument parser with the classic tool's habits, whose flags come from options classes."""

from __future__ import annotations

import argparse
import re
from typing import Any, NoReturn, Sequence

from wavenet.config.checks import BOOLEANS, boolean
from wavenet.config.options import DEBUG_HELP
from wavenet.config.settings import Setting, declared_in
from wavenet.errors import InputError, suggestion

_NEGATIVE_NUMBER = re.compile(r"-\.?[0-9]")


class UsageError(InputError):
    """About the words of a command line, so its flags stay flags."""

    def __str__(self) -> str:
        return self.with_flags


class Parser(argparse.ArgumentParser):
    """It gives the text of the flags that were typed, which `check_flags` then checks."""

    def __init__(
        self, command: str, options_class: Any, description: str, operands: str = ""
    ) -> None:
        super().__init__(
            prog=f"wavenet {command}",
            usage=f"%(prog)s {operands}[flags]",
            description=description,
            epilog="Flags accept _ or -. A boolean flag takes true, false, 1, 0 or no value.",
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        self.flags: dict[str, Setting] = {}
        section: Any = self
        debug = Setting(False, boolean, DEBUG_HELP)
        for name, own in {"debug": debug, **declared_in(options_class, "flag")}.items():
            section = self.add_argument_group(own.section) if own.section else section
            self.flags[f"--{name}"] = own
            section.add_argument(
                f"--{name}",
                action="append" if own.repeats else "store",
                nargs="?" if own.check is boolean or own.alone else None,
                metavar=own.check.metavar,
                help=own.help.replace("%", "%%") + _format_default(own.default),
            )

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

    def _normalised(self, word: str, following: list[str]) -> str:
        """Return the flag's full name, joined to its value where argparse would misjudge that."""
        typed, equals, value = word.partition("=")
        flag = self.full_name("--" + typed[2:].replace("-", "_"))
        if equals or flag == "--help":
            return flag + equals + value
        declaration = self.flags[flag]
        next_word = following[0].lower() if following else ""
        # After a flag that can stand alone, the next word may be a checkpoint instead.
        if declaration.check is boolean:
            return f"{flag}={following.pop(0) if next_word in BOOLEANS else 'true'}"
        if declaration.alone is not None:
            is_its_value = next_word == declaration.alone or next_word.endswith(
                declaration.suffixes
            )
            return f"{flag}={following.pop(0) if is_its_value else declaration.alone}"
        # argparse takes -1e-3 for a flag, and so it does a text that begins with a dash.
        is_text = flag == "--text" and following and following[0].split("=")[0] not in self.flags
        if is_text or _NEGATIVE_NUMBER.match(next_word):
            return f"{flag}={following.pop(0)}"
        return flag

    def full_name(self, typed: str) -> str:
        known = ["--help", *self.flags]
        if typed in known:
            return typed
        matches = [flag for flag in known if flag.startswith(typed)]
        # Our own flags must not make an abbreviation in a classic command line ambiguous.
        classic = [flag for flag in matches if flag == "--help" or self.flags[flag].classic]
        matches = classic or matches
        if len(matches) > 1:
            self.error(f"{typed} could mean {' or '.join(matches)}")
        if not matches:
            raise UsageError(
                f"there is no flag {typed}.{suggestion(typed, known)} See `{self.prog} --help`."
            )
        return matches[0]


def _format_default(default: object) -> str:
    if default in (None, "", ()):
        return ""
    if isinstance(default, bool):
        return f" (default: {str(default).lower()})"
    return f" (default: {default:g})" if isinstance(default, float) else f" (default: {default})"
