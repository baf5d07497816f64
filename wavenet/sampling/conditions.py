"""What a conditioned model generates from: audio or frames, as arrays, files or a folder."""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from pathlib import Path
from typing import Union

import numpy as np

from wavenet.audio.decode import AudioFile
from wavenet.audio.encode import is_generated
from wavenet.audio.mel import log_mels
from wavenet.audio.names import is_audio_name
from wavenet.corpus.scan import is_our_folder, walk_files
from wavenet.errors import InputError
from wavenet.features.checks import checked_shape, open_frames, require_finite, wanted_shape
from wavenet.features.frames import mel_settings
from wavenet.sampling.arguments import mono_audio
from wavenet.spec import checks
from wavenet.spec.params import ModelParams

Condition = Union[np.ndarray, str, "os.PathLike[str]"]


def name_of(condition: Condition) -> str:
    return os.fsdecode(condition) if isinstance(condition, (str, os.PathLike)) else "the condition"


def require_frame_model(params: ModelParams) -> None:
    if params.local_condition == "none":
        raise InputError(
            "this model was trained without local conditioning, so it takes no --condition. "
            "To continue a recording, use --wav_seed."
        )


def read_frames(condition: Condition, params: ModelParams) -> np.ndarray:
    """A new array of [frames, channels]. For a mel model, one axis means audio at its rate."""
    require_frame_model(params)
    name = name_of(condition)
    if isinstance(condition, (str, os.PathLike)):
        frames = _frames_of_file(Path(checks.path(condition, "condition")), params)
    else:
        frames = checks.copied_array(condition, name)
        if frames.ndim == 1 and params.local_condition == "mel":
            frames = log_mels([mono_audio(frames, name)], mel_settings(params))
    frames = checked_shape(frames, params, name)
    require_finite(frames, params, name)
    return frames


def _frames_of_file(path: Path, params: ModelParams) -> np.ndarray:
    if path.suffix.lower() == ".npy":
        return np.array(open_frames(path, wanted_shape(params)))
    if params.local_condition != "mel":
        raise InputError(
            f"this model was trained on your own frames, which it cannot compute from {path}. "
            f"Give a .npy file of {wanted_shape(params)}."
        )
    return log_mels(AudioFile.measure(path, params.sample_rate).blocks(), mel_settings(params))


def find_conditions(folder: Path, params: ModelParams) -> dict[str, Path]:
    """Each usable file below `folder`, by the relative name of the WAV file to make from it."""
    require_frame_model(params)
    files = {file.name: Path(file.path) for file in walk_files(os.fspath(folder), is_our_folder)}
    takes_audio = params.local_condition == "mel"
    arrays = [name for name in files if name.lower().endswith(".npy")]
    audio = [name for name in files if takes_audio and is_audio_name(name)]
    # What we made of these files before is no condition, unless there is nothing else.
    recorded = [name for name in audio if not (files[name].is_file() and is_generated(files[name]))]
    if recorded or arrays:
        audio = recorded

    # Frames that lie beside their audio may be another tool's, so the audio goes first.
    audio_stems = {_stem(name) for name in audio}
    chosen = audio + [name for name in arrays if _stem(name) not in audio_stems]
    if not chosen:
        kinds = "audio or .npy" if takes_audio else ".npy"
        raise InputError(f"{folder} has no {kinds} files. Point --condition at some.")
    uses = Counter(_stem(name) for name in chosen)
    return {
        f"{_stem(name) if uses[_stem(name)] == 1 else name}.wav": files[name] for name in chosen
    }


def _stem(name: str) -> str:
    return posixpath.splitext(name)[0]
