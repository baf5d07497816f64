"""Opening and checking the arrays of frames that users bring. Nothing is ever unpickled."""

from __future__ import annotations

import logging
import math
import os
from typing import Mapping

import numpy as np

from wavenet.config.architecture import FRAME_LOG_DEVIATION, FRAME_MEAN
from wavenet.config.params import ModelParams
from wavenet.errors import InputError, listing, printable
from wavenet.system.files import SIGNS_OF_DAMAGE, read_arrays

log = logging.getLogger(__name__)


_HOW_TO_SAVE = {
    **dict.fromkeys(
        (".pt", ".pth"), 'numpy.save("mel.npy", torch.load(path).detach().float().cpu().numpy())'
    ),
    **dict.fromkeys((".h5", ".hdf5"), 'numpy.save("mel.npy", h5py.File(path)["feats"][()])'),
}
READABLE_SUFFIXES = (".npy", ".npz")
_ARRAY_ERRORS = (*SIGNS_OF_DAMAGE, OverflowError)  # Mapping a huge shape raises that.

_FRAMES_AT_ONCE = 4096
_SPARE_FRAMES = 2  # Tools differ in how they pad a recording's ends.
_LARGEST_VALUE = 1e9
_LARGEST_LOG_MEL = 30
_MAX_MEAN_SCORE = 5  # The training frames have at most 1.


def is_array_file(path: str | os.PathLike) -> bool:
    return os.fsdecode(path).lower().endswith((*READABLE_SUFFIXES, *_HOW_TO_SAVE))


def refuse_other_tools_file(path: str | os.PathLike) -> None:
    code = _HOW_TO_SAVE.get(os.path.splitext(path)[1].lower())
    if code:
        raise InputError(
            f"cannot read {printable(os.fspath(path))}: frames must be in .npy or .npz. Save "
            f"them so in the tool that made them, with code such as {code}."
        )


def open_frames(path: str | os.PathLike, wanted: str, channels: int) -> np.ndarray:
    """Map a `.npy` file, or read the one array of an `.npz` with an axis of `channels`."""
    name = printable(os.fspath(path))
    refuse_other_tools_file(path)
    if not os.path.isfile(path):
        raise InputError(f"there is no file {name}. Save frames of {wanted} there with numpy.save.")
    try:
        if os.fspath(path).lower().endswith(".npz"):
            return _only_fitting_array(path, channels)
        return np.lib.format.open_memmap(os.fspath(path), mode="r")
    except _ARRAY_ERRORS as error:
        cause = "it holds Python objects" if "object" in str(error).lower() else str(error)
        raise InputError(
            f"cannot read {name} as frames: {cause}. Save one array of "
            f"{wanted} numbers with numpy.save."
        ) from error


def _only_fitting_array(path: str | os.PathLike, channels: int) -> np.ndarray:
    arrays = read_arrays(path)
    fitting = [a for a in arrays.values() if a.ndim in (2, 3) and channels in a.shape[-2:]]
    if len(arrays) == 1:
        return next(iter(arrays.values()))
    if len(fitting) != 1:
        found = listing([f"{printable(key)} {list(a.shape)}" for key, a in arrays.items()])
        raise ValueError(f"{len(fitting)} of its arrays ({found}) could be the frames")
    return fitting[0]


def wanted_shape(params: ModelParams, samples: int | None = None) -> str:
    frames = "frames" if samples is None else math.ceil(samples / params.condition_hop)
    return f"[{frames}, {params.lc_channels}]"


def checked_targets(frames: np.ndarray, params: ModelParams, name: str) -> np.ndarray:
    """Return a checked float32 copy of the [frames, channels] that a model predicts."""
    as_condition = ModelParams(local_condition="npy", lc_channels=params.target_channels)
    frames = checked_shape(frames, as_condition, name, width_key="target_channels")
    require_finite(frames, as_condition, name)
    return np.array(frames, np.float32, order="C")


def fits_audio(frames: int, samples: int, params: ModelParams) -> bool:
    return abs(frames - samples / params.condition_hop) <= _SPARE_FRAMES


