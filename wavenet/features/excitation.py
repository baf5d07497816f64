"""Audio to the signal that the network models, and back: by linear prediction or pre-emphasis."""

from __future__ import annotations

import numpy as np

from wavenet.audio import lpc
from wavenet.features.frames import Track, mel_settings
from wavenet.spec.params import ModelParams


def _filters(params: ModelParams, track: Track | None, start: int, samples: int) -> lpc.Filters:
    if track is None or not params.lpc_order:
        return lpc.emphasis_filters(params.pre_emphasis, samples)
    first, skipped = divmod(start, params.hop_length)
    mels = track.rows(first - 1, (start + samples) // params.hop_length + 2)
    filters = lpc.filters_from_mels(mels, mel_settings(params), params.lpc_order)
    return filters._replace(rows=filters.rows[skipped : skipped + samples])


def excitation_of(
    audio: np.ndarray, params: ModelParams, track: Track | None, start: int
) -> np.ndarray:
    """From the track's sample `start` on. `audio` begins `filter_order` samples before that."""
    if not params.filter_order:
        return audio
    filters = _filters(params, track, start, len(audio) - params.filter_order)
    return np.clip(lpc.analyse(filters, audio), -1, 1)


class Synthesis:
    """The inverse of `excitation_of`, block by block, after the audio in `prime`."""

    def __init__(self, params: ModelParams, track: Track | None, prime: np.ndarray) -> None:
        self._params = params
        self._track = track
        self._time = len(prime)
        self._past = np.pad(prime, (params.filter_order, 0))[len(prime) :]

    def audio_of(self, excitation: np.ndarray) -> np.ndarray:
        if not self._params.filter_order:
            return excitation
        filters = _filters(self._params, self._track, self._time, len(excitation))
        audio = lpc.synthesise(filters, excitation, self._past)
        self._past = np.append(self._past, audio)[len(audio) :]
        self._time += len(audio)
        # Only what leaves is clipped. Fed back, a clipped peak would make the filter howl.
        return np.clip(np.nan_to_num(audio), -1, 1).astype(np.float32)
