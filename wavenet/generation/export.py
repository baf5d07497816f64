"""`wavenet export`: any model, with its vocoder if it has one, as a single file or for Piper."""

from __future__ import annotations

import logging
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from wavenet.config.options import ExportOptions
from wavenet.config.speakers import Speakers
from wavenet.errors import InputError
from wavenet.generation.variants import with_network
from wavenet.runs.exported import EXPORT_SUFFIX, PIPER_SUFFIX, Metadata, write_exported
from wavenet.runs.output_gate import OutputGate
from wavenet.runs.stored_model import read_model
from wavenet.runs.vocoder import StoredVocoder, choose_vocoder

log = logging.getLogger(__name__)


def export_model(checkpoint: str, output: Path, options: ExportOptions) -> None:
    is_for_piper = output.suffix.lower() == PIPER_SUFFIX
    if not (is_for_piper or output.suffix.lower() == EXPORT_SUFFIX) or output.is_dir():
        raise InputError(
            f"{output} must name a file that ends in {EXPORT_SUFFIX}, "
            f"or in {PIPER_SUFFIX} for Piper."
        )
    if is_for_piper and not find_spec("onnx"):
        raise InputError('exporting for Piper needs onnx. Install it with `pip install ".[onnx]"`.')
    model = read_model(checkpoint, options.wavenet_params, options.averaged)
    model = with_network(model, options.network)
    log.info(model.describe())
    if options.credit:
        front_end = model.front_end_for("--credit")
        credits = list(dict.fromkeys([*front_end.credits, options.credit]))
        model = model.with_front_end(front_end._replace(credits=credits))
    gate = OutputGate()
    gate.protect("part of the model", model.files)
    gate.protect("the --vocoder", [options.vocoder])
    gate.admit(output, "FILE")
    params = model.params
    vocoder = choose_vocoder(params, options.vocoder, model)
    if options.refine is not None and vocoder:
        own = StoredVocoder.from_tensors(vocoder, model.path)
        vocoder = own._replace(params=replace(own.params, refine=options.refine)).as_tensors()
    elif options.refine is not None:
        params = replace(params, refine=options.refine)
    tensors = {**model.weights, **vocoder, **model.front_end}
    if is_for_piper:
        from wavenet.generation.piper.files import write_for_piper  # Imports onnx.

        write_for_piper(model, tensors, output, gate)
    else:
        speakers, variant = model.speakers or Speakers(), model.architecture.variant
        metadata = Metadata(params, speakers, model.history(), model.trained_on(), variant)
        write_exported(output, metadata, tensors)
    log.info(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB)")
