"""The extensions of audio files. They choose what is tried; the contents decide how it is read."""

from __future__ import annotations

_READ_BY_LIBSNDFILE = "wav wave flac ogg oga opus mp3 aif aiff aifc au snd caf w64 rf64 sph"
_READ_BY_FFMPEG = "m4a m4b mp4 mov 3gp aac ac3 wma mka mkv webm amr ape wv"
AUDIO_SUFFIXES = tuple(f".{name}" for name in f"{_READ_BY_LIBSNDFILE} {_READ_BY_FFMPEG}".split())


def is_audio_name(name: str) -> bool:
    return name.lower().endswith(AUDIO_SUFFIXES)
