"""Everything that is settled before a graph is built, so that bad input fails quickly.

A run begins in one of three ways: afresh, from its own checkpoint, or from another model's weights.
"""

from __future__ import annotations

import logging
import os
from dataclasses import dataclass, field, replace
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

from wavenet.config.architecture import Architecture, Variant, constant_channels
from wavenet.config.layering import DEMO_PRESET, OptionLayers, refuse_mistyped_options
from wavenet.config.options import AUTO, BY_TIME, MAX_STEPS, LaunchOptions, TrainOptions
from wavenet.config.params import ModelParams
from wavenet.config.params_file import (
    ChosenParams,
    apply_flags,
    choose_params,
    read_params,
    with_language,
    with_sample_rate,
)
from wavenet.config.recipes import FAST
from wavenet.config.settings import PathLike, check_options
from wavenet.config.speakers import Speakers
from wavenet.data.dataset import Dataset, Learning, Start, load_dataset, why_nothing_is_held_out
from wavenet.data.demo import demo_corpus
from wavenet.data.frame_files import refuse_doubtful_frames
from wavenet.data.identity import CorpusSummary, Spans
from wavenet.data.splitting import split_method
from wavenet.data.statistics import restandardised, some_frames, target_statistics
from wavenet.errors import InputError, count
from wavenet.features.frame_arrays import warn_if_unusual
from wavenet.generation.variants import require_place_for_weights, variant_for, with_network
from wavenet.runs.directory import RECORD_FILE, RunDirectory, RunRecord, checkpoint_step
from wavenet.runs.stored_model import StoredModel, read_model
from wavenet.runs.vocoder import choose_vocoder
from wavenet.tasks import task_for

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PreparedRun:
    directory: RunDirectory
    record: RunRecord  # Without its options. The checkpointer adds those that are in force.
    options: TrainOptions  # Those that the trainer starts with.
    layers: OptionLayers  # Where the options came from.
    chosen: ChosenParams
    architecture: Architecture
    dataset: Dataset
    seen: Spans  # The audio that the weights it starts from were trained on.
    vocoder: Mapping[str, np.ndarray]  # The tensors that each checkpoint holds of it, if any.
    first_step: int
    statistics: Mapping[str, np.ndarray] = field(default_factory=dict)  # Of a new model's targets.
    start_from: StoredModel | None = None  # At step 0, only its weights count.
    is_dry: bool = False
    max_steps: int = MAX_STEPS  # That a time budget may choose.

    @property
    def needs_timing(self) -> bool:
        """Whether there is a `time_budget` that has not chosen `num_steps` yet."""
        return self.layers.has_new_budget(self.options)


class FinishedRun(NamedTuple):
    """A run with nothing left to do."""

    steps: int
    options: TrainOptions
    is_overfitted: bool = False


class FromChief(NamedTuple):
    stored_options: Mapping[str, Any]
    seen: Spans
    front_end: Mapping[str, np.ndarray]


class _Request(NamedTuple):
    """What the user asks for, beside what the run directory already says."""

    directory: RunDirectory
    earlier: RunRecord | None
    stored: Mapping[str, Any]  # The options of `earlier`, or of the chief's run.
    flags: Mapping[str, Any]  # Only those that were typed.
    launch: LaunchOptions
    from_chief: FromChief | None

    @property
    def wanted(self) -> dict[str, Any]:
        return {**self.stored, **self.flags, "sample_rate": self.launch.sample_rate}

    def given_params(self, for_new_run: bool) -> ChosenParams | None:
        if self.launch.wavenet_params is None:
            return None
        given = apply_flags(read_params(self.launch.wavenet_params, for_new_run), self.wanted)
        if for_new_run:
            refuse_mistyped_options(given)
        return given

    def layers(self, chosen: ChosenParams, has_classic_weights: bool = False) -> OptionLayers:
        earlier, params = self.earlier, chosen.params
        is_new = earlier is not None and params != replace(earlier.params, language=params.language)
        return OptionLayers(chosen, self.stored, self.flags, has_classic_weights, is_new)

    def vocoder(
        self, params: ModelParams, given: PathLike | None, model: StoredModel | None
    ) -> Mapping[str, np.ndarray]:
        return {} if self.from_chief else choose_vocoder(params, given, model)


