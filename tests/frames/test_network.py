"""Predicting frames: the graph, the sampler and the oracle agree."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import oracle
from tests.helpers import dataset_for
from tests.models import (
    SMALL,
    a_speaker,
    architectures,
    averaged_by_a_tower,
    model_in_session,
    random_weights,
)
from wavenet import Sampler
from wavenet.config.options import DataOptions
from wavenet.data.corpus import Chunk
from wavenet.runs.directory import PiecePlan

pytestmark = pytest.mark.tf1


def for_frames(architecture, **changes):
    return replace(architecture, params=replace(architecture.params, target="npy", **changes))


frame_architectures = st.builds(
    for_frames,
    architectures,
    target_channels=st.sampled_from([1, 3, 17]),
    mixture_components=st.integers(1, 3),
    local_condition=st.sampled_from(["npy", "npy", "none"]),
    lc_channels=st.integers(1, 4),
    lc_hidden_channels=st.sampled_from([3, 17]),
    lc_filter_width=st.sampled_from([1, 3]),
)


def random_arrays(params, frames):
    """Targets, and their conditions or None."""
    random = np.random.RandomState(frames)
    targets = random.normal(0.3, 0.7, (frames, params.target_channels)).astype("f")
    conditions = random.normal(size=(frames, params.lc_channels)).astype("f")
    return targets, conditions if params.has_frames else None


@settings(max_examples=30)
@given(frame_architectures)
def test_sampler_matches_oracle_and_sees_only_earlier_frames(architecture):
    params, weights = architecture.params, random_weights(architecture)
    speaker = a_speaker(architecture)
    targets, conditions = random_arrays(params, params.receptive_field + 9)
    sampler = Sampler(architecture, weights)
    actual = sampler.logits(targets, speaker=speaker, condition=conditions)
    expected = oracle.logits(params, weights, targets, speaker, conditions)
    np.testing.assert_allclose(actual, expected, atol=2e-4)

    targets[6:] += 1  # Row 5 predicts frame 6.
    changed = sampler.logits(targets, speaker=speaker, condition=conditions)
    np.testing.assert_array_equal(changed[:6], actual[:6])


@settings(max_examples=6)
@given(architecture=frame_architectures)
@pytest.mark.slow
def test_towers_match_oracle_in_any_pieces(architecture, tmp_path_factory):
    params, weights = architecture.params, random_weights(architecture)
    speaker = a_speaker(architecture)
    targets, conditions = random_arrays(params, 150)
    folder = tmp_path_factory.mktemp("frames")
    (folder / "conditions").mkdir()
    np.save(folder / "a.npy", targets)
    np.save(folder / "conditions/a.npy", targets if conditions is None else conditions)
    options = DataOptions(folder, features_dir=folder / "conditions")
    if conditions is None:
        options = DataOptions(folder / "a.npy")
    corpus = dataset_for(options, params, None).training
    recording = corpus.recordings[0]._replace(speaker=speaker or 0)
    chunks = [Chunk(recording, 1, 20), Chunk(recording, 20, 150)]
    examples = [corpus.example(chunk, params.receptive_field) for chunk in chunks]

    with model_in_session(architecture, weights) as (model, sess):
        whole = averaged_by_a_tower(model, sess, examples, PiecePlan(256, 1))
        cut = averaged_by_a_tower(model, sess, examples, PiecePlan(64, 2, grouped=True))
    expected = oracle.frame_losses(params, weights, targets, speaker, conditions).mean()
    assert [whole[0], cut[0]] == pytest.approx([expected] * 2, rel=1e-3, abs=1e-4)
    np.testing.assert_allclose(cut[1], whole[1], atol=1e-4 * np.abs(whole[1]).max())


@pytest.fixture(scope="module")
def tame():
    architecture = for_frames(
        SMALL, target_channels=2, mixture_components=3, initial_filter_width=2
    )
    weights = random_weights(architecture)
    weights["wavenet/postprocessing/postprocess2"] *= 0.3
    return architecture.params, weights, Sampler(architecture, weights)


def test_draws_follow_the_predicted_mixtures_and_temperature_0_is_their_mean(tame):
    params, weights, sampler = tame
    drawn = sampler.generate(3000, speaker=1, seed=0)
    rows = oracle.logits(params, weights, drawn, 1)[:-1]
    shares, means, scales = oracle.frame_mixtures(params, weights, rows)
    under = np.vectorize(math.erfc)((means - drawn[1:, :, None]) / scales / math.sqrt(2)) / 2
    places = np.sort((shares * under).sum(axis=2), axis=0)
    assert np.abs(places - np.linspace(0, 1, len(places))[:, None]).max() < 0.03

    cold = sampler.generate(20, speaker=1, temperature=0)
    rows = oracle.logits(params, weights, cold, 1)[:-1]
    shares, means, _ = oracle.frame_mixtures(params, weights, rows)
    np.testing.assert_allclose(cold[1:], (shares * means).sum(axis=2), atol=1e-4)


def test_blocks_batches_and_a_prime_change_no_frame(tame):
    sampler = tame[2]
    whole = sampler.generate(30, speaker=1, seed=5)
    blocks = list(sampler.stream(30, speaker=1, seed=5, block_size=7))
    np.testing.assert_array_equal(np.vstack(blocks), whole)
    np.testing.assert_array_equal(
        sampler.generate_batch(30, speakers=[0, 1], seeds=[4, 5])[1], whole
    )
    cold = sampler.generate(30, speaker=1, temperature=0)
    np.testing.assert_array_equal(
        sampler.generate(5, speaker=1, temperature=0, prime=cold[:25]), cold[25:]
    )
