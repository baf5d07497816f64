"""The true length of an MP3 file, which has no header that can be trusted for it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import BinaryIO

from wavenet.audio.tags import before_end_tags, id3v2_length

SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]|ID3[\x02-\x04]\0")
_MPEG1_KILOBITS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG2_KILOBITS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_MPEG1_RATES = (44_100, 48_000, 32_000, 0)
_FRAMES_OF_ENCODER_PADDING = 4  # The header's frame, the delay and the padding at the end.
_MOST_HARMLESS_BYTES = 8192  # That are neither frames nor tags.


def has_index(path: Path) -> bool:
    """Whether the encoder wrote a length. Without one, decoders guess it from the first frame."""
    with open(path, "rb") as file:
        file.seek(id3v2_length(file.read(10)))
        return re.search(rb"Xing|Info", file.read(48)) is not None


def seconds_held(path: Path) -> float:
    """Adds up the frames. Many bytes that are neither frames nor tags count as lost audio."""
    seconds = 0.0
    last_seconds = 0.0
    frame_bytes = 0
    stray_bytes = 0
    with open(path, "rb") as file:
        end = before_end_tags(file, path.stat().st_size)
        position = 0
        while position < end:
            file.seek(position)
            header = file.read(10)
            length, frame_seconds = _frame(header)
            file.seek(position + length)
            # A frame counts only if another follows it, as other bytes can mimic a header.
            if length and _frame(file.read(4))[0]:
                seconds += frame_seconds
                last_seconds = frame_seconds
                frame_bytes += length
            elif id3v2_length(header):
                length = id3v2_length(header)
            else:
                length = min(_distance_to_sync(file, position), end - position)
                stray_bytes += length
            position += length
    if frame_bytes and stray_bytes > _MOST_HARMLESS_BYTES:
        seconds *= 1 + stray_bytes / frame_bytes
    return seconds - _FRAMES_OF_ENCODER_PADDING * last_seconds


def _frame(header: bytes) -> tuple[int, float]:
    """The bytes and seconds of the layer III frame with this header, or zeros if it is none."""
    if len(header) < 4 or header[0] != 0xFF or not SYNC.match(header):
        return 0, 0.0
    rate_divisor = {3: 1, 2: 2, 0: 4}[header[1] >> 3 & 3]  # MPEG 1, 2 or 2.5.
    rate = _MPEG1_RATES[header[2] >> 2 & 3] // rate_divisor
    kilobits = (_MPEG1_KILOBITS if rate_divisor == 1 else _MPEG2_KILOBITS)[header[2] >> 4]
    if not rate or not kilobits:
        return 0, 0.0
    samples = 1152 if rate_divisor == 1 else 576
    padding = header[2] >> 1 & 1
    return samples * kilobits * 125 // rate + padding, samples / rate


def _distance_to_sync(file: BinaryIO, position: int) -> int:
    file.seek(position + 1)
    data = file.read(4096)
    match = SYNC.search(data)
    return 1 + (match.start() if match else max(len(data) - 4, 0))
