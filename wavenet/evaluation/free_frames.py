"""How far free generation is from the real frames, for a model that predicts frames."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from wavenet.config.architecture import CONSTANT, TARGET_LOG_DEVIATION, TARGET_MEAN
from wavenet.data.audio_corpus import conditions_of
from wavenet.data.corpus import Corpus
from wavenet.evaluation.options import EvaluateOptions
from wavenet.evaluation.scores import Clip, FileScore, FrameErrors
from wavenet.generation.sampler import Sampler
from wavenet.runs.stored_model import StoredModel
from wavenet.system.console import progress_bar
from wavenet.training.pictures import FRAMES_SHOWN

_FILES_SHOWN = 8


def compare_free_frames(
    model: StoredModel,
    sampler: Sampler,
    corpus: Corpus,
    files: Sequence[FileScore],
    options: EvaluateOptions,
) -> tuple[list[FileScore], list[Clip]]:
    """The files with their errors, and the first few for the report."""
    weights = model.weights
    varies = weights[TARGET_LOG_DEVIATION] > CONSTANT
    deviation = np.exp(weights[TARGET_LOG_DEVIATION][varies])

    def summed_squares(differences: np.ndarray) -> float:
        return float(((differences[:, varies].astype(np.float64) / deviation) ** 2).mean(1).sum())

    most_frames = max(round(min(options.seconds * corpus.params.steps_a_second, 2**62)), 1)
    compared = []
    clips = []
    recordings = progress_bar(iterable=corpus.recordings, desc="Generating", leave=False)
    for index, (recording, file) in enumerate(zip(recordings, files)):
        real = corpus.read(recording, 0, min(recording.length, most_frames))
        generated = sampler.generate(
            len(real),
            speaker=recording.speaker if model.speakers else None,
            condition=conditions_of(corpus, recording, len(real)),
            temperature=options.temperature,
            seed=options.seed + index,
        )
        errors = FrameErrors(
            frames=len(real),
            of_generation=summed_squares(generated - real),
            of_the_mean=summed_squares(weights[TARGET_MEAN] - real),
        )
        compared.append(file._replace(errors=errors))
        if index < _FILES_SHOWN:
            clips.append(Clip(file.name, generated[:FRAMES_SHOWN], real[:FRAMES_SHOWN]))
    return compared, clips
