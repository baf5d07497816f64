"""Phones from espeak-ng. It is under the GPL, so it runs as a program and nothing is linked."""

from __future__ import annotations

import re
import subprocess
import tempfile
from contextlib import ExitStack
from functools import lru_cache
from typing import List, NamedTuple, Sequence

from wavenet.errors import InputError, WaveNetError, printable
from wavenet.system.arrays import ceil_div
from wavenet.system.machine import usable_cores

_PROGRAM = "espeak-ng"
# It synthesises even when told to be quiet, and is soonest done at this speaking rate.
_FLAGS = ("-q", "-b", "1", "-s", "449", "--sep=_")
_LINES_FOR_EACH_PROCESS = 200
# Phones that no word has. They part one line's output from the next's.
_SEPARATOR = "[[kpkpkpkpkpk]]"
# What it would obey: phones in double brackets, and commands after a control character.
_OBEYED = re.compile(r"[\[\]\x00-\x1f\x7f]")
# Given phones travel in a text as private-use characters, which no user's text has any more.
# It reads a stand-in word in their place, so that the words around them sound as they would.
_PRIVATE_USE = 0xF0000
_GIVEN = re.compile("[\U000f0000-\U000fffff]+")
_STAND_IN, _STAND_IN_PHONES = " [[kpk'apk]] ", re.compile("kpk.pk")
_LANGUAGE_SWITCH = re.compile(r"\([\w-]+\)")
_THIRD_TONE = re.compile(r"(?<=[^_ˈˌ])ɜ(?=_|$)")  # It spells that digit as a vowel.
_NO_SOUND = re.compile(r"[ˈˌ\d-]")

# It silently drops a clause's phones after about 1,000, a word's after 200, a number's later
# decimals, and a letter's fourth repeat. So it gets such text in pieces.
_SAFE_PHONES_IN_A_CLAUSE = 400
_SAFE_PHONES_IN_A_WORD = 80
_LONG_DIGITS = re.compile(r"\d{19,}|(?<=[.,]\d{5})\d+")
_THREE_REPEATS = re.compile(r"(?<!\w)([^\W\d])(?:[ -]\1){2}(?=[ -]\1(?!\w))", re.IGNORECASE)

# Its IPA has only the first digit of a Mandarin tone's contour, and question marks for two phones.
_MANDARIN_TONES = {"55": 1, "35": 2, "21": 3, "214": 3, "51": 4, "53": 4}
_NEUTRAL_TONE = 5
_UNSPELT = {"de": ("??", "ʊɐ"), "da": ("?", "ʔ")}


class Phone(NamedTuple):
    symbol: str  # In the International Phonetic Alphabet.
    stress: int  # 1 is primary, 2 secondary, and 0 none.
    tone: int  # 0 in a language without tones.


Words = List[List[Phone]]


def family_of(language: str) -> str:
    """Return a language without its region: "en" for "en-us"."""
    return language.lower().partition("-")[0]


def pronounce(clauses: Sequence[str], language: str, mends: bool = True) -> list[Words]:
    """Return the phones of each word of each clause. A clause must be under 1,000 bytes.

    Without `mends`, the faults in espeak-ng's IPA stay, for a voice that has learnt them.
    """
    spaced = (_LONG_DIGITS.sub(lambda digits: f" {' '.join(digits[0])} ", each) for each in clauses)
    pieces = [_THREE_REPEATS.sub("\\g<0>\n", _OBEYED.sub(" ", each)).split("\n") for each in spaced]
    lines = [_GIVEN.sub(_STAND_IN, piece) for own in pieces for piece in own]
    spoken = iter(_pronounce_whole(lines, language, mends))
    return [
        _with_given_phones([word for _ in own for word in next(spoken)], clause)
        for own, clause in zip(pieces, clauses)
    ]


def as_given_phones(phones: Sequence[str]) -> str:
    """Return a word that `pronounce` reads as these phones, each after any mark of stress."""
    return "".join(chr(_PRIVATE_USE + ord(letter)) for letter in "_".join(phones))


def _with_given_phones(words: Words, clause: str) -> Words:
    for given in _GIVEN.findall(clause):
        initials = ("".join(phone.symbol[0] for phone in word) for word in words)
        at = next((i for i, each in enumerate(initials) if _STAND_IN_PHONES.fullmatch(each)), None)
        if at is None:
            raise InputError("IPA cannot be given in this language. Use a respelling instead.")
        words[at] = list(_phones("".join(chr(ord(letter) - _PRIVATE_USE) for letter in given)))
    return words


def _pronounce_whole(lines: Sequence[str], language: str, mends: bool) -> list[Words]:
    """Pronounce lines, and again in halves where so many phones may have been cut short."""
    outputs = transcribe(lines, language)
    if mends and family_of(language) in _UNSPELT:
        outputs = [each.replace(*_UNSPELT[family_of(language)]) for each in outputs]
    spoken = [_words(each) for each in outputs]
    if mends and family_of(language) in ("cmn", "zh"):
        spoken = list(map(_with_mandarin_tones, spoken, transcribe(lines, language, "-x")))
    long = [index for index, words in enumerate(spoken) if _may_be_cut(lines[index], words)]
    if long:
        halves = [half for index in long for half in _halves(lines[index].strip())]
        again = iter(_pronounce_whole(halves, language, mends))
        for index in long:
            spoken[index] = next(again) + next(again)
    return spoken


