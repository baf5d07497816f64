"""Numbers with what belongs to them: currencies, units, powers, fractions and ranges."""

from __future__ import annotations

import unicodedata

import regex

from wavenet.text.english.kinds import (
    DASH,
    NUMBER,
    any_of,
    in_words,
    kind,
    word_after,
    words_before,
)
from wavenet.text.english.vocabulary import (
    COUNTABLES,
    CURRENCIES,
    DAYS_AND_MONTHS,
    LABELLED_NOUNS,
    PERIODS,
    SCALES,
    SENTENCE_OPENERS,
    UNITS,
)

_CURRENCY = rf"(?P<currency>{any_of(CURRENCIES)})"
_SCALE = (
    rf"(?:[ -](?i:thousand|[mb]illion|trillion|lakh|crore)"
    rf"|(?i:{any_of(SCALES)})| (?:[MB]|[mbt]n|m))"
    r"(?![\w&'’])"
)
_EUROPEAN = r"[0-9]{1,3}(?:\.[0-9]{3})*+,[0-9]{2}(?![0-9]|,[0-9])"  # As in 1.234,56.
_SUM = rf"(?P<number>{_EUROPEAN}|{NUMBER}|\.[0-9]++)(?P<scale>{_SCALE}|)"
_PER = rf"(?:/(?P<per>{any_of([*UNITS, *PERIODS])})(?P<per_power>[²³]?)(?!\w))?"
_SMALL_COINS = {"dollar": "cent", "euro": "cent", "pound": "penny/pence"}
_FRACTION = r"(?:[0-9]++ ?)?[¼-¾⅐-⅞]|(?:[0-9]++[ -])?[0-9]{1,2}[/⁄][0-9]{1,3}(?![0-9/])"
_AFTER_METERS = (
    "tall",
    "long",
    "wide",
    "high",
    "deep",
    "away",
    "above",
    "below",
    "race",
    "sprint",
    "hurdles",
    "freestyle",
    "from",
)
_ORDINAL_ENDINGS = ("st", "nd", "rd", "th")
_POWERS = {"2": "squared", "3": "cubed"}
_DIMENSIONS = {"": "", "²": "square ", "³": "cubic ", "2": "square ", "3": "cubic "}


def _counted(noun: str, is_one: bool) -> str:
    """Return the right form of a noun from the vocabulary, such as "foot/feet"."""
    singular, _, plural = noun.partition("/")
    return singular if is_one else plural or f"{singular}s"


def _describes_a_noun(token: regex.Match[str]) -> bool:
    """As in "a 5 kg bag", where the unit is singular."""
    after = word_after(token)
    before, earlier, _ = words_before(token)
    is_noun = after.isalpha() and after not in SENTENCE_OPENERS and not after.endswith("ly")
    is_noun &= after not in ("per", "spent", "raised", "lost", "paid")
    is_article = before.lower() in ("a", "an", "the", "two", "three")
    return is_noun and is_article and earlier.lower() not in LABELLED_NOUNS


def _per(token: regex.Match[str]) -> str:
    if not token["per"]:
        return ""
    unit = _counted(UNITS.get(token["per"], token["per"]), is_one=True)
    if unit == "second" and token["per_power"]:
        return " per second squared"
    return f" per {_DIMENSIONS[token['per_power']]}{unit}"


def _decimal(number: str) -> str:
    return f"point {' '.join(number[1:])}" if number.startswith(".") else number


@kind(
    rf"(?:(?<![\w%])(?P<minus>[-−]))?(?<!\p{{L}}){_CURRENCY} ?(?P<minus>[-−])?{_SUM}"
    rf"(?:(?:(?:{DASH}| to )(?:(?P=currency)|(?={NUMBER}{_SCALE}))|[-–]){_SUM}(?!%))?"
    rf"(?:p\b| (?:dollars?|pounds?|euros?)\b)?{_PER}"
    rf"|{_SUM} ?{_CURRENCY}(?!\w| ?[0-9]){_PER}"
)
def amount(token: regex.Match[str]) -> str:
    """The currency is said once, after all the numbers: "$5-10 million"."""
    currency = CURRENCIES[token["currency"]]
    numbers = [
        each.replace(".", "").replace(",", ".") if regex.fullmatch(_EUROPEAN, each) else each
        for each in token.captures("number")
    ]
    numbers = [each.replace(",", "") for each in numbers]
    scales = [each.strip(" -").lower() for each in token.captures("scale")]
    is_singular = _describes_a_noun(token)
    coin = _SMALL_COINS.get(currency.split()[-1])
    if coin and not any(scales) and any(regex.search(r"\.[0-9]{2}$", each) for each in numbers):
        said = " to ".join(_with_coins(each, currency, coin, is_singular) for each in numbers)
    else:
        sums = [f"{_decimal(n)} {SCALES.get(scale, scale)}" for n, scale in zip(numbers, scales)]
        said = f"{' to '.join(sums)} {_counted(currency, is_singular or sums == ['1 '])}"
    return f"{'minus ' if token['minus'] else ''}{said}{_per(token)}"


