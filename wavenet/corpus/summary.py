"""A corpus in a few figures, as runs and exports store it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Any, Iterable, Mapping

from wavenet.corpus.recordings import Corpus, Recording
from wavenet.errors import count, printable
from wavenet.runtime.units import in_hours_and_minutes


@dataclass(frozen=True)
class CorpusSummary:
    folder: str  # Its name alone: an export is shared, and a path would tell of its owner.
    files: int
    samples: int
    seconds: float
    digest: str  # Equal for the same stretches of the same files, under any names.
    frames_digest: str  # Of the frames that came with them, or empty.

    @classmethod
    def of(cls, corpus: Corpus) -> CorpusSummary:
        recordings = corpus.recordings
        checksums = [str(each.frame_file.checksum) for each in recordings if each.frame_file]
        return cls(
            folder=corpus.root.absolute().name,
            files=len(recordings),
            samples=corpus.samples,
            seconds=corpus.samples / corpus.params.steps_a_second,
            digest=_digest(map(_stretch, recordings)),
            frames_digest=_digest(checksums) if checksums else "",
        )

    @classmethod
    def from_json(cls, values: Mapping[str, Any] | None) -> CorpusSummary | None:
        if values is None:
            return None
        return cls(
            folder=str(values["folder"]),
            files=int(values["files"]),
            samples=int(values["samples"]),
            seconds=float(values["seconds"]),
            digest=str(values.get("digest", "")),
            frames_digest=str(values.get("frames_digest", "")),
        )

    def describe(self) -> str:
        length = in_hours_and_minutes(self.seconds)
        return f"{length} in {count(self.files, 'file')} of {printable(self.folder)}"


def _stretch(recording: Recording) -> str:
    place = f"{recording.digest.hex()} {recording.start} {recording.length}"
    return f"{place} {recording.gain:.3g}{' without offset' if recording.offset else ''}"


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]
