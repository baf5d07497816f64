import os

import numpy as np
import pytest
import soundfile

from tests.helpers import ROOT, execute

pytestmark = pytest.mark.slow

KEYNOTES = {"bass": 130.8, "clarinet": 261.6, "flute": 523.3}


def semitones(path, keynote):
    """Of each 16th of a second. Each instrument's strongest partial is its fundamental."""
    frames = soundfile.read(str(path))[0].reshape(-1, 500)
    hertz = np.abs(np.fft.rfft(frames * np.hanning(500), 8000))[:, 1:].argmax(axis=1) + 1
    return 12 * np.log2(hertz / keynote)


@pytest.mark.drill
def test_each_instrument_plays_a_tune_in_its_own_scale_and_the_verdict_says_so(tmp_path):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS"))}
    result = execute(["make", "-C", ROOT, "demo", f"DEMO_DIR={tmp_path}"], 0, 900, env=environment)
    assert f"tensorboard --logdir {tmp_path}" in result.stdout
    assert "The model makes music like the recordings" in result.stdout
    for name, keynote in KEYNOTES.items():
        played = semitones(tmp_path / f"{name}.wav", keynote)
        is_note = np.abs(played[:, None] - [0, 2, 4, 7, 9]) < 0.4
        assert is_note.any(axis=1).mean() > 0.6, name  # Chance gives under 0.3.
        assert np.count_nonzero(np.diff(is_note.argmax(axis=1)[is_note.any(axis=1)])) >= 8, name
