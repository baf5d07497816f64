"""Trying a changed network on a tiny input, to see which accelerators compute the same.

The input and the weights are fixed for ever, as stored models hold a fingerprint of the outputs.
"""

from __future__ import annotations

import math
import re
import zlib
from collections import Counter
from dataclasses import replace
from typing import Callable, Iterable, Iterator

import numpy as np

from wavenet.audio import mu_law
from wavenet.config.architecture import Architecture, Variant
from wavenet.data.example import DTYPES, Example, example_shapes, stacked
from wavenet.errors import InputError
from wavenet.features.frames import Track
from wavenet.generation.arguments import Stream
from wavenet.generation.kernel.packing import network_inputs
from wavenet.generation.sources import Predictor
from wavenet.network.choice import EDITED, network_name, users_code
from wavenet.network.fused_stack import why_unfusable
from wavenet.network.passes import Shortcuts, SummedLoss, WholePass, find_extra_weights, gradients
from wavenet.network.rows import reaches
from wavenet.network.weights import constant_weights
from wavenet.system.arrays import are_close, num_elements, pad_time
from wavenet.system.console import explained_if_slow
from wavenet.system.tf_compat import Tensor, open_session, session_config, tf

_STREAMS = 2
_MOMENTS = 6
_FINGERPRINT_VALUES = 8
# Ops that only move, add or multiply values. A small input shows all that they do. Any other op may
# act only on large values, or only now and then, or have a side effect.
_IS_PLAIN = re.compile(
    "Const|Identity.?|Cast|Shape.?|Size|Rank|Reshape|Squeeze|ExpandDims|Transpose|(Un)?[Pp]ack|"
    "ConcatV2|SplitV?|(Strided)?Slice(Grad)?|Pad|Tile|BroadcastTo|Fill|ZerosLike|Gather(V2)?|"
    "Add(V2|N)?|BiasAdd(Grad)?|Sub|Neg|Mul|RealDiv|MatMul|(UnsortedSegment)?Sum|Conj|"
    "TanhGrad|SigmoidGrad|StopGradient"
)
_HAS_SIDE_EFFECTS = re.compile(r"PyFunc|Print|Assert")
_IS_RANDOM = re.compile(r"Random|TruncatedNormal|Multinomial")


def examine(network: type, architecture: Architecture) -> Variant | None:
    """Describe a changed network, or return None for an edit that changes nothing."""
    variant = Variant(network_name(network), network=network)
    # Without the table of speakers, so that the fingerprint holds when more of them join.
    architecture = replace(architecture, gc_cardinality=None, variant=variant)
    with explained_if_slow("checking the network"), users_code(variant.name):
        variant = replace(variant, weights=find_extra_weights(architecture))
        probe = _Probe(replace(architecture, variant=variant))
        with tf.Graph().as_default(), open_session(session_config()) as sess:
            scoring, training = probe.whole_pass(), probe.whole_pass(is_training=True)
            scored, trained = scoring.summed_loss(), training.summed_loss()
            _refuse_unseeded_randomness(sess.graph.get_operations())
            # TensorFlow wants the whole graph built before any of it runs.
            checks = [probe.fusing_check(scoring, scored), probe.fusing_check(training, trained)]
            outputs, nats = sess.run([scoring.outputs, scored.nats])
            why_not_fused = checks[0](sess) or checks[1](sess)

        if not are_close(probe.generated_outputs(may_compile=False), outputs):
            raise InputError(
                "it would generate otherwise than it trains, as it mixes different rows. Work on "
                "each row alone, with axis=1, and look back in time only with self.rows.taps."
            )
        why_not_compiled = probe.why_unchecked(scoring, _ops_behind([scoring.outputs]))
        if not are_close(probe.generated_outputs(may_compile=True), outputs):
            why_not_compiled = "computes other outputs"

    stock_losses = {"flow_loss"} if architecture.params.predicts_mels else set()
    adds_parts = variant.weights or trained.added.keys() != stock_losses
    is_stock = not (why_not_fused or why_not_compiled or adds_parts)
    if variant.name == EDITED and is_stock and not scoring.network.has_asked_if_training:
        return None
    projection = _normal("fingerprint", (outputs.size, _FINGERPRINT_VALUES))
    fingerprint = (np.nan_to_num(outputs.ravel()) @ projection.astype(float)).tolist()
    return replace(
        variant,
        fingerprint=[*fingerprint, math.log1p(sum(each.span for each in scoring.rows.reaches))],
        loss_digest=zlib.crc32(f"{nats:.3g}".encode()),
        why_not_fused=why_not_fused and f"{variant.name} {why_not_fused}",
        why_not_compiled=why_not_compiled and f"{variant.name} {why_not_compiled}",
    )


