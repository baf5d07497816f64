"""Finding the paragraphs of a text, from a book, a PDF, a chat or a Markdown file."""

from __future__ import annotations

from enum import Enum
from functools import lru_cache
from typing import TYPE_CHECKING, Iterator, NamedTuple

import regex

from wavenet.errors import InputError
from wavenet.text.characters import without_silent_marks

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MAX_NESTING = 60  # The parser drops what lies deeper.
# Its other rules would drop words of plain text: "[Ann]: Hello" is a link's definition to it.
_MARKDOWN_RULES = "heading lheading hr list blockquote link image entity escape autolink newline"
_LONGEST_HEADING = 60  # Characters.
_USUAL_LINE = range(40, 150)  # Characters, in a text whose lines were wrapped.

_FENCE = regex.compile(r"^[ \t]*+(?:```|~~~)[\w+-]*+[ \t]*+$", regex.MULTILINE)
# Marks that are not Markdown here: "greater than", and brackets that hold no link's address.
_NOT_MARKDOWN = regex.compile(r"^(?=>[=\d]|>{9})|(?<=\])(?=\([^./#()]{0,200}\))", regex.MULTILINE)
# Empty lines inside a sentence, after a full line or a broken word.
_PAGE_END = regex.compile(r"\n(?<=^[^#\n].{38,150}[\p{Ll},]\n|\p{Ll}-\n)\s++(?=\p{Ll})", regex.M)
_SCENE_BREAK = regex.compile(r"[-*_=~#•·⁂❦❧◆◇■□○●§+—–─━ \t]++")
_TABLE_RULE = regex.compile(r"[-: ]*+\|[-:| ]*+")
_ITEM = regex.compile(r"[•◦▪●■|]|\d\d?[.)] \p{Lu}")
_CHECKBOX = regex.compile(r"^\[[ xX]\] ")
_ENDS_A_CLAUSE = regex.compile(r"[\p{Term}…—–-][\p{Pe}\p{Pf}\p{Pi}\"']*+$", regex.REVERSE)
_BEGINS_A_SENTENCE = regex.compile(r"[\p{Pi}\p{Ps}\"'¿¡—]*+[\p{Lu}\p{Lo}\p{N}]")
_NO_LAST_WORDS = ("a", "an", "and", "at", "by", "in", "of", "on", "the", "to", "Dr.", "Mr.", "Mrs.")
_BROKEN_WORD = regex.compile(r"(?<![\w-])((?:\w++-)*\p{L}++)-\n(?!(?:and|or) )(\p{L}[\w-]*+)")
_HYPHENATED = regex.compile(r"\b\w++-\w++")


class Pause(float, Enum):
    """Seconds of silence, beside the short pause that every sentence has at both of its ends."""

    SENTENCE = 0.25
    PARAGRAPH = 0.7
    HEADING = 1.2
    SCENE = 2.0


class Paragraph(NamedTuple):
    text: str  # On one line. It is empty for a mere pause, such as a scene break.
    pause: Pause  # The least that stands before it and after it.


def paragraphs(text: str) -> Iterator[Paragraph]:
    """Yield the headings, paragraphs, items and scene breaks of a text in plain characters."""
    text = _PAGE_END.sub("\n", _FENCE.sub("", text))
    tokens = _markdown().parse(_NOT_MARKDOWN.sub(r"\\", text))
    hyphenated = {word.lower() for word in _HYPHENATED.findall(text)}
    number = ""
    for index, token in enumerate(tokens):
        if token.level >= _MAX_NESTING - 1:
            raise InputError(
                f"the text has lists or quotations over {_MAX_NESTING // 2 - 1} levels deep. "
                "Remove the marks at the start of those lines."
            )
        if token.type == "list_item_open" and token.info:
            number += f"{token.info}{token.markup} "
        elif token.type == "list_item_close" and number:  # The number stands alone.
            yield Paragraph(number.strip(), Pause.HEADING)
            number = ""
        elif token.type == "hr":
            yield Paragraph("", Pause.SCENE)
        elif token.type == "inline":
            lines = _with_whole_words(number + _CHECKBOX.sub("", _words_in(token)), hyphenated)
            number = ""
            if tokens[index - 1].type == "heading_open":
                said = without_silent_marks(lines)
                yield Paragraph(said, Pause.HEADING if said else Pause.SCENE)
            else:  # The parser hides the paragraph of an item in a tight list.
                is_item = tokens[index - 1].hidden
                edge = [] if is_item else [Paragraph("", Pause.PARAGRAPH)]
                yield from [*edge, *_in_plain_text(lines.split("\n"), is_item), *edge]


@lru_cache(maxsize=None)
def _markdown() -> MarkdownIt:
    from markdown_it import MarkdownIt  # Late, as most commands read no text.

    return MarkdownIt("zero", {"maxNesting": _MAX_NESTING}).enable(_MARKDOWN_RULES.split())


def _words_in(token: Token) -> str:
    if token.children is not None:
        return "".join(map(_words_in, token.children))
    return "\n" if token.type.endswith("break") else token.content


def _with_whole_words(lines: str, hyphenated: set[str]) -> str:
    """Join words that a line's end has broken. One that is `hyphenated` elsewhere stays so."""

    def joined(broken: regex.Match[str]) -> str:
        word = "-".join(broken.groups())
        keeps_hyphen = word.lower() in hyphenated or word.count("-") > 1 or broken[2][0].isupper()
        return word if keeps_hyphen else "".join(broken.groups())

    return _BROKEN_WORD.sub(joined, lines)


def _in_plain_text(lines: list[str], is_item: bool) -> Iterator[Paragraph]:
    """Divide lines that no empty line parts, where their lengths or their marks show an end."""
    lines = [line.strip() for line in lines if not _TABLE_RULE.fullmatch(line.strip())]
    width = max(map(len, lines), default=0)
    held: list[str] = []
    for line, following in zip(lines, [*lines[1:], ""]):
        if _SCENE_BREAK.fullmatch(line):
            yield Paragraph("", Pause.SCENE)
            continue
        held.append(
            regex.sub(r" *+\| *+", ", ", line.strip("| ")) if line.startswith("|") else line
        )
        if not following or _ends_a_paragraph(line, following, width):
            text = without_silent_marks(" ".join(held))
            pause = Pause.PARAGRAPH
            if (
                is_item
                or _ITEM.match(line)
                or (len(held) < len(lines) and width < _USUAL_LINE.start)
            ):
                pause = Pause.SENTENCE
            elif not _ENDS_A_CLAUSE.search(text) and len(text) <= _LONGEST_HEADING:
                pause = Pause.HEADING if len(held) == len(lines) or following else pause
            yield Paragraph(text, pause)
            held = []


def _ends_a_paragraph(line: str, following: str, width: int) -> bool:
    """`width` is that of the longest line. If all are short, they are verse, a list or a chat."""
    if _ITEM.match(following) or _SCENE_BREAK.fullmatch(following):
        return True
    goes_on = line.endswith("-") or line.rpartition(" ")[2] in _NO_LAST_WORDS
    if goes_on or not _BEGINS_A_SENTENCE.match(following):
        return False
    is_unwrapped = len(line) >= _USUAL_LINE.stop and bool(_ENDS_A_CLAUSE.search(line))
    return is_unwrapped or width < _USUAL_LINE.start or len(line) < width / 2
