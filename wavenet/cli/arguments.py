"""An argument parser with the classic tool's habits, whose flags come from options classes."""

from __future__ import annotations

import argparse
import re
import shutil
import textwrap
from typing import Any, NoReturn, Sequence

from wavenet.cli.help import HELP, spelt_default, training_defaults
from wavenet.config.checks import BOOLEANS, boolean
from wavenet.config.options import DEBUG_HELP
from wavenet.config.settings import Setting, declared_in
from wavenet.errors import InputError, suggestion

_NEGATIVE_NUMBER = re.compile(r"-\.?[0-9]")
_HELP_FLAGS = ("-h", "--help", "--help_all")
_WIDEST_HELP = 100
_HELP_INDENT = " " * 26


class UsageError(InputError):
    """About the words of a command line, so its flags stay flags."""

    def __str__(self) -> str:
        return self.with_flags


class Parser(argparse.ArgumentParser):
    """It gives the text of the flags that were typed, which `check_flags` then checks."""

    def __init__(
        self,
        command: str,
        options_class: Any,
        purpose: str,
        operands: Sequence[tuple[str, Any, str]] = (),
    ) -> None:
        """Each operand is a name, argparse's `nargs`, and a line of help."""
        super().__init__(
            f"wavenet {command}",
            add_help=False,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        self._command = command
        self._purpose = purpose
        self._operands = operands
        declared = {
            **declared_in(options_class, "flag"),
            "debug": Setting(False, boolean, DEBUG_HELP),
        }
        self.flags = {f"--{name}": own for name, own in declared.items()}
        for flag, own in self.flags.items():
            self.add_argument(flag, action="append" if own.repeats else "store")
        for operand, nargs, _ in operands:
            self.add_argument(operand, nargs=nargs)

    def parse(self, words: Sequence[str]) -> dict[str, Any]:
        normalised = []
        remaining = list(words)
        while remaining and remaining[0] != "--":
            word = remaining.pop(0)
            normalised.append(self._normalised(word, remaining) if word.startswith("--") else word)
        if any(word in _HELP_FLAGS for word in normalised):
            others = [word for word in normalised if word not in _HELP_FLAGS]
            print(self._help(others, shows_all="--help_all" in normalised))
            self.exit()
        return vars(self.parse_args(normalised + remaining))

    def _help(self, other_words: Sequence[str], shows_all: bool) -> str:
        examples, common = HELP[self._command]
        shows_all = shows_all or not common
        defaults = {flag[2:]: spelt_default(own.default) for flag, own in self.flags.items()}
        notes = ["Flags accept _ or -. A boolean flag takes true, false, 1, 0 or no value."]
        if not shows_all:
            notes = [f"`{self.prog} --help-all` lists every flag."]
        if self._command == "train":
            in_use, note = training_defaults(vars(self.parse_args(other_words)))
            defaults.update(in_use)
            notes.insert(0, note)

        usage = [name + "..." * (nargs in ("*", "+")) for name, nargs, _ in self._operands]
        lines = [f"usage: {' '.join([self.prog, *usage])} [flags]", ""]
        lines += [f"{self._purpose[0].upper()}{self._purpose[1:]}. For example:", examples, ""]
        lines += [_entry(name, text) for name, _, text in self._operands]
        for name in defaults if shows_all else common.split():
            own = self.flags.get(f"--{name}")
            if own is None:
                continue
            if shows_all and own.section:
                lines += ["", f"{own.section}:"]
            has_default = defaults[name] not in ("", "false") and "(default" not in own.help
            text = f"{own.help} (default: {defaults[name]})" if has_default else own.help
            value = "" if own.check is boolean else own.check.metavar
            lines.append(_entry(f"--{name} {f'[{value}]' if own.alone else value}", text))
        return "\n".join([*lines, "", _wrapped(" ".join(notes))]).replace("\n\n\n", "\n\n")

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
        if equals or flag in _HELP_FLAGS:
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
        if typed in (*known, *_HELP_FLAGS):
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


def _entry(name: str, text: str) -> str:
    """Return a flag or an operand, with its help in a second column."""
    first = f"  {name.strip()}"
    text = _wrapped(text, initial_indent=_HELP_INDENT, subsequent_indent=_HELP_INDENT)
    return first + (text[len(first) :] if len(first) < len(_HELP_INDENT) - 1 else f"\n{text}")


def _wrapped(text: str, **indents: Any) -> str:
    width = min(shutil.get_terminal_size((_WIDEST_HELP, 0)).columns, _WIDEST_HELP)
    return textwrap.fill(text, width, break_on_hyphens=False, break_long_words=False, **indents)
