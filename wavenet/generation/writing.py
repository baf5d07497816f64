"""Writing audio out as it is generated."""

from __future__ import annotations

import logging
import time
from contextlib import ExitStack, suppress
from typing import BinaryIO, Iterable, Iterator, Sequence

import numpy as np

from wavenet.audio.decode import AudioFile
from wavenet.audio.encode import WavWriter, Write
from wavenet.errors import printable
from wavenet.generation.outputs import Output
from wavenet.runs.output_gate import Draft, is_stream
from wavenet.system.console import progress_bar
from wavenet.system.signals import Interrupts

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 5


def write_outputs(
    outputs: Sequence[Output],
    seed: AudioFile | None,
    blocks: Iterable[np.ndarray],
    save_every: int | None,
    interrupts: Interrupts,
    stdout: BinaryIO | None,
) -> None:
    """Write the seed, and then its own row of each block, to each output.

    An earlier file is replaced at the end, after a signal, or once `save_every` samples are made.
    """
    drafts = [Draft(output.path) for output in outputs if output.path is not None]
    made = 0
    with ExitStack() as cleanup:
        for draft in drafts:
            cleanup.callback(draft.discard)
            draft.skip_if_new()
        if drafts and not is_stream(drafts[0].path):  # A stalled pipe must stay interruptible.
            cleanup.enter_context(interrupts.held())
        with suppress(BrokenPipeError), ExitStack() as files:
            writers = _open_writers(outputs, drafts, stdout, files)
            for block in seed.blocks() if seed else ():
                if interrupts.has_received():
                    return
                for write in writers:
                    write(block)
            for block in _with_progress(blocks, [each.samples for each in outputs], interrupts):
                for write, row, output in zip(writers, block, outputs):
                    write(row[: max(output.samples - made, 0)])
                made += block.shape[1]
                if save_every and made >= save_every:
                    _publish(drafts)
        _publish(drafts)
    for output in outputs:
        if output.path is not None:
            log.info(f"Wrote {printable(str(output.path))}")


def _publish(drafts: Sequence[Draft]) -> None:
    for draft in drafts:
        draft.publish()


def _open_writers(
    outputs: Sequence[Output], drafts: Sequence[Draft], stdout: BinaryIO | None, files: ExitStack
) -> list[Write]:
    if stdout is not None:
        encoding = outputs[0].encoding
        writer = WavWriter(
            stdout, encoding.sample_rate, rewind=False, sample_format=encoding.sample_format
        )
        return [writer.write]
    return [
        files.enter_context(output.encoding.writing(draft.path))
        for output, draft in zip(outputs, drafts)
    ]


def _with_progress(
    blocks: Iterable[np.ndarray], lengths: Sequence[int], interrupts: Interrupts
) -> Iterator[np.ndarray]:
    """Ends when each stream has its length or, between two blocks, after a signal."""
    total = sum(lengths)
    started = last_line = time.monotonic()
    position = done = 0
    with progress_bar(total=total, unit=" samples", unit_scale=True) as bar:
        for block in blocks:
            yield block
            position += block.shape[1]
            before = done
            done = sum(min(position, length) for length in lengths)
            bar.update(done - before)
            now = time.monotonic()
            if bar.disable and now - last_line >= _SECONDS_BETWEEN_LINES:
                log.info(f"Sample {done:,}/{total:,} ({done / (now - started):,.0f} samples/s)")
                last_line = now
            if interrupts.has_received() or done == total:
                break
    seconds = max(time.monotonic() - started, 1e-9)
    log.info(f"Generated {done:,} samples in {seconds:.2f} s ({done / seconds:,.0f} samples/s)")
