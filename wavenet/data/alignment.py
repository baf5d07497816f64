"""Aligning a dataset with its transcripts, learning a front end from that, and caching both."""

from __future__ import annotations

import hashlib
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence, cast

import numpy as np

from wavenet.data.dataset import Dataset, Learning
from wavenet.data.identity import digest_lines
from wavenet.data.text_corpus import TextCorpus
from wavenet.errors import InputError
from wavenet.system.console import explained_if_slow, progress_bar
from wavenet.system.files import SIGNS_OF_DAMAGE, read_arrays, replacing
from wavenet.text.aligner import Aligner, cepstra_of, is_misfit, train_aligner, usual
from wavenet.text.front_end import FrontEnd
from wavenet.text.intonation import pitch_contour
from wavenet.text.prosody import Prosody, train_prosody
from wavenet.text.sentences import count_scripts
from wavenet.text.utterance import Delivery

_CACHE_VERSION = 1
_ALIGNER_SECONDS = 1_800  # It learns no more from more audio than this.
_LEAST_USUAL_FIT = 0.3
_LEAST_SHARE_OF_LETTERS = 0.01  # Of a script that the voice is taken to read.


class _Aligned(NamedTuple):
    """The alignments of a corpus's recordings, end to end."""

    durations: np.ndarray  # [phones, STATES]
    log_pitch: np.ndarray  # [frames]
    fits: np.ndarray  # [recordings]


def aligned_dataset(
    dataset: Dataset, stored: Mapping[str, np.ndarray], learning: Learning
) -> tuple[Dataset, dict[str, np.ndarray]]:
    """Return the dataset without its misfits, and the tensors of the front end that aligned it.

    A `stored` front end that has learnt from this very corpus stays as it is, so a resume is exact.
    """
    training = cast(TextCorpus, dataset.training)
    front_end = FrontEnd.from_tensors(stored) if stored else None
    may_learn = learning != Learning.NOTHING
    if front_end is None or (may_learn and front_end.corpus != _digest(training)):
        speakers = dataset.speakers.cardinality if dataset.speakers else 1
        entry = _cache_entry(training, speakers, learning, *map(bytes, stored.values()))
        try:
            front_end = FrontEnd.from_tensors(read_arrays(entry))
        except (OSError, *SIGNS_OF_DAMAGE):
            tensors = _learnt(training, speakers, front_end, learning).as_tensors()
            _store(entry, tensors)
            front_end = FrontEnd.from_tensors(tensors)
    training = _aligned(training, front_end.aligner)
    usual_fit = _usual_fit(training)
    validation = None
    if dataset.validation is not None:
        held_out = _aligned(cast(TextCorpus, dataset.validation), front_end.aligner)
        validation = _without_misfits(held_out, usual_fit)
        if not validation.recordings:
            raise InputError(
                f"no held-out text fits its audio ({validation.skipped[-1]}). Correct the text, "
                "or remove the clip."
            )
    training = _without_misfits(training, usual_fit)
    return replace(dataset, training=training, validation=validation), front_end.as_tensors()


def _learnt(
    corpus: TextCorpus, speakers: int, start: FrontEnd | None, learning: Learning
) -> FrontEnd:
    language = corpus.params.language
    is_fixed = start is not None and learning == Learning.NEW_SPEAKERS
    same = start if start is not None and start.language == language else None
    with explained_if_slow("learning to align text and audio"):
        aligner = same.aligner if same and is_fixed else _new_aligner(corpus, same and same.aligner)
    # Storing must round nothing, or a resume would align otherwise.
    aligner = Aligner(aligner.phones, *(each.round(4) for each in aligner[1:]))
    aligned = _aligned(corpus, aligner)
    fitting = _without_misfits(aligned, _usual_fit(aligned)).recordings
    prosody = train_prosody(
        [aligned.deliveries[each.name] for each in fitting],
        [each.speaker for each in fitting],
        speakers,
        start and start.prosody,
    )
    if start is not None and is_fixed:
        known = start.prosody.speakers
        prosody = Prosody(start.prosody.weights, np.vstack([known, prosody.speakers[len(known) :]]))
    letters = count_scripts(" ".join(corpus.transcripts[each.name].text for each in fitting))
    least = _LEAST_SHARE_OF_LETTERS * sum(letters.values())
    scripts = {script for script, times in letters.items() if times >= least}
    scripts = scripts.union(same.scripts if same else ()) or {"Latin"}
    return FrontEnd(language, sorted(scripts), aligner, prosody, _digest(corpus))


