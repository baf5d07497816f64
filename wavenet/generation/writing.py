"""Writing audio out as it is generated."""

from __future__ import annotations

import logging
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, Iterable, Iterator, Sequence, Union

import numpy as np

from wavenet.audio.wav import WavWriter
from wavenet.errors import InputError
from wavenet.runtime.files import make_folder
from wavenet.runtime.interrupts import Interrupts
from wavenet.runtime.progress import progress_bar

log = logging.getLogger(__name__)

Destination = Union[Path, BinaryIO]

_SECONDS_BETWEEN_LINES = 5
_SUMMARY_SECONDS = 10
_SUMMARY_CLIPS = 16


def _open(path: Path) -> BinaryIO:
    make_folder(path.parent, "Choose another --wav_out_path.")
    try:
        return open(path, "wb")
    except OSError as error:
        raise InputError(
            f"cannot write to {path}: {error.strerror}. Choose another --wav_out_path."
        ) from error


def _with_progress(
    blocks: Iterable[np.ndarray], lengths: Sequence[int], interrupts: Interrupts
) -> Iterator[list[np.ndarray]]:
    """Each stream's part of each block. Ends early, between two blocks, after a signal."""
    samples, position = sum(lengths), 0
    started = last_line = time.monotonic()
    done = 0
    with progress_bar(total=samples, unit=" samples", unit_scale=True) as bar:
        for block in blocks:
            yield [row[: max(length - position, 0)] for row, length in zip(block, lengths)]
            position, before = position + block.shape[1], done
            done = sum(min(position, length) for length in lengths)
            bar.update(done - before)
            now = time.monotonic()
            if bar.disable and now - last_line >= _SECONDS_BETWEEN_LINES:
                log.info(f"Sample {done:,}/{samples:,} ({done / (now - started):,.0f} samples/s)")
                last_line = now
            if interrupts.received or done == samples:
                break
    seconds = max(time.monotonic() - started, 1e-9)
    log.info(f"Generated {done:,} samples in {seconds:.2f} s ({done / seconds:,.0f} samples/s)")


def _write_summary(folder: Path, clips: Sequence[np.ndarray], sample_rate: int) -> None:
    from wavenet.storage import (
        events,  # Imported late, so that the first audio does not wait for it.
    )

    tags = ["generated"] if len(clips) == 1 else [f"generated/{i}" for i in range(len(clips))]
    events.write_event_file(folder, events.audio_summary(dict(zip(tags, clips)), sample_rate))


def write_audio(
    blocks: Iterable[np.ndarray],
    lengths: Sequence[int],
    prime: np.ndarray,
    sample_rate: int,
    destinations: Sequence[Destination],
    summary_folder: Path | None,
    interrupts: Interrupts,
) -> None:
    """Write `prime`, then one row of each block, to each destination: a file or an open pipe."""
    longest_clip = _SUMMARY_SECONDS * sample_rate
    paths = [destination for destination in destinations if isinstance(destination, Path)]
    # The summary gets the end of the seed and the start of what follows.
    clips = [prime[-longest_clip // 2 :]] * min(len(destinations), _SUMMARY_CLIPS)
    with ExitStack() as stack, suppress(BrokenPipeError):
        files = [stack.enter_context(_open(d)) if isinstance(d, Path) else d for d in destinations]
        if paths:  # A write to a stalled pipe must stay interruptible.
            stack.enter_context(interrupts.held())
        writers = [WavWriter(file, sample_rate, rewind=bool(paths)) for file in files]
        for writer in writers:
            writer.write(prime)
        for rows in _with_progress(blocks, lengths, interrupts):
            for writer, audio in zip(writers, rows):
                writer.write(audio)
            for i, clip in enumerate(clips):
                if len(clip) < longest_clip:
                    clips[i] = np.append(clip, rows[i][: longest_clip - len(clip)])
    if summary_folder is not None:
        _write_summary(summary_folder, clips, sample_rate)
    for path in paths:
        log.info(f"Wrote {path}")
