"""The frames that users bring: which way round they are, and in which format."""

from __future__ import annotations

import math
from typing import Iterable, Iterator

import numpy as np

from wavenet.audio.mel import rms_of_frames
from wavenet.config import checks
from wavenet.config.mel_formats import MEL_FORMAT_NAMES, MEL_FORMATS, OWN, format_parameters
from wavenet.config.params import ModelParams
from wavenet.errors import InputError, printable
from wavenet.features.frame_arrays import checked_shape, fits_audio, require_finite

_FRAMES_TO_JUDGE_BY = 4096
# Speech has a median near -5.5 in natural logarithms, and its loudest twentieth starts about 3.5
# above that. Both are 2.3 times base 10's.
_MIN_BASE_10_MEDIAN = -4.3
_BASE_10_SPREADS = (0.7, 2.25)
_MIN_NATURAL_SPREAD = 2.6
_MAX_STANDARDISED_MEAN = 0.8
_MAX_RMS = 2  # A square wave at full scale has 1, and predictions overshoot a little.
_MAX_PADDING = 0.1  # A network's last layers may leave its padding only near 0.


def _is_padding(mels: np.ndarray) -> np.ndarray:
    """Return which frames are a batch's zeros. As logarithms, they would be a blast of noise."""
    return (np.abs(mels).max(axis=-1) < _MAX_PADDING) & (mels.min(axis=-1) <= 0)


def _without_padding(mels: np.ndarray) -> np.ndarray:
    if not _is_padding(mels[[0, -1]]).any():
        return mels
    real = np.flatnonzero(~_is_padding(mels))
    return mels[real[0] : real[-1] + 1] if len(real) else mels


