"""The files that `generate` makes, and those that it leaves alone."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

import wavenet
from tests.helpers import (
    ROOT,
    command_line,
    contents,
    execute,
    generate,
    inspect,
    refusal,
    started,
    tone,
    write_audio,
    write_corpus,
)
from wavenet.audio.encode import is_generated
from wavenet.cli.main import main
from wavenet.system.signals import Interrupts

ENDLESS = ["--gc_id=0", "--seed=0", f"--samples={10**9}"]


@pytest.mark.parametrize(
    "name, sample_format, container, subtype, tolerance",
    [
        ("a.wav", "int24", "WAV", "PCM_24", 2**-23),
        ("a.WAV", "float32", "WAV", "FLOAT", 0),
        ("a.flac", "int16", "FLAC", "PCM_16", 2**-15),
        ("a.flac", "int24", "FLAC", "PCM_24", 2**-23),
        ("a.ogg", "int16", "OGG", "VORBIS", None),
        ("a.mp3", "int16", "MP3", "MPEG_LAYER_III", None),
        ("a.tmp", "int16", "WAV", "PCM_16", 2**-15),
    ],
)
def test_the_extension_picks_the_format(
    exported, name, sample_format, container, subtype, tolerance
):
    flags = f"--gc_id 0 --seed 0 --samples 9001 --num_outputs 2 --sample_format {sample_format}"
    for _ in ("first", "again"):
        words = ["generate", str(exported), *flags.split(), "--wav_out_path", name]
        assert main(words, Interrupts()) == 0
    path = Path(name.replace("a.", "a-0."))
    info = soundfile.info(path)
    assert (info.format, info.subtype, info.frames) == (container, subtype, 9001)
    assert is_generated(path)
    audio, expected = (
        soundfile.read(path)[0],
        wavenet.load(exported).generate(9001, speaker=0, seed=0),
    )
    if tolerance is None:
        assert np.corrcoef(audio, expected)[0, 1] > 0.7
    else:
        np.testing.assert_allclose(audio, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--wav_out_path a.m4a", "cannot write .m4a files"),
        ("--wav_out_path a.srt", "cannot write .srt files"),
        ("--wav_out_path a.json", "cannot write .json files"),
        ("--wav_out_path a.flac --sample_format float32", "cannot hold --sample_format float32"),
    ],
)
def test_a_format_that_cannot_be_written_is_refused(exported, capsys, flags, message):
    assert main(["generate", str(exported), "--gc_id=0", *flags.split()], Interrupts()) == 2
    assert message in capsys.readouterr().err and os.listdir() == []


def test_a_recording_that_was_not_named_survives_but_our_own_copies_are_renewed(tmp_path):
    Path("mels").mkdir()
    np.save("mels/a.npy", wavenet.load("ljspeech").frames(tone(200, 1600)))
    recording = write_audio(tmp_path / "wavs" / "a.wav", tone(200, 900)).read_bytes()
    assert "we did not make" in refusal(
        "generate", "ljspeech", "--condition=mels", "--wav_out_path=wavs"
    )
    assert Path("wavs/a.wav").read_bytes() == recording
    for target in ("mels", "mels", "mels/out", "mels/out"):
        words = ["generate", "ljspeech", "--condition=mels", f"--wav_out_path={target}"]
        assert main(words, Interrupts()) == 0
    assert set(map(str, contents(tmp_path / "mels"))) == {"a.npy", "a.wav", "out/a.wav"}


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3"])
def test_an_edit_of_our_output_is_no_longer_ours(exported, with_ffmpeg, capsys, suffix):
    words = ["generate", str(exported), "--speaker=ann,bob", f"--wav_out_path=n.{suffix}"]
    assert main(words, Interrupts()) == 0
    execute(["ffmpeg", "-i", f"n-0.{suffix}", "-af", "volume=0.5", f"edit.{suffix}"])
    os.replace(f"edit.{suffix}", f"n-0.{suffix}")
    assert main(words, Interrupts()) == 2 and "we did not make" in capsys.readouterr().err


def test_audio_does_not_replace_a_file_of_another_kind(exported, capsys):
    Path("other.npz").write_bytes(exported.read_bytes())
    assert (
        main(["generate", str(exported), "--gc_id=0", "--wav_out_path=other.npz"], Interrupts())
        == 2
    )
    assert Path("other.npz").read_bytes() == exported.read_bytes()


@pytest.mark.parametrize("name", ["out.wav", "out.flac"])
def test_a_failure_leaves_the_earlier_output(exported, name):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    Path(name).write_text("earlier")
    result = generate(exported, *ENDLESS, "--wav_out_path", name, preexec_fn=small_disk, code=1)
    assert "File too large" in result.stderr or "No space" in result.stderr
    assert contents(Path()) == {Path(name): b"earlier"}


@pytest.mark.parametrize(
    "flags, suffix, number",
    [
        ([], "flac", signal.SIGINT),
        (["--save_every=500"], "wav", signal.SIGTERM),
        ([], "wav", signal.SIGHUP),
    ],
)
def test_a_stop_keeps_the_earlier_output_and_the_part_that_was_made(
    exported, flags, suffix, number
):
    earlier = {Path(f"out{mark}.{suffix}"): b"earlier" for mark in ("", ".partial")}
    for path, data in earlier.items():
        path.write_bytes(data)
    part = Path(f"out.partial-2.{suffix}")
    words = command_line("generate", exported, *ENDLESS, f"--wav_out_path=out.{suffix}", *flags)
    with started(words) as process:
        while not (part.exists() and part.stat().st_size > 10_000):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(number)
        assert process.wait(timeout=60) == 128 + number
        assert f"so far is in {part.resolve()}" in process.stdout.read()
    assert len(soundfile.read(part)[0]) > 4000
    part.unlink()
    assert contents(Path()) == earlier


def test_a_path_to_the_standard_output_gets_only_audio(exported):
    flags = [exported, "--gc_id=0", "--samples=900", "--seed=0"]
    generate(*flags, "--wav_out_path=a.wav")
    piped = generate(*flags, "--wav_out_path=/dev/stdout", text=False).stdout
    assert piped.startswith(b"RIFF") and piped.endswith(Path("a.wav").read_bytes()[-1800:])
    with open("b.wav", "wb") as file:
        words = command_line("generate", *flags, "--wav_out_path=/dev/fd/1")
        subprocess.run(words, stdout=file, check=True)
    assert Path("b.wav").read_bytes() == Path("a.wav").read_bytes()
    assert (
        "printed there" in generate(*flags, "--wav_out_path=/dev/stderr", code=2, text=True).stderr
    )


def test_a_summary_is_written_only_where_it_is_asked_for(exported, tmp_path):
    write_audio(tmp_path / "private.wav", tone(200, 900))
    words = ["generate", str(exported), "--gc_id=0", "--samples=50", "--wav_seed=private.wav"]
    assert main([*words, "--wav_out_path=a.wav"], Interrupts()) == 0
    assert sorted(os.listdir()) == ["a.wav", "private.wav"] and is_generated(Path("a.wav"))
    assert main([*words, "--wav_out_path=b.wav", "--logdir=a.wav"], Interrupts()) == 2
    assert not Path("b.wav").exists()
    assert main([*words, "--wav_out_path=b.wav", "--logdir=log"], Interrupts()) == 0
    assert len(list(Path("log").rglob("events.*"))) == 1


@pytest.mark.parametrize("length", ["--samples=0", "--seconds=0.00001"])
@pytest.mark.parametrize("name", ["old.flac", "old.wav"])
def test_an_empty_output_replaces_nothing(exported, name, length):
    Path(name).write_text("earlier")
    words = ["generate", str(exported), "--gc_id=0", length, f"--wav_out_path={name}"]
    assert main(words, Interrupts()) == 2
    with pytest.raises(wavenet.InputError, match="empty"):
        wavenet.load(exported).save_audio(name, np.zeros(0))
    assert contents(Path()) == {Path(name): b"earlier"}


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg", "a.mp3"])
def test_audio_saved_from_python_is_marked(exported, name):
    assert is_generated(wavenet.load(exported).save_audio(name, tone(200, 901)))


def test_a_vocoder_continues_a_long_seed_as_if_it_had_been_fed_all_of_it(tmp_path):
    audio = tone(200, 170_333, rate=16000) * (1.1 + tone(3, 170_333, 1, 16000)) / 3
    write_audio(tmp_path / "whole.wav", audio, 16000)
    seed = soundfile.read(write_audio(tmp_path / "seed.wav", audio[:169_111], 16000), dtype="f4")[0]
    words = (
        "generate ljspeech --condition whole.wav --wav_seed seed.wav --seed 0 --wav_out_path o.wav"
    )
    assert main(words.split(), Interrupts()) == 0
    expected = wavenet.load("ljspeech").generate(condition="whole.wav", prime=seed, seed=0)
    np.testing.assert_allclose(soundfile.read("o.wav")[0], np.append(seed, expected), atol=1e-4)


@pytest.mark.drill
def test_memory_does_not_grow_with_the_seed(exported):
    script = """
