"""Run in the peer's environment: print whisper-base's transcript of each row of an `.npz`."""

from __future__ import annotations

import json
import sys

import numpy as np
from transformers import WhisperForConditionalGeneration, WhisperProcessor, logging

MODEL = "openai/whisper-base"


def main() -> None:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    processor = WhisperProcessor.from_pretrained(MODEL)
    model = WhisperForConditionalGeneration.from_pretrained(MODEL)
    texts = {}
    for name, audio in np.load(sys.argv[1]).items():
        features = processor(audio, sampling_rate=16_000, return_tensors="pt").input_features
        tokens = model.generate(features, language="en", task="transcribe", max_new_tokens=100)
        texts[name] = processor.batch_decode(tokens, skip_special_tokens=True)[0]
    with open(sys.argv[2]) as file:
        truths = json.load(file)
    words = processor.tokenizer.normalize
    print(json.dumps([{k: words(v).split() for k, v in each.items()} for each in (truths, texts)]))


if __name__ == "__main__":
    main()
