"""A run's row in TensorBoard's HParams tab."""

from __future__ import annotations

import time
from pathlib import Path

from tensorboard.compat.proto import types_pb2
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams import metadata, plugin_data_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from wavenet.errors import printable
from wavenet.runtime.files import replacing
from wavenet.spec.params import ModelParams
from wavenet.storage.run_directory import RunRecord
from wavenet.training.settings import settings_of

# TensorBoard keeps the first row that it reads, so this file sorts first, and a resume replaces it.
_FILE = "events.out.tfevents.0.hparams"


def write_hparams(folder: Path, record: RunRecord) -> None:
    """It declares no columns: only then does the tab put first the options that differ."""
    # The tab cannot sort a column of mixed types. So the default sets the type, and not the value.
    defaults = settings_of(ModelParams(), {"gc_channels": 0})
    session = plugin_data_pb2.SessionStartInfo()
    for name, value in settings_of(record.params, record.options).items():
        if type(defaults[name]) in (int, float):
            session.hparams[name].number_value = value or 0
        else:
            session.hparams[name].string_value = printable(str(value))
    content = plugin_data_pb2.HParamsPluginData(session_start_info=session)

    event = Event(wall_time=time.time())
    entry = event.summary.value.add(tag=metadata.SESSION_START_INFO_TAG)
    entry.metadata.MergeFromString(metadata.create_summary_metadata(content).SerializeToString())
    entry.tensor.dtype = types_pb2.DT_FLOAT  # TensorBoard passes over an entry with no tensor.
    with replacing(folder / _FILE) as file:
        RecordWriter(file).write(event.SerializeToString())
