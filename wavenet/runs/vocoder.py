"""The vocoder inside a model that predicts mels. Each checkpoint and export holds a whole copy."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Mapping, NamedTuple

import numpy as np

from wavenet.config.architecture import Architecture
from wavenet.config.heads import NO_VOCODER
from wavenet.config.params import ModelParams
from wavenet.config.settings import PathLike
from wavenet.config.speakers import Speakers
from wavenet.errors import InputError
from wavenet.runs.exported import Metadata
from wavenet.runs.stored_model import StoredModel, packaged_path, read_model
from wavenet.runs.upgrade import NOISE, PULSES, VOCODER_METADATA, VOCODER_WEIGHTS, WAVENET

_MEL_KEYS = ("sample_rate", "hop_length", "window_length", "fft_size", "mel_fmin", "mel_fmax")
_NOISE_REFINEMENTS = 96
_PULSE_REFINEMENTS = 48


class StoredVocoder(NamedTuple):
    kind: str  # A key of `KINDS` in `generation/voice/vocoders.py`.
    params: ModelParams  # The mels that it takes, its refinement, and the shape of any network.
    weights: Mapping[str, np.ndarray] = {}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, np.ndarray], path: Path) -> StoredVocoder:
        """Take it from the tensors of the model at `path`."""
        if VOCODER_METADATA in tensors:
            params = Metadata.from_array(tensors[VOCODER_METADATA], path).params
            kind = json.loads(tensors[VOCODER_METADATA].tobytes()).get("kind")
            if kind in (NOISE, PULSES):
                return cls(kind, params)
            layout = Architecture(params).layout
            if kind == WAVENET and np.shape(tensors.get(VOCODER_WEIGHTS, 0)) == (layout.size,):
                return cls(kind, params, layout.unflatten(tensors[VOCODER_WEIGHTS]))
        raise InputError(f"{path} has lost its vocoder. Give one, such as --vocoder anyvoice.")

    def as_tensors(self) -> dict[str, np.ndarray]:
        tensors = {VOCODER_METADATA: Metadata(self.params, Speakers()).as_array(kind=self.kind)}
        if self.weights:
            tensors[VOCODER_WEIGHTS] = Architecture(self.params).layout.flatten(self.weights)
        return tensors


def choose_vocoder(
    params: ModelParams, given: PathLike | None, model: StoredModel | None
) -> dict[str, np.ndarray]:
    """Return the tensors of the first of: the `given` vocoder, the model's, the parameters'."""
    if not params.predicts_mels:
        if given is not None:
            raise InputError('--vocoder needs a model with "target": "mel". Leave it out.')
        return {}
    if given is None and model is not None:
        return StoredVocoder.from_tensors(model.tensors, model.path).as_tensors()
    if (given or params.vocoder) == NO_VOCODER:
        return StoredVocoder(NOISE, _without_network(params, _NOISE_REFINEMENTS)).as_tensors()
    if (given or params.vocoder) == PULSES:
        passes = params.refine or _PULSE_REFINEMENTS
        return StoredVocoder(PULSES, _without_network(params, passes)).as_tensors()
    vocoder = read_model(given or packaged_path(params.vocoder))
    _require_match(vocoder, params)
    own = replace(vocoder.params, refine=params.refine or vocoder.params.refine)
    return StoredVocoder(WAVENET, own, vocoder.weights).as_tensors()


def _require_match(vocoder: StoredModel, params: ModelParams) -> None:
    if vocoder.params.local_condition != "mel" or vocoder.architecture.gc_channels:
        raise InputError(
            f"{vocoder.path} cannot be the --vocoder: that takes mels, and has no speakers. Train "
            "one with --wavenet_params anyvoice, or leave the flag out."
        )
    if vocoder.architecture.variant:
        raise InputError(
            f"{vocoder.path} cannot be the --vocoder, as it has a changed network. Train one with "
            "the stock network, or leave the flag out."
        )
    theirs, ours = vocoder.params.mel_settings, params.mel_settings
    differences = [
        f"{name} is {their:g}, not {our:g}"
        for name, their, our in zip(ours._fields, theirs, ours)
        if their != our
    ]
    if differences:
        raise InputError(
            f"the vocoder {vocoder.path} takes other mels than this model predicts: its "
            f"{'; '.join(differences[:3])}. Give a --vocoder that was trained on these, or "
            f"--vocoder {NO_VOCODER}, which plays any."
        )


def _without_network(params: ModelParams, passes: int) -> ModelParams:
    """Return how a source is filtered and refined, to have the mels that a model predicts."""
    return ModelParams(
        local_condition="mel",
        lc_channels=params.target_channels,
        lpc_order=min(40, params.fft_size // 4),
        refine=passes,
        mel_format=params.mel_format,
        **{key: getattr(params, key) for key in _MEL_KEYS},
    )
