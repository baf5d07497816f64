"""Reading a model from a checkpoint or an exported file, with the parameters that go with it."""

from __future__ import annotations

import glob
import logging
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, TypeVar

import numpy as np

from wavenet.config.architecture import AVERAGE, FRONT_END, SCOPE, Architecture, fit_architecture
from wavenet.config.options import DataOptions
from wavenet.config.params import ModelParams
from wavenet.config.params_file import ChosenParams, GivenParams, choose_params, read_params
from wavenet.config.settings import check_options, declared_in
from wavenet.config.speakers import Speakers
from wavenet.data.demo import demo_corpus
from wavenet.data.identity import Spans
from wavenet.errors import InputError, count, listing, printable
from wavenet.runs.directory import RunDirectory, RunRecord, find_checkpoint, is_last
from wavenet.runs.exported import (
    EXPORT_SUFFIX,
    METADATA_TENSOR,
    PIPER_SUFFIX,
    READING_OPTIONS,
    History,
    Metadata,
    read_exported,
    read_history,
)
from wavenet.runs.upgrade import audio_trained_on, label_columns, upgrade_parts
from wavenet.system.files import PACKAGED_MODELS

if TYPE_CHECKING:
    from wavenet.text.front_end import FrontEnd

log = logging.getLogger(__name__)


Options = TypeVar("Options", bound=DataOptions)

# Forks give the biases the names that the classic tool meant to give, with its misspelling.
_CLASSIC_NAME_OF = {
    "filter_bias": "Variable",
    "gate_bias": "Variable_1",
    "dense_bias": "Variable_2",
    "skip_bias": "Variable_3",
    "slip_bias": "Variable_3",
    "postprocess1_bias": "Variable",
    "postprocess2_bias": "Variable_1",
}
_SCOPE_WITH_BIASES = re.compile(rf"{SCOPE}/(dilated_stack/layer\d+|postprocessing)")
# Our own training state, and that of TensorFlow's optimisers in a fork's checkpoint.
_NOT_A_WEIGHT = re.compile(
    rf"(optimizer|training|vocoder|text)/.*|{AVERAGE}|(.*/)?(global_step|beta[12]_power)(_\d+)?"
    r"|.*/(Adam\w*|Adagrad|Adadelta|Ftrl|Momentum|RMSProp|ExponentialMovingAverage)(_\d+)?"
)


