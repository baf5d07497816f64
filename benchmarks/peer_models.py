"""Other people's models, in the peer's environment: peer_models.py FUNCTION ARGUMENT...

Each function's result is printed as JSON. Clips come as the 16 kHz rows of an `.npz` file.
"""

from __future__ import annotations

import json
import sys
from contextlib import redirect_stdout
from types import ModuleType
from typing import Any

import numpy as np

PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
WHISPER = "openai/whisper-base"
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
PROMPT = ("<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>")


def distill_mos(clips: str) -> dict[str, float]:
    import torch

    sys.modules["torchaudio"] = ModuleType("torchaudio")  # Only its command line uses that.
    import distillmos

    model = distillmos.ConvTransformerSQAModel().eval()
    with torch.no_grad():
        rows = np.load(clips).items()
        return {name: model(torch.tensor(audio[None]).float()).item() for name, audio in rows}


def speaker_vectors(clips: str) -> dict[str, list[float]]:
    """Return Resemblyzer's unit vector of each clip."""
    from resemblyzer import VoiceEncoder, preprocess_wav

    encoder = VoiceEncoder("cpu", verbose=False)
    rows = np.load(clips).items()
    return {name: encoder.embed_utterance(preprocess_wav(audio)).tolist() for name, audio in rows}


def piper_voice(texts: str, clips: str) -> int:
    """Save Piper's audio of each text in a JSON list, and return its sample rate."""
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    files = (hf_hub_download("rhasspy/piper-voices", PIPER_VOICE + end) for end in ("", ".json"))
    voice = PiperVoice.load(*files)
    said = [[each.audio_float_array for each in voice.synthesize(t)] for t in json.loads(texts)]
    np.savez(clips, *map(np.concatenate, said))
    return voice.config.sample_rate


def speecht5_mels(clips: str) -> list[str]:
    """Replace each clip with SpeechT5's mels of it, and return their names."""
    from transformers import SpeechT5FeatureExtractor

    extractor = SpeechT5FeatureExtractor()
    mels = {
        name: extractor(audio_target=audio, sampling_rate=16_000)["input_values"][0]
        for name, audio in np.load(clips).items()
    }
    np.savez(clips, **mels)
    return list(mels)


def _whisper(clips: str) -> tuple[Any, Any, Any]:
    """Return Whisper, its tokenizer, and each clip's name with its features."""
    from transformers import WhisperForConditionalGeneration, WhisperProcessor, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    processor = WhisperProcessor.from_pretrained(WHISPER)
    model = WhisperForConditionalGeneration.from_pretrained(WHISPER).eval().requires_grad_(False)
    features = (
        (name, processor(audio, sampling_rate=16_000, return_tensors="pt").input_features)
        for name, audio in np.load(clips).items()
    )
    return model, processor.tokenizer, features


def whisper(clips: str, truths: str) -> list[dict[str, list[str]]]:
    """Return the words of the texts in the JSON file `truths`, and those that Whisper finds."""
    model, tokenizer, features = _whisper(clips)
    texts = {}
    for name, own in features:
        tokens = model.generate(own, language="en", task="transcribe", max_new_tokens=100)
        texts[name] = tokenizer.batch_decode(tokens, skip_special_tokens=True)[0]
    with open(truths) as file:
        both = (json.load(file), texts)
    return [{name: tokenizer.normalize(text).split() for name, text in e.items()} for e in both]


def whisper_digits(clips: str) -> dict[str, int]:
    """Return the digit that Whisper finds likeliest in each clip."""
    import torch

    model, tokenizer, features = _whisper(clips)
    prompt = torch.tensor([tokenizer.convert_tokens_to_ids(list(PROMPT))])
    # [digits, spellings]. Each spelling is one token.
    tokens = torch.tensor(
        [
            [tokenizer.encode(f" {each}", add_special_tokens=False) for each in (w, w.title(), i)]
            for i, w in enumerate(DIGITS)
        ]
    ).squeeze(2)
    return {
        name: int(model(own, decoder_input_ids=prompt).logits[0, -1][tokens].logsumexp(1).argmax())
        for name, own in features
    }


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        result = globals()[sys.argv[1]](*sys.argv[2:])
    print(json.dumps(result))
