"""Holding audio out: about the share that was asked for, and none that the weights have seen.

`seen` is the audio that the weights have been trained on.
"""

from __future__ import annotations

import hashlib
import logging
import os
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Mapping, NamedTuple, Sequence

from wavenet.config.options import AUTO, BY_FILES, BY_TIME, DataOptions
from wavenet.data.corpus import Corpus, Recording
from wavenet.data.identity import Spans, corpus_spans, overlapping, unseen_end
from wavenet.data.scan import take_of
from wavenet.errors import InputError, count, listing, printable

log = logging.getLogger(__name__)


_USUAL_SHARE = 0.05
_USUAL_MAX_SECONDS = 60
_SHORTEST_END_SECONDS = 3  # A sliver would be all fade-out, and have no context.
# Whole files seldom add up to the share. These bound what they come to, as multiples of it.
_MIN_MULTIPLE = 0.7
_MAX_MULTIPLE = 1.25


class Sides(NamedTuple):
    training: Corpus
    held_out: Corpus | None


def usual_share(corpus: Corpus, seen: Spans, earlier_share: float) -> float:
    """Return what a run holds out by default: about 5% of the new audio, and at most a minute.

    Beside that comes the `earlier_share` that was held out of the audio that is `seen`.
    """
    new = sum(unseen_end(each, seen) for each in corpus.recordings) / corpus.samples
    share = _USUAL_SHARE * new + min(earlier_share, _USUAL_SHARE) * (1 - new) if new else 0
    seconds = corpus.samples / corpus.params.samples_per_second
    return float(f"{min(share, 0.99 * _USUAL_MAX_SECONDS / _MAX_MULTIPLE / seconds):.3g}")


def split(corpus: Corpus, options: DataOptions, labels: Mapping[str, str], seen: Spans) -> Sides:
    """Hold out `validation_split` of the corpus, or as much of that as is not `seen`.

    `labels` has each recording's speaker by its name, or is empty. The same arguments give the
    same sides after the training side has joined `seen`, which keeps a resume exact.
    """
    share = options.validation_split
    takes = _takes(corpus)
    if options.splits_by_name:
        speakers = Counter(labels.get(take[0].name) for take in takes.values())
        has_few_files = options.validation_by == AUTO and max(speakers.values()) == 1
        if options.validation_by == BY_TIME or has_few_files:
            return _by_time(corpus, _every_end(corpus, share))
        return _by_files(corpus, _takes_under(share, takes))

    choices = []
    if options.validation_by != BY_TIME:
        choices.append(_by_files(corpus, _takes_adding_up(share, takes, labels, seen)))
        if _held_samples(choices[0]) >= _MIN_MULTIPLE * share * corpus.samples:
            return choices[0]
    if options.validation_by != BY_FILES:
        choices.append(_by_time(corpus, _ends_adding_up(corpus, share, takes, seen)))
    elif not overlapping(corpus, seen):
        raise InputError(
            f"whole files of {corpus.root} cannot make about {100 * share:.3g}% of it and leave "
            "every speaker in training. Use --validation_by time, or --validation_dir."
        )
    return max(choices, key=_held_samples)


def apart(training: Corpus, held_out: Corpus, seen: Spans) -> Sides:
    """Drop the held-out recordings that were `seen`, and the others' copies in training."""
    unseen = unseen_part(held_out, seen)
    copies = overlapping(training, corpus_spans(unseen)) if unseen else []
    if len(copies) == len(training.recordings):
        raise InputError(
            f"every recording in {training.root} is also held out, which leaves none to train on. "
            "Give other audio as --validation_dir, or use --validation_split."
        )
    if copies:
        log.info(f"Leaving out of training {_named(copies)}, as the same audio is held out.")
    return Sides(_without(training, copies), unseen)


def unseen_part(held_out: Corpus, seen: Spans) -> Corpus | None:
    known = overlapping(held_out, seen)
    if known:
        log.info(f"Not scoring {_named(known)}, which these weights have been trained on.")
    return _without(held_out, known) if len(known) < len(held_out.recordings) else None


def split_method(held_out: Corpus) -> str:
    return BY_TIME if any(each.withheld for each in held_out.recordings) else BY_FILES


def same_part(corpus: Corpus, part: Corpus) -> Corpus:
    """Return the files of `part`, or the same ends of them, at the rate of `corpus`."""
    wanted = {each.name: each for each in part.recordings}
    recordings = []
    for each in corpus.recordings:
        other = wanted.get(each.name)
        if other is not None and other.withheld:
            end = round(other.length * each.file_length / other.file_length)
            recordings.append(_tail(each, min(max(end, 1), each.length)))
        elif other is not None:
            recordings.append(each)
    return _held_out(corpus, recordings)


