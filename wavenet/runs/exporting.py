"""`wavenet export`: any model to one file."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path

from wavenet.config.speakers import Speakers
from wavenet.errors import InputError
from wavenet.runs.exported import EXPORT_SUFFIX, Metadata, write_exported
from wavenet.runs.options import ModelOptions
from wavenet.runs.output_gate import OutputGate
from wavenet.runs.stored_model import read_model

log = logging.getLogger(__name__)


def export_model(checkpoint: str, output: Path, options: ModelOptions) -> None:
    if output.suffix.lower() != EXPORT_SUFFIX or output.is_dir():
        raise InputError(
            f"{output} must name a file that ends in {EXPORT_SUFFIX}, such as model{EXPORT_SUFFIX}."
        )
    model = read_model(checkpoint, options.wavenet_params, options.averaged)
    log.info(model.describe())
    gate = OutputGate()
    gate.protect("part of the model", model.files)
    gate.admit(output, "MODEL.npz")
    params = model.architecture.params
    if options.refine is not None:
        params = replace(params, refine=options.refine)
    metadata = Metadata(params, model.speakers or Speakers(), model.history(), model.trained_on())
    write_exported(output, metadata, model.weights)
    log.info(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB)")
