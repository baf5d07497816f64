"""Describing a dataset in words and figures."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict

from wavenet.corpus.dataset import Dataset
from wavenet.corpus.frame_files import doubt_of_frames
from wavenet.corpus.options import BY_TIME
from wavenet.corpus.recordings import Corpus
from wavenet.corpus.scan import count_below, describe_passed_over
from wavenet.corpus.splitting import method_of
from wavenet.errors import count, listing, printable

log = logging.getLogger(__name__)

_MOST_NAMED = 20


def summary_lines(dataset: Dataset) -> list[str]:
    lines = [f"Corpus {dataset.training.root}: {dataset.training.describe()}"]
    corpora = [dataset.training]
    if dataset.validation is not None:
        part = "the ends of " if method_of(dataset.validation) == BY_TIME else ""
        lines.append(f"Held out: {part}{dataset.validation.describe()}")
        corpora.append(dataset.validation)
    frames = {r.frame_file.path for each in corpora for r in each.recordings if r.frame_file}
    passed_over: Counter[str] = Counter()
    for corpus in corpora:
        passed_over += corpus.passed_over - count_below(corpus.root, frames)
    if passed_over:
        lines.append(f"Passed over: {describe_passed_over(passed_over)}")
    return lines


def skipped_lines(*corpora: Corpus | None) -> list[str]:
    return [f"skipped {file}" for corpus in corpora if corpus for file in corpus.skipped]


def caveat_lines(*corpora: Corpus | None) -> list[str]:
    """Lines about files that are used, but may not be what the user expects."""
    recordings = [recording for corpus in corpora if corpus for recording in corpus.recordings]
    lines = [f"{printable(each.name)}: {each.warning}." for each in recordings if each.warning]
    lines += filter(None, (doubt_of_frames(corpus) for corpus in corpora if corpus))
    offset = [printable(each.name) for each in recordings if each.has_offset]
    if offset:
        lines.append(
            f"there is a constant (DC) offset in {count(len(offset), 'file')}: {listing(offset)}. "
            "It stays, and a model learns it, where --remove_offset is off or there is no sound."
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
    return [
        f"{printable(label)} (id {row}): {count(len(lengths[row]), 'file')}, "
        f"{dataset.training.describe_length(sum(lengths[row]))}"
        for label, row in (dataset.speakers.ids if dataset.speakers else {}).items()
    ]
