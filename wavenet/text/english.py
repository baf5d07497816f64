"""English that espeak-ng misreads, spelt as a reader would say it."""

from __future__ import annotations

import re

_CURRENCIES = {"$": ("dollar", "cent"), "£": ("pound", "pence"), "€": ("euro", "cent")}
_SIZES = {"k": "thousand", "m": "million", "b": "billion"}
_PRICE = re.compile(
    r"([$£€])(?=\.?\d)(\d*(?:,\d{3})*)(\.\d+)?(?: (thousand|[mb]illion|trillion)|(k|m|bn?))?\b",
    re.I,
)
_NUMBERED = re.compile(r"\b(?i:(chapter|part|book|act|volume|war)) ([IVXL]+)\b(?!['’])")
_ROMAN = {"I": 1, "V": 5, "X": 10, "L": 50}
_SHORT_FORMS = {
    r"\bNo\. ?(?=\d)": "number ",
    r"\bMs\b\.?(?= [A-Z])": "Miz",
    r"\bvs\b\.?": "versus",
    r"\bJr\b": "Junior",
    r"\bSr\b": "Senior",
    r"(?<=[a-z] )St\b(?!\.? [A-Z])": "Street",
    r"(?<=\d)–(?=\d)": " to ",
    r"(?<=\d) - (?=\d)": " minus ",
    r" < ": " less than ",
    r" > ": " greater than ",
}


def spelt_out(text: str) -> str:
    for pattern, words in _SHORT_FORMS.items():
        text = re.sub(pattern, words, text)
    return _NUMBERED.sub(_in_digits, _PRICE.sub(_price, text))


def _price(price: re.Match[str]) -> str:
    """Put the currency after its amount. espeak-ng would say "dollar four point five zero"."""
    sign, whole, decimals, size, letters = price.groups("")
    unit, small_unit = _CURRENCIES[sign]
    if size or letters or len(decimals) not in (0, 3):
        return f"{whole}{decimals} {size or _SIZES.get(letters[:1].lower(), '')} {unit}s"
    cents = int(decimals[1:] or 0)
    parts = [f"{whole} {unit}{'s' * (whole != '1')}"] if whole.strip("0") or not cents else []
    if cents:
        parts.append(f"{cents} {small_unit}{'s' * (small_unit == 'cent' and cents > 1)}")
    return " ".join(parts)


def _in_digits(found: re.Match[str]) -> str:
    noun, numeral = found.groups()
    if numeral == "I" and noun.islower():  # As in "the book I read".
        return found[0]
    values = [_ROMAN[letter] for letter in numeral]
    return f"{noun} {sum(-v if v < after else v for v, after in zip(values, [*values[1:], 0]))}"
