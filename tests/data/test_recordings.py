import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import RATE, audio_corpus, tone, write_audio
from wavenet import InputError, WaveNetError
from wavenet.data.dataset import caveat_lines
from wavenet.data.identity import CorpusSummary


def load(rate=RATE, **options):
    return audio_corpus("audio", rate, cache_dir="cache", **options)


def samples(corpus):
    return corpus.read(corpus.recordings[0], 0, corpus.recordings[0].length)


@pytest.fixture
def source(tmp_path):
    return write_audio(tmp_path / "audio" / "a.wav", tone(200, 30000), subtype="FLOAT")


def entries(tmp_path):
    return {path: path.stat().st_ino for path in tmp_path.glob("cache/*/*")}


@pytest.mark.parametrize("level", [0.8, 0.01])
def test_trimming_is_relative_and_keeps_inner_pauses(tmp_path, level):
    hiss = np.random.RandomState(0).normal(0, level / 1000, 8192)
    audio = np.concatenate([hiss, tone(200, 4096, level), hiss, tone(200, 4096, level), hiss])
    write_audio(tmp_path / "audio" / "a.wav", audio, subtype="FLOAT")
    (recording,) = load().recordings
    assert 8192 - 1024 <= recording.start <= 8192
    assert 24576 <= recording.start + recording.length <= 24576 + 1024
    assert recording.trimmed == len(audio) - recording.length
    assert load(silence_threshold=0.001).recordings[0].length == len(audio)
    assert np.abs(samples(load(normalize_peak=True))).max() == pytest.approx(0.95)


def test_settings_reuse_the_cache_but_a_new_rate_or_file_does_not(tmp_path, source):
    np.testing.assert_array_equal(samples(load()), tone(200, 30000))
    before = entries(tmp_path)
    load(silence_threshold=0.1, normalize_peak=True)
    assert entries(tmp_path) == before
    assert len(samples(load(rate=2 * RATE))) == 60000

    status = source.stat()
    write_audio(source, tone(300, 30000), subtype="FLOAT")
    os.utime(source, ns=(status.st_atime_ns, status.st_mtime_ns))  # As `cp -p` leaves it.
    np.testing.assert_array_equal(samples(load()), tone(300, 30000))
    assert len(entries(tmp_path)) == 2


@pytest.mark.parametrize("during_run", [False, True])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data[:50000] + b"oops" + data[50004:],
        lambda data: data[:-80] + b"oops" + data[-76:],
    ],
)
def test_a_damaged_entry_is_rebuilt(tmp_path, source, damage, during_run):
    corpus = load()
    (entry,) = entries(tmp_path)
    entry.write_bytes(damage(entry.read_bytes()))
    np.testing.assert_array_equal(samples(corpus if during_run else load()), tone(200, 30000))


def test_a_run_carries_on_from_the_cache_but_never_on_swapped_audio(source):
    corpus = load()
    source.unlink()
    np.testing.assert_array_equal(samples(corpus), tone(200, 30000))
    write_audio(source, tone(300, 30000))
    load()
    with pytest.raises(WaveNetError, match="changed during the run"):
        samples(corpus)


def test_mess_is_skipped_or_passed_over(tmp_path, source):
    root = source.parent
    for name in ("broken.mp3", "._a.wav", "notes.txt", "song.m4a"):
        (root / name).write_text("junk")
    write_audio(root / "quiet.wav", np.zeros(999))
    write_audio(root / "é 声" / "short.FLAC", tone(200, 20))
    (root / "loop").symlink_to(root)
    (root / "dangling.wav").symlink_to(tmp_path / "nothing")
    os.mkfifo(root / "pipe.wav")
    corpus = load()
    assert [r.name for r in corpus.recordings] == ["a.wav", "é 声/short.FLAC"]
    skipped = [file.name for file in corpus.skipped]
    assert skipped == ["broken.mp3", "dangling.wav", "pipe.wav", "quiet.wav", "song.m4a"]


@pytest.mark.parametrize("peak", [1.5, 32768])
def test_floats_beyond_full_scale_are_scaled_down_instead_of_clipped(tmp_path, peak):
    write_audio(tmp_path / "audio" / "a.wav", tone(200, 3000, peak), subtype="FLOAT")
    np.testing.assert_allclose(samples(load()), tone(200, 3000, 1), atol=1e-6)


