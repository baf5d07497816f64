"""What training sees: a labelled training corpus, and perhaps a held-out one."""

from __future__ import annotations

import logging
from collections import Counter
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

import numpy as np

from wavenet.config.options import BY_TIME, CorpusOptions, DataOptions
from wavenet.config.params import ModelParams
from wavenet.config.settings import PathLike
from wavenet.config.speakers import Speakers
from wavenet.data.corpus import Corpus
from wavenet.data.frame_files import describe_doubtful_frames, require_own_frames, with_frame_files
from wavenet.data.identity import Spans
from wavenet.data.labels import Labeller, Labels
from wavenet.data.scan import count_below, describe_passed_over
from wavenet.data.splitting import apart, split, split_method, usual_share
from wavenet.errors import InputError, count, listing, printable
from wavenet.features.frames import require_resolved_bands
from wavenet.system.cores import one_blas_thread

log = logging.getLogger(__name__)


_MAX_NAMED = 10


class Learning(Enum):
    """What a stored model may take from a dataset."""

    ALL = auto()
    NEW_SPEAKERS = auto()
    NOTHING = auto()


class Start(NamedTuple):
    """What a model brings to a dataset. The default is a new model."""

    front_end: Mapping[str, np.ndarray] = {}  # Its tensors, if it says text.
    learning: Learning = Learning.ALL
    is_resumed: bool = False
    has_language: bool = False  # The one in its parameters was chosen, and is no mere default.


@dataclass(frozen=True)
class Dataset:
    training: Corpus
    validation: Corpus | None
    speakers: Speakers | None
    validation_split: float = 0.0  # As it was given, or chosen by default.
    front_end: Mapping[str, np.ndarray] = field(default_factory=dict)  # That goes with its texts.

    @property
    def files(self) -> list[str]:
        return self.training.files + (self.validation.files if self.validation else [])


class Loader:
    """Loads one kind of corpus. A subclass may study it, before and after it is split."""

    def __init__(self, corpus_type: type[Corpus]) -> None:
        self.corpus_type = corpus_type

    def usable_part(self, corpus: Corpus) -> Corpus:
        """Leave out what cannot be learnt from. The corpus for training comes first."""
        return corpus

    def finish(self, dataset: Dataset) -> Dataset:
        """Make a dataset's examples readable."""
        return dataset


@one_blas_thread()
def load_dataset(
    loader: Loader,
    options: DataOptions,
    params: ModelParams,
    known: Speakers | None,
    wants_speakers: bool = True,
    seen: Spans | None = None,
    split_by_default: bool = False,
    earlier_share: float = 0.0,
) -> Dataset:
    """Load and split a corpus, and label it if there is a `known` table, even an empty one.

    Without `wants_speakers`, the labels are only for show: they choose no split, finding just one
    is no surprise, and the held-out audio needs none. Audio that the weights have `seen` is never
    held out. With `split_by_default`, the corpus chooses the share, which includes the
    `earlier_share` that was held out of the seen audio.
    """
    if options.features_dir and not params.takes_frames:
        raise InputError(
            '--features_dir needs a vocoder, such as anyvoice, or "local_condition": "npy" in the '
            "parameter file."
        )
    seen = seen or {}
    training = load_corpus(loader, options, params)
    validation = None
    if options.validation_dir:
        validation = load_corpus(loader, options, training.params, options.validation_dir)
        require_own_frames(training, validation)
        training, validation = apart(training, validation, seen)
    elif split_by_default:
        options = replace(options, validation_split=usual_share(training, seen, earlier_share))

    labeller = None if known is None else Labeller(options, known, wants_speakers)
    labels = Labels([]) if labeller is None else labeller.label_training(training)
    label_of = {each.name: label for each, label in zip(training.recordings, labels.each)}
    if options.validation_split and not options.validation_dir:
        training, validation = split(training, options, label_of if wants_speakers else {}, seen)
        if validation is not None:
            training, validation = apart(training, validation, seen)
    if known is None or labeller is None:
        return loader.finish(Dataset(training, validation, None, options.validation_split))

    training_labels = [label_of[each.name] for each in training.recordings]
    speakers = known.extended(training_labels, labels.are_numbered)
    if wants_speakers:
        _remark_on_speakers(known, speakers, labels.are_numbered)
    if validation is not None and wants_speakers:
        if options.validation_dir:
            held_out_labels = labeller.label_held_out(validation, speakers)
        else:
            held_out_labels = [label_of[each.name] for each in validation.recordings]
        validation = _with_speakers(validation, held_out_labels, speakers)
    training = _with_speakers(training, training_labels, speakers)
    return loader.finish(Dataset(training, validation, speakers, options.validation_split))


