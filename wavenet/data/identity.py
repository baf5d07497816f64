"""Telling one body of audio from another, whatever its files are called."""

from __future__ import annotations

import hashlib
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Dict, Iterable, Mapping, Sequence, Tuple

from wavenet.data.corpus import Corpus, Recording
from wavenet.errors import count, printable
from wavenet.system.console import format_length

# By the digest of a file's samples: the start and the stop of each stretch that is used, in order.
Spans = Dict[str, Tuple[int, ...]]


def corpus_spans(corpus: Corpus) -> Spans:
    return merged(
        [{_key(each): (each.start, each.start + each.length)} for each in corpus.recordings]
    )


def merged(parts: Sequence[Spans]) -> Spans:
    stretches: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for part in parts:
        for key, edges in part.items():
            stretches[key] += zip(edges[::2], edges[1::2])
    return {key: _union(own) for key, own in stretches.items()}


def _union(stretches: Sequence[tuple[int, int]]) -> tuple[int, ...]:
    edges: list[int] = []
    for start, stop in sorted(stretches):
        if edges and start <= edges[-1]:
            edges[-1] = max(edges[-1], stop)
        else:
            edges += [start, stop]
    return tuple(edges)


def unseen_end(recording: Recording, seen: Spans) -> int:
    """Count the recording's last samples that are outside `seen`, which may be all."""
    edges = seen.get(_key(recording), ())
    end = recording.start + recording.length
    before = bisect_left(edges, end)
    if before % 2:  # The end lies in a stretch.
        return 0
    return min(end - edges[before - 1], recording.length) if before else recording.length


def overlapping(corpus: Corpus, spans: Spans) -> list[Recording]:
    return [each for each in corpus.recordings if unseen_end(each, spans) < each.length]


def spans_from_json(values: Mapping[str, Any]) -> Spans:
    return {digest: tuple(map(int, edges)) for digest, edges in values.items()}


def _key(recording: Recording) -> str:
    return recording.samples_digest[:8].hex()


@dataclass(frozen=True)
class CorpusSummary:
    folder: str  # Its name alone: an export is shared, and a path would tell of its owner.
    files: int
    samples: int
    seconds: float
    digest: str = ""  # Equal for the same stretches of the same files, under any names.
    frames_digest: str = ""  # Of the frames that came with them, or empty.
    texts_digest: str = ""  # Likewise of their transcripts.

    @classmethod
    def of(cls, corpus: Corpus) -> CorpusSummary:
        recordings = corpus.recordings
        checksums = [str(each.frame_file.checksum) for each in recordings if each.frame_file]
        return cls(
            folder=corpus.root.absolute().name,
            files=len(recordings),
            samples=corpus.samples,
            seconds=corpus.samples / corpus.params.samples_per_second,
            digest=digest_lines(map(_stretch, recordings)),
            frames_digest=digest_lines(checksums) if checksums else "",
            texts_digest=corpus.texts_digest(),
        )

    def is_same_as(self, other: CorpusSummary) -> bool:
        return (self.digest, self.texts_digest) == (other.digest, other.texts_digest)

    def describe(self) -> str:
        length = format_length(self.seconds)
        return f"{length} in {count(self.files, 'file')} of {printable(self.folder)}"


def _stretch(recording: Recording) -> str:
    place = f"{recording.digest.hex()} {recording.start} {recording.length}"
    return f"{place} {recording.gain:.3g}{' without offset' if recording.offset else ''}"


def digest_files(corpus: Corpus) -> str:
    """Identify the files, and where each held-out end starts, at any rate and trimming."""
    starts = (each.start / each.file_length if each.withheld else 0 for each in corpus.recordings)
    return digest_lines(f"{r.digest.hex()} {at:.2f}" for r, at in zip(corpus.recordings, starts))


def digest_lines(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]
