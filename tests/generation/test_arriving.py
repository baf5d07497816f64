"""Frames that come while their audio is being made."""

import gc
import itertools
import tracemalloc

import numpy as np
import pytest

import wavenet
from tests.helpers import vowel
from tests.reference_mels import reference_mels

pytestmark = pytest.mark.tf1


@pytest.fixture(scope="module")
def model():
    return wavenet.load("anyvoice")


@pytest.mark.parametrize("refine", [0, None])
@pytest.mark.parametrize("name, rate", [("hifigan", 22050), ("vocos", 24000)])
def test_any_blocks_give_the_audio_of_the_whole_array(model, name, rate, refine):
    mels = reference_mels(vowel(9000, rate=rate) * np.hanning(9000), name)
    options = {"seed": 3, "mel_format": name, "refine": refine, "prime": vowel(300)}
    whole = model.generate(condition=mels, **options)
    for cuts in (range(1, 35), [0, 3, 3, 20]):
        blocks = iter(np.split(mels[None], cuts, axis=2))
        audio = np.concatenate(list(model.stream(condition=blocks, block_size=500, **options)))
        np.testing.assert_array_equal(audio, whole)


def test_a_square_block_lies_as_the_others(model):
    mels = model.frames(vowel(83 * 256, rate=22050))
    np.testing.assert_array_equal(model.frames(iter([mels[:3].T, mels[3:].T])), mels)
    for blocks in ([mels[:80], mels[80:]], [mels[:80].T, mels[80:].T]):
        np.testing.assert_array_equal(model.frames(iter(blocks)), mels)
    for blocks in (iter([mels[3:].T]), itertools.repeat(mels[3:])):
        with pytest.raises(wavenet.InputError, match="either axis could be time"):
            model.frames(blocks)


def test_two_streams_cannot_share_an_iterator(model):
    blocks = iter([model.frames(vowel(2560, rate=22050))] * 2)
    with pytest.raises(wavenet.InputError, match="same iterator"):
        model.generate_batch(conditions=[blocks, blocks])
    assert model.generate_batch(conditions=itertools.tee(blocks), refine=0).shape == (2, 5120)


@pytest.mark.parametrize("refine, max_frames", [(0, 3), (None, 18)])
def test_the_first_audio_waits_for_few_frames(model, refine, max_frames):
    frames = iter(list(model.frames(vowel(50 * 256, rate=22050))[:, None]))
    assert len(next(model.stream(condition=frames, refine=refine, block_size=256))) == 256
    assert 50 - len(list(frames)) == max_frames


def test_an_endless_condition_takes_no_more_memory_as_it_goes(model):
    frames = model.frames(vowel(20 * 256, rate=22050))
    blocks = model.stream(condition=itertools.repeat(frames), block_size=20 * 256, refine=2)
    held = []
    tracemalloc.start()
    for _ in itertools.islice(blocks, 25):
        gc.collect()  # It also empties Python's free lists, which take a while to fill.
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    # The median ignores a table that Python enlarges once, in this thread or another.
    assert np.median(np.diff(held[-11:])) < frames.nbytes / 2


def test_bad_blocks_are_named(model):
    mels = model.frames(vowel(2560, rate=22050))
    for blocks, samples, message in (
        ([], None, "without a frame"),
        ([mels, mels[:, :70]], None, "block 1 of the condition"),
        ([mels, mels * np.nan], None, "NaN"),
        ([mels], 2561, "10 frames cover 2,560 samples"),
    ):
        with pytest.raises(wavenet.InputError, match=message):
            list(model.stream(samples, condition=iter(blocks)))
