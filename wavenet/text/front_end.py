"""All that a voice has learnt of text outside its network. Each checkpoint and export holds it."""

from __future__ import annotations

import itertools
import json
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence, cast

import numpy as np

from wavenet.config.architecture import FRONT_END
from wavenet.config.params import ModelParams
from wavenet.errors import InputError, listing, printable
from wavenet.system.arrays import json_array
from wavenet.system.console import format_duration
from wavenet.text.aligner import Aligner
from wavenet.text.characters import (
    count_scripts,
    plain_characters,
    script_of,
    without_symbolic_letters,
)
from wavenet.text.paragraphs import Pause
from wavenet.text.phones import nearest_phone
from wavenet.text.prosody import Prosody
from wavenet.text.reading import Sentence, read_sentences
from wavenet.text.utterance import Delivery, Utterance, utterances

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
        self, text: str, shares: Mapping[int, float], speed: float, params: ModelParams
    ) -> Iterator[tuple[int, Delivery]]:
        """Check all of a text at once, and yield each sentence after its frames of pause.

        `shares` gives each speaker's share of the voice, by their row.
        """

        def planned(text: str) -> Iterator[tuple[int, Delivery]]:
            return (
                (params.samples_in(pause / speed), self.prosody.deliver(utterance, shares, speed))
                for pause, utterance in self.read(text)
            )

        sentences = planned(text)
        if len(text) > _NEVER_TOO_LONG:
            starts = range(0, len(text), len(text) // _EXCERPTS)
            excerpts = " ".join(text[start : start + _EXCERPT_CHARACTERS] for start in starts)
            # The last word is there in case the excerpts have none.
            sampled = planned(" ".join([*excerpts.split(), "0"]))
            frames = sum(pause + len(delivery.log_pitch) for pause, delivery in sampled)
            _require_room(frames * params.hop_length * len(text) / len(excerpts), params)
        return sentences

    def read(self, text: str) -> Iterator[tuple[Pause, Utterance]]:
        """Check all of a text at once, and yield each sentence with the pause before it."""
        self._require_sayable(text)
        said = self._pronounced(read_sentences(text, self.language, self.features_version))
        first = next(said, None)
        if first is None:
            raise InputError("the text has no words to say. Give a sentence.")
        return itertools.chain([first], said)

    def _pronounced(self, sentences: Iterable[Sentence]) -> Iterator[tuple[Pause, Utterance]]:
        pause = Pause.SENTENCE
        for batch in _batches(iter(sentences)):
            spoken = utterances([each.clauses for each in batch], self.language, self.mends_ipa)
            for sentence, utterance in zip(batch, spoken):
                pause = max(pause, sentence.pause)
                if utterance is not None:
                    yield pause, self._in_own_phones(utterance)
                    pause = Pause.SENTENCE

    def _in_own_phones(self, utterance: Utterance) -> Utterance:
        phones = [nearest_phone(each, self.aligner.phones) for each in utterance.phones.tolist()]
        return utterance._replace(phones=np.array(phones))

    def _require_sayable(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise InputError(
                f"the text has {len(text):,} characters, over the limit of {MAX_CHARACTERS:,}. "
                "Split it, such as into chapters."
            )
        text = plain_characters(text)
        for script in count_scripts(text):
            if script not in self.scripts:
                text = without_symbolic_letters(text)
                at = next(i for i, letter in enumerate(text) if script_of(letter) == script)
                line = text.count("\n", 0, at) + 1
                raise InputError(
                    f'line {line} of the text has "{printable(text[at : at + 20].split()[0])}", in '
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
