"""Writing audio out as it is generated."""

from __future__ import annotations

import logging
import time
from pathlib import Path
from typing import BinaryIO, Iterable, Iterator

import numpy as np

from wavenet import events
from wavenet.audio.wav import WavWriter
from wavenet.errors import InputError
from wavenet.files import make_folder
from wavenet.interrupts import Interrupts
from wavenet.progress import progress_bar

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 5


def _open(path: Path) -> BinaryIO:
    make_folder(path.parent, "Choose another --wav_out_path.")
    try:
        return open(path, "wb")
    except OSError as error:
        raise InputError(
            f"cannot write to {path}: {error.strerror}. Choose another --wav_out_path."
        ) from error


def _with_progress(
    blocks: Iterable[np.ndarray], samples: int, interrupts: Interrupts
) -> Iterator[np.ndarray]:
    """Ends early, between two blocks, after a signal."""
    started = last_line = time.monotonic()
    done = 0
    with progress_bar(total=samples, unit=" samples", unit_scale=True) as bar:
        for block in blocks:
            yield block
            done += len(block)
            bar.update(len(block))
            now = time.monotonic()
            if bar.disable and now - last_line >= _SECONDS_BETWEEN_LINES:
                log.info(f"Sample {done:,}/{samples:,} ({done / (now - started):,.0f} samples/s)")
                last_line = now
            if interrupts.received:
                break
    seconds = max(time.monotonic() - started, 1e-9)
    log.info(f"Generated {done:,} samples in {seconds:.2f} s ({done / seconds:,.0f} samples/s)")


def write_audio(
    blocks: Iterable[np.ndarray],
    samples: int,
    prime: np.ndarray,
    sample_rate: int,
    path: Path,
    summary_folder: Path,
    interrupts: Interrupts,
) -> None:
    """Write `prime`, then the blocks. The summary gets the start of the new audio."""
    longest_clip = events.LONGEST_CLIP_SECONDS * sample_rate
    clip = prime[-longest_clip // 2 :]
    with _open(path) as file, interrupts.held():
        make_folder(summary_folder, "Choose another with --logdir.")
        writer = WavWriter(file, sample_rate)
        writer.write(prime)
        for block in _with_progress(blocks, samples, interrupts):
            writer.write(block)
            if len(clip) < longest_clip:
                clip = np.concatenate([clip, block])[:longest_clip]
        summary = events.audio_summary({"generated": clip}, sample_rate)
        events.write_event_file(summary_folder, summary)
    log.info(f"Wrote {path}")
