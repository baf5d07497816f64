"""Holding recordings out, and checking that they really are."""

from __future__ import annotations

import hashlib
import logging
import os
import re
from collections import Counter
from dataclasses import replace

from wavenet.corpus.recordings import Corpus, Recording
from wavenet.errors import InputError, count, listing, printable

log = logging.getLogger(__name__)

_MOST_MISS = 2  # How many times larger or smaller than asked either side may be, unremarked.


def split(corpus: Corpus, fraction: float) -> tuple[Corpus, Corpus]:
    """Hold out whole recordings by name, so that adding files moves no trained-on one."""
    ranks = [_rank(recording) for recording in corpus.recordings]
    lowest = min(ranks)
    highest = max(ranks)
    if lowest == highest:
        raise InputError(
            f"--validation_split needs two recordings or more, but {corpus.root} has one. "
            "Cut it into several files, or use --validation_dir."
        )
    kept: list[Recording] = []
    held_out: list[Recording] = []
    for recording, rank in zip(corpus.recordings, ranks):
        # In a small corpus, chance could leave a side empty.
        is_held_out = rank == lowest or rank < min(fraction, highest)
        (held_out if is_held_out else kept).append(recording)
    validation = replace(corpus, recordings=held_out, skipped=[], passed_over=Counter())

    share = validation.samples / corpus.samples
    ratios = (share / fraction, (1 - share) / (1 - fraction))
    if not all(1 / _MOST_MISS <= ratio <= _MOST_MISS for ratio in ratios):
        log.warning(
            f"--validation_split {fraction:g} holds out {100 * share:.2g}% of the audio, as it "
            "takes whole files. Cut them into shorter ones, or use --validation_dir."
        )
    return replace(corpus, recordings=kept), validation


def warn_of_overlap(training: Corpus, validation: Corpus) -> None:
    trained_on = {recording.samples_digest for recording in training.recordings}
    both = [printable(r.name) for r in validation.recordings if r.samples_digest in trained_on]
    if both:
        log.warning(
            f"the training set also holds {count(len(both), 'held-out recording')} "
            f"({listing(both)}), so the held-out loss will look better than it is."
        )


def _rank(recording: Recording) -> float:
    """A number in [0, 1) that depends on the name alone. Two microphones' takes share one."""
    take = re.sub(r"_mic[0-9]$", "", os.path.splitext(recording.name)[0])
    return int.from_bytes(hashlib.sha256(os.fsencode(take)).digest()[:6], "big") / 2**48
