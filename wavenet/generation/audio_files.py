"""Writing audio out as it is generated: to files or a pipe, and its start to TensorBoard."""

from __future__ import annotations

import itertools
import logging
import os
import time
from contextlib import ExitStack, nullcontext, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Callable, ContextManager, Iterable, Iterator, Sequence

import numpy as np

from wavenet.audio.decode import AudioFile
from wavenet.audio.encode import Encoding, WavWriter
from wavenet.config.options import MAX_OUTPUTS
from wavenet.config.params import ModelParams
from wavenet.errors import InputError, printable
from wavenet.features.frame_arrays import is_array_file
from wavenet.generation.narration import Narration
from wavenet.generation.outputs import Output, Request, admit_outputs, plan_outputs
from wavenet.generation.watching import watched
from wavenet.runs.output_gate import Draft, is_stream
from wavenet.system.console import format_duration, format_length, progress_bar
from wavenet.system.files import dated_folder
from wavenet.system.machine import streams_at_once

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 5
_SUMMARY_SECONDS = 10
_MAX_CLIPS = 16


def write_audio_files(request: Request) -> None:
    options = request.options
    sampler = request.sampler
    params = sampler.output_params
    seed = None
    if options.wav_seed:
        seed = AudioFile.measure(Path(options.wav_seed), params.sample_rate)
    primed = seed.length if seed else 0
    can_summarise = find_spec("tensorboard") is not None
    if options.logdir and options.wav_out_path and not can_summarise:
        raise InputError(
            "--logdir needs TensorBoard for its summary. Install it, or omit the flag."
        )

    with ExitStack() as cleanup:
        summary_folder = None
        if options.logdir or not options.wav_out_path:  # A summary holds the end of the seed.
            parent = Path(options.logdir or "logdir").absolute() / "generate"
            summary_folder = cleanup.enter_context(dated_folder(parent, "Choose another --logdir."))
        target = options.wav_out_path or f"{summary_folder}{os.sep}"
        outputs = plan_outputs(request, target, primed, sampler.default_samples, ".wav")
        outputs.sort(key=lambda each: -each.samples)  # A batch lasts as its longest does.
        encoding = Encoding.for_name(
            outputs[0].path.name, options.sample_format, params.sample_rate
        )
        if request.text is None and primed + outputs[0].samples > encoding.max_samples:
            raise InputError(
                f"a {encoding.container} file holds at most {encoding.max_samples:,} samples. "
                "Ask for fewer."
            )
        _say_how_mels_are_read(outputs, params, options.mel_format)
        admit_outputs(request, [] if request.stdout else outputs, ".wav")

        at_once = streams_at_once() if options.condition else MAX_OUTPUTS
        at_once = 1 if _is_open_ended(request) else at_once  # Then each file ends with its blocks.
        prime, skipped_frames = _end_of_the_seed(seed, params)
        clips = _SummaryClips(
            prime, [each.samples for each in outputs[:at_once]], params.sample_rate
        )
        for first in range(0, len(outputs), at_once):
            batch = outputs[first : first + at_once]
            narration = None if request.text is None else Narration(request, batch[0])
            if narration:
                blocks = narration.blocks()
            else:
                blocks = _generate(request, batch, prime, skipped_frames)
            if not options.condition:
                names = [printable(output.path.name) for output in batch]
                blocks = watched(blocks, names, params.sample_rate, prime)
            blocks = blocks if first else clips.collecting(blocks)
            blocks = _with_progress(blocks, [each.samples for each in batch], request, narration)
            if request.is_live and not (request.stdout or is_stream(batch[0].path)):
                blocks = itertools.chain([next(blocks)], blocks)  # With no line, there is no file.
            _write(request, batch, encoding, seed, blocks)
            if narration:
                narration.finish()
            if request.interrupts.has_received():
                break
        if summary_folder and can_summarise:
            clips.write(summary_folder)


def _is_open_ended(request: Request) -> bool:
    has_length = request.options.samples is not None or request.options.seconds is not None
    return request.sampler.params.predicts_mels and not has_length


def _say_how_mels_are_read(outputs: list[Output], params: ModelParams, named: str | None) -> None:
    """Name the format that given mels are read in, as nothing in an array tells it."""
    has_arrays = any(each.condition and is_array_file(each.condition) for each in outputs)
    if has_arrays and params.local_condition == "mel" and not named:
        log.info(
            f"Reading mels in the model's format ({params.mel_format}: {params.sample_rate} Hz, "
            f"hop {params.hop_length}). For another tool's, give --mel_format."
        )


def _end_of_the_seed(seed: AudioFile | None, params: ModelParams) -> tuple[np.ndarray, int]:
    """Return all of `--wav_seed` that can affect what follows, and the frames before that."""
    if seed is None:
        return np.zeros(0, np.float32), 0
    # The network's memory, the filter's, and the frames that both of them look at.
    needed = params.receptive_field + params.filter_order
    needed += (params.frame_neighbours + 2) * params.hop_length
    kept = max(needed, _SUMMARY_SECONDS * params.sample_rate)
    skipped_frames = max(seed.length - kept, 0) // params.hop_length
    return seed.tail(seed.length - skipped_frames * params.hop_length), skipped_frames


