"""Audio, pictures and hyperparameters for TensorBoard, written without TensorFlow."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Any, Mapping

import numpy as np
from tensorboard.compat.proto import types_pb2
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import metadata, plugin_data_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from wavenet.audio.encode import wav_bytes
from wavenet.config.params import ModelParams
from wavenet.errors import printable
from wavenet.runs.differences import flat_settings
from wavenet.system.files import replacing

# TensorBoard keeps the first row that it reads, so this file sorts first, and a resume replaces it.
_FILE = "events.out.tfevents.0.hparams"


def audio_summary(clips: Mapping[str, np.ndarray], sample_rate: int) -> Summary:
    summary = Summary()
    for tag, clip in clips.items():
        audio = Summary.Audio(
            sample_rate=sample_rate,
            num_channels=1,
            length_frames=len(clip),
            encoded_audio_string=wav_bytes(clip, sample_rate),
            content_type="audio/wav",
        )
        summary.value.add(tag=printable(tag), audio=audio)
    return summary


def image_summary(pngs: Mapping[str, bytes], width: int, height: int) -> Summary:
    summary = Summary()
    for tag, png in pngs.items():
        image = Summary.Image(width=width, height=height, colorspace=4, encoded_image_string=png)
        summary.value.add(tag=printable(tag), image=image)
    return summary


def write_event_file(folder: Path, summary: Summary) -> None:
    now = time.time()
    with open(folder / f"events.out.tfevents.{int(now)}.{os.getpid()}", "wb") as file:
        records = RecordWriter(file)
        records.write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
        records.write(Event(wall_time=now, summary=summary).SerializeToString())


def write_hparams(folder: Path, params: ModelParams, options: Mapping[str, Any]) -> None:
    """Write the run's row of the HParams tab. With no columns declared, differences come first."""
    # The tab cannot sort a column of mixed types. So the default sets the type, and not the value.
    defaults = flat_settings(ModelParams(), {"gc_channels": 0})
    session = plugin_data_pb2.SessionStartInfo()
    for name, value in flat_settings(params, options).items():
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