class _Probe:
    """Random weights of the model's own shapes, and a few moments of signal after silence."""

    def __init__(self, architecture: Architecture) -> None:
        self._architecture = architecture
        self._params = params = architecture.params
        self._values = {
            name: _normal(name, shape) / np.float32(max(num_elements(shape[:-1]), 9) ** 0.5)
            for name, shape in architecture.shapes.items()
        }

        self._signal = _normal("signal", (_STREAMS, _MOMENTS, *params.sample_shape))
        if not params.sample_shape:  # Use exact codes, so that both paths round them alike.
            levels = params.quantization_channels
            codes = mu_law.encode(self._signal / (3 * params.signal_gain), levels)
            self._signal = mu_law.decode(codes, levels).astype(np.float32)

        frames = _normal("frames", (_STREAMS, _MOMENTS, params.lc_channels))
        vectors = _normal("speakers", (_STREAMS, architecture.gc_channels or 1))
        self._streams = [
            Stream(
                vector=vector if architecture.gc_channels else None,
                track=Track.from_array(params, own) if params.has_frames else None,
            )
            for vector, own in zip(vectors, frames)
        ]
        piece = stacked(list(map(self._example, self._signal, self._streams)), _MOMENTS)
        self._piece = piece._replace(speaker=vectors)

    def _example(self, signal: np.ndarray, stream: Stream) -> Example:
        inputs = signal[:-1]
        if self._params.sample_shape:
            inputs = np.pad(inputs, [(0, 0), (0, 1)], constant_values=1)
        targets = np.resize(signal, (_MOMENTS, *example_shapes(self._params).targets[1:]))
        frames = stream.track.frames(-1, _MOMENTS).values if stream.track else np.zeros((0, 1))
        return Example(pad_time(inputs, 1, 0), targets, _MOMENTS, 0, frames, frame_offset=-1)

    def whole_pass(self, is_training: bool = False, fuses: bool = False) -> WholePass:
        dtypes = DTYPES._replace(speaker=np.float32)
        return WholePass(
            self._architecture,
            constant_weights(self._architecture, self._values),
            Example(*map(tf.constant, self._piece, dtypes)),
            Shortcuts(short_context=True, fuses=fuses),
            seed=tf.constant([0, 0]) if is_training else None,
        )

    def generated_outputs(self, may_compile: bool) -> np.ndarray:
        """Return the rows of outputs that generation computes, one moment after another."""
        params = self._params
        predictor = Predictor(self._architecture, self._values, is_compiled=may_compile)
        inputs = self._signal if params.sample_shape else network_inputs(self._signal, params)
        return np.vstack(list(predictor.start(self._streams).predict(inputs).swapaxes(0, 1)))

    def fusing_check(self, plain: WholePass, loss: SummedLoss) -> Callable[[Tensor], str]:
        """Build the same pass through the fused stack. The check says how the two differ."""
        if why_unfusable(self._params):
            return lambda _: (
                ""
            )  # Its shape keeps it from being fused, as the stock network's would.
        try:
            fused = self.whole_pass(plain.is_training, fuses=True)
            fused_loss = fused.summed_loss()
        except Exception:  # The rest of the network needs something that its own layers leave.
            return lambda _: "uses more of its layers than their outputs"
        if loss.added.keys() != fused_loss.added.keys():
            return lambda _: "adds a loss in its layers"
        both = [
            gradients(own_loss, own.network.weights) if plain.is_training else []
            for own, own_loss in ((plain, loss), (fused, fused_loss))
        ]

        def check(sess: Tensor) -> str:
            if not are_close(*sess.run([plain.outputs, fused.outputs])):
                return "computes other outputs in its layers"
            if not all(map(are_close, *sess.run(both))):
                return "has another gradient in its layers"
            ops = _ops_behind([plain.outputs, *both[0]])
            return self.why_unchecked(plain, (op for op in ops if "dilated_stack" in op.name), True)

        return check

    def why_unchecked(self, whole: WholePass, ops: Iterable[Tensor], is_stack: bool = False) -> str:
        """Name what a pass does that the tiny input might not show."""
        if whole.rows.reaches != reaches(self._params):
            return "looks back in time otherwise than its dilations say"
        # How many of the other ops the stock network has. Tanh can be spelt as a sigmoid.
        spare = Counter({"Tanh": 2 * len(self._params.dilations)})
        if not is_stack:
            spare.update(Tanh=self._params.has_frames, Relu=2)
        for op in ops:
            is_of_values = any(each.dtype.is_floating for each in (*op.inputs, *op.outputs))
            is_our_input = op.name.startswith("input")  # Codes and standard scores are made there.
            is_plain = is_our_input or _IS_PLAIN.fullmatch(op.type) or not is_of_values
            kind = op.type.replace("Sigmoid", "Tanh")
            spare[kind] -= not is_plain or bool(_HAS_SIDE_EFFECTS.search(kind))
            if spare[kind] < 0:
                return f"uses the op {op.type}, whose effect a quick check could miss"
        return ""


def _normal(name: str, shape: tuple[int, ...]) -> np.ndarray:
    return np.random.RandomState(zlib.crc32(name.encode())).normal(size=shape).astype(np.float32)


def _ops_behind(tensors: Iterable[Tensor]) -> Iterator[Tensor]:
    seen, waiting = set(), [tensor.op for tensor in tensors]
    while waiting:
        op = waiting.pop()
        if op not in seen:
            seen.add(op)
            waiting += [*op.control_inputs, *(each.op for each in op.inputs)]
            yield op


def _refuse_unseeded_randomness(ops: Iterable[Tensor]) -> None:
    for op in ops:
        if _IS_RANDOM.search(op.type) and not op.type.startswith("Stateless"):
            raise InputError(
                f"a resume could not repeat the random numbers of its op {op.type}. Use "
                "self.dropout(x, rate), or give self.random_seed() to a tf.random.stateless_ op."
            )
