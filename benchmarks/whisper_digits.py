"""Run in the peer's environment: print the digit that Whisper hears in each row of an `.npz`."""

from __future__ import annotations

import json
import sys

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor, logging

MODEL = "openai/whisper-base"
WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
PROMPT = ("<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>")


def main() -> None:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    processor = WhisperProcessor.from_pretrained(MODEL)
    model = WhisperForConditionalGeneration.from_pretrained(MODEL).eval()
    tokenizer = processor.tokenizer
    prompt = torch.tensor([tokenizer.convert_tokens_to_ids(list(PROMPT))])
    # [digits, spellings]. Each spelling is one token.
    tokens = torch.tensor(
        [
            [tokenizer.encode(f" {each}", add_special_tokens=False) for each in (w, w.title(), i)]
            for i, w in enumerate(WORDS)
        ]
    ).squeeze(2)
    heard = {}
    with torch.no_grad():
        for name, audio in np.load(sys.argv[1]).items():
            features = processor(audio, sampling_rate=16_000, return_tensors="pt").input_features
            logits = model(features, decoder_input_ids=prompt).logits[0, -1]
            heard[name] = int(logits[tokens].logsumexp(1).argmax())
    print(json.dumps(heard))


if __name__ == "__main__":
    main()
