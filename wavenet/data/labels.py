"""Who speaks in each recording: from a table, a pattern, a layout, file names or folders."""

from __future__ import annotations

import logging
import os
import posixpath
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple, Sequence

from wavenet.config.options import CorpusOptions
from wavenet.config.speakers import Speakers, normal_form
from wavenet.data.corpus import Corpus
from wavenet.data.label_file import LabelFile
from wavenet.errors import InputError, count, listing, printable

log = logging.getLogger(__name__)


_NUMBERED_PART = re.compile(r"(?<![A-Za-z])p([0-9]+)_[0-9]+")
# The classic tool also found an id inside a word, as in sp3_01.wav.
_NUMBERED_ANYWHERE = re.compile(r"p([0-9]+)_[0-9]+")
# Folders that divide a corpus, but not by speaker. TIMIT's DR1 to DR8 are its dialects.
_SPLIT = re.compile(
    r"(?<![a-z])(train(ing)?|test(ing)?|dev(el|elopment)?|val(id|idation)?|eval(uation)?"
    r"|h[eo]ld.?out)(set|data|split)?((?![a-z])|(?-i:(?<=[a-z])(?=[A-Z])))|^(dr[1-8]|tr|cv|tt)$",
    re.IGNORECASE,
)


class Labels(NamedTuple):
    each: list[str]  # One for each recording.
    are_numbered: bool = False  # Like p225, whose row is its number.


class Labeller:
    """Labels corpora by the rule that the options choose, for a model with `known` speakers.

    Labels that are in doubt are an error. Without `is_strict` they are only for show, and warn.
    """

    def __init__(self, options: CorpusOptions, known: Speakers, is_strict: bool = True) -> None:
        if options.label_columns and not options.labels:
            raise InputError("--label_columns names columns of a table. Give that as --labels.")
        self._known = known
        self._is_strict = is_strict
        self._pattern = options.speaker_pattern
        self._table = None
        if options.labels and not (options.listed_only and options.speaker_pattern):
            try:
                self._table = LabelFile(Path(options.labels), options.label_columns, known)
            except InputError:
                if is_strict:  # Otherwise the table may only list the clips.
                    raise

    def label_training(self, corpus: Corpus) -> Labels:
        given = self._given(corpus)
        if given is None:
            return self._derived(corpus)
        if self._table is not None:
            self._table.check(given)
        return Labels(given)

    def label_held_out(self, corpus: Corpus, speakers: Speakers) -> Sequence[str | None]:
        named = corpus.named_speakers()
        is_known = any(speakers.lookup(label) is not None for label in set(named))
        return self._given(corpus) or (named if is_known else recognise_labels(corpus, speakers))

    def _given(self, corpus: Corpus) -> list[str] | None:
        if self._table is not None:
            return self._table.require(corpus.recordings)
        return _labels_by_pattern(corpus, self._pattern) if self._pattern else None

    def _derived(self, corpus: Corpus) -> Labels:
        """Derive the labels, but keep to the rule that gave the model's own."""
        labels, doubt = derive_labels(corpus)

        def stored(labels: Labels) -> int:
            return sum(self._known.lookup(label) is not None for label in set(labels.each))

        named = Labels(corpus.named_speakers())
        tells_more = len(set(named.each)) > 1 or len(set(labels.each)) == 1
        if named.each and tells_more and stored(labels) <= max(stored(named), 1):
            unnamed = [
                printable(r.name) for r, own in zip(corpus.recordings, named.each) if not own
            ]
            if not unnamed:
                return named
            doubt = f"the transcripts name no speaker for {listing(unnamed)}. Add those speakers."
        folders = _folders(corpus)
        plain = _by_plain_rule(corpus)
        if stored(plain) > stored(labels) or (doubt and 0 < stored(plain) == stored(labels)):
            return plain
        # Folders that were added since may differ at a higher level.
        levels = (Labels(_at_level(folders, i)) for i in range(max(map(len, folders))))
        best = max(levels, key=stored)
        if stored(best) > max(stored(labels), len(self._known.ids) / 2, 1):
            return best
        if doubt:
            doubt += " Or name the speakers with --speaker_pattern or --labels."
            if self._is_strict:
                raise InputError(doubt)
            log.warning(f"--gc_channels would be refused: {doubt}")
        return labels


