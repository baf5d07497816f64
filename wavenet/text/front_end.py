"""All that a voice has learnt of text outside its network. Each checkpoint and export holds it."""

from __future__ import annotations

import itertools
import json
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence, cast

import numpy as np

from wavenet.config.architecture import FRONT_END
from wavenet.errors import InputError, listing, printable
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
from wavenet.text.utterance import Utterance, utterances

MAX_CHARACTERS = 300_000
RULES_VERSION = 2  # Of how transcripts are read and left out. `first_rules.py` is version 1.
_SENTENCES_AT_ONCE = 16  # Starting espeak-ng takes as long as pronouncing five sentences.
_DECIMALS = 5


class FrontEnd(NamedTuple):
    """The defaults are for one that was stored without those fields."""

    language: str
    scripts: list[str]  # The writing systems of its transcripts.
    aligner: Aligner  # Its phones are those that the voice has heard.
    prosody: Prosody
    corpus: str  # A digest of what the prosody last learnt from.
    aligned_corpus: str = ""  # Likewise for the aligner, which also sees the held-out clips.
    rules_version: int = 1
    mends_ipa: bool = False  # See `pronounce`.

    def as_tensors(self) -> dict[str, np.ndarray]:
        parts = {"aligner": self.aligner._asdict(), "prosody": self.prosody._asdict()}
        text = json.dumps(
            {**self._asdict(), **parts},
            default=lambda array: array.astype(np.float64).round(_DECIMALS).tolist(),
        )
        return {FRONT_END: np.frombuffer(text.encode(), np.uint8)}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, np.ndarray]) -> FrontEnd:
        try:
            stored = cls(**json.loads(tensors[FRONT_END].tobytes()))
            phones, *gaussians = Aligner(**cast(dict, stored.aligner))
            prosody = Prosody(**cast(dict, stored.prosody))
            return stored._replace(
                aligner=Aligner(phones, *(np.array(each, np.float64) for each in gaussians)),
                prosody=Prosody(*(np.array(each, np.float32) for each in prosody)),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                "the model has lost its phones and durations. Use another checkpoint or export."
            ) from error

    def read(self, text: str) -> Iterator[tuple[Pause, Utterance]]:
        """Check all of a text at once, and yield each sentence with the pause before it."""
        self._require_sayable(text)
        said = self._pronounced(read_sentences(text, self.language))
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


def _batches(sentences: Iterator[Sentence]) -> Iterator[Sequence[Sentence]]:
    """The first sentence goes alone, so that speech starts at once."""
    sizes = itertools.chain([1], itertools.repeat(_SENTENCES_AT_ONCE))
    return iter(lambda: list(itertools.islice(sentences, next(sizes))), [])
