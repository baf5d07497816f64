"""Records what a release stores and offers: python -m tests.releases.pin COMMIT

The release's own code writes `tests/releases/COMMIT/`. Every later commit is tested against it.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.helpers import (
    ROOT,
    TINY,
    TINY_VOCODER,
    execute,
    metrics,
    tensors,
    tone,
    write_audio,
    write_corpus,
    write_json,
)

STORED_STEPS = 6
RESUMED_STEPS = 10

_OWN_FRAMES = {
    **TINY,
    "scalar_input": True,
    "initial_filter_width": 4,
    "output": "gaussian",
    "signal_gain": 4,
    "local_condition": "npy",
    "lc_channels": 3,
    "lc_hidden_channels": 5,
    "hop_length": 50,
}
RUNS = {
    "adam_speakers_average": (
        TINY,
        "--gc_channels 4 --ema_decay 0.9 --validation_split 0.3 --num_towers 2 --piece_size 300 "
        "--learning_rate 0.01 --l2_regularization_strength 0.001 --lr_drops 99:0.5",
    ),
    "sgd_logistic_mel": (
        TINY_VOCODER,
        "--optimizer sgd --clip_norm 1 --batch_size 2 --learning_rate 0.01 --warmup_steps 8",
    ),
    "rmsprop_gaussian_npy": (_OWN_FRAMES, "--optimizer rmsprop --gc_channels 2 --momentum 0.5"),
}
# The first release has no recipes. This run's schedule is planned for the resumed length.
FAST_RUN = (
    {**TINY, "training": {"recipe": "fast"}},
    f"--gc_channels 2 --validation_split 0.3 --short_context 4 --decay_steps {RESUMED_STEPS} "
    "--learning_rate 0.004",
)
FIRST_RELEASE = "f489101"
# A command whose table, parameter file and MP3 the first release all misread.
MISREAD = (
    "--data_dir misread --labels misread/labels.csv --wavenet_params misread/params.json "
    "--gc_channels 2 --sample_size 700 --clip_seconds 0 --max_checkpoints 1"
)

# Runs whose audio is not kept here: the demo's, and that of `write_text_corpus`.
_STEADY = "--lr_schedule constant --short_context_steps 0 --clip_seconds 0 --max_checkpoints 1"
_SMALL_TTS = {
    "extends": "tts",
    "vocoder": "none",
    "dilations": [1],
    **{f"{name}_channels": 4 for name in ("residual", "dilation", "skip", "lc_hidden", "flow")},
}
LATER_RUNS = {
    "demo": (TINY, f"--demo {_STEADY}"),
    "tts": (_SMALL_TTS, f"--data_dir clips --batch_size 4 --validation_split 0.15 {_STEADY}"),
}
# This run holds a WaveNet as its vocoder, where the `tts` run has none.
LATER_RUNS["voice"] = (
    {
        **_SMALL_TTS,
        "extends": "voice",
        "mel_format": "own",
        "target_channels": TINY_VOCODER["lc_channels"],
        "mel_fmax": 0,
        **{k: TINY_VOCODER[k] for k in ("sample_rate", "hop_length", "window_length", "fft_size")},
    },
    f"--data_dir audio --vocoder sgd_logistic_mel.npz --gc_channels 2 --batch_size 2 {_STEADY}",
)
# The arguments of `generate` for each model whose sound is pinned.
SOUNDS = {
    "tts": {"text": "Is it far? Not very, she said.", "seed": 1},
    "voice": {"samples": 4_000, "speaker": "bob", "prime": "audio/ann/take1.wav", "seed": 1},
}
EARLY_RELEASES = (FIRST_RELEASE, "e68deba")

_PREDICT = """
import sys, numpy, soundfile, wavenet
model = wavenet.load(sys.argv[1])
audio = soundfile.read("audio/bob/take0.wav", dtype="float32")[0]
condition = {"none": None, "mel": audio, "npy": "audio/bob/take0.npy"}[model.params.local_condition]
logits = model.logits(audio, speaker="bob" if model.speakers else None, condition=condition)
numpy.save(sys.argv[2], logits[-32:])
"""
_GENERATE = """
import json, sys, numpy, wavenet
numpy.save(sys.argv[2], wavenet.load(sys.argv[1]).generate(**json.loads(sys.argv[3])).astype("f2"))
"""
_LIST_SURFACE = """
import enum, inspect, json, subprocess, sys, wavenet

def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [p.name for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]

flags = {}
for command in ("train", "generate", "evaluate", "export", "inspect"):
    words = [sys.executable, "-m", "wavenet", command, "--help"]
    usage = subprocess.check_output(words, universal_newlines=True)
    lines = [line.split()[0] for line in usage.splitlines() if line.startswith("  --")]
    flags[command] = sorted(set(lines))
signatures = {}
for name in wavenet.__all__:
    value = getattr(wavenet, name)
    if inspect.isclass(value) and not issubclass(value, (Exception, enum.Enum)):
        for member, method in inspect.getmembers(value, inspect.isroutine):
            if member == "__init__" or not member.startswith("_"):
                signatures[f"{name}.{member}"] = parameters(method)
    elif inspect.isfunction(value):
        signatures[name] = parameters(value)
