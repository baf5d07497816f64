from dataclasses import replace

import numpy as np
import pytest

from tests import oracle
from tests.models import SMALL, random_audio, random_weights
from wavenet import InputError, Sampler
from wavenet.architecture import EMBEDDING, Architecture
from wavenet.audio import mu_law
from wavenet.sampling.graph_sampler import GraphSampler

pytestmark = pytest.mark.tf1

SCALAR = replace(SMALL, params=replace(SMALL.params, scalar_input=True, filter_width=3))
WEIGHTS = random_weights(SMALL)


@pytest.mark.parametrize("architecture", [SMALL, SCALAR])
@pytest.mark.parametrize("primed", [0, 3, 200])
def test_each_sample_is_drawn_from_the_oracles_prediction(architecture, primed):
    params, weights = architecture.params, random_weights(architecture)
    prime = random_audio(primed)
    sampler = Sampler(architecture, weights)
    audio = sampler.generate(60, speaker=1, temperature=0.7, seed=5, prime=prime)
    assert audio.dtype == np.float32

    rows = oracle.logits(params, weights, np.concatenate([[0], prime, audio]), 1)[primed:-1]
    cumulative = np.exp(oracle.log_softmax(rows / 0.7)).cumsum(axis=1)
    expected = (cumulative <= np.random.default_rng(5).random((60, 1))).sum(axis=1)
    np.testing.assert_array_equal(mu_law.encode(audio, 32), expected)


@pytest.mark.parametrize("architecture", [SMALL, SCALAR])
def test_the_whole_graph_gives_the_same_audio(architecture):
    weights = random_weights(architecture)
    fast, slow = (
        kind(architecture, weights).generate(50, speaker=3, seed=1, prime=random_audio(4))
        for kind in (Sampler, GraphSampler)
    )
    np.testing.assert_array_equal(fast, slow)


def test_seed_and_speaker_decide_the_audio_and_the_block_size_does_not():
    sampler = Sampler(SMALL, WEIGHTS)
    audio = sampler.generate(2500, speaker=0, seed=1)
    blocks = list(sampler.stream(2500, speaker=0, seed=1, block_size=999))
    assert [len(block) for block in blocks] == [999, 999, 502]
    np.testing.assert_array_equal(np.concatenate(blocks), audio)
    assert (sampler.generate(2500, speaker=0, seed=2) != audio).any()
    assert (sampler.generate(2500, speaker=1, seed=1) != audio).any()


def test_temperature_zero_is_greedy():
    sampler = Sampler(SMALL, WEIGHTS)
    audio = sampler.generate(40, speaker=0, temperature=0)
    best = sampler.logits(audio, speaker=0).argmax(axis=1)
    np.testing.assert_array_equal(mu_law.encode(audio[1:], 32), best[:-1])


def test_dense_condition():
    weights = {name: value for name, value in WEIGHTS.items() if name != EMBEDDING}
    dense = Sampler(Architecture(SMALL.params, 3), weights)
    expected = Sampler(SMALL, WEIGHTS).generate(30, speaker=2, seed=0)
    np.testing.assert_array_equal(
        dense.generate(30, speaker=WEIGHTS[EMBEDDING][2], seed=0), expected
    )
    with pytest.raises(InputError, match="vector of 3"):
        dense.generate(1, speaker=2)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"samples": -1}, "samples must be"),
        ({"samples": 1.5}, "samples must be"),
        ({"temperature": float("nan")}, "temperature must be"),
        ({"speaker": None}, "needs a speaker"),
        ({"speaker": 4}, "ids 0 to 3"),
        ({"prime": np.array([np.nan])}, "finite floats"),
        ({"prime": np.zeros((5, 2))}, r"shape \[5, 2\]"),
        ({"prime": np.array([128])}, "int64"),
    ],
)
def test_bad_arguments_fail_before_the_first_block(arguments, message):
    with pytest.raises(InputError, match=message):
        Sampler(SMALL, WEIGHTS).stream(**{"samples": 1, "speaker": 0, **arguments})


def test_diverged_weights_are_refused():
    with pytest.raises(InputError, match="diverged"):
        Sampler(SMALL, {**WEIGHTS, EMBEDDING: WEIGHTS[EMBEDDING] * np.nan})
