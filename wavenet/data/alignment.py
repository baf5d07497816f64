"""Aligning a corpus with its transcripts, and leaving out those that do not fit."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from wavenet.data.corpus import Recording
from wavenet.data.derived import cached, cached_by_clip
from wavenet.data.identity import digest_lines
from wavenet.data.text_corpus import Fit, TextCorpus
from wavenet.errors import InputError, printable
from wavenet.system.console import explained_if_slow
from wavenet.system.cores import on_all_cores
from wavenet.text.aligner import Aligner, cepstra_of, is_misfit, train_aligner, usual
from wavenet.text.intonation import contour_of_mels, pitch_contour
from wavenet.text.phones import PAUSE
from wavenet.text.utterance import STATES, Delivery

_ALIGNER_SECONDS = 1_800  # It learns no more from more audio than this.
_FEWEST_OCCURRENCES = 10  # Of each phone, in what the aligner learns from.
_CONDITIONS_KEPT = 4_096  # Recordings. They take about 50 MB for each hour.
_LEAST_USUAL_FIT = 0.3
_LOUD = 3.0  # Nats under a clip's loudest frame.
# A text is too short if its clip is loud for this much longer than its phones usually take.
_SLOWEST_PACE = 1.8
_SPARE_SECONDS = 0.5
_LONGEST_USUAL_PHONE = 0.15  # Seconds, in case most texts are too short.


def learn_aligner(corpus: TextCorpus, start: Aligner | None) -> Aligner:
    names = _aligners_clips(corpus)

    def learn() -> dict[str, np.ndarray]:
        with explained_if_slow("learning to align text and audio"):
            utterances = [corpus.transcripts[name].utterance for name in names]
            cepstra = [cepstra_of(_natural_mels(corpus, name)) for name in names]
            (phones, *gaussians), usual_fit = train_aligner(utterances, cepstra, start)
        if usual_fit is not None and usual_fit < _LEAST_USUAL_FIT:
            raise _most_do_not_fit(corpus)
        # Storing must round nothing, or a resume would align otherwise.
        return dict(zip(Aligner._fields, [np.array(phones), *(g.round(4) for g in gaussians)]))

    clips = [_text_key(corpus, name) for name in names]
    arrays = cached(learn, corpus, ("aligner", _aligner_key(start), clips))
    return Aligner(arrays["phones"].tolist(), arrays["means"], arrays["variances"])


def _aligners_clips(corpus: TextCorpus) -> list[str]:
    """Return an even draw of the corpus, and enough else for each phone to occur.

    The draw goes by the clips' hashes. So in a large corpus, most new clips leave it as it is, and
    with it the aligner and all the other alignments.
    """
    room = corpus.params.samples_in(_ALIGNER_SECONDS)
    occurrences: Counter[str] = Counter()
    drawn = set()
    for clip in sorted(corpus.recordings, key=lambda clip: _audio_key(corpus, clip.name)):
        phones = corpus.transcripts[clip.name].utterance.phones.tolist()
        if room > 0 or min(occurrences[phone] for phone in phones) < _FEWEST_OCCURRENCES:
            drawn.add(clip.name)
            occurrences.update(phones)
            room -= clip.length
    return [clip.name for clip in corpus.recordings if clip.name in drawn]


def aligned(corpus: TextCorpus, aligner: Aligner, features_version: int) -> TextCorpus:
    """Return the corpus with each recording's delivery, and how well its text fits."""

    def align(clip: Recording) -> np.ndarray:
        mels = _natural_mels(corpus, clip.name)
        durations, fit = aligner.align(corpus.transcripts[clip.name].utterance, cepstra_of(mels))
        loud_frames = np.sum(mels.max(axis=1) > mels.max() - _LOUD)
        return np.append([fit, loud_frames / corpus.params.samples_per_second], durations)

    def contour(clip: Recording) -> np.ndarray:
        mels, settings = corpus.whole_mels(clip.name), corpus.params.mel_settings
        if features_version == 1:
            return contour_of_mels(mels, settings)
        return pitch_contour(corpus.whole_audio(clip.name), mels, settings)

    names = [clip.name for clip in corpus.recordings]
    with explained_if_slow("aligning text and audio"):
        key, clips = ("durations", _aligner_key(aligner)), [_text_key(corpus, n) for n in names]
        alignments = cached_by_clip(partial(on_all_cores, "Aligning", align), corpus, key, clips)
    with explained_if_slow("finding the pitch"):
        key, clips = ("pitch", str(features_version)), [_audio_key(corpus, n) for n in names]
        contours = cached_by_clip(partial(on_all_cores, "Pitch", contour), corpus, key, clips)
    deliveries, fits = {}, {}
    for name, alignment, log_pitch in zip(names, alignments, contours):
        fits[name] = Fit(*alignment[:2].tolist())
        durations = alignment[2:].astype(np.int64).reshape(-1, STATES)
        is_made = durations.sum(axis=1) > 0
        utterance = corpus.transcripts[name].utterance.only(is_made)
        deliveries[name] = Delivery(utterance, durations[is_made], log_pitch)
    conditions = lru_cache(_CONDITIONS_KEPT)(lambda name: deliveries[name].conditions())
    return replace(corpus, deliveries=deliveries, fits=fits, conditions=conditions)


