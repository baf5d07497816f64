"""Score free generation of the held-out songs, beside each phone's mean frame and WORLD's copy."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import world
from conditions import SILENCE, phone_of_each_frame, read_labels
from scipy.ndimage import gaussian_filter1d
from sing import generate_frames

_SMOOTHING_FRAMES = 3  # The deviation that is best for the baseline, on a training song.
_WARPING = 0.5  # The all-pass constant that follows the mel scale at 32 kHz.
_ORDERS = np.arange(1, 25)  # Order 0 is the level.


def mel_cepstra(frames: np.ndarray) -> np.ndarray:
    log_amplitudes = np.log(world.power_spectrum(frames)) / 2
    angles = np.linspace(0, np.pi, log_amplitudes.shape[1])
    warped = angles + 2 * np.arctan(_WARPING * np.sin(angles) / (1 - _WARPING * np.cos(angles)))
    basis = np.cos(np.outer(warped, _ORDERS)) * np.gradient(warped)[:, None]
    return log_amplitudes @ basis * 2 / np.pi


def distortions(frames: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Mel-cepstral, in decibels, for each frame."""
    squares = (mel_cepstra(frames) - mel_cepstra(real)) ** 2
    return 10 / np.log(10) * np.sqrt(2 * squares.sum(axis=1))


def phone_names(labels: Path, frames: int) -> np.ndarray:
    phones = read_labels(labels)
    return np.array([phone.name for phone in phones])[phone_of_each_frame(phones, frames)]


def mean_frames(songs: Path, prepared: Path, names: np.ndarray) -> np.ndarray:
    """The baseline with no network. A phone that was never sung gets the mean of all."""
    arrays = {path.stem: np.load(path) for path in sorted(prepared.glob("training/*.npy"))}
    frames = np.vstack(list(arrays.values()))
    sung = np.hstack([phone_names(songs / f"{s}.lab", len(array)) for s, array in arrays.items()])
    means = {name: frames[sung == name].mean(axis=0) for name in set(sung)}
    overall = frames.mean(axis=0)
    steps = np.array([means.get(name, overall) for name in names])
    return gaussian_filter1d(steps, _SMOOTHING_FRAMES, axis=0)


def score(model: str, songs: Path, prepared: Path, song: str) -> None:
    real = np.load(prepared / "held_out" / f"{song}.npy")
    f0 = np.load(prepared / "f0" / f"{song}.npy")
    names = phone_names(songs / f"{song}.lab", len(real))
    is_sung = names != SILENCE
    rows = {
        "WORLD's copy": real,
        "each phone's mean": mean_frames(songs, prepared, names),
        "free generation": generate_frames(model, prepared, songs / f"{song}.lab", f0),
    }
    for title, frames in rows.items():
        direct = distortions(frames, real)[is_sung]
        quarters = " ".join(f"{part.mean():.2f}" for part in np.array_split(direct, 4))
        heard = world.analyse(world.synthesise(f0, frames))
        through_audio = distortions(heard.frames[: len(real)], real)[is_sung]
        ratios = heard.f0[: len(f0)][f0 > 0] / f0[f0 > 0]
        in_tune = np.abs(np.log2(np.maximum(ratios, 1e-9))) < 0.5 / 12
        print(
            f"{song}, {title}: {direct.mean():.2f} dB in frames (by quarter: {quarters}), "
            f"{through_audio.mean():.2f} dB in audio, {in_tune.mean():.1%} within 50 cents"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a run directory or an export")
    parser.add_argument("songs", type=Path, help="the folder of recordings and labels")
    parser.add_argument("prepared", type=Path, help="the folder that prepare.py made")
    arguments = parser.parse_args()
    for path in sorted(arguments.prepared.glob("held_out/*.npy")):
        score(arguments.model, arguments.songs, arguments.prepared, path.stem)


if __name__ == "__main__":
    main()
