"""The true length of an MP3 or MP2 file, and the ID3 and APE tags on files of any kind."""

from __future__ import annotations

import re
import struct
from pathlib import Path
from typing import BinaryIO, Iterator, NamedTuple

SYNC = re.compile(rb"\xff[\xe2\xe3\xf2-\xf5\xfa-\xfd]|ID3[\x02-\x04]\0")
_MPEG1_KILOBITS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG2_KILOBITS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_MPEG1_LAYER2_KILOBITS = (0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 0)
_MPEG1_RATES = (44_100, 48_000, 32_000, 0)
_FRAMES_OF_ENCODER_PADDING = 4  # The most that an index tells the decoder to drop.
_MAX_HARMLESS_BYTES = 8192  # That are neither frames nor tags.


def id3v2_length(header: bytes) -> int:
    """Return the length of the tag that starts with these ten bytes, or 0 if there is none."""
    if len(header) < 10 or not header.startswith(b"ID3"):
        return 0
    body = sum((byte & 0x7F) << shift for byte, shift in zip(header[6:10], (21, 14, 7, 0)))
    has_footer = header[5] & 0x10
    return 10 + body + (10 if has_footer else 0)


def after_id3v2(file: BinaryIO, start: int) -> int:
    """Return where the ID3v2 tags at `start` end, which is `start` if there are none."""
    while True:
        file.seek(start)
        length = id3v2_length(file.read(10))
        if not length:
            return start
        start += length


def before_end_tags(file: BinaryIO, stop: int) -> int:
    """Return where a file that ends at `stop` does so without its APEv2 and ID3v1 tags."""
    file.seek(max(stop - 128, 0))
    if stop > 128 and file.read(3) == b"TAG":
        stop -= 128
    file.seek(max(stop - 32, 0))
    footer = file.read(32)
    if footer.startswith(b"APETAGEX") and len(footer) == 32:
        has_header = footer[23] & 0x80
        stop -= int.from_bytes(footer[12:16], "little") + (32 if has_header else 0)
    return max(stop, 0)


class Stream(NamedTuple):
    """An unbroken run of frames in one format, which a decoder reads whole after `prefix`."""

    start: int
    stop: int
    prefix: bytes  # An index, unless the run starts with its own, true one.
    frames: int
    frame_seconds: float


def has_index(path: Path) -> bool:
    """Return whether the encoder wrote a length. Without one, decoders guess it."""
    with open(path, "rb") as file:
        file.seek(after_id3v2(file, 0))
        return _indexed_frames(file.read(48)) is not None


def streams(path: Path) -> Iterator[Stream]:
    """Yield the runs of frames between tags and damage. Each index starts a new one."""
    with open(path, "rb") as file:
        end = before_end_tags(file, path.stat().st_size)
        position = after_id3v2(file, 0)
        while position < end:
            stream = _stream_at(file, position, end)
            if stream.frames > 1:  # Other bytes can mimic one header.
                yield stream
                position = stream.stop
            else:
                position += _distance_to_sync(file, position)
            position = after_id3v2(file, position)


def seconds_held(path: Path, found: list[Stream]) -> float:
    """Add up the frames' time. Many bytes that are neither frames nor tags count as lost audio."""
    with open(path, "rb") as file:
        stops = [0, *(each.stop for each in found)]
        starts = [*(each.start for each in found), path.stat().st_size]
        stray_bytes = sum(
            max(before_end_tags(file, start) - after_id3v2(file, stop), 0)
            for stop, start in zip(stops, starts)
        )
    seconds = sum(each.frames * each.frame_seconds for each in found)
    if stray_bytes > _MAX_HARMLESS_BYTES:
        seconds *= 1 + stray_bytes / sum(each.stop - each.start for each in found)
    for each in found:  # With our index, the decoder drops only its own delay.
        seconds -= each.frame_seconds * (1 if each.prefix else _FRAMES_OF_ENCODER_PADDING)
    return seconds


def _stream_at(file: BinaryIO, start: int, end: int) -> Stream:
    file.seek(start)
    first = file.read(48)
    length, seconds = _frame(first)
    claimed = _indexed_frames(first) if length else None
    position = audio_start = start if claimed is None else start + length
    frames = 0
    while seconds:
        file.seek(position)
        header = file.read(48)
        length = _frame(header)[0]
        is_ours = length and _format(header) == _format(first) and _indexed_frames(header) is None
        if not is_ours or position + length > end:
            break
        position += length
        frames += 1
    if not frames or (claimed or 0) >= frames or _is_layer2(first):  # That has no index.
        return Stream(start, position, b"", frames, seconds)
    return Stream(audio_start, position, _index_frame(first, frames), frames, seconds)


def _is_layer2(header: bytes) -> bool:
    return header[1] >> 1 & 3 == 2


def _format(header: bytes) -> tuple[int, int, bool, bool]:
    """Return the codes of the MPEG version and sample rate, and if it is mono and of layer II."""
    return header[1] >> 3 & 3, header[2] >> 2 & 3, header[3] >> 6 == 3, _is_layer2(header)


def _index_offset(header: bytes) -> int:
    """Return the length of the frame's header and side information, which an index follows."""
    version, _, is_mono, _ = _format(header)
    return (21 if is_mono else 36) if version == 3 else (13 if is_mono else 21)


def _indexed_frames(frame: bytes) -> int | None:
    """Return the count in a Xing frame, 0 if that has none, and None for any other frame."""
    index = frame[_index_offset(frame) :] if len(frame) >= 4 else b""
    if len(index) < 12 or index[:4] not in (b"Xing", b"Info"):
        return None
    return int.from_bytes(index[8:12], "big") if index[7] & 1 else 0


def _index_frame(like: bytes, frames: int) -> bytes:
    """Return a Xing frame in the format of `like`, with no checksum and a bitrate that fits it."""
    header = bytes([0xFF, like[1] | 1, 0x90 | like[2] & 0x0C, like[3]])
    frame = header.ljust(_index_offset(header), b"\0") + struct.pack(">4sII", b"Xing", 1, frames)
    return frame.ljust(_frame(header)[0], b"\0")


def _frame(header: bytes) -> tuple[int, float]:
    """Return the bytes and seconds of the layer II or III frame with this header, or zeros."""
    if len(header) < 4 or header[0] != 0xFF or not SYNC.match(header):
        return 0, 0.0
    rate_divisor = {3: 1, 2: 2, 0: 4}[header[1] >> 3 & 3]  # MPEG 1, 2 or 2.5.
    rate = _MPEG1_RATES[header[2] >> 2 & 3] // rate_divisor
    mpeg1_kilobits = _MPEG1_LAYER2_KILOBITS if _is_layer2(header) else _MPEG1_KILOBITS
    kilobits = (mpeg1_kilobits if rate_divisor == 1 else _MPEG2_KILOBITS)[header[2] >> 4]
    if not rate or not kilobits:
        return 0, 0.0
    samples = 1152 if rate_divisor == 1 or _is_layer2(header) else 576
    padding = header[2] >> 1 & 1
    return samples * kilobits * 125 // rate + padding, samples / rate


def _distance_to_sync(file: BinaryIO, position: int) -> int:
    file.seek(position + 1)
    data = file.read(4096)
    match = SYNC.search(data)
    return 1 + (match.start() if match else max(len(data) - 4, 0))
