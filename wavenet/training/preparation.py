"""Everything that is settled before a graph is built, so that bad input fails quickly.

A run begins in one of three ways: afresh, from its own checkpoint, or from another model's weights.
"""

from __future__ import annotations

import logging
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Mapping, NamedTuple

import numpy as np

from wavenet.config.architecture import Architecture, constant_channels
from wavenet.config.mel_formats import MEL_FORMATS
from wavenet.config.params_file import (
    ChosenParams,
    GivenParams,
    choose_params,
    read_params,
    with_mel_format,
    with_sample_rate,
)
from wavenet.config.recipes import FAST, MAX_GPU_EPOCHS, fast_recipe
from wavenet.config.speakers import Speakers
from wavenet.data.dataset import Dataset, load_dataset, why_nothing_is_held_out
from wavenet.data.demo import demo_corpus
from wavenet.data.frame_files import refuse_doubtful_frames
from wavenet.data.identity import CorpusSummary, Spans
from wavenet.data.kinds import examples_of
from wavenet.data.options import AUTO, BY_TIME
from wavenet.data.schedule import Schedule
from wavenet.data.splitting import method_of
from wavenet.data.statistics import restandardised, some_frames
from wavenet.errors import InputError
from wavenet.features.frame_arrays import warn_if_unusual
from wavenet.runs.directory import RECORD_FILE, RunDirectory, RunRecord, step_of
from wavenet.runs.stored_model import StoredModel, read_model
from wavenet.system.arrays import ceil_div
from wavenet.training.new_speakers import new_rows, only_of_speakers
from wavenet.training.option_sources import (
    DEMO_PRESET,
    MergedOptions,
    checked_file_defaults,
    checked_options,
    for_new_params,
    merge_options,
    print_changes,
    refuse_near_misses,
)
from wavenet.training.options import TrainOptions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PreparedRun:
    directory: RunDirectory
    record: RunRecord
    options: TrainOptions
    architecture: Architecture
    params_source: str
    params_file: Path | None
    dataset: Dataset
    merged: MergedOptions  # Where the options came from.
    heard: Spans  # By the weights that it starts from.
    first_step: int = 0
    start_from: StoredModel | None = None  # Resumed past step 0; at step 0, only its weights count.
    left_to_the_recipe: frozenset[str] = frozenset()
    needs_timing: bool = False
    is_dry: bool = False
    statistics: Mapping[str, np.ndarray] = field(default_factory=dict)  # Of a new model's targets.

    def with_options(self, **changes: Any) -> PreparedRun:
        options = replace(self.options, **changes)
        return replace(self, options=options, record=replace(self.record, options=asdict(options)))

    def with_recipe(self, on_gpu: bool, workers: int = 1) -> PreparedRun:
        """With the fast recipe's values for the options that nothing else has set."""
        recipe = fast_recipe(self.architecture, on_gpu)
        values = {name: getattr(recipe, name) for name in sorted(self.left_to_the_recipe)}
        print_changes(self.merged.stored, values)
        options = replace(self.options, **values)
        if on_gpu and self.merged.has_default_steps and not self.first_step:
            epoch = Schedule(self.dataset.training, options.sample_size, seed=0).epoch_length
            chunks_a_step = options.batch_size * options.num_towers * workers
            most_steps = ceil_div(MAX_GPU_EPOCHS * epoch, chunks_a_step)
            values["num_steps"] = min(options.num_steps, most_steps)
        return self.with_options(**values)


class FinishedRun(NamedTuple):
    """A run with nothing left to do."""

    steps: int
    options: TrainOptions
    is_overfitted: bool = False


class ChiefsRun(NamedTuple):
    """What a worker needs of a stored run that only the chief can see."""

    options: Mapping[str, Any]
    heard: Spans


