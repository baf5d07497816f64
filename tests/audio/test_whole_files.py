"""A file gives all of its audio, or is named in a warning."""

import os
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.helpers import execute, write_audio
from wavenet.audio.containers import AUDIO_SUFFIXES
from wavenet.audio.decode import DecodeError, DecodeReport, decode_blocks, read_audio

RATE = 16_000
SECONDS = 4
ID3V1 = b"TAG" + b"A title".ljust(125, b"\0")
ID3V2 = b"ID3\3\0\0\0\0\x20\0" + (b"\xff\xfb\x90\0" * 1024)  # A picture can look like frames.
APE = b"x" * 40 + b"APETAGEX" + struct.pack("<4I8x", 2000, 72, 1, 0)

# By extension: ffmpeg's muxer, and its other flags. Those with no entry it cannot write.
ENCODERS = {
    "wav": "wav",
    "rf64": "wav -rf64 always",
    "w64": "w64",
    "aiff": "aiff",
    "aifc": "aiff -c:a pcm_f32be",
    "au": "au",
    "caf": "caf",
    "flac": "flac",
    "ogg": "ogg -c:a libvorbis",
    "oga": "ogg -c:a flac",
    "opus": "opus",
    "mp3": "mp3 -q:a 2",
    "aac": "adts",
    "ac3": "ac3 -ar 32000",
    "m4a": "ipod -movflags frag_keyframe+empty_moov",
    "mp4": "mp4 -movflags frag_keyframe+empty_moov",
    "mov": "mov -movflags frag_keyframe+empty_moov",
    "3gp": "3gp -c:a aac -movflags frag_keyframe+empty_moov",
    "wma": "asf -c:a wmav2",
    "mka": "matroska",
    "webm": "webm",
    "wv": "wv",
}
SPELLINGS_AND_OTHERS = {"wave", "aif", "snd", "m4b", "mkv", "sph", "amr", "ape"}


def decoded(path):
    """The seconds that it gives, and the warning."""
    report = DecodeReport()
    return sum(map(len, decode_blocks(Path(path), RATE, report))) / RATE, report.warning


