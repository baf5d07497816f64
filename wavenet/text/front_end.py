"""All that a voice has learnt of text outside its network. Each checkpoint and export holds it."""

from __future__ import annotations

import itertools
import json
from typing import Iterator, Mapping, NamedTuple, Sequence, cast

import numpy as np

from wavenet.config.architecture import FRONT_END
from wavenet.config.params import ModelParams
from wavenet.errors import InputError, NothingToSay, listing, printable
from wavenet.system.arrays import json_array
from wavenet.system.console import format_duration
from wavenet.text.aligner import Aligner
from wavenet.text.characters import (
    count_scripts,
    plain_characters,
    script_of,
    without_symbolic_letters,
)
from wavenet.text.lexicon import Lexicon, respelt
from wavenet.text.paragraphs import Pause
from wavenet.text.phones import nearest_phone
from wavenet.text.prosody import Habits, Prosody
from wavenet.text.reading import Sentence, read_sentences
from wavenet.text.sentences import split_clauses
from wavenet.text.timing import Word, state_middles, timed_words
from wavenet.text.utterance import Clause, Delivery, Utterance, utterances

MAX_CHARACTERS = 300_000
RULES_VERSION = 2  # Of how transcripts are read and left out. `first_rules.py` is version 1.
# Of the numbers that phones become, which the network and the prosody have learnt from: those of
# `phones.py`, `utterance.py` and `prosody.py`, and `harmonic_ripple`. A test pins them.
# Version 1 read the pitch from mels, and marked open questions as it did other questions.
FEATURES_VERSION = 2
_MOST_SAMPLES = 10**9  # Of the longest text. A WAV file holds that many in any format.
# The length of a long text's speech is estimated from excerpts.
_EXCERPTS = 50
_EXCERPT_CHARACTERS = 60
_NEVER_TOO_LONG = 10_000  # Characters.
_SENTENCES_AT_ONCE = 16  # Starting espeak-ng takes as long as pronouncing five sentences.
_DECIMALS = 5
FADING_FRAMES = 3  # After each sentence.


class Plan(NamedTuple):
    """How one sentence is to be said."""

    pause: int  # Frames, before it.
    delivery: Delivery
    written: str
    words: list[Word]  # If they were asked for.


