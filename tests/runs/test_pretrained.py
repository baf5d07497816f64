"""The packaged vocoder, used as the README says."""

import json
import os
import shutil

import numpy as np
import pytest
import soundfile

import wavenet
from tests.helpers import (
    ROOT,
    generate,
    metrics,
    refusal,
    train,
    vowel,
    wavenet_command,
    write_audio,
)
from wavenet.features.pitch import pitch_from_mels
from wavenet.runs.stored_model import read_model


def read(path):
    return soundfile.read(str(path))[0]


@pytest.mark.tf1
def test_it_copies_a_file_or_its_frames_even_beside_a_folder_of_its_name(tmp_path):
    assert (ROOT / "wavenet/pretrained/ljspeech.npz").stat().st_size <= 3_000_000
    path = write_audio(tmp_path / "ljspeech" / "a.wav", vowel(22051, rate=44100), 44100)
    assert (
        generate("ljspeech", "--condition", path, "--wav_out_path=a.wav", "--seed=0").stderr == ""
    )
    model, copy = wavenet.load("ljspeech"), read("a.wav")
    assert len(copy) == len(model.frames(path)) * model.params.hop_length == 8000
    assert copy.std() == pytest.approx(vowel(8000).std(), rel=0.5)
    pitch = pitch_from_mels(model.frames(copy), model.params.mel_settings)
    assert np.median(pitch.hertz) == pytest.approx(200, rel=0.03)

    np.save("a.npy", model.frames(path))
    generate("ljspeech", "--condition=a.npy", "--wav_out_path=b.wav", "--seed=0", "--samples=999")
    np.testing.assert_array_equal(read("b.wav"), copy[:999])


def test_a_folder_gives_a_file_for_each_of_its_own_length(tmp_path):
    model, lengths = wavenet.load("ljspeech"), {f"in/{i}": 160 * (i + 1) for i in range(10)}
    for name, length in lengths.items():
        write_audio(tmp_path / "x" / f"{name}.flac", vowel(length - 1), 16000)
    np.save("x/frames.npy", model.frames(vowel(800)))
    (tmp_path / "x" / "junk.wav").write_text("junk")
    (tmp_path / "x" / "gone.wav").symlink_to("nothing")
    result = generate("ljspeech", "--condition", "x", "--wav_out_path", "out", "--seed", 0)
    assert "gone.wav" in result.stderr and "junk.wav" in result.stderr
    made = {
        p.relative_to(tmp_path / "out").as_posix(): len(read(p))
        for p in tmp_path.glob("out/**/*.wav")
    }
    assert made == {"frames.wav": 800, **{f"{name}.wav": n for name, n in lengths.items()}}
    alone = model.generate(condition="x/in/3.flac", seed=3)
    np.testing.assert_allclose(read("out/in/3.wav"), alone, atol=2**-15)


def test_floats_beyond_full_scale_are_scaled_as_in_training(tmp_path):
    model, audio = wavenet.load("ljspeech"), vowel(1600) / np.abs(vowel(1600)).max()
    path = write_audio(tmp_path / "a.wav", 4 * audio, 16000, subtype="FLOAT")
    np.testing.assert_allclose(model.frames(path), model.frames(audio), atol=1e-3)


def test_what_it_refuses_and_warns_of(tmp_path):
    frames = wavenet.load("ljspeech").frames(vowel(1600))
    original = write_audio(tmp_path / "x" / "a.wav", vowel(1600), 16000).read_bytes()
    np.save("wide.npy", np.zeros((100, 10)))
    np.save("decibels.npy", frames * 8.7)
    np.save("quiet.npy", np.full_like(frames, -11.5))
    for words, message in (
        ("", "needs frames"),
        ("--condition wide.npy", "--mel_format: bigvgan24k or vocos"),
        ("--condition decibels.npy", "not decibels"),
        ("--condition x --wav_out_path x", "is a --condition"),
        ("--condition x/a.wav --wav_out_path x/a.wav", "is a --condition"),
        ("--condition x --wav_out_path a.wav", "must be one"),
    ):
        assert message in refusal("generate", "ljspeech", *words.split())
    assert (tmp_path / "x" / "a.wav").read_bytes() == original
    assert "far from the frames" in generate("ljspeech", "--condition", "quiet.npy").stderr


@pytest.mark.slow
def test_fine_tuning_starts_from_its_weights_and_its_recipe(tmp_path):
    write_audio(tmp_path / "a.wav", vowel(12800), 16000)
    train("--restore_from=ljspeech", "--data_dir=a.wav", "--run_name=a", "--num_steps=1")
    run = tmp_path / "logdir/train/a"
    assert metrics(run)[0]["samples"] == 4 * 1280
    before, after = read_model("ljspeech").weights, read_model(run).weights
    assert 0 < max(np.abs(after[name] - before[name]).max() for name in before) < 1e-4


@pytest.mark.drill
def test_it_keeps_its_scores_on_held_out_speech(real_data):
    os.mkdir("held")
    for number in (81, 82, 83):
        shutil.copy(real_data / f"audio/ljspeech/wavs/LJ001-00{number}.wav", "held")
    result = wavenet_command("evaluate", "--json", "ljspeech", "--data_dir=held", "--seconds=3")
    (run,) = json.loads(result.stdout)["runs"]
    assert run["stoi"] > 0.98 and run["pitch_agreement"] > 0.8 and run["mel_distance"] < 0.2
