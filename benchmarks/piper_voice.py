"""Run in the peer's environment: save Piper's audio of each text in a JSON list; print its rate."""

from __future__ import annotations

import json
import sys

import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def main() -> None:
    model, config = (hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json"))
    voice = PiperVoice.load(model, config)
    clips = [
        np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
        for text in json.loads(sys.argv[1])
    ]
    np.savez(sys.argv[2], *clips)
    print(voice.config.sample_rate)


if __name__ == "__main__":
    main()
