"""ffmpeg, for what libsndfile cannot read, or would not read to its end."""

from __future__ import annotations

import os
import re
import shutil
import struct
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Iterator

import numpy as np

# Plain containers only: a playlist, whatever its name, would make ffmpeg open other things.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,caf,flac,matroska,mov,mp3,mpegts,nistsphere,ogg,tta,w64,wav,wv"
)
_AU_HEADER = struct.Struct(">4s5I")


class FfmpegFailed(Exception):
    """Its message is ffmpeg's first error."""


def is_installed() -> bool:
    return shutil.which("ffmpeg") is not None


class Converted:
    """ffmpeg's output, a float32 AU stream."""

    def __init__(self, pipe: IO[bytes]) -> None:
        header = pipe.read(_AU_HEADER.size)
        if len(header) < _AU_HEADER.size:
            raise EOFError
        _, data_offset, _, _, self.sample_rate, self.channels = _AU_HEADER.unpack(header)
        pipe.read(data_offset - _AU_HEADER.size)
        self._pipe = pipe
        self.complaint = ""  # ffmpeg's first error, once it has ended.

    def read(self, frames: int) -> np.ndarray:
        """Return the next [time, channels], of up to `frames` rows."""
        bytes_per_frame = 4 * self.channels
        data = self._pipe.read(frames * bytes_per_frame)
        values = np.frombuffer(data, ">f4", len(data) // bytes_per_frame * self.channels)
        return values.astype(np.float32).reshape(-1, self.channels)


@contextmanager
def converted(path: Path) -> Iterator[Converted]:
    """Decode the file's first audio stream. ffmpeg carries on past damage, and complains."""
    command = ["ffmpeg", "-nostdin", "-v", "error"]
    command += ["-protocol_whitelist", "file", "-format_whitelist", _FORMATS]
    command += ["-i", f"file:{os.path.abspath(path)}"]  # So that no name is a flag or a URL.
    command += ["-map", "0:a:0", "-map_metadata", "-1", "-c:a", "pcm_f32be", "-f", "au", "pipe:1"]
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
        ) as process:
            assert process.stdout is not None
            try:
                output = Converted(process.stdout)
                yield output
            except EOFError:
                process.wait()
                raise FfmpegFailed(_first_error(errors)) from None
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            raise FfmpegFailed(_first_error(errors))
        output.complaint = _first_error(errors)


def _first_error(errors: IO[bytes]) -> str:
    """Return ffmpeg's first error, without the name of its component or of the file."""
    errors.seek(0)
    line = errors.readline(5000).decode(errors="replace").strip()
    if "matches no streams" in line:
        return "it has no audio track"
    return re.sub(r"^(\[.*?\] |file:.*: )", "", line).rstrip(".")
