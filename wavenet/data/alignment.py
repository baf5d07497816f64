"""Aligning a corpus with its transcripts, leaving out those that do not fit, and caching both."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Callable, Mapping

import numpy as np

from wavenet.data.identity import digest_lines
from wavenet.data.text_corpus import Fit, TextCorpus
from wavenet.errors import InputError, printable
from wavenet.system.console import explained_if_slow, progress_bar
from wavenet.system.files import SIGNS_OF_DAMAGE, read_arrays, replacing
from wavenet.text.aligner import Aligner, cepstra_of, is_misfit, train_aligner, usual
from wavenet.text.intonation import contour_of_mels, pitch_contour
from wavenet.text.phones import PAUSE
from wavenet.text.utterance import Delivery

_CACHE_VERSION = 3
_ALIGNER_SECONDS = 1_800  # It learns no more from more audio than this.
_LEAST_USUAL_FIT = 0.3
_LOUD = 3.0  # Nats under a clip's loudest frame.
# A text is too short if its clip is loud for this much longer than its phones usually take.
_SLOWEST_PACE = 1.8
_SPARE_SECONDS = 0.5
_LONGEST_USUAL_PHONE = 0.15  # Seconds, in case most texts are too short.


def learn_aligner(corpus: TextCorpus, start: Aligner | None) -> Aligner:
    def learn() -> dict[str, np.ndarray]:
        with explained_if_slow("learning to align text and audio"):
            phones, *gaussians = _new_aligner(corpus, start)
        # Storing must round nothing, or a resume would align otherwise.
        return dict(zip(Aligner._fields, [np.array(phones), *(g.round(4) for g in gaussians)]))

    arrays = cached(learn, corpus, _key(corpus, "aligner", start))
    return Aligner(arrays["phones"].tolist(), arrays["means"], arrays["variances"])


def _new_aligner(corpus: TextCorpus, start: Aligner | None) -> Aligner:
    """Train on an even draw of the corpus, and on enough else for each phone to occur."""
    every = max(round(corpus.samples / corpus.params.samples_in(_ALIGNER_SECONDS)), 1)
    occurrences: Counter[str] = Counter()
    names = []
    for index, recording in enumerate(corpus.recordings):
        phones = corpus.transcripts[recording.name].utterance.phones.tolist()
        if index % every == 0 or min(occurrences[phone] for phone in phones) < 10:
            names.append(recording.name)
            occurrences.update(phones)
    utterances = [corpus.transcripts[name].utterance for name in names]
    natural = corpus.params.mel_settings.natural_logarithms
    cepstra = [cepstra_of(natural(corpus.whole_mels(name))) for name in names]
    aligner, usual_fit = train_aligner(utterances, cepstra, start)
    if usual_fit is not None and usual_fit < _LEAST_USUAL_FIT:
        raise _most_do_not_fit(corpus)
    return aligner


def aligned(corpus: TextCorpus, aligner: Aligner, features_version: int) -> TextCorpus:
    """Return the corpus with each recording's delivery, and how well its text fits."""
    transcripts = {each.name: corpus.transcripts[each.name] for each in corpus.recordings}
    key = _key(corpus, f"alignments {features_version}", aligner)
    found = cached(lambda: _align(corpus, aligner, features_version), corpus, key)
    phones = np.cumsum([len(each.utterance.phones) for each in transcripts.values()])
    frames = np.cumsum([each.whole.length for each in transcripts.values()])
    durations, contours = np.split(found["durations"], phones), np.split(found["log_pitch"], frames)
    deliveries = {}
    for (name, transcript), own, contour in zip(transcripts.items(), durations, contours):
        is_made = own.sum(axis=1) > 0
        deliveries[name] = Delivery(transcript.utterance.only(is_made), own[is_made], contour)
    fits = {name: Fit(*each) for name, each in zip(transcripts, found["fits"].tolist())}
    return replace(corpus, deliveries=deliveries, fits=fits)


def _align(corpus: TextCorpus, aligner: Aligner, features_version: int) -> dict[str, np.ndarray]:
    """Return the alignments of all recordings, end to end."""
    durations, contours, fits = [], [], []
    settings = corpus.params.mel_settings
    with explained_if_slow("aligning text and audio"):
        for clip in progress_bar(
            iterable=corpus.recordings, desc="Aligning", unit="file", leave=False
        ):
            mels = corpus.whole_mels(clip.name)
            natural = settings.natural_logarithms(mels)
            own, fit = aligner.align(corpus.transcripts[clip.name].utterance, cepstra_of(natural))
            loud_frames = np.sum(natural.max(axis=1) > natural.max() - _LOUD)
            durations.append(own)
            if features_version == 1:
                contours.append(contour_of_mels(mels, settings))
            else:
                contours.append(pitch_contour(corpus.whole_audio(clip.name), mels, settings))
            fits.append(Fit(fit, loud_frames / corpus.params.samples_per_second))
    return {
        "durations": np.concatenate(durations),
        "log_pitch": np.concatenate(contours),
        "fits": np.array(fits),
    }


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


def _key(corpus: TextCorpus, what: str, aligner: Aligner | None) -> tuple:
    return corpus_digest(corpus), what, aligner and (aligner.phones, aligner.means.tobytes())


def cached(
    compute: Callable[[], Mapping[str, np.ndarray]], corpus: TextCorpus, key: tuple
) -> Mapping[str, np.ndarray]:
    """Return the arrays that the corpus's cache has under this key, or else compute them."""
    entry = corpus.source.cache.folder / f"{digest_lines(map(repr, (_CACHE_VERSION, *key)))}-text"
    with suppress(OSError, *SIGNS_OF_DAMAGE):
        return read_arrays(entry)
    arrays = compute()
    with suppress(OSError), replacing(entry) as file:  # It only saves time.
        np.savez(file, **arrays)  # type: ignore[arg-type]
    return arrays
