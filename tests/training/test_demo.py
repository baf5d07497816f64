import os
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.helpers import ROOT, execute, record

pytestmark = pytest.mark.slow

INSTRUMENTS = ("bass", "clarinet", "flute")


def frames(paths):
    clips = [soundfile.read(str(path))[0] for path in paths]
    return np.concatenate([c[: len(c) // 500 * 500].reshape(-1, 500) for c in clips])


def spectrum(frames):
    """Decibels in 25 bands."""
    power = np.abs(np.fft.rfft(frames * np.hanning(500))[:, 1:]) ** 2
    return 10 * np.log10(power.mean(axis=0).reshape(25, -1).mean(axis=1))


def pitch(frames):
    """In semitones. Each instrument's strongest partial is its fundamental."""
    strongest = np.abs(np.fft.rfft(frames * np.hanning(500), 8000))[:, 40:].argmax(axis=1) + 40
    return 12 * np.log2(np.median(strongest))


@pytest.mark.drill
def test_each_instrument_is_nearest_to_its_own_training_audio(tmp_path):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS"))}
    result = execute(["make", "-C", ROOT, "demo", f"DEMO_DIR={tmp_path}"], 0, 900, env=environment)
    assert f"tensorboard --logdir {tmp_path}" in result.stdout
    corpus = Path(record(tmp_path)["options"]["data_dir"])
    training = {name: frames((corpus / name).iterdir()) for name in INSTRUMENTS}
    for name in INSTRUMENTS:
        generated = frames([tmp_path / f"{name}.wav"])
        for measure in (spectrum, pitch):
            distances = {
                other: np.abs(measure(generated) - measure(audio)).mean()
                for other, audio in training.items()
            }
            assert min(distances, key=distances.get) == name, (measure.__name__, distances)
        assert distances[name] < 4, "further than the instrument's own notes are from each other"