def seconds_by_ffmpeg(path):
    words = ["ffmpeg", "-v", "quiet", "-i", path, "-ar", RATE, "-f", "s16le", "-"]
    return len(execute(words, text=False).stdout) / 2 / RATE


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Loud and then quiet, so that a guess from the first frame's bitrate is far too short."""
    audio = np.random.RandomState(0).normal(0, 0.2, SECONDS * RATE)
    audio[RATE // 2 :] = 0.1 * np.sin(np.arange(len(audio) - RATE // 2) / 9)
    return write_audio(tmp_path_factory.mktemp("source") / "source.wav", audio, RATE)


def encoded(source, extension, piped=False):
    muxer, *flags = ENCODERS[extension].split()
    words = ["ffmpeg", "-y", "-v", "error", "-i", source, *flags, "-f", muxer]
    if piped:
        return execute([*words, "-"], text=False).stdout
    execute([*words, "encoded"])
    return Path("encoded").read_bytes()


def test_every_extension_is_covered_here():
    assert {suffix[1:] for suffix in AUDIO_SUFFIXES} == set(ENCODERS) | SPELLINGS_AND_OTHERS


@pytest.mark.parametrize("extension", ENCODERS)
def test_plain_piped_tagged_and_joined_files_give_all_that_ffmpeg_does(
    source, extension, with_ffmpeg
):
    plain, piped = encoded(source, extension), encoded(source, extension, piped=True)
    path = Path(f"a.{extension}")
    path.write_bytes(plain)
    seconds = seconds_by_ffmpeg(path)
    assert seconds == pytest.approx(SECONDS, abs=0.2)
    variants = {
        "plain": (plain, 1),
        "piped": (piped, 1),
        "ID3v1": (plain + ID3V1, 1),
        "ID3v2": (ID3V2 + plain, 1),
        "piped, with three tags": (ID3V2 + piped + APE + ID3V1, 1),
        "joined": (plain + plain, 2),
        "joined, with tags between": (plain + ID3V1 + ID3V2 + piped + plain, 3),
    }
    for name, (data, copies) in variants.items():
        path.write_bytes(data)
        actual, warning = decoded(path)
        assert actual == pytest.approx(copies * seconds, abs=0.2 * copies), (name, warning)
        assert copies > 1 or not warning, name


def test_sphere_and_amr(source, with_ffmpeg):
    soundfile.write("a.sph", soundfile.read(source)[0], RATE, format="NIST")
    Path("a.amr").write_bytes(b"#!AMR\n" + (b"\x3c" + bytes(31)) * 50 * SECONDS)
    for path in map(Path, ("a.sph", "a.amr")):
        assert decoded(path) == (pytest.approx(seconds_by_ffmpeg(path), abs=0.01), "")
        path.write_bytes(path.read_bytes() * 2)
        assert decoded(path)[0] == pytest.approx(2 * SECONDS, abs=0.02)


def with_data_size(path, size):
    data = path.read_bytes()
    Path("a.wav").write_bytes(
        data[:4] + struct.pack("<I", 36 + size) + data[8:40] + struct.pack("<I", size) + data[44:]
    )
    return "a.wav"


def test_a_wav_whose_recorder_left_no_size_or_a_stale_one(source, without_ffmpeg):
    unsized = Path(with_data_size(source, 0))
    np.testing.assert_array_equal(read_audio(unsized, RATE), read_audio(source, RATE))
    stale = Path(with_data_size(source, 2 * RATE))
    np.testing.assert_array_equal(read_audio(stale, RATE), read_audio(source, RATE))
    for junk in (b"some notes" * 999, np.random.RandomState(0).bytes(9999), bytes(9999)):
        stale.write_bytes(source.read_bytes() + junk)
        assert decoded(stale)[0] == SECONDS


def test_metadata_after_the_samples_is_not_taken_for_audio(source):
    Path("a.wav").write_bytes(
        source.read_bytes() + b"id3 " + struct.pack("<I", 99_999) + bytes(99_999)
    )
    assert decoded("a.wav") == (SECONDS, "")


@pytest.mark.drill
def test_a_wav_over_4_gib_whose_size_has_wrapped(tmp_path, without_ffmpeg):
    path = write_audio(tmp_path / "a.wav", np.ones(1000) / 2, RATE, subtype="DOUBLE")
    os.truncate(path, path.stat().st_size + 2**32)
    assert decoded(path) == (pytest.approx((1000 + 2**32 / 8) / RATE, abs=1e-6), "")


@pytest.mark.parametrize("flags", ["-ar 8000", "-ar 22050 -ac 2", "-ar 44100", "-ar 48000 -ac 2"])
def test_without_ffmpeg_joined_and_unindexed_mp3s_are_whole(
    source, flags, with_ffmpeg, monkeypatch
):
    execute(["ffmpeg", "-i", source, *flags.split(), "other.wav"])
    plain, piped = encoded("other.wav", "mp3"), encoded("other.wav", "mp3", piped=True)
    foreign = encoded(source, "mp3", piped=True)
    monkeypatch.setenv("PATH", "")
    for pieces in ([piped], [plain, piped], [piped, ID3V1, plain], [foreign, APE, ID3V2, piped]):
        Path("a.mp3").write_bytes(b"".join(pieces))
        copies = min(len(pieces), 2)
        seconds, warning = decoded("a.mp3")
        assert 0 <= seconds / copies - SECONDS < 0.2 and not warning
    Path("a.mp3").write_bytes(plain)
    Path("b.mp3").write_bytes(plain * 2)
    once, twice = (read_audio(Path(name), RATE) for name in ("a.mp3", "b.mp3"))
    np.testing.assert_array_equal(twice, np.tile(once, 2))


def test_a_header_in_a_files_metadata_or_samples_starts_no_other_file(source, without_ffmpeg):
    header = bytes(300) + source.read_bytes()[:44] + bytes(300)
    audio = np.random.RandomState(0).randint(-(2**15), 2**15, SECONDS * RATE).astype(np.int16)
    files = {}
    for name, order in (("a.flac", ">i2"), ("a.wav", "<i2"), ("a.mp3", "<i2")):
        audio[9000:9022] = np.frombuffer(header[300:344], order)
        files[name] = write_audio(Path(name).absolute(), audio, RATE).read_bytes()
    application = b"\2" + (4 + len(header)).to_bytes(3, "big") + b"riff" + header
    files["a.flac"] = files["a.flac"][:42] + application + files["a.flac"][42:]
    files["a.mp3"] += ID3V2[:10] + header.ljust(len(ID3V2) - 10, b"\0")
    for name, data in files.items():
        Path(name).write_bytes(data)
        assert decoded(name) == (SECONDS, ""), name


@pytest.mark.parametrize("extension", ["ogg", "mp3", "mka", "flac"])
def test_damage_in_the_middle_is_never_passed_over(source, extension, with_ffmpeg):
    data = encoded(source, extension)
    start, stop = len(data) * 5 // 10, len(data) * 8 // 10
    Path("a.wav").write_bytes(data[:start] + bytes(stop - start) + data[stop:])
    try:
        seconds, warning = decoded("a.wav")
    except DecodeError as error:
        seconds, warning = 0, error.reason
    assert seconds < SECONDS - 0.2 and warning


@pytest.mark.parametrize("extension", ["wav", "aiff", "au", "w64", "mp3", "opus"])
def test_a_file_that_is_cut_short_is_named(source, extension, with_ffmpeg):
    data = encoded(source, extension)
    Path("a.wav").write_bytes(data[: len(data) * 3 // 4])
    seconds, warning = decoded("a.wav")
    assert 0 < seconds < SECONDS - 0.2 and warning


@pytest.mark.parametrize(
    "first, second",
    [("flac", "wav"), ("wav", "flac"), ("mp3", "m4a"), ("mp3", "aac"), ("flac", "mp3")],
)
def test_different_formats_joined_are_read_or_named(source, first, second, with_ffmpeg):
    Path("a.wav").write_bytes(encoded(source, first) + encoded(source, second))
    seconds, warning = decoded("a.wav")
    assert warning and (second == "aac" or seconds == pytest.approx(2 * SECONDS, abs=0.2))


def test_a_stale_rf64_size_two_ogg_tracks_and_a_video_without_sound(source, with_ffmpeg):
    data = bytearray(encoded(source, "rf64"))
    data[28:44] = struct.pack("<2Q", 2 * RATE, RATE)
    Path("a.wav").write_bytes(data)
    assert decoded("a.wav") == (SECONDS, "")
    execute(["ffmpeg", "-i", source, "-i", source, "-map", "0", "-map", "1", "two.ogg"])
    assert decoded("two.ogg") == (pytest.approx(SECONDS, abs=0.1), "")
    execute(["ffmpeg", "-f", "lavfi", "-i", "color=size=16x16:duration=0.1", "mute.mp4"])
    with pytest.raises(DecodeError, match="no audio track"):
        decoded("mute.mp4")


@pytest.mark.parametrize("second", ["-b:a 48k", "-b:a 160k", "-ar 32000", "-f mp3 -c:a libmp3lame"])
@pytest.mark.parametrize("has_ffmpeg", [True, False])
def test_joined_layer_two_files_are_whole_or_refused(with_ffmpeg, monkeypatch, second, has_ffmpeg):
    words = ["ffmpeg", "-f", "lavfi", "-i", "sine=d=2", "-f", "mp2", "-b:a", "160k"]
    parts = (execute([*words, *own.split(), "-"], text=False).stdout for own in ("", second))
    Path("a.mp3").write_bytes(b"".join(parts))
    if not has_ffmpeg:
        monkeypatch.setenv("PATH", os.getcwd())
    if second == "-b:a 48k" and not has_ffmpeg:
        with pytest.raises(DecodeError, match="needs ffmpeg"):
            read_audio(Path("a.mp3"), RATE)
    else:
        assert len(read_audio(Path("a.mp3"), RATE)) / RATE == pytest.approx(4, abs=0.12)
