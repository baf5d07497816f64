"""Export a tower's XLA program in each precision, for `tower_run.py` on a machine with a GPU.

Beside the programs go a piece of real audio in the shape of a GPU's step, weights, and the loss and
gradient that this CPU computes for them in float32, without XLA.
"""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from wavenet.config.architecture import Architecture
from wavenet.config.options import DataOptions
from wavenet.config.params import ModelParams
from wavenet.config.params_file import read_params
from wavenet.config.recipes import fast_recipe
from wavenet.data.audio_corpus import AudioCorpus
from wavenet.data.dataset import Loader, load_corpus
from wavenet.data.example import Example, stacked
from wavenet.data.reader import piece_placeholders
from wavenet.data.schedule import draw_chunks
from wavenet.network.passes import Shortcuts
from wavenet.network.precision import FLOAT32, Precision
from wavenet.network.weights import Merging
from wavenet.system.tf_compat import Tensor, compiled, tf
from wavenet.training.progress import LossScale
from wavenet.training.state import MergedModel, TrainingState, first_weights
from wavenet.training.towers import as_sums, training_pass

_STREAMS = 32
PRECISIONS = {
    "float32": FLOAT32,
    "bfloat16": Precision("bfloat16", narrows_activations=True),
    "float16": Precision("float16", narrows_activations=True),
}


def on_this_cpu(params: ModelParams, piece: Example) -> tuple[np.ndarray, np.ndarray]:
    """Return new weights, and the piece's sums under them. One stream at a time bounds memory."""
    with tf.Graph().as_default(), tf.Session() as sess:
        model = MergedModel(Architecture(params))
        stream = piece_placeholders(params)
        fused = Shortcuts(fuses=True)
        sums = as_sums(
            *training_pass(model.architecture, fused, stream, model.weights(), None, None)
        )
        state = TrainingState(sess, model, {})
        state.write(first_weights(model.architecture, seed=0))
        total = np.zeros(sums.shape, np.float64)
        for fields in zip(*piece):
            total += sess.run(sums, {key: value[None] for key, value in zip(stream, fields)})
        return state.snapshot(), total.astype(np.float32)


def program(params: ModelParams, precision: Precision, arguments: list[np.ndarray]) -> str:
    """Return StableHLO from the piece's fields, the weights and the loss scale to the sums."""
    model = MergedModel(Architecture(params))

    def tower(*tensors: Tensor) -> Tensor:
        *piece, flat, scale = tensors
        weights = model.layout.unflatten(flat, tf)
        scale = scale if precision.narrow_type == "float16" else None
        arguments = (Shortcuts(precision), Example(*piece), weights, scale, None)
        return as_sums(*training_pass(model.architecture, *arguments))

    specs = [tf.TensorSpec(each.shape, each.dtype) for each in arguments]
    return compiled(tower).experimental_get_compiler_ir(*specs)(stage="stablehlo")


def export(
    data_dir: Path, folder: Path, preset: str, streams: int = _STREAMS, targets: int = 0
) -> None:
    params = read_params(preset).params
    recipe = fast_recipe(params, on_gpu=True)
    targets = targets or recipe.sample_size
    corpus = load_corpus(Loader(AudioCorpus), DataOptions(data_dir), params)
    piece = stacked([corpus.example(c) for c in draw_chunks(corpus, targets, streams)], targets)
    weights, sums = on_this_cpu(params, piece)
    arguments = [*piece, weights, np.array(LossScale().factor, np.float32)]

    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "arguments.npz", *arguments)
    np.save(folder / "sums.npy", sums)
    ends = [each.stop for each in Merging(Architecture(params)).layout.slices.values()]
    np.save(folder / "ends.npy", ends)  # Of each stacked weight in the gradient.
    (folder / "params.json").write_text(json.dumps(asdict(params)))
    for name, precision in PRECISIONS.items():
        (folder / f"{name}.mlir").write_text(program(params, precision, arguments))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("folder", type=Path, help="to write, and to take to the other machine")
    parser.add_argument("--preset", default="default", help="of a waveform model")
    parser.add_argument("--streams", type=int, default=_STREAMS, help="chunks in the piece")
    parser.add_argument("--targets", type=int, default=0, help="by default, the recipe's chunk")
    export(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
