"""The library as a program or a notebook uses it, each time in a process of its own."""

import inspect
import os
import pickle
import re
import signal
import sys
from pathlib import Path

import pytest

import wavenet
from tests.helpers import (
    ROOT,
    assert_same_tensors,
    execute,
    metrics,
    read_until,
    saved_steps,
    started,
    write_corpus,
)
from wavenet.config.options import EvaluateOptions, TrainKeywords
from wavenet.config.settings import declared_in

SHAPE = '{"sample_rate": 8000, "dilations": [1, 2], "skip_channels": 8}'


def plain_environment():
    kept = {name: value for name, value in os.environ.items() if not name.startswith("TF")}
    return {**kept, "PYTHONPATH": str(ROOT)}


def python(script, **options):
    return execute([sys.executable, "-c", script], env=plain_environment(), **options)


@pytest.mark.slow
@pytest.mark.tf1
def test_the_examples_on_the_api_page_run(tmp_path, espeak):
    write_corpus(tmp_path / "recordings")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    result = python("\n".join(examples))
    assert len(examples) >= 5 and "warning: " not in result.stderr
    assert result.stdout.count("step 9 - ") == result.stdout.count("step 19 - ") == 1


def test_the_api_page_names_every_export():
    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in wavenet.__all__ if f"`{name}`" not in page] == []


@pytest.mark.drill
def test_importing_changes_no_variable_logger_or_descriptor_and_a_late_set_up_warns(corpus):
    script = f"""
import logging, os, signal
import tensorflow  # What it does to a process is not ours to prevent.

def state():
    loggers = [logging.getLogger(name) for name in (None, "wavenet", "tensorflow")]
    return (
        dict(os.environ),
        [(each.level, list(each.handlers), each.propagate) for each in loggers],
        [os.fstat(descriptor).st_ino for descriptor in range(3)],
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
    )

before = state()
import wavenet
for name in wavenet.__all__:
    getattr(wavenet, name)
assert state() == before
wavenet.train(data_dir={str(corpus)!r}, wavenet_params={SHAPE}, num_steps=1, clip_seconds=0)
assert state()[1:] == before[1:]
"""
    assert "warning: TensorFlow was loaded before" in python(script).stderr


@pytest.mark.drill
def test_importing_tensorflow_through_the_library_sets_none_of_our_variables():
    script = "import os, wavenet; wavenet.WaveNetModel; print(*os.environ)"
    assert not {"TF_ENABLE_ONEDNN_OPTS", "TF_ONEDNN_USE_SYSTEM_ALLOCATOR"} & set(
        python(script).stdout.split()
    )


@pytest.mark.drill
def test_ctrl_c_saves_and_raises_and_the_same_process_resumes_exactly(corpus, tmp_path):
    script = f"""
import wavenet
options = dict(data_dir={str(corpus)!r}, wavenet_params={SHAPE}, clip_seconds=0, num_towers=2)
try:
    wavenet.train(logdir="run", checkpoint_every=9999, **options)
except KeyboardInterrupt:
    steps = len(open("run/metrics.jsonl").readlines()) + 3
    wavenet.train(logdir="run", num_steps=steps)
    wavenet.train(logdir="calm", num_steps=steps, **options)
"""
    with started([sys.executable, "-c", script], env=plain_environment()) as process:
        read_until(process, "step 3 ")
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate(timeout=120)
    assert (process.returncode, stderr) == (0, "") and "Resuming from" in stdout
    last = metrics(tmp_path / "run")[-1]["step"]
    assert last - 3 in saved_steps(tmp_path / "run")
    assert_same_tensors(f"run/model.ckpt-{last}", f"calm/model.ckpt-{last}")


@pytest.mark.slow
def test_evaluate_prints_its_scores_before_it_writes_even_under_a_quiet_root_logger(
    exported, corpus
):
    script = f"""
import logging, wavenet, wavenet.evaluation.report
logging.basicConfig()
wavenet.evaluation.report.report_page = None
wavenet.evaluate({str(exported)!r}, data_dir={str(corpus)!r}, report=True, json=False)
"""
    result = python(script, code=1)
    assert "nats/sample" in result.stdout and "not callable" in result.stderr
    assert os.listdir() == []


def test_the_keywords_are_the_flags():
    for function, options in ((wavenet.train, TrainKeywords), (wavenet.evaluate, EvaluateOptions)):
        keywords = set(inspect.signature(function).parameters) - {"models"}
        assert keywords == set(declared_in(options, "flag", "keyword"))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: wavenet.train(num_stpes=3), "no option num_stpes. Did you mean num_steps?"),
        (lambda: wavenet.train(logdir="a", run_name="b"), "logdir and run_name cannot be used"),
        (lambda: wavenet.train(data_dir="gone"), "Point data_dir at your recordings, or try `w"),
        (lambda: wavenet.evaluate("ljspeech"), "Give the audio to score as data_dir,"),
        (lambda: wavenet.evaluate("ljspeech", second=1), "Did you mean seconds?"),
        (lambda: wavenet.load("ljspeech", "small"), "Leave out params to use"),
        (lambda: wavenet.load("ljspeech").generate(5), "Give condition an audio file"),
    ],
)
def test_errors_name_arguments_and_can_be_pickled(call, message):
    with pytest.raises(wavenet.InputError) as raised:
        call()
    assert message in str(raised.value)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@pytest.mark.drill
def test_a_type_checker_sees_the_real_signatures():
    Path("user.py").write_text("""
import pathlib, wavenet
result = wavenet.train(logdir=pathlib.Path("run"), time_limit="5m", num_steps=3)
wavenet.train(num_steps="3")
wavenet.train(num_stpes=3)
result.step
wavenet.load("run").stream(5, top_k=3)
wavenet.evaluate("run").runs[0].sto
""")
    words = [sys.executable, "-m", "mypy", "--follow-imports=silent", "--ignore-missing-imports"]
    cache = f"--cache-dir={ROOT / '.mypy_cache' / 'user'}"
    result = execute([*words, cache, "user.py"], 1, env={**os.environ, "MYPYPATH": str(ROOT)})
    assert re.findall(r"user.py:(\d+): error", result.stdout) == ["4", "5", "6", "7", "8"]
