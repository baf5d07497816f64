"""The user's own pronunciations, each of which is another spelling of a word, or its phones."""

from __future__ import annotations

import itertools
import unicodedata
from pathlib import Path
from typing import Iterable, Iterator, Mapping

import regex

from wavenet.config.settings import PathLike
from wavenet.errors import InputError, printable
from wavenet.system.files import read_text
from wavenet.text.characters import plain_characters
from wavenet.text.edits import Edit, edited
from wavenet.text.espeak import as_given_phones, family_of
from wavenet.text.phones import CONSONANTS, VOWELS

Lexicon = Mapping[str, str]

_MOST_TOKENS = 16  # Of an entry's words, spaces and marks.
_LONGEST_PRONUNCIATION = 60  # Characters.
_TOKEN = regex.compile(r"(?s)\p{Han}|['’]s\b|\w+(?:['’](?!s\b)\w+)*|.")
_VOWEL = f"[{VOWELS}]\\p{{M}}*"
_ANY_PHONE = (
    f"(?:[aɑeoɔə][ɪʊ]|[ɛœ][ɪy]|t[ʃɕ]|d[ʒʑ]|[{CONSONANTS}]\u0361.|[{VOWELS}{CONSONANTS}])"
    r"[\p{M}ːˑʰʲʷ˞]*"
)
_PHONE = regex.compile(f"[ˈˌ]|{_ANY_PHONE}")
# espeak-ng has more English phones, most of them a vowel and the consonant that ends its syllable.
_ENGLISH_PHONE = regex.compile(
    f"aɪ[əɚ]|iə|(?:[ɑɔo]ː?ɹ|[ɛɪʊ]ɹ|əl)(?![ˈˌ]?{_VOWEL})|{_PHONE.pattern}"
)
_POSSESSIVES = (["'s"], ["’s"])
_TYPED_LETTERS = str.maketrans(
    {"g": "ɡ", "'": "ˈ", ":": "ː", "ʧ": "tʃ", "ʤ": "dʒ", "ʦ": "ts", **dict.fromkeys(".()‿")}
)
# From the way of dictionaries to that of espeak-ng, by how a language's name starts.
_OWN_WAYS = {
    "en": {"r": "ɹ", "ɫ": "l", "ɝ": "ɜː", "e(?![ɪːə])": "ɛ", "([lm])\u0329": r"ə\1"},
    "en-us": {"əʊ": "oʊ", r"əɹ(?!\w)": "ɚ", "ɒ": "ɑː", "eə": "ɛ", "a(?![ɪʊː])": "æ"},
}


def read_lexicon(given: PathLike | Lexicon) -> dict[str, str]:
    """Check a mapping of words to their pronunciations, or read a file of them."""
    entries: Iterable[tuple[str, list]]
    if isinstance(given, Mapping):
        entries = (("the lexicon", [word, said]) for word, said in given.items())
    else:
        entries = (
            (f"line {number} of {given}", regex.split(r"\s*\t\s*", line.strip()))
            for number, line in enumerate(read_text(Path(given)).splitlines(), 1)
            if line.strip() and not (line.startswith("#") and "\t" not in line)
        )
    lexicon: dict[str, str] = {}
    for place, fields in entries:
        if len(fields) != 2 or not all(isinstance(each, str) and each.strip() for each in fields):
            raise InputError(
                f"{place} must have a word, a tab, and then a respelling or /IPA/. "
                f"It has {printable(repr(fields))}."
            )
        word, said = (" ".join(plain_characters(each).split()) for each in fields)
        word = word.replace("’", "'")
        problem = _problem(word, said)
        if lexicon.setdefault(word, said) != said:
            problem = "an earlier line gives it another pronunciation. Keep one"
        if problem:
            raise InputError(f'{place} cannot be used for "{printable(word)}": {problem}.')
    return lexicon


def _problem(word: str, said: str) -> str:
    if len(_TOKEN.findall(word)) > _MOST_TOKENS or len(said) > _LONGEST_PRONUNCIATION:
        return "the entry is too long. Give each word its own line"
    if not _is_ipa(said):
        if regex.search(r"[/ˈˌːɐ-ʯ]", said):
            return "write IPA between two slashes, as in /ˈsɪvɑːn/, or respell it in plain letters"
        return "" if regex.search(r"\w", said) else "its respelling has nothing to say"
    strange = _PHONE.sub("", _plain_ipa(said)).replace(" ", "")
    if strange:
        return f'"{printable(strange[0])}" is not a letter of the IPA. Use small letters'
    return "" if regex.search(_ANY_PHONE, _plain_ipa(said)) else "its IPA has no sound"


def respellings(text: str, lexicon: Lexicon, language: str) -> Iterator[Edit]:
    """Put each word's pronunciation in its place. The longest entry wins."""
    tokens = _TOKEN.findall(text) if lexicon else []
    starts, at = [0, *itertools.accumulate(map(len, tokens))], 0
    while at < len(tokens):
        stops = range(min(at + _MOST_TOKENS, len(tokens)), at, -1)
        found = ((stop, _entry(text[starts[at] : starts[stop]], lexicon)) for stop in stops)
        stop, said = next((each for each in found if each[1]), (at + 1, None))
        if said and _is_ipa(said):
            is_possessive = family_of(language) == "en" and tokens[stop : stop + 1] in _POSSESSIVES
            said = " ".join(map(as_given_phones, _phones(said, language, is_possessive)))
            stop += is_possessive
        elif said and not said.isupper():  # The capitals of "shiv-AWN" are not to be spelt out.
            said = said.lower()
        if said:
            yield Edit(starts[at], starts[stop], said)
        at = stop


def respelt(text: str, lexicon: Lexicon, language: str) -> str:
    return edited([text], respellings(text, lexicon, language))[0]


def _entry(written: str, lexicon: Lexicon) -> str | None:
    """An entry's capitals must be in the text too, so "Nice" leaves "nice" alone."""
    written = written.replace("’", "'")
    said = lexicon.get(written) or lexicon.get(written.lower())
    if not said and written[1:].isupper() and written[-1].isalpha():
        return next((own for word, own in lexicon.items() if word.upper() == written), None)
    return said


def _is_ipa(said: str) -> bool:
    return said[0] == said[-1] == "/"


def _plain_ipa(said: str) -> str:
    letters = unicodedata.normalize("NFD", said.strip("/")).replace("c\u0327", "ç")
    return letters.translate(_TYPED_LETTERS)


def _phones(said: str, language: str, is_possessive: bool) -> list[list[str]]:
    """Split IPA into words of phones as espeak-ng has them, with each stress on its vowel."""
    ipa = regex.sub(f"([ˈˌ])([^ {VOWELS}]+)(?={_VOWEL})", r"\2\1", _plain_ipa(said))
    for ways in (own for name, own in _OWN_WAYS.items() if language.startswith(name)):
        for pattern, letters in ways.items():
            ipa = regex.sub(pattern, letters, ipa)
    if is_possessive:
        ipa += "ᵻz" if ipa[-1] in "szʃʒ" else "s" if ipa[-1] in "ptkfθ" else "z"
    phone = _ENGLISH_PHONE if family_of(language) == "en" else _PHONE
    stressed = regex.compile(f"[ˈˌ]?(?![ˈˌ])(?:{phone.pattern})")
    return [[each.replace("\u0361", "") for each in stressed.findall(w)] for w in ipa.split()]
