"""A run's row in TensorBoard's HParams tab."""

from __future__ import annotations

from typing import Any

from tensorboard.compat.proto import types_pb2
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import metadata, plugin_data_pb2

from wavenet.errors import printable
from wavenet.storage.run_directory import RunRecord
from wavenet.training.settings import settings_of


def hparams_summary(record: RunRecord) -> bytes:
    """It declares no columns: only then does the tab put first the options that differ."""
    session = plugin_data_pb2.SessionStartInfo()
    for name, value in settings_of(record.params, record.options).items():
        if _is_number(value):
            session.hparams[name].number_value = value
        else:
            session.hparams[name].string_value = printable(str(value))
    content = plugin_data_pb2.HParamsPluginData(session_start_info=session)

    summary = Summary()
    entry = summary.value.add(tag=metadata.SESSION_START_INFO_TAG)
    entry.metadata.MergeFromString(metadata.create_summary_metadata(content).SerializeToString())
    entry.tensor.dtype = types_pb2.DT_FLOAT  # TensorBoard passes over an entry with no tensor.
    return summary.SerializeToString()


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)