def prepare_run(
    directory: RunDirectory,
    flags: Mapping[str, Any],
    launch: LaunchOptions,
    from_chief: FromChief | None = None,
) -> PreparedRun | FinishedRun:
    """Settle a run from the `flags` that were typed. This writes nothing to `directory`.

    A worker that cannot see the run gets what it needs of that `from_chief`.
    """
    earlier = directory.read_record()
    source = str(directory.path / RECORD_FILE)
    own = check_options(TrainOptions, earlier.options, source) if earlier else {}
    has_steps = bool(directory.steps(partial=True))
    is_rebatched = any(flags[n] != own.get(n) for n in flags.keys() & {"batch_size", "num_towers"})
    if earlier and is_rebatched and not has_steps:  # Such as after running out of memory.
        own = {name: value for name, value in own.items() if name not in earlier.fitted}
    stored = from_chief.stored_options if from_chief else own
    request = _Request(directory, earlier, stored, flags, launch, from_chief)
    if flags.get("from_scratch") and stored.get("restore_from"):
        raise InputError(
            f"the run in {directory.path} has started from {stored['restore_from']} already. "
            "To start --from_scratch, give another --logdir or --run_name."
        )
    if has_steps:
        return _resume(request)
    if request.wanted.get("restore_from"):
        return _fine_tune(request)
    return _start_afresh(request)


def _start_afresh(request: _Request) -> PreparedRun:
    """Begin with random weights, or with a packaged voice's.

    Until its first checkpoint, a run may be given new parameters.
    """
    directory, earlier, wanted = request.directory, request.earlier, request.wanted
    given = request.given_params(for_new_run=True)
    if given is None and earlier is None and wanted.get("demo"):
        given = read_params(DEMO_PRESET)
    chosen = given or choose_params(None, directory.stored_params(earlier), directory.path, True)
    refuse_mistyped_options(chosen)
    chosen = with_language(with_sample_rate(chosen, wanted["sample_rate"]), wanted.get("language"))

    layers = request.layers(chosen)
    options = layers.resolve()
    if options.new_speakers_only:
        raise InputError("--new_speakers_only adds to a trained model. Give one as --restore_from.")
    _refuse_misfits(options, chosen.params)
    vocoder = request.vocoder(chosen.params, options.vocoder, None)
    variant = variant_for(Architecture(chosen.params, options.gc_channels), request.launch.network)
    if chosen.params.says_text and given and not (variant or options.from_scratch or options.demo):
        from wavenet.training.nearest_voice import nearest_voice  # Slow to import.

        start = nearest_voice(chosen.params, options)
        if start:
            return _fine_tune(request._replace(flags={**request.flags, "restore_from": start}))

    run = _with_audio(request, chosen, layers, options, None, variant, vocoder)
    refuse_doubtful_frames(run.dataset.training)
    statistics = target_statistics(run.dataset.training)
    record = replace(run.record, constant_channels=constant_channels(statistics))
    return replace(run, statistics=statistics, record=record)


def _fine_tune(request: _Request) -> PreparedRun:
    """Begin at step 0 with another model's weights, and perhaps with another network."""
    wanted = request.wanted
    model = read_model(wanted["restore_from"], request.given_params(for_new_run=True))
    chosen = with_language(model.chosen, wanted.get("language"))
    layers = request.layers(chosen, model.is_classic)
    options = _fit_to_model(layers.resolve(), model, wanted, may_gain_speakers=True)
    vocoder = request.vocoder(chosen.params, options.vocoder, model)
    variant = variant_for(Architecture(chosen.params, options.gc_channels), request.launch.network)
    require_place_for_weights(model, variant)

    run = _with_audio(request, chosen, layers, options, model, variant, vocoder)
    refuse_doubtful_frames(run.dataset.training)
    weights = restandardised(model.weights, run.dataset.training, not options.new_speakers_only)
    return _with_weights(run, replace(model, tensors=weights, averaged=False), earlier_rows=())