def _with_coins(number: str, currency: str, coin: str, is_singular: bool) -> str:
    whole, _, decimals = number.partition(".")
    if len(decimals) not in (0, 2):
        return f"{_decimal(number)} {_counted(currency, is_singular)}"
    coins = int(decimals or 0)
    parts = []
    if whole.strip("0") or not coins:
        parts.append(f"{whole or 0} {_counted(currency, is_singular or whole == '1')}")
    if coins:
        parts.append(f"{coins} {_counted(coin, is_singular or coins == 1)}")
    return " ".join(parts)


@kind(
    rf"(?P<feet>[0-9])['′’] ?(?P<inches>1[01]|[0-9](?:\.[0-9]++)?)(?:[\"″”]|'')?(?!\w)"
    r"|(?P<feet>[0-9]) ?ft\.? (?P<inches>1[01]|[0-9]) ?in\b\.?"
    rf"|(?P<part>{NUMBER})°(?: ?(?P<part>{NUMBER})['′’])?(?: ?(?P<part>{NUMBER})[\"″”])?"
    r"(?: ?(?P<way>[NSEW])\b|(?<!°))"
)
def height_or_angle(token: regex.Match[str]) -> str:
    """As in 6′ 2″ or 40°26′46″N."""
    parts = token.captures("part") or [token["feet"], token["inches"]]
    units = [UNITS["ft"], UNITS["in"]] if token["feet"] else ["degree", "minute", "second"]
    words = [f"{part} {_counted(unit, part == '1')}" for part, unit in zip(parts, units)]
    ways = {"N": "north", "S": "south", "E": "east", "W": "west", None: ""}
    return " ".join([*words, ways[token["way"]]])


@kind(
    rf"(?P<base>{NUMBER}|(?<!\w)(?:[kcm]m|ft|mc|sin|cos|tan|mol|\p{{L}})|\))"
    r"(?:(?P<power>⁻?[⁰¹²³⁴-⁹]++)(?![⁺⁻])|\^(?P<power>-?[0-9]++))"
    rf"|(?P<factor>{NUMBER})e(?P<power>[-+]?[0-9]{{1,3}})\b"
)
def power(token: regex.Match[str]) -> str:
    """As in 10², 2^10 or 1e-5."""
    power = unicodedata.normalize("NFKC", token["power"]).lstrip("+")
    said = _POWERS.get(power) or f"to the power of {regex.sub('[-−]', 'minus ', power)}"
    base = token["base"] or f"{token['factor']} times 10"
    if base in ("km", "cm", "mm", "ft") and power in _POWERS:
        return _DIMENSIONS[power] + _counted(UNITS[base], is_one=False)
    return f"{base} {said}"


@kind(
    rf"(?P<number>{_FRACTION}|{NUMBER})(?P<gap>[ -]?)(?P<square>sq\.? )?"
    # Not the word "in", the plural in "1s and 0s", or an initial.
    rf"(?P<unit>(?!in\b(?!\.? ?[x×/²]|\. \p{{Ll}})|"
    rf"(?<![ ]|\.[0-9]{{1,3}})s\b|[LVW]\. \p{{Lu}})(?:°\ [CF]|{any_of(UNITS)}))"
    rf"(?P<power>[²³]|(?<=m)[23]|)(?![\w'’&]|-\p{{L}}){_PER}(?:\.(?= \p{{Ll}}| [0-9]))?"
    rf"|(?P<number>{NUMBER})(?P<scale>[kKMB]|[mb]n)\b(?= \p{{Ll}})"
)
def measure(token: regex.Match[str]) -> str:
    """As in "85 kg", "½ tsp", "9.8 m/s²" or "10k users"."""
    number, unit = token["number"], (token["unit"] or "").replace(" ", "")
    after = word_after(token)
    is_bare_m = token[0] == f"{number}m" and after not in _AFTER_METERS
    if token["scale"] or is_bare_m:  # A size in "5m viewers", but not in "a 4K screen".
        is_size = after in COUNTABLES or token["scale"] in ("mn", "bn")
        return f"{number} {SCALES[(token['scale'] or unit).lower()]}" if is_size else token[0]
    if len(unit) == 1 and unit.isalpha() and words_before(token)[0].lower() in LABELLED_NOUNS:
        return token[0]  # As in "figure 3g".
    is_fraction = not regex.fullmatch(NUMBER, number)
    is_part = is_fraction and not regex.match(r"[0-9]++[^/⁄]", number)
    is_one = (number == "1" and words_before(token)[0] not in ("-", "–")) or token["gap"] == "-"
    name = _counted(UNITS[unit], is_one or is_part or _describes_a_noun(token))
    dimension = "square " if token["square"] else _DIMENSIONS[token["power"]]
    return (
        f"{_fraction(number) if is_fraction else _decimal(number)} {dimension}{name}{_per(token)}"
    )


