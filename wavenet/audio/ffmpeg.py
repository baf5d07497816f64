"""ffmpeg, for what libsndfile cannot read."""

from __future__ import annotations

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

# Plain containers only: a playlist, whatever its name, would make ffmpeg open other things.
_FORMATS = "aac,ac3,aiff,amr,ape,asf,au,caf,flac,matroska,mov,mp3,ogg,tta,w64,wav,wv"


class FfmpegFailed(Exception):
    pass


def is_installed() -> bool:
    return shutil.which("ffmpeg") is not None


@contextmanager
def converted(path: Path) -> Iterator[int]:
    """The descriptor of a pipe that carries the first audio stream as a float32 AU file."""
    command = [
        *("ffmpeg", "-nostdin", "-v", "quiet", "-xerror"),
        *("-protocol_whitelist", "file", "-format_whitelist", _FORMATS),
        *("-i", f"file:{os.path.abspath(path)}"),  # So that no name is taken for a flag or a URL.
        *("-map", "0:a:0", "-map_metadata", "-1", "-c:a", "pcm_f32be", "-f", "au", "pipe:1"),
    ]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        try:
            yield process.stdout.fileno()
        except BaseException:
            process.kill()
            raise
    if process.returncode:
        raise FfmpegFailed
