"""Choosing the packaged voice that a new voice with little audio starts from."""

from __future__ import annotations

import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import cast

from wavenet.audio.sound_check import measure_sound
from wavenet.config.options import TrainOptions
from wavenet.config.params import ModelParams
from wavenet.data.identity import overlapping
from wavenet.data.mel_corpus import MelCorpus
from wavenet.data.schedule import draw_chunks
from wavenet.runs.stored_model import StoredModel, packaged_model, packaged_path, read_model
from wavenet.system.console import format_length
from wavenet.text.front_end import FrontEnd
from wavenet.text.prosody import Habits

log = logging.getLogger(__name__)

_VOICES = ("kathleen", "bdl")
_LITTLE_AUDIO = 30 * 60  # Seconds.
_EXCERPTS = 30
_EXCERPT_SECONDS = 2


def nearest_voice(params: ModelParams, options: TrainOptions) -> str | None:
    """With little audio, return the `restore_from` of the voice with the nearest pitch.

    The voice must have these parameters. A voice that has been trained on some of this audio is
    passed over, so that any of the audio can be held out.
    """
    voices = {name: read_model(packaged_path(name)) for name in _VOICES}
    own = replace(params, language=ModelParams.language)
    voices = {name: voice for name, voice in voices.items() if voice.params == own}
    if not voices:
        return None
    corpus = cast(MelCorpus, MelCorpus.load(Path(options.data_dir), "--data_dir", options, params))
    seconds = corpus.samples / params.samples_per_second
    names = [name for name in voices if not overlapping(corpus, voices[name].trained_on() or {})]
    if seconds >= _LITTLE_AUDIO or not names:
        return None
    chunks = draw_chunks(corpus, params.samples_in(_EXCERPT_SECONDS), _EXCERPTS)
    hertz = measure_sound(map(corpus.audio, chunks), params.sample_rate).pitch_median or math.inf
    name = min(names, key=lambda name: abs(_log_pitch(voices[name]) - math.log(hertz)))
    log.info(
        f"With {format_length(seconds)} of audio, a voice learns best from one that can speak "
        f"already. This one starts from the packaged {name}. --from_scratch turns that off."
    )
    # A run in this folder may have the voice's name.
    return name if packaged_model(name) else str(packaged_path(name))


def _log_pitch(voice: StoredModel) -> float:
    return Habits(*FrontEnd.from_tensors(voice.front_end).prosody.speakers[0]).pitch
