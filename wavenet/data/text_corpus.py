"""A corpus of recordings with transcripts, whose mel frames a model predicts from their phones."""

from __future__ import annotations

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Callable, Mapping, NamedTuple, Sequence, cast

import numpy as np

from wavenet.config.options import CorpusOptions
from wavenet.config.params import ModelParams
from wavenet.data.corpus import AddNoise, Chunk, Corpus, Recording
from wavenet.data.example import Example
from wavenet.data.identity import digest_lines
from wavenet.data.mel_corpus import MelCorpus
from wavenet.data.same_words import possible_texts
from wavenet.data.scan import count_below
from wavenet.data.transcripts import Transcripts
from wavenet.errors import InputError, count, listing, printable
from wavenet.features.frames import Track
from wavenet.features.pitch import harmonic_ripple
from wavenet.text.lexicon import Lexicon, read_lexicon
from wavenet.text.phones import PAUSE
from wavenet.text.utterance import Conditions, Delivery, Utterance, blurred_context

NO_TEXT = "it has no text"
_WORST_FITS_SHOWN = 5
_RARE = 5  # A phone that occurs less often than this is not learnt well.


class Transcript(NamedTuple):
    text: str
    utterance: Utterance
    whole: Recording  # Before any split by time.

    def digest(self) -> str:
        """Identify its phones, with their stress and their places."""
        places = hashlib.sha256(self.utterance.places.tobytes()).hexdigest()
        return f"{places} {' '.join(self.utterance.phones.tolist())}"


class Cut(NamedTuple):
    """Where a clip of a long recording comes from."""

    whole: Recording
    text: str
    sentence: int  # The first of its sentences, counted in the whole text.
    share_of_words: float


class Usage(NamedTuple):
    """How much of a long recording is used."""

    clips: int
    share_of_words: float
    share_of_audio: float


class Fit(NamedTuple):
    score: float  # That of its `Alignment`.
    loud_seconds: float


def _unaligned(name: str) -> Conditions:
    raise KeyError(name)