def _may_be_cut(line: str, words: Words) -> bool:
    lengths = [0, *map(len, words)]
    is_long = sum(lengths) > _SAFE_PHONES_IN_A_CLAUSE or max(lengths) > _SAFE_PHONES_IN_A_WORD
    return is_long and len(line.strip()) > 1


def _halves(line: str) -> tuple[str, str]:
    middle = len(line) // 2
    spaces = [index for index, character in enumerate(line) if character == " "]
    cut = min(spaces, key=lambda index: abs(index - middle), default=middle)
    return line[:cut], line[cut:]


def _words(output: str) -> Words:
    return [list(word) for word in map(_phones, _LANGUAGE_SWITCH.sub("", output).split()) if word]


@lru_cache(maxsize=10_000)
def _phones(word: str) -> tuple[Phone, ...]:
    phones = []
    for spelt in _THIRD_TONE.sub("3", word).split("_"):
        symbol = _NO_SOUND.sub("", spelt)
        stress = 1 if "ˈ" in spelt else 2 if "ˌ" in spelt else 0
        tone = re.search(r"[0-9]", spelt)
        if symbol:
            phones.append(Phone(symbol, stress, int(tone[0]) if tone else 0))
    return tuple(phones)


def _with_mandarin_tones(words: Words, mnemonics: str) -> Words:
    """Number the tones as pinyin does. espeak-ng's own phone names hold their whole contours."""
    contours = iter(re.findall(r"214|[1-5]{2}(?![0-9])", mnemonics))

    def toned(phone: Phone) -> Phone:
        return phone._replace(tone=_MANDARIN_TONES.get(next(contours, ""), _NEUTRAL_TONE))

    return [[toned(phone) if phone.tone else phone for phone in word] for word in words]


def transcribe(lines: Sequence[str], language: str, alphabet: str = "--ipa") -> list[str]:
    """Return what espeak-ng prints for each line. Many lines are shared among the cores."""
    size = _LINES_FOR_EACH_PROCESS
    if len(lines) > size:  # Counting the cores takes longer than one sentence does.
        size = max(ceil_div(len(lines), usable_cores()), size)
    batches = [lines[first : first + size] for first in range(0, len(lines) or 1, size)]
    inputs = ["".join(f"{line}\n{_SEPARATOR}\n" for line in ["", *batch]) for batch in batches]
    spoken = []
    for output in _run([*_FLAGS, alphabet, "-v", language], inputs):
        separator, _, rest = output.lstrip("\n").partition("\n")
        spoken += rest.split(f"\n{separator}\n")[:-1]
    if len(spoken) != len(lines):
        raise WaveNetError(f"{_PROGRAM} lost its place in {language} text. Try a newer release.")
    return spoken


def installed_languages() -> set[str]:
    """Return the names that espeak-ng takes for a language, with their other names, like "fr"."""
    (table,) = _run(["--voices"], [""])
    return set(re.findall(r"(?m)(?:^ *\d+ +|\()([a-z][\w-]+) ", table))


def espeak_release() -> str:
    return _run(["--version"], [""])[0]


def _run(flags: Sequence[str], inputs: Sequence[str]) -> list[str]:
    """Run one process for each input, all at once. A signal ends the wait, and the processes."""
    with ExitStack() as cleanup:
        started = []
        for text in inputs:
            given, output, errors = (cleanup.enter_context(tempfile.TemporaryFile()) for _ in "123")
            given.write(text.encode(errors="replace"))
            given.seek(0)
            try:
                # In a session of its own, so that Ctrl-C is ours to answer.
                process = subprocess.Popen(
                    [_PROGRAM, *flags],
                    stdin=given,
                    stdout=output,
                    stderr=errors,
                    start_new_session=True,
                )
            except FileNotFoundError as error:
                raise InputError(
                    f"text needs the program {_PROGRAM}, which is not installed. Install it with "
                    f"`sudo apt install {_PROGRAM}`, or `brew install {_PROGRAM}` on macOS."
                ) from error
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)
            started.append((process, output, errors))
        outputs = []
        for process, *files in started:
            process.wait()
            for file in files:
                file.seek(0)
            printed, complaint = (file.read().decode(errors="replace") for file in files)
            if "voice does not exist" in complaint:
                raise InputError(
                    f"{_PROGRAM} has no language {flags[-1]}. `{_PROGRAM} --voices` lists those "
                    "that --language takes."
                )
            if process.returncode:
                reason = printable(complaint.strip()[-200:])
                raise WaveNetError(f"{_PROGRAM} failed on this text: {reason}")
            outputs.append(printed.replace("\r\n", "\n"))
        return outputs
