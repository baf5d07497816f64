"""Tasks: the kinds of model. The parameter "target" stores which one a model is.

To add one, subclass `Task` in a file of its own, and name it here and in `config.params.TARGETS`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Mapping

from wavenet.config import checks
from wavenet.config.params import ModelParams
from wavenet.config.params_file import GivenParams
from wavenet.config.settings import PathLike
from wavenet.errors import InputError, naming_arguments
from wavenet.runs.stored_model import read_model
from wavenet.tasks.audio import AudioTask
from wavenet.tasks.frames import FrameTask
from wavenet.tasks.task import Task
from wavenet.tasks.tts import TextTask
from wavenet.tasks.voice import VoiceTask

if TYPE_CHECKING:
    from wavenet.generation.sampler import Sampler


TASKS: dict[str, type[Task]] = {
    "audio": AudioTask,
    "npy": FrameTask,
    "mel": VoiceTask,
    "tts": TextTask,
}


def task_for(params: ModelParams) -> Task:
    return TASKS[params.target](params)


def load(
    checkpoint: PathLike,
    params: GivenParams | None = None,
    precision: str = "float32",
    averaged: bool = True,
    vocoder: PathLike | None = None,
) -> Sampler:
    """Load a run directory, a checkpoint's prefix or file, or an exported or packaged model.

    `params` is a parameter file, a preset's name or a mapping. Only a classic checkpoint with
    no `wavenet_params.json` beside it needs one. `precision` is "float32" or "fast".
    With `averaged`, the moving average of the weights is used if the run kept one.
    A `vocoder` replaces the one inside a model that predicts mels.
    """
    checkpoint = checks.path(checkpoint, "checkpoint")
    if params is not None and not isinstance(params, Mapping):
        params = checks.path(params, "params")
    averaged = checks.boolean(averaged, "averaged")
    vocoder = checks.path.optional(vocoder, "vocoder")
    try:
        with naming_arguments(wavenet_params="params"):
            model = read_model(checkpoint, params, averaged)
    except OSError as error:
        raise InputError(f"cannot read {checkpoint}: {error.strerror}. Check the path.") from error
    return task_for(model.params).load_sampler(model, precision, vocoder)
