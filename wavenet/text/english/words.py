"""Signs, Roman numerals, short forms and capitals."""

from __future__ import annotations

import regex

from wavenet.text.english.kinds import (
    Kind,
    any_of,
    in_words,
    kind,
    word_after,
    words_before,
)
from wavenet.text.english.vocabulary import (
    AFTER_NAMES,
    ANYWHERE,
    BEFORE_NAMES,
    BEFORE_NUMBERS,
    COUNTED_NOUNS,
    DAYS,
    DAYS_AND_MONTHS,
    LABELLED_NOUNS,
    MONTHS,
    REGNAL_NAMES,
    SENTENCE_OPENERS,
)

_AMOUNT = r" ?[-−$£€]?\.?[0-9]"
# Each sign's pattern, and its words.
_SIGNS = {
    r"(?<=\b(?i:I|we) )<3\b|[❤♥]": "heart",
    r"<=|≤": "less than or equal to",
    r">=|≥": "greater than or equal to",
    r"!=": "not equal to",
    r"(?<![^ ])(?:->|=>)(?![^ ])|→": "to",
    rf"<(?={_AMOUNT})|(?<= )<(?= )": "less than",
    rf"(?<!<\w{{1,20}})>(?={_AMOUNT})|(?<= )>(?= )": "greater than",
    rf"(?<!\w)~(?={_AMOUNT})": "about",
    r"\+/-": "plus or minus",
    r"(?<![\w%¼-¾°-])[-–−](?=\.?[0-9])|−": "minus",
    r"(?<!\w)#(?=[0-9]++\b)|№": "number",
    r"\*|(?<=[0-9] ?)[x×](?= ?[0-9.]++ ?=)|(?<=[0-9])x(?![\w-])": "times",
    r"(?<=[1-9] ?|[0-9]0 ?)x(?= ?[0-9])": "by",
    r"(?<=[0-9])′(?! end)": "feet",
    r"(?<=\b[0-9]{1,2})p\b(?!\.m)": "pence",
    r"(?<=[IVX])[-–](?=[IVX]++\b)": "to",
    r"\bm/s\b": "meters per second",
    r"(?<=\p{Ll}{2})[⁰¹²³⁴-⁹]++": "",  # A footnote's mark.
    r"(?<=^[0-9]{1,3}|^[IVX]{2,5}|^I)\.(?= (?!\w\.))": ",",  # After the number of an item.
    r"\b[μµ]m\b": "micrometers",
    r"℃": "degrees Celsius",
    r"℉": "degrees Fahrenheit",
    r"(?<!\p{Greek})μ(?!\p{Greek})": "mu",
}
_CAPITALISED = ("Vs", "Approx", "Dept", "Govt", "Misc", "Cf", "E.g", "Ph.D", "N/A")
_NUMERALS = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}
_ROYAL_TITLES = ("king", "queen", "pope", "emperor", "empress", "tsar", "czar", "sultan")
# What may follow a numeral or a letter, but neither the pronoun "I" nor the article "A".
_AFTER_LABELS = ("is", "has", "of", "and", "or", "in", "to", "on", "the", "with", "for", "through")
_PRONOUNCEABLE = regex.compile(
    r"[^aeiou]{0,3}(?:[aeiouy]{1,3}[^aeiou]{1,4})+[aeiouy]{0,2}|[dgs]o|see|say"
)

address = Kind(r"(?<![\w.])(?:https?://|www\.|[\w.+-]{1,64}@(?=\w++\.\w))\S*[\w/]", lambda t: t[0])
other_word = Kind(r"\p{L}[\p{L}\p{M}0-9]*+(?:\.[0-9]++)*+(?:['’]\p{L}++)?", lambda token: token[0])


@kind("|".join(f"(?P<sign{index}>{pattern})" for index, pattern in enumerate(_SIGNS)))
def sign(token: regex.Match[str]) -> str:
    said = next(words for index, words in enumerate(_SIGNS.values()) if token[f"sign{index}"])
    return f" {said} "


