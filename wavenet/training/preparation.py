"""Everything that is settled before a graph is built, so that bad input fails quickly.

A run begins in one of three ways: afresh, from its own checkpoint, or from another model's weights.
"""

from __future__ import annotations

import logging
import os
from dataclasses import asdict, dataclass, replace
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

from wavenet.config.architecture import Architecture, constant_channels
from wavenet.config.layering import DEMO_PRESET, OptionLayers, refuse_mistyped_options
from wavenet.config.options import AUTO, BY_TIME, TrainOptions
from wavenet.config.params import ModelParams
from wavenet.config.params_file import (
    ChosenParams,
    GivenParams,
    apply_flags,
    choose_params,
    read_params,
    with_language,
    with_sample_rate,
)
from wavenet.config.recipes import FAST, MAX_GPU_EPOCHS, FastRecipe
from wavenet.config.settings import check_options
from wavenet.config.speakers import Speakers
from wavenet.data.dataset import Dataset, Learning, Start, load_dataset, why_nothing_is_held_out
from wavenet.data.demo import demo_corpus
from wavenet.data.frame_files import refuse_doubtful_frames
from wavenet.data.identity import CorpusSummary, Spans
from wavenet.data.schedule import Schedule
from wavenet.data.splitting import split_method
from wavenet.data.statistics import restandardised, some_frames, target_statistics
from wavenet.errors import InputError, count
from wavenet.features.frame_arrays import warn_if_unusual
from wavenet.runs.directory import RECORD_FILE, RunDirectory, RunRecord, checkpoint_step
from wavenet.runs.stored_model import StoredModel, read_model
from wavenet.runs.vocoder import choose_vocoder
from wavenet.system.arrays import ceil_div
from wavenet.tasks import task_for

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PreparedRun:
    directory: RunDirectory
    record: RunRecord
    options: TrainOptions
    layers: OptionLayers  # Where the options came from.
    chosen: ChosenParams
    architecture: Architecture
    dataset: Dataset
    heard: Spans  # By the weights that it starts from.
    statistics: Mapping[str, np.ndarray]  # Of a new model's targets.
    vocoder: Mapping[str, np.ndarray]  # The tensors that each checkpoint holds of it, if any.
    front_end: Mapping[str, np.ndarray]  # Likewise, in a model that says text.
    start_from: StoredModel | None  # Resumed past step 0; at step 0, only its weights count.
    first_step: int
    is_dry: bool = False

    @property
    def needs_timing(self) -> bool:
        """Whether there is a `time_budget` that has not chosen `num_steps` yet."""
        return self.layers.has_new_budget(self.options)

    def with_options(self, **changes: Any) -> PreparedRun:
        options = replace(self.options, **changes)
        return replace(self, options=options, record=replace(self.record, options=asdict(options)))

    def for_devices(self, on_gpu: bool, workers: int = 1) -> PreparedRun:
        """Take the recipe's values for this kind of device, and print any changes."""
        options = self.layers.resolve(on_gpu)
        if self.first_step:
            options = replace(options, num_steps=self.options.num_steps)
        elif on_gpu and self.layers.has_default_steps:
            epoch = Schedule(self.dataset.training, options.sample_size, seed=0).epoch_length
            chunks_per_step = options.batch_size * options.num_towers * workers
            max_steps = ceil_div(MAX_GPU_EPOCHS * epoch, chunks_per_step)
            options = replace(options, num_steps=min(options.num_steps, max_steps))
        self.layers.print_changes(options)
        return self.with_options(**{name: getattr(options, name) for name in FastRecipe._fields})


class FinishedRun(NamedTuple):
    """A run with nothing left to do."""

    steps: int
    options: TrainOptions
    is_overfitted: bool = False


class FromChief(NamedTuple):
    stored_options: Mapping[str, Any]
    heard: Spans
    front_end: Mapping[str, np.ndarray]


