"""A stop is never lost, wherever the signal lands."""

import subprocess
import sys

import pytest

from tests.helpers import ROOT

PROGRAM = """
import ctypes, signal, time
from wavenet.system.signals import Interrupts

def interrupt(*_):
    signal.raise_signal(signal.SIGTERM)

interrupts = Interrupts()
interrupts.listen()
try:
    {place}
    for _ in range(1000):
        time.sleep(0.01)
except KeyboardInterrupt:
    print("stopped by", signal.Signals(interrupts.received).name)
"""


@pytest.mark.parametrize(
    "place",
    ["ctypes.CFUNCTYPE(None)(interrupt)()", "type('Doomed', (), {'__del__': interrupt})()"],
    ids=["callback from C", "destructor"],
)
def test_a_signal_stops_the_work_even_where_python_drops_exceptions(place):
    words = [sys.executable, "-c", PROGRAM.format(place=place)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=60, check=True, cwd=ROOT)
    assert (done.stdout, done.stderr) == ("stopped by SIGTERM\n", "")