@kind(
    r"(?=[IVXLCDM]{2}|[IVX])M{0,3}(?:C[MD]|D?C{0,3})(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3})"
    r"(?<=[IVXLCDM])(?!\w|[/-](?![IVX]++\b)|(?<=\bI)['’](?!s)|\.\p{L}"
    r"|(?<=\b\w)\. \p{Lu}(?<!^I\. \w))"
    r"|(?<![\w'’])(?:x{0,2}(?:i[xv]|v?i{2,3})|x{1,2}v?i?(?<=..)|vi)(?<=\w\w)(?![\w'’-])"
)
def numeral(token: regex.Match[str]) -> str:
    """A Roman numeral is an ordinal after a ruler's name, and otherwise a plain number."""
    written = token[0]
    values = [_NUMERALS[letter] for letter in written.upper()]
    number = sum(-v if v < after else v for v, after in zip(values, [*values[1:], 0]))
    before, earlier, _ = words_before(token)
    after = word_after(token)
    is_ruler = before.capitalize() in REGNAL_NAMES or earlier.lower() in _ROYAL_TITLES
    is_ruler = before[:1].isupper() and (is_ruler or (earlier in REGNAL_NAMES and len(written) > 1))
    is_label = before.lower() in COUNTED_NOUNS or (before, earlier.lower()) == (".", "vol")
    is_label = is_label and (before[0].isupper() or set(written) <= set("IVX")) and number < 100
    if written == "X" and before.lower() not in ("chapter", "part", "book", "volume", "psalm"):
        is_label = False
    if written == "I" and not _cannot_be_the_pronoun(earlier, before, after, is_ruler):
        is_label = is_ruler = False
    is_in_range = regex.match(r"[-–/][IVX]+\b", token.string, pos=token.end())
    is_label |= bool(is_in_range) or (
        before in ("-", "–", "/") and set(earlier or "a") <= set("IVX")
    )
    if is_ruler and number < 30 and written.isupper():
        return f"the {in_words(number, 'ordinal')}"
    is_heading = not before and after in ("", ".") and not regex.match(r"\w\. \w\.", token.string)
    is_plain = regex.fullmatch("(?i:[IVX]*I[IVX]+|X+V|X*VI)", written)
    is_drip = written == "IV" and (
        before.lower() == "an" or (after.islower() and not before.istitle())
    )
    is_plain = is_plain and written not in ("vi", "xi") and not is_drip
    return str(number) if is_label or is_plain or (is_heading and number < 40) else written


def _cannot_be_the_pronoun(earlier: str, before: str, after: str, follows_ruler: bool) -> bool:
    """Tell "Part I covers" and "Charles I ruled" from "the Book I read" and "told Mary I went"."""
    earlier = earlier.lower()
    # After the pronoun comes a verb, and never one like "covers".
    is_no_verb = regex.fullmatch(r"(?!always|was|\w+times|perhaps)\p{Ll}+[^\Ws']s", after)
    if after in ("", ".", ":", ")", *_AFTER_LABELS) or is_no_verb:
        return True
    begins_clause = not earlier.isalpha() or earlier in ("when", "that", "under", "of", "in", "see")
    if follows_ruler:
        is_past = after in ("was", "had", "became", "came", "took", ",") or after.endswith("ed")
        return earlier in _ROYAL_TITLES or (begins_clause and is_past)
    if before.lower() == "war":
        return earlier == "world"
    is_technical = before.lower() in ("phase", "type", "class", "stage", "grade")
    is_named = before.istitle() and (begins_clause or is_technical)
    is_named |= not earlier and before.isupper()
    return is_named or (is_technical and after in ("trial", "study", "error"))


