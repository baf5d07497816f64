import numpy as np

from tests.helpers import inspect, tone, write_audio


def test_report(tmp_path):
    second = tone(200, 16000, rate=16000)
    write_audio(tmp_path / "audio/ann/a.wav", np.append(second, np.zeros(32000)), 16000)
    write_audio(tmp_path / "audio/b\tob/b.flac", second, 16000)
    write_audio(tmp_path / "audio/ann/hush.wav", np.zeros(100))
    lines = inspect("audio").stdout.splitlines()
    assert lines[1].endswith(
        "audio: 2 files, 0.00 hours (2.1 s) at 16000 Hz; 1.9 s of silence trimmed; 1 skipped"
    )
    assert lines[2:5] == [
        "2 speakers:",
        "  ann (id 0): 1 file, 0.00 hours (1.1 s)",
        "  b\\tob (id 1): 1 file, 0.00 hours (1.0 s)",
    ]
    assert lines[-1] == "skipped ann/hush.wav: it is silent"


def test_vctk(real_data):
    stdout = inspect(real_data / "audio" / "vctk").stdout
    assert "40 files" in stdout and "p228 (id 228): 10 files" in stdout
