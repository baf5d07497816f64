"""Tasks: the kinds of model. The parameter "target" stores which one a model is.

To add one, subclass `Task` in a file of its own, and name it here and in `config.heads.TARGETS`.
"""

from __future__ import annotations

from wavenet.config.params import ModelParams
from wavenet.tasks.frames import FrameTask
from wavenet.tasks.task import Task
from wavenet.tasks.tts import TextTask
from wavenet.tasks.voice import VoiceTask
from wavenet.tasks.waveform import WaveformTask

TASKS: dict[str, type[Task]] = {
    "audio": WaveformTask,
    "npy": FrameTask,
    "mel": VoiceTask,
    "tts": TextTask,
}


def task_for(params: ModelParams) -> Task:
    return TASKS[params.target](params)
