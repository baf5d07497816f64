"""The head that predicts mels: its loss, its gradient and its draw are the oracle's."""

from dataclasses import replace

import numpy as np
import pytest

from tests import oracle
from tests.models import SMALL, averaged_by_a_tower, model_in_session, random_weights
from wavenet.config.architecture import TARGET_LOG_DEVIATION, TARGET_MEAN, Architecture
from wavenet.data.example import Example
from wavenet.generation.arguments import Stream
from wavenet.generation.kernel.drawing import draw_normals
from wavenet.generation.sampler import Sampler
from wavenet.generation.sources import Predictor
from wavenet.generation.voice.mel_stream import MelStream
from wavenet.generation.voice.sentence_network import SentenceNetwork
from wavenet.runs.directory import PiecePlan
from wavenet.runs.stored_model import read_model

pytestmark = pytest.mark.tf1
BANDS, FRAMES = 6, 12


def mel_model(target):
    sizes = {"target_channels": BANDS, "flow_channels": 5, "lc_hidden_channels": 4}
    widths = {"initial_filter_width": 2, "lc_filter_width": 1}
    architecture = replace(SMALL, params=replace(SMALL.params, target=target, **sizes, **widths))
    weights = random_weights(architecture)
    weights[TARGET_MEAN] -= 9  # Too quiet for the sampler to turn down.
    return architecture, weights


@pytest.mark.parametrize("target", ["mel", "tts"])
def test_the_loss_and_its_gradient(target):
    architecture, weights = mel_model(target)
    params, random = architecture.params, np.random.RandomState(0)
    mels = random.normal(-9, 1, (FRAMES + 1, BANDS)).astype("f")
    is_last, time = np.eye(FRAMES)[:, -1:], random.uniform(size=(FRAMES, 1))
    noise, ripple = random.normal(size=(2, FRAMES, BANDS))
    conditions = random.normal(size=(FRAMES + 1, params.frame_inputs)).astype("f")
    if target == "mel":
        ripple = conditions = None
    targets = [mels[1:], is_last, noise, time, ripple]
    example = Example(
        inputs=np.pad(np.c_[mels[:-1], np.ones(FRAMES)], [(params.receptive_field - 1, 0), (0, 0)]),
        targets=np.hstack([each for each in targets if each is not None]),
        length=FRAMES,
        speaker=2,
        frames=np.zeros((0, params.frame_inputs)) if conditions is None else conditions,
        frame_offset=1 - params.receptive_field,
    )
    with model_in_session(architecture, weights) as (model, sess):
        loss, gradient = averaged_by_a_tower(model, sess, [example], PiecePlan(64))

    def losses(weights, scores=None):
        rows = oracle.logits(params, weights, mels, 2, conditions)[:-1]
        return oracle.flow_losses(params, weights, rows, *targets, scores)

    nats, _, scores = losses(weights)
    assert loss == pytest.approx(nats.mean(), rel=1e-4)
    for name, own in architecture.layout.unflatten(gradient).items():
        if not name.endswith(("/mean", "/log_deviation")):
            step = 1e-7 * random.normal(size=own.shape)
            up, down = (losses({**weights, name: weights[name] + s}, scores) for s in (step, -step))
            slope = (up[0] + up[1] - down[0] - down[1]).mean() / 2
            assert np.sum(own * step) == pytest.approx(slope, rel=0.01, abs=1e-11), name


def test_each_frame_is_drawn_along_the_oracles_flow():
    architecture, weights = mel_model("mel")
    vector = weights["wavenet/embeddings/gc_embedding"][2]
    stream = MelStream(Predictor(architecture, weights), Stream(vector=vector))
    mels = [stream.next_frame(np.random.default_rng(i), 0.7, 1.0)[0] for i in range(FRAMES)]

    noise = np.empty((FRAMES, BANDS), np.float32)
    for seed, row in enumerate(noise):
        draw_normals(np.random.default_rng(seed).random(BANDS), 1.0, row)
    rows = oracle.logits(architecture.params, weights, np.array(mels), 2)[:-1]
    expected = oracle.flow_frames(architecture.params, weights, rows, 0.7 * noise[1:])
    np.testing.assert_allclose(mels[1:], expected, atol=1e-3)


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("use_biases", [True, False])
def test_a_whole_sentence_gives_the_oracles_outputs(width, use_biases):
    architecture, _ = mel_model("tts")
    params = replace(architecture.params, lc_filter_width=width, use_biases=use_biases)
    architecture = replace(architecture, params=params)
    weights = random_weights(architecture)
    random = np.random.RandomState(0)
    scores, conditions = (random.normal(size=(FRAMES, n)) for n in (BANDS, params.lc_channels))
    vector = weights["wavenet/embeddings/gc_embedding"][2]
    outputs = SentenceNetwork(architecture, weights).conditioned(conditions, vector)(scores)
    mels = weights[TARGET_MEAN] + np.exp(weights[TARGET_LOG_DEVIATION]) * scores
    expected = oracle.logits(params, weights, mels, 2, conditions)
    np.testing.assert_allclose(outputs[1:], expected[: FRAMES - 1], atol=1e-4)


def test_passes_over_a_sentence_come_to_its_frames_one_by_one(espeak):
    model = read_model("kathleen")

    def mels(passes, may_compile=True):
        architecture = Architecture(replace(model.params, frame_passes=passes))
        return Sampler(architecture, model.tensors, may_compile=may_compile).mels("No, sir.")

    np.testing.assert_allclose(mels(100), mels(0), atol=0.01)
    np.testing.assert_allclose(mels(2), mels(2, may_compile=False), atol=0.01)
    assert np.abs(mels(2) - mels(0)).max() > 0.1
