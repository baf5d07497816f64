"""Draws from the continuous heads. test_sampler.py covers the softmax."""

import numpy as np
import pytest
from scipy import stats

from tests import oracle
from wavenet.config.params import ModelParams
from wavenet.generation.kernel.drawing import draw_sample, pack_head

OUTPUTS = {"logistic": [0.3, 1.0, -1.0, 0.5, -2.5, -2.0], "gaussian": [0.4, -1.0]}


def draws(output, temperature=1.0, top_p=1.0):
    params = ModelParams(output=output, mixture_components=2, signal_gain=4.0, scalar_input=True)
    head, row = pack_head(params), np.float32(OUTPUTS[output])
    uniforms, masses = np.random.RandomState(0).uniform(size=20_000), np.empty(head.choices)
    drawn = np.array([draw_sample(head, row, temperature, top_p, u, masses)[0] for u in uniforms])
    return drawn, oracle.share_under(params, np.tile(row, (len(drawn), 1)), drawn)


@pytest.mark.parametrize("output", OUTPUTS)
def test_draws_follow_the_distribution_in_16_bits(output):
    drawn, shares = draws(output)
    assert stats.kstest(shares, "uniform").pvalue > 0.01
    assert (drawn * 32768 % 1 == 0).all()


@pytest.mark.parametrize("output, mean", [("logistic", 0.125), ("gaussian", 0.1)])
def test_greedy_takes_the_likeliest_components_mean(output, mean):
    np.testing.assert_allclose(draws(output, temperature=0.0)[0], mean, atol=2**-15)


def test_temperature_scales_the_spread_and_top_p_cuts_the_tails():
    assert draws("gaussian", 0.5)[0].std() == pytest.approx(np.exp(-1) / 8, rel=0.02)
    shares = draws("gaussian", top_p=0.8)[1]
    assert (shares.min(), shares.max()) == pytest.approx((0.1, 0.9), abs=0.002)