def _resume(request: _Request) -> PreparedRun | FinishedRun:
    """Go on from the run's newest sound checkpoint."""
    directory, earlier, wanted = request.directory, request.earlier, request.wanted
    model = read_model(directory.path, request.given_params(False), averaged=False, newest=True)
    chosen = with_language(model.chosen, wanted.get("language"))
    if chosen.params.language != model.params.language:
        raise InputError(
            f"--language {chosen.params.language} contradicts this run's, {model.params.language}. "
            "Leave it out, or start a new run from this one with --restore_from."
        )
    first_step = checkpoint_step(model.path) + 1

    layers = request.layers(chosen, model.is_classic)
    options = layers.resolve()
    if not layers.is_chosen("num_steps"):  # The recipe's may have passed already.
        options = replace(options, num_steps=TrainOptions.num_steps)
    options = _fit_to_model(options, model, wanted, may_gain_speakers=False)
    if first_step >= options.num_steps and not layers.has_new_budget(options):
        return FinishedRun(first_step, options)
    vocoder = request.vocoder(chosen.params, request.flags.get("vocoder"), model)
    variant = with_network(model, request.launch.network).architecture.variant
    if variant and variant.why_not_compiled and not model.architecture.variant:
        raise InputError(
            f"this run has the stock network, but {variant.why_not_compiled}. To go on with that "
            "one, start a new run from this one with --restore_from."
        )

    run = _with_audio(request, chosen, layers, options, model, variant, vocoder, first_step)
    run = _with_weights(run, model, earlier_rows=earlier.new_rows if earlier else ())
    record = _carried_over(run, earlier)
    was_ended = earlier is not None and earlier.is_overfitted and options.stop_overfitting
    if was_ended and record.same_data_since < first_step:
        return FinishedRun(first_step, run.options, is_overfitted=True)
    return replace(run, record=record)


def _fit_to_model(
    options: TrainOptions, model: StoredModel, wanted: Mapping[str, Any], may_gain_speakers: bool
) -> TrainOptions:
    """Refuse options that contradict the model, and take its speakers' width."""
    if wanted["sample_rate"] not in (None, model.params.sample_rate):
        raise InputError(
            f"--sample_rate {wanted['sample_rate']} contradicts {model.chosen.source}, which has "
            f"{model.params.sample_rate} Hz. Leave it out, or start afresh."
        )
    channels = model.architecture.gc_channels
    if wanted.get("gc_channels") not in (None, channels) and (channels or not may_gain_speakers):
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

    options = replace(options, gc_channels=channels or wanted.get("gc_channels"))
    if options.new_speakers_only and options.validation_by == AUTO:
        # Whole files might all be those of the old voices.
        options = replace(options, validation_by=BY_TIME)
    _refuse_misfits(options, model.params)
    return options


def _refuse_misfits(options: TrainOptions, params: ModelParams) -> None:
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