@kind(
    rf"(?<![\w'’.])(?:(?P<number>Nos?)\. ?(?=[0-9])"
    rf"|(?P<counted>{any_of([*BEFORE_NUMBERS, *map(str.title, BEFORE_NUMBERS)])})"
    r"\.(?= ?[0-9]| [IVX]++\b)"
    rf"|(?P<name>{any_of({*BEFORE_NAMES, *AFTER_NAMES, *DAYS, *MONTHS})})"
    r"\b(?!['’]|-\p{Ll})(?P<dot>\.?)"
    rf"|(?P<anywhere>{any_of([*ANYWHERE, *_CAPITALISED])})(?![\w/])\.?)"
)
def short_form(token: regex.Match[str]) -> str:
    """As in "No. 5", "Fig. 3", "Mt. Hood", "Elm St." or "vs."."""
    if token["number"]:
        return "numbers" if token["number"] == "Nos" else "number"
    if token["counted"] and token["counted"] not in ("C", "P"):  # Those are initials.
        return BEFORE_NUMBERS[token["counted"].lower()]
    if token["anywhere"]:
        return ANYWHERE[token["anywhere"].lower()]
    name, before, after = token["name"], words_before(token)[0], word_after(token)
    follows_name = before[:1].isupper() or before[:1].isdigit() or before == "&"
    follows_name |= before == "," and name not in BEFORE_NAMES
    follows_name &= before.lower() not in SENTENCE_OPENERS
    precedes_name = after[:1].isupper() and after != "I"
    # "On Main St. Police said" has a name on both sides, and "Mount St. Helens" too.
    precedes_name &= not (name == "St" and follows_name and words_before(token)[1].lower() == "on")
    if name in AFTER_NAMES and follows_name and not (precedes_name and name in BEFORE_NAMES):
        return AFTER_NAMES[name] if token["dot"] or name not in ("Co", "Ave") else token[0]
    # Without its dot, one that is also a word or a name stays as it is.
    if (
        precedes_name
        and name in BEFORE_NAMES
        and (token["dot"] or not regex.search("[aeiou]", name))
    ):
        return token[0] if BEFORE_NAMES[name] == name else BEFORE_NAMES[name]
    neighbours = (after, *words_before(token)[:2], token.string[token.end() + 1 : token.end() + 4])
    if name in DAYS and (
        DAYS_AND_MONTHS.intersection(neighbours) or (token["dot"] and after.isdigit())
    ):
        return DAYS[name]
    return MONTHS[name] if name in MONTHS and token["dot"] and after.islower() else token[0]


@kind(r"(?<![\w'’.])\p{Lu}++(?:['’]\p{Lu}++)?(?![\w'’]|\.\p{L})")
def capitals(token: regex.Match[str]) -> str:
    """espeak-ng spells out "IT" and "US" wherever they are, and takes any "A" for the article."""
    word, before, after = token[0], words_before(token)[0], word_after(token)
    neighbours = [each.lower() for each in (before, after) if each.isupper() and len(each) > 1]
    if word == "A":
        is_compound = regex.match(r" \w++-", token.string, pos=token.end())
        is_letter = before.islower() and (after.islower() or not after.isalpha())
        is_letter |= after.lower() in _AFTER_LABELS and not is_compound
        is_letter |= before.lower() in LABELLED_NOUNS and not neighbours
        return "eigh" if is_letter and after not in ("-", "'", "‘", '"', "“") else word
    if word in ("IT", "US"):
        return (
            word.lower() if _is_shouted_pronoun(token, before.lower(), after, neighbours) else word
        )
    is_common = regex.sub("['’].*", "", word).lower() in SENTENCE_OPENERS
    return (
        word.lower() if is_common and word != "I" and (neighbours or not word.isalpha()) else word
    )


def _is_shouted_pronoun(
    token: regex.Match[str], before: str, after: str, neighbours: list[str]
) -> bool:
    """Tell "IT WAS" and "HELP US" from "the IT department" and "NEW US TARIFFS"."""
    if before in ("the", "a", "an", "our", "your"):
        return False
    if token[0] == "US" and before not in ("let", "give", "gave", "tell", "told", "help", "of"):
        is_adjective = after.isalpha() and after.lower() not in SENTENCE_OPENERS
        if is_adjective or not before.isalpha():
            return False
    is_all_capitals = token.string[max(token.start() - 30, 0) : token.end() + 30].isupper()
    is_word = (_PRONOUNCEABLE.fullmatch(each) and is_all_capitals for each in neighbours)
    return any(is_word) or not SENTENCE_OPENERS.isdisjoint(neighbours)
