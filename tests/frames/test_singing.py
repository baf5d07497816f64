"""The singing commands of examples/singing/README.md, on two made-up songs and for a few steps."""

import os
import re
import shlex
import sys

import numpy as np
import pytest
import soundfile

from tests.helpers import ROOT, execute, vowel, write_audio
from wavenet.audio.mel import log_mels
from wavenet.config.mel_formats import MelSettings
from wavenet.features.pitch import pitch_from_mels

pytestmark = pytest.mark.slow


def write_song(path, hertz, labels):
    breath = np.random.RandomState(0).normal(0, 1e-3, 6400)
    write_audio(path.with_suffix(".wav"), np.append(breath, vowel(25600, hertz, 32000)), 32000)
    path.with_suffix(".lab").write_bytes(labels.encode())


@pytest.mark.drill
def test_from_recordings_to_a_transposed_song(tmp_path):
    songs = tmp_path / "songs"
    write_song(songs / "song_004", 220, "0 2000000 pau\n2000000 10000000 a\n")
    in_context = "\ufeff0 2000000 p@xx^xx-pau+a=xx/A:1-1\r\n2000000 10000000 v@xx^pau-a+xx=xx\r\n"
    write_song(songs / "song_007", 250, in_context)

    page = (ROOT / "examples/singing/README.md").read_text().replace("\\\n", "")
    commands = re.findall(r"^    ((?:python|wavenet) .*)", page, re.MULTILINE)
    output = ""
    for command in commands:
        words = shlex.split(command.replace(" examples/", f" {ROOT}/examples/"))
        if words[0] == "wavenet":
            words = ["python", "-m", *words, "--num_steps=30", "--clip_seconds=0"]
        environment = {**os.environ, "PYTHONPATH": str(ROOT)}
        output += execute([sys.executable, *words[1:]], env=environment).stdout
    assert len(commands) == 4 and "never heard" not in output and "free generation" in output

    audio, rate = soundfile.read("sung.wav")
    assert len(audio) / rate == pytest.approx(1, abs=0.006)
    settings = MelSettings(rate, 80, hop=256, window=2048, fft=2048, lowest=0, highest=4000)
    pitch = pitch_from_mels(log_mels([audio[rate // 2 :]], settings), settings)
    assert np.median(pitch.hertz) == pytest.approx(250 * 2 ** (2 / 12), rel=0.02)
