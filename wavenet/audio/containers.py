"""What a file's own structure says it holds, where decoders trust its header and stop early."""

from __future__ import annotations

import re
import zlib
from pathlib import Path
from typing import BinaryIO, Iterator, NamedTuple

import soundfile

# How each container starts. None of these is likely to turn up by chance, even in gigabytes.
_SIGNATURES = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        rb"RIFF....WAVE",
        rb"RIFX....WAVE",
        rb"RF64....WAVE",
        rb"riff\x2e\x91\xcf\x11\xa5\xd6",  # W64
        rb"FORM....AIF[FC]",
        rb"\.snd\0\0......\0\0\0[\x01-\x1b]",
        rb"caff\0\x01\0\0desc",
        rb"NIST_1A\n",
        rb"fLaC[\0\x80]\0\0\x22",
        rb"OggS\0\x02.{22}(?:OpusHead|\x01vorbis|\x7fFLAC|Speex)",
        rb"\0\0\0[\x10-\xff]ftyp[ -~]{4}",  # MP4
        rb"\x1a\x45\xdf\xa3.{1,8}\x42\x86",  # Matroska and WebM
        rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11\xa6\xd9",  # WMA
        rb"#!AMR(?:-WB)?\n",
        rb"MAC .\x0f\0\0\x34\0\0\0",  # APE
        rb"wvpk....[\x02-\x10]\x04\0.....\0\0\0\0..\0\0.[\x08-\x0f\x18-\x1f]",  # The first block.
    )
]
_LONGEST_SIGNATURE = 64
_BYTES_AT_ONCE = 2**20

BYTES_A_SAMPLE = {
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

_LAST_OGG_PAGE = 0x04
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))

_MP3_SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]|ID3[\x02-\x04]\0")
_MPEG1_KILOBITS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG2_KILOBITS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_MPEG1_RATES = (44_100, 48_000, 32_000, 0)
_FRAMES_OF_ENCODER_PADDING = 4  # The header's frame, the delay and the padding at the end.


class Part(NamedTuple):
    """The bytes of one whole audio file."""

    start: int
    stop: int


def parts_of(path: Path) -> list[Part]:
    """The files that were joined end to end to make this one, without tags that were stuck on.

    A bare stream of frames, such as AAC, is one part. An MP3's decoder knows its tags.
    """
    size = path.stat().st_size
    with open(path, "rb") as file:
        start = _id3v2_length(file.read(10))
        file.seek(start)
        opening = file.read(_LONGEST_SIGNATURE)
        signature = next((each for each in _SIGNATURES if each.match(opening)), None)
        if signature is None:
            is_mp3 = _MP3_SYNC.match(opening)
            return [Part(0, size if is_mp3 else _before_end_tags(file, size))]
        starts = sorted(set(_occurrences(signature, file, start)))
        stops = [_before_end_tags(file, stop) for stop in [*starts[1:], size]]
    return [Part(start, stop) for start, stop in zip(starts, stops)]


def unsized_samples(path: Path, sound: soundfile.SoundFile) -> Part | None:
    """Where the samples of a plain WAV really are, if its header has no true size for them.

    A recorder that dies or writes to a pipe leaves none, and 32 bits cannot count past 4 GiB.
    """
    size = path.stat().st_size
    is_plain_wav = sound.format in ("WAV", "WAVEX", "RF64") and sound.subtype in BYTES_A_SAMPLE
    if not is_plain_wav or (sound.frames and (size < 2**32 or sound.format == "RF64")):
        return None
    with open(path, "rb") as file:
        data = next((chunk for chunk in _chunks(file, size) if chunk.name == b"data"), None)
        if data is None or not _audio_bytes(file, size):
            return None
    if data.length in (0, 2**32 - 1):
        return Part(data.start, size)
    wraps = (size - data.start - data.length) // 2**32
    return Part(data.start, data.start + data.length + wraps * 2**32)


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


