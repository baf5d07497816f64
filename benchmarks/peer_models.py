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


def _wav2vec2() -> tuple[Any, Any]:
    """Return wav2vec2's tokenizer, and a function from audio to [frames, letters] of scores."""
    import torch
    from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

    model = Wav2Vec2ForCTC.from_pretrained(WAV2VEC2).eval().requires_grad_(False)
    hop, part, context = 320, 1_000, 50  # The last two count its frames.

    def scores(audio: np.ndarray) -> np.ndarray:
        padded = np.pad(audio / audio.std(), (context * hop, (context + 1) * hop))
        starts = range(0, len(audio), part * hop)
        windows = (padded[None, at : at + (part + 2 * context + 1) * hop] for at in starts)
        logits = [model(torch.tensor(each).float()).logits[0, context:-context] for each in windows]
        return torch.cat([each[:part] for each in logits]).log_softmax(1).numpy()

    return Wav2Vec2Processor.from_pretrained(WAV2VEC2).tokenizer, scores


def _times(tokenizer: Any, letters: np.ndarray) -> list[tuple[str, float, float]]:
    found = tokenizer.decode(letters.tolist(), output_word_offsets=True).word_offsets
    return [(e["word"], int(e["start_offset"]) / 50, int(e["end_offset"]) / 50) for e in found]


def word_times(clips: str) -> dict[str, list[tuple[str, float, float]]]:
    """Return each word that wav2vec2 hears, with the seconds of its first and last letter."""
    tokenizer, scores = _wav2vec2()
    rows = np.load(clips).items()
    return {name: _times(tokenizer, scores(audio).argmax(1)) for name, audio in rows}


def forced_word_times(clips: str, texts: str) -> list[list[tuple[str, float, float]]]:
    """As `word_times`, but along the best path that spells each text of a JSON list."""
    import librosa

    tokenizer, scores = _wav2vec2()
    found = []
    for audio, text in zip(np.load(clips).values(), json.loads(texts)):
        states = np.full(2 * len(text) + 1, tokenizer.pad_token_id)  # A blank around each letter.
        states[1::2] = tokenizer.convert_tokens_to_ids(list(text.replace(" ", "|")))
        moves = np.eye(len(states)) + np.eye(len(states), k=1)
        moves += np.eye(len(states), k=2) * (states != np.roll(states, 2))
        # Every move is to cost the same, so what is left of each row leads to a dead end.
        moves = np.pad(moves / 3, (0, 1))
        moves[:, -1] = 1 - moves.sum(axis=1)
        chances = np.pad(np.exp(scores(audio)[:, states].astype(float)).T, [(0, 1), (0, 0)])
        chances[:-3, -1] = chances[2:, 0] = 0
        found.append(_times(tokenizer, states[librosa.sequence.viterbi(chances, moves.clip(0))]))
    return found


def piper_model() -> str:
    from huggingface_hub import hf_hub_download

    hf_hub_download("rhasspy/piper-voices", f"{PIPER_VOICE}.json")
    return hf_hub_download("rhasspy/piper-voices", PIPER_VOICE)


def piper_voice(texts: str, clips: str, model: str = "") -> int:
    """Save Piper's audio of each text in a JSON list, and return its sample rate."""
    from piper import PiperVoice

    voice = PiperVoice.load(model or piper_model())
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
