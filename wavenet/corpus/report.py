"""Describing a dataset in words and figures."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from wavenet.audio import mu_law
from wavenet.corpus.dataset import Dataset
from wavenet.corpus.recordings import Corpus
from wavenet.corpus.schedule import Schedule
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


def code_entropy(corpus: Corpus, levels: int) -> float:
    """The loss, in nats, of a model that knows only how common each code is.

    A corpus of more than 2,000 chunks is estimated from that many.
    """
    schedule = Schedule(corpus, context=0, sample_size=16_000, seed=0)
    counts = np.zeros(levels)
    for position in range(min(schedule.epoch_length, 2_000)):
        codes = mu_law.encode(schedule.chunk(position).audio, levels)
        counts += np.bincount(codes, minlength=levels)
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())
