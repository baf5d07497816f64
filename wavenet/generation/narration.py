"""The command's reading of a text: all of it or line by line, with its progress and timings."""

from __future__ import annotations

import logging
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Iterator

import numpy as np

from wavenet.errors import InputError, NothingToSay, count, printable
from wavenet.generation.outputs import Output, Request
from wavenet.runs.output_gate import Draft

if TYPE_CHECKING:
    from wavenet.generation.voice.voice import Speech
    from wavenet.text.timing import Word

log = logging.getLogger(__name__)

_LONGEST_LINE = 2**21  # Bytes. A voice refuses less.


class Narration:
    """One output of a text. Its arguments are checked at once."""

    def __init__(self, request: Request, output: Output) -> None:
        options = request.options
        self._request = request
        self._say = partial(
            request.sampler.sentences,
            speaker=output.speaker,
            seed=output.seed,
            speed=options.speed,
            temperature=options.temperature,
            top_p=options.top_p,
            refine=options.refine,
            timed=bool(options.timings),
        )
        is_live = request.is_live and request.sampler.params.says_text
        self._parts = self._lines() if is_live else [self._say(request.text or "")]
        self._letters = _letters_in(request.text or "")
        self._letters_said = 0
        self._sentences: list[list[Word]] = []
        self._refused_lines = 0
        self._has_ended = False

    def share_said(self) -> float | None:
        """Return how much of the text has been said, if its length is known."""
        return min(self._letters_said / self._letters, 1) if self._letters else None

    def blocks(self) -> Iterator[np.ndarray]:
        """Yield [1, time] for each sentence."""
        seconds = 0.0
        for speeches in self._parts:
            start = seconds
            for audio, text, words in speeches:
                self._letters_said += _letters_in(text)
                seconds += len(audio) / self._request.sampler.sample_rate
                if words:
                    self._sentences.append([word.later(start) for word in words])
                yield audio[None]
        if not seconds:
            raise NothingToSay(
                "the standard input had no line that could be said. Give a sentence."
            )
        self._has_ended = True

    def _lines(self) -> Iterator[Iterator[Speech]]:
        """A bad line must not close a voice that another program keeps open."""
        lines = iter(partial(sys.stdin.buffer.readline, _LONGEST_LINE), b"")
        for number, line in enumerate(lines, 1):
            try:
                yield self._say(line.decode("utf-8-sig"))
            except NothingToSay:
                continue
            except (InputError, UnicodeDecodeError) as error:
                reason = getattr(error, "with_flags", "it is not UTF-8 text.")
                log.warning(f"line {number:,} was not said: {reason}")
                self._refused_lines += 1

    def finish(self) -> None:
        """Write any timings. After a stop they go beside an earlier file, as the audio does."""
        if self._request.options.timings and self._sentences:
            from wavenet.generation.subtitles import timings_text

            path = Path(self._request.options.timings)
            draft = Draft(path)
            try:
                if not self._has_ended:
                    draft.make_visible()
                text = timings_text(self._sentences, path.suffix.lower())
                draft.path.write_text(text, encoding="utf-8")
                draft.publish() if self._has_ended else draft.keep_apart()
            finally:
                draft.discard()
            log.info(f"Wrote {printable(str(path if self._has_ended else draft.path))}")
        if self._refused_lines:
            raise InputError(
                f"the audio lacks {count(self._refused_lines, 'line')} of the text. The warnings "
                "above say why."
            )


def _letters_in(text: str) -> int:
    return sum(map(str.isalnum, text))
