"""What training sees: a labelled training corpus, and perhaps a held-out one."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Sequence

from wavenet.corpus.frame_files import require_own_frames, with_frame_files
from wavenet.corpus.kinds import examples_of
from wavenet.corpus.labels import Labeller
from wavenet.corpus.options import CorpusOptions, DataOptions
from wavenet.corpus.recordings import Corpus
from wavenet.corpus.splitting import split, warn_of_overlap
from wavenet.errors import InputError, listing, printable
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

    @property
    def files(self) -> list[str]:
        return self.training.files + (self.validation.files if self.validation else [])


def load_dataset(
    options: DataOptions, params: ModelParams, known: Speakers | None, wants_speakers: bool = True
) -> Dataset:
    """With a table of `known` speakers, even an empty one, recordings are labelled.

    Without `wants_speakers`, the labels are only for show: they choose no split, finding just one
    is no surprise, and the held-out audio needs none.
    """
    if options.features_dir and not params.has_frames:
        raise InputError(
            '--features_dir needs a vocoder, such as anyvoice, or "local_condition": "npy" in the '
            "parameter file."
        )
    labeller = None if known is None else Labeller(options, known, wants_speakers)
    everything = training = _load(options.data_dir, "--data_dir", options, params)
    labels = None if labeller is None else labeller.of_training_audio(everything)
    validation = None
    if options.validation_dir:
        validation = _load(options.validation_dir, "--validation_dir", options, params)
        require_own_frames(training, validation)
    elif options.validation_split:
        deciding = labels.each if labels and wants_speakers else None
        training, validation = split(
            everything, options.validation_split, options.validation_by, deciding
        )
    if validation is not None:
        warn_of_overlap(training, validation)
    if known is None or labeller is None or labels is None:
        return Dataset(training, validation, None)

    training_labels = _labels_in(training, everything, labels.each)
    speakers = known.extended(training_labels, labels.are_numbered)
    if wants_speakers:
        _remark_on_speakers(known, speakers, labels.are_numbered)
    if not options.validation_dir:
        _warn_of_lost_speakers(labels.each, training_labels)
    if validation is not None and wants_speakers:
        if options.validation_dir:
            held_out_labels = labeller.of_held_out_audio(validation, speakers)
        else:
            held_out_labels = _labels_in(validation, everything, labels.each)
        validation = _with_speakers(validation, held_out_labels, speakers)
    return Dataset(_with_speakers(training, training_labels, speakers), validation, speakers)


def load_own_held_out(
    options: DataOptions, params: ModelParams, speakers: Speakers | None
) -> Corpus:
    """What a run with these options held out, for scoring a model that knows these speakers."""
    if options.validation_dir:
        return _labelled(
            _load(options.validation_dir, "--validation_dir", options, params), options, speakers
        )
    everything = _load(options.data_dir, "--data_dir", options, params)
    _, validation = split(everything, options.validation_split, options.validation_by)
    if speakers is None:
        return validation
    labels = Labeller(options, speakers).of_training_audio(everything).each
    return _with_speakers(validation, _labels_in(validation, everything, labels), speakers)


def load_own_training_audio(options: DataOptions, params: ModelParams) -> Corpus:
    """What a run with these options trained on, without its speakers."""
    everything = _load(options.data_dir, "--data_dir", options, params)
    if options.validation_dir or not options.validation_split:
        return everything
    return split(everything, options.validation_split, options.validation_by)[0]


def load_held_out(options: CorpusOptions, params: ModelParams, speakers: Speakers | None) -> Corpus:
    """`data_dir`, for scoring a model that knows these speakers."""
    return _labelled(_load(options.data_dir, "--data_dir", options, params), options, speakers)


def _labelled(corpus: Corpus, options: CorpusOptions, speakers: Speakers | None) -> Corpus:
    if speakers is None:
        return corpus
    return _with_speakers(
        corpus, Labeller(options, speakers).of_held_out_audio(corpus, speakers), speakers
    )


def _labels_in(part: Corpus, whole: Corpus, labels: Sequence[str]) -> list[str]:
    label_of = {each.name: label for each, label in zip(whole.recordings, labels)}
    return [label_of[each.name] for each in part.recordings]


def _load(folder: PathLike, flag: str, options: CorpusOptions, params: ModelParams) -> Corpus:
    if params.local_condition == "mel":
        require_resolved_bands(params)
    if options.mel_format not in (None, params.mel_format) and not options.features_dir:
        raise InputError(
            f"--mel_format {options.mel_format} is not this model's format. Give the folder of "
            "such mels as --features_dir, or leave the flag out to compute the model's own."
        )
    corpus = examples_of(params).load(Path(folder), flag, options, params)
    if params.local_condition == "npy" or (params.has_frames and options.features_dir):
        return with_frame_files(corpus, options, held_out=flag == "--validation_dir")
    return corpus


def _remark_on_speakers(known: Speakers, speakers: Speakers, are_numbered: bool) -> None:
    if known.ids and speakers.ids != known.ids:
        added = [printable(label) for label in speakers.ids if label not in known.ids]
        log.info(f"New speakers: {listing(added)}. The known ones keep their ids.")
    if known.cardinality and not known.ids and not are_numbered:
        log.warning(
            f"the checkpoint has no labels for its {known.cardinality} speakers, so these get new "
            "rows. To train its own, put its run.json beside it, or use names like p225_001."
        )
    if len(speakers.ids) == 1:
        log.warning(
            f"every recording has the one label {printable(next(iter(speakers.ids)))}, so there "
            "are no speakers to tell apart. Give each a folder, or use --labels or "
            "--speaker_pattern."
        )


def _warn_of_lost_speakers(labels: Sequence[str], training_labels: Sequence[str]) -> None:
    lost = [printable(label) for label in sorted(set(labels) - set(training_labels))]
    if lost:
        log.warning(
            f"--validation_split holds out every file of {listing(lost)}. --validation_by time "
            "keeps each speaker in training."
        )


def _with_speakers(corpus: Corpus, labels: Sequence[str | None], speakers: Speakers) -> Corpus:
    recordings = []
    strangers = []
    for recording, label in zip(corpus.recordings, labels):
        row = None if label is None else speakers.row_of_recorded(label)
        if row is None:
            strangers.append(recording)
        else:
            recordings.append(recording._replace(speaker=row))
    names = listing([printable(stranger.name) for stranger in strangers])
    if not recordings:
        raise InputError(
            f"no held-out recording ({names}) is by a speaker of the training set: "
            f"{speakers.describe()}. Label them the same way, or hold out other audio, such as "
            "the end of each file with --validation_by time."
        )
    if strangers:
        log.warning(f"not scoring {names}: the speaker is not in the training set.")
    return replace(corpus, recordings=recordings, unlabelled=strangers)
