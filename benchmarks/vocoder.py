"""A mel vocoder on held-out speech, beside the originals and two baselines with no network."""

from __future__ import annotations

import argparse
import os
import time
from pathlib import Path
from typing import Sequence

import librosa
import numpy as np
import pystoi
from scipy.ndimage import gaussian_filter

import wavenet
from benchmarks import judges
from benchmarks.corpora import scored_sets, transcripts
from benchmarks.harness import RATE, run_in_peer_environment, scratch, spread
from tests.reference_mels import CONVENTIONS, reference_mels
from wavenet.audio.decode import read_audio
from wavenet.audio.similarity import Original
from wavenet.features.excitation import HEADROOM, Synthesis
from wavenet.features.frames import Track
from wavenet.features.refinement import Refiner
from wavenet.tasks.task import weighted_means

_DEEP_VOICE_HERTZ = 150
_HIGH_BAND_HERTZ = 8_000
_FULL_BAND_SETS = ("libritts", "vctk", "ljspeech")
# The Gaussian's deviations over the logarithms: in frames, and in bands.
_BLURS = ((1, 0.5), (1.5, 1))
_NO_PRIME = np.zeros(0)


def network_alone(vocoder: wavenet.Sampler, mels: np.ndarray) -> np.ndarray:
    return vocoder.generate(condition=mels, seed=len(mels), refine=0, mel_format="own")


def refined(
    vocoder: wavenet.Sampler, mels: np.ndarray, audio: np.ndarray, passes: int | None = None
) -> np.ndarray:
    """What `generate` would make of this output of the network."""
    params = vocoder.params
    track = Track.from_array(params, mels)
    refiner = Refiner(params.mel_settings, track.rows, passes or params.refine, _NO_PRIME)
    return refiner.add(audio, is_last=True)


def filtered_noise(vocoder: wavenet.Sampler, mels: np.ndarray) -> np.ndarray:
    """White noise in the network's place."""
    params = vocoder.params
    noise = np.random.default_rng(0).normal(0, 1 / HEADROOM, len(mels) * params.hop_length)
    return Synthesis(params, Track.from_array(params, mels), _NO_PRIME).filter(noise)


