"""Mels as other tools save them."""

import os
from pathlib import Path

import numpy as np
import pytest
import soundfile

import wavenet
from tests.helpers import (
    TINY_VOCODER,
    Bomb,
    dataset_for,
    generate,
    inspect,
    metrics,
    record,
    refusal,
    train,
    vowel,
    write_audio,
    write_json,
)
from tests.reference_mels import reference_mels
from wavenet.config.options import DataOptions


def word(samples, rate=22050):
    return (vowel(samples, rate=rate) * np.hanning(samples)).astype(np.float32)


@pytest.fixture(scope="module")
def model():
    return wavenet.load("anyvoice")


@pytest.fixture(scope="module")
def mels():
    return reference_mels(word(6000), "hifigan")


def test_every_layout_gives_the_same_frames(model, mels):
    for array in (mels, mels.T, mels[None], mels.T[None], mels.astype(">f8")):
        np.save("a.npy", array)
        np.savez("a.npz", array)
        np.savez_compressed("b.npz", text="hello", audio=word(80), mel=array)
        for condition in (array, "a.npy", "a.npz", "b.npz"):
            np.testing.assert_array_equal(model.frames(condition), mels.T)


def test_what_is_ambiguous_or_unreadable_is_refused(model, mels, tmp_path):
    np.savez("two.npz", before=mels, after=mels)
    np.savez("objects.npz", np.array([Bomb()]))
    for name in ("a.pt", "a.h5", "broken.npz"):
        (tmp_path / name).write_text("anything")
    for condition, mel_format, message in (
        (np.zeros((80, 80)), None, "either axis could be time"),
        (np.zeros((1, 100, 100)), "vocos", "either axis could be time"),
        (np.stack([mels, mels]), None, "is a batch"),
        (np.zeros((100, 7)), None, "mel_format: bigvgan24k or vocos"),
        (mels, "vocos", "vocos mels have 100 bands"),
        (mels, "hifi", "hifigan"),
        ("two.npz", None, r"2 of its arrays \(before"),
        ("objects.npz", None, "Python objects"),
        ("broken.npz", None, "cannot read broken.npz"),
        ("a.pt", None, "numpy.save.*torch.load"),
        ("a.h5", None, "numpy.save.*h5py"),
    ):
        with pytest.raises(wavenet.InputError, match=message):
            model.frames(condition, mel_format)
    assert not os.path.exists("unpickled")
    assert model.frames(np.full((80, 80), -5.0), "own").shape == (80, 80)


def test_frames_that_are_not_in_the_format_are_refused_with_the_cause(model, mels):
    loud = mels + 2
    base_10 = loud / np.log(10)
    assert len(model.frames(loud)) and len(model.frames(base_10, "parallelwavegan"))
    for frames, mel_format, message in (
        (base_10, None, "base-10 logarithms"),
        (iter([base_10]), None, "base-10 logarithms"),
        (mels, "speecht5", "natural logarithms"),
        (np.exp(mels), None, "magnitudes"),
        ((mels.T - mels.mean(1)) / mels.std(1), None, "standardised"),
        (np.clip(mels + 3, -4, 4), None, "scaled to"),
        (mels - 9, None, "under its format's floor"),
        (mels + 5, "own", "over full scale"),
        (iter([np.tile(mels, 10), mels + 5]), None, "over full scale"),
        (np.hstack([mels, 0 * mels, mels]), None, "zeros between sounds"),
        (0 * mels, None, "all zeros"),
    ):
        with pytest.raises(wavenet.InputError, match=message):
            model.generate(condition=frames, mel_format=mel_format, refine=0)
    with pytest.raises(wavenet.InputError, match="laid out as other tools"):
        wavenet.load("ljspeech").frames(loud)


@pytest.mark.parametrize("mel_format", [None, "own", "tacotron2"])
def test_padding_is_cut_from_both_ends(model, mels, mel_format):
    padded = np.pad(mels, [(0, 0), (3, 40)])
    nearly = padded + (padded == 0) * np.random.RandomState(0).normal(0, 0.01, padded.shape)
    for condition in (padded, padded.T[None], nearly, iter(np.array_split(padded, 9, axis=1))):
        actual = model.frames(condition, mel_format)
        np.testing.assert_allclose(actual, model.frames(mels, mel_format), atol=1e-5)


def test_real_predicted_mels_play_unless_they_are_in_no_format(model, real_data):
    folder = real_data / "predicted-mels"
    for name, mel_format in (("matcha_a", "hifigan"), ("fastspeech2_lj_58k", "tacotron2")):
        path = folder / f"{name}.npy"
        audio = model.generate(12000, condition=path, mel_format=mel_format, refine=0)
        assert 0.01 < np.abs(audio).max() < 1
    for mel_format in (None, "own", "tacotron2", "speecht5", "parallelwavegan24k"):
        with pytest.raises(wavenet.InputError, match="decibels"):
            model.frames(folder / "tacotron2_rayhane_0.npy", mel_format)


