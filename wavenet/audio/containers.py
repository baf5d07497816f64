"""What an audio file's structure says it holds, where decoders trust its header and stop early."""

from __future__ import annotations

import io
import re
import zlib
from pathlib import Path
from typing import BinaryIO, Iterator, NamedTuple

import soundfile

from wavenet.audio import mp3
from wavenet.audio.mp3 import after_id3v2, before_end_tags, id3v2_length

_READ_BY_LIBSNDFILE = "wav wave flac ogg oga opus mp3 aif aiff aifc au snd caf w64 rf64 sph"
_READ_BY_FFMPEG = "m4a m4b mp4 mov 3gp aac ac3 wma mka mkv webm amr ape wv"
AUDIO_SUFFIXES = tuple(f".{name}" for name in f"{_READ_BY_LIBSNDFILE} {_READ_BY_FFMPEG}".split())

# How each container starts. None of these is likely to turn up by chance, even in gigabytes.
_SIGNATURES = {
    name: re.compile(pattern, re.DOTALL)
    for name, pattern in {
        "wav": rb"RIFF....WAVE",
        "big-endian wav": rb"RIFX....WAVE",
        "rf64": rb"RF64....WAVE",
        "w64": rb"riff\x2e\x91\xcf\x11\xa5\xd6",
        "aiff": rb"FORM....AIF[FC]",
        "au": rb"\.snd\0\0......\0\0\0[\x01-\x1b]",
        "caf": rb"caff\0\x01\0\0desc",
        "sphere": rb"NIST_1A\n",
        "flac": rb"fLaC[\0\x80]\0\0\x22",
        "ogg": rb"OggS\0\x02.{22}(?:OpusHead|\x01vorbis|\x7fFLAC|Speex)",
        "mp3": rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]..\0{9,32}(?:Xing|Info)",
        "mp4": rb"\0\0\0[\x10-\xff]ftyp[ -~]{4}",
        "matroska": rb"\x1a\x45\xdf\xa3.{1,8}\x42\x86",
        "wma": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11\xa6\xd9",
        "amr": rb"#!AMR(?:-WB)?\n",
        "ape": rb"MAC .\x0f\0\0\x34\0\0\0",
        "wavpack": rb"wvpk....[\x02-\x10]\x04\0.....\0\0\0\0..\0\0.[\x08-\x0f\x18-\x1f]",
    }.items()
}
_ID3V2 = re.compile(rb"ID3[\x02-\x04]\0.[\0-\x7f]{4}", re.DOTALL)
_COMMON_FORMATS = ("wav", "aiff", "flac", "ogg", "mp4", "matroska")
_SHORTEST_PART = 200  # Bytes. Two tracks of one Ogg file start nearer to each other than this.
_LONGEST_SIGNATURE = 64
_BYTES_AT_ONCE = 2**20

SUBTYPE_BYTES = {
    "PCM_U8": 1,
    "ULAW": 1,
    "ALAW": 1,
    "PCM_16": 2,
    "PCM_24": 3,
    "PCM_32": 4,
    "FLOAT": 4,
    "DOUBLE": 8,
}
_AUDIO_CHUNKS = (b"data", b"SSND")
_LONGEST_PLAIN_HEADER = 8192
_LOUDEST_MEAN = 0.4  # Random bytes have a mean magnitude of 0.5.

# In libsndfile's log. A program that writes to a pipe promises as much as it can.
_SIZE_MISMATCH = re.compile(r"(?:RIFF|RIFX|riff|FORM|Data Size|data) *: (\d+) \(should be (\d+)\)")
_SIZE_OF_A_PIPE = 0x7F000000

_LAST_OGG_PAGE = 0x04
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))

_FLAC_SYNC = re.compile(rb"\xff[\xf8\xf9]")
_LONGEST_FLAC_FRAME = 2**21
_MAX_SYNCS_TRIED = 16  # The last frame's own bytes mimic its start now and then.
_FLAC_POLYNOMIAL = 0x18005


def is_audio_name(name: str) -> bool:
    return name.lower().endswith(AUDIO_SUFFIXES)


class Part(NamedTuple):
    """The bytes of one whole audio file."""

    start: int
    stop: int


