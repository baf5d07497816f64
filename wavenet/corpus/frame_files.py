"""Finding each recording's own `.npy` frames."""

from __future__ import annotations

import os
import zlib
from dataclasses import replace

import numpy as np

from wavenet.corpus.recordings import Corpus, FrameFile, Recording
from wavenet.errors import InputError, printable
from wavenet.features.checks import checked_shape, open_frames, require_finite, wanted_shape
from wavenet.progress import progress_bar


def _find(recording: Recording, wanted: str, features_dir: str | None) -> str:
    place = recording.path if features_dir is None else os.path.join(features_dir, recording.name)
    paths = [os.path.splitext(place)[0] + ".npy", place + ".npy"]
    found = next(filter(os.path.isfile, paths), None)
    if found is None:
        raise InputError(
            f"{printable(recording.name)} has no frames: there is no {printable(paths[0])}. Save "
            f"an array of {wanted} there, or give --features_dir."
        )
    return found


def with_frame_files(corpus: Corpus, features_dir: str | None) -> Corpus:
    """Every file is read once, so that a bad one cannot end the run days later."""
    recordings = []
    with progress_bar(total=len(corpus.recordings), desc="Checking frames", leave=False) as bar:
        for recording in corpus.recordings:
            wanted = wanted_shape(corpus.params, recording.file_length)
            path = _find(recording, wanted, features_dir)
            frames = checked_shape(
                open_frames(path, wanted), corpus.params, path, recording.file_length
            )
            require_finite(frames, corpus.params, path)
            file = FrameFile(
                path, len(frames), zlib.crc32(np.ravel(frames, "K").view(np.uint8).data)
            )
            recordings.append(recording._replace(frame_file=file))
            bar.update()
    return replace(corpus, recordings=recordings)
