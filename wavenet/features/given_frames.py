"""The frames that users bring: which way round they are, and in which format."""

from __future__ import annotations

import math
from typing import Iterable, Iterator

import numpy as np

from wavenet.errors import InputError, printable
from wavenet.features.checks import checked_shape, require_finite
from wavenet.features.frames import mel_settings
from wavenet.spec import checks
from wavenet.spec.mel_formats import MEL_FORMAT_NAMES, MEL_FORMATS, OWN, parameters_of_format
from wavenet.spec.params import ModelParams

_FRAMES_TO_JUDGE_BY = 4096
# Speech has a mean near -5.5 and a deviation near 2 in natural logarithms: 2.3 times base 10's.
_LOWEST_BASE_10_MEAN = -4.3
_MOST_BASE_10_DEVIATION = 1.3
_LEAST_NATURAL_DEVIATION = 1.5
_MOST_STANDARDISED_MEAN = 0.8


def own_format(params: ModelParams) -> str | None:
    """The `mel_format` for frames that are the model's already."""
    return OWN if params.local_condition == "mel" else None


class GivenFrames:
    """Reads arrays for a model. Its mels may come in any layout, and in `mel_format`."""

    def __init__(self, params: ModelParams, mel_format: str | None) -> None:
        mel_format = checks.optional(checks.one_of(MEL_FORMAT_NAMES))(mel_format, "mel_format")
        self._has_mels = params.local_condition == "mel"
        if mel_format and not self._has_mels:
            raise InputError(
                '--mel_format needs a model with "local_condition": "mel". Leave it out.'
            )
        self.mel_format = mel_format
        self.params = params  # Of a model that would take these frames as they are.
        if mel_format in MEL_FORMATS:
            self.params = ModelParams(mel_format=mel_format, **parameters_of_format(mel_format))
        self._settings = mel_settings(self.params)
        self.conversion = None
        if self._settings != mel_settings(params):
            from wavenet.audio.mel_conversion import MelConversion  # Imports numba.

            self.conversion = MelConversion(self._settings, mel_settings(params))

    def has_bands_first(self, array: np.ndarray) -> bool | None:
        """None if the shape cannot tell."""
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
        """A view of [frames, channels], which must fit `samples` of audio if that is given.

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
            array = array.T if bands_first else array
        return checked_shape(array, self.params, name, samples)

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
        """As `by_frame`, with every value read."""
        frames = self.by_frame(array, name, bands_first, samples)
        require_finite(frames, self.params, name)
        return frames

    def converted(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """To the model's own format."""
        return self.conversion.of_blocks(blocks) if self.conversion else iter(blocks)

    def doubt(self, frames: np.ndarray, was_rearranged: bool) -> str | None:
        """Why checked frames are probably not what they are taken for. It follows their name."""
        if not self._has_mels or self.mel_format == OWN:
            return None
        padding = int((~frames.any(axis=1)).sum())
        if padding:
            return (
                f"has {padding:,} frames of zeros, probably a batch's padding. A logarithm of 0 "
                "is loud noise, not silence: cut them off."
            )
        doubt = self._doubt_of_units(frames[:: len(frames) // _FRAMES_TO_JUDGE_BY + 1])
        if not doubt and was_rearranged and self.params.mel_format == OWN:
            return (
                "is laid out as other tools save mels, but is read in this model's own format. "
                "If it is another tool's, its length and pitch will be wrong without --mel_format."
            )
        return doubt

    def _doubt_of_units(self, frames: np.ndarray) -> str | None:
        values = frames.astype(np.float64)
        mean = values.mean()
        deviation = values.std()
        if values.min() >= 0:
            return "has no negative value, so it may hold magnitudes. Give their logarithms."
        if abs(mean) < _MOST_STANDARDISED_MEAN and np.abs(values.mean(axis=0)).max() < 1.5:
            return (
                "looks standardised, as ParallelWaveGAN's and ESPnet's mels often are. Multiply "
                "each band by the corpus's deviation, and add its mean."
            )
        is_natural = self._settings.log_base == math.e
        if is_natural and mean > _LOWEST_BASE_10_MEAN and deviation < _MOST_BASE_10_DEVIATION:
            return (
                "looks like base-10 logarithms, but is read as natural ones. If so, give "
                "--mel_format speecht5 or parallelwavegan."
            )
        if not is_natural and mean < _LOWEST_BASE_10_MEAN and deviation > _LEAST_NATURAL_DEVIATION:
            return (
                "looks like natural logarithms, but is read as base-10 ones. If so, give "
                "--mel_format hifigan, or another that has them."
            )
        return None