@dataclass(frozen=True)
class _Request:
    directory: RunDirectory
    given: Mapping[str, Any]  # Only the options that were typed.
    params: GivenParams | ChosenParams | None
    sample_rate: int | None
    record: RunRecord | None
    stored: Mapping[str, Any]  # The record's options, checked. Empty without one.
    heard: Spans | None = None  # By the weights to start from.
    earlier_share: float = 0.0  # What their run held out.

    @property
    def is_resume(self) -> bool:
        return bool(self.directory.steps(partial=True))

    def wanted(self, name: str) -> Any:
        return self.given.get(name, self.stored.get(name))


def prepare_run(
    directory: RunDirectory,
    given: Mapping[str, Any],
    params: GivenParams | None,
    sample_rate: int | None = None,
    chiefs: ChiefsRun | None = None,
) -> PreparedRun | FinishedRun:
    """Writes nothing to `directory`."""
    record = directory.read_record()
    stored = checked_options(record.options, str(directory.path / RECORD_FILE)) if record else {}
    request = _Request(directory, given, params, sample_rate, record, stored)
    if chiefs is not None:
        request = replace(request, stored=chiefs.options, heard=chiefs.heard)
    request = _with_adjusted_params(request)
    if request.is_resume:
        return _prepare_resume(request)
    run = (_prepare_fine_tuning if request.wanted("restore_from") else _prepare_fresh_run)(request)
    refuse_doubtful_frames(run.dataset.training)
    return run


def _with_adjusted_params(request: _Request) -> _Request:
    """Flags change the given parameters before those are compared with any stored ones."""
    if request.params is None:
        return request
    chosen = read_params(request.params)
    mel_format = request.wanted("mel_format")
    if mel_format in MEL_FORMATS and not request.wanted("features_dir"):
        # With no mels to read, it says which a new vocoder computes.
        chosen = with_mel_format(chosen, mel_format)
    return replace(request, params=with_sample_rate(chosen, request.sample_rate))


def _prepare_fresh_run(request: _Request) -> PreparedRun:
    # Until its first checkpoint, a run may still be given other parameters.
    if request.params is not None:
        chosen = choose_params(request.params)
    elif request.record is None and request.wanted("demo"):
        chosen = choose_params(DEMO_PRESET)
    else:
        earlier = request.directory.stored_params(request.record)
        chosen = choose_params(None, earlier, request.directory.path)
    chosen = with_sample_rate(chosen, request.sample_rate)
    refuse_near_misses(chosen)
    merged = _options(request, chosen)
    if merged.options.new_speakers_only:
        raise InputError("--new_speakers_only adds to a trained model. Give one as --restore_from.")
    known = Speakers() if merged.options.gc_channels else None
    run = _with_data(request, chosen, merged, known)
    statistics = examples_of(chosen.params).statistics(run.dataset.training)
    record = replace(run.record, constant_channels=constant_channels(statistics))
    return replace(run, statistics=statistics, record=record)


def _prepare_fine_tuning(request: _Request) -> PreparedRun:
    if isinstance(request.params, ChosenParams):
        refuse_near_misses(request.params)
    model = _read_trainable(request.wanted("restore_from"), request)
    merged = _options(request, _params_of(model), model.is_classic)
    return _starting_from(model, request, merged)


def _prepare_resume(request: _Request) -> PreparedRun | FinishedRun:
    model = _read_trainable(request.directory.path, request)
    last_step = step_of(model.path)
    merged = _options(request, _params_of(model), model.is_classic)
    merged = merged._replace(splits_by_default=False)
    if last_step + 1 >= merged.options.num_steps and not merged.needs_timing:
        return FinishedRun(last_step + 1, merged.options)
    run = _starting_from(model, request, merged)
    # Any step that the recipe chose might have passed already.
    run = replace(run, left_to_the_recipe=run.left_to_the_recipe - {"num_steps"})
    record = _carried_over(run.record, request.record, last_step, request.directory)
    was_ended = request.record is not None and request.record.is_overfitted
    if was_ended and run.options.stop_overfitting and record.same_data_since <= last_step:
        return FinishedRun(last_step + 1, run.options, is_overfitted=True)
    return replace(run, record=record, first_step=last_step + 1)


def _params_of(model: StoredModel) -> ChosenParams:
    return ChosenParams(model.architecture.params, model.params_source, model.params_file)


