"""Running a script in a process of its own, forked from one that has loaded TensorFlow.

Loading it is over half of a tiny run's time, and the tests make hundreds of those.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.preloaded"])
_ROOT = str(Path(__file__).resolve().parent.parent)


def run_warm(words, timeout):
    """As `subprocess.run` with captured text. `words` start with the script."""
    # Each fork gets its test's environment, so the server must keep nothing of the first test's.
    with mock.patch.dict(os.environ, {"PYTHONPATH": _ROOT}, clear=True):
        forkserver.ensure_running()
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _CONTEXT.Process(target=_run, args=(words, dict(os.environ), outputs))
        process.start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(words, timeout)
        stdout, stderr = (path.read_text() for path in outputs)
    return subprocess.CompletedProcess(words, process.exitcode, stdout, stderr)


def _run(words, environment, outputs):
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = words
    runpy.run_path(words[0], run_name="__main__")
