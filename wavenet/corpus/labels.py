"""Who speaks in each recording: from a table, a pattern, file names or folders."""

from __future__ import annotations

import logging
import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple, Sequence

from wavenet.corpus.label_file import LabelFile
from wavenet.corpus.options import CorpusOptions
from wavenet.corpus.recordings import Corpus
from wavenet.errors import InputError, count, listing, printable
from wavenet.spec.speakers import Speakers, normal_form

log = logging.getLogger(__name__)

_NUMBERED_PART = re.compile(r"(?<![A-Za-z])p([0-9]+)_[0-9]+")
# The classic tool also found an id inside a word, as in sp3_01.wav.
_NUMBERED_ANYWHERE = re.compile(r"p([0-9]+)_[0-9]+")
_FEWEST_FILES_TO_JUDGE_BY = 4
_PLACEHOLDERS = ("#n/a", "n/a", "na", "nan", "null", "none", "#ref!", "#value!", "-", "?")


class Labels(NamedTuple):
    each: list[str]  # One for each recording.
    are_numbered: bool = False  # Like p225, whose row is its number.


class Labeller:
    """Labels corpora by the rule that the options choose, for a model with `known` speakers."""

    def __init__(self, options: CorpusOptions, known: Speakers) -> None:
        if options.label_columns and not options.labels:
            raise InputError("--label_columns names columns of a table. Give that as --labels.")
        self._pattern = options.speaker_pattern
        self._table = None
        if options.labels:
            self._table = LabelFile(Path(options.labels), options.label_columns, known)

    def of_training_audio(self, corpus: Corpus) -> Labels:
        given = self._given(corpus)
        if given is None:
            return derive_labels(corpus)
        if self._table is not None:
            _warn_of_a_wrong_column(given)
        return Labels(given)

    def of_held_out_audio(self, corpus: Corpus, speakers: Speakers) -> Sequence[str | None]:
        return self._given(corpus) or recognise_labels(corpus, speakers)

    def _given(self, corpus: Corpus) -> list[str] | None:
        if self._table is not None:
            return self._table.require(corpus.recordings)
        return _labels_by_pattern(corpus, self._pattern) if self._pattern else None


def derive_labels(corpus: Corpus) -> Labels:
    """From names like p225_001, or else from the first folder level at which the paths differ."""
    folders = _folders(corpus)
    is_shared = [len(set(names)) == 1 for names in zip(*folders)]
    shared_levels = [*is_shared, False].index(False)
    by_folder = _at_level(folders, shared_levels)
    # clip1_01.wav is no speaker's name when the folders tell speakers apart.
    pattern = _NUMBERED_PART if len(set(by_folder)) > 1 else _NUMBERED_ANYWHERE
    by_number = [_number_label(recording.name, pattern) for recording in corpus.recordings]
    if all(by_number):
        return Labels([str(label) for label in by_number], are_numbered=True)
    return Labels(by_folder)


def recognise_labels(corpus: Corpus, known: Speakers) -> Sequence[str | None]:
    """Labels in a second corpus, whose folders may differ at another level or at none."""
    folders = _folders(corpus)
    top, *lower = [_at_level(folders, level) for level in range(max(map(len, folders)))]
    by_number = [_number_label(each.name, _NUMBERED_ANYWHERE) for each in corpus.recordings]

    def recognised(labels: Sequence[str | None]) -> int:
        return sum(
            label is not None and known.row_of_recorded(label) is not None for label in labels
        )

    # One rule for all: in LibriSpeech, a chapter's folder can have the name of a speaker.
    rules: list[Sequence[str | None]] = [*lower, by_number, top]
    return max(rules, key=recognised)


def _labels_by_pattern(corpus: Corpus, pattern: str) -> list[str]:
    labels = []
    unmatched = []
    for recording in corpus.recordings:
        path = normal_form(recording.name)
        # The name alone is tried too, so that ^ can stand for its start.
        match = re.search(pattern, path) or re.search(pattern, posixpath.basename(path))
        if match and match.group(1):
            labels.append(match.group(1))
        else:
            unmatched.append(printable(path))
    if unmatched:
        raise InputError(
            f"--speaker_pattern finds no speaker in {count(len(unmatched), 'path')}: "
            f"{listing(unmatched)}. Its first group must match in each."
        )
    return labels


def _warn_of_a_wrong_column(labels: Sequence[str]) -> None:
    distinct = {normal_form(label) for label in labels}
    if len(labels) >= _FEWEST_FILES_TO_JUDGE_BY and len(distinct) >= 0.8 * len(labels):
        log.warning(
            f"nearly every file has a label of its own ({len(distinct):,} for {len(labels):,} "
            f'files, such as "{printable(labels[0])[:60]}"). If these are not speakers, choose '
            "the right column with --label_columns."
        )
    spellings = defaultdict(list)
    for label in sorted(distinct):
        letters = re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", label).casefold())
        spellings[letters].append(f'"{printable(label)}"')
    near_twins = [" and ".join(group) for group in spellings.values() if len(group) > 1]
    if near_twins:
        log.warning(
            f"labels that differ only in case, spacing or punctuation are different speakers: "
            f"{listing(near_twins)}. If they are one, spell them alike."
        )
    placeholders = sorted(label for label in distinct if label.lower() in _PLACEHOLDERS)
    if placeholders:
        log.warning(f'"{placeholders[0]}" looks like a missing value, but counts as a speaker.')


def _number_label(name: str, pattern: re.Pattern[str]) -> str | None:
    match = pattern.search(posixpath.basename(name))
    return f"p{int(match.group(1))}" if match else None


def _folders(corpus: Corpus) -> list[list[str]]:
    """Each recording's folders, from the corpus's own down."""
    root = Path(os.path.abspath(corpus.root))
    top = (root.parent if root.is_file() else root).name
    return [[top, *recording.name.split("/")[:-1]] for recording in corpus.recordings]


def _at_level(folders: list[list[str]], level: int) -> list[str]:
    """A recording that lies higher up gets its deepest folder."""
    return [path[min(level, len(path) - 1)] for path in folders]
