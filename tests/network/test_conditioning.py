"""Graph, sampler and oracle agree for every head and kind of conditioning, sample for sample."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from tests import oracle
from tests.helpers import dataset_for, tone, write_audio
from tests.models import (
    SMALL,
    VOCODER,
    a_speaker,
    averaged_by_a_tower,
    conditioned_architectures,
    model_in_session,
    random_audio,
    random_frames,
    random_weights,
    sample_losses,
)
from wavenet import InputError, Sampler
from wavenet.config.options import DataOptions
from wavenet.data.corpus import Chunk
from wavenet.data.example import slice_example
from wavenet.data.statistics import frame_statistics
from wavenet.runs.directory import PiecePlan
from wavenet.system.tf_compat import tf

OWN_FRAMES = replace(
    SMALL, params=replace(SMALL.params, local_condition="npy", lc_channels=3, hop_length=50)
)
EMPHASISED = replace(VOCODER, params=replace(VOCODER.params, lpc_order=0, pre_emphasis=0.9))
KINDS = {"npy": OWN_FRAMES, "lpc": VOCODER, "emphasis": EMPHASISED}


@given(conditioned_architectures())
def test_both_precisions_match_the_oracle(architecture):
    params, weights, speaker = (
        architecture.params,
        random_weights(architecture),
        a_speaker(architecture),
    )
    audio = random_audio(2 * params.receptive_field + 40)
    frames = random_frames(params, len(audio))
    expected = oracle.logits(params, weights, audio, speaker, frames)
    for precision, tolerance in (("float32", 1e-4), ("fast", 0.05 * max(abs(expected).max(), 1))):
        sampler = Sampler(architecture, weights, precision=precision)
        actual = sampler.logits(audio, speaker=speaker, condition=frames)
        np.testing.assert_allclose(actual, expected, atol=tolerance)


@pytest.mark.tf1
@settings(max_examples=16)
@given(conditioned_architectures())
def test_the_graph_matches_the_oracle_for_each_clip_of_a_batch(architecture):
    params, weights = architecture.params, random_weights(architecture)
    clips = np.stack([random_audio(params.receptive_field + 20, seed) for seed in range(2)])
    clips[:, -2:] = (-1, 1)  # A logistic's end levels take the tails.
    frames = [random_frames(params, clips.shape[1], seed) for seed in range(2)]
    speakers = [3, 0] if architecture.gc_channels else None
    with model_in_session(architecture, weights, batch_size=2) as (model, sess):
        loss = sess.run(
            model.loss(clips, speakers, frames=np.stack(frames) if params.has_frames else None)
        )
    each = [
        oracle.losses(params, weights, clips[i], speakers and speakers[i], frames[i])
        for i in (0, 1)
    ]
    assert loss == pytest.approx(np.mean([losses[-20:] for losses in each]), rel=2e-4)


@pytest.mark.tf1
@settings(max_examples=10)
@given(conditioned_architectures())
def test_each_weights_gradient_is_the_oracles_slope(architecture):
    """The softmax's is written by hand."""
    params, weights = architecture.params, random_weights(architecture)
    clips = np.stack([random_audio(params.receptive_field + 9, seed) for seed in range(2)])
    frames = [random_frames(params, clips.shape[1], seed) for seed in range(2)]
    speakers = [3, 0] if architecture.gc_channels else [None, None]
    with model_in_session(architecture, weights, batch_size=2) as (model, sess):
        stacked_frames = np.stack(frames) if params.has_frames else None
        loss = model.loss(clips, architecture.gc_channels and speakers, frames=stacked_frames)
        learnt = {name: each for name, each in model.named_variables.items() if each.trainable}
        found = tf.gradients(loss, list(learnt.values()), unconnected_gradients="zero")
        gradients = dict(zip(learnt, sess.run([tf.convert_to_tensor(each) for each in found])))

    def loss_with(name, change):
        moved = {**weights, name: weights[name] + change}
        each = (oracle.losses(params, moved, *own)[-9:] for own in zip(clips, speakers, frames))
        return np.mean(list(each))

    random = np.random.RandomState(0)
    for name, gradient in gradients.items():
        step = 1e-7 * random.normal(size=gradient.shape)
        slope = (loss_with(name, step) - loss_with(name, -step)) / 2
        tolerance = 1e-7 * (1e-2 * float(np.linalg.norm(gradient)) + 1e-5)
        assert np.sum(gradient * step) == pytest.approx(slope, abs=tolerance), name


def corpus_of(architecture, tmp_path, audio, threshold=0.0):
    write_audio(tmp_path / "a.wav", audio, architecture.params.sample_rate, subtype="FLOAT")
    frames = None
    if architecture.params.local_condition == "npy":
        frames = random_frames(architecture.params, len(audio))
        np.save(tmp_path / "a.npy", frames)
    corpus = dataset_for(DataOptions(str(tmp_path), threshold), architecture.params, None).training
    weights = {**random_weights(architecture), **frame_statistics(corpus)}
    return corpus, weights, audio if frames is None else frames


