"""Describing a dataset in words and figures."""

from __future__ import annotations

import logging
from collections import defaultdict

from wavenet.corpus.dataset import Dataset
from wavenet.corpus.recordings import Corpus
from wavenet.corpus.scan import describe_passed_over
from wavenet.errors import count, listing, printable

log = logging.getLogger(__name__)

_MOST_NAMED = 20


def duration(samples: int, sample_rate: int) -> str:
    seconds = samples / sample_rate
    return f"{seconds / 3600:.2f} hours ({seconds:,.1f} s)"


def describe(corpus: Corpus) -> str:
    rate = corpus.cache.sample_rate
    trimmed = sum(recording.trimmed for recording in corpus.recordings) / rate
    return (
        f"{count(len(corpus.recordings), 'file')}, {duration(corpus.samples, rate)} at {rate} Hz; "
        f"{trimmed:,.1f} s of silence trimmed; {len(corpus.skipped)} skipped"
    )


def summary_lines(dataset: Dataset) -> list[str]:
    lines = [f"Corpus {dataset.training.root}: {describe(dataset.training)}"]
    passed_over = dataset.training.passed_over
    if dataset.validation is not None:
        lines.append(f"Held out: {describe(dataset.validation)}")
        passed_over = passed_over + dataset.validation.passed_over
    if +passed_over:
        lines.append(f"Passed over: {describe_passed_over(passed_over)}")
    return lines


def skipped_lines(*corpora: Corpus | None) -> list[str]:
    return [f"skipped {file}" for corpus in corpora if corpus for file in corpus.skipped]


def caveat_lines(*corpora: Corpus | None) -> list[str]:
    """Lines about files that are used, but may not be what the user expects."""
    recordings = [recording for corpus in corpora if corpus for recording in corpus.recordings]
    lines = [f"{printable(each.name)}: {each.warning}." for each in recordings if each.warning]
    offset = [printable(each.name) for each in recordings if each.has_offset]
    if offset:
        lines.append(
            f"there is a constant (DC) offset in {count(len(offset), 'file')}: {listing(offset)}. "
            "Trimming looks past it, but a model would learn it. A high-pass filter removes it."
        )
    return lines


def warn_of_files(*corpora: Corpus | None) -> None:
    """Name the files that are skipped, or used with a caveat. Of a long list, only the start."""
    for lines in (skipped_lines(*corpora), caveat_lines(*corpora)):
        for line in lines[:_MOST_NAMED]:
            log.warning(line)
        if len(lines) > _MOST_NAMED:
            log.warning(f"and {len(lines) - _MOST_NAMED:,} more: see `wavenet inspect`.")


def speaker_lines(dataset: Dataset) -> list[str]:
    lengths = defaultdict(list)
    for recording in dataset.training.recordings:
        lengths[recording.speaker].append(recording.length)
    rate = dataset.training.cache.sample_rate
    return [
        f"{printable(label)} (id {row}): {count(len(lengths[row]), 'file')}, "
        f"{duration(sum(lengths[row]), rate)}"
        for label, row in (dataset.speakers.ids if dataset.speakers else {}).items()
    ]
