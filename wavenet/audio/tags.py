"""The tags that taggers stick on any kind of audio file."""

from __future__ import annotations

from typing import BinaryIO


def id3v2_length(header: bytes) -> int:
    """The length of the tag that starts with these ten bytes, or 0 if they start none."""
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
    """Where a file that ends at `stop` does so without its APEv2 and ID3v1 tags."""
    file.seek(max(stop - 128, 0))
    if stop > 128 and file.read(3) == b"TAG":
        stop -= 128
    file.seek(max(stop - 32, 0))
    footer = file.read(32)
    if footer.startswith(b"APETAGEX") and len(footer) == 32:
        has_header = footer[23] & 0x80
        stop -= int.from_bytes(footer[12:16], "little") + (32 if has_header else 0)
    return max(stop, 0)