def checked_shape(
    frames: np.ndarray,
    params: ModelParams,
    name: str,
    samples: int | None = None,
    width_key: str = "lc_channels",
) -> np.ndarray:
    """Return [frames, channels], or raise. Any `samples` need a frame for each of their hops."""
    width = params.lc_channels
    hop = params.condition_hop
    wanted = wanted_shape(params, samples)
    found = f"{printable(name)} has the shape {list(frames.shape)}, but the model needs {wanted}"
    if frames.dtype.kind not in "fiub":
        raise InputError(f"{found} of real numbers, not {frames.dtype}. Convert it to float32.")
    if frames.ndim == 1 and width == 1:
        frames = frames[:, None]
    if frames.ndim != 2 or not len(frames):
        raise InputError(f"{found}. Save one row for each frame, with no batch axis.")
    if frames.shape[1] != width:
        fix = (
            "It looks transposed: save frames.T instead"
            if len(frames) == width
            else f'Make {width} values a frame, or train with "{width_key}": {frames.shape[1]}'
        )
        raise InputError(f"{found}. {fix}.")
    if samples is not None and not fits_audio(len(frames), samples, params):
        if hop == 1:
            each = f"one for each {params.sample_noun} to predict"
            raise InputError(f"{found}: {each}. Make both at the same rate.")
        fix = "Correct the hop or the sample rate"
        if params.local_condition == "mel":
            fix = "Name their convention with --mel_format"
        raise InputError(
            f"{found}: its audio has {samples:,} samples at {params.sample_rate} Hz, and "
            f'"hop_length" is {hop}. These frames suggest a hop of {samples / len(frames):.0f}. '
            f"{fix}, or make the frames from the untrimmed audio."
        )
    return frames


def require_finite(frames: np.ndarray, params: ModelParams, name: str) -> None:
    largest = _LARGEST_LOG_MEL if params.local_condition == "mel" else _LARGEST_VALUE
    for first in range(0, len(frames), _FRAMES_AT_ONCE):
        block = np.asarray(frames[first : first + _FRAMES_AT_ONCE], np.float64)
        with np.errstate(invalid="ignore"):
            bad = np.argwhere(~(np.abs(block) <= largest))
        if len(bad):
            row, column = bad[0]
            value = "NaN" if np.isnan(block[row, column]) else f"{block[row, column]:g}"
            fix = (
                "Give natural logarithms of magnitudes, not decibels, floored at 1e-5"
                if params.local_condition == "mel"
                else "Replace such values, such as an unvoiced F0, with 0"
            )
            raise InputError(
                f"{printable(name)}, of shape {list(frames.shape)}, holds {value} in frame "
                f"{first + row}, but the model needs {wanted_shape(params)} of finite "
                f"values within ±{largest:g}. {fix}."
            )


def require_same_units(frames: np.ndarray, weights: Mapping[str, np.ndarray], name: str) -> None:
    """Refuse frames that are too far from those of training to be in the same units."""
    frames = np.asarray(frames[:: len(frames) // _FRAMES_AT_ONCE + 1], np.float64)
    mean = weights[FRAME_MEAN][: frames.shape[1]]
    deviation = np.exp(weights[FRAME_LOG_DEVIATION][: frames.shape[1]])
    scores = np.median(np.abs(frames - mean), axis=0) / deviation
    is_flag = np.isin(frames, (0, 1)).all(axis=0)  # A rare one is far from its mean when set.
    scores[is_flag] = 0
    if scores.mean() > _MAX_MEAN_SCORE:
        worst = scores.argmax()
        raise InputError(
            f"{printable(name)} is not in the units that the model was trained on: channel {worst} "
            f"is about {np.median(frames[:, worst]):.3g}, and was {mean[worst]:.3g} ± "
            f"{deviation[worst]:.2g}. Make the frames as those for training were made."
        )


def warn_if_unusual(
    frames: np.ndarray, params: ModelParams, weights: Mapping[str, np.ndarray], name: str
) -> None:
    """Warn of frames that may be right, but of which the model has seen few."""
    width = params.lc_channels
    frames = np.asarray(frames[:: len(frames) // _FRAMES_AT_ONCE + 1, :width], np.float64)
    mean = weights[FRAME_MEAN][:width]
    deviation = np.exp(weights[FRAME_LOG_DEVIATION][:width])
    scores = (frames - mean) / deviation
    if np.abs(scores.mean(axis=0)).mean() > 2 or np.sqrt(np.mean(scores**2)) > 4:
        log.warning(
            f"{printable(name)} is far from the frames that the model was trained on: its values "
            f"are {frames.mean():.3g} ± {frames.std(axis=0).mean():.2g}, and those were "
            f"{mean.mean():.3g} ± {deviation.mean():.2g}. Check the units and the level."
        )


def read_targets(path: str, params: ModelParams) -> np.ndarray:
    """Return a whole file of the [frames, channels] that a model predicts."""
    channels = params.target_channels
    return checked_targets(open_frames(path, f"[frames, {channels}]", channels), params, path)
