"""From recordings and their texts to examples: the language, phones, alignments and prosody.

The whole corpus is aligned and judged before it is labelled and split. So every command leaves out
the same clips, and no speaker or held-out set rests on a clip that is left out.
"""

from __future__ import annotations

import os
import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Sequence, cast

import numpy as np

from wavenet.config.params import ModelParams
from wavenet.data.alignment import aligned, corpus_digest, learn_aligner, without_misfits
from wavenet.data.corpus import Corpus, Recording
from wavenet.data.cutting import LONGEST_CLIP, with_long_recordings_cut
from wavenet.data.dataset import Dataset, Learning, Loader, Start
from wavenet.data.derived import cached_by_clip
from wavenet.data.identity import digest_lines
from wavenet.data.text_corpus import NO_TEXT, TextCorpus, Transcript
from wavenet.errors import InputError, printable
from wavenet.system.console import explained_if_slow
from wavenet.text import languages
from wavenet.text.aligner import Aligner
from wavenet.text.characters import count_scripts, plain_characters
from wavenet.text.espeak import espeak_release, family_of
from wavenet.text.first_rules import clauses_by_first_rules
from wavenet.text.front_end import FEATURES_VERSION, RULES_VERSION, FrontEnd
from wavenet.text.lexicon import respelt
from wavenet.text.prosody import Prosody, train_prosody
from wavenet.text.reading import Sentence, read_sentences
from wavenet.text.utterance import Clause, Utterance, fewest_frames, utterances

# Trimming cuts into a soft first or last sound, and leaves no pause to learn.
_MARGIN_SECONDS = 0.1
_LEAST_SHARE_OF_LETTERS = 0.01  # Of a script that the voice is taken to read.
_MOST_UNREADABLE = 0.2  # The share of clips at which the language itself is at fault.
# Notes of whoever transcribed a clip, which nobody says.
_NOTE = re.compile(
    r"^(?:TODO|TBD|FIXME|[xX]{3,}|#?N/A|n/a|nan|NULL|null)$|^(?:\[[^]]*\]|<[^>]*>)$"
    r"|(?i:[\[<(](?:noise|music|laugh\w*|cough\w*|breath\w*|sigh\w*|sil\w*|unk|inaudible)[]>)])"
)


