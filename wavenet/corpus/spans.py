"""Which stretches of which audio a corpus holds, whatever the files are called."""

from __future__ import annotations

from typing import Dict, Sequence, Tuple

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


def overlapping(corpus: Corpus, spans: Spans) -> list[Recording]:
    found = []
    for recording in corpus.recordings:
        start, stop = spans.get(_key(recording), (0, 0))
        if start < recording.start + recording.length and recording.start < stop:
            found.append(recording)
    return found


def _key(recording: Recording) -> str:
    return recording.samples_digest[:8].hex()
