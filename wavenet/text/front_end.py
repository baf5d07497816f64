"""All that a voice has learnt of text outside its network. Each checkpoint and export holds it."""

from __future__ import annotations

import itertools
import json
from typing import Iterator, Mapping, NamedTuple, cast

import numpy as np

from wavenet.config.architecture import FRONT_END
from wavenet.errors import InputError, listing, printable
from wavenet.text.aligner import Aligner
from wavenet.text.phones import nearest_phone
from wavenet.text.prosody import Prosody
from wavenet.text.sentences import count_scripts, script_of, sentences
from wavenet.text.utterance import Utterance, utterances

MAX_CHARACTERS = 300_000  # Their audio fits a WAV file at any speed.
_DECIMALS = 5


class FrontEnd(NamedTuple):
    language: str
    scripts: list[str]  # The writing systems of its transcripts.
    aligner: Aligner  # Its phones are those that the voice has heard.
    prosody: Prosody
    corpus: str  # A digest of what it last learnt from.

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

    def read(self, text: str) -> Iterator[Utterance]:
        """Check all of a text at once, and yield its sentences in phones that the voice has."""
        self._require_sayable(text)
        spoken = (utterances([each], self.language)[0] for each in sentences(text, self.language))
        said = (self._in_own_phones(each) for each in spoken if each is not None)
        first = next(said, None)
        if first is None:
            raise InputError("the text has no words to say. Give a sentence.")
        return itertools.chain([first], said)

    def _in_own_phones(self, utterance: Utterance) -> Utterance:
        phones = [nearest_phone(each, self.aligner.phones) for each in utterance.phones.tolist()]
        return utterance._replace(phones=np.array(phones))

    def _require_sayable(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise InputError(
                f"the text has {len(text):,} characters, over the limit of {MAX_CHARACTERS:,}. "
                "Split it, such as into chapters."
            )
        for script in count_scripts(text):
            if script not in self.scripts:
                at = next(i for i, letter in enumerate(text) if script_of(letter) == script)
                line = text.count("\n", 0, at) + 1
                raise InputError(
                    f'line {line} of the text has "{printable(text[at : at + 20].split()[0])}", in '
                    f"{script} script, but this voice ({self.language}) reads only "
                    f"{listing(self.scripts)}. Spell it in that, or leave it out."
                )