def _options(
    request: _Request, chosen: ChosenParams, has_classic_weights: bool = False
) -> MergedOptions:
    file_defaults = checked_file_defaults(chosen.params.training, chosen.source)
    stored = request.stored
    if request.record is not None and request.record.params != chosen.params:
        stored = for_new_params(stored, request.given, file_defaults)
    return merge_options(request.given, stored, file_defaults, chosen.params, has_classic_weights)


def _starting_from(model: StoredModel, request: _Request, merged: MergedOptions) -> PreparedRun:
    channels = model.architecture.gc_channels or request.wanted("gc_channels")
    options = replace(merged.options, gc_channels=channels)
    known = model.speakers or (Speakers() if channels else None)
    if options.new_speakers_only and options.validation_by == AUTO:
        # Whole files might all be those of the old voices.
        options = replace(options, validation_by=BY_TIME)
    heard = model.trained_on()
    by_default = merged.splits_by_default and heard is not None
    merged = merged._replace(options=options, splits_by_default=by_default)
    earlier_share = model.history().options.get("validation_split")
    if options.new_speakers_only or not isinstance(earlier_share, float):
        earlier_share = 0.0
    request = replace(request, heard=heard, earlier_share=earlier_share)
    run = _with_data(request, _params_of(model), merged, known)
    if heard is None:
        _doubt_the_held_out_audio(run, model, request)
    params = model.architecture.params
    if not request.is_resume:
        weights = restandardised(model.weights, run.dataset.training, not options.new_speakers_only)
        model = replace(model, tensors=weights, averaged=False)
    if params.has_frames:
        frames = some_frames(run.dataset.training)
        warn_if_unusual(frames, params, model.weights, os.fspath(run.options.data_dir))
    record = replace(run.record, constant_channels=constant_channels(model.weights))
    run = replace(run, start_from=model, record=record)
    return _for_new_speakers(run, model, request) if options.new_speakers_only else run


def _doubt_the_held_out_audio(run: PreparedRun, model: StoredModel, request: _Request) -> None:
    """For weights that do not list their audio. Refuses to split what seems to be their own."""
    unknown = f"{model.path} does not say which audio it was trained on"
    training, held_out = run.dataset.training, run.dataset.validation
    if held_out is None:
        if run.options.recipe == FAST and not request.is_resume:
            log.info(f"Nothing is held out by default, as {unknown}.")
        return
    if request.is_resume:
        is_its_own = run.options.validation_split != request.stored.get("validation_split")
    else:
        history = model.history()
        known = [each for each in (history.training_data, history.held_out_data) if each]
        is_its_own = any(each.folder == training.root.absolute().name for each in known[:1]) or (
            sum(each.samples for each in known) == training.samples + held_out.samples
        )
    if is_its_own and not run.options.validation_dir:
        raise InputError(
            f"{unknown}, and that may be any part of --data_dir. Give other audio as "
            "--validation_dir, or use --validation_split 0."
        )
    log.info(f"{unknown}. The held-out loss takes that to be other audio than this.")


def _for_new_speakers(run: PreparedRun, model: StoredModel, request: _Request) -> PreparedRun:
    is_resumed = request.record is not None and model.run == request.directory
    earlier = request.record.new_rows if request.record and is_resumed else ()
    rows = new_rows(model, run.dataset, earlier)
    dataset = only_of_speakers(run.dataset, rows)
    record = _summarising(dataset, replace(run.record, new_rows=rows))
    return replace(run, dataset=dataset, record=record)


def _summarising(dataset: Dataset, record: RunRecord) -> RunRecord:
    held_out = CorpusSummary.of(dataset.validation) if dataset.validation else None
    return replace(record, training_data=CorpusSummary.of(dataset.training), held_out_data=held_out)


