"""A corpus of recordings with transcripts, whose mel frames a model predicts from their phones."""

from __future__ import annotations

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence, cast

import numpy as np

from wavenet.config.options import CorpusOptions
from wavenet.config.params import ModelParams
from wavenet.data.corpus import AddNoise, Chunk, Corpus, Recording
from wavenet.data.example import Example
from wavenet.data.mel_corpus import MelCorpus
from wavenet.data.scan import count_below
from wavenet.data.transcripts import find_transcripts
from wavenet.errors import InputError, count, listing, printable
from wavenet.features.frames import Track
from wavenet.features.pitch import harmonic_ripple
from wavenet.system.console import explained_if_slow
from wavenet.system.machine import usable_cores
from wavenet.text.phones import PAUSE
from wavenet.text.sentences import sentences
from wavenet.text.utterance import Delivery, Utterance, blurred_context, fewest_frames, utterances

_LONGEST_CLIP = 60  # Seconds. Aligning takes memory in its square.
# Trimming cuts into a soft first or last sound, and leaves no pause to learn.
_MARGIN_SECONDS = 0.1
_TEXTS_AT_ONCE = 200
_WORST_FITS_SHOWN = 5
_RARE = 5  # A phone that is heard less often than this is not learnt well.
_NO_TEXT = "it has no text"


class Transcript(NamedTuple):
    text: str
    utterance: Utterance
    whole: Recording  # Before any split by time.