print(json.dumps({"exports": wavenet.__all__, "flags": flags, "signatures": signatures}, indent=1))
"""


def runs_of(commit):
    return RUNS if commit == FIRST_RELEASE else {**RUNS, "fast_recipe": FAST_RUN}


def write_text_corpus(real_data, folder):
    """Clips of LJSpeech with their numbers in digits, of which one has another's text."""
    source = real_data / "audio" / "ljspeech"
    rows = [row.split("|") for row in (source / "metadata.csv").read_text().splitlines()[:32]]
    rows[4][1] = rows[9][1]
    folder.mkdir()
    for name, text, _ in rows:
        (folder / f"{name}.wav").symlink_to(source / "wavs" / f"{name}.wav")
        (folder / f"{name}.txt").write_text(text)


def pin(commit, scratch):
    source, target = scratch / "source", ROOT / "tests" / "releases" / commit
    source.mkdir()
    execute(["git", "-C", ROOT, "archive", "--output", scratch / "source.tar", commit])
    execute(["tar", "-xf", scratch / "source.tar", "-C", source])
    environment = {**os.environ, "PYTHONPATH": str(source), "WAVENET_CACHE_DIR": str(scratch)}

    def python(*words):
        return execute([sys.executable, *words], cwd=target, env=environment).stdout

    for path in write_corpus(target / "audio", takes=2).glob("*/*.wav"):
        frames = (path.stat().st_size - 44) // 2 // _OWN_FRAMES["hop_length"]
        values = np.random.RandomState(frames).normal(size=(frames, 3))
        np.save(path.with_suffix(".npy"), values.astype(np.float32))
    (target / "surface.json").write_text(python("-c", _LIST_SURFACE))

    for name, (params, flags) in runs_of(commit).items():
        run, resumed = scratch / name, scratch / f"{name}-resumed"
        train = ["-m", "wavenet", "train"]
        words = f"--data_dir audio --sample_size 700 --clip_seconds 0 --max_checkpoints 1 {flags}"
        words += "" if commit == FIRST_RELEASE or "training" in params else " --recipe classic"
        words = [*words.split(), "--wavenet_params", write_json(scratch / "params.json", params)]
        python(*train, *words, "--logdir", run, "--num_steps", STORED_STEPS)
        python("-m", "wavenet", "export", run, f"{name}.npz")
        python("-c", _PREDICT, run, scratch / "logits.npy")
        shutil.copytree(run, resumed)
        python(*train, "--logdir", resumed, "--num_steps", RESUMED_STEPS)
        np.savez_compressed(
            target / f"{name}.expected.npz",
            logits=np.load(scratch / "logits.npy"),
            losses=[row["loss"] for row in metrics(resumed)],
            **tensors(resumed / f"model.ckpt-{RESUMED_STEPS - 1}"),
        )
        _keep(run, target)

    if commit not in EARLY_RELEASES:
        write_text_corpus(Path(os.environ["WAVENET_TEST_DATA"]), target / "clips")
        for name, (params, flags) in LATER_RUNS.items():
            run = scratch / name
            words = [
                *flags.split(),
                "--wavenet_params",
                write_json(scratch / "params.json", params),
            ]
            python(*train, *words, "--logdir", run, "--num_steps", STORED_STEPS)
            _keep(run, target)
            if name in SOUNDS:
                python("-m", "wavenet", "export", run, f"{name}.npz")
                python("-c", _GENERATE, run, f"{name}.audio.npy", json.dumps(SOUNDS[name]))
            python(*train, "--logdir", run, "--num_steps", RESUMED_STEPS)
            write_json(target / f"{name}.expected.json", [losses_of(row) for row in metrics(run)])
        shutil.rmtree(target / "clips")

    if commit == FIRST_RELEASE:
        _write_misread_inputs(target / "misread")
        run = scratch / "misread_run"
        python(*train, *MISREAD.split(), "--logdir", run, "--num_steps", STORED_STEPS)
        _keep(run, target)


def losses_of(row):
    return [row["loss"], row.get("validation_loss", 0)]


def _keep(run, target):
    """Without event files, which carry a host's name, and with relative paths."""
    unwanted = shutil.ignore_patterns("events.*", ".lock", "*.png")
    record = shutil.copytree(run, target / run.name, ignore=unwanted) / "run.json"
    text = record.read_text().replace(f"{target}{os.sep}", "")
    record.write_text(text.replace(f"{run.parent}{os.sep}", ""))


def _write_misread_inputs(folder):
    write_audio(folder / "a.wav", tone(200, 900))
    mp3 = write_audio(folder / "b.mp3", tone(300, 8000))
    mp3.write_bytes(2 * mp3.read_bytes())
    table = "id,town,speaker\na,Co\u0301rdoba,ann\nb,Leeds,bob\n"
    (folder / "labels.csv").write_bytes(table.encode())
    shape = {key: value for key, value in TINY.items() if key != "quantization_channels"}
    write_json(folder / "params.json", {**shape, "quantization_steps": 128})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        pin(sys.argv[1], Path(folder))