def griffin_lim(vocoder: wavenet.Sampler, mels: np.ndarray) -> np.ndarray:
    """librosa's, with its default of 32 passes with momentum."""
    settings = vocoder.params.mel_settings
    magnitudes = librosa.feature.inverse.mel_to_stft(
        np.exp(mels).T, sr=settings.sample_rate, n_fft=settings.fft, power=1, fmax=settings.highest
    )
    copy = librosa.griffinlim(
        magnitudes, hop_length=settings.hop, win_length=settings.window, random_state=0
    )
    return np.pad(copy, (settings.hop // 2, 0))  # The frames are centred half a hop later.


def mels_for(vocoder: wavenet.Sampler, audio: np.ndarray) -> np.ndarray:
    """[frames, bands], made by librosa if the format is another tool's."""
    name = vocoder.params.mel_format
    return reference_mels(audio, name).T if name in CONVENTIONS else vocoder.frames(audio)


def rows_of(vocoder: wavenet.Sampler, clips: list[np.ndarray]) -> dict[str, list[np.ndarray]]:
    mels = [mels_for(vocoder, audio) for audio in clips]
    alone = [network_alone(vocoder, each) for each in mels]
    return {
        "originals": clips,
        "network alone": alone,
        "network, refined": [refined(vocoder, *each) for each in zip(mels, alone)],
        "noise, refined": [refined(vocoder, m, filtered_noise(vocoder, m)) for m in mels],
        "Griffin-Lim": [griffin_lim(vocoder, each) for each in mels],
    }


def similarity(originals: Sequence[Original], row: Sequence[np.ndarray], rate: int) -> str:
    scores = [o.compare(copy, rate, with_opinion=False) for o, copy in zip(originals, row)]
    shown = f"STOI {weighted_means(scores)['stoi']:.3f}"
    are_deep = [np.nanmedian(original.pitch) < _DEEP_VOICE_HERTZ for original in originals]
    for title, wanted in (("deep", True), ("other", False)):
        own = [score for score, is_deep in zip(scores, are_deep) if is_deep == wanted]
        if own:
            agreement = weighted_means(own)["pitch_agreement"]
            shown += f", pitch of {len(own)} {title} voices {agreement:.3f}"
    return shown


def high_band_decibels(audio: np.ndarray, rate: int) -> float:
    powers = np.abs(np.fft.rfft(audio)) ** 2 / len(audio)
    return 10 * np.log10(powers[np.fft.rfftfreq(len(audio), 1 / rate) > _HIGH_BAND_HERTZ].sum())


def word_errors(paths: Sequence[Path], row: Sequence[np.ndarray], rate: int) -> str:
    texts = transcripts(paths[0].parents[1])
    errors, total = judges.word_errors([texts[path.stem] for path in paths], row, rate)
    return f"{errors / total:.1%} ({errors} of {total})"


def report_quality(vocoder: wavenet.Sampler, name: str, paths: list[Path], words: bool) -> None:
    rate = vocoder.sample_rate
    clips = [read_audio(path, rate) for path in paths]
    originals = [Original(audio, rate) for audio in clips]
    rows = rows_of(vocoder, clips)
    for title, opinion in judges.distill_mos(rows, rate).items():
        line = f"{name}, {title}: Distill-MOS {opinion:.2f}"
        if title != "originals":
            line += f", {similarity(originals, rows[title], rate)}"
        if words and name == "ljspeech":
            line += f", word errors {word_errors(paths, rows[title], rate)}"
        print(line, flush=True)
    if name in _FULL_BAND_SETS and rate > 2 * _HIGH_BAND_HERTZ:
        differences = [
            high_band_decibels(copy, rate) - high_band_decibels(audio, rate)
            for audio, copy in zip(clips, rows["network, refined"])
        ]
        print(f"{name}, above 8 kHz: {spread(differences, 1)} dB from the originals")


def report_speed(vocoder: wavenet.Sampler, paths: list[Path]) -> None:
    """On one core, from mels to refined audio."""
    rate, hop = vocoder.sample_rate, vocoder.params.hop_length
    all_mels = [vocoder.frames(path) for path in paths]
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    vocoder.generate(hop, condition=all_mels[0])
    for title, refine in (("network alone", 0), ("refined", None)):
        factors = []
        for mels in all_mels:
            started = time.perf_counter()
            audio = vocoder.generate(condition=mels, refine=refine)
            factors.append(len(audio) / rate / (time.perf_counter() - started))
        print(f"{title}: {spread(factors, 1)} times real time")

        frames = iter(list(all_mels[0][:, None]))
        started = time.perf_counter()
        next(vocoder.stream(condition=frames, refine=refine, block_size=hop))
        seconds = time.perf_counter() - started
        needed = len(all_mels[0]) - len(list(frames))
        print(
            f"{title}: the first audio needs {needed} frames ({1000 * needed * hop / rate:.0f} ms "
            f"of speech), and {1000 * seconds:.0f} ms of computing"
        )


def mean_stoi(paths: list[Path], row: list[np.ndarray], rate: int) -> float:
    scores = []
    for path, copy in zip(paths, row):
        original, copy = read_audio(path, RATE), judges.at_16_khz(copy, rate)
        scores.append(pystoi.stoi(original[: len(copy)], copy[: len(original)], RATE))
    return float(np.mean(scores))


def tools_mels(clips: list[np.ndarray], name: str) -> list[np.ndarray]:
    if name != "speecht5":
        return [reference_mels(audio, name) for audio in clips]
    np.savez("clips.npz", *clips)
    keys = run_in_peer_environment("speecht5_mels", "clips.npz")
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
    alone = [network_alone(vocoder, each) for each in mels]
    rows = {"network alone": alone}
    for passes in (4, vocoder.params.refine):
        rows[f"{passes} passes"] = [refined(vocoder, *x, passes) for x in zip(mels, alone)]
    rows["noise, refined"] = [
        refined(vocoder, each, filtered_noise(vocoder, each)) for each in mels
    ]
    rows["Griffin-Lim"] = [griffin_lim(vocoder, each) for each in mels]
    for title, opinion in judges.distill_mos(rows, vocoder.sample_rate).items():
        stoi = mean_stoi(paths, rows[title], vocoder.sample_rate)
        print(f"blur {blur}, {title}: Distill-MOS {opinion:.2f}, STOI {stoi:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", type=lambda text: Path(text).resolve())
    parser.add_argument("model")
    parser.add_argument("sets", nargs="+", help="ljspeech, librispeech, libritts or vctk")
    parser.add_argument("--words", action="store_true", help="count word errors on ljspeech")
    parser.add_argument("--speed", action="store_true", help="measure speed and delay instead")
    parser.add_argument("--given_mels", action="store_true", help="play other tools' mels instead")
    arguments = parser.parse_args()
    vocoder = wavenet.load(arguments.model)
    sets = scored_sets(arguments.audio)
    with scratch():
        for name in arguments.sets:
            if arguments.speed:
                report_speed(vocoder, sets[name])
            elif arguments.given_mels:
                for mel_format in CONVENTIONS:
                    report_format(vocoder, sets[name], mel_format)
                for blur in _BLURS:
                    report_blur(vocoder, sets[name], blur)
            else:
                report_quality(vocoder, name, sets[name], arguments.words)


if __name__ == "__main__":
    main()
