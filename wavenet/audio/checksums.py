"""The checksums of Ogg and FLAC, which show damage that their decoders pass over."""

from __future__ import annotations

import re
import zlib
from pathlib import Path
from typing import BinaryIO

_LAST_OGG_PAGE = 0x04
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))

_FLAC_SYNC = re.compile(rb"\xff[\xf8\xf9]")
_LONGEST_FLAC_FRAME = 2**21
_MOST_SYNCS_TRIED = 16  # The last frame's own bytes mimic its start now and then.
_FLAC_POLYNOMIAL = 0x18005


def is_damaged_ogg(path: Path) -> bool:
    """Its decoder passes over bad pages, and takes the length from the sound ones."""
    with open(path, "rb") as file:
        while True:
            header = file.read(27)
            if len(header) < 27 or not header.startswith(b"OggS"):
                return True
            segment_lengths = file.read(header[26])
            body = file.read(sum(segment_lengths))
            unsigned_page = header[:22] + bytes(4) + header[26:] + segment_lengths + body
            if _ogg_checksum(unsigned_page) != header[22:26]:
                return True
            if header[5] & _LAST_OGG_PAGE:
                return False


def _ogg_checksum(page: bytes) -> bytes:
    """Ogg's CRC is zlib's with each byte's bits in reverse, and nothing inverted."""
    checksum = zlib.crc32(page.translate(_REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return checksum.to_bytes(4, "big").translate(_REVERSED_BITS)


def ends_with_a_flac_frame(file: BinaryIO, stop: int) -> bool:
    """Return whether a frame ends at `stop`. The decoder trusts the header's length instead."""
    file.seek(max(stop - _LONGEST_FLAC_FRAME, 0))
    end = file.read(stop - file.tell())
    starts = [match.start() for match in _FLAC_SYNC.finditer(end)]
    return any(_flac_remainder(end[start:]) == 0 for start in starts[::-1][:_MOST_SYNCS_TRIED])


def _flac_remainder(data: bytes) -> int:
    """0 for whole frames, each of which ends in its own CRC-16."""
    remainder = 0
    for byte in data:
        remainder = (remainder << 8 & 0xFFFF) ^ _FLAC_TABLE[remainder >> 8 ^ byte]
    return remainder


def _flac_table_entry(byte: int) -> int:
    remainder = byte << 8
    for _ in range(8):
        remainder = remainder << 1 ^ (_FLAC_POLYNOMIAL if remainder & 0x8000 else 0)
    return remainder


_FLAC_TABLE = [_flac_table_entry(byte) for byte in range(256)]
