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
WAV2VEC2 = "facebook/wav2vec2-base-960h"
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


def word_times(clips: str) -> dict[str, list[tuple[str, float, float]]]:
    """Return each word that wav2vec2 hears, with the seconds of its first and last letter."""
    import torch
    from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

    processor = Wav2Vec2Processor.from_pretrained(WAV2VEC2)
    model = Wav2Vec2ForCTC.from_pretrained(WAV2VEC2).eval().requires_grad_(False)
    hop, part, context = 320, 1_000, 50  # The last two count its frames.

    def letters(audio: np.ndarray) -> Any:
        padded = np.pad(audio / audio.std(), (context * hop, (context + 1) * hop))
        for start in range(0, len(audio), part * hop):
            window = torch.tensor(padded[None, start : start + (part + 2 * context + 1) * hop])
            yield from model(window.float()).logits[0, context:-context].argmax(1).tolist()[:part]

    def words(audio: np.ndarray) -> list[tuple[str, float, float]]:
        found = processor.tokenizer.decode([*letters(audio)], output_word_offsets=True).word_offsets
        return [(e["word"], int(e["start_offset"]) / 50, int(e["end_offset"]) / 50) for e in found]

    return {name: words(audio) for name, audio in np.load(clips).items()}


def piper_model() -> str:
    from huggingface_hub import hf_hub_download

    hf_hub_download("rhasspy/piper-voices", f"{PIPER_VOICE}.json")
    return hf_hub_download("rhasspy/piper-voices", PIPER_VOICE)


def piper_voice(texts: str, clips: str) -> int:
    """Save Piper's audio of each text in a JSON list, and return its sample rate."""
    from piper import PiperVoice

    voice = PiperVoice.load(piper_model())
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
