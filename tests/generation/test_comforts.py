"""What makes a `Sampler` pleasant in a notebook, and blends through it and the command."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

import wavenet
from tests import oracle
from tests.helpers import ROOT, generate, tone, write_audio
from wavenet.config.architecture import EMBEDDING
from wavenet.runs.stored_model import read_model

EXPORT = ROOT / "tests/releases/f489101/adam_speakers_average.npz"


@pytest.fixture(scope="module")
def model():
    return wavenet.load(EXPORT)


def test_a_blend_is_the_weighted_mean_of_its_rows(model):
    weights = read_model(EXPORT).weights
    weights[EMBEDDING] = np.array([[0.7, 0.3]]) @ weights[EMBEDDING]
    audio = np.random.RandomState(0).uniform(-0.5, 0.5, 200)
    blended = model.logits(audio, speaker={"ann": 0.7, "bob": 0.3})
    np.testing.assert_allclose(blended, oracle.logits(model.params, weights, audio, 0), atol=1e-5)
    assert not np.allclose(blended, model.logits(audio, speaker="ann"), atol=1e-3)


def test_the_command_makes_an_output_for_each_blend(model):
    flags = ["--seed=0", "--samples=300", "--sample_format=float32", "--wav_out_path=o.wav"]
    result = generate(EXPORT, "--speaker", "ann:3+bob:1,bob", *flags)
    assert "75% ann (id 0) + 25% bob (id 1), bob (id 1)" in result.stdout
    expected = model.generate_batch(300, speakers=[{"ann": 0.75, "bob": 0.25}, "bob"], seeds=[0, 1])
    np.testing.assert_array_equal([soundfile.read(f"o-{i}.wav")[0] for i in (0, 1)], expected)


def test_seconds_and_a_path_to_prime_with(model, tmp_path):
    prime = tone(300, 500)
    path = write_audio(tmp_path / "prime.wav", prime, subtype="FLOAT")
    expected = model.generate(400, speaker="ann", seed=0, prime=prime)
    for given in (path, str(path)):
        actual = model.generate(seconds=0.05, speaker="ann", seed=0, prime=given)
        np.testing.assert_array_equal(actual, expected)
    assert sum(map(len, model.stream(seconds=0.05, speaker="ann"))) == 400
    for bad, message in (
        ({"samples": 1, "seconds": 1}, "samples and seconds cannot"),
        ({"seconds": -1}, "seconds must be"),
        ({"seconds": 1, "prime": "gone.wav"}, "no file gone.wav"),
    ):
        with pytest.raises(wavenet.InputError, match=message):
            model.generate(speaker="ann", **bad)


@pytest.mark.parametrize("name", ["a.wav", "new/a.flac"])
def test_saved_audio_reads_back(model, name):
    audio, rate = soundfile.read(model.save_audio(name, tone(300, 500)))
    assert rate == model.sample_rate
    np.testing.assert_allclose(audio, tone(300, 500), atol=1e-4)


def test_saving_spares_what_is_not_audio(model):
    Path("notes").write_text("mine")
    with pytest.raises(wavenet.InputError, match="did not make"):
        model.save_audio("notes", tone(300, 500))
    with pytest.raises(wavenet.InputError, match="one channel"):
        model.save_audio("a.wav", np.zeros((2, 500)))
    with pytest.raises(wavenet.InputError, match=r"End path in \.wav"):
        model.save_audio("a.m4a", tone(300, 500))
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


def test_repr_says_what_it_is(model):
    for fact in (EXPORT.name, "4 layers", "8000 Hz", "ann (id 0), bob (id 1)"):
        assert fact in repr(model)