def _every_end(corpus: Corpus, share: float) -> dict[str, int]:
    return {r.name: min(round(share * r.length), r.length - 1) for r in corpus.recordings}


def _ends_adding_up(
    corpus: Corpus, share: float, takes: Mapping[float, list[Recording]], seen: Spans
) -> dict[str, int]:
    """Return the lengths of unseen ends that make up `share`, from as few takes as it needs."""
    wanted = share * corpus.samples
    shortest = _SHORTEST_END_SECONDS * corpus.params.samples_per_second
    while True:
        ends = {}
        total = 0
        for each in (each for take in takes.values() for each in take):
            end = round(max(share * each.length, min(shortest, _USUAL_SHARE * each.length, wanted)))
            end = min(end, unseen_end(each, seen), each.length - 1)
            if total + end / 2 <= wanted or not total:
                ends[each.name] = end
                total += end
        if total >= _MIN_MULTIPLE * wanted or 2 * share > 0.5 or not overlapping(corpus, seen):
            return ends
        share *= 2


def _by_time(corpus: Corpus, lengths: Mapping[str, int]) -> Sides:
    """Hold out that many samples from the end of each named recording."""
    recordings = corpus.recordings
    ends = [lengths.get(each.name, 0) for each in recordings]
    kept = [r._replace(length=r.length - end, withheld=end) for r, end in zip(recordings, ends)]
    held = [_tail(each, end) for each, end in zip(recordings, ends) if end]
    return Sides(replace(corpus, recordings=kept), _held_out(corpus, held) if held else None)


def _tail(recording: Recording, samples: int) -> Recording:
    start = recording.start + recording.length - samples
    withheld = recording.file_length - samples
    return recording._replace(start=start, length=samples, trimmed=0, withheld=withheld)


def _by_files(corpus: Corpus, chosen: Sequence[Recording]) -> Sides:
    names = {each.name for each in chosen}
    held = [each for each in corpus.recordings if each.name in names]
    return Sides(_without(corpus, held), _held_out(corpus, held) if held else None)


def _takes(corpus: Corpus) -> dict[float, list[Recording]]:
    """Group recordings by a hash of their names in [0, 1), in order. Microphones share one."""
    takes = defaultdict(list)
    for each in corpus.recordings:
        name = take_of(os.path.splitext(each.name)[0])
        digest = hashlib.sha256(os.fsencode(name)).digest()
        takes[int.from_bytes(digest[:6], "big") / 2**48].append(each)
    return dict(sorted(takes.items()))


def _takes_under(share: float, takes: Mapping[float, list[Recording]]) -> list[Recording]:
    """Choose the takes whose hash is under `share`: at least one, and never all."""
    ranks = list(takes)[:-1]
    return [each for rank in ranks if rank < share or rank == ranks[0] for each in takes[rank]]


def _takes_adding_up(
    share: float, takes: Mapping[float, list[Recording]], labels: Mapping[str, str], seen: Spans
) -> list[Recording]:
    """Choose the first unseen takes that fit in `share`, and leave each speaker some audio."""
    copies = defaultdict(list)
    left: Counter[str | None] = Counter()
    for each in (each for take in takes.values() for each in take):
        copies[_content(each)].append(each)
        left[labels.get(each.name)] += each.length
    wanted = share * sum(left.values())

    chosen: dict[tuple[bytes, int], Recording] = {}
    total = 0
    for take in takes.values():
        new = {_content(each): each for each in take if _content(each) not in chosen}
        samples = sum(each.length for each in new.values())
        lost: Counter[str | None] = Counter()
        for copy in (copy for content in new for copy in copies[content]):
            lost[labels.get(copy.name)] += copy.length
        if (
            total + samples / 2 <= wanted  # It brings the total nearer.
            and total + samples <= _MAX_MULTIPLE * wanted
            and all(unseen_end(each, seen) == each.length for each in take)
            and all(lost[label] <= (1 + share) / 2 * left[label] for label in lost)
        ):
            chosen.update(new)
            total += samples
            left -= lost
    return list(chosen.values())


def _content(recording: Recording) -> tuple[bytes, int]:
    """Return a key that copies of a file share, and the clips of a long recording do not."""
    return recording.samples_digest, recording.start


def _held_samples(sides: Sides) -> int:
    return sides.held_out.samples if sides.held_out else 0


def _held_out(corpus: Corpus, recordings: list[Recording]) -> Corpus:
    return replace(corpus, recordings=recordings, skipped=[], passed_over=Counter())


def _without(corpus: Corpus, recordings: Sequence[Recording]) -> Corpus:
    names = {each.name for each in recordings}
    return replace(corpus, recordings=[r for r in corpus.recordings if r.name not in names])


def _named(recordings: Sequence[Recording]) -> str:
    names = listing([printable(each.name) for each in recordings], most=3)
    return f"{count(len(recordings), 'file')} ({names})"