@dataclass(frozen=True)
class StoredModel:
    path: Path
    tensors: Mapping[str, np.ndarray]  # The weights, and any optimiser state and position.
    architecture: Architecture
    chosen: ChosenParams
    speakers: Speakers | None
    averaged: bool  # Whether `weights` are the moving average.
    record: RunRecord | None = None  # Of its run, if that has one.
    metadata: Metadata | None = None  # What its own file says.

    @property
    def params(self) -> ModelParams:
        return self.architecture.params

    @property
    def weights(self) -> dict[str, np.ndarray]:
        if self.averaged:
            return self.architecture.layout.unflatten(self.tensors[AVERAGE])
        return {name: self.tensors[name] for name in self.architecture.shapes}

    @property
    def front_end(self) -> dict[str, np.ndarray]:
        """The tensors of what a model that says text knows of it. Any other model has none."""
        return {name: value for name, value in self.tensors.items() if name == FRONT_END}

    def front_end_for(self, flag: str) -> FrontEnd:
        """Return the front end, for a flag that cannot do without one."""
        from wavenet.text.front_end import FrontEnd  # Imports the text's rules.

        if not self.params.says_text:
            raise InputError(
                f"{flag} needs a model that says text, such as kathleen. Leave it out."
            )
        return FrontEnd.from_tensors(self.front_end)

    def with_front_end(self, front_end: FrontEnd) -> StoredModel:
        return replace(self, tensors={**self.tensors, **front_end.as_tensors()})

    @property
    def run(self) -> RunDirectory | None:
        """The folder of a checkpoint. An exported model has none."""
        return None if _is_export(self.path) else RunDirectory(self.path.parent)

    def history(self) -> History:
        own = self.metadata.history if self.metadata else History()
        if self.run is None:
            return own
        history = read_history(self.run, self.record, self.path, self.averaged)
        return history if self.record else replace(history, options=own.options)

    def trained_on(self) -> Spans | None:
        """Return the audio that these weights were ever trained on, or None if it is unknown."""
        if self.metadata is not None:
            return self.metadata.trained_on
        if self.run is None or self.record is None:
            return None
        return audio_trained_on(self.run.path, self.params, self.data_options({}))

    def data_options(self, given: Mapping[str, Any]) -> DataOptions:
        """Return how its audio was read in training, but for the options that are `given`."""
        declared = declared_in(DataOptions)
        stored = self.record.options if self.record else self.history().options
        names = declared if self.record else (*READING_OPTIONS, "speaker_pattern")
        values = {name: stored[name] for name in names if stored.get(name) is not None}
        values = check_options(DataOptions, values, source=f"the options of {self.path}")
        if "labels" in given or "speaker_pattern" in given:
            values.update(labels=None, label_columns=None, speaker_pattern=None)
        values.update({name: value for name, value in given.items() if name in declared})
        if self.record and stored.get("demo") and "data_dir" not in given:
            values["data_dir"] = demo_corpus(values.get("cache_dir"), values.get("data_dir"))
        return DataOptions(**values)

    def with_label_columns(self, options: Options) -> Options:
        """Return options that read `--labels` as this model's run did."""
        version = self.record.format_version if self.record else None
        return replace(options, label_columns=label_columns(options, self.speakers, version))

    @property
    def holds_audio_out(self) -> bool:
        return self.record is not None and self.record.holds_audio_out

    @property
    def is_classic(self) -> bool:
        """Whether the classic tool wrote these weights, or those that they were exported from."""
        if self.run is not None:
            return not any(name.startswith("training/") for name in self.tensors)
        history = self.history()
        return bool(history.checkpoint) and not history.options and self.trained_on() is None

    @property
    def files(self) -> list[Path]:
        """All that it was read from, and the rest of its run."""
        files = [self.path, self.chosen.file] if self.chosen.file else [self.path]
        if self.run is not None:
            files += self.run.files()
            for part in ("index", "data-*"):  # Its name may not be like a run's.
                files += self.run.path.glob(f"{glob.escape(self.path.name)}.{part}")
        return files

    def describe(self) -> str:
        average = " (its averaged weights)" if self.averaged else ""
        return f"Model {self.path}{average}, with parameters from {self.chosen.source}"


def _is_export(path: Path) -> bool:
    return path.suffix.lower() == EXPORT_SUFFIX and not path.is_dir()


def packaged_path(name: str | os.PathLike) -> Path:
    return PACKAGED_MODELS / f"{os.fspath(name)}{EXPORT_SUFFIX}"


def packaged_model(name: str | os.PathLike) -> Path | None:
    """Return the packaged model of this name, unless a run here has that name."""
    path = packaged_path(name)
    is_packaged = path in PACKAGED_MODELS.glob("*") and os.fspath(name) == path.stem
    return path if is_packaged and not RunDirectory(Path(name)).steps(partial=True) else None


def read_model(
    given: str | os.PathLike,
    params: GivenParams | ChosenParams | None = None,
    averaged: bool = True,
    newest: bool = False,
) -> StoredModel:
    """Read any model. With `averaged`, the weights are their moving average, if it has one.

    A run's folder gives its newest weights, or without `newest` its best, if the newest overfit.
    """
    path = packaged_model(given) or Path(given)
    if path.suffix.lower() == PIPER_SUFFIX and path.is_file():
        raise InputError(
            f"{path} is for Piper to play, as in `piper -m {path.name} -f out.wav`. Here, name the "
            "run or the .npz file that it was exported from."
        )
    if _is_export(path):
        metadata, weights = read_exported(path)
        chosen = choose_params(params, ChosenParams(metadata.params, "the exported file"))
        return _fitted(path, weights, chosen, metadata.speakers, metadata, averaged=False)

    found = find_checkpoint(path)
    run = RunDirectory(found if found.is_dir() else found.parent)
    record = run.read_record()
    params = None if params is None else read_params(params)
    if found == run.path and not newest and not is_last(path) and _prefers_the_best(run, record):
        path = run.path / "best"
        found = find_checkpoint(path)
    from wavenet.runs import checkpoint  # Imports TensorFlow, so it comes last.

    try:
        if found == run.path:
            prefix, tensors = checkpoint.read_newest(run)
        else:
            prefix = found
            tensors = checkpoint.read_tensors(found)
    except checkpoint.DamagedCheckpoint:
        if find_checkpoint(path) == found:
            raise
        return read_model(given, params, averaged)  # A live run has replaced its best.

    own = None
    if METADATA_TENSOR in tensors:
        own = Metadata.from_array(tensors[METADATA_TENSOR], prefix)
    if own and not (record and _belongs_to(record, own)):
        record = None  # The checkpoint has been copied out of its run, perhaps into another.
        speakers = own.speakers
        chosen = choose_params(params, ChosenParams(own.params, "the checkpoint"))
    else:
        speakers = (record and record.speakers) or Speakers()
        chosen = choose_params(params, run.stored_params(record), run.path)
    return replace(_fitted(prefix, tensors, chosen, speakers, own, averaged), record=record)


