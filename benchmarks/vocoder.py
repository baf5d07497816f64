"""Vocoders on LJSpeech's clips 0081 to 0090, beside the originals and two baselines."""

from __future__ import annotations

import argparse
import json
import os
import time
from pathlib import Path
from typing import Callable

import librosa
import numpy as np
from rapidfuzz.distance import Levenshtein

import wavenet
from benchmarks.harness import RATE, run_in_peer_environment, scratch, spread
from wavenet.audio.decode import read_audio
from wavenet.audio.lpc import HEADROOM
from wavenet.evaluation.scores import pooled_similarity
from wavenet.evaluation.similarity import Original
from wavenet.features.excitation import Synthesis
from wavenet.features.frames import Track

Method = Callable[[np.ndarray], np.ndarray]


def baselines(vocoder: wavenet.Sampler) -> dict[str, Method]:
    """Both start from the vocoder's own mels."""
    params = vocoder.params

    def griffin_lim(audio: np.ndarray) -> np.ndarray:
        mels = np.exp(vocoder.frames(audio)).T
        magnitudes = librosa.feature.inverse.mel_to_stft(
            mels, sr=RATE, n_fft=params.fft_size, power=1
        )
        copy = librosa.griffinlim(
            magnitudes,
            hop_length=params.hop_length,
            win_length=params.window_length,
            random_state=0,
        )
        return np.pad(copy, (params.hop_length // 2, 0))  # Our frames are centred half a hop later.

    def noise(audio: np.ndarray) -> np.ndarray:
        synthesis = Synthesis(params, Track.of_array(params, vocoder.frames(audio)), np.zeros(0))
        return synthesis.audio_of(np.random.default_rng(0).normal(0, 1 / HEADROOM, len(audio)))

    return {"Griffin-Lim": griffin_lim, "white noise through the filter": noise}


def copier(vocoder: wavenet.Sampler) -> Method:
    return lambda audio: vocoder.generate(condition=audio, seed=len(audio))


def word_errors(copies: dict[str, np.ndarray], transcripts: dict[str, str]) -> str:
    np.savez("clips.npz", **copies)  # type: ignore[arg-type]
    Path("truths.json").write_text(json.dumps(transcripts))
    truths, recognised = run_in_peer_environment("whisper.py", "clips.npz", "truths.json")
    errors = sum(Levenshtein.distance(truths[name], words) for name, words in recognised.items())
    total = sum(len(truths[name]) for name in recognised)
    return f"{errors / total:.1%} ({errors} of {total})"


def speed_on_one_core(vocoder: wavenet.Sampler, clips: list[np.ndarray]) -> str:
    """From audio to audio: features and filter included."""
    cores = os.sched_getaffinity(0)
    factors = []
    os.sched_setaffinity(0, [min(cores)])
    for audio in clips:
        started = time.perf_counter()
        factors.append(
            len(vocoder.generate(condition=audio)) / RATE / (time.perf_counter() - started)
        )
    os.sched_setaffinity(0, cores)
    return spread(factors, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ljspeech", type=Path, help="the folder with metadata.csv and wavs")
    parser.add_argument("models", nargs="+", help="16 kHz mel vocoders")
    parser.add_argument("--no_baselines", action="store_true")
    arguments = parser.parse_args()
    rows = (arguments.ljspeech / "metadata.csv").read_text().splitlines()[80:90]
    transcripts = {row.split("|")[0]: row.split("|")[-1] for row in rows}
    clips = {n: read_audio(arguments.ljspeech / "wavs" / f"{n}.wav", RATE) for n in transcripts}
    originals = {name: Original(audio, RATE) for name, audio in clips.items()}
    vocoders = {name: wavenet.load(name) for name in arguments.models}
    methods: dict[str, Method] = {}
    if not arguments.no_baselines:
        methods = {"originals": np.copy, **baselines(vocoders[arguments.models[0]])}
    methods.update({name: copier(vocoder) for name, vocoder in vocoders.items()})
    with scratch():
        for title, method in methods.items():
            copies = {name: method(audio) for name, audio in clips.items()}
            scores = pooled_similarity([originals[n].compare(c, RATE) for n, c in copies.items()])
            shown = ", ".join(f"{key} {value:.3f}" for key, value in scores.items())
            print(f"{title}: {shown}, word errors {word_errors(copies, transcripts)}")
    for name, vocoder in vocoders.items():
        factor = speed_on_one_core(vocoder, list(clips.values()))
        print(f"{name}: {factor} times real time on one core")


if __name__ == "__main__":
    main()
