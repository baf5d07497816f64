"""Holding recordings out, and checking that they really are."""

from __future__ import annotations

import hashlib
import itertools
import logging
import os
import re
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Sequence

from wavenet.corpus.options import AUTO, BY_FILES, BY_TIME
from wavenet.corpus.recordings import Corpus, Recording
from wavenet.corpus.spans import overlapping, spans_of
from wavenet.errors import InputError, count, listing, printable

log = logging.getLogger(__name__)

_MOST_MISS = 2  # How many times larger or smaller than asked either side may be, unremarked.


def split(
    corpus: Corpus, fraction: float, by: str, labels: Sequence[str] | None = None
) -> tuple[Corpus, Corpus]:
    """The training and the held-out side. `labels` has each recording's speaker, if they count."""
    if by == AUTO:
        by = BY_FILES if _can_hold_out_files(corpus, labels) else BY_TIME
    return _by_time(corpus, fraction) if by == BY_TIME else _by_files(corpus, fraction)


def method_of(validation: Corpus) -> str:
    return BY_TIME if validation.recordings[0].withheld else BY_FILES


def _can_hold_out_files(corpus: Corpus, labels: Sequence[str] | None) -> bool:
    """Not if each speaker has only one: no held-out file would be by a voice that is trained on."""
    takes = defaultdict(set)
    for recording, label in zip(corpus.recordings, labels or itertools.repeat("")):
        takes[label].add(_take(recording))
    return any(len(own) > 1 for own in takes.values())


def _by_time(corpus: Corpus, fraction: float) -> tuple[Corpus, Corpus]:
    """Hold out the end of each recording, so that adding files moves nothing."""
    kept = []
    held_out = []
    for each in corpus.recordings:
        end = min(round(fraction * each.length), each.length - 1)
        rest = each.length - end
        kept.append(each._replace(length=rest, withheld=end))
        if end:
            withheld = each.file_length - end
            held_out.append(
                each._replace(start=each.start + rest, length=end, trimmed=0, withheld=withheld)
            )
    if not held_out:
        raise InputError(f"--validation_split {fraction:g} holds out no sample at all. Raise it.")
    return replace(corpus, recordings=kept), _held_out(corpus, held_out)


def _held_out(corpus: Corpus, recordings: list[Recording]) -> Corpus:
    return replace(corpus, recordings=recordings, skipped=[], passed_over=Counter())


def _by_files(corpus: Corpus, fraction: float) -> tuple[Corpus, Corpus]:
    """Hold out whole recordings by name, so that adding files moves no trained-on one."""
    ranks = [_rank(recording) for recording in corpus.recordings]
    lowest = min(ranks)
    highest = max(ranks)
    if lowest == highest:
        raise InputError(
            f"--validation_by files needs two recordings or more, but {corpus.root} has one. "
            "Use --validation_by time, or --validation_dir."
        )
    kept: list[Recording] = []
    held_out: list[Recording] = []
    for recording, rank in zip(corpus.recordings, ranks):
        # In a small corpus, chance could leave a side empty.
        is_held_out = rank == lowest or rank < min(fraction, highest)
        (held_out if is_held_out else kept).append(recording)
    validation = _held_out(corpus, held_out)

    share = validation.samples / corpus.samples
    ratios = (share / fraction, (1 - share) / (1 - fraction))
    if not all(1 / _MOST_MISS <= ratio <= _MOST_MISS for ratio in ratios):
        log.warning(
            f"--validation_split {fraction:g} holds out {100 * share:.2g}% of the audio, as it "
            "takes whole files. --validation_by time holds out the end of each instead."
        )
    return replace(corpus, recordings=kept), validation


def warn_of_overlap(training: Corpus, validation: Corpus) -> None:
    both = [printable(each.name) for each in overlapping(validation, spans_of(training))]
    if both:
        log.warning(
            f"the training set also holds {count(len(both), 'held-out recording')} "
            f"({listing(both)}), so the held-out loss will look better than it is."
        )


def _take(recording: Recording) -> str:
    """Two microphones' recordings share one."""
    return re.sub(r"_mic[0-9]$", "", os.path.splitext(recording.name)[0])


def _rank(recording: Recording) -> float:
    """A number in [0, 1) that depends on the take's name alone."""
    digest = hashlib.sha256(os.fsencode(_take(recording))).digest()
    return int.from_bytes(digest[:6], "big") / 2**48
