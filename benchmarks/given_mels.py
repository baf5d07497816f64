"""A vocoder on other tools' mels, and on mels blurred as a text-to-speech model's are."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pystoi
from scipy.ndimage import gaussian_filter

import wavenet
from benchmarks import copies
from benchmarks.corpora import scored_sets
from benchmarks.harness import RATE, run_in_peer_environment, scratch, spread
from tests.reference_mels import CONVENTIONS, reference_mels
from wavenet.audio.decode import read_audio

# The Gaussian's deviations over the logarithms: in frames, and in bands.
BLURS = ((1, 0.5), (1.5, 1))


def mean_stoi(paths: list[Path], row: list[np.ndarray], rate: int) -> float:
    scores = []
    for path, copy in zip(paths, row):
        original, copy = read_audio(path, RATE), copies.at_16_khz(copy, rate)
        scores.append(pystoi.stoi(original[: len(copy)], copy[: len(original)], RATE))
    return float(np.mean(scores))


def tools_mels(clips: list[np.ndarray], name: str) -> list[np.ndarray]:
    if name != "speecht5":
        return [reference_mels(audio, name) for audio in clips]
    np.savez("clips.npz", *clips)
    keys = run_in_peer_environment("speecht5_mels.py", "clips.npz")
    return [np.load("clips.npz")[key] for key in keys]


def report_format(vocoder: wavenet.Sampler, paths: list[Path], name: str) -> None:
    rate, hop = CONVENTIONS[name].rate, CONVENTIONS[name].hop
    clips = [read_audio(path, rate) for path in paths]
    made = [vocoder.generate(condition=m, mel_format=name, seed=0) for m in tools_mels(clips, name)]
    pairs = list(zip(clips, made))
    frames = [(len(copy) * rate / vocoder.sample_rate - len(audio)) / hop for audio, copy in pairs]
    decibels = [20 * np.log10(copy.std() / audio.std()) for audio, copy in pairs]
    print(
        f"{name}: length {spread(frames, 2)} frames, level {spread(decibels, 2)} dB, "
        f"STOI {mean_stoi(paths, made, vocoder.sample_rate):.3f}",
        flush=True,
    )


def report_blur(vocoder: wavenet.Sampler, paths: list[Path], blur: tuple[float, float]) -> None:
    mels = [gaussian_filter(vocoder.frames(path), blur, mode="nearest") for path in paths]
    alone = [copies.network_alone(vocoder, each) for each in mels]
    rows = {"network alone": alone}
    for passes in (4, vocoder.params.refine):
        rows[f"{passes} passes"] = [copies.refined(vocoder, *x, passes) for x in zip(mels, alone)]
    rows["noise, refined"] = [
        copies.refined(vocoder, each, copies.filtered_noise(vocoder, each)) for each in mels
    ]
    rows["Griffin-Lim"] = [copies.griffin_lim(vocoder, each) for each in mels]
    for title, opinion in copies.distill_mos(rows, vocoder.sample_rate).items():
        stoi = mean_stoi(paths, rows[title], vocoder.sample_rate)
        print(f"blur {blur}, {title}: Distill-MOS {opinion:.2f}, STOI {stoi:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", type=lambda text: Path(text).resolve())
    parser.add_argument("model")
    parser.add_argument("set", help="ljspeech, librispeech, libritts or vctk")
    arguments = parser.parse_args()
    vocoder = wavenet.load(arguments.model)
    paths = scored_sets(arguments.audio)[arguments.set]
    with scratch():
        for name in CONVENTIONS:
            report_format(vocoder, paths, name)
        for blur in BLURS:
            report_blur(vocoder, paths, blur)


if __name__ == "__main__":
    main()
