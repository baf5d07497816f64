"""Run in the peer's environment: replace each 16 kHz row of an `.npz` with SpeechT5's mels."""

from __future__ import annotations

import json
import sys

import numpy as np
from transformers import SpeechT5FeatureExtractor


def main() -> None:
    extractor = SpeechT5FeatureExtractor()
    mels = {
        name: extractor(audio_target=audio, sampling_rate=16_000)["input_values"][0]
        for name, audio in np.load(sys.argv[1]).items()
    }
    np.savez(sys.argv[1], **mels)
    print(json.dumps(list(mels)))


if __name__ == "__main__":
    main()
