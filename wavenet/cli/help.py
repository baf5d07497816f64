"""What `--help` shows beside each flag's own line: examples, the common flags and true defaults."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, Mapping, NamedTuple

from wavenet.config.layering import OptionLayers
from wavenet.config.params_file import choose_params
from wavenet.config.recipes import CLASSIC


class Help(NamedTuple):
    examples: str
    common_flags: str = ""  # If there are any, only `--help-all` shows the others.


HELP = {
    "train": Help(
        """\
  wavenet train --demo
  wavenet train --data_dir recordings --wavenet_params small --logdir run
  wavenet train --data_dir my_voice --wavenet_params tts --logdir voice
  wavenet train --logdir run --num_steps 5000""",
        "data_dir logdir wavenet_params restore_from num_steps time_budget batch_size "
        "learning_rate gc_channels num_towers log_every store_metadata dry_run",
    ),
    "generate": Help(
        """\
  wavenet generate run --seconds 5 --wav_out_path out.wav
  wavenet generate kathleen --text "Hello." --wav_out_path hello.wav
  wavenet generate anyvoice --condition my.wav --wav_out_path copy.wav""",
        "wav_out_path seconds speaker text text_file speed lexicon timings condition "
        "temperature seed wav_seed",
    ),
    "runs": Help("  wavenet runs logdir"),
    "evaluate": Help(
        """\
  wavenet evaluate run other_run --report
  wavenet evaluate run ljspeech --data_dir held_out""",
        "data_dir report json validation_samples temperature",
    ),
    "export": Help("  wavenet export run model.npz\n  wavenet export run my_voice.onnx"),
    "inspect": Help(
        """\
  wavenet inspect recordings
  wavenet inspect my_voice --wavenet_params tts
  wavenet inspect run
  wavenet inspect kathleen --text "Siobhan read it."
  wavenet inspect small > my_params.json""",
        "wavenet_params labels transcripts language text lexicon json",
    ),
}


def spelt_default(default: object) -> str:
    """Return a default as it would be typed, or nothing if there is none."""
    if default in (None, "", ()):
        return ""
    if isinstance(default, bool):
        return str(default).lower()
    return f"{default:g}" if isinstance(default, float) else str(default)


def training_defaults(flags: Mapping[str, Any]) -> tuple[dict[str, str], str]:
    """Return each option's default for a new run with these flags, and a note on them."""
    chosen = choose_params(flags.get("wavenet_params"))
    recipe = {"recipe": CLASSIC} if flags.get("recipe") == CLASSIC else {}
    layers = OptionLayers(chosen, {}, recipe)
    on_cpu, on_gpu = (asdict(layers.resolve(on_gpu)) for on_gpu in (False, True))
    defaults = {name: spelt_default(value) for name, value in on_cpu.items()}
    for name in (name for name in on_cpu if on_cpu[name] != on_gpu[name]):
        defaults[name] += f" on a CPU, {spelt_default(on_gpu[name])} on a GPU"
    if on_cpu["time_budget"]:
        defaults["time_budget"] = f"{on_cpu['time_budget'] / 60:g}m"
        defaults["num_steps"] = "as many as fit in --time_budget"
    note = (
        f"The defaults are those of {chosen.source} and the {layers.recipe} recipe. Add "
        "--wavenet_params NAME to see another preset's."
    )
    if not recipe:
        defaults["batch_size"] += " or more, to suit the machine"
        note += " A larger batch takes fewer steps, and higher rates."
    return defaults, note