class FrontEnd(NamedTuple):
    """From text to sentences of phones, with their durations and pitch."""

    language: str
    scripts: list[str]  # The writing systems of its transcripts.
    aligner: Aligner  # Its phones are those that the voice was trained on.
    prosody: Prosody
    corpus: str  # A digest of what the prosody last learnt from.
    aligned_corpus: str  # A digest of what the aligner learnt from, with the held-out clips.
    rules_version: int
    mends_ipa: bool  # See `pronounce`.
    features_version: int = FEATURES_VERSION
    lexicon: Lexicon = {}  # noqa: RUF012
    credits: Sequence[str] = ()  # The credit and licence of each corpus that it has learnt from.

    def as_tensors(self) -> dict[str, np.ndarray]:
        parts = {"aligner": self.aligner._asdict(), "prosody": self.prosody._asdict()}
        array = json_array(
            {**self._asdict(), **parts},
            default=lambda array: array.astype(np.float64).round(_DECIMALS).tolist(),
        )
        return {FRONT_END: array}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, np.ndarray]) -> FrontEnd:
        try:
            stored = cls(**json.loads(tensors[FRONT_END].tobytes()))
            phones, *gaussians = Aligner(**cast(dict, stored.aligner))
            prosody = Prosody(**cast(dict, stored.prosody))
            front_end = stored._replace(
                aligner=Aligner(phones, *(np.array(each, np.float64) for each in gaussians)),
                prosody=Prosody(*(np.array(each, np.float32) for each in prosody)),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                "the model has lost its phones and durations. Use another checkpoint or export."
            ) from error
        if front_end.features_version > FEATURES_VERSION:
            raise InputError(
                f"this voice has version {front_end.features_version} of the phones' features, but "
                f"this release knows up to version {FEATURES_VERSION}. Upgrade tf-wavenet."
            )
        return front_end

    def plan(
        self,
        text: str,
        shares: Mapping[int, float],
        speed: float,
        params: ModelParams,
        with_words: bool = False,
    ) -> Iterator[Plan]:
        """Check all of a text at once, and plan its sentences as they are asked for.

        `shares` gives each speaker's share of the voice, by their row.
        """
        self._require_sayable(text)
        habits = self.prosody.habits(shares)
        plans = self._plans(text, habits, speed, params, with_words)
        first = next(plans, None)
        if first is None:
            raise NothingToSay("the text has no words to say. Give a sentence.")
        if len(text) > _NEVER_TOO_LONG:
            starts = range(0, len(text), len(text) // _EXCERPTS)
            excerpts = " ".join(text[start : start + _EXCERPT_CHARACTERS] for start in starts)
            sampled = self._plans(" ".join(excerpts.split()), habits, speed, params, False)
            frames = sum(each.pause + len(each.delivery.log_pitch) for each in sampled)
            _require_room(frames * params.hop_length * len(text) / len(excerpts), params)
        return itertools.chain([first], plans)

    def _plans(
        self, text: str, habits: Habits, speed: float, params: ModelParams, with_words: bool
    ) -> Iterator[Plan]:
        pause, frames = Pause.SENTENCE, 0
        sentences = read_sentences(text, self.language, self.features_version, self.lexicon)
        for batch in _batches(sentences):
            spoken = self._utterances([each.clauses for each in batch])
            alone = self._words_alone(batch) if with_words else {}
            for sentence, utterance in zip(batch, spoken):
                pause = max(pause, sentence.pause)
                if utterance is None:
                    continue
                delivery = self.prosody.deliver(utterance, habits, speed)
                gap = params.samples_in(pause / speed) if frames else 0
                words = []
                if with_words:
                    own = [alone[each] for each in sentence.spoken]
                    middles = frames + gap + state_middles(utterance, delivery)
                    seconds = middles / params.samples_per_second
                    words = timed_words(sentence.written, own, utterance, seconds)
                yield Plan(gap, delivery, sentence.text, words)
                pause = Pause.SENTENCE
                frames += gap + len(delivery.log_pitch) + FADING_FRAMES

    def _words_alone(self, sentences: Sequence[Sentence]) -> dict[str, list[str]]:
        """Return the phones that each word has by itself, with a pause after them."""
        words = list({word for each in sentences for word in each.spoken})
        spoken = self._utterances([split_clauses(word.strip()) for word in words])
        return {word: own.phones[1:].tolist() if own else [] for word, own in zip(words, spoken)}

    def _utterances(self, texts: Sequence[Sequence[Clause]]) -> Iterator[Utterance | None]:
        """Yield them in the phones that this voice has learnt."""
        for each in utterances(texts, self.language, self.mends_ipa):
            if each is not None:
                phones = [nearest_phone(p, self.aligner.phones) for p in each.phones.tolist()]
                each = each._replace(phones=np.array(phones))
            yield each

    def _require_sayable(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise InputError(
                f"the text has {len(text):,} characters, over the limit of {MAX_CHARACTERS:,}. "
                "Split it, such as into chapters."
            )
        text = respelt(plain_characters(text), self.lexicon, self.language)
        for script in count_scripts(text):
            if script not in self.scripts:
                text = without_symbolic_letters(text)
                at = next(i for i, letter in enumerate(text) if script_of(letter) == script)
                line = text.count("\n", 0, at) + 1
                place = f"line {line} of the text" if "\n" in text.rstrip() else "the text"
                raise InputError(
                    f'{place} has "{printable(text[at : at + 20].split()[0])}", in '
                    f"{script} script, but this voice ({self.language}) reads only "
                    f"{listing(self.scripts)}. Spell it in that, or leave it out."
                )


def _require_room(samples: float, params: ModelParams) -> None:
    if samples > _MOST_SAMPLES:
        needed, limit = (format_duration(n / params.sample_rate) for n in (samples, _MOST_SAMPLES))
        raise InputError(
            f"saying the text would take about {needed}, over the limit of {limit}. Split it, "
            "such as into chapters."
        )


def _batches(sentences: Iterator[Sentence]) -> Iterator[Sequence[Sentence]]:
    """The first sentence goes alone, so that speech starts at once."""
    sizes = itertools.chain([1], itertools.repeat(_SENTENCES_AT_ONCE))
    return iter(lambda: list(itertools.islice(sentences, next(sizes))), [])
