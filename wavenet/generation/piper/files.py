"""The files of an exported voice: its graph, Piper's settings, and sherpa-onnx's tokens."""

from __future__ import annotations

import json
import logging
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping, cast

import numpy as np
from onnx import helper

from wavenet import __version__
from wavenet.config.architecture import EMBEDDING
from wavenet.errors import InputError, count
from wavenet.generation.piper.graph import piper_graph
from wavenet.generation.piper.phonemes import SYMBOLS
from wavenet.generation.voice.vocoders import PulseVocoder
from wavenet.generation.voice.voice import Voice, assemble_voice
from wavenet.runs.output_gate import OutputGate, drafted
from wavenet.runs.stored_model import StoredModel
from wavenet.text.espeak import pronounce
from wavenet.text.front_end import FrontEnd

log = logging.getLogger(__name__)

# For a voice that draws its frames one by one, which a graph cannot do quickly.
_FRAME_PASSES = 8
_TOKENS = "".join(f"{symbol} {at}\n" for at, symbol in enumerate(SYMBOLS)).encode()


def write_for_piper(
    model: StoredModel, tensors: Mapping[str, np.ndarray], output: Path, gate: OutputGate
) -> None:
    """`tensors` are the model's weights, front end and vocoder. `output` has been admitted."""
    voice = _exportable_voice(model, tensors)
    front_end = cast(FrontEnd, voice.front_end)
    settings_file, tokens_file = Path(f"{output}.json"), output.with_name("tokens.txt")
    gate.admit(settings_file, "name")
    gate.admit(tokens_file, "folder", may_replace=lambda path: path.read_bytes() == _TOKENS)

    settings = _piper_settings(model, front_end, output.stem)
    graph = piper_graph(voice, tensors.get(EMBEDDING))
    graph.producer_name, graph.producer_version = "tf-wavenet", __version__
    graph.model_version = 1
    for_sherpa = {
        "model_type": "vits",
        "comment": "piper",
        "language": settings["language"]["code"],
        "voice": front_end.language,
        "has_espeak": 1,
        "n_speakers": settings["num_speakers"],
        "sample_rate": model.params.sample_rate,
        "credits": "\n\n".join(front_end.credits),
    }
    helper.set_model_props(graph, {key: str(value) for key, value in for_sherpa.items()})
    contents = {
        output: graph.SerializeToString(),
        settings_file: json.dumps(settings, indent=1).encode(),
        tokens_file: _TOKENS,
    }
    with ExitStack() as drafts:  # None takes its place until all are written.
        for path, content in contents.items():
            drafts.enter_context(drafted(path)).write_bytes(content)
    log.info(f"Wrote {settings_file.name} for Piper, and {tokens_file.name} for sherpa-onnx.")
    if not front_end.credits:
        log.info("The voice has no credit or licence. If its recordings need one, add --credit.")
    if front_end.lexicon:
        log.warning(
            "Piper pronounces words by itself, so it will not use the "
            f"{count(len(front_end.lexicon), 'word')} in this voice's lexicon."
        )


def _exportable_voice(model: StoredModel, tensors: Mapping[str, np.ndarray]) -> Voice:
    def refusal(reason: str, fix: str = "Export it as .npz instead.") -> InputError:
        return InputError(f"{model.path} cannot be exported for Piper: {reason}. {fix}")

    params, variant = model.params, model.architecture.variant
    if not params.says_text:
        raise refusal(
            "Piper plays only voices that say text, which --wavenet_params tts trains",
        )
    if variant and variant.why_not_compiled:
        raise refusal(f"only the stock network can be exported, and {variant.why_not_compiled}")
    params = replace(params, frame_passes=params.frame_passes or _FRAME_PASSES)
    voice = assemble_voice(replace(model.architecture, params=params), tensors, None, "float32")
    if not isinstance(voice.vocoder, PulseVocoder):
        raise refusal(
            "its vocoder makes one sample at a time, which is too slow there",
            "Add --vocoder pulses.",
        )
    language = cast(FrontEnd, voice.front_end).language
    (digits,) = pronounce(["0 1 2 3 4 5 6 7 8 9"], language)
    if any(phone.tone for word in digits for phone in word):
        raise refusal(f"Piper's phonemes lose some of the tones of its language, {language}")
    return voice


def _piper_settings(model: StoredModel, front_end: FrontEnd, name: str) -> dict[str, Any]:
    family, _, rest = front_end.language.partition("-")
    region = rest[:2].upper() if len(rest.partition("-")[0]) == 2 else ""
    speakers = model.architecture.gc_cardinality or 1
    return {
        "dataset": name,
        "credits": list(front_end.credits),
        "language": {"code": f"{family}_{region}".rstrip("_"), "family": family, "region": region},
        "audio": {"sample_rate": model.params.sample_rate, "quality": "medium"},
        "hop_length": model.params.hop_length,
        "espeak": {"voice": front_end.language},
        "inference": {"noise_scale": 0, "length_scale": 1, "noise_w": 0},
        "num_speakers": speakers,
        "speaker_id_map": dict(model.speakers.ids) if model.speakers and speakers > 1 else {},
        "phoneme_type": "espeak",
        "num_symbols": len(SYMBOLS),
        "phoneme_id_map": {symbol: [at] for at, symbol in enumerate(SYMBOLS)},
    }
