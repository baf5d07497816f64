"""Short context, mixed precision and XLA change a tower's work, and not its result."""

import os
import re
import tracemalloc
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import (
    TINY_VOCODER,
    metrics,
    refusal,
    tone,
    train,
    write_audio,
    write_json,
)
from tests.models import (
    SMALL,
    VOCODER,
    architectures,
    averaged_by_a_tower,
    conditioned_architectures,
    example_of,
    model_in_session,
    random_audio,
    random_weights,
)
from wavenet.config.architecture import Architecture
from wavenet.config.params import ModelParams
from wavenet.data.example import with_short_context
from wavenet.data.reader import piece_placeholders
from wavenet.network.passes import Shortcuts
from wavenet.network.precision import Precision
from wavenet.runs.directory import PiecePlan
from wavenet.system import machine
from wavenet.system.arrays import ceil_div
from wavenet.system.tf_compat import tf
from wavenet.training.devices import choose_devices
from wavenet.training.pieces import choose_size, cut, piece_bytes
from wavenet.training.state import MergedModel, TrainingState
from wavenet.training.towers import Lanes, Tower


def random_examples(params, lengths):
    examples = []
    for length in lengths:
        example = example_of(
            random_audio(params.receptive_field + length, length),
            params.receptive_field,
            length % 4,
        )
        rows = ceil_div(len(example.inputs) + 1, params.hop_length) + 2 * params.frame_neighbours
        shape = (rows * params.has_frames, params.frame_inputs)
        example = example._replace(
            frames=np.random.RandomState(length).normal(size=shape).astype("f")
        )
        examples.append(example)
    return examples


@pytest.mark.tf1
@settings(max_examples=6)
@given(architectures, st.integers(1, 12), st.sampled_from([16, 500]), st.booleans())
@pytest.mark.slow
def test_short_context_equals_silence_in_place_of_the_rest(architecture, heard, size, grouped):
    params = architecture.params
    examples = random_examples(params, [40, 39, 7])
    short = [with_short_context(example, heard) for example in examples]
    silenced = [example._replace(inputs=example.inputs.copy()) for example in examples]
    for example in silenced:
        example.inputs[: max(params.receptive_field - heard, 0)] = 0
    plan = PiecePlan(size, 2, grouped=grouped)
    with model_in_session(architecture, random_weights(architecture)) as (model, sess):
        expected = averaged_by_a_tower(model, sess, silenced, plan)
        actual = averaged_by_a_tower(model, sess, short, plan, Shortcuts(short_context=True))
    assert actual[0] == pytest.approx(expected[0], rel=1e-5)
    np.testing.assert_allclose(actual[1], expected[1], atol=1e-4)


def test_short_context_leaves_short_chunks_whole_and_shares_long_ones():
    params = ModelParams()
    examples = [with_short_context(each, 64) for each in random_examples(params, [896] * 6)]
    slots = cut(examples, PiecePlan(7680, 2, grouped=True), params)
    assert [[piece.inputs.shape for piece in pieces] for pieces in slots] == [[(3, 960)]] * 2
    long = [with_short_context(each, 64) for each in random_examples(params, [30_000])]
    assert all(cut(long, PiecePlan(7680, 2, grouped=True), params)), "a lane is idle"


def test_spare_lanes_share_short_chunks_without_hearing_more():
    params = ModelParams()
    examples = [with_short_context(each, 64) for each in random_examples(params, [896] * 6)]
    slots = cut(examples, PiecePlan(7680, 16, grouped=True), params)
    shapes = sorted(piece.inputs.shape for pieces in slots for piece in pieces)
    assert shapes == [(1, 64 + 448)] * 6 + [(1, 64 + 896)] * 6
    assert max(map(len, slots)) == 1


_fusable = st.sampled_from([16, 32, 48, 80])


