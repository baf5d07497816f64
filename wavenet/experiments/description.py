"""What a run, a checkpoint, an export or a packaged model holds."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from wavenet.experiments.status import RunStatus
from wavenet.spec.architecture import Architecture
from wavenet.spec.params_file import GivenParams, choose_params
from wavenet.spec.speakers import Speakers
from wavenet.storage.history import History, history_of
from wavenet.storage.run_directory import RunDirectory, RunRecord
from wavenet.storage.stored_model import packaged_model, read_model

FORMAT_VERSION = 1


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
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "path": str(self.path),
            "parameter_count": architecture.parameter_count,
            "receptive_field": architecture.params.receptive_field,
            "gc_channels": architecture.gc_channels,
            "gc_cardinality": architecture.gc_cardinality,
            "speakers": self.speakers.ids if self.speakers else {},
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
    """Only a checkpoint needs TensorFlow: a run's record says all that its weights would."""
    run = RunDirectory(Path(name))
    is_packaged = packaged_model(name) is not None
    record = None if is_packaged else run.read_record()
    if record is not None:
        return _of_run(run, record, params)
    model = read_model(name, params, averaged=False)
    kind = "checkpoint" if model.run else "export"
    return Description(
        kind="packaged model" if is_packaged else kind,
        path=model.path,
        architecture=model.architecture,
        params_source=model.params_source,
        speakers=model.speakers,
        history=model.history(),
    )


def _of_run(run: RunDirectory, record: RunRecord, params: GivenParams | None) -> Description:
    chosen = choose_params(params, run.stored_params(record))
    rows = record.speakers.cardinality if record.speakers else None
    steps = run.steps()
    return Description(
        kind="run",
        path=run.path,
        architecture=Architecture(record.params, record.options.get("gc_channels"), rows),
        params_source=chosen.source,
        speakers=record.speakers,
        history=history_of(run, record, run.prefix(steps[-1]) if steps else None),
        status=RunStatus.of(run),
    )
