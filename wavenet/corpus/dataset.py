"""What training sees: a labelled training corpus, and perhaps a held-out one."""

from __future__ import annotations

import hashlib
import logging
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Sequence

from wavenet.corpus.cache import DecodedCache
from wavenet.corpus.frame_files import require_own_frames, with_frame_files
from wavenet.corpus.labels import LabelFile, derive_labels, recognise_labels
from wavenet.corpus.options import CorpusOptions, DataOptions
from wavenet.corpus.recordings import Corpus, Recording, load_corpus
from wavenet.errors import InputError, count, listing, printable
from wavenet.features.frames import require_resolved_bands
from wavenet.spec.options import PathLike
from wavenet.spec.params import ModelParams
from wavenet.spec.speakers import Speakers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    training: Corpus
    validation: Corpus | None
    speakers: Speakers | None


def _load(folder: PathLike, flag: str, options: CorpusOptions, params: ModelParams) -> Corpus:
    if params.local_condition == "mel":
        require_resolved_bands(params)
    cache = DecodedCache(options.cache_path, params.sample_rate)
    settings = (cache, options.silence_threshold, options.normalize_peak)
    corpus = replace(load_corpus(Path(folder), *settings, flag), params=params)
    if params.local_condition != "npy":
        return corpus
    return with_frame_files(corpus, options.features_dir, held_out=flag == "--validation_dir")


def load_held_out(options: CorpusOptions, params: ModelParams, speakers: Speakers | None) -> Corpus:
    """`data_dir`, for scoring a model that knows these speakers."""
    corpus = _load(options.data_dir, "--data_dir", options, params)
    if speakers is None:
        return corpus
    if not speakers.ids:  # A classic checkpoint: names like p225_001 are its only link to rows.
        labels, numbered = derive_labels(corpus)
        rows = {label: int(label[1:]) for label in labels if numbered}
        speakers = replace(
            speakers, ids={k: v for k, v in rows.items() if v < speakers.cardinality}
        )
    label_file = LabelFile(Path(options.labels)) if options.labels else None
    return _with_known_speakers(corpus, label_file, speakers)


def load_dataset(options: DataOptions, params: ModelParams, known: Speakers | None) -> Dataset:
    """With a table of `known` speakers, even an empty one, recordings are labelled."""
    if options.features_dir and params.local_condition != "npy":
        raise InputError('--features_dir needs "local_condition": "npy" in the parameter file.')
    label_file = LabelFile(Path(options.labels)) if options.labels and known is not None else None
    everything = training = _load(options.data_dir, "--data_dir", options, params)
    validation = None
    if options.validation_dir:
        validation = _load(options.validation_dir, "--validation_dir", options, params)
        require_own_frames(training, validation)
    elif options.validation_split:
        training, validation = split(everything, options.validation_split)
    if validation is not None:
        _warn_of_overlap(training, validation)
    if known is None:
        return Dataset(training, validation, None)

    if label_file is not None:
        labels, numbered = label_file.require(everything.recordings), False
    else:
        labels, numbered = derive_labels(everything)
    label_of = {r.name: label for r, label in zip(everything.recordings, labels)}
    training_labels = [label_of[r.name] for r in training.recordings]
    speakers = known.extended(training_labels, numbered)
    if known.ids and speakers.ids != known.ids:
        added = [printable(label) for label in speakers.ids if label not in known.ids]
        log.info(f"New speakers: {listing(added)}. The known ones keep their ids.")
    if known.cardinality and not known.ids and not numbered:
        log.warning(
            f"the checkpoint has no labels for its {known.cardinality} speakers, so these get new "
            "rows. To keep the old ones, put its run.json beside it, or use names like p225_001."
        )
    if len(speakers.ids) == 1:
        log.warning(
            f"every recording has the one label {printable(training_labels[0])}, so there are no "
            "speakers to tell apart. Give each a folder, or use --labels."
        )
    if validation is not None and options.validation_dir:
        validation = _with_known_speakers(validation, label_file, speakers)
    elif validation is not None:
        held_out_labels = [label_of[r.name] for r in validation.recordings]
        validation = _with_speakers(validation, held_out_labels, speakers)
    return Dataset(_with_speakers(training, training_labels, speakers), validation, speakers)


def _rank(recording: Recording) -> float:
    """A number in [0, 1) that depends on the name alone. Two microphones' takes share one."""
    take = re.sub(r"_mic[0-9]$", "", os.path.splitext(recording.name)[0])
    return int.from_bytes(hashlib.sha256(os.fsencode(take)).digest()[:6], "big") / 2**48


def split(corpus: Corpus, fraction: float) -> tuple[Corpus, Corpus]:
    """Hold out whole recordings by name, so that adding files moves no trained-on one."""
    ranks = [_rank(recording) for recording in corpus.recordings]
    lowest, highest = min(ranks), max(ranks)
    if lowest == highest:
        raise InputError(
            f"--validation_split needs two recordings or more, but {corpus.root} has one. "
            "Cut it into several files, or use --validation_dir."
        )
    # In a small corpus, chance could leave a side empty.
    is_held = [rank == lowest or rank < min(fraction, highest) for rank in ranks]
    kept = [r for r, held in zip(corpus.recordings, is_held) if not held]
    held_out = [r for r, held in zip(corpus.recordings, is_held) if held]
    return replace(corpus, recordings=kept), replace(corpus, recordings=held_out, skipped=[])


def _warn_of_overlap(training: Corpus, validation: Corpus) -> None:
    trained_on = {recording.digest for recording in training.recordings}
    both = [printable(r.name) for r in validation.recordings if r.digest in trained_on]
    if both:
        log.warning(
            f"the training set also holds {count(len(both), 'held-out recording')} "
            f"({listing(both)}), so the held-out loss will look better than it is."
        )


def _with_known_speakers(corpus: Corpus, labels: LabelFile | None, speakers: Speakers) -> Corpus:
    found = labels.require(corpus.recordings) if labels else recognise_labels(corpus, speakers.ids)
    return _with_speakers(corpus, found, speakers)


def _with_speakers(corpus: Corpus, labels: Sequence[str | None], speakers: Speakers) -> Corpus:
    recordings, strangers = [], []
    for recording, label in zip(corpus.recordings, labels):
        if label in speakers.ids:
            recordings.append(recording._replace(speaker=speakers.ids[str(label)]))
        else:
            strangers.append(printable(recording.name))
    if not recordings:
        raise InputError(
            f"no held-out recording ({listing(strangers)}) is by a speaker of the training set: "
            f"{speakers.describe()}. Hold out other recordings, or label them the same way."
        )
    if strangers:
        log.warning(f"not scoring {listing(strangers)}: the speaker is not in the training set.")
    return replace(corpus, recordings=recordings)