import sys, tracemalloc
from wavenet.cli.main import main
from wavenet.system.signals import Interrupts
words = ["generate", sys.argv[1], "--gc_id=0", "--samples=9", "--wav_out_path=o.wav"]
main(words, Interrupts())
tracemalloc.start()
main([*words, "--wav_seed=hour.wav"], Interrupts())
print(tracemalloc.get_traced_memory()[1])
"""
    soundfile.write("hour.wav", np.resize(np.int16([900, -900]), 3600 * 8000), 8000)
    result = execute(
        [sys.executable, "-c", script, exported], env={**os.environ, "PYTHONPATH": ROOT}
    )
    assert int(result.stdout) < 20e6 and soundfile.info("o.wav").frames == 3600 * 8000 + 9


def test_our_runs_and_outputs_are_not_training_data_unless_named(exported, trained, tmp_path):
    write_corpus(tmp_path)
    generate(exported, "--gc_id=0")
    generate(exported, "--speaker=ann,bob", "--wav_out_path=made/x.wav")
    Path("run").mkdir()
    for name in ("run.json", "metrics.jsonl"):
        Path("run", name).write_bytes((trained / name).read_bytes())
    write_audio(tmp_path / "run" / "demo.wav", tone(200, 900))
    stdout = inspect(".").stdout
    assert "8 files" in stdout and "2 speakers" in stdout and "in our own runs" in stdout
    assert "skipped made/x-0.wav, made/x-1.wav: we generated it" in stdout
    assert "2 files" in inspect("made").stdout and "1 file" in inspect("--data_dir=run").stdout
