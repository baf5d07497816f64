"""The corpus's side of each task: what its files are, and what an example holds."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

import numpy as np

from wavenet.config.params import ModelParams
from wavenet.data import frame_corpus as frame_examples
from wavenet.data.audio_corpus import Chunk, read_chunk
from wavenet.data.cache import DecodedCache
from wavenet.data.corpus import Corpus, load_corpus
from wavenet.data.example import Example, audio_example_shapes
from wavenet.data.frame_corpus import load_frame_corpus
from wavenet.data.label_file import chosen_files
from wavenet.data.options import CorpusOptions
from wavenet.data.scan import find_audio
from wavenet.data.statistics import code_entropy
from wavenet.errors import printable
from wavenet.system.console import explained_if_slow

AddNoise = Callable[[Example, Sequence[int]], Example]  # The second argument is a seed.


class ExampleKind(NamedTuple):
    """Pieces cut and pad the first axis of an example's fields alone, so the others are free."""

    load: Callable[[Path, str, CorpusOptions, ModelParams], Corpus]
    shapes: Callable[[ModelParams], Example]
    read: Callable[[Corpus, Chunk, int], Example]
    statistics: Callable[[Corpus], dict[str, np.ndarray]]  # That a new model stores.
    describe_difficulty: Callable[[Corpus, str], str]  # The loss of a model that knows no past.
    input_noise: Callable[[Corpus, float], AddNoise] | None = None


def _load_audio(root: Path, flag: str, options: CorpusOptions, params: ModelParams) -> Corpus:
    cache = DecodedCache(options.cache_path, params.sample_rate)
    with explained_if_slow(f"reading the audio in {printable(str(root))}"):
        found = chosen_files(find_audio(root, flag), root, flag, options)
        levels = (options.silence_threshold, options.normalize_peak, options.remove_offset)
        corpus = load_corpus(root, cache, *levels, found)
    return replace(corpus, params=params)


def _describe_code_entropy(corpus: Corpus, name: str) -> str:
    entropy = code_entropy(corpus, corpus.params.quantization_channels)
    return f"Entropy of the {name} codes: {entropy:.3f} nats"


AUDIO_EXAMPLES = ExampleKind(
    load=_load_audio,
    shapes=audio_example_shapes,
    read=read_chunk,
    statistics=lambda _corpus: {},
    describe_difficulty=_describe_code_entropy,
)
FRAME_EXAMPLES = ExampleKind(
    load=load_frame_corpus,
    shapes=frame_examples.frame_example_shapes,
    read=frame_examples.read_frame_chunk,
    statistics=frame_examples.target_statistics,
    describe_difficulty=frame_examples.describe_difficulty,
    input_noise=frame_examples.input_noise,
)


def examples_of(params: ModelParams) -> ExampleKind:
    return {"audio": AUDIO_EXAMPLES, "npy": FRAME_EXAMPLES}[params.target]