class TextLoader(Loader):
    """A stored front end is kept for the corpus that it learnt from, so a resume is exact."""

    def __init__(self, params: ModelParams, start: Start) -> None:
        super().__init__(TextCorpus)
        self._start = start
        self._stored = stored = FrontEnd.from_tensors(start.front_end) if start.front_end else None
        self._language = params.language if start.has_language else None
        self._rules_version = RULES_VERSION
        self._mends_ipa, self._features_version = True, FEATURES_VERSION
        if stored and start.is_resumed:
            self._language, self._rules_version = stored.language, stored.rules_version
        if stored and (start.is_resumed or start.learning != Learning.ALL):
            self._mends_ipa, self._features_version = stored.mends_ipa, stored.features_version
        self._lexicon = stored.lexicon if stored else {}
        self._aligner: Aligner | None = None
        self._aligned_corpus = ""
        # Fail before the audio is decoded, if espeak-ng or the language is missing.
        utterances([], params.language)
        if self._language:
            self._require_learnable(self._language)

    def usable_part(self, corpus: Corpus) -> Corpus:
        corpus = self._with_language(cast(TextCorpus, corpus))
        if corpus.lexicon is not None:
            self._lexicon = corpus.lexicon
        if self._rules_version > 1:
            corpus = with_long_recordings_cut(corpus, self._sentences, self._mends_ipa)
        corpus = self._with_phones(corpus)
        if self._rules_version == 1:  # Such a run was split first. It is judged in `finish`.
            corpus.found.speakers.clear()
            return corpus
        return without_misfits(self._aligned(corpus))

    def finish(self, dataset: Dataset) -> Dataset:
        training, held_out = (cast(TextCorpus, c) for c in (dataset.training, dataset.validation))
        digest = corpus_digest(training)
        if self._rules_version == 1:
            judge = self._aligned(training)
            training = without_misfits(judge, by_first_rules=judge)
            held_out = held_out and without_misfits(self._aligned(held_out), by_first_rules=judge)
        front_end = self._stored
        if front_end is None or not self._keeps(front_end, digest):
            rows = dataset.speakers.cardinality if dataset.speakers else 1
            front_end = self._learnt(training, rows, digest)
        return replace(
            dataset,
            training=training,
            validation=held_out if held_out and held_out.recordings else None,
            front_end=front_end._replace(lexicon=self._lexicon).as_tensors(),
        )

    def _keeps(self, stored: FrontEnd, digest: str) -> bool:
        is_same = (stored.corpus, stored.aligned_corpus) == (digest, self._aligned_corpus)
        return is_same or self._start.learning == Learning.NOTHING

    def _with_language(self, corpus: TextCorpus) -> TextCorpus:
        texts = [each[0] for each in corpus.found.texts.values()]
        is_found = self._language is None
        if self._language is None:
            own = self._stored and self._stored.language
            self._language = languages.find_language(texts, own, corpus.found.describe())
            self._require_learnable(self._language)
        elif not self._start.is_resumed and self._aligner is None:
            languages.warn_if_unlikely(self._language, texts)
        params = replace(corpus.params, language=self._language)
        return replace(corpus, params=params, is_language_found=is_found)

    def _require_learnable(self, language: str) -> None:
        stored = self._stored
        if not self._start.is_resumed:
            languages.require_readable(language)
        if stored and self._start.learning == Learning.NEW_SPEAKERS and language != stored.language:
            raise InputError(
                f"--new_speakers_only keeps the model's voices as they are, in {stored.language}, "
                f"so it cannot learn {language}. Leave that flag out, or give --language "
                f"{stored.language}."
            )

    def _with_phones(self, corpus: TextCorpus) -> TextCorpus:
        params = corpus.params
        found = list(map(corpus.texts_of, corpus.recordings))
        texts = [" ".join(own[0].split()) for own in found]
        with explained_if_slow("turning text into phones"):
            spoken = self._utterances(corpus, texts)
            unreadable = self._unreadable_words(texts, params.language)
        transcripts, reasons = {}, {}
        clips = zip(corpus.recordings, found, texts, spoken, unreadable)
        for trimmed, own, text, utterance, word in clips:
            margin = 0 if trimmed.name in corpus.cuts else params.samples_in(_MARGIN_SECONDS)
            whole = _with_margins(trimmed, margin)
            reason = _why_unusable(whole, own, utterance, word, params)
            if reason:
                reasons[whole.name] = reason
            else:
                transcripts[whole.name] = Transcript(text, cast(Utterance, utterance), whole)
        corpus = corpus.without(reasons)
        if not transcripts:
            raise InputError(
                f"no recording in {corpus.root} can be used with its text ({corpus.skipped[-1]}). "
                f"Check the transcripts, and that --language {params.language} is theirs."
            )
        wholes = [each.whole for each in transcripts.values()]
        return replace(corpus, recordings=wholes, transcripts=transcripts)

    def _utterances(self, corpus: TextCorpus, texts: Sequence[str]) -> list[Utterance | None]:
        language = corpus.params.language
        text_of = dict(zip(corpus.recordings, texts))

        def pronounce(clips: list[Recording]) -> list[np.ndarray]:
            clauses = [self._clauses(text_of[clip]) for clip in clips]
            return list(map(_packed, utterances(clauses, language, self._mends_ipa)))

        rules = (self._rules_version, self._features_version, self._mends_ipa, self._lexicon)
        key = ("phones", language, *rules, _readers_digest())
        vectors = cached_by_clip(pronounce, corpus, key, [digest_lines([ascii(t)]) for t in texts])
        return list(map(_unpacked, vectors))

    def _clauses(self, text: str) -> list[Clause]:
        language = cast(str, self._language)
        if self._rules_version == 1:
            return list(clauses_by_first_rules(text, family_of(language)))
        return [clause for sentence in self._sentences(text) for clause in sentence.clauses]

    def _sentences(self, text: str) -> list[Sentence]:
        language = cast(str, self._language)
        text = _NOTE.sub(" ", text)
        return list(read_sentences(text, language, self._features_version, self._lexicon))

    def _unreadable_words(self, texts: Sequence[str], language: str) -> list[str]:
        if self._rules_version == 1:
            return [""] * len(texts)
        texts = [respelt(text, self._lexicon, language) for text in texts]
        words = languages.unreadable_words(texts, language)
        found = list(filter(None, words))
        if len(found) > _MOST_UNREADABLE * sum(map(bool, texts)):
            raise InputError(
                f"with --language {language}, espeak-ng gives wrong phones for words like "
                f'"{printable(found[0])}", which {len(found):,} transcripts have. '
                f"{languages.how_to_be_readable(language)}"
            )
        return words

    def _aligned(self, corpus: TextCorpus) -> TextCorpus:
        """The first corpus, which is for training, chooses the aligner."""
        stored, learning = self._stored, self._start.learning
        if self._aligner is None:
            digest = corpus_digest(corpus)
            same = stored if stored and stored.language == self._language else None
            if same and (
                learning != Learning.ALL or digest == (same.aligned_corpus or same.corpus)
            ):
                self._aligner, self._aligned_corpus = same.aligner, same.aligned_corpus
            else:
                self._aligner = learn_aligner(corpus, same and same.aligner)
                self._aligned_corpus = digest
            if self._rules_version > 1:
                self._aligned_corpus = self._aligned_corpus or digest
        corpus = aligned(corpus, self._aligner, self._features_version)
        return replace(corpus, aligned_corpus=self._aligned_corpus)

    def _learnt(self, corpus: TextCorpus, rows: int, digest: str) -> FrontEnd:
        stored, language = self._stored, corpus.params.language
        clips = corpus.recordings
        deliveries = [corpus.deliveries[each.name] for each in clips]
        start = stored and stored.prosody
        prosody = train_prosody(deliveries, [each.speaker for each in clips], rows, start)
        if start is not None and self._start.learning == Learning.NEW_SPEAKERS:
            new = prosody.speakers[len(start.speakers) :]
            prosody = Prosody(start.weights, np.vstack([start.speakers, new]))
        texts = " ".join(corpus.transcripts[each.name].text for each in clips)
        letters = count_scripts(plain_characters(texts))
        least = _LEAST_SHARE_OF_LETTERS * sum(letters.values())
        scripts = {script for script, times in letters.items() if times >= least}
        scripts.update(stored.scripts if stored and stored.language == language else ())
        return FrontEnd(
            language=language,
            scripts=sorted(scripts or {"Latin"}),
            aligner=cast(Aligner, self._aligner),
            prosody=prosody,
            corpus=digest,
            aligned_corpus=self._aligned_corpus,
            rules_version=self._rules_version,
            mends_ipa=self._mends_ipa,
            features_version=self._features_version,
            credits=stored.credits if stored else (),
        )