def prepare_run(
    directory: RunDirectory,
    flags: Mapping[str, Any],
    params: GivenParams | None,
    sample_rate: int | None = None,
    from_chief: FromChief | None = None,
) -> PreparedRun | FinishedRun:
    """Settle a run from the `flags` that were typed. This writes nothing to `directory`.

    A worker that cannot see the run gets what it needs of that `from_chief`.
    """
    earlier = directory.read_record()
    source = str(directory.path / RECORD_FILE)
    own = check_options(TrainOptions, earlier.options, source) if earlier else {}
    heard: Spans | None
    stored, heard, front_end = from_chief or (own, {}, {})
    wanted = {**stored, **flags, "sample_rate": sample_rate}
    is_resume = bool(directory.steps(partial=True))

    # The parameters, and any weights to start from.
    given = None if params is None else apply_flags(read_params(params, not is_resume), wanted)
    model = None
    if is_resume or wanted.get("restore_from"):
        if given and not is_resume:
            refuse_mistyped_options(given)
        model = _read_trainable(directory if is_resume else None, given, wanted)
    chosen = model.chosen if model else _new_params(directory, earlier, given, wanted)
    chosen = with_language(chosen, wanted.get("language"))
    if is_resume and model and chosen.params.language != model.params.language:
        raise InputError(
            f"--language {chosen.params.language} contradicts this run's, {model.params.language}. "
            "Leave it out, or start a new run from this one with --restore_from."
        )
    first_step = checkpoint_step(model.path) + 1 if model and is_resume else 0

    # The options.
    has_new_params = earlier is not None and chosen.params != replace(
        earlier.params, language=chosen.params.language
    )
    layers = OptionLayers(chosen, stored, flags, bool(model and model.is_classic), has_new_params)
    options = layers.resolve()
    if is_resume and not layers.is_chosen("num_steps"):  # The recipe's may have passed already.
        options = replace(options, num_steps=TrainOptions.num_steps)
    if first_step >= options.num_steps and not layers.has_new_budget(options):
        return FinishedRun(first_step, options)
    if model is not None:
        options = _fit_to_model(options, model, wanted)
    _refuse_misfits(options, chosen.params, model)
    given_vocoder = flags.get("vocoder") if is_resume else options.vocoder
    vocoder = {} if from_chief else choose_vocoder(chosen.params, given_vocoder, model)

    # The audio.
    heard = model.trained_on() if model else heard
    by_default = options.recipe == FAST and not (stored or is_resume) and heard is not None
    by_default = by_default and not (layers.is_chosen("validation_split") or options.validation_dir)
    learning = Learning.NEW_SPEAKERS if options.new_speakers_only else Learning.ALL
    has_language = (
        bool(wanted.get("language") or (earlier and not given)) or "language" in chosen.keys
    )
    start = Start(
        model.front_end if model else front_end,
        learning,
        is_resume or bool(from_chief),
        has_language,
    )
    dataset, options = _load_audio(options, chosen.params, model, start, heard, by_default)
    chosen = replace(chosen, params=dataset.training.params)  # With the language that was found.
    if dataset.validation is None:
        _explain_no_held_out_audio(options, flags, stored, heard, by_default)
    if model is not None and heard is None:
        _doubt_the_held_out_audio(dataset, options, model, stored if is_resume else None)
    if not is_resume:
        refuse_doubtful_frames(dataset.training)
    rows = dataset.speakers.cardinality if dataset.speakers else None
    architecture = Architecture(chosen.params, options.gc_channels, rows)
    architecture.require_sane_size()

    # What the weights must know of that audio.
    statistics = {} if model else target_statistics(dataset.training)
    if model is not None and not is_resume:
        weights = restandardised(model.weights, dataset.training, not options.new_speakers_only)
        model = replace(model, tensors=weights, averaged=False)
    if model is not None and chosen.params.takes_frames:
        frames = some_frames(dataset.training)
        warn_if_unusual(frames, chosen.params, model.weights, os.fspath(options.data_dir))
    trained_rows: tuple[int, ...] = ()
    if model is not None and options.new_speakers_only:
        trained_rows = _new_rows(model, dataset, earlier.new_rows if earlier and is_resume else ())
        dataset = _only_of_speakers(dataset, trained_rows)

    record = RunRecord(
        chosen.params,
        asdict(options),
        dataset.speakers,
        new_rows=trained_rows,
        training_data=CorpusSummary.of(dataset.training),
        held_out_data=CorpusSummary.of(dataset.validation) if dataset.validation else None,
        constant_channels=constant_channels(model.weights if model else statistics),
    )
    if is_resume:
        record = _carried_over(record, earlier, first_step - 1, directory)
        was_ended = earlier is not None and earlier.is_overfitted and options.stop_overfitting
        if was_ended and record.same_data_since < first_step:
            return FinishedRun(first_step, options, is_overfitted=True)
    return PreparedRun(
        directory=directory,
        record=record,
        options=options,
        layers=layers,
        chosen=chosen,
        architecture=architecture,
        dataset=dataset,
        heard=heard or {},
        statistics=statistics,
        vocoder=vocoder,
        front_end=dataset.front_end,
        start_from=model,
        first_step=first_step,
    )


