from dataclasses import replace

import numpy as np
import pytest

from tests import oracle
from tests.models import SMALL, random_audio, random_weights
from wavenet import InputError, Sampler
from wavenet.audio import mu_law
from wavenet.config.architecture import EMBEDDING, Architecture
from wavenet.config.options import PRECISIONS
from wavenet.generation.arguments import Stream
from wavenet.generation.kernel import second_core
from wavenet.generation.kernel.packing import PackedModel
from wavenet.generation.kernel.streams import AssistedStream, CompiledStreams

SCALAR = replace(SMALL, params=replace(SMALL.params, scalar_input=True, filter_width=3))
WEIGHTS = random_weights(SMALL)


@pytest.mark.parametrize("architecture", [SMALL, SCALAR])
@pytest.mark.parametrize("primed", [0, 3, 200])
@pytest.mark.tf1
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
        Sampler(architecture, weights, may_compile=may_compile).generate(
            50, speaker=3, seed=1, prime=random_audio(4)
        )
        for may_compile in (True, False)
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


@pytest.mark.parametrize("precision", ["float32", "fast"])
@pytest.mark.parametrize("streams", [2, 3, 5, 8, 11, 18])
def test_a_stream_of_a_batch_is_what_it_would_be_alone(precision, streams):
    sampler = Sampler(SMALL, WEIGHTS, precision=precision)
    speakers, prime = [i % 4 for i in range(streams)], random_audio(9)
    batch = sampler.generate_batch(300, speakers=speakers, seeds=range(streams), prime=prime)
    alone = [sampler.generate(300, speaker=s, seed=i, prime=prime) for i, s in enumerate(speakers)]
    np.testing.assert_array_equal(batch, alone)


@pytest.mark.parametrize(
    "lists", [{}, {"speakers": []}, {"speakers": "ab"}, {"speakers": [0], "seeds": [1, 2]}]
)
def test_a_batch_needs_lists_of_one_length(lists):
    with pytest.raises(InputError, match="one for each stream"):
        Sampler(SMALL, WEIGHTS).generate_batch(1, **lists)


@pytest.mark.parametrize("precision", ["float32", "fast"])
@pytest.mark.parametrize("temperature, top_p", [(1, 1), (0.6, 1), (1.3, 0.8)])
def test_draws_follow_the_predicted_distribution(precision, temperature, top_p):
    # With its last matrix at zero, the model always predicts its last bias.
    logits = np.random.RandomState(0).normal(size=32).astype(np.float32)
    last = "wavenet/postprocessing/postprocess2"
    weights = {**WEIGHTS, last: 0 * WEIGHTS[last], "wavenet/postprocessing/Variable_1": logits}
    sampler = Sampler(SMALL, weights, precision=precision)
    audio = sampler.generate(100_000, speaker=0, seed=0, temperature=temperature, top_p=top_p)
    counts = np.bincount(mu_law.encode(audio, 32), minlength=32)

    shares = np.exp(oracle.log_softmax(logits / temperature))
    kept = np.array([shares[shares > share].sum() < top_p for share in shares])
    assert kept.all() == (top_p == 1) and not counts[~kept].any()
    expected = len(audio) * shares[kept] / shares[kept].sum()
    freedom = kept.sum() - 1
    assert ((counts[kept] - expected) ** 2 / expected).sum() < freedom + 4 * np.sqrt(2 * freedom)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.tf1
def test_a_second_core_does_work_and_changes_nothing(precision):
    wide = Architecture(replace(SMALL.params, skip_channels=1000, quantization_channels=70))
    model = PackedModel(wide, random_weights(wide), precision)
    uniforms = np.random.RandomState(0).uniform(size=(1, 4000))
    plain = Stream()
    alone, assisted = CompiledStreams(model, [plain]), AssistedStream(model, plain)
    second_core.assist(model.network, assisted._state)  # Compiles it, and returns: not yet wanted.
    for _ in range(50):  # On a busy machine, the second core may not get a turn at once.
        np.testing.assert_array_equal(
            *(each.draw(uniforms, 1.0, 1.0) for each in (assisted, alone))
        )
        np.testing.assert_array_equal(assisted._state.logits, alone._state.logits)
        if assisted._state.assisted.any():
            break
    assert assisted._state.assisted.any() and not alone._state.assisted.any()


@pytest.mark.tf1
def test_integer_sums_do_not_overflow_at_their_largest():
    deep = Architecture(replace(SMALL.params, dilations=(1,) * 60, dilation_channels=64))
    weights = {name: np.full(shape, 0.5, np.float32) for name, shape in deep.shapes.items()}
    exact, fast = (Sampler(deep, weights, precision=p).logits(np.zeros(3)) for p in PRECISIONS)
    np.testing.assert_allclose(fast, exact, rtol=1e-3)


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
        ({"top_p": 0}, "top_p must be"),
        ({"seed": -1}, "seed must be"),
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