def _with_data(
    request: _Request, chosen: ChosenParams, merged: MergedOptions, known: Speakers | None
) -> PreparedRun:
    options = merged.options
    heard = request.heard
    for name in ("labels", "label_columns", "speaker_pattern"):
        lists_the_clips = options.listed_only and name != "speaker_pattern"
        if getattr(options, name) and known is None and not lists_the_clips:
            raise InputError(
                f"--{name} needs a model with speakers. Add --gc_channels, such as 16."
            )
    if options.short_context_steps and chosen.params.has_frames:
        raise InputError(
            "--short_context_steps needs a model without frames, whose silence is constant. "
            "Leave it out."
        )
    if options.input_noise and not examples_of(chosen.params).input_noise:
        raise InputError('--input_noise needs a model with "target": "npy". Leave it out.')
    Architecture(chosen.params, options.gc_channels).require_sane_size()
    if options.demo:
        options = replace(options, data_dir=str(demo_corpus(options.cache_path)))
    by_default = merged.splits_by_default and not options.validation_dir
    dataset = load_dataset(
        options,
        chosen.params,
        known,
        heard=heard,
        split_by_default=by_default,
        earlier_share=request.earlier_share,
    )
    options = replace(options, validation_split=dataset.validation_split)
    if dataset.validation is None and (
        options.validation_dir or options.validation_split or by_default
    ):
        is_asked = any(
            getattr(options, name) not in (None, 0, request.stored.get(name))
            for name in request.given.keys() & {"validation_dir", "validation_split"}
        )
        why = why_nothing_is_held_out(options, bool(heard))
        if is_asked:
            raise InputError(f"{why} Or give --validation_split 0, to hold nothing out.")
        log.info(f"Nothing is held out: {why}")

    rows = dataset.speakers.cardinality if dataset.speakers else None
    architecture = Architecture(chosen.params, options.gc_channels, rows)
    architecture.require_sane_size()
    options = replace(options, data_dir=os.path.abspath(options.data_dir))
    if dataset.validation is not None and not options.validation_dir:
        # Once chosen, it must not change as the corpus grows.
        options = replace(options, validation_by=method_of(dataset.validation))
    record = _summarising(dataset, RunRecord(chosen.params, asdict(options), dataset.speakers))
    return PreparedRun(
        directory=request.directory,
        record=record,
        options=options,
        architecture=architecture,
        params_source=chosen.source,
        params_file=chosen.file,
        dataset=dataset,
        merged=merged,
        heard=heard or {},
        left_to_the_recipe=merged.left_to_the_recipe,
        needs_timing=merged.needs_timing,
    )


def _carried_over(
    record: RunRecord, stored: RunRecord | None, resumed_step: int, directory: RunDirectory
) -> RunRecord:
    """With what still holds of the `stored` record. Without one, the checkpoints are classic."""
    if stored is None:
        return replace(record, inherited_until=resumed_step)
    sound_steps = [step for step in directory.steps() if step <= resumed_step]
    same_pieces = all(
        stored.options.get(name) == record.options[name] for name in ("piece_size", "num_towers")
    )
    same_data = all(
        old is None or (new is not None and old.digest == new.digest)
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


def _read_trainable(source: str | Path, request: _Request) -> StoredModel:
    is_resumed = request.is_resume
    model = read_model(source, request.params, averaged=not is_resumed, newest=is_resumed)
    rate = model.architecture.params.sample_rate
    if request.sample_rate not in (None, rate):
        raise InputError(
            f"--sample_rate {request.sample_rate} contradicts {model.params_source}, which has "
            f"{rate} Hz. Leave it out, or start afresh."
        )
    channels = model.architecture.gc_channels
    wanted = request.wanted("gc_channels")
    if wanted not in (None, channels) and (channels or is_resumed):
        trained = f"with {channels}" if channels else "without speakers"
        fix = "start afresh" if channels else "start a new run from it with --restore_from"
        raise InputError(
            f"--gc_channels {wanted} would change the shape of {model.path}, which was "
            f"trained {trained}. Leave it out, or {fix}."
        )
    if channels and model.speakers is None:
        raise InputError(
            f"{model.path} is conditioned on dense vectors, which a corpus does not supply. "
            "Train it from Python, with WaveNetModel.loss."
        )
    return model