def _natural_mels(corpus: TextCorpus, name: str) -> np.ndarray:
    return corpus.params.mel_settings.natural_logarithms(corpus.whole_mels(name))


def without_misfits(corpus: TextCorpus, by_first_rules: TextCorpus | None = None) -> TextCorpus:
    """Skip the clips whose texts fit much worse than is usual, or are far too short.

    The first rules took what is usual from the training corpus, and passed short texts.
    """
    usual_fit = usual([fit.score for fit in (by_first_rules or corpus).fits.values()])
    if usual_fit < _LEAST_USUAL_FIT:
        raise _most_do_not_fit(corpus)
    utterances = {name: corpus.transcripts[name].utterance for name in corpus.fits}
    phones = {name: np.sum(each.phones != PAUSE) for name, each in utterances.items()}
    paces = [fit.loud_seconds / phones[name] for name, fit in corpus.fits.items()]
    longest_phone = _SLOWEST_PACE * min(float(np.median(paces)), _LONGEST_USUAL_PHONE)
    reasons = {}
    for name, (fit, seconds) in corpus.fits.items():
        if is_misfit(utterances[name], fit, usual_fit):
            reasons[name] = (
                f"its text does not fit its audio ({fit:.2f}, where {usual_fit:.2f} is usual)"
            )
        elif seconds > _SPARE_SECONDS + phones[name] * longest_phone and not by_first_rules:
            reasons[name] = "its text is too short for its audio"
    if len(reasons) > len(corpus.fits) * 3 / 4 and not by_first_rules:
        raise _most_do_not_fit(corpus)
    return corpus.without(reasons)


def _most_do_not_fit(corpus: TextCorpus) -> InputError:
    worst = min(corpus.fits, key=corpus.fits.__getitem__, default=corpus.recordings[0].name)
    return InputError(
        f"most texts in {corpus.root} do not fit their audio, such as that of {printable(worst)}. "
        f"They are from: {corpus.found.describe()}. Check that each is that of its own clip, and "
        f"that --language {corpus.params.language} is theirs."
    )


def corpus_digest(corpus: TextCorpus) -> str:
    """Identify the audio, its phones and its speakers, under any names."""
    lines = [repr((corpus.params.language, corpus.params.mel_settings))]
    for recording in corpus.recordings:
        transcript = corpus.transcripts[recording.name]
        whole = transcript.whole
        place = f"{whole.digest.hex()} {whole.start} {whole.length} {recording.speaker}"
        lines.append(f"{place} {transcript.digest()}")
    return digest_lines(lines)


def _audio_key(corpus: TextCorpus, name: str) -> str:
    whole = corpus.transcripts[name].whole
    return digest_lines(
        map(str, (whole.digest, whole.start, whole.length, whole.gain, whole.offset))
    )


def _text_key(corpus: TextCorpus, name: str) -> str:
    return digest_lines([_audio_key(corpus, name), corpus.transcripts[name].digest()])


def _aligner_key(aligner: Aligner | None) -> str:
    return digest_lines([*aligner.phones, aligner.means.tobytes().hex()] if aligner else [])
