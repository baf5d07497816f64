"""Saving audio from Python, with the care that the command takes over its outputs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from wavenet.audio.containers import is_audio_name
from wavenet.audio.encode import SAMPLE_FORMAT_BYTES, Encoding, is_wav_or_empty
from wavenet.config import checks
from wavenet.errors import InputError, WaveNetError, printable
from wavenet.generation.arguments import mono_audio
from wavenet.runs.output_gate import OutputGate, drafted


def save_audio(path: Any, audio: Any, sample_rate: int, sample_format: Any) -> Path:
    target = Path(checks.path(path, "path"))
    audio = mono_audio(audio, "audio")
    if not len(audio):
        raise InputError("audio is empty, so there is nothing to save. Generate some samples.")
    sample_format = checks.one_of(SAMPLE_FORMAT_BYTES)(sample_format, "sample_format")
    try:
        encoding = Encoding.for_name(target.name, sample_format, sample_rate)
        OutputGate().admit(target, "path", None if is_audio_name(target.name) else is_wav_or_empty)
        with drafted(target) as draft, encoding.writing(draft) as write:
            write(audio)
    except InputError as error:
        error.argument_names = {"wav_out_path": "path"}
        raise
    except OSError as error:
        raise WaveNetError(
            f"cannot write {printable(str(target))}: {error.strerror}. Check the free space."
        ) from error
    return target
