"""Real files in odd formats, and what ffmpeg adds."""

import hashlib
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

from tests.helpers import execute, inspect, tone, write_audio
from wavenet.audio.decode import DecodeError, read_audio


def test_each_encoding_of_one_sound_gives_that_sound(real_data):
    paths = sorted((real_data / "audio/formats/cpython").glob("pluck-*"))
    expected = wavfile.read(paths[0].with_name("pluck-pcm16.wav"))[1].mean(axis=1) / 2**15
    assert len(paths) == 15
    for path in paths:
        np.testing.assert_allclose(read_audio(path, 11025), expected, atol=0.02, err_msg=path.name)


def test_wav_variants_agree_with_scipy_or_are_refused(real_data, with_ffmpeg):
    refused = []
    for path in sorted((real_data / "audio/formats/scipy").glob("*.wav")):
        if "ulaw" in path.name:  # SciPy cannot read it.
            assert len(read_audio(path, 8000)) == 9
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            rate, data = wavfile.read(path)
        full_scale = 1 if data.dtype.kind == "f" else 2.0 ** (8 * data.itemsize - 1)
        channels = data.reshape(len(data), -1) / full_scale - (data.dtype.kind == "u")
        try:
            actual = read_audio(path, rate)
        except DecodeError:
            refused.append(path.stem.split("-")[-1])
            continue
        np.testing.assert_allclose(actual, channels.mean(axis=1), atol=1e-6, err_msg=path.name)
    assert refused == ["36bit", "45bit", "53bit"]


def test_flac_files_decode_to_the_samples_whose_checksum_they_carry(real_data, with_ffmpeg):
    paths = sorted((real_data / "audio/formats/flac").glob("*.flac"))
    assert len(paths) == 6
    for path in paths:
        header = path.read_bytes()[:42]
        packed = int.from_bytes(header[18:26], "big")
        rate, channels, bits = packed >> 44, (packed >> 41 & 7) + 1, (packed >> 36 & 31) + 1
        raw = execute(["ffmpeg", "-i", path, "-f", "s16le", "-"], text=False).stdout
        samples = np.frombuffer(raw, "<i2").reshape(-1, channels)
        assert hashlib.md5((samples >> 16 - bits).tobytes()).digest() == header[26:], path.name
        np.testing.assert_allclose(read_audio(path, rate), samples.mean(axis=1) / 2**15, atol=1e-6)


@pytest.fixture
def m4a(with_ffmpeg, tmp_path):
    write_audio(tmp_path / "a.wav", tone(440, 16000, rate=16000), 16000)
    execute(["ffmpeg", "-i", "a.wav", "a.m4a"])
    return tmp_path / "a.m4a"


@pytest.mark.parametrize("name", ["-i.m4a", "concat:a.wav|a.wav", "pipe:0", "-", "é %d ?.M4A"])
def test_m4a_is_read_from_the_file_named_whatever_the_name(m4a, name):
    shutil.copy(m4a, name)
    audio = read_audio(Path(name), 8000)
    assert 8000 <= len(audio) < 9000
    np.testing.assert_allclose(audio[1000:7000], tone(440, 8000)[1000:7000], atol=0.05)


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile a.m4a\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.m4a\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_no_other_file(m4a, text):
    m4a.with_name("list.m4a").write_text(text)
    with pytest.raises(DecodeError, match="not recognised"):
        read_audio(Path("list.m4a"), 8000)


def test_without_ffmpeg_it_says_that_ffmpeg_would_help(m4a, without_ffmpeg):
    assert "skipped a.m4a: Format not recognised; installing ffmpeg" in inspect(".").stdout
