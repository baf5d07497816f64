"""Phones from espeak-ng. It is under the GPL, so it runs as a program and nothing is linked."""

from __future__ import annotations

import re
import subprocess
from typing import NamedTuple, Sequence

from wavenet.errors import InputError, WaveNetError, printable

_PROGRAM = "espeak-ng"
# Phones that no word has. They part one clause's output from the next's.
_SEPARATOR = "[[kpkpkpkpkpk]]"
# What it would obey: phones in double brackets, and commands after a control character.
_OBEYED = re.compile(r"[\[\]\x00-\x1f\x7f]")
_LANGUAGE_SWITCH = re.compile(r"\([\w-]+\)")
_THIRD_TONE = re.compile(r"(?<=[^_ˈˌ])ɜ(?=_|$)")  # It spells that digit as a vowel.
_NO_SOUND = re.compile(r"[ˈˌ\d-]")


class Phone(NamedTuple):
    symbol: str  # In the International Phonetic Alphabet.
    stress: int  # 1 is primary, 2 secondary, and 0 none.
    tone: int  # 0 in a language without tones.


def pronounce(clauses: Sequence[str], language: str) -> list[list[list[Phone]]]:
    """Return the phones of each word of each clause. A clause must be under 1,000 bytes."""
    lines = [line for clause in clauses for line in (_OBEYED.sub(" ", clause), _SEPARATOR)]
    separator, _, output = _run([_SEPARATOR, *lines], language).partition("\n")
    spoken = output.split(f"\n{separator}\n")[:-1]
    if len(spoken) != len(clauses):
        raise WaveNetError(f"{_PROGRAM} lost its place in {language} text. Try a newer release.")
    words = (map(_phones, _LANGUAGE_SWITCH.sub("", each).split()) for each in spoken)
    return [[word for word in clause if word] for clause in words]


def _phones(word: str) -> list[Phone]:
    phones = []
    for spelt in _THIRD_TONE.sub("3", word).split("_"):
        symbol = _NO_SOUND.sub("", spelt)
        stress = 1 if "ˈ" in spelt else 2 if "ˌ" in spelt else 0
        tone = re.search(r"[0-9]", spelt)
        if symbol:
            phones.append(Phone(symbol, stress, int(tone[0]) if tone else 0))
    return phones


def _run(lines: Sequence[str], language: str) -> str:
    command = [_PROGRAM, "-q", "-b", "1", "--ipa", "--sep=_", "-v", language]
    text = "".join(f"{line}\n" for line in lines).encode(errors="replace")
    try:
        # In a session of its own, so that Ctrl-C is ours to answer.
        done = subprocess.run(command, input=text, capture_output=True, start_new_session=True)
    except FileNotFoundError as error:
        raise InputError(
            f"text needs the program {_PROGRAM}, which is not installed. Install it with "
            f"`sudo apt install {_PROGRAM}`, or `brew install {_PROGRAM}` on macOS."
        ) from error
    complaint = done.stderr.decode(errors="replace").strip()
    if "voice does not exist" in complaint:
        raise InputError(
            f"{_PROGRAM} has no language {language}. `{_PROGRAM} --voices` lists those that "
            "--language takes."
        )
    if done.returncode:
        raise WaveNetError(f"{_PROGRAM} failed on this text: {printable(complaint[-200:])}")
    return done.stdout.decode(errors="replace").replace("\r\n", "\n")
