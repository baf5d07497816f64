"""The graph that Piper runs: a voice's own stages, traced from phoneme ids to audio."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import ModelProto

from wavenet.generation.arguments import Stream
from wavenet.generation.piper.functions import TracedRandom
from wavenet.generation.piper.phonemes import END, PAD, START, SYMBOLS, utterance_of
from wavenet.generation.piper.tracing import Traced, as_model
from wavenet.generation.voice.loudness import at_usual_loudness
from wavenet.generation.voice.vocoders import PulseVocoder
from wavenet.generation.voice.voice import Voice
from wavenet.system.arrays import look_up
from wavenet.text.front_end import FADING_FRAMES
from wavenet.text.paragraphs import Pause
from wavenet.text.prosody import Habits

_LENGTH_SCALES = (0.1, 10.0)
_EXAMPLE = f"{START}{PAD}{PAD.join('mˈɑmə, nˈo?')}{PAD}{END}"


def stages(
    voice: Voice, speakers: np.ndarray | None, ids: Any, length_scale: Any, row: Any, random: Any
) -> dict[str, Any]:
    """Say one sentence, and return what each stage makes of it. The arrays may be traced.

    `speakers` is the model's table, and `row` the speaker's. `frames` are those of each id.
    """
    front_end, model, vocoder = voice
    assert front_end is not None and isinstance(vocoder, PulseVocoder)
    params = model.params
    decoded = utterance_of(ids, front_end)
    table = front_end.prosody.speakers.astype(np.float64)
    habits = Habits(*(look_up(row, column) for column in table.T))
    speed = 1 / np.clip(length_scale, *_LENGTH_SCALES).astype(np.float64)
    delivery = front_end.prosody.deliver(decoded.utterance, habits, speed)

    bands = params.target_channels
    noise = random.standard_normal(delivery.log_pitch.shape[0] * bands, np.float32)
    stream = Stream(vector=None if speakers is None else look_up(row, speakers))
    sentence = model.speak(delivery, params.temperature * noise.reshape(-1, bands), stream)
    # Piper puts nothing between sentences, so each brings the pause that follows it.
    gap = np.rint(Pause.SENTENCE.value / speed * params.samples_per_second).astype(np.int64)
    parts = (sentence, model.pause(sentence, gap))
    audio = [vocoder.whole(each, vocoder.params.refine, random) for each in parts]

    # A phone's frames go to its first id, and the fade and the gap go to the last id.
    last = np.maximum(ids.shape[0] - 1, 0) + np.zeros(1, int)
    sources = np.minimum(decoded.sources[~decoded.utterance.is_optional], last)
    lengths = np.concatenate([delivery.durations.sum(axis=1), (FADING_FRAMES + gap)[None]])
    return {
        "places": decoded.utterance.places,
        "durations": delivery.durations,
        "log_pitch": delivery.log_pitch,
        "mels": sentence.frames,
        # Piper would amplify the faintest noise to full scale.
        "audio": at_usual_loudness(np.concatenate(audio)) * decoded.has_phones,
        "frames": np.bincount(np.concatenate([sources, last]), lengths, last[0] + 1),
    }


def piper_graph(voice: Voice, speakers: np.ndarray | None) -> ModelProto:
    """Piper gives all of these inputs, in this order, and `sid` only if there is a choice."""
    ids = Traced([[SYMBOLS.index(each) for each in _EXAMPLE]])
    scales = Traced(np.ones(3, np.float32))  # Of the noise, the length, and the durations' noise.
    inputs: dict[str, Any] = {
        "input": (ids, [1, "ids"]),
        "input_lengths": (Traced([len(_EXAMPLE)]), [1]),
        "scales": (scales, [3]),
    }
    row: Any = np.int64(0)
    if speakers is not None and len(speakers) > 1:
        inputs["sid"] = (Traced([0]), [1])
        row = inputs["sid"][0][0]
    made = stages(voice, speakers, ids.ravel(), scales[1], row, TracedRandom())
    outputs: dict[str, Any] = {
        "output": (made["audio"].reshape(1, 1, 1, -1), [1, 1, 1, "time"]),
        "frames": (made["frames"].reshape(1, 1, -1), [1, 1, "ids"]),
    }
    return as_model(inputs, outputs)