@dataclass(frozen=True)
class TextCorpus(MelCorpus):
    """Its examples can be read once `TextLoader` has aligned it."""

    found: Transcripts
    lexicon: Lexicon | None = None  # If one was given.
    # These are by a recording's name.
    cuts: Mapping[str, Cut] = field(default_factory=dict)
    transcripts: Mapping[str, Transcript] = field(default_factory=dict)
    deliveries: Mapping[str, Delivery] = field(default_factory=dict)
    fits: Mapping[str, Fit] = field(default_factory=dict)
    conditions: Callable[[str], Conditions] = field(default_factory=lambda: _unaligned)
    aligned_corpus: str = ""  # That of the front end whose aligner gave the deliveries.
    is_language_found: bool = False

    @classmethod
    def load(cls, root: Path, flag: str, options: CorpusOptions, params: ModelParams) -> Corpus:
        lexicon = read_lexicon(options.lexicon) if options.lexicon else None
        mels = cast(MelCorpus, MelCorpus.load(root, flag, options, params))
        found = Transcripts(mels.files, partial(possible_texts, mels))
        table = options.transcripts
        if table:
            found.add_given_table(table)
        if not table or (flag == "--validation_dir" and not found.texts):
            found.search(root)
        if not found.texts:
            raise InputError(
                f"{table or root} has no transcript of any recording in {root}, such as "
                f"{printable(mels.recordings[0].name)}. Put a .txt file beside each, or a "
                "metadata.csv with rows of name|text, or give such a table as --transcripts."
            )
        if options.listed_only:
            found.unrecorded.clear()
        passed_over = mels.passed_over - count_below(root, found.files)
        return cls(**{**vars(mels), "passed_over": passed_over}, found=found, lexicon=lexicon)

    def texts_of(self, recording: Recording) -> list[str]:
        """Return its one text, which may be empty, or several if tables disagree."""
        cut = self.cuts.get(recording.name)
        return [cut.text] if cut else self.found.texts.get(recording.path, [""])

    def whole_mels(self, name: str) -> np.ndarray:
        """Return the [frames, bands] that a transcript is aligned with."""
        whole = self.transcripts[name].whole
        return self.read(whole, 0, whole.length)

    def whole_audio(self, name: str) -> np.ndarray:
        """Return [time] of the levelled audio of those frames."""
        whole = self.transcripts[name].whole
        return self.audio(Chunk(whole, 0, whole.length))

    def usages(self) -> dict[str, Usage]:
        """Return the usage of each long recording, by its name. Held-out clips count as used."""
        skipped = {each.name for each in self.skipped}
        used: dict[Recording, list[str]] = {cut.whole: [] for cut in self.cuts.values()}
        for name in sorted(self.cuts.keys() - skipped):
            used[self.cuts[name].whole].append(name)
        return {
            whole.name: Usage(
                len(names),
                sum({self.cuts[n].sentence: self.cuts[n].share_of_words for n in names}.values()),
                min(sum(self.transcripts[name].whole.length for name in names) / whole.length, 1),
            )
            for whole, names in used.items()
        }

    def track(self, recording: Recording) -> Track:
        conditions = self.conditions(recording.name)
        start = self.transcripts[recording.name].whole.start

        def read(first: int, stop: int) -> np.ndarray:
            return conditions.of(np.maximum(np.arange(first, stop) - start, 0))

        return Track(self.params, start + len(conditions.phone), read)

    def ripple(self, chunk: Chunk) -> np.ndarray:
        recording, start, stop = chunk
        shift = recording.start - self.transcripts[recording.name].whole.start
        log_pitch = self.deliveries[recording.name].log_pitch[shift + start : shift + stop]
        return harmonic_ripple(log_pitch, self.params.mel_settings)

    def training_noise(self, input_noise: float) -> AddNoise:
        """Also blur each phone's context, which a model would otherwise learn by heart."""
        with_noise = super().training_noise(input_noise)

        def with_blurred_context(example: Example, seed: Sequence[int]) -> Example:
            random = np.random.default_rng([*seed, 1])
            frames = blurred_context(example.frames, random)
            return with_noise(example, seed)._replace(frames=frames)

        return with_blurred_context

    @property
    def files(self) -> list[str]:
        return super().files + self.found.files

    def named_speakers(self) -> list[str]:
        speakers = [self.found.speakers.get(each.path, "") for each in self.recordings]
        return speakers if any(speakers) else []

    def texts_digest(self) -> str:
        """An edit to any text changes the aligner, and so the examples of every recording."""
        own = (self.transcripts[each.name].digest() for each in self.recordings)
        return self.aligned_corpus and digest_lines([self.aligned_corpus, *own])

    def describe_sources(self) -> list[str]:
        how = ", found from the transcripts (--language chooses another)" * self.is_language_found
        lines = [f"Transcripts: {self.found.describe()}", f"Language: {self.params.language}{how}"]
        lines += [
            f"Cut {printable(name)} into {count(clips, 'clip')}, with {words:.0%} of its "
            f"text's words and {audio:.0%} of its audio."
            for name, (clips, words, audio) in self.usages().items()
        ]
        speakers = set(self.named_speakers()) - {""}
        if len(speakers) > 1 and len({each.speaker for each in self.recordings}) == 1:
            lines.append(
                f"The transcripts name {len(speakers):,} speakers, who are learnt as one voice. "
                "--gc_channels 16 gives each their own."
            )
        return lines

    def caveats(self) -> list[str]:
        untranscribed = sum(each.reason == NO_TEXT for each in self.skipped)
        lines = (
            [f"there is no text for {count(untranscribed, 'recording')}."] if untranscribed else []
        )
        if self.found.unrecorded:
            names = listing([printable(each) for each in self.found.unrecorded])
            lines.append(
                f"there is no recording for {count(len(self.found.unrecorded), 'text')}: {names}."
            )
        return lines

    def details(self) -> dict[str, object]:
        occurrences = Counter(
            phone
            for each in self.recordings
            for phone in self.transcripts[each.name].utterance.phones.tolist()
        )
        del occurrences[PAUSE]
        fits = sorted((round(self.fits[each.name].score, 3), each.name) for each in self.recordings)
        return {
            "layouts": list(dict.fromkeys(layout for layout, _ in self.found.sources)),
            "language": self.params.language,
            "phones": dict(occurrences.most_common()),
            "fits": {name: fit for fit, name in fits},
            "long_recordings": {name: own._asdict() for name, own in self.usages().items()},
            "texts_without_recording": self.found.unrecorded,
        }

    def describe_details(self) -> list[str]:
        details = self.details()
        phones, fits = (cast("dict[str, float]", details[key]) for key in ("phones", "fits"))
        median = np.median([*fits.values()])
        rare = [phone for phone, times in phones.items() if times < _RARE]
        return [
            f"{count(len(phones), 'phone')} (speech sounds) of {self.params.language}, counted:",
            "  " + ", ".join(f"{phone} {times:,}" for phone, times in phones.items()),
            f"Phones that are too rare to learn (under {_RARE} times): {' '.join(rare) or 'none'}",
            f"The texts that fit their audio worst (1 is perfect, and the median is {median:.2f}):",
            *(
                f"  {fit:.2f} {printable(name)}: {printable(self.transcripts[name].text)}"
                for name, fit in list(fits.items())[:_WORST_FITS_SHOWN]
            ),
        ]
