"""Which stretches of which audio a corpus holds, whatever the files are called."""

from __future__ import annotations

from typing import Any, Dict, Mapping, Sequence, Tuple

from wavenet.corpus.recordings import Corpus, Recording

# By the digest of a file's samples: the first sample that is used, and one past the last.
Spans = Dict[str, Tuple[int, int]]


def spans_of(corpus: Corpus) -> Spans:
    return merged(
        [{_key(each): (each.start, each.start + each.length)} for each in corpus.recordings]
    )


def merged(parts: Sequence[Spans]) -> Spans:
    spans: Spans = {}
    for part in parts:
        for key, (start, stop) in part.items():
            known_start, known_stop = spans.get(key, (start, stop))
            spans[key] = (min(start, known_start), max(stop, known_stop))
    return spans


def unheard_end(recording: Recording, heard: Spans) -> int:
    """How many of the recording's last samples are outside `heard`: its length, if all are."""
    start, stop = heard.get(_key(recording), (0, 0))
    end = recording.start + recording.length
    return recording.length if start >= end else min(max(end - stop, 0), recording.length)


def overlapping(corpus: Corpus, spans: Spans) -> list[Recording]:
    return [each for each in corpus.recordings if unheard_end(each, spans) < each.length]


def spans_from_json(values: Mapping[str, Any]) -> Spans:
    return {digest: (int(start), int(stop)) for digest, (start, stop) in values.items()}


def _key(recording: Recording) -> str:
    return recording.samples_digest[:8].hex()