def why_nothing_is_held_out(options: DataOptions, has_trained: bool) -> str:
    """Return the cause and the fix, where these options ask for held-out audio and give none."""
    if has_trained:
        folder = options.validation_dir or options.data_dir
        return (
            f"these weights have been trained on all of {folder} that could be held out. Add "
            "new recordings, or give others as --validation_dir."
        )
    return f"--validation_split {options.validation_split:g} holds out no sample at all. Raise it."


def label_held_out(corpus: Corpus, options: CorpusOptions, speakers: Speakers | None) -> Corpus:
    """Label a corpus for scoring a model that knows these speakers."""
    if speakers is None:
        return corpus
    labels = Labeller(options, speakers).label_held_out(corpus, speakers)
    return _with_speakers(corpus, labels, speakers)


@one_blas_thread()
def load_corpus(
    loader: Loader,
    options: CorpusOptions,
    params: ModelParams,
    validation_dir: PathLike | None = None,
) -> Corpus:
    """Load `validation_dir`, or else `data_dir`, with the file of each recording's conditions."""
    if params.local_condition == "mel" or params.predicts_mels:
        require_resolved_bands(params)
    if options.mel_format not in (None, params.mel_format) and not options.features_dir:
        raise InputError(
            f"--mel_format {options.mel_format} is not this model's format. Give the folder of "
            "such mels as --features_dir, or leave the flag out to compute the model's own."
        )
    for name in ("transcripts", "lexicon"):
        if getattr(options, name) and not params.says_text:
            raise InputError(f"--{name} needs a model that says text. Try --wavenet_params tts.")
    flag = "--validation_dir" if validation_dir else "--data_dir"
    root = Path(validation_dir or options.data_dir)
    corpus = loader.usable_part(loader.corpus_type.load(root, flag, options, params))
    if params.local_condition == "npy" or (params.takes_frames and options.features_dir):
        return with_frame_files(corpus, options, held_out=bool(validation_dir))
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


def _with_speakers(corpus: Corpus, labels: Sequence[str | None], speakers: Speakers) -> Corpus:
    recordings = []
    strangers = []
    for recording, label in zip(corpus.recordings, labels):
        row = None if label is None else speakers.lookup_recorded(label)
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


def summary_lines(dataset: Dataset) -> list[str]:
    lines = [f"Corpus {dataset.training.root}: {dataset.training.describe()}"]
    lines += dataset.training.describe_sources()
    corpora = [dataset.training]
    if dataset.validation is not None:
        part = "the ends of " if split_method(dataset.validation) == BY_TIME else ""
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
    """Return a line for each reason to skip files."""
    by_reason: dict[str, list[str]] = {}
    for file in (file for corpus in corpora if corpus for file in corpus.skipped):
        by_reason.setdefault(file.reason, []).append(printable(file.name))
    return [
        f"skipped {listing(names, _MAX_NAMED)}: {reason}"
        + " (`wavenet inspect --json` names them all)" * (len(names) > _MAX_NAMED)
        for reason, names in by_reason.items()
    ]


def caveat_lines(*corpora: Corpus | None) -> list[str]:
    """Return lines about files that are used, but may not be what the user expects."""
    recordings = [recording for corpus in corpora if corpus for recording in corpus.recordings]
    lines = [line for corpus in corpora if corpus for line in corpus.caveats()]
    lines += [f"{printable(each.name)}: {each.warning}." for each in recordings if each.warning]
    lines += filter(None, (describe_doubtful_frames(corpus) for corpus in corpora if corpus))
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
        for line in lines[:_MAX_NAMED]:
            log.warning(line)
        if len(lines) > _MAX_NAMED:
            log.warning(f"and {len(lines) - _MAX_NAMED:,} more: see `wavenet inspect`.")
