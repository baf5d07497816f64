"""A run's row in TensorBoard's HParams tab."""

from __future__ import annotations

from typing import Any

from tensorboard.compat.proto import types_pb2
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2

from wavenet.errors import printable
from wavenet.training.options import TrainOptions
from wavenet.training.preparation import PreparedRun
from wavenet.training.settings import settings_of

# The tab starts with the first five as its columns.
_FIRST = ("learning_rate", "batch_size", "sample_size", "optimizer", "dilations")
# Unless they are named, the tab takes every scalar, each variable's gradient norm too.
_METRICS = ("validation_loss", "loss", "samples_per_second")


def hparams_summary(run: PreparedRun) -> bytes:
    settings = settings_of(run.record.params, run.record.options)
    names = [*_FIRST, *sorted(settings.keys() - set(_FIRST))]
    values = {name: _plain(name, settings[name]) for name in names}

    experiment = api_pb2.Experiment()
    session = plugin_data_pb2.SessionStartInfo()
    for name, value in values.items():
        if isinstance(value, str):
            experiment.hparam_infos.add(name=name, type=api_pb2.DATA_TYPE_STRING)
            session.hparams[name].string_value = value
        else:
            experiment.hparam_infos.add(name=name, type=api_pb2.DATA_TYPE_FLOAT64)
            session.hparams[name].number_value = value
    for tag in _METRICS:
        experiment.metric_infos.add(name=api_pb2.MetricName(tag=tag))

    summary = Summary()
    for tag, content in (
        (metadata.EXPERIMENT_TAG, {"experiment": experiment}),
        (metadata.SESSION_START_INFO_TAG, {"session_start_info": session}),
    ):
        data = metadata.create_summary_metadata(plugin_data_pb2.HParamsPluginData(**content))
        value = summary.value.add(tag=tag)
        value.metadata.MergeFromString(data.SerializeToString())
        value.tensor.dtype = types_pb2.DT_FLOAT  # TensorBoard passes over a value with no tensor.
    return summary.SerializeToString()


def _plain(name: str, value: Any) -> str | float:
    """A column has one type, so what may be None is always text."""
    is_number = isinstance(value, (int, float)) and not isinstance(value, bool)
    return (
        value if is_number and getattr(TrainOptions, name, 0) is not None else printable(str(value))
    )
