"""Cleaning a text's characters, and telling which writing systems it uses.

Only what espeak-ng misreads is changed. Normalising to NFKC would also change what it reads well,
such as the ordinal in "1º".
"""

from __future__ import annotations

import unicodedata
from collections import Counter

import regex

# Ligatures, and letters in another font, width or joining form.
_STYLED = regex.compile(
    r"(?:(?![；：！？]|(?<![０-９])，)"
    r"[\p{dt=font}\p{dt=wide}\p{dt=narrow}\p{dt=init}\p{dt=med}\p{dt=fin}\p{dt=iso}\p{dt=circle}"
    r"\ufb00-\ufb17\u0132\u0133\u017f\u2160-\u217f])+|(?<=\d)[ʰ-˥ᵃ-ᶿⁿ]+"
)
_REPLACEMENTS = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in {
        r"\r\n?|[\v\f\x85\u2028]": "\n",
        "\u2029": "\n\n",
        # Control characters would be commands to espeak-ng.
        r"[^\P{Cc}\n\t]|[\p{Cs}\p{Co}\ufffc\ufffd\u200b]": " ",
        r"\xad[ \t]*+\n\s*+": "",  # A soft hyphen where a line ends.
        # Invisible marks. Joiners stay, as they change words in Persian and the Indic scripts.
        r"[^\P{Cf}\u200c\u200d]|[\p{Variation_Selector}\p{Emoji_Modifier}\u20e3]": "",
        r"(?<=\p{Latin})[\u200c\u200d]": "",
        r"(?<=\d)[\xa0\u2009\u202f](?=\d{3}\b)": "",  # A space between thousands.
        r"[^\S\n\t]": " ",
        "[\u2010\u2011]": "-",
        r"[ʼʾʿ]|(?<=\p{L})`(?=\p{L}{1,2}\b(?!`))": "'",
    }.items()
]
_MARKS_BETWEEN_WORDS = regex.compile(
    r"(?<=[.!?,;:\"'”’)])(?:\[\d++(?:[,–-] ?\d++)*+\]|[⁰¹²³⁴-⁹†‡]++)++"  # Footnotes.
    r"|(?<=\p{L}{3})(?:\[\d++\])++|\[\^\w++\]:?"
    r"|(?<!\S)[:;]-?[()DP](?!\w)"  # Smileys.
    r"|(?<=\d)\*(?=\d)(*SKIP)(*FAIL)|(?<=\b(?:\d+|\w) )\*(?= (?:\d|\w\b))(*SKIP)(*FAIL)"  # Times.
    r"|[*_`•◦▪●■]++|~{2,}+|={3,}+|#{2,}+"
)
# Greek letters serve as symbols in any language, and espeak-ng names them.
_SYMBOLIC_LETTER = regex.compile(r"(?<!\p{Greek})[α-ωΑ-Ω]{1,3}(?!\p{Greek})|[µºª]")
_EMPHASIS_IN_A_WORD = regex.compile(r"(?<=\p{L})(\*++)(\p{L}++)\1")


def plain_characters(text: str) -> str:
    """Return the text in composed letters of one style, without invisible characters."""
    text = _STYLED.sub(lambda styled: unicodedata.normalize("NFKC", styled[0]), text)
    for pattern, replacement in _REPLACEMENTS:
        text = pattern.sub(replacement, text)
    return unicodedata.normalize("NFC", text)


def without_silent_marks(text: str) -> str:
    """Drop what a reader does not say: footnote marks, bullets, and marks of emphasis."""
    text = _EMPHASIS_IN_A_WORD.sub(r"\2", text)
    text = " ".join(_MARKS_BETWEEN_WORDS.sub(" ", text).split())
    return regex.sub(r" (?=[.,](?!\w)|['’]s\b)", "", text)


def script_of(letter: str) -> str:
    """Return the writing system of a letter, such as "Latin", or "" for anything else."""
    plain = unicodedata.normalize("NFKC", letter)[0]
    is_letter = unicodedata.category(letter) in ("Lu", "Ll", "Lo")
    return unicodedata.name(plain, "").partition(" ")[0].capitalize() if is_letter else ""


def without_symbolic_letters(text: str) -> str:
    return _SYMBOLIC_LETTER.sub("", text)


def count_scripts(text: str) -> Counter[str]:
    """Return how many of the text's letters each writing system has."""
    scripts: Counter[str] = Counter()
    for letter, times in Counter(without_symbolic_letters(text)).items():
        scripts[script_of(letter)] += times
    del scripts[""]
    return scripts