class GivenFrames:
    """Reads arrays for a model. Its mels may come in any layout, and in `mel_format`."""

    def __init__(self, params: ModelParams, mel_format: str | None) -> None:
        mel_format = checks.one_of(*MEL_FORMAT_NAMES).optional(mel_format, "mel_format")
        self._has_mels = params.local_condition == "mel"
        if mel_format and not self._has_mels:
            raise InputError(
                '--mel_format needs a model with "local_condition": "mel". Leave it out.'
            )
        self.mel_format = mel_format
        self.params = params  # Of a model that would take these frames as they are.
        if mel_format in MEL_FORMATS:
            self.params = ModelParams(mel_format=mel_format, **format_parameters(mel_format))
        self._settings = self.params.mel_settings
        self.conversion = None
        if self._settings != params.mel_settings:
            from wavenet.features.mel_conversion import MelConversion  # Imports numba.

            self.conversion = MelConversion(self._settings, params.mel_settings)

    def has_bands_first(self, array: np.ndarray) -> bool | None:
        """Return whether the array is [bands, frames], or None if its shape cannot tell."""
        bands = self.params.lc_channels
        if not self._has_mels or array.ndim < 2 or array.shape[-2] != bands:
            return False
        if array.shape[-1] != bands:
            return True
        is_ours = self.mel_format == OWN or (self.params.mel_format == OWN and array.ndim == 2)
        return False if is_ours else None

    def by_frame(
        self,
        array: np.ndarray,
        name: str,
        bands_first: bool | None = None,
        samples: int | None = None,
    ) -> np.ndarray:
        """Return a view of [frames, channels] without padding, which must fit any `samples`.

        `bands_first` is how arrays from the same source lie. It settles a square one.
        """
        channels = self.params.lc_channels
        if bands_first is None or array.shape[-2:] != (channels, channels):
            bands_first = self.has_bands_first(array)
        if bands_first is None:
            raise InputError(
                f"{printable(name)} has the shape {list(array.shape)}, so either axis could be "
                "time. Repeat its last frame once. If it is [frames, bands] in the model's "
                "format, --mel_format own says so."
            )
        if self._has_mels:
            self._require_bands(array, name)
            array = array[0] if array.ndim == 3 else array
            array = checked_shape(array.T if bands_first else array, self.params, name)
            # If they fit their audio as they are, that is padded too.
            if samples is None or not fits_audio(len(array), samples, self.params):
                array = _without_padding(array)
        return checked_shape(array, self.params, name, samples)

    def is_all_padding(self, array: np.ndarray) -> bool:
        """Return whether an array of any layout holds nothing but a batch's zeros."""
        return self._has_mels and array.dtype.kind in "fiu" and bool(_is_padding(array.ravel()))

    def _require_bands(self, array: np.ndarray, name: str) -> None:
        found = f"{printable(name)} has the shape {list(array.shape)}"
        if array.ndim == 3 and len(array) != 1:
            raise InputError(f"{found}, which is a batch. Give each of its items on its own.")
        if array.ndim in (2, 3) and self.params.lc_channels not in array.shape[-2:]:
            fitting = [key for key, each in MEL_FORMATS.items() if each.bands in array.shape[-2:]]
            reader = f"{self.mel_format} mels have" if self.conversion else "the model needs"
            raise InputError(
                f"{found}, but {reader} {self.params.lc_channels} bands. Name the convention "
                f"with --mel_format: {' or '.join(fitting or MEL_FORMATS)}."
            )

    def checked(
        self,
        array: np.ndarray,
        name: str,
        bands_first: bool | None = None,
        samples: int | None = None,
    ) -> np.ndarray:
        """Return `by_frame` of the array, after checking every value."""
        frames = self.by_frame(array, name, bands_first, samples)
        require_finite(frames, self.params, name)
        return frames

    def converted(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield the blocks in the model's own format."""
        return self.conversion.convert_blocks(blocks) if self.conversion else iter(blocks)

    def doubt(self, frames: np.ndarray, was_rearranged: bool) -> str | None:
        """Say why the frames are probably not what they are taken for, to follow their name."""
        if not self._has_mels or self.mel_format == OWN:
            return None
        frames = _without_padding(frames)
        some = frames[:: len(frames) // _FRAMES_TO_JUDGE_BY + 1]
        doubt = self._doubt_of_units(some.astype(np.float64)) or self.flaw(frames)
        if not doubt and was_rearranged and self.params.mel_format == OWN:
            return (
                "is laid out as other tools save mels, and this model has a format of its own. "
                "Name theirs with --mel_format, or give --mel_format own."
            )
        return doubt

    def flaw(self, frames: np.ndarray) -> str | None:
        """Return why no audio has these checked frames, even a few. It follows their name."""
        if not self._has_mels:
            return None
        if _is_padding(frames).any():
            return "is all zeros, or has zeros between sounds. Give one item of a batch at a time."
        rms = self.peak_rms(frames)
        if rms > _MAX_RMS:
            return (
                f"would be {20 * math.log10(rms):.0f} dB over full scale, so it does not hold "
                f"{self.params.mel_format} mels. Undo any scaling, such as decibels mapped to "
                "[-4, 4] or standard scores, and name the convention with --mel_format."
            )
        return None

    def peak_rms(self, frames: np.ndarray) -> float:
        """Return about the level of the loudest frame's audio."""
        settings = self._settings
        blocks = np.array_split(frames, len(frames) // _FRAMES_TO_JUDGE_BY + 1)
        return max(float(rms_of_frames(block, settings).max()) for block in blocks)

    def _doubt_of_units(self, frames: np.ndarray) -> str | None:
        values = frames[np.ptp(frames, axis=1) > 0]  # Digital silence tells nothing of units.
        if not len(values):
            return None
        settings = self._settings
        median, loud = np.percentile(values, [50, 95])
        if values.min() >= 0 and median < 1:
            return "has no negative value, so it holds magnitudes or is scaled. Give logarithms."
        if (values == -4).mean() > 0.01:
            return "stops at -4, like decibels scaled to [-4, 4]. Give logarithms of magnitudes."
        if median < math.log(settings.floor, settings.log_base) - 1:
            return "lies mostly under its format's floor. Give logarithms of magnitudes, unscaled."
        is_centred = abs(values.mean()) < _MAX_STANDARDISED_MEAN and values.std() > 0.5
        if is_centred and np.abs(values.mean(axis=0)).max() < 1.5:
            return (
                "looks standardised, as ParallelWaveGAN's and ESPnet's mels often are. Multiply "
                "each band by the corpus's deviation, and add its mean."
            )
        is_base_10 = settings.log_base == 10
        is_low = median < _MIN_BASE_10_MEDIAN
        if is_base_10 and is_low and loud - median > _MIN_NATURAL_SPREAD:
            return (
                "looks like natural logarithms, but is read as base-10 ones. Give "
                "--mel_format hifigan, or another that has them."
            )
        is_narrow = _BASE_10_SPREADS[0] < loud - median < _BASE_10_SPREADS[1]
        # Noisy audio is narrow too, so a format that the user names is believed.
        if is_narrow and not (is_base_10 or is_low or settings.is_htk or self.mel_format):
            return (
                "looks like base-10 logarithms, but is read as natural ones. Give "
                "--mel_format speecht5, parallelwavegan or parallelwavegan24k, or "
                "confirm its format with --mel_format."
            )
        return None
