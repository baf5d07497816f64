import io
import signal
import time

import numpy as np
import pytest
import soundfile

import wavenet
from tests.helpers import command_line, generate, started, summaries, tone, write_audio


def read(path):
    return soundfile.read(str(path), dtype="float32")[0]


@pytest.mark.tf1
def test_default_output_and_summary(trained, tmp_path):
    result = generate(trained, "--speaker", "bob", "--seconds", 0.25, "--seed", 3)
    assert "samples/s" in result.stdout and "parameters from the run in" in result.stdout
    assert result.stderr == ""
    (folder,) = (tmp_path / "logdir" / "generate").iterdir()
    assert soundfile.info(str(folder / "generated.wav")).subtype == "PCM_16"
    expected = wavenet.load(trained).generate(2000, speaker=1, seed=3)
    np.testing.assert_allclose(read(folder / "generated.wav"), expected, atol=2**-15)
    ((_, value),) = summaries(folder)
    assert value.audio.encoded_audio_string == (folder / "generated.wav").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("fast", ["true", "false"])
def test_output_is_the_whole_seed_and_then_its_continuation(trained, tmp_path, fast):
    seed = read(write_audio(tmp_path / "seed.wav", np.append(np.zeros(5000), tone(300, 500))))
    flags = (
        "--gc_id 0 --seed 1 --wav_seed seed.wav --samples 100 --wav_out_path new/folder/out.wav "
        "--temperature 0.5 --save_every 7"
    )
    generate("--fast_generation", fast, trained / "model.ckpt-8.index", *flags.split())
    audio = read("new/folder/out.wav")
    np.testing.assert_array_equal(audio[:5500], seed)
    sampler = wavenet.load(trained / "model.ckpt-8")
    expected = sampler.generate(100, speaker="ann", seed=1, temperature=0.5, prime=seed)
    np.testing.assert_allclose(audio[5500:], expected, atol=2**-15)


@pytest.mark.slow
def test_ctrl_c_keeps_what_was_generated(trained, tmp_path):
    out = tmp_path / "out.wav"
    flags = ["--gc_id", 0, "--seed", 0, "--samples", 10**9, "--wav_out_path", out]
    with started(command_line("generate", trained, *flags)) as process:
        while process.poll() is None and not (out.exists() and out.stat().st_size > 10_000):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 130
    audio = read(out)
    assert len(audio) >= 4000
    expected = wavenet.load(trained).generate(len(audio), speaker=0, seed=0)
    np.testing.assert_allclose(audio, expected, atol=2**-15)


@pytest.mark.tf1
def test_several_outputs_take_speakers_in_turn_and_count_seeds_up(exported, tmp_path):
    flags = (
        "--speaker bob --speaker ann --num_outputs 3 --seed 7 --samples 600 "
        "--wav_out_path out/a.wav --precision fast --top_p 0.9"
    )
    generate(exported, *flags.split())
    sampler = wavenet.load(exported, precision="fast")
    assert len(list((tmp_path / "out").iterdir())) == 3
    for i, speaker in enumerate(["bob", "ann", "bob"]):
        expected = sampler.generate(600, speaker=speaker, seed=7 + i, top_p=0.9)
        np.testing.assert_allclose(read(f"out/a-{i}.wav"), expected, atol=2**-15)


@pytest.mark.tf1
def test_stdout_is_a_wav_and_nothing_else(exported, tmp_path):
    flags = [exported, "--gc_id", 1, "--seed", 0, "--seconds", 12]
    result = generate(*flags, "--wav_out_path", "-", "--logdir", "piped", text=False)
    generate(*flags, "--wav_out_path", "file.wav", "--save_every", 100)
    assert result.stdout[88:] == (tmp_path / "file.wav").read_bytes()[88:]
    np.testing.assert_array_equal(soundfile.read(io.BytesIO(result.stdout))[0], read("file.wav"))
    assert b"samples/s" in result.stderr
    ((_, value),) = summaries(next(tmp_path.glob("piped/generate/*")))
    assert value.audio.length_frames == 10 * 8000


def test_audio_arrives_as_it_is_made_and_a_closed_pipe_ends_quietly(exported):
    words = command_line("generate", exported, "--gc_id=0", "--samples", 10**9, "--wav_out_path=-")
    with started(words, text=False) as process:
        assert process.stdout.read(10_000).startswith(b"RIFF")
        process.stdout.close()
        assert process.wait(timeout=60) == 0
        assert [line[:6] for line in process.stderr] == [b"Model "]