def seconds_held(path: Path, sound: soundfile.SoundFile) -> float:
    """The least audio that the file's bytes account for, whatever its header claims."""
    if sound.subtype == "MPEG_LAYER_III":
        with open(path, "rb") as file:
            return _mp3_seconds(file)
    if sound.format in ("FLAC", "OGG", "MP3") or sound.subtype.startswith("ALAC"):
        return 0.0
    if sound.format == "RF64" and sound.frames:
        return 0.0  # Its sizes have 64 bits, and are kept apart from its chunks.
    with open(path, "rb") as file:
        audio_bytes = _audio_bytes(file, path.stat().st_size)
    bytes_a_second = BYTES_A_SAMPLE.get(sound.subtype, 1) * sound.channels * sound.samplerate
    return audio_bytes / bytes_a_second


def _occurrences(signature: re.Pattern[bytes], file: BinaryIO, start: int) -> Iterator[int]:
    while True:
        file.seek(start)
        data = file.read(_BYTES_AT_ONCE + _LONGEST_SIGNATURE)
        if not data:
            return
        yield from (start + match.start() for match in signature.finditer(data))
        start += _BYTES_AT_ONCE


def _id3v2_length(header: bytes) -> int:
    """The length of the tag that starts with these ten bytes, or 0 if they start none."""
    if len(header) < 10 or not header.startswith(b"ID3"):
        return 0
    body = sum((byte & 0x7F) << shift for byte, shift in zip(header[6:10], (21, 14, 7, 0)))
    has_footer = header[5] & 0x10
    return 10 + body + (10 if has_footer else 0)


def _before_end_tags(file: BinaryIO, stop: int) -> int:
    """Taggers append ID3v1 and APEv2 tags to any kind of file, in that order from its end."""
    file.seek(max(stop - 128, 0))
    if stop > 128 and file.read(3) == b"TAG":
        stop -= 128
    file.seek(max(stop - 32, 0))
    footer = file.read(32)
    if footer.startswith(b"APETAGEX") and len(footer) == 32:
        has_header = footer[23] & 0x80
        stop -= int.from_bytes(footer[12:16], "little") + (32 if has_header else 0)
    return max(stop, 0)


class _Chunk(NamedTuple):
    name: bytes
    start: int  # Of its contents.
    length: int


def _chunks(file: BinaryIO, size: int) -> Iterator[_Chunk]:
    """The chunks of a WAV or AIFF file, for as long as they are well formed."""
    file.seek(0)
    is_big_endian = file.read(4) in (b"RIFX", b"FORM")
    position = 12
    while position + 8 <= size:
        file.seek(position)
        name = file.read(4)
        length = int.from_bytes(file.read(4), "big" if is_big_endian else "little")
        fits = position + 8 + length <= size or name in _AUDIO_CHUNKS
        if not (fits and re.fullmatch(rb"[ -~]{4}", name)):
            return
        yield _Chunk(name, position + 8, length)
        position += 8 + length + length % 2


def _audio_bytes(file: BinaryIO, size: int) -> int:
    """In an uncompressed file, all the bytes that are not a header or well-formed metadata."""
    file.seek(0)
    if file.read(4) not in (b"RIFF", b"RIFX", b"RF64", b"FORM"):
        return size - _LONGEST_PLAIN_HEADER
    metadata = end = 12
    for chunk in _chunks(file, size):
        metadata += 8 if chunk.name in _AUDIO_CHUNKS else 8 + chunk.length
        end = chunk.start + chunk.length + chunk.length % 2
    file.seek(end)
    return size - metadata - _id3v2_length(file.read(10))


def _mp3_seconds(file: BinaryIO) -> float:
    """Adds up the frames. One counts only if another follows it, as tags can mimic a header."""
    seconds = 0.0
    last_seconds = 0.0
    position = 0
    while True:
        file.seek(position)
        header = file.read(10)
        if len(header) < 10:
            return seconds - _FRAMES_OF_ENCODER_PADDING * last_seconds
        length, frame_seconds = _mp3_frame(header)
        file.seek(position + length)
        if length and _mp3_frame(file.read(4))[0]:
            seconds += frame_seconds
            last_seconds = frame_seconds
            position += length
        else:
            position += _id3v2_length(header) or _distance_to_sync(file, position)


def _mp3_frame(header: bytes) -> tuple[int, float]:
    """The bytes and seconds of the layer III frame with this header, or zeros if it is none."""
    if len(header) < 4 or header[0] != 0xFF or not _MP3_SYNC.match(header):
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
    match = _MP3_SYNC.search(data)
    return 1 + (match.start() if match else max(len(data) - 4, 0))