def _new_aligner(corpus: TextCorpus, start: Aligner | None) -> Aligner:
    """Train on an even draw of the corpus, and on enough else for each phone to be heard."""
    every = max(round(corpus.samples / corpus.params.steps_in(_ALIGNER_SECONDS)), 1)
    heard: Counter[str] = Counter()
    names = []
    for index, recording in enumerate(corpus.recordings):
        phones = corpus.transcripts[recording.name].utterance.phones.tolist()
        if index % every == 0 or min(heard[phone] for phone in phones) < 10:
            names.append(recording.name)
            heard.update(phones)
    utterances = [corpus.transcripts[name].utterance for name in names]
    cepstra = [_cepstra(corpus, corpus.whole_mels(name)) for name in names]
    aligner, usual_fit = train_aligner(utterances, cepstra, start)
    if usual_fit is not None:
        _require_fit(usual_fit, corpus)
    return aligner


def _cepstra(corpus: TextCorpus, mels: np.ndarray) -> np.ndarray:
    return cepstra_of(corpus.params.mel_settings.natural_logarithms(mels))


def _aligned(corpus: TextCorpus, aligner: Aligner) -> TextCorpus:
    names = [each.name for each in corpus.recordings]
    entry = _cache_entry(corpus, aligner.phones, aligner.means.tobytes())
    try:
        found = _Aligned(**read_arrays(entry))
    except (OSError, *SIGNS_OF_DAMAGE):
        found = _align(corpus, names, aligner)
        _store(entry, found._asdict())
    transcripts = [corpus.transcripts[name] for name in names]
    durations = np.split(found.durations, np.cumsum([len(t.utterance.phones) for t in transcripts]))
    contours = np.split(found.log_pitch, np.cumsum([each.whole.length for each in transcripts]))
    deliveries = {}
    for name, transcript, own, contour in zip(names, transcripts, durations, contours):
        is_made = own.sum(axis=1) > 0
        deliveries[name] = Delivery(transcript.utterance.only(is_made), own[is_made], contour)
    return replace(corpus, deliveries=deliveries, fits=dict(zip(names, found.fits.tolist())))


def _align(corpus: TextCorpus, names: Sequence[str], aligner: Aligner) -> _Aligned:
    alignments, contours = [], []
    with explained_if_slow("aligning text and audio"):
        for name in progress_bar(iterable=names, desc="Aligning", unit="file", leave=False):
            mels = corpus.whole_mels(name)
            utterance = corpus.transcripts[name].utterance
            alignments.append(aligner.align(utterance, _cepstra(corpus, mels)))
            contours.append(pitch_contour(mels, corpus.params.mel_settings))
    durations, fits = zip(*alignments)
    return _Aligned(np.concatenate(durations), np.concatenate(contours), np.array(fits))


def _usual_fit(corpus: TextCorpus) -> float:
    usual_fit = usual(list(corpus.fits.values()))
    _require_fit(usual_fit, corpus)
    return usual_fit


def _require_fit(usual_fit: float, corpus: TextCorpus) -> None:
    if usual_fit < _LEAST_USUAL_FIT:
        raise InputError(
            f"most texts in {corpus.root} do not fit their audio. Check that each is that of its "
            f"own clip, and that --language {corpus.params.language} is theirs."
        )


def _without_misfits(corpus: TextCorpus, usual_fit: float) -> TextCorpus:
    return corpus.without(
        {
            name: f"its text does not fit its audio ({fit:.2f}, where {usual_fit:.2f} is usual)"
            for name, fit in corpus.fits.items()
            if is_misfit(corpus.transcripts[name].utterance, fit, usual_fit)
        }
    )


def _digest(corpus: TextCorpus) -> str:
    """Identify the audio, its phones and its speakers, under any names."""
    lines = [repr((corpus.params.language, corpus.params.mel_settings))]
    for recording in corpus.recordings:
        _, utterance, whole = corpus.transcripts[recording.name]
        place = f"{whole.digest.hex()} {whole.start} {whole.length} {recording.speaker}"
        sounds = hashlib.sha256(utterance.places.tobytes()).hexdigest()
        lines.append(f"{place} {sounds} {' '.join(utterance.phones.tolist())}")
    return digest_lines(lines)


def _cache_entry(corpus: TextCorpus, *inputs: object) -> Path:
    key = digest_lines(map(repr, (_CACHE_VERSION, _digest(corpus), *inputs)))
    return corpus.source.cache.folder / f"{key}-text"


def _store(entry: Path, arrays: Mapping[str, np.ndarray]) -> None:
    with suppress(OSError), replacing(entry) as file:  # It only saves time.
        np.savez(file, **arrays)  # type: ignore[arg-type]