def split_joined(path: Path) -> list[Part]:
    """Return the files that were joined end to end to make this one, without their tags.

    A bare stream of frames, such as AAC, is one part. An MP3's decoder knows its tags.
    """
    size = path.stat().st_size
    parts = []
    with open(path, "rb") as file:
        end = before_end_tags(file, size)
        start = after_id3v2(file, 0)
        first_kind = _kind_at(file, start)
        if first_kind is None:
            return [Part(0, end)]
        while start < end:
            stop = _start_of_next_file(file, start, end)
            parts.append(Part(start, before_end_tags(file, stop)))
            start = after_id3v2(file, stop)
    return parts if len(parts) > (first_kind == "mp3") else [Part(0, size)]


def _kind_at(file: BinaryIO, start: int) -> str | None:
    file.seek(start)
    opening = file.read(_LONGEST_SIGNATURE)
    kinds = (name for name in _SIGNATURES if _SIGNATURES[name].match(opening))
    return next(kinds, "mp3" if mp3.SYNC.match(opening) else None)


def _start_of_next_file(file: BinaryIO, start: int, end: int) -> int:
    """Return where the file after that at `start` begins, or else `end`.

    A signature in a file's own metadata or samples, such as a kept WAV header, begins none.
    """
    kind = str(_kind_at(file, start))
    own_end = _known_end(file, kind, start, end)
    sought = {kind}
    if kind == "mp3":
        sought = set(_COMMON_FORMATS)  # Its decoder reads on into another MP3.
    elif own_end:
        sought.update(_COMMON_FORMATS, ["mp3"])
    earliest = own_end or start + _SHORTEST_PART
    for place in _occurrences([_ID3V2, *(_SIGNATURES[name] for name in sought)], file, earliest):
        if not earliest <= place < end:
            continue
        earliest = after_id3v2(file, place)
        found = _kind_at(file, earliest)
        if found not in sought:
            continue
        # FLAC stores samples that it cannot compress as they are, whatever they spell.
        if kind != "flac" or found == "flac":
            return place
        if ends_with_a_flac_frame(file, before_end_tags(file, place)):
            return place
    return end


def _known_end(file: BinaryIO, kind: str, start: int, end: int) -> int | None:
    """Return where a FLAC's metadata ends, or a WAV or AIFF whose header gives its true size."""
    if kind == "flac":
        position = start + 4
        while position < end:
            file.seek(position)
            header = file.read(4)
            position += 4 + int.from_bytes(header[1:], "big")
            if header[0] & 0x80:  # It is the last block.
                return position
    if kind in ("wav", "big-endian wav", "aiff"):
        file.seek(start + 4)
        stop = start + 8 + int.from_bytes(file.read(4), "little" if kind == "wav" else "big")
        file.seek(stop)
        if stop in (end, end - 1) or file.read(3) == b"TAG" or _kind_at(file, stop):
            return stop
    return None


def unsized_samples(path: Path, sound: soundfile.SoundFile) -> Part | None:
    """Return where the samples of a plain WAV really are, if its header has no true size for them.

    A recorder that dies leaves none or an old one, a pipe has none, and 32 bits stop at 4 GiB.
    """
    size = path.stat().st_size
    is_plain_wav = sound.format in ("WAV", "WAVEX", "RF64") and sound.subtype in SUBTYPE_BYTES
    if not is_plain_wav:
        return None
    with open(path, "rb") as file:
        data = next((chunk for chunk in _chunks(file, size) if chunk.name == b"data"), None)
        if data is None or not _audio_bytes(file, size):
            return None
        if not sound.frames or _samples_go_on(file, data, sound, size):
            return Part(data.start, size)
    if size < 2**32 or sound.format == "RF64":
        return None
    if data.length == 2**32 - 1:
        return Part(data.start, size)
    wraps = (size - data.start - data.length) // 2**32
    return Part(data.start, data.start + data.length + wraps * 2**32)


def _samples_go_on(file: BinaryIO, data: _Chunk, sound: soundfile.SoundFile, size: int) -> bool:
    """Return whether the header ends the file with its samples, and yet more samples follow."""
    stop = data.start + data.length
    file.seek(0)
    is_last = file.read(8) == b"RIFF" + (stop - 8).to_bytes(8, "little")[:4]
    is_unexplained = _audio_bytes(file, size) > data.length + _SHORTEST_PART
    if not (is_unexplained and (is_last or sound.format == "RF64") and size < 2**32):
        return False
    file.seek(stop)
    rest = io.BytesIO(file.read(_BYTES_AT_ONCE))
    values, _ = soundfile.read(
        rest, samplerate=1, channels=1, format="RAW", subtype=sound.subtype, endian="LITTLE"
    )
    # Text and compressed data are louder than any recording, but only in two bytes or more.
    return SUBTYPE_BYTES[sound.subtype] > 1 and 0 < abs(values).mean() < _LOUDEST_MEAN