def _new_params(
    directory: RunDirectory,
    earlier: RunRecord | None,
    given: ChosenParams | None,
    wanted: Mapping[str, Any],
) -> ChosenParams:
    """Choose a new model's parameters. Until its first checkpoint, a run may be given others."""
    if given is None and earlier is None and wanted.get("demo"):
        given = read_params(DEMO_PRESET)
    chosen = given or choose_params(None, directory.stored_params(earlier), directory.path, True)
    refuse_mistyped_options(chosen)
    return with_sample_rate(chosen, wanted["sample_rate"])


def _read_trainable(
    resumed: RunDirectory | None, given: ChosenParams | None, wanted: Mapping[str, Any]
) -> StoredModel:
    """Read the run that is `resumed`, or else the model of `--restore_from`."""
    source = resumed.path if resumed else wanted["restore_from"]
    model = read_model(source, given, averaged=not resumed, newest=bool(resumed))
    if wanted["sample_rate"] not in (None, model.params.sample_rate):
        raise InputError(
            f"--sample_rate {wanted['sample_rate']} contradicts {model.chosen.source}, which has "
            f"{model.params.sample_rate} Hz. Leave it out, or start afresh."
        )
    channels = model.architecture.gc_channels
    if wanted.get("gc_channels") not in (None, channels) and (channels or resumed):
        trained = f"with {channels}" if channels else "without speakers"
        fix = "start afresh" if channels else "start a new run from it with --restore_from"
        raise InputError(
            f"--gc_channels {wanted['gc_channels']} would change the shape of {model.path}, which "
            f"was trained {trained}. Leave it out, or {fix}."
        )
    if channels and model.speakers is None:
        raise InputError(
            f"{model.path} is conditioned on dense vectors, which a corpus does not supply. "
            "Train it from Python, with WaveNetModel.loss."
        )
    return model


def _fit_to_model(
    options: TrainOptions, model: StoredModel, wanted: Mapping[str, Any]
) -> TrainOptions:
    channels = model.architecture.gc_channels or wanted.get("gc_channels")
    if options.new_speakers_only and options.validation_by == AUTO:
        # Whole files might all be those of the old voices.
        options = replace(options, validation_by=BY_TIME)
    return model.with_label_columns(replace(options, gc_channels=channels))


def _refuse_misfits(options: TrainOptions, params: ModelParams, model: StoredModel | None) -> None:
    if options.new_speakers_only and model is None:
        raise InputError("--new_speakers_only adds to a trained model. Give one as --restore_from.")
    for name in ("labels", "label_columns", "speaker_pattern"):
        lists_the_clips = options.listed_only and name != "speaker_pattern"
        if getattr(options, name) and not options.gc_channels and not lists_the_clips:
            raise InputError(
                f"--{name} needs a model with speakers. Add --gc_channels, such as 16."
            )
    if options.short_context_steps and params.has_frames:
        raise InputError(
            "--short_context_steps needs a model without frames, whose silence is constant. "
            "Leave it out."
        )
    if options.input_noise and not task_for(params).corpus_type.takes_input_noise:
        raise InputError('--input_noise needs a model with "target": "npy" or "mel". Leave it out.')
    Architecture(params, options.gc_channels).require_sane_size()


def _load_audio(
    options: TrainOptions,
    params: ModelParams,
    model: StoredModel | None,
    start: Start,
    heard: Spans | None,
    split_by_default: bool,
) -> tuple[Dataset, TrainOptions]:
    """Return the dataset, and the options with what it has settled, which a resume must keep."""
    data_dir = (
        demo_corpus(options.cache_dir, options.data_dir) if options.demo else options.data_dir
    )
    earlier_share = model.history().options.get("validation_split") if model else None
    if options.new_speakers_only or not isinstance(earlier_share, float):
        earlier_share = 0.0
    dataset = load_dataset(
        task_for(params).loader(start),
        replace(options, data_dir=data_dir),
        params,
        known=(model and model.speakers) or (Speakers() if options.gc_channels else None),
        heard=heard,
        split_by_default=split_by_default,
        earlier_share=earlier_share,
    )
    if dataset.validation is not None and not options.validation_dir:
        options = replace(options, validation_by=split_method(dataset.validation))
    share = dataset.validation_split
    return dataset, replace(options, data_dir=os.path.abspath(data_dir), validation_split=share)