def _prefers_the_best(run: RunDirectory, record: RunRecord | None) -> bool:
    latest_loss = run.overfitted_loss(record)
    if latest_loss is None or not (record and record.best and record.best.step in run.steps()):
        return False
    log.info(
        f"Using the best weights, of step {record.best.step}: their held-out loss is "
        f"{record.best.loss:.4f}, and the latest is {latest_loss:.4f}. {run.path / 'last'} names "
        "the newest."
    )
    return True


def _belongs_to(record: RunRecord, own: Metadata) -> bool:
    """Return whether a checkpoint that says this of itself can be one of that run."""
    ids = record.speakers.ids if record.speakers else {}
    return own.params == record.params and own.speakers.ids.items() <= ids.items()


def _fitted(
    path: Path,
    tensors: Mapping[str, np.ndarray],
    chosen: ChosenParams,
    known: Speakers,
    metadata: Metadata | None,
    averaged: bool,
) -> StoredModel:
    tensors = upgrade_parts(with_classic_names(tensors))
    shapes = {name: np.shape(tensor) for name, tensor in tensors.items()}
    try:
        architecture = fit_architecture(
            chosen.params, shapes, metadata.variant if metadata else None
        )
    except ValueError as error:
        raise InputError(
            f"{path} does not fit the parameters from {chosen.source}: {error}. "
            "Give the file that it was trained with as --wavenet_params."
        ) from error
    if AVERAGE in tensors and np.shape(tensors[AVERAGE]) != (architecture.parameter_count,):
        raise InputError(f"{path} has an average that does not fit its weights. Use another.")
    require_all_used(path, tensors, architecture)
    rows = architecture.gc_cardinality
    speakers = None
    if rows:
        # A run's record also lists the speakers who joined after this checkpoint.
        ids = {label: row for label, row in known.ids.items() if row < rows}
        speakers = Speakers(ids, rows, min(known.classic_rows, rows))
    return StoredModel(
        path=path,
        tensors=tensors,
        architecture=architecture,
        chosen=chosen,
        speakers=speakers,
        averaged=averaged and AVERAGE in tensors,
        metadata=metadata,
    )


def with_classic_names(tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    renamed = dict(tensors)
    for name in tensors:
        scope, _, last = name.rpartition("/")
        if last in _CLASSIC_NAME_OF and _SCOPE_WITH_BIASES.fullmatch(scope):
            classic = f"{scope}/{_CLASSIC_NAME_OF[last]}"
            if classic not in renamed:
                renamed[classic] = renamed.pop(name)
    return renamed


def require_all_used(
    path: Path, tensors: Mapping[str, np.ndarray], architecture: Architecture
) -> None:
    used = architecture.shapes
    unused = [
        name
        for name in sorted(tensors)
        if name not in used
        and not _NOT_A_WEIGHT.fullmatch(name)
        # A lone number outside the network is a step count or a learning rate.
        and (np.ndim(tensors[name]) or name.startswith(f"{SCOPE}/"))
    ]
    if unused:
        # A fork adds the same variable to every layer.
        kinds = dict.fromkeys(re.sub(r"/layer\d+/", "/layer*/", name) for name in unused)
        names = unused if len(unused) <= 5 else list(kinds)
        raise InputError(
            f"{path} holds {count(len(unused), 'variable')} that this model has no place for: "
            f"{listing([printable(name) for name in names], most=50)}. Without them it would "
            "sound wrong. Use the fork or the --wavenet_params that it was trained with."
        )
