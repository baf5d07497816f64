"""What a conditioned model generates from: audio or frames, as arrays, files or a folder."""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from pathlib import Path
from typing import Union

import numpy as np

from wavenet.audio.decode import DecodeError, decode_blocks, fitting_gain, require_mono
from wavenet.audio.mel import log_mels
from wavenet.corpus.scan import is_audio_name, walk_files
from wavenet.errors import InputError
from wavenet.features.checks import checked_shape, open_frames, require_finite, wanted_shape
from wavenet.features.frames import mel_settings
from wavenet.runtime.files import require_file
from wavenet.spec.params import ModelParams

Condition = Union[np.ndarray, str, os.PathLike]


def name_of(condition: Condition) -> str:
    return os.fspath(condition) if isinstance(condition, (str, os.PathLike)) else "the condition"


def require_frame_model(params: ModelParams) -> None:
    if not params.has_frames:
        raise InputError(
            "this model was trained without local conditioning, so it takes no --condition. "
            "To continue a recording, use --wav_seed."
        )


def _mels_of_file(path: Path, params: ModelParams) -> np.ndarray:
    peaks = [float(np.abs(b).max()) for b in decode_blocks(path, params.sample_rate) if len(b)]
    if not peaks:
        raise DecodeError(path, "it holds no samples")
    gain = np.float32(fitting_gain(max(peaks)))
    blocks = (block * gain for block in decode_blocks(path, params.sample_rate))
    return log_mels(blocks, mel_settings(params))


def read_frames(condition: Condition, params: ModelParams) -> np.ndarray:
    """[frames, channels]. For a mel model, one axis means audio at its sample rate."""
    require_frame_model(params)
    name, has_mels = name_of(condition), params.local_condition == "mel"
    if not isinstance(condition, (str, os.PathLike)):
        frames = np.asarray(condition)
        if frames.ndim == 1 and has_mels:
            frames = log_mels([require_mono(frames, name)], mel_settings(params))
    elif name.lower().endswith(".npy"):
        frames = open_frames(name, wanted_shape(params))
    elif has_mels:
        frames = _mels_of_file(require_file(Path(name)), params)
    else:
        raise InputError(
            f"this model was trained on your own frames, which it cannot compute from {name}. "
            f"Give a .npy file of {wanted_shape(params)}."
        )
    frames = checked_shape(frames, params, name)
    require_finite(frames, params, name)
    return frames


def find_conditions(folder: Path, params: ModelParams) -> dict[str, Path]:
    """Each usable file below `folder`, by the relative name of the WAV file to make from it."""
    require_frame_model(params)
    files = {file.name: Path(file.path) for file in walk_files(os.fspath(folder))}
    audio = [name for name in files if is_audio_name(name) and params.local_condition == "mel"]
    stems = {name: posixpath.splitext(name)[0] for name in files}
    # Frames that lie beside their audio may be another tool's, so the audio goes first.
    audio_stems = {stems[name] for name in audio}
    arrays = [
        name for name in files if name.lower().endswith(".npy") and stems[name] not in audio_stems
    ]
    if not audio + arrays:
        kinds = "audio or .npy" if params.local_condition == "mel" else ".npy"
        raise InputError(f"{folder} has no {kinds} files. Point --condition at some.")
    uses = Counter(stems[name] for name in audio + arrays)
    return {f"{stems[n] if uses[stems[n]] == 1 else n}.wav": files[n] for n in audio + arrays}