def _explain_no_held_out_audio(
    options: TrainOptions,
    flags: Mapping[str, Any],
    stored: Mapping[str, Any],
    heard: Spans | None,
    by_default: bool,
) -> None:
    """Refuse flags that newly ask for held-out audio, where none is left."""
    why = why_nothing_is_held_out(options, bool(heard))
    for name in ("validation_dir", "validation_split"):
        if flags.get(name) and flags[name] != stored.get(name):
            raise InputError(f"{why} Or give --validation_split 0, to hold nothing out.")
    if options.validation_dir or options.validation_split or by_default:
        log.info(f"Nothing is held out: {why}")


def _doubt_the_held_out_audio(
    dataset: Dataset, options: TrainOptions, model: StoredModel, resumed: Mapping[str, Any] | None
) -> None:
    """Refuse to split what seems to be the audio of weights that do not list theirs.

    `resumed` has the stored options, if the run is the model's own.
    """
    unknown = f"{model.path} does not say which audio it was trained on"
    training, held_out = dataset.training, dataset.validation
    if held_out is None:
        if options.recipe == FAST and resumed is None:
            log.info(f"Nothing is held out by default, as {unknown}.")
        return
    if resumed is not None:
        is_its_own = options.validation_split != resumed.get("validation_split")
    else:
        history = model.history()
        known = [each for each in (history.training_data, history.held_out_data) if each]
        is_its_own = any(each.folder == training.root.absolute().name for each in known[:1]) or (
            sum(each.samples for each in known) == training.samples + held_out.samples
        )
    if is_its_own and not options.validation_dir:
        raise InputError(
            f"{unknown}, and that may be any part of --data_dir. Give other audio as "
            "--validation_dir, or use --validation_split 0."
        )
    log.info(f"{unknown}. The held-out loss takes that to be other audio than this.")


def _new_rows(model: StoredModel, dataset: Dataset, earlier: Sequence[int]) -> tuple[int, ...]:
    """Return the rows of the speakers whom `model` lacks, with a resumed run's `earlier` ones."""
    if model.speakers is None:
        raise InputError(
            f"--new_speakers_only needs a model with speakers, and {model.path} has none. "
            "Leave it out."
        )
    known = set(model.speakers.ids.values()).union(range(model.speakers.unlabelled_rows))
    heard = {recording.speaker for recording in dataset.training.recordings}
    rows = heard - known.difference(earlier)
    if not rows:
        raise InputError(
            f"--new_speakers_only finds no new speaker in {dataset.training.root}: {model.path} "
            "has a row for each. Give the new voice a label of its own, or leave the flag out."
        )
    return tuple(sorted(rows))


def _only_of_speakers(dataset: Dataset, rows: Sequence[int]) -> Dataset:
    """Drop other speakers' audio, which could teach these rows nothing."""
    training = dataset.training.only_speakers(rows)
    left_out = len(dataset.training.recordings) - len(training.recordings)
    if left_out:
        log.info(f"Leaving out {count(left_out, 'file')} of known speakers.")
    validation = dataset.validation and dataset.validation.only_speakers(rows)
    if validation is not None and not validation.recordings:
        raise InputError(
            "none of the held-out audio is by a new speaker, so its loss could not change. Hold "
            "out some of theirs, such as with --validation_split and --validation_by time."
        )
    return replace(dataset, training=training, validation=validation)


def _carried_over(
    record: RunRecord, stored: RunRecord | None, resumed_step: int, directory: RunDirectory
) -> RunRecord:
    """Add what still holds of the `stored` record. Without one, the checkpoints are classic."""
    if stored is None:
        return replace(record, inherited_until=resumed_step)
    sound_steps = [step for step in directory.steps() if step <= resumed_step]
    same_pieces = all(
        stored.options.get(name) == record.options[name] for name in ("piece_size", "num_towers")
    )
    same_data = all(
        old is None or (new is not None and old.is_same_as(new))
        for old, new in (
            (stored.training_data, record.training_data),
            (stored.held_out_data, record.held_out_data),
        )
    )
    return replace(
        record,
        same_data_since=stored.same_data_since if same_data else resumed_step + 1,
        pieces=stored.pieces if same_pieces else None,
        best=stored.best if stored.best and stored.best.step in sound_steps else None,
        inherited_until=min(stored.inherited_until, resumed_step),
    )