@pytest.mark.parametrize("length", [599, 600, 601])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_chunks_and_pieces_from_a_file_score_what_the_sampler_predicts(kind, length, tmp_path):
    architecture, audio = KINDS[kind], tone(210, length, 0.2) + random_audio(length) / 20
    corpus, weights, condition = corpus_of(architecture, tmp_path, audio)
    params, (recording,) = architecture.params, corpus.recordings
    spans = ((1, 170), (170, 400), (400, length))
    chunks = [corpus.example(Chunk(recording, *span), params.receptive_field) for span in spans]
    signal = np.concatenate([chunk.targets for chunk in chunks])
    rows = Sampler(architecture, weights).logits(audio, speaker=0, condition=condition)[:-1]
    expected = oracle.head_losses(params, rows.astype(np.float64), signal).mean()
    gradients = []
    with model_in_session(architecture, weights) as (model, sess):
        plans = [PiecePlan(1000), PiecePlan(64, 2), PiecePlan(500, 1, batched=True)]
        for plan in plans if length == 600 else plans[:1]:
            loss, gradient = averaged_by_a_tower(model, sess, chunks, plan)
            assert loss == pytest.approx(expected, rel=1e-5)
            gradients.append(gradient)
    for gradient in gradients[1:]:
        np.testing.assert_allclose(gradient, gradients[0], atol=1e-4)


def test_trimming_keeps_each_sample_with_its_own_frame(tmp_path):
    audio = np.pad(tone(210, 3000), (4000, 3000))
    corpus, _, frames = corpus_of(OWN_FRAMES, tmp_path, audio, threshold=None)
    (recording,) = corpus.recordings
    assert recording.start % 50
    chunk = corpus.example(Chunk(recording, 5, 900), context=30)
    for part, start in ((chunk, 5), (slice_example(chunk, 333, 800, corpus.params), 338)):
        places = np.maximum((part.frame_offset + np.arange(30 + part.length)) // 50, 0)
        samples = recording.start + start + np.arange(part.length)
        np.testing.assert_array_equal(part.targets, audio[samples])
        np.testing.assert_array_equal(part.frames[2 + places[30:]], frames[samples // 50])
        assert places[0] == 0


@pytest.mark.parametrize("width", [1, 3])
def test_an_impulse_in_one_frame_moves_only_the_samples_it_should(width):
    params = replace(OWN_FRAMES.params, lc_filter_width=width, skip_channels=40)
    architecture = replace(OWN_FRAMES, params=params)
    weights, audio = random_weights(architecture), random_audio(600)
    frames = np.zeros((2, 12, 3), np.float32)
    frames[1, 6] = 1
    # A frame enters at the first dilated layer's output, and the later layers remember it.
    first, stop = (6 - width // 2) * 50, (7 + width // 2) * 50 + sum(params.dilations[1:])
    rows = [Sampler(architecture, weights).logits(audio, speaker=0, condition=f) for f in frames]
    assert list(1 + np.flatnonzero((rows[0] != rows[1]).any(axis=1))) == list(range(first, stop))
    with model_in_session(architecture, weights) as (model, sess):
        one, other = (sample_losses(model, audio[None], 0, own) for own in frames)
        moved = params.receptive_field + np.flatnonzero(sess.run(one) != sess.run(other))
    assert (moved[0], moved[-1]) == (first, stop - 1)


@pytest.mark.tf1
@pytest.mark.parametrize("kind", KINDS)
def test_a_stream_is_the_same_alone_in_a_batch_in_any_blocks_and_from_the_graph(kind, tmp_path):
    architecture = KINDS[kind]
    _, weights, condition = corpus_of(
        architecture, tmp_path, tone(210, 1975, 0.2) + random_audio(1975) / 99
    )
    sampler = Sampler(architecture, weights)
    frames = sampler.frames(condition)
    alone = sampler.generate(condition=condition, speaker=1, seed=5)
    assert alone.shape == (40 * 50,) and alone.std() > 0.01
    blocks = sampler.stream(condition=frames, speaker=1, seed=5, block_size=37)
    np.testing.assert_array_equal(np.concatenate(list(blocks)), alone)
    batch = sampler.generate_batch(
        conditions=[frames[:7], frames, frames], speakers=[0, 1, 2], seeds=[4, 5, 6]
    )
    np.testing.assert_array_equal(batch[1], alone)
    assert batch[0, 300:350].any() and not batch[0, 350:].any()

    options = {"condition": frames, "speaker": 1, "seed": 5, "prime": alone[:130]}
    assert len(sampler.generate(**options)) == 2000 - 130
    from_graph = Sampler(architecture, weights, may_compile=False).generate(30, **options)
    np.testing.assert_allclose(from_graph, sampler.generate(30, **options), atol=2e-3)
    with pytest.raises(InputError, match="cover 2,000 samples"):
        sampler.generate(1871, **options)


def test_what_is_drawn_is_the_excitation_of_the_audio_that_comes_out(tmp_path):
    _, weights, audio = corpus_of(
        VOCODER, tmp_path, tone(210, 1000, 0.02) + random_audio(1000) / 999
    )
    params = replace(VOCODER.params, mixture_components=1, output="gaussian")
    architecture = replace(VOCODER, params=params)
    weights = {**random_weights(architecture), **{k: v for k, v in weights.items() if "local" in k}}
    sampler = Sampler(architecture, weights)
    options = {"condition": audio, "speaker": 1, "temperature": 0}
    whole = sampler.generate(**options)
    assert 0 < abs(whole).max() < 1
    np.testing.assert_allclose(
        sampler.generate(20, prime=whole[:420], **options),
        whole[420:440],
        atol=1e-3 * abs(whole).max(),
    )