@pytest.mark.tf1
@settings(max_examples=8)
@given(conditioned_architectures(), _fusable, _fusable, st.sampled_from([1, 5, 999]), st.booleans())
def test_the_fused_stack_gives_the_gradient_of_plain_ops(
    architecture, residual, dilation, heard, grouped
):
    params = replace(architecture.params, residual_channels=residual, dilation_channels=dilation)
    architecture = replace(architecture, params=replace(params, skip_channels=16))
    examples = random_examples(params, [97, 95, 48, 1])
    shortcuts = Shortcuts(short_context=not params.has_frames)
    if shortcuts.short_context:
        examples = [with_short_context(example, heard) for example in examples]
    plan = PiecePlan(500, grouped=grouped)
    with model_in_session(architecture, random_weights(architecture)) as (model, sess):
        loss, expected = averaged_by_a_tower(model, sess, examples, plan, shortcuts)
        assert "PyFunc" not in {op.type for op in sess.graph.get_operations()}
        fused = averaged_by_a_tower(model, sess, examples, plan, shortcuts._replace(fuses=True))
        assert "PyFunc" in {op.type for op in sess.graph.get_operations()}
    assert fused[0] == pytest.approx(loss, rel=1e-4)
    assert np.linalg.norm(fused[1] - expected) < 1e-3 * np.linalg.norm(expected)


@pytest.mark.tf1
def test_scoring_with_the_fused_stack_keeps_no_activations_for_a_gradient():
    params = ModelParams(dilations=(1, 7, 64) * 7, skip_channels=16)
    architecture = Architecture(params)
    examples = random_examples(params, [2001, 47])

    def score(fuses):
        with tf.Graph().as_default(), tf.Session() as sess:
            model = MergedModel(architecture)
            TrainingState(sess, model, {}).write(random_weights(architecture))
            tower = Tower(model, piece_placeholders(params), Shortcuts(fuses=fuses))
            with closing(Lanes(sess, [tower], params, PiecePlan(4096), threads=1)) as lanes:
                tracemalloc.start()
                mean = lanes.score(SimpleNamespace(example=lambda each: each), examples).mean
                peak = tracemalloc.get_traced_memory()[1]
                tracemalloc.stop()
        return mean, peak

    mean, peak = score(fuses=True)
    assert mean == pytest.approx(score(fuses=False)[0], rel=1e-5)
    outputs = 4 * 2001 * len(params.dilations) * params.dilation_channels
    assert outputs < peak < 2 * outputs  # With the activations, it would be over 4 times.


def test_short_context_with_frames_is_refused(corpus):
    flags = ["--data_dir", corpus, "--wavenet_params", "vocoder", "--short_context_steps", 5]
    assert "without frames" in refusal("train", *flags)


@pytest.mark.parametrize("architecture", [SMALL, VOCODER], ids=["codes", "mel"])
@pytest.mark.slow
def test_mixed_precision_rounds_the_gradient_and_no_more(architecture):
    params = replace(architecture.params, signal_gain=1.0)
    architecture = replace(architecture, params=params)
    examples, plan = random_examples(params, [300, 120]), PiecePlan(500)
    with model_in_session(architecture, random_weights(architecture)) as (model, sess):
        loss, exact = averaged_by_a_tower(model, sess, examples, plan)
        for precision, scale, most in [
            (Precision("bfloat16"), None, 0.1),
            (Precision("bfloat16", narrows_activations=True), None, 0.15),
            (Precision("float16", is_emulated=True), 256.0, 0.03),
            (Precision("float16", narrows_activations=True), 256.0, 0.05),
        ]:
            narrow = averaged_by_a_tower(model, sess, examples, plan, Shortcuts(precision), scale)
            assert narrow[0] == pytest.approx(loss, rel=0.01), precision
            assert 1e-5 < np.linalg.norm(narrow[1] - exact) / np.linalg.norm(exact) < most


@pytest.mark.parametrize("is_native", [False, True])
def test_a_cpu_without_the_instructions_says_so(monkeypatch, caplog, is_native):
    monkeypatch.setattr(machine, "multiplies_natively", lambda _: is_native)
    precision = choose_devices("cpu", 1, "bfloat16").precision
    assert precision == Precision("bfloat16", narrows_activations=False, is_emulated=not is_native)
    assert ("no instructions for bfloat16" in caplog.text) != is_native


def test_narrow_activations_make_room_for_longer_pieces_on_a_gpu():
    wide, narrow = (choose_size(ModelParams(), 2**31, True, size) for size in (4, 2))
    assert narrow > 1.5 * wide


