"""Describing a dataset in words and figures."""

from __future__ import annotations

from collections import defaultdict

from wavenet.corpus.dataset import Dataset
from wavenet.corpus.recordings import Corpus
from wavenet.errors import count, printable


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
    if dataset.validation is not None:
        lines.append(f"Held out: {describe(dataset.validation)}")
    return lines


def skipped_lines(dataset: Dataset) -> list[str]:
    held_out = dataset.validation.skipped if dataset.validation else []
    return [f"skipped {file}" for file in dataset.training.skipped + held_out]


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
