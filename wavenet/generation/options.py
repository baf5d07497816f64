"""The options of `wavenet generate`."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Sequence

from wavenet.audio.encode import SAMPLE_FORMAT_BYTES
from wavenet.config.settings import declared, option
from wavenet.config.values import boolean, non_negative, one_of, path, share, text_value, whole
from wavenet.data.options import MEL_FORMAT
from wavenet.errors import InputError
from wavenet.generation.sampler_options import SamplerOptions

DEFAULT_SAMPLES = 16_000
MOST_OUTPUTS = 512  # Each is an open file.
STDOUT = "-"


def _output_path(text: str) -> str:
    """A final separator is kept, as it asks for a folder."""
    if text == STDOUT:
        return text
    return path(text) + (os.sep if text.endswith(("/", os.sep)) else "")


@dataclass(frozen=True)
class ContentOptions:
    samples: int | None = option(
        None, whole(0), f"how many (default: {DEFAULT_SAMPLES})", classic=True
    )
    seconds: float | None = option(None, non_negative, "the length in seconds instead")
    condition: str | None = option(
        None, path, "for a vocoder: audio, .npy or .npz frames, or a folder of them"
    )
    mel_format: str | None = declared(MEL_FORMAT)
    speaker: Sequence[str] = option(
        (),
        text_value,
        "a label, an id, or a blend such as ann:0.7+bob:0.3; repeat it for several",
        repeats=True,
    )
    gc_id: int | None = option(None, whole(0), "a speaker's id", classic=True)
    top_p: float = option(1.0, share, "draw from the likeliest codes with this share")
    seed: int | None = option(None, whole(0), "for the same audio every time")
    wav_seed: str | None = option(
        None, path, "continue from the end of this audio file", classic=True
    )
    num_outputs: int | None = option(
        None, whole(1, MOST_OUTPUTS), "files to make, taking speakers in turn"
    )


@dataclass(frozen=True)
class OutputOptions:
    wav_out_path: str | None = option(
        None,
        _output_path,
        "a .wav, .flac, .ogg or .mp3 file (.npy for frames), a folder for a folder of conditions, "
        "or - for stdout (default: generated.wav in the summary's folder)",
        metavar="PATH",
        classic=True,
    )
    sample_format: str = option(
        "int16",
        one_of(*SAMPLE_FORMAT_BYTES),
        "int16, int24 (WAV and FLAC) or float32 (WAV)",
        metavar="NAME",
        is_recent=True,
    )
    save_every: int | None = option(
        None, whole(0), "bring the file up to date at least this often", classic=True
    )
    logdir: str | None = option(
        None,
        path,
        "write a summary to PATH/generate/<date> (default: ./logdir, but no summary with "
        "--wav_out_path)",
        classic=True,
    )


@dataclass(frozen=True)
class GenerateOptions(OutputOptions, ContentOptions, SamplerOptions):
    gc_channels: int | None = option(
        None, whole(1), "optional: checked against the checkpoint", classic=True
    )
    gc_cardinality: int | None = option(
        None, whole(1), "optional: checked against the checkpoint", classic=True
    )
    fast_generation: bool = option(
        True, boolean, "false runs the whole graph for each sample", classic=True
    )

    def __post_init__(self) -> None:
        if self.samples is not None and self.seconds is not None:
            raise InputError("--samples and --seconds cannot be used together: give one length.")
        if self.speaker and self.gc_id is not None:
            raise InputError("--speaker and --gc_id cannot be used together: give one speaker.")
        if self.precision == "fast" and not self.fast_generation:
            raise InputError(
                "--precision fast needs the compiled sampler. Leave out --fast_generation."
            )
