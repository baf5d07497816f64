"""The layouts in which corpora list their transcripts. Each says where text and speaker are."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Callable, Iterable, NamedTuple, Sequence

from wavenet.data.table import (
    FILE_HEADERS,
    MAX_MEBIBYTES,
    SPEAKER_HEADERS,
    TEXT_HEADERS,
    Table,
    describe_row,
    find_header,
    header_key,
    read_table,
)
from wavenet.errors import InputError
from wavenet.system.files import read_text

# Tables with a header are all read alike. Each of these layouts is known by one of its headers.
_BY_HEADER = {
    "NeMo": "audiofilepath",
    "Common Voice": "clientid",
    "Hugging Face audiofolder": "filename",
}
# The end of the file's name, and the pattern of a line. Kaldi's `text` is like LibriSpeech's.
_BY_LINE = {
    "CMU ARCTIC": (".data", re.compile(r'(?m)^ *\( *(\S+) +"(.*)" *\)')),
    "LibriSpeech": (".trans.txt", re.compile(r"(?m)^([^\s|]+) +(?![ ,;])([^\t|\r\n]*)\r?$")),
}
# A clip's name in these layouts begins with its speaker.
_BY_CLIP_NAME = {
    "LibriSpeech": re.compile(r"(\d{1,5})-\d+-\d{4}"),
    "MLS": re.compile(r"(\d{1,5})_\d+_\d{6}"),
    "LibriTTS": re.compile(r"(\d{1,5})_\d+_\d{6}_\d{6}"),
}
_NAMED_FOR_TEXT = re.compile(
    r"metadata|manifest|trans[c.]|text|prompts|\.data$|list\.|(?<![a-z])(train|val|dev|test)"
)
# Three words, a final mark, or a script that has no spaces.
_SENTENCE = re.compile(r"\S +\S+ +\S|[.!?…。\uff01\uff1f]\W*$|[\u0e00-\u109f\u3040-\u9fff]{5}")
_TIME = re.compile(r"\d+[:.,]\d")

CountClips = Callable[[Iterable[str]], int]  # It returns how many of these are names of clips.


class Row(NamedTuple):
    clip: str
    text: str
    speaker: str = ""


class Listing(NamedTuple):
    """One way to read a table."""

    layout: str
    rows: list[Row]
    column: str = ""  # That of the texts.
    is_plain: bool = False  # Its header, its bars or its name show that it holds transcripts.
    names_speakers: bool = False  # Otherwise the rows' speakers are only likely.
    doubt: str = ""  # The error to give, unless the audio shows that this way is right.


def listings(path: Path, count_clips: CountClips) -> list[Listing]:
    """Return the one way to read a table, or each way that is in doubt, or none."""
    text = read_text(path, MAX_MEBIBYTES)
    for layout, (ending, pattern) in _BY_LINE.items():
        rows = [Row(clip, own.replace('\\"', '"').strip()) for clip, own in pattern.findall(text)]
        is_plain = path.name.endswith(ending)
        fewest = 1 if is_plain else (text.strip().count("\n") + 1) / 1.5
        if count_clips(row.clip for row in rows) >= fewest:
            return [_with_speakers_from_names(Listing(layout, rows, is_plain=is_plain))]
    table = read_table(path, None, TEXT_HEADERS)
    if table.delimiter in ",;" and not table.header:  # A longer row may have them in its text.
        table = table._replace(width=min((len(row.cells) for row in table.rows), default=0))
    whole = [row.cells for row in table.rows if len(row.cells) >= table.width]
    named = [
        count_clips(row.cells[at] for row in table.rows if row.cells[at:])
        for at in range(table.width)
    ]
    if not any(named):
        return []
    if table.header:
        file = table.header.index(str(find_header(FILE_HEADERS, table.header)))
        return [_by_header(table, path, file if named[file] else named.index(max(named)))]
    file = named.index(max(named))
    columns = {at: values for at, values in enumerate(zip(*whole)) if at != file and any(values)}
    title = table.rows[0].cells[file : file + 1]
    has_header = find_header(FILE_HEADERS, [*map(header_key, title)]) and not count_clips(title)
    return _by_position(table, path, file, columns, bool(has_header))


def is_named(table: Path) -> bool:
    """Return whether a file has a name that corpora give to their transcripts."""
    return bool(_NAMED_FOR_TEXT.search(table.name.lower()))


def speaker_in_name(clip: str) -> tuple[str, str]:
    """Return the layout that names clips like this one, and the speaker, or two empty strings."""
    matches = ((name, each.fullmatch(Path(clip).stem)) for name, each in _BY_CLIP_NAME.items())
    return next(((layout, match[1]) for layout, match in matches if match), ("", ""))


def _with_speakers_from_names(listing: Listing) -> Listing:
    layouts, speakers = zip(*(speaker_in_name(row.clip) for row in listing.rows))
    if not all(layouts):
        return listing
    rows = [row._replace(speaker=speaker) for row, speaker in zip(listing.rows, speakers)]
    return listing._replace(layout=layouts[0], rows=rows)


def _by_header(table: Table, path: Path, file: int) -> Listing:
    keys = table.header
    text = str(find_header(TEXT_HEADERS, keys))
    if keys.count(text) > 1:
        raise InputError(f'{path} has two columns called "{text}". Rename one.')
    texts = [keys.index(name) for name in TEXT_HEADERS.split() if name in keys]
    speaker = find_header(SPEAKER_HEADERS.replace("label", ""), keys)  # A label may be anything.
    layout = next((name for name, key in _BY_HEADER.items() if key in keys), "named columns")
    rows = _rows(table, path, file, texts, [keys.index(speaker)] if speaker else [])
    return Listing(layout, rows, f"column {texts[0] + 1}", is_plain=True, names_speakers=True)


def _by_position(
    table: Table, path: Path, file: int, columns: dict[int, tuple[str, ...]], has_other_header: bool
) -> list[Listing]:
    """LJSpeech has name|text, or name|text|text in words. Piper has name|speaker|text.

    With `has_other_header`, the first row is a header that calls no column a text.
    """
    first = [header_key(cell) for cell in table.rows[0].cells]
    speaker_keys = set(SPEAKER_HEADERS.split()) - {"label"} if has_other_header else set()
    choices = [at for at in columns if speaker_keys.isdisjoint(first[at : at + 1])]
    texts = [at for at in choices if _holds_sentences(columns[at])]
    for written, spoken in zip(choices, choices[1:]):
        is_pair = _most(map(_share_words, columns[written], columns[spoken]))
        if is_pair and set(texts) <= {written, spoken}:
            texts = [spoken, written]
            break
    else:
        texts = texts if len(texts) == 1 else []
    # Between commas, a short column that never repeats may be the start of each sentence.
    is_cut = table.delimiter in ",;" and len(columns) > len(texts) == 1
    is_cut = is_cut and not any(map(_repeats, columns.values()))

    def listing(texts: list[int], doubt: str = "") -> Listing:
        between = [
            at for at in columns if file < at < min(texts) and not _TIME.match(columns[at][0])
        ]
        speakers = between or [at for at in columns if at not in texts and _repeats(columns[at])]
        found = Listing(
            layout="Piper" if speakers else "LJSpeech",
            rows=_rows(table, path, file, texts, speakers[:1])[has_other_header:],
            column=f"column {texts[0] + 1}",
            is_plain=not has_other_header and (table.delimiter == "|" or is_named(path)),
            names_speakers=bool(between),
            doubt=doubt,
        )
        return found if speakers else _with_speakers_from_names(found)

    if texts and not is_cut:
        return [listing(texts)]
    header = ["file", *["speaker"] * (len(columns) > 1), "text"]
    doubt = (
        f"{path} has {table.width} columns, and it is not clear that any one holds what the clips "
        f"say. It starts with {describe_row(table.rows[0])}. If one does, add a header that names "
        f"the columns, such as {(table.delimiter.strip() or ',').join(header)}."
    )
    return [listing([at], doubt) for at in choices]


def _rows(table: Table, path: Path, file: int, texts: list[int], speakers: list[int]) -> list[Row]:
    """A row's text is in the first of the `texts` columns that it fills."""
    rows = []
    for line, cells, _ in table.rows:
        if len(cells) > table.width and texts == [table.width - 1] and table.delimiter in ",; ":
            text = f"{table.delimiter} ".join(cells[texts[0] :])  # It had no quotes around it.
            cells = [*cells[: texts[0]], re.sub(r"(?<=[0-9],) (?=[0-9]{3}\b)", "", text)]
        if len(cells) > table.width and not _share_words(*cells[-2:]):
            raise InputError(
                f"{path}, line {line} has {len(cells)} columns, not {table.width}, so its text is "
                "in doubt. Put quotes around the text."
            )
        cells = cells + [""] * (table.width - len(cells))
        text, speaker = (next(filter(None, (cells[i] for i in at)), "") for at in (texts, speakers))
        rows.append(Row(cells[file], text, speaker))
    return rows


def _holds_sentences(values: Sequence[str]) -> bool:
    """A name like "Mary Ann Lee" is no sentence if it keeps coming back."""
    distinct = set(values)
    are_long = len(distinct) > 3 and _most(len(each.split()) > 4 for each in distinct)
    return _most(map(_SENTENCE.search, distinct)) and (3 * len(distinct) > len(values) or are_long)


def _repeats(values: Sequence[str]) -> bool:
    return 2 * len(set(values)) <= len(values)


def _most(findings: Iterable[object]) -> bool:
    truths = list(map(bool, findings))
    return 2 * sum(truths) > len(truths)


def _share_words(written: str, spoken: str) -> bool:
    """Return whether two texts could be one, with its numbers in digits and in words."""
    first, second = (set(re.findall(r"[^\W\d]+", each.lower())) for each in (written, spoken))
    return 2 * len(first & second) > max(len(first), len(second))