def derive_labels(corpus: Corpus) -> tuple[Labels, str]:
    """Return the likeliest labels, from names like p225_001 or folders, and any doubt."""
    names = [recording.name for recording in corpus.recordings]
    by_folder, doubt = _by_folder(_folders(corpus), names)
    by_number = _by_number(corpus, by_folder)
    if all(by_number):
        return Labels(by_number, are_numbered=True), ""
    numbers = set(by_number) - {""}
    has_folders = len(set(by_folder)) > 1
    if 2 * by_number.count("") > len(names) and (has_folders or len(numbers) < 2):
        return Labels(by_folder), doubt
    each = [number or folder for number, folder in zip(by_number, by_folder)]
    strays = [name for name, label in zip(names, each) if label not in numbers]
    if not strays:  # The others lie in the likes of p225/.
        return Labels(each, are_numbered=True), ""
    pairs = {(number, folder) for number, folder in zip(by_number, by_folder) if number}
    is_one_to_one = len(pairs) == len(numbers) == len({folder for _, folder in pairs})
    if has_folders and is_one_to_one:  # As with VCTK's s5/.
        return Labels(by_folder), doubt
    return Labels(each, are_numbered=True), _describe_strays(strays, "have a part like p225_001")


def _by_folder(folders: list[list[str]], names: Sequence[str]) -> tuple[list[str], str]:
    level = _first_difference(folders)
    labels = _at_level(folders, level)
    distinct = set(labels)
    splits = sorted(label for label in distinct if _SPLIT.search(label))
    within = [path[level + 1 :] for path, label in zip(folders, labels) if label in splits]
    if len(splits) == len(distinct) > 1 and all(within):
        return _by_folder([path[:level] + path[level + 1 :] for path in folders], names)
    # On their own, val/ and train/ may well be a voice and a sound.
    below = {path[0] for path in within if path}
    holds_speakers = (len(below) > 1 and len(distinct) > 1) or any(
        distinct.intersection(path) - set(splits) for path in within
    )
    if len(splits) > 1 or holds_speakers:
        named = listing([printable(split) for split in splits])
        return labels, f"these folders look like splits, not speakers: {named}. Sort by speaker."

    # A few files outside the folder of all speakers must not turn that folder into one.
    commonest = Counter(labels).most_common(1)[0][0]
    inside = [path for path, label in zip(folders, labels) if label == commonest]
    outside = {name: path for name, path, one in zip(names, folders, labels) if one != commonest}
    depth = max(map(len, outside.values()), default=0)
    inner_level = _first_difference(inside)
    are_few = len(outside) <= max(1, len(names) / 20) or depth <= level
    if (
        outside
        and are_few
        and depth <= inner_level
        and len(set(_at_level(inside, inner_level))) > 1
    ):
        doubt = _describe_strays(list(outside), f"lie in the folders of {printable(commonest)}")
        return _at_level(folders, inner_level), doubt
    loose = [name for name, path in zip(names, folders) if len(path) <= level]
    if loose and len(distinct) > 2:
        return labels, _describe_strays(loose, "lie in their speakers' folders")
    return labels, ""


def _describe_strays(names: Sequence[str], usual: str) -> str:
    strays = listing([printable(name) for name in names])
    return f"the speaker of {strays} is unknown, as the other files {usual}. Move any stray away."


def _by_plain_rule(corpus: Corpus) -> Labels:
    """Label by number, or by the first folder that differs, even if that looks like a split.

    Runs before version 3 have such labels, and so have the models that descend from them.
    """
    folders = _folders(corpus)
    by_folder = _at_level(folders, _first_difference(folders))
    by_number = _by_number(corpus, by_folder)
    return Labels(by_number, are_numbered=True) if all(by_number) else Labels(by_folder)


def _by_number(corpus: Corpus, by_folder: Sequence[str]) -> list[str]:
    # clip1_01.wav is no speaker's name when the folders tell speakers apart.
    pattern = _NUMBERED_PART if len(set(by_folder)) > 1 else _NUMBERED_ANYWHERE
    return [_number_label(each.name, pattern) or "" for each in corpus.recordings]


def _first_difference(folders: list[list[str]]) -> int:
    is_shared = [len(set(names)) == 1 for names in zip(*folders)]
    return [*is_shared, False].index(False)


def recognise_labels(corpus: Corpus, known: Speakers) -> Sequence[str | None]:
    """Label a second corpus, whose folders may differ at another level or at none."""
    folders = _folders(corpus)
    top, *lower = [_at_level(folders, level) for level in range(max(map(len, folders)))]
    by_number = [_number_label(each.name, _NUMBERED_ANYWHERE) for each in corpus.recordings]

    def recognised(labels: Sequence[str | None]) -> int:
        return sum(
            label is not None and known.lookup_recorded(label) is not None for label in labels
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


def _number_label(name: str, pattern: re.Pattern[str]) -> str | None:
    match = pattern.search(posixpath.basename(name))
    return f"p{int(match.group(1))}" if match else None


def _folders(corpus: Corpus) -> list[list[str]]:
    """Return each recording's folders, from the corpus's own down."""
    root = Path(os.path.abspath(corpus.root))
    top = (root.parent if root.is_file() else root).name
    return [[top, *recording.name.split("/")[:-1]] for recording in corpus.recordings]


def _at_level(folders: list[list[str]], level: int) -> list[str]:
    """Return each recording's folder at this level, or its deepest if it lies higher up."""
    return [path[min(level, len(path) - 1)] for path in folders]
