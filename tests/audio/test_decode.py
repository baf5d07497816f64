import struct

import numpy as np
import pytest
import soundfile

from tests.helpers import tone, write_audio
from wavenet.audio.decode import DecodeError, read_audio
from wavenet.audio.encode import WavWriter, is_generated

pytestmark = pytest.mark.tf1


@pytest.mark.parametrize(
    "name, rate, channels, subtype",
    [
        ("a.wav", 8000, 1, "PCM_U8"),
        ("a.WAV", 44100, 2, "PCM_24"),
        ("a.wav", 96000, 6, "FLOAT"),
        ("a.Flac", 22050, 2, "PCM_16"),
        ("a.ogg", 44100, 2, "VORBIS"),
        ("a.opus", 48000, 1, "OPUS"),
        ("a.MP3", 44100, 2, "MPEG_LAYER_III"),
        ("a.aiff", 16000, 1, "PCM_32"),
    ],
)
def test_formats_decode_to_the_same_tone(tmp_path, name, rate, channels, subtype):
    audio = np.tile(tone(440, 3 * rate, rate=rate)[:, None], channels)
    container = {"format": "OGG"} if subtype == "OPUS" else {}
    path = write_audio(tmp_path / name, audio, rate, subtype=subtype, **container)
    decoded = read_audio(path, 16000)
    assert decoded.dtype == np.float32 and len(decoded) == 48000
    np.testing.assert_allclose(
        decoded[2000:-2000], tone(440, 48000, rate=16000)[2000:-2000], 0, 0.03
    )


def test_flac_of_unknown_length(real_data):
    path = real_data / "audio/formats/flac/45_no_total_number_of_samples_set.flac"
    assert 16000 < len(read_audio(path, 16000)) < 30 * 16000


def test_unusable_files_say_why(tmp_path):
    (tmp_path / "text.wav").write_text("not audio")
    write_audio(tmp_path / "empty.wav", np.zeros(0))
    write_audio(tmp_path / "nan.wav", np.array([0, np.nan]), subtype="FLOAT")
    for name, reason in (("text", "not recognised"), ("empty", "no samples"), ("nan", "NaN")):
        with pytest.raises(DecodeError, match=reason):
            read_audio(tmp_path / f"{name}.wav", 8000)


def test_written_wav_is_valid_after_every_block(tmp_path):
    with open(tmp_path / "out.wav", "wb") as file:
        writer = WavWriter(file, 8000)
        for blocks in (1, 2):
            writer.write(np.array([-2, -1, 0.25, 1]))
            samples, rate = soundfile.read(str(tmp_path / "out.wav"), dtype="int16")
            assert (samples.tolist(), rate) == ([-32768, -32768, 8192, 32767] * blocks, 8000)


@pytest.mark.parametrize("sample_format", ["int16", "int24", "float32"])
def test_written_wav_is_laid_out_as_riff_says_and_marked(tmp_path, sample_format):
    path = tmp_path / "out.wav"
    with open(path, "wb") as file:
        writer = WavWriter(file, 8000, sample_format=sample_format)
        for samples in (3, 6, 9):
            writer.write(np.full(3, 0.25))
            data = path.read_bytes()
            assert len(data) % 2 == 0 and struct.unpack("<I", data[4:8]) == (len(data) - 8,)
            assert (b"fact" + struct.pack("<II", 4, samples) in data) == (
                sample_format == "float32"
            )
            assert soundfile.read(str(path))[0].tolist() == [0.25] * samples and is_generated(path)
    with open(path, "wb") as file:
        WavWriter(file, 8000, rewind=False, sample_format=sample_format).write(np.zeros(3))
    assert is_generated(path)


def test_channels_that_cancel_give_the_loudest_and_others_their_mean(tmp_path):
    left, other = np.pad(tone(200, 9000), (200_000, 0)), np.pad(tone(310, 9000), (200_000, 0))
    for right, expected in (
        (-0.98 * left, left),
        (other, (left + other) / 2),
        (0 * left, left / 2),
    ):
        path = write_audio(tmp_path / "a.wav", np.stack([right, left], 1), subtype="FLOAT")
        np.testing.assert_allclose(read_audio(path, 8000), expected, atol=1e-6)


def test_the_contents_count_and_not_the_extension(tmp_path):
    path = write_audio(tmp_path / "a.mp3", tone(200, 900), format="FLAC")
    np.testing.assert_allclose(read_audio(path, 8000), tone(200, 900), atol=1e-4)


def test_a_cut_wav_gives_what_is_left_and_a_cut_flac_says_so(tmp_path):
    audio = np.random.RandomState(0).uniform(-0.5, 0.5, 400_000)
    for name in ("a.wav", "a.flac"):
        path = write_audio(tmp_path / name, audio)
        path.write_bytes(path.read_bytes()[:600_045])
    np.testing.assert_allclose(read_audio(tmp_path / "a.wav", 8000), audio[:300_000], atol=1e-4)
    with pytest.raises(DecodeError, match="cut short or damaged"):
        read_audio(tmp_path / "a.flac", 8000)