def _readers_digest() -> str:
    """Identify the programs that turn text into phones, so that an upgrade reads it all again."""
    num2words: Any = find_spec("num2words")  # Importing it would load all of its languages.
    sources = [__file__, num2words.origin, *sorted(Path(languages.__file__).parent.rglob("*.py"))]
    return digest_lines([espeak_release(), *(str(os.stat(path).st_mtime) for path in sources)])


def _packed(utterance: Utterance | None) -> np.ndarray:
    if utterance is None:
        return np.zeros(0, np.uint8)
    numbers = np.column_stack([utterance.is_optional, utterance.places]).astype(np.float32)
    return np.frombuffer("\t".join(utterance.phones).encode() + b"\n" + numbers.tobytes(), np.uint8)


def _unpacked(vector: np.ndarray) -> Utterance | None:
    if not len(vector):
        return None
    spelt, _, rest = vector.tobytes().partition(b"\n")
    phones = np.array(spelt.decode().split("\t"))
    numbers = np.frombuffer(rest, np.float32).reshape(len(phones), -1)
    return Utterance(phones, numbers[:, 1:], numbers[:, 0] > 0)


def _with_margins(recording: Recording, margin: int) -> Recording:
    start = max(recording.start - margin, 0)
    length = min(recording.start + recording.length + margin, recording.file_length) - start
    return recording._replace(start=start, length=length, trimmed=recording.file_length - length)


def _why_unusable(
    recording: Recording,
    texts: Sequence[str],
    utterance: Utterance | None,
    unreadable_word: str,
    params: ModelParams,
) -> str | None:
    if len(texts) > 1:
        return "the tables give it different texts. Keep one, or name a table with --transcripts"
    if unreadable_word:
        return f'espeak-ng cannot read "{printable(unreadable_word)}" in {params.language}'
    if utterance is None:
        return NO_TEXT
    if recording.length > params.samples_in(LONGEST_CLIP):
        return f"it goes on for over {LONGEST_CLIP} s with no pause between two sentences"
    if recording.length < fewest_frames(utterance):
        return "its text is too long for its audio"
    return None
