"""Judges of generated audio, beyond the product's own scores and sound check."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Mapping, Sequence

import librosa
import numpy as np
import soxr
from rapidfuzz.distance import Levenshtein

from benchmarks.harness import run_in_peer_environment
from wavenet.audio.mel import log_mels
from wavenet.audio.similarity import predicted_opinion
from wavenet.config.mel_formats import MEL_FORMATS

Clips = Sequence[np.ndarray]

RATE = 22_050  # Of the clips whose rate is not given.
_MELS = MEL_FORMATS["hifigan"]
_SECOND = RATE // _MELS.hop
_CLOSE_SEMITONES = 0.2  # So noise has 40% of its energy that close to a key.
_KEY_HERTZ = (100, 4_200)


def at_16_khz(audio: np.ndarray, rate: int) -> np.ndarray:
    return audio if rate == 16_000 else soxr.resample(audio, rate, 16_000)


def distill_mos(rows: Mapping[str, Sequence[np.ndarray]], rate: int) -> dict[str, float]:
    """The mean of each row's clips."""
    clips = {
        f"{title} {index}": at_16_khz(audio, rate)
        for title, row in rows.items()
        for index, audio in enumerate(row)
    }
    np.savez("clips.npz", **clips)  # type: ignore[arg-type]
    scores = run_in_peer_environment("distill_mos", "clips.npz")
    return {
        title: float(np.mean([scores[f"{title} {index}"] for index in range(len(row))]))
        for title, row in rows.items()
    }


def word_errors(texts: Sequence[str], clips: Sequence[np.ndarray], rate: int) -> tuple[int, int]:
    """Whisper's errors in the clips of these texts, and the number of words."""
    numbered = {str(index): at_16_khz(audio, rate) for index, audio in enumerate(clips)}
    np.savez("clips.npz", **numbered)  # type: ignore[arg-type]
    Path("truths.json").write_text(json.dumps(dict(zip(numbered, texts))))
    truths, recognised = run_in_peer_environment("whisper", "clips.npz", "truths.json")
    errors = sum(Levenshtein.distance(truths[name], words) for name, words in recognised.items())
    return errors, sum(map(len, truths.values()))


def dnsmos(clips: Clips, rate: int) -> float:
    """The mean over stretches of ten seconds of the joined clips. It scores nine at a time."""
    joined = at_16_khz(np.concatenate(clips), rate)
    parts = np.array_split(joined, max(len(joined) // 160_000, 1))
    return float(np.mean(np.array([predicted_opinion(part) for part in parts], float)))


def likeness(clips: Clips, recordings: Clips, rate: int) -> float:
    """The mean cosine between each clip's speaker vector and the mean one of the recordings."""
    gain = np.concatenate(recordings).std() / np.concatenate(clips).std()  # Level sways the judge.
    both = [*(gain * audio for audio in clips), *recordings]
    np.savez("clips.npz", *(at_16_khz(audio, rate) for audio in both))
    vectors = np.array([*run_in_peer_environment("speaker_vectors", "clips.npz").values()])
    speaker = vectors[len(clips) :].mean(axis=0)
    return float(np.mean(vectors[: len(clips)] @ speaker) / np.linalg.norm(speaker))


def _voiced_hertz(audio: np.ndarray, rate: int) -> np.ndarray:
    """By pYIN, which is not the tracker that voices learn from."""
    slow = soxr.resample(audio, rate, 8_000)
    hertz = librosa.pyin(slow, fmin=55, fmax=500, sr=8_000, frame_length=400, resolution=0.2)[0]
    return hertz[~np.isnan(hertz)]


def pitch_deciles(clips: Clips, rate: int) -> np.ndarray:
    """The 10th, 50th and 90th percentile, in hertz."""
    return np.percentile(np.concatenate([_voiced_hertz(c, rate) for c in clips]), [10, 50, 90])


def final_pitch(audio: np.ndarray, rate: int) -> float:
    """The median hertz of the last tenth of a second that is voiced."""
    return float(np.median(_voiced_hertz(audio, rate)[-8:]))


def levelled_mels(audio: np.ndarray) -> np.ndarray:
    """[frames, bands], at one RMS."""
    return log_mels([audio * (0.05 / audio.std())], _MELS)


def distance_to_nearest_second(clips: Clips, training: Clips) -> float:
    """The RMS difference of log-mels from the nearest second, as a mean over the clips' seconds."""
    known = np.concatenate([levelled_mels(audio) for audio in training])
    centre = known.mean(axis=0)
    known -= centre
    starts = len(known) - _SECOND + 1
    squares = np.convolve((known**2).sum(axis=1, dtype=np.float64), np.ones(_SECOND), "valid")
    distances = []
    for mels in (levelled_mels(audio) - centre for audio in clips):
        for second in mels[: len(mels) // _SECOND * _SECOND].reshape(-1, _SECOND, _MELS.bands):
            products = sum(row[t : t + starts] for t, row in enumerate(second @ known.T))
            nearest = (squares - 2 * products).min() + (second**2).sum()
            distances.append(np.sqrt(max(nearest, 0) / second.size))
    return float(np.mean(distances))


def digits_recognised(clips: Clips) -> list[int]:
    np.savez("clips.npz", *(at_16_khz(audio, RATE) for audio in clips))
    return list(run_in_peer_environment("whisper_digits", "clips.npz").values())


def share_close_to_keys(clips: Clips) -> float:
    """Of the energy in the range of a piano's melodies, with each clip counting alike."""
    hertz = librosa.fft_frequencies(sr=RATE, n_fft=8_192)
    is_in_range = (hertz > _KEY_HERTZ[0]) & (hertz < _KEY_HERTZ[1])
    semitones = librosa.hz_to_midi(hertz[is_in_range])
    is_close = np.abs(semitones - np.rint(semitones)) < _CLOSE_SEMITONES
    spectra = ((np.abs(librosa.stft(a, n_fft=8_192)) ** 2).sum(axis=1)[is_in_range] for a in clips)
    return float(np.mean([energy[is_close].sum() / energy.sum() for energy in spectra]))


def onsets_a_second(clips: Clips) -> float:
    onsets = sum(len(librosa.onset.onset_detect(y=audio, sr=RATE)) for audio in clips)
    return onsets * RATE / sum(map(len, clips))


def level_range(audio: np.ndarray) -> float:
    """The decibels between the loudest and the quietest ten seconds."""
    parts = np.array_split(audio, round(len(audio) / RATE / 10))
    return float(np.ptp([20 * np.log10(part.std()) for part in parts]))
