"""Audio and pictures for TensorBoard, written without TensorFlow."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Mapping

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from wavenet.audio.wav import wav_bytes
from wavenet.errors import printable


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
        summary.value.add(tag=tag, image=image)
    return summary


def write_event_file(folder: Path, summary: Summary) -> None:
    now = time.time()
    with open(folder / f"events.out.tfevents.{int(now)}.{os.getpid()}", "wb") as file:
        records = RecordWriter(file)
        records.write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
        records.write(Event(wall_time=now, summary=summary).SerializeToString())
