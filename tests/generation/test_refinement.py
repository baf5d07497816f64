import numpy as np
import pytest

import wavenet
from tests.helpers import ROOT, vowel, wavenet_command
from wavenet.audio.mel import log_mels
from wavenet.config.mel_formats import MEL_FORMATS, MelSettings
from wavenet.features.refinement import Refiner

pytestmark = pytest.mark.tf1


@pytest.fixture(scope="module")
def model():
    return wavenet.load("ljspeech")


@pytest.fixture(scope="module")
def mels(model):
    return model.frames(vowel(6400) * np.hanning(6400))


@pytest.mark.parametrize(
    "settings",
    [
        MEL_FORMATS["hifigan"],
        MEL_FORMATS["vocos"],
        MEL_FORMATS["speecht5"],
        MelSettings(8000, bands=20, hop=70, window=200, fft=256, lowest=100, highest=3000),
    ],
)
def test_it_brings_noise_to_the_mels_whatever_the_blocks(settings):
    samples = 30 * settings.hop
    wanted = log_mels([vowel(samples - 1, rate=settings.sample_rate)], settings)
    samples = len(wanted) * settings.hop
    noise = np.random.RandomState(1).normal(0, 0.05, samples)

    def refined(parts):
        refiner = Refiner(settings, lambda first, stop: wanted[first:stop], 24, np.zeros(0))
        blocks, behind = [], 0
        for index, part in enumerate(np.array_split(noise, parts)):
            blocks.append(refiner.add(part, is_last=index == parts - 1))
            behind += len(part) - len(blocks[-1])
            assert behind <= refiner.delay
        return np.concatenate(blocks)

    def distance(audio):
        return np.abs(log_mels([audio], settings)[: len(wanted)] - wanted).mean()

    whole = refined(1)
    assert len(whole) == samples and distance(whole) < distance(noise) / 10
    np.testing.assert_array_equal(refined(97), whole)


def test_blocks_batches_and_lengths_change_no_sample(model, mels):
    whole = model.generate(condition=mels, seed=1)
    blocks = list(model.stream(condition=mels, seed=1, block_size=333))
    assert {len(block) for block in blocks[:-1]} == {333}
    np.testing.assert_array_equal(np.concatenate(blocks), whole)
    np.testing.assert_array_equal(model.generate(1000, condition=mels, seed=1), whole[:1000])

    batch = model.generate_batch(conditions=[mels[:1], mels], seeds=[0, 1])
    np.testing.assert_array_equal(batch[1], whole)
    short = model.generate(condition=mels[:1], seed=0)
    np.testing.assert_array_equal(batch[0], np.pad(short, (0, len(whole) - 160)))


def test_the_default_is_the_models_and_is_closer_to_the_mels(model, mels):
    def distance(**options):
        return np.abs(model.frames(model.generate(condition=mels, seed=0, **options)) - mels).mean()

    assert distance() == distance(refine=model.params.refine) < distance(refine=0) / 3


def test_it_joins_a_prime_without_a_click(model, mels):
    prime = (vowel(6400) * np.hanning(6400))[:3001]
    refined, plain = (
        model.generate(condition=mels, prime=prime, seed=0, refine=n) for n in (24, 0)
    )
    assert len(refined) == 6400 - 3001 and refined[0] == plain[0]
    change = np.abs(refined - plain)
    assert change[:3].max() < change.max() / 4


def test_a_stored_model_is_refined_only_if_asked():
    released = ROOT / "tests/releases/f489101/sgd_logistic_mel.npz"
    assert wavenet.load(released).params.refine == 0
    wavenet_command("export", released, "refined.npz", "--refine", 3)
    assert wavenet.load("refined.npz").params.refine == 3


def test_a_model_without_mels_refuses_it():
    model = wavenet.load(ROOT / "tests/releases/f489101/adam_speakers_average.npz")
    with pytest.raises(wavenet.InputError, match="this model has none"):
        model.generate(5, speaker=0, refine=1)