def _generate(
    request: Request, batch: Sequence[Output], prime: np.ndarray, skipped_frames: int
) -> Iterator[np.ndarray]:
    """Return blocks of [outputs, time]."""
    options = request.options
    tracks = [each.track and each.track.part(skipped_frames, each.track.length) for each in batch]
    # Short enough for the audio to start, and for Ctrl-C to be answered, at once.
    block_size = max(1024 // len(batch), 256) if request.sampler.is_compiled else 128
    return request.sampler.stream_batch(
        None if options.condition or _is_open_ended(request) else batch[0].samples,
        speakers=[output.speaker for output in batch],
        seeds=[output.seed for output in batch],
        conditions=tracks,
        temperature=options.temperature,
        top_p=options.top_p,
        prime=prime,
        refine=options.refine,
        mel_format=options.mel_format,
        speed=options.speed,
        block_size=min(options.save_every or block_size, block_size),
    )


def _write(
    request: Request,
    outputs: Sequence[Output],
    encoding: Encoding,
    seed: AudioFile | None,
    blocks: Iterable[np.ndarray],
) -> None:
    """Write the seed, and then its own row of each block, to each output.

    An earlier file is replaced only by a whole output. After a signal, the part that was made stays
    beside it.
    """
    interrupts = request.interrupts
    drafts = [] if request.stdout else [Draft(output.path) for output in outputs]
    made = 0
    has_ended = False

    def write_all() -> None:
        nonlocal made, has_ended
        for block in seed.blocks() if seed else ():
            with whole_block():
                for write in writers:
                    write(block)
        for block in blocks:
            with whole_block():
                for write, row, output in zip(writers, block, outputs):
                    write(row[: max(output.samples - made, 0)])
                made += block.shape[1]
        has_ended = True

    with ExitStack() as cleanup:
        whole_block: Callable[[], ContextManager] = nullcontext  # A pipe may stall.
        if drafts and not is_stream(drafts[0].path):
            cleanup.enter_context(interrupts.held())
            whole_block = interrupts.postponed
        for draft in drafts:
            cleanup.callback(draft.discard)
            draft.make_visible()
        with suppress(BrokenPipeError), ExitStack() as files:
            writers = [files.enter_context(encoding.writing(draft.path)) for draft in drafts]
            if request.stdout:
                wav = WavWriter(request.stdout, encoding.sample_rate, False, encoding.sample_format)
                writers = [wav.write]
            interrupts.attempt(write_all)
        for draft, output in zip(drafts, outputs):
            if has_ended or 0 < output.samples <= made:
                draft.publish()
                log.info(f"Wrote {printable(str(output.path))}")
            elif made:
                draft.keep_apart()
                log.info(f"Stopped early. The audio so far is in {printable(str(draft.path))}")


def _with_progress(
    blocks: Iterable[np.ndarray],
    lengths: Sequence[int],
    request: Request,
    narration: Narration | None,
) -> Iterator[np.ndarray]:
    """Pass blocks on, with a progress bar, until each stream has its length."""
    total = sum(lengths)
    started = last_line = time.monotonic()
    position = done = 0
    shown_total = None if _is_open_ended(request) else total
    with progress_bar(total=shown_total, unit=" samples", unit_scale=True) as bar:
        for block in blocks:
            yield block
            position += block.shape[1]
            before = done
            done = sum(min(position, length) for length in lengths)
            share = narration.share_said() if narration else None
            if share:  # A text's length in samples is an estimate until its end.
                bar.total = round(done / share)
            bar.update(done - before)
            now = time.monotonic()
            if bar.disable and now - last_line >= _SECONDS_BETWEEN_LINES:
                if share:
                    left = format_duration((now - started) * (1 / share - 1))
                    log.info(f"Said {share:.0%} of the text, with about {left} left")
                else:
                    out_of = f"/{total:,}" if shown_total else ""
                    log.info(f"Sample {done:,}{out_of} ({done / (now - started):,.0f} samples/s)")
                last_line = now
            if done == total and request.options.condition:
                break
    seconds = max(time.monotonic() - started, 1e-9)
    length = format_length(done / request.sampler.sample_rate)
    log.info(f"Generated {length} of audio in {seconds:.2f} s ({done / seconds:,.0f} samples/s)")
    if shown_total is None and total - done < request.sampler.sample_rate:
        log.info("The voice was cut off at its longest utterance. Give --seconds for more audio.")


class _SummaryClips:
    """Each clip is the end of the seed, and the start of what follows."""

    def __init__(self, prime: np.ndarray, lengths: Sequence[int], sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._longest = _SUMMARY_SECONDS * sample_rate
        self._prime = prime[-self._longest // 2 :]
        self._lengths = lengths[:_MAX_CLIPS]
        self._blocks = [np.zeros((len(self._lengths), 0), np.float32)]

    def collecting(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        collected = 0
        for block in blocks:
            if collected < self._longest:
                self._blocks.append(block[:_MAX_CLIPS])
                collected += block.shape[1]
            yield block

    def write(self, folder: Path) -> None:
        from wavenet.runs import events  # Late, so that the first audio does not wait for it.

        clips = {}
        for index, (row, length) in enumerate(zip(np.hstack(self._blocks), self._lengths)):
            tag = "generated" if len(self._lengths) == 1 else f"generated/{index}"
            clips[tag] = np.append(self._prime, row[:length])[: self._longest]
        events.write_event_file(folder, events.audio_summary(clips, self._sample_rate))
