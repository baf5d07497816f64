"""The times of a text's words, as SubRip or WebVTT subtitles, or as JSON."""

from __future__ import annotations

import html
import json
from typing import Iterator, Sequence

import regex

from wavenet.text.edits import joined
from wavenet.text.timing import Word

TIMINGS_JSON_VERSION = 1
_LONGEST_CUE = 84  # Characters. That is two lines on a screen.
_SHORTEST_CLAUSE = 25  # Characters, for a cue to end at a comma.
_ENDS_A_CLAUSE = regex.compile(r"[\p{Term}—]\W*$")
# SubRip has no escapes. An invisible word joiner keeps a player from taking these for its markup.
_SUBRIP_MARKUP = regex.compile(r"(?<=[<{])|(?<=--)(?=>)|(?<=\\)(?=\w)")


def timings_text(sentences: Sequence[Sequence[Word]], suffix: str) -> str:
    """Return the contents of a file whose name ends in `suffix`."""
    if suffix == ".json":
        values = {
            "format_version": TIMINGS_JSON_VERSION,
            "sentences": [
                {"text": _text(own), "start": own[0].start, "end": own[-1].end} for own in sentences
            ],
            "words": [word._asdict() for own in sentences for word in own],
        }
        return json.dumps(values, indent=1, ensure_ascii=False) + "\n"
    is_webvtt = suffix == ".vtt"
    blocks = ["WEBVTT\n"] if is_webvtt else []
    for number, cue in enumerate((cue for own in sentences for cue in _cues(own)), 1):
        start, end = (_clock(at, "." if is_webvtt else ",") for at in (cue[0].start, cue[-1].end))
        text = _text(cue)
        text = html.escape(text, quote=False) if is_webvtt else _SUBRIP_MARKUP.sub("\u2060", text)
        blocks.append(f"{number}\n{start} --> {end}\n{text}\n")
    return "\n".join(blocks)


def _cues(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """Cut a long sentence at its last comma that fits, or else into even parts."""
    while len(words) > 1 and len(_text(words)) > _LONGEST_CUE:
        lengths = [len(_text(words[:stop])) for stop in range(len(words))]
        fitting = [stop for stop, length in enumerate(lengths) if stop and length <= _LONGEST_CUE]
        at_commas = [
            stop
            for stop in fitting
            if lengths[stop] >= _SHORTEST_CLAUSE and _ENDS_A_CLAUSE.search(words[stop - 1].text)
        ]
        half = len(_text(words)) / 2
        even = [stop for stop in fitting if lengths[stop] <= half]
        stop = max(at_commas or even or [1])
        yield words[:stop]
        words = words[stop:]
    yield words


def _clock(seconds: float, decimal_mark: str) -> str:
    whole, milliseconds = divmod(round(1000 * seconds), 1000)
    return (
        f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{decimal_mark}{milliseconds:03}"
    )


def _text(words: Sequence[Word]) -> str:
    return joined(word.text for word in words)