def _with_audio(
    request: _Request,
    chosen: ChosenParams,
    layers: OptionLayers,
    options: TrainOptions,
    model: StoredModel | None,
    variant: Variant | None,
    vocoder: Mapping[str, np.ndarray],
    first_step: int = 0,
) -> PreparedRun:
    """Load and split the corpus. What that settles becomes options, which a resume must keep."""
    _, chiefs_seen, front_end = request.from_chief or FromChief({}, {}, {})
    seen = model.trained_on() if model else chiefs_seen
    splits_by_default = (
        options.recipe == FAST
        and not (request.stored or first_step or seen is None)
        and not (layers.is_chosen("validation_split") or options.validation_dir)
    )
    keeps_its_params = request.earlier is not None and request.launch.wavenet_params is None
    start = Start(
        front_end=model.front_end if model else front_end,
        learning=Learning.NEW_SPEAKERS if options.new_speakers_only else Learning.ALL,
        is_resumed=bool(first_step or request.from_chief),
        has_language=bool(options.language) or keeps_its_params or "language" in chosen.keys,
    )

    options = model.with_label_columns(options) if model else options
    if options.demo:
        options = replace(options, data_dir=demo_corpus(options.cache_dir, options.data_dir))
    earlier_share = model.history().options.get("validation_split") if model else None
    if options.new_speakers_only or not isinstance(earlier_share, float):
        earlier_share = 0.0
    dataset = load_dataset(
        task_for(chosen.params).loader(start),
        options,
        chosen.params,
        known=(model and model.speakers) or (Speakers() if options.gc_channels else None),
        seen=seen,
        split_by_default=splits_by_default,
        earlier_share=earlier_share,
    )
    data_dir = os.path.abspath(options.data_dir)
    options = replace(options, data_dir=data_dir, validation_split=dataset.validation_split)
    if dataset.validation is None:
        _explain_no_held_out_audio(options, request, seen, splits_by_default)
    elif not options.validation_dir:
        options = replace(options, validation_by=split_method(dataset.validation))
    if model is not None and seen is None:
        _doubt_the_held_out_audio(dataset, options, model, request.stored if first_step else None)

    params = dataset.training.params  # With the language that was found.
    rows = dataset.speakers.cardinality if dataset.speakers else None
    architecture = Architecture(params, options.gc_channels, rows, variant)
    architecture.require_sane_size()
    record = RunRecord(params, {}, dataset.speakers, network=variant.as_json() if variant else None)
    if request.earlier:
        still_fitted = [name for name in request.earlier.fitted if name not in request.flags]
        record = replace(record, fitted=tuple(still_fitted))
    return PreparedRun(
        directory=request.directory,
        record=_with_summaries(record, dataset),
        options=options,
        layers=layers,
        chosen=replace(chosen, params=params),
        architecture=architecture,
        dataset=dataset,
        seen=seen or {},
        vocoder=vocoder,
        first_step=first_step,
    )


def _with_summaries(record: RunRecord, dataset: Dataset) -> RunRecord:
    held_out = CorpusSummary.of(dataset.validation) if dataset.validation else None
    return replace(record, training_data=CorpusSummary.of(dataset.training), held_out_data=held_out)


def _with_weights(run: PreparedRun, model: StoredModel, earlier_rows: Sequence[int]) -> PreparedRun:
    """Start from the model. `earlier_rows` are the speakers that a resumed run was adding."""
    dataset = run.dataset
    if model.params.takes_frames:
        folder = os.fspath(run.options.data_dir)
        warn_if_unusual(some_frames(dataset.training), model.params, model.weights, folder)
    record = replace(run.record, constant_channels=constant_channels(model.weights))
    if run.options.new_speakers_only:
        rows = _new_rows(model, dataset, earlier_rows)
        dataset = _only_of_speakers(dataset, rows)
        record = replace(_with_summaries(record, dataset), new_rows=rows)
    return replace(run, start_from=model, dataset=dataset, record=record)


def _explain_no_held_out_audio(
    options: TrainOptions, request: _Request, seen: Spans | None, by_default: bool
) -> None:
    """Refuse flags that newly ask for held-out audio, where none is left."""
    why = why_nothing_is_held_out(options, bool(seen))
    for name in ("validation_dir", "validation_split"):
        if request.flags.get(name) and request.flags[name] != request.stored.get(name):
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
    seen = {recording.speaker for recording in dataset.training.recordings}
    rows = seen - known.difference(earlier)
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


def _carried_over(run: PreparedRun, stored: RunRecord | None) -> RunRecord:
    """Add what still holds of the `stored` record. Without one, the checkpoints are classic."""
    record, resumed_step = run.record, run.first_step - 1
    if stored is None:
        return replace(record, inherited_until=resumed_step)

    sound_steps = [step for step in run.directory.steps() if step <= resumed_step]
    same_pieces = all(
        stored.options.get(name) == getattr(run.options, name)
        for name in ("piece_size", "num_towers")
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
