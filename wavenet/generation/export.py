"""`wavenet export`: any model, with its vocoder if it has one, as a single file."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path

from wavenet.config.options import ModelOptions
from wavenet.config.speakers import Speakers
from wavenet.errors import InputError
from wavenet.generation.variants import with_network
from wavenet.runs.exported import EXPORT_SUFFIX, Metadata, write_exported
from wavenet.runs.output_gate import OutputGate
from wavenet.runs.stored_model import read_model
from wavenet.runs.vocoder import StoredVocoder, choose_vocoder

log = logging.getLogger(__name__)


def export_model(checkpoint: str, output: Path, options: ModelOptions) -> None:
    if output.suffix.lower() != EXPORT_SUFFIX or output.is_dir():
        raise InputError(
            f"{output} must name a file that ends in {EXPORT_SUFFIX}, such as model{EXPORT_SUFFIX}."
        )
    model = read_model(checkpoint, options.wavenet_params, options.averaged)
    model = with_network(model, options.network)
    log.info(model.describe())
    gate = OutputGate()
    gate.protect("part of the model", model.files)
    gate.protect("the --vocoder", [options.vocoder])
    gate.admit(output, "MODEL.npz")
    params = model.params
    vocoder = choose_vocoder(params, options.vocoder, model)
    if options.refine is not None and vocoder:
        own = StoredVocoder.from_tensors(vocoder, model.path)
        vocoder = own._replace(params=replace(own.params, refine=options.refine)).as_tensors()
    elif options.refine is not None:
        params = replace(params, refine=options.refine)
    speakers, variant = model.speakers or Speakers(), model.architecture.variant
    metadata = Metadata(params, speakers, model.history(), model.trained_on(), variant)
    write_exported(output, metadata, {**model.weights, **vocoder, **model.front_end})
    log.info(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB)")
