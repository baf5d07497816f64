"""Cutting a long recording at the sentences of its text, so that it trains as clips do."""

from __future__ import annotations

import math
import os
from dataclasses import replace
from functools import partial
from typing import Callable, Iterator, NamedTuple, Sequence

import numpy as np
import regex

from wavenet.audio.mel import band_edges, rms_of_frames
from wavenet.audio.silence import levelling_gain
from wavenet.config.mel_formats import MEL_FORMATS
from wavenet.data.corpus import Chunk, Recording
from wavenet.data.derived import cached
from wavenet.data.text_corpus import Cut, TextCorpus
from wavenet.errors import InputError, printable
from wavenet.system.arrays import ceil_div, interpolation
from wavenet.system.console import explained_if_slow
from wavenet.system.files import PACKAGED_MODELS, read_arrays
from wavenet.text.aligner import Aligner, cepstra_of, train_aligner
from wavenet.text.front_end import FrontEnd
from wavenet.text.prosody import smoothed
from wavenet.text.reading import Sentence
from wavenet.text.spotting import Found, find_sentences
from wavenet.text.utterance import Clause, Utterance, utterances

LONGEST_CLIP = 60  # Seconds. Aligning one clip takes memory in its square.
_ADAPTING_SECONDS = 300
# The `strictness` of the search with the packaged aligner, and with one that knows the reader.
_LENIENT, _STRICT = 0.9, 0.94
_LEAST_USUAL_FIT = 0.5  # A recording's own text reaches about 0.75, and any other 0.35.
_LEAST_OF_AUDIO, _LEAST_OF_TEXT = 0.25, 0.5  # A right text reaches one of these shares.
_CHANCE_SECONDS = 5  # So much of any text can be found in any recording.
_LONGEST_USUAL_SENTENCE = 100  # Words.
# A cut is at the quietest place within these seconds of a sentence, if that is quiet enough.
_NEAREST_CUT, _FARTHEST_CUT = 0.05, 0.25
_SHORTEST_PAUSE = 0.06  # Seconds. A plosive's closure is as quiet, but shorter.
_QUIET = 0.4  # The share of the way from a sentence's background to its usual level, in decibels.


class _Span(NamedTuple):
    first: int  # Sentences.
    last: int
    start: int  # Frames.
    stop: int


def with_long_recordings_cut(
    corpus: TextCorpus, read: Callable[[str], Sequence[Sentence]], mends_ipa: bool
) -> TextCorpus:
    """Replace each long recording that has one text with its clips."""
    recordings, caches, cuts = [], dict(corpus.caches), {}
    for whole in corpus.recordings:
        texts = corpus.found.texts.get(whole.path, [])
        if whole.length <= corpus.params.samples_in(LONGEST_CLIP) or len(texts) != 1:
            recordings.append(whole)
            continue
        sentences = read(texts[0])
        stops = len(regex.findall(r"\p{STerm}", texts[0]))
        by_words = len(texts[0].split()) > _LONGEST_USUAL_SENTENCE * (stops + 1)
        if by_words:  # Automatic captions have no full stops, so each word stands for a sentence.
            sentences = [*_each_word(sentences)]
        spoken = utterances([each.clauses for each in sentences], corpus.params.language, mends_ipa)
        written = [each.text for each, own in zip(sentences, spoken) if own]
        if not written:
            recordings.append(whole)
            continue
        key = (
            whole.digest,
            whole.start,
            whole.length,
            whole.gain,
            corpus.params.language,
            sentences,
        )
        with explained_if_slow(f"finding the sentences of {printable(whole.name)}"):
            search = partial(_spans, corpus, whole, list(filter(None, spoken)), by_words)
            spans = cached(search, corpus, key)["spans"].tolist()
        if not spans:
            recordings.append(whole)  # To be skipped as too long, with that reason.
        words = sum(len(each.split()) for each in written)
        for index, (first, last, start, stop) in enumerate(spans):
            text = " ".join(written[first : last + 1])
            clip = _clip(corpus, whole, start, stop)
            recordings.append(clip._replace(warning="", has_offset=False) if index else clip)
            caches[clip.name] = caches[whole.name]
            cuts[clip.name] = Cut(whole, text, first, len(text.split()) / words)
    return replace(corpus, recordings=recordings, caches=caches, cuts=cuts)


def _each_word(sentences: Sequence[Sentence]) -> Iterator[Sentence]:
    for _, pause, written, spoken in sentences:
        for word, said in zip(written, spoken):
            yield Sentence([Clause(said, "")], pause, [word], [said])


def _clip(corpus: TextCorpus, whole: Recording, start: int, stop: int) -> Recording:
    """Return these frames as a recording of their own, levelled as a file would be."""
    stem, suffix = os.path.splitext(whole.name)
    minutes, tenths = divmod(
        round(10 * (whole.start + start) / corpus.params.samples_per_second), 600
    )
    return whole._replace(
        name=f"{stem} at {minutes}m{tenths / 10:04.1f}s{suffix}",
        start=whole.start + start,
        length=stop - start,
        trimmed=whole.file_length - (stop - start),
        gain=whole.gain * levelling_gain(corpus.audio(Chunk(whole, start, stop))),
    )