def test_a_constant_offset_does_not_pass_for_sound(tmp_path):
    speech = np.pad(tone(200, 8192, 0.3), 2 * RATE)
    for name, audio in (("clean", speech), ("offset", speech + 0.01), ("stuck", 0 * speech + 0.5)):
        write_audio(tmp_path / "audio" / f"{name}.wav", audio)
    corpus = load()
    clean, offset = corpus.recordings
    assert (offset.start, offset.length) == (clean.start, clean.length) and clean.trimmed > 3 * RATE
    assert "offset in 1 file: offset.wav" in caveat_lines(corpus)[0]
    assert list(map(str, corpus.skipped)) == [
        "stuck.wav: it is silent, but for a constant offset of 0.5"
    ]


@pytest.mark.parametrize("threshold", [None, 0.05, 0])
@pytest.mark.parametrize("offset", [0.26, -0.01])
def test_an_offset_is_removed_before_trimming_and_gain(tmp_path, offset, threshold):
    speech = np.pad(tone(200, 8000, 0.3), 2 * RATE)
    for name, audio in (("clean", speech), ("offset", speech + offset)):
        write_audio(tmp_path / "audio" / f"{name}.wav", audio, subtype="FLOAT")
    options = {"silence_threshold": threshold, "normalize_peak": True}
    raw, corpus = load(**options), load(remove_offset=True, **options)
    clean, shifted = (corpus.read(each, 0, each.length) for each in corpus.recordings)
    np.testing.assert_array_equal(clean, samples(raw))
    np.testing.assert_allclose(shifted, clean, atol=1e-5)
    assert not caveat_lines(corpus) and CorpusSummary.of(corpus) != CorpusSummary.of(raw)
    assert corpus.recordings[1].samples_digest == raw.recordings[1].samples_digest


def test_digital_silence_does_not_dilute_an_offset(tmp_path):
    write_audio(tmp_path / "audio/a.wav", np.pad(tone(200, 40000, 0.3) + 0.2, 40000))
    assert abs(samples(load(remove_offset=True)).mean()) < 1e-3


def test_librispeechs_offset_is_removed(real_data):
    path = real_data / "audio/librispeech/445-123857-0000.flac"
    for remove_offset, mean in ((False, 0.26), (True, 0)):
        corpus = audio_corpus(path, 16000, remove_offset=remove_offset)
        assert abs(samples(corpus).mean()) == pytest.approx(mean, abs=0.01)


def test_the_open_cache_of_an_earlier_release_is_removed(tmp_path, source):
    for name in ("decoded-v2", "mine"):
        write_audio(tmp_path / "cache" / name / "a.wav", tone(200, 900))
    load()
    assert sorted(os.listdir("cache")) == ["decoded-v3", "mine"]


def test_the_cache_is_private_even_if_its_folder_was_open(tmp_path, source):
    load()
    (folder,) = (tmp_path / "cache").iterdir()
    shutil.rmtree(folder)
    folder.mkdir(0o755)
    load()
    modes = sorted(path.stat().st_mode & 0o777 for path in tmp_path.glob("cache/**/*"))
    assert modes == [0o600, 0o700]


@pytest.mark.parametrize(
    "days, is_orphan, cap, stays",
    [
        (0, True, 0, True),  # A run may be reading it.
        (2, False, 10**9, True),
        (2, True, 10**9, False),
        (31, False, 10**9, False),
        (0.5, False, 130_000, True),  # A large corpus takes hours to decode.
        (2, False, 130_000, False),
    ],
)
def test_what_the_cache_drops(tmp_path, source, monkeypatch, days, is_orphan, cap, stays):
    other = write_audio(tmp_path / "other" / "b.wav", tone(300, 9000))
    audio_corpus(other, cache_dir="cache")
    (entry,) = entries(tmp_path)
    load()
    before = entries(tmp_path)
    for path in before:
        os.utime(path, (time.time() - days * 86400,) * 2)
    if is_orphan:
        other.unlink()
    monkeypatch.setattr("wavenet.data.cache.MAX_BYTES", cap)
    load()
    assert entries(tmp_path) == {p: inode for p, inode in before.items() if stays or p != entry}


@pytest.mark.parametrize(
    "name, message",
    [
        ("corpus.zip", "is an archive. Unpack it"),
        ("corpus.TAR.GZ", "is an archive"),
        ("validated.tsv", "is a table.*listed_only"),
        ("train.parquet", "is a packed dataset"),
        ("notes.pdf", "cannot read notes.pdf as audio"),
    ],
)
def test_a_file_that_is_no_recording_is_called_what_it_is(name, message, without_ffmpeg):
    Path(name).write_text("junk")
    with pytest.raises(InputError, match=message):
        audio_corpus(name)