@pytest.mark.slow
def test_an_overflow_lowers_the_scale_and_the_run_goes_on(corpus, tmp_path):
    # A Gaussian far too narrow for its audio has steep gradients.
    params = {**TINY_VOCODER, "output": "gaussian", "signal_gain": 1000, "lpc_order": 0}
    flags = ["--data_dir", corpus, "--wavenet_params", write_json(tmp_path / "p.json", params)]
    flags += ["--mixed_precision=float16", "--num_steps=40", "--clip_seconds=0", "--logdir=run"]
    result = train(*flags)
    assert result.stdout.count("overflowed float16") > 5 and "not finite" not in result.stderr
    rows = metrics(tmp_path / "run")
    assert rows[0]["loss_scale"] == 2**14 and rows[-1]["loss_scale"] == rows[-2]["loss_scale"]


@pytest.mark.parametrize(
    "architecture", [pytest.param(SMALL, marks=pytest.mark.tf1), VOCODER], ids=["codes", "mel"]
)
@pytest.mark.drill
def test_xla_gives_the_same_gradient(architecture):
    examples = random_examples(architecture.params, [90, 70])
    shortcuts = Shortcuts(short_context=not architecture.params.has_frames)
    if shortcuts.short_context:
        examples = [with_short_context(example, 3) for example in examples]
    with model_in_session(architecture, random_weights(architecture)) as (model, sess):
        loss, expected = averaged_by_a_tower(model, sess, examples, PiecePlan(500), shortcuts)
        plan = PiecePlan(500, grouped=True, few_shapes=True)
        compiled = averaged_by_a_tower(model, sess, examples, plan, shortcuts, xla=True)
    assert compiled[0] == pytest.approx(loss, rel=1e-5)
    np.testing.assert_allclose(compiled[1], expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("batched, most", [(False, 15), (True, 40)])
def test_pieces_for_xla_have_few_shapes_whatever_the_lengths(batched, most):
    params, plan = VOCODER.params, PiecePlan(7680, 2, batched, few_shapes=True)
    random, shapes = np.random.RandomState(0), set()
    for _ in range(150):
        lengths = np.exp(random.uniform(0, 10, random.randint(1, 9))).astype(int).tolist()
        pieces = [
            piece for slot in cut(random_examples(params, lengths), plan, params) for piece in slot
        ]
        assert sum(piece.length.sum() for piece in pieces) == sum(lengths)
        held = [len(piece.length) * piece_bytes(params, piece.targets.shape[1]) for piece in pieces]
        assert max(held) <= piece_bytes(params, plan.size)
        shapes.update((piece.inputs.shape, piece.frames.shape) for piece in pieces)
    assert len(shapes) <= most


@pytest.mark.parametrize("towers", [1, 4])
def test_the_fast_recipe_has_one_shape_for_xla_on_gpus(towers):
    params, random = ModelParams(), np.random.RandomState(0)
    plan = PiecePlan(choose_size(params, 2**36, on_gpu=True), towers, True, few_shapes=True)
    examples = random_examples(params, random.randint(4200, 5120, 32 * towers).tolist())
    slots = cut(examples, plan, params, longest=5120)
    assert [[piece.targets.shape for piece in pieces] for pieces in slots] == [
        [(32, 5120)]
    ] * towers


@pytest.mark.drill
def test_xla_compiles_a_few_times_for_many_lengths(tiny, tmp_path):
    for length in range(1100, 1500, 40):
        write_audio(tmp_path / "audio" / f"{length}.wav", tone(300, length))
    flags = [*tiny, "--data_dir=audio", "--sample_size=0", "--num_steps=10", "--num_towers=2"]
    dumping = {**os.environ, "XLA_FLAGS": "--xla_dump_to=dumps --xla_dump_hlo_as_text"}
    train(*flags, "--xla", "--logdir=run", "--piece_size=1536", env=dumping)
    assert len({row["samples"] for row in metrics(tmp_path / "run")}) > 5
    compiled = [path.read_text() for path in tmp_path.glob("dumps/*before_optimizations.txt")]
    targets = {int(re.findall(r"f32\[1,(\d+)\]", text)[1]) for text in compiled}
    assert targets <= {64, 96, 128, 192, 256, 384, 512, 768, 1024, 1460}  # The longest clip.
    assert 1 <= len(compiled) <= 8  # For 20 pieces or more.