@pytest.mark.parametrize("vocoder", ["anyvoice", "ljspeech"])
def test_a_named_folder_gives_audio_of_the_right_length_and_level(vocoder, tmp_path):
    original = word(12000, 24000)
    write_audio(tmp_path / "in" / "a.wav", original[:500], 24000)
    np.savez("in/a.npz", mel=reference_mels(original, "vocos")[None])
    generate(vocoder, "--condition=in", "--mel_format=vocos", "--wav_out_path=out", "--seed=0")
    copy, rate = soundfile.read("out/a.wav")
    assert len(copy) / rate == pytest.approx(0.5, abs=256 / 24000)
    assert abs(20 * np.log10(copy.std() / original.std())) < 1


def test_training_reads_the_frames_that_generation_does(model, tmp_path):
    os.mkdir("mels")
    for name, samples in (("square", 79 * 256), ("other", 5000)):
        write_audio(tmp_path / "audio" / f"{name}.wav", word(samples, 16000), 16000)
        np.save(f"mels/{name}.npy", reference_mels(word(samples, 16000), "speecht5"))
    np.save("mels/other.npy", np.pad(np.load("mels/other.npy"), [(0, 0), (0, 9)]))
    options = DataOptions(data_dir="audio", features_dir="mels", mel_format="speecht5")
    corpus = dataset_for(options, model.params, None).training
    other, square = (corpus.track(recording) for recording in corpus.recordings)
    np.testing.assert_array_equal(other.rows(4, 9), model.frames("mels/other.npy", "speecht5")[4:9])
    longer = np.pad(np.load("mels/square.npy"), [(0, 0), (0, 1)], "edge")
    np.testing.assert_array_equal(square.rows(0, 50), model.frames(longer, "speecht5")[:50])

    flags = ["audio", "--wavenet_params=anyvoice", "--features_dir=mels"]
    assert "Name their convention with --mel_format" in refusal("inspect", *flags)
    assert "2 files" in inspect(*flags, "--mel_format=speecht5").stdout


@pytest.mark.drill
def test_fine_tuning_learns_from_the_given_mels(mels, tmp_path):
    write_audio(tmp_path / "audio" / "a.wav", word(6000), 22050)
    flags = ["--restore_from=anyvoice", "--data_dir=audio", "--num_steps=1", "--clip_seconds=0"]
    assert "as --features_dir" in refusal("train", *flags, "--mel_format=vocos")
    os.mkdir("mels")
    np.save("mels/a.npy", mels[None] - 1)
    train(*flags, "--run_name=given", "--features_dir=mels")
    train(*flags, "--run_name=computed")
    given, computed = (metrics(tmp_path / "logdir/train" / run) for run in ("given", "computed"))
    # Mels that are too quiet by a factor of e leave an excitation that is as much too loud.
    assert given[0]["loss"] > computed[0]["loss"] + 0.7


@pytest.mark.drill
def test_a_new_vocoder_takes_the_named_format_and_resumes_in_it(tmp_path):
    write_audio(tmp_path / "audio" / "a.wav", word(6000, 16000), 16000)
    write_json(tmp_path / "p.json", {**TINY_VOCODER, "refine": 4})
    flags = ["--data_dir=audio", "--wavenet_params=p.json", "--mel_format=speecht5", "--logdir=run"]
    train(*flags, "--num_steps=1")
    train(*flags, "--num_steps=2", "--clip_seconds=0")
    assert record(tmp_path / "run")["params"]["sample_rate"] == 16000
    given = reference_mels(word(6000, 16000), "speecht5")
    copy = wavenet.load("run").generate(condition=given, mel_format="speecht5", seed=0, refine=24)
    assert len(copy) == 24 * 256
    assert np.abs(reference_mels(copy, "speecht5")[:, :24] - given).mean() < 0.1


def test_mels_that_are_padded_with_their_audio_keep_their_length(model):
    audio = word(12_800)
    write_audio(Path("audio/a.wav"), np.pad(audio, (0, 20 * 256)), 22050)
    np.save("audio/a.npy", np.pad(model.frames(audio), [(0, 20), (0, 0)]))
    corpus = dataset_for(DataOptions("audio", features_dir="audio"), model.params, None).training
    (recording,) = corpus.recordings
    assert recording.frame_file.length == 70 and recording.frame_file.doubt is None


def test_a_condition_loses_its_offset(model):
    audio = word(22_050) / 2
    clean, shifted = (
        model.frames(write_audio(Path(f"{offset}.wav"), audio + offset, 22050, subtype="FLOAT"))
        for offset in (0, 0.26)
    )
    np.testing.assert_allclose(np.exp(shifted), np.exp(clean), atol=0.02)
