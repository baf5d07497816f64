"""Finding each recording's own `.npy` frames."""

from __future__ import annotations

import os
import zlib
from dataclasses import replace

import numpy as np

from wavenet.corpus.recordings import Corpus, FrameFile, Recording
from wavenet.errors import InputError, printable
from wavenet.features.checks import checked_shape, open_frames, require_finite, wanted_shape
from wavenet.runtime.progress import progress_bar
from wavenet.spec.options import PathLike


def _find(recording: Recording, wanted: str, features_dir: PathLike | None, held_out: bool) -> str:
    mirrored = [os.path.join(features_dir, recording.name)] if features_dir else []
    places = [recording.path, *mirrored] if held_out else mirrored or [recording.path]
    paths = [stem + ".npy" for place in places for stem in (os.path.splitext(place)[0], place)]
    found = next(filter(os.path.isfile, paths), None)
    if found is None:
        raise InputError(
            f"{printable(recording.name)} has no frames: there is no {printable(paths[0])}. Save "
            f"an array of {wanted} there, or give --features_dir."
        )
    return found


def with_frame_files(corpus: Corpus, features_dir: PathLike | None, held_out: bool) -> Corpus:
    """Every file is read once, so that a bad one cannot end the run days later.

    A `held_out` folder may repeat the training set's names, so frames beside its audio go first.
    """
    recordings = []
    with progress_bar(total=len(corpus.recordings), desc="Checking frames", leave=False) as bar:
        for recording in corpus.recordings:
            wanted = wanted_shape(corpus.params, recording.file_length)
            path = _find(recording, wanted, features_dir, held_out)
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


def require_own_frames(training: Corpus, validation: Corpus) -> None:
    taken = {r.frame_file.path: r.digest for r in training.recordings if r.frame_file}
    for r in validation.recordings:
        if r.frame_file and taken.get(r.frame_file.path, r.digest) != r.digest:
            raise InputError(
                f"the held-out {printable(r.name)} would get the frames of a training file, "
                f"{printable(r.frame_file.path)}. Save its own beside it, or rename it."
            )
