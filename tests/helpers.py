"""Running the real commands, and making small inputs for them."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile

from tests.warm_start import run_warm

ROOT = Path(__file__).resolve().parent.parent
RATE = 8000
TINY = {
    "sample_rate": RATE,
    "dilations": [1, 2, 4, 8],
    "residual_channels": 8,
    "dilation_channels": 6,
    "skip_channels": 12,
    "quantization_channels": 64,
}
TINY_VOCODER = {
    **TINY,
    "scalar_input": True,
    "initial_filter_width": 4,
    "output": "logistic",
    "signal_gain": 12,
    "local_condition": "mel",
    "lc_channels": 20,
    "lc_hidden_channels": 6,
    "hop_length": 50,
    "window_length": 200,
    "fft_size": 256,
    "lpc_order": 8,
    "mel_pitch": True,
}
_SCRIPTS = {"train": "train.py", "generate": "generate.py", "inspect": "audio_reader.py"}


def command_line(command, *flags, python=sys.executable):
    return [str(word) for word in (python, ROOT / _SCRIPTS[command], *flags)]


def execute(words, code=0, timeout=300, **options):
    options.setdefault("text", True)
    result = subprocess.run(list(map(str, words)), capture_output=True, timeout=timeout, **options)
    return _ended_with(code, result)


def _ended_with(code, result):
    codes = code if isinstance(code, tuple) else (code,)
    assert result.returncode in codes, f"{result.stdout[-3000:]}\n{result.stderr[-3000:]}"
    return result


def _run_script(words, code=0, **options):
    """With any of `options`, such as an `env`, it starts cold, as a user's command does."""
    if options or words[0] != sys.executable:
        return execute(words, code, **options)
    return _ended_with(code, run_warm(words[1:], timeout=300))


def train(*flags, python=sys.executable, code=0, **options):
    return _run_script(command_line("train", *flags, python=python), code, **options)


def generate(*flags, python=sys.executable, **options):
    return _run_script(command_line("generate", *flags, python=python), **options)


def inspect(*flags, **options):
    return execute(command_line("inspect", *flags), **options)


def wavenet_command(*words, python_flags=(), **options):
    if not python_flags and options.keys() <= {"code"}:
        script = [sys.executable, ROOT / "wavenet/__main__.py", *words]
        return _run_script(list(map(str, script)), **options)
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **options.pop("env", {})}
    words = [sys.executable, *python_flags, "-m", "wavenet", *words]
    return execute(words, env=environment, **options)


def refusal(command, *flags):
    """The one line with which a command turns its input down."""
    return only_error(wavenet_command(command, *flags, code=2).stderr)


def only_error(stderr):
    errors = [line for line in stderr.splitlines() if not line.startswith(("warning: ", "Model "))]
    assert len(errors) == 1 and errors[0].startswith("error: "), stderr
    return errors[0]


def unshared(namespace):
    """The start of a command that is root in a new namespace of this kind."""
    return ["unshare", namespace, *([] if os.geteuid() == 0 else ["--user", "--map-root-user"])]


@contextmanager
def started(words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen(list(map(str, words)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, start):
    for line in process.stdout:
        if line.startswith(start):
            return line
    raise AssertionError(f"it ended without printing {start!r}: {process.stderr.read()}")


def tone(hertz, samples, level=0.5, rate=RATE):
    return (level * np.sin(2 * np.pi * hertz * np.arange(samples) / rate)).astype(np.float32)


def vowel(samples, hertz=200, rate=16000):
    phase = 2 * np.pi * hertz * np.arange(samples) / rate
    breath = np.random.RandomState(0).normal(0, 0.002, samples)
    return breath + sum(np.sin(k * phase) * 0.1 / k**1.5 for k in range(1, 20))


def write_audio(path, audio, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(str(path), audio, rate, **options)
    return path


def write_corpus(root, speakers=("ann", "bob"), takes=4):
    """Clips of unequal lengths, with one pitch for each speaker."""
    for speaker in speakers:
        for take in range(takes):
            random = np.random.RandomState([take, *speaker.encode()])
            audio = tone(3 * ord(speaker[0]) + 200 * (ord(speaker[0]) % 2), 900 + 317 * take)
            audio += random.normal(0, 0.01, len(audio))
            write_audio(root / speaker / f"take{take}.wav", audio)
    return root


def dataset_for(options, params, known=None, **more):
    from wavenet.data.dataset import load_dataset
    from wavenet.tasks import task_for

    return load_dataset(task_for(params).loader(), options, params, known, **more)


def audio_corpus(root, rate=RATE, **options):
    from wavenet.config.options import DataOptions
    from wavenet.config.params import ModelParams

    options = DataOptions(root, **{"remove_offset": False, **options})
    return dataset_for(options, ModelParams(sample_rate=rate)).training


def option_layers(params="default", stored=(), **flags):
    from wavenet.config.layering import OptionLayers
    from wavenet.config.params_file import read_params

    return OptionLayers(read_params(params), dict(stored), flags)


def parse_flags(command, words):
    """The checked options of a command line."""
    from wavenet.cli.commands import COMMANDS, build_parser
    from wavenet.config.options import check_flags

    flags = build_parser(command).parse(words)
    operands = {name: flags.pop(name, None) for name, _, _ in COMMANDS[command].operands}
    flags.pop("debug", None)
    return {**operands, **check_flags(COMMANDS[command].options_class, flags)}


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


def copy_of_the_checkout(folder):
    users_own = ("logdir", "runs", "recordings", "player", "VCTK*")
    anywhere = (".*", "__pycache__", "*.egg-info", "build")

    def ignored(parent, names):
        patterns = anywhere + (users_own if Path(parent) == ROOT else ())
        return shutil.ignore_patterns(*patterns)(parent, names)

    return shutil.copytree(ROOT, folder, ignore=ignored)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def metrics(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def record(run):
    return json.loads((run / "run.json").read_text())


def saved_steps(run):
    return sorted(int(path.stem.split("-")[1]) for path in run.glob("model.ckpt-*.index"))


def tensors(prefix):
    from wavenet.system.tf_compat import tf

    reader = tf.train.load_checkpoint(str(prefix))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def assert_same_tensors(first, second, tolerance=0.0):
    first, second = tensors(first), tensors(second)
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_allclose(first[name], second[name], 0, tolerance, err_msg=name)


def summaries(folder):
    """(step, value) for each summary value in a folder's event files."""
    from wavenet.system.tf_compat import tf

    return [
        (event.step, value)
        for path in sorted(folder.glob("events.out.tfevents.*"))
        for event in tf.train.summary_iterator(str(path))
        for value in event.summary.value
    ]


class Bomb:
    """Makes a folder if it is ever unpickled."""

    def __reduce__(self):
        return os.mkdir, ("unpickled",)