@kind(_FRACTION)
def fraction(token: regex.Match[str]) -> str:
    """A slash may also part a date or a score, so only the usual fractions are taken for one."""
    top, _, bottom = token[0].rpartition(" ")[2].partition("/")
    if not (top.isdecimal() and bottom):
        return _fraction(token[0])
    is_usual = bottom in ("2", "3", "4", "8", "16", "32") or word_after(token) == "of"
    if is_usual and 0 < int(top) < int(bottom) and words_before(token)[0].lower() != "on":
        return _fraction(token[0])
    return token[0].replace("/", " ") if token[0] in ("24/7", "9/11", "50/50") else token[0]


def _fraction(written: str) -> str:
    spaced = regex.sub(
        "[¼-¾⅐-⅞]", lambda sign: " " + unicodedata.normalize("NFKC", sign[0]), written
    )
    *whole, top, bottom = regex.findall("[0-9]+", spaced)
    name = {"2": "half/halves", "4": "quarter"}.get(bottom) or in_words(int(bottom), "ordinal")
    part = _counted(regex.sub("^one ", "", name), top == "1")
    return f"{whole[0]} and {'a' if top == '1' else top} {part}" if whole else f"{top} {part}"


@kind(
    r"(?:(?:\+[0-9]{1,3}[ -]|1-)?(?:\([0-9]{3}\) ?|[0-9]{3}[-.])[0-9]{3}[-.][0-9]{4}"
    r"|\+[0-9]{1,3}(?:[ -][0-9]{2,5}){2,5}|[0-9]{1,5}(?:-[0-9]{1,7}){3,6}"
    r"|[0-9]{3}-(?:0|[3-9](?![0-9][05]0))[0-9]{3}"
    r"|(?<=(?i:call|dial|phone|tel|fax|number)\b.{1,8})[0-9]{3}-[0-9]{4}|555-[0-9]{4})(?![-.]?[0-9])"
)
def telephone_number(token: regex.Match[str]) -> str:
    """It is said digit by digit. Groups like 500-1000 are a range."""
    groups = ", ".join(" ".join(group) for group in regex.findall("[0-9]+", token[0]))
    return f"plus {groups}" if token[0].startswith("+") else groups


@kind(
    rf"(?P<chain>[0-9]++(?:-[0-9]++){{2,}}+)|(?P<ratio>{NUMBER}:{NUMBER})(?!:)"
    rf"|[0-9]++(?:\.[0-9]++){{2,}}+|{NUMBER}"
)
def other_number(token: regex.Match[str]) -> str:
    """Any number that is left is taken whole, so that no kind starts in its middle."""
    if token["ratio"]:
        before = words_before(token)[0]
        is_verse = before.istitle() and before.lower() not in SENTENCE_OPENERS
        return token[0].replace(":", " " if is_verse else " to ")
    return token[0].replace("-", " ") if token["chain"] else _decimal(token[0])


@kind(
    r"(?<=(?<!\w)(?P<low>[0-9][0-9,.:]{0,20}|[0-9]?[¼-¾])(?P<low_unit>[%°]| ?[\p{L}.]{1,4})?)"
    rf"(?P<dash>{DASH}|—|--)"
    r"(?=[$£€]?(?P<high>[0-9][0-9,.:]{0,20}+|[¼-¾])(?P<high_unit> ?[=%]| ?[\p{L}.]{1,9})?)"
    rf"|(?<=\b{any_of(DAYS_AND_MONTHS)}){DASH}(?={any_of(DAYS_AND_MONTHS)}\b)"
)
def range_dash(token: regex.Match[str]) -> str:
    """The dash between two numbers, which are tokens of their own. It may also be a mere pause."""
    if not token["dash"]:
        return " to "
    low_unit, high_unit = ((token[name] or "").strip() for name in ("low_unit", "high_unit"))
    if high_unit == "=":
        return " minus "
    low, high = (
        regex.sub(r"[,.:].*", "", token[name].replace(",", "")) for name in ("low", "high")
    )
    is_time = bool(regex.match(r"(?i)[ap]\.?m", low_unit)) or ":" in token["low"]
    is_alike = is_time or low_unit in ("", high_unit.rstrip(".")) or low_unit in _ORDINAL_ENDINGS
    if token["dash"] in "-–‒~":  # Without spaces, it is a range or a score.
        return " to " if is_alike else token[0]
    rises = len(low) == len(high) or (len(high) == len(low) + 1 and " " in token["dash"])
    before = words_before(token)
    is_labelled = before[1].lower() in (*LABELLED_NOUNS, "day", "week", "$", "£", "€")
    is_range = is_alike and not is_labelled and rises and (len(low), low) < (len(high), high)
    return " to " if is_range or is_time else token[0]