@dataclass(frozen=True)
class TextCorpus(MelCorpus):
    """Its examples can be read once it is aligned. A target ends with its harmonics' ripple."""

    transcripts: Mapping[str, Transcript]  # By a recording's name, as are the two from alignment.
    unrecorded: list[str]
    text_files: list[str]
    deliveries: Mapping[str, Delivery] = field(default_factory=dict)
    fits: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def load(cls, root: Path, flag: str, options: CorpusOptions, params: ModelParams) -> Corpus:
        utterances([], params.language)  # Without espeak-ng, fail before the audio is decoded.
        mels = cast(MelCorpus, MelCorpus.load(root, flag, options, params))
        table = options.transcripts
        found = find_transcripts(root, mels.files, table)
        if table and flag == "--validation_dir" and not found.texts:
            found = find_transcripts(root, mels.files, None)
        if not found.texts:
            raise InputError(
                f"{table or root} has no transcript of any recording in {root}, such as "
                f"{printable(mels.recordings[0].name)}. Put a .txt file beside each, or a "
                "metadata.csv with rows of name|text, or give such a table as --transcripts."
            )
        texts = [found.texts.get(each.path, []) for each in mels.recordings]
        spoken = _pronounced([own[0] if own else "" for own in texts], params.language)
        transcripts, reasons = {}, {}
        for trimmed, own, utterance in zip(mels.recordings, texts, spoken):
            whole = _with_margins(trimmed, params.steps_in(_MARGIN_SECONDS))
            reason = _why_unusable(whole, own, utterance, params)
            if reason:
                reasons[whole.name] = reason
            else:
                transcripts[whole.name] = Transcript(own[0], cast(Utterance, utterance), whole)
        corpus = cls(
            **{**vars(mels), "passed_over": mels.passed_over - count_below(root, found.files)},
            transcripts=transcripts,
            unrecorded=[] if options.listed_only else found.unrecorded,
            text_files=found.files,
        ).without(reasons)
        if not transcripts:
            raise InputError(
                f"no recording in {root} can be used with its text ({corpus.skipped[-1]}). Check "
                f"the transcripts, and that --language {params.language} is theirs."
            )
        return replace(corpus, recordings=[each.whole for each in transcripts.values()])

    def whole_mels(self, name: str) -> np.ndarray:
        """Return the [frames, bands] that a transcript is aligned with."""
        whole = self.transcripts[name].whole
        return self.read(whole, 0, whole.length)

    def track(self, recording: Recording) -> Track:
        delivery = self.deliveries[recording.name]
        start = self.transcripts[recording.name].whole.start

        def read(first: int, stop: int) -> np.ndarray:
            return delivery.conditions(np.maximum(np.arange(first, stop) - start, 0))

        return Track(self.params, start + len(delivery.log_pitch), read)

    def inputs_and_targets(self, chunk: Chunk, context: int) -> tuple[np.ndarray, np.ndarray]:
        inputs, targets = super().inputs_and_targets(chunk, context)
        name = chunk.recording.name
        first = chunk.recording.start + chunk.start - self.transcripts[name].whole.start
        log_pitch = self.deliveries[name].log_pitch[first : first + len(targets)]
        return inputs, np.hstack([targets, harmonic_ripple(log_pitch, self.params.mel_settings)])

    def training_noise(self, input_noise: float) -> AddNoise:
        """Also blur each phone's context, which a model would otherwise learn by heart."""
        with_noise = super().training_noise(input_noise)

        def with_blurred_context(example: Example, seed: Sequence[int]) -> Example:
            random = np.random.default_rng([*seed, 1])
            frames = blurred_context(example.frames, random)
            return with_noise(example, seed)._replace(frames=frames)

        return with_blurred_context

    @property
    def example_shapes(self) -> Example:
        shapes = super().example_shapes
        return shapes._replace(targets=[None, shapes.targets[1] + self.params.target_channels])

    @property
    def files(self) -> list[str]:
        return super().files + self.text_files

    def caveats(self) -> list[str]:
        untranscribed = sum(each.reason == _NO_TEXT for each in self.skipped)
        lines = (
            [f"there is no text for {count(untranscribed, 'recording')}."] if untranscribed else []
        )
        if self.unrecorded:
            names = listing([printable(each) for each in self.unrecorded])
            lines.append(
                f"there is no recording for {count(len(self.unrecorded), 'text')}: {names}."
            )
        return lines

    def details(self) -> dict[str, object]:
        heard = Counter(
            phone
            for each in self.recordings
            for phone in self.transcripts[each.name].utterance.phones.tolist()
        )
        del heard[PAUSE]
        fits = sorted((round(self.fits[each.name], 3), each.name) for each in self.recordings)
        return {
            "language": self.params.language,
            "phones": dict(heard.most_common()),
            "fits": {name: fit for fit, name in fits},
            "texts_without_recording": self.unrecorded,
        }

    def describe_details(self) -> list[str]:
        details = self.details()
        phones, fits = (cast("dict[str, float]", details[key]) for key in ("phones", "fits"))
        rare = [phone for phone, times in phones.items() if times < _RARE]
        return [
            f"{count(len(phones), 'phone')} of {self.params.language}, with their counts:",
            "  " + ", ".join(f"{phone} {times:,}" for phone, times in phones.items()),
            f"Heard under {_RARE} times: {' '.join(rare) or 'none'}",
            f"The texts that fit their audio worst (median {np.median([*fits.values()]):.2f}):",
            *(
                f"  {fit:.2f} {printable(name)}: {printable(self.transcripts[name].text)}"
                for name, fit in list(fits.items())[:_WORST_FITS_SHOWN]
            ),
            *(f"no recording for the text of {printable(name)}" for name in self.unrecorded),
        ]


def _pronounced(texts: Sequence[str], language: str) -> list[Utterance | None]:
    def pronounce(first: int) -> list[Utterance | None]:
        batch = (sentences(text, language) for text in texts[first : first + _TEXTS_AT_ONCE])
        return utterances(
            [[clause for each in text for clause in each] for text in batch], language
        )

    with explained_if_slow("turning text into phones"), ThreadPoolExecutor(usable_cores()) as pool:
        batches = pool.map(pronounce, range(0, len(texts), _TEXTS_AT_ONCE))
        return [utterance for batch in batches for utterance in batch]


def _with_margins(recording: Recording, margin: int) -> Recording:
    start = max(recording.start - margin, 0)
    length = min(recording.start + recording.length + margin, recording.file_length) - start
    return recording._replace(start=start, length=length, trimmed=recording.file_length - length)


def _why_unusable(
    recording: Recording, texts: Sequence[str], utterance: Utterance | None, params: ModelParams
) -> str | None:
    if len(texts) > 1:
        return "the tables give it different texts. Keep one, or name a table with --transcripts"
    if utterance is None:
        return _NO_TEXT
    if recording.length > params.steps_in(_LONGEST_CLIP):
        return f"it is over {_LONGEST_CLIP} s long. Cut it, and its text, into sentences"
    if recording.length < fewest_frames(utterance):
        return "its text is too long for its audio"
    return None