def _spans(
    corpus: TextCorpus, whole: Recording, spoken: Sequence[Utterance], by_words: bool
) -> dict[str, np.ndarray]:
    """Search with the packaged aligner, adapt that to the reader, and then search again."""
    settings, rate = corpus.params.mel_settings, corpus.params.samples_per_second
    centres, packaged = (band_edges(each)[1:-1] for each in (settings, MEL_FORMATS["hifigan"]))
    to_packaged_bands = interpolation(centres, packaged)

    def read(start: int, stop: int) -> np.ndarray:
        """Return [frames, bands]. They may reach into the silence that was trimmed."""
        frames = np.clip(np.arange(start, stop), -whole.start, whole.file_length - whole.start - 1)
        return corpus.read(whole, frames[0], frames[-1] + 1)[frames - frames[0]]

    def mels(start: int, stop: int) -> np.ndarray:
        return settings.natural_logarithms(read(start, stop)) @ to_packaged_bands

    search = partial(find_sentences, spoken, mels, whole.length, rate)
    aligner = _packaged_aligner()
    found = search(aligner, _LENIENT)
    some = found[:: ceil_div(whole.length, round(_ADAPTING_SECONDS * rate))]
    usual_fit, margin = None, round(2 * _NEAREST_CUT * rate)
    if some:
        cepstra = [cepstra_of(mels(each.start - margin, each.stop + margin)) for each in some]
        adapted, usual_fit = train_aligner(
            [spoken[each.sentence] for each in some], cepstra, aligner
        )
        # Too few sentences to be judged are also too few to learn from.
        aligner = aligner if usual_fit is None else adapted
    found = search(aligner, _STRICT) if usual_fit is None or usual_fit >= _LEAST_USUAL_FIT else []

    def levels(start: int, stop: int) -> np.ndarray:
        power = rms_of_frames(read(start, stop), settings) ** 2
        return np.log(smoothed(power, max(round(_SHORTEST_PAUSE * rate / 2), 1)))

    cut = list(_cut_in_pauses(found, levels, rate, by_words))
    phones = np.cumsum([0, *(len(each.phones) for each in spoken)])
    of_text = sum(phones[each.last + 1] - phones[each.first] for each in cut) / phones[-1]
    frames = sum(each.stop - each.start for each in found)
    is_enough = frames >= _LEAST_OF_AUDIO * whole.length or of_text >= _LEAST_OF_TEXT
    if not is_enough or frames < _CHANCE_SECONDS * rate:
        raise InputError(
            f"the text of {printable(whole.name)} seems to belong to another recording: its "
            "sentences are not in the audio. Check that the two go together, and that "
            f"--language {corpus.params.language} is theirs."
        )
    spans = np.array(cut, int).reshape(-1, 4)
    spans[:, 2:] = spans[:, 2:].clip(-whole.start, whole.file_length - whole.start)
    return {"spans": spans}


def _packaged_aligner() -> Aligner:
    return FrontEnd.from_tensors(read_arrays(PACKAGED_MODELS / "kathleen.npz")).aligner


def _cut_in_pauses(
    found: Sequence[Found], levels: Callable[[int, int], np.ndarray], rate: float, by_words: bool
) -> Iterator[_Span]:
    """Yield the sentences that have a pause at both ends. Those with none between them join.

    Between mere words, only a long pause counts.
    """
    near, far = round(_NEAREST_CUT * rate), round(_FARTHEST_CUT * rate)
    around = round(2 * rate)
    opened = None  # The first sentence of the next span, and its start.
    for before, own, after in zip([None, *found], found, [*found[1:], None]):
        gap_before, gap_after = _gap(before, own), _gap(own, after)
        shift = own.start - around
        level = levels(shift, own.stop + around)
        background, usual = np.quantile(level, 0.02), np.median(level[around:-around])
        is_quiet = level < background + _QUIET * (usual - background)
        earliest = max(own.start - far, (before.stop + own.start) // 2 if before else -far)
        latest = min(own.stop + far, (own.stop + after.start) // 2 if after else own.stop + far)
        start, stop = (
            first + int(level[first - shift : last + 1 - shift].argmin())
            for first, last in (
                (earliest, max(own.start - near, earliest)),
                (min(own.stop + near, latest), latest),
            )
        )
        # A gap of a usual length between neighbours in the text is a pause, even with a breath.
        pause_before, pause_after = (
            (is_quiet[cut - shift] or far <= gap < around) and (gap >= far or not by_words)
            for cut, gap in ((start, gap_before), (stop, gap_after))
        )
        if not opened and pause_before:
            opened = own.sentence, start
        if opened and pause_after:
            yield _Span(opened[0], own.sentence, opened[1], stop)
            opened = None
        elif gap_after >= far:
            opened = None


def _gap(first: Found | None, second: Found | None) -> float:
    """Return the frames between two sentences, or infinity unless they are neighbours."""
    if first is None or second is None or second.sentence != first.sentence + 1:
        return math.inf
    return second.start - first.stop