def is_cut_or_damaged(path: Path, sound: soundfile.SoundFile) -> bool:
    """Return whether the file has damage that libsndfile hides by claiming only what is left."""
    if sound.format == "OGG":
        return is_damaged_ogg(path)
    if sound.format == "FLAC":
        with open(path, "rb") as file:
            return not ends_with_a_flac_frame(file, path.stat().st_size)
    sizes = [
        (int(promised), int(found)) for promised, found in _SIZE_MISMATCH.findall(sound.extra_info)
    ]
    return any(found + _LONGEST_SIGNATURE < promised < _SIZE_OF_A_PIPE for promised, found in sizes)


def seconds_held(path: Path, sound: soundfile.SoundFile) -> float:
    """Return the least audio that the file's bytes account for, whatever its header claims."""
    if sound.format in ("FLAC", "OGG", "MP3") or sound.subtype.startswith("ALAC"):
        return 0.0
    with open(path, "rb") as file:
        audio_bytes = _audio_bytes(file, path.stat().st_size)
    bytes_per_second = SUBTYPE_BYTES.get(sound.subtype, 1) * sound.channels * sound.samplerate
    return audio_bytes / bytes_per_second


def _occurrences(signatures: list[re.Pattern[bytes]], file: BinaryIO, start: int) -> Iterator[int]:
    while True:
        file.seek(start)
        data = file.read(_BYTES_AT_ONCE + _LONGEST_SIGNATURE)
        if not data:
            return
        matches = (match for signature in signatures for match in signature.finditer(data))
        yield from sorted(start + match.start() for match in matches)
        start += _BYTES_AT_ONCE


class _Chunk(NamedTuple):
    name: bytes
    start: int  # Of its contents.
    length: int


def _chunks(file: BinaryIO, size: int) -> Iterator[_Chunk]:
    """Yield the chunks of a WAV or AIFF file, for as long as they are well formed."""
    file.seek(0)
    is_big_endian = file.read(4) in (b"RIFX", b"FORM")
    long_data_length = 0
    position = 12
    while position + 8 <= size:
        file.seek(position)
        name = file.read(4)
        length = int.from_bytes(file.read(4), "big" if is_big_endian else "little")
        if name == b"ds64":  # RF64 keeps its true sizes here, in 64 bits.
            long_data_length = int.from_bytes(file.read(16)[8:], "little")
        if name == b"data" and length == 2**32 - 1:
            length = long_data_length or length
        fits = position + 8 + length <= size or name in _AUDIO_CHUNKS
        if not (fits and re.fullmatch(rb"[ -~]{4}", name)):
            return
        yield _Chunk(name, position + 8, length)
        position += 8 + length + length % 2


def _audio_bytes(file: BinaryIO, size: int) -> int:
    """Count the bytes of an uncompressed file that are neither header nor sound metadata."""
    file.seek(0)
    if file.read(4) not in (b"RIFF", b"RIFX", b"RF64", b"FORM"):
        return size - _LONGEST_PLAIN_HEADER
    metadata = end = 12
    for chunk in _chunks(file, size):
        metadata += 8 if chunk.name in _AUDIO_CHUNKS else 8 + chunk.length
        end = chunk.start + chunk.length + chunk.length % 2
    file.seek(end)
    return size - metadata - id3v2_length(file.read(10))


def is_damaged_ogg(path: Path) -> bool:
    """Check every page. The decoder passes over bad ones, and takes the length from the rest."""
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
    """Return Ogg's CRC, which is zlib's with each byte's bits reversed and nothing inverted."""
    checksum = zlib.crc32(page.translate(_REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return checksum.to_bytes(4, "big").translate(_REVERSED_BITS)


def ends_with_a_flac_frame(file: BinaryIO, stop: int) -> bool:
    """Return whether a frame ends at `stop`. The decoder trusts the header's length instead."""
    file.seek(max(stop - _LONGEST_FLAC_FRAME, 0))
    end = file.read(stop - file.tell())
    starts = [match.start() for match in _FLAC_SYNC.finditer(end)]
    return any(_flac_remainder(end[start:]) == 0 for start in starts[::-1][:_MAX_SYNCS_TRIED])


def _flac_remainder(data: bytes) -> int:
    """Return the CRC-16 of `data`, which is 0 for whole frames, as each ends in its own."""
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
