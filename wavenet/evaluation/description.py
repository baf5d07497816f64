"""`wavenet inspect MODEL`: what a run, a checkpoint, an export or a packaged model holds."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Mapping

from wavenet.config.architecture import Architecture, Variant
from wavenet.config.options import TrainOptions
from wavenet.config.params_file import GivenParams, choose_params
from wavenet.config.speakers import Speakers
from wavenet.errors import count, listing, printable
from wavenet.evaluation.ranking import RunStatus
from wavenet.runs.differences import describe_dilations, format_settings
from wavenet.runs.directory import RunDirectory, RunRecord
from wavenet.runs.exported import History, read_history
from wavenet.runs.stored_model import packaged_model, read_model
from wavenet.system.console import aligned, format_duration
from wavenet.tasks import task_for

INSPECT_JSON_VERSION = 1

_MAX_SPEAKERS = 30


@dataclass(frozen=True)
class Description:
    kind: str  # "run", "checkpoint", "export" or "packaged model".
    path: Path
    architecture: Architecture
    params_source: str
    speakers: Speakers | None
    history: History  # A run's is that of its newest checkpoint.
    status: RunStatus | None = None  # Of a run.

    def as_dict(self) -> dict[str, Any]:
        architecture = self.architecture
        values = {
            "format_version": INSPECT_JSON_VERSION,
            "kind": self.kind,
            "path": str(self.path),
            "parameter_count": architecture.parameter_count,
            "receptive_field": architecture.params.receptive_field,
            "gc_channels": architecture.gc_channels,
            "gc_cardinality": architecture.gc_cardinality,
            "speakers": self.speakers.ids if self.speakers else {},
            "network": architecture.variant and architecture.variant.name,
            "params": asdict(architecture.params),
            "params_source": self.params_source,
            **asdict(self.history),
        }
        if self.status is not None:
            values.update(
                state=self.status.state.value,
                failure=self.status.failure,
                steps=self.status.steps,
                best_step=self.status.best_step,
                best_held_out_loss=self.status.held_out_loss,
                checkpoint_steps=self.status.directory.steps(),
            )
        return values


def describe_model(name: str, params: GivenParams | None) -> Description:
    """Describe any model. Only a checkpoint needs TensorFlow: a run has its record."""
    run = RunDirectory(Path(name))
    is_packaged = packaged_model(name) is not None
    record = None if is_packaged else run.read_record()
    if record is not None:
        return _describe_run(run, record, params)
    model = read_model(name, params, averaged=False)
    kind = "checkpoint" if model.run else "export"
    return Description(
        kind="packaged model" if is_packaged else kind,
        path=model.path,
        architecture=model.architecture,
        params_source=model.chosen.source,
        speakers=model.speakers,
        history=model.history(),
    )


def _describe_run(run: RunDirectory, record: RunRecord, params: GivenParams | None) -> Description:
    chosen = choose_params(params, run.stored_params(record))
    rows = record.speakers.cardinality if record.speakers else None
    steps = run.steps()
    channels, variant = record.options.get("gc_channels"), Variant.from_json(record.network)
    return Description(
        kind="run",
        path=run.path,
        architecture=Architecture(record.params, channels, rows, variant),
        params_source=chosen.source,
        speakers=record.speakers,
        history=read_history(run, record, run.prefix(steps[-1]) if steps else None),
        status=RunStatus.of(run),
    )


def description_text(model: Description) -> str:
    params = model.architecture.params
    facts = shape_facts(model.architecture)
    if model.speakers is not None:
        width = count(model.architecture.gc_channels or 0, "channel")
        facts["Speakers"] = f"{model.speakers.describe(_MAX_SPEAKERS)}; {width}"
    elif model.architecture.gc_channels:
        facts["Speakers"] = f"any vector of {model.architecture.gc_channels} values"
    else:
        facts["Speakers"] = "none"
    facts["Parameters from"] = model.params_source
    if model.status is not None:
        facts.update(_status_facts(model.status))
    facts.update(_history_facts(model.history, task_for(params).loss_unit))
    rows = [[name, printable(text)] for name, text in facts.items()]
    return "\n".join([f"{model.kind.capitalize()} {printable(str(model.path))}", *aligned(rows)])


def shape_facts(architecture: Architecture) -> dict[str, str]:
    params = architecture.params
    measure = task_for(params).describe_loss()
    facts = {
        "Size": count(architecture.parameter_count, "parameter"),
        "Layers": f"{len(params.dilations)}, with dilations {describe_dilations(params.dilations)}",
        "Channels": f"{params.residual_channels} residual, {params.dilation_channels} dilation, "
        f"{params.skip_channels} skip",
        "Rate": params.describe_rate(),
        "Receptive field": f"{count(params.receptive_field, params.sample_noun)} "
        f"({params.receptive_field / params.samples_per_second:.3f} s)",
        "Predicts": f"{measure.signal}, as {measure.distribution}",
    }
    if architecture.variant:
        facts["Network"] = f"{architecture.variant.name}, which --network must give"
    if params.local_condition == "mel":
        facts["Condition"] = (
            f"{params.lc_channels} mels (format: {params.mel_format}), with a hop of "
            f"{params.hop_length}; {params.refine} passes of refinement"
        )
    elif params.predicts_mels:
        what = f"speech from text in {params.language}," if params.says_text else "audio"
        facts["Generates"] = f"{what} at {params.sample_rate} Hz, through a vocoder that it holds"
    elif params.has_frames:
        facts["Condition"] = f"frames of {count(params.lc_channels, 'value')}"
    return facts


def _status_facts(status: RunStatus) -> dict[str, str]:
    state = f"{status.state.value}, at {status.steps:,} of {count(status.num_steps or 0, 'step')}"
    steps = [str(step) for step in reversed(status.directory.steps())]
    facts = {
        "State": f"{state}: {status.failure}" if status.failure else state,
        "Checkpoints": listing(steps, most=10) or "none yet",
    }
    if status.speech_distance:
        facts["Speech distance"] = f"{status.speech_distance:.2f} dB, on held-out sentences"
    elif status.held_out_loss is not None:
        facts["Best checkpoint"] = (
            f"{status.best_step}, with a held-out loss of {status.held_out_loss:.4f}"
        )
    return facts


def _history_facts(history: History, unit: str) -> dict[str, str]:
    if history == History():
        return {"Origin": "not recorded. Export it again from its run to add that."}
    facts = {}
    if history.step is not None:
        time = "" if history.seconds is None else f", after {format_duration(history.seconds)}"
        facts["Step"] = f"{history.step}{time}"
    if history.training_loss is not None:
        facts["Training loss"] = f"{history.training_loss:.4f} {unit}"
    if history.held_out_loss is not None:
        facts["Held-out loss"] = f"{history.held_out_loss:.4f} {unit}"
    if history.training_data is not None:
        facts["Trained on"] = history.training_data.describe()
    elif history.options.get("data_dir"):
        facts["Trained on"] = str(history.options["data_dir"])
    if history.held_out_data is not None:
        facts["Held out"] = history.held_out_data.describe()
    origin = "/".join(part for part in (history.run, history.checkpoint) if part)
    if history.averaged:
        origin += ", as the moving average of its weights"
    if history.options.get("restore_from"):
        origin += f"; fine-tuned from {history.options['restore_from']}"
    facts["Origin"] = origin
    if history.options:
        facts["Options"] = _changed_options(history.options)
    return facts


def _changed_options(options: Mapping[str, Any]) -> str:
    defaults = asdict(TrainOptions())
    changed = {name: value for name, value in options.items() if value != defaults.get(name)}
    return format_settings(changed)
