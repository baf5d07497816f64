"""Timelines of real runs. A planted fault must be what stands out, by about the planted time."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.helpers import TINY, assert_same_tensors, train, write_json
from wavenet.system.timeline import Span
from wavenet.training.step_picture import StepPicture
from wavenet.training.tracing import TraceSchedule

pytestmark = pytest.mark.slow
PLANTED = Path(__file__).with_name("planted.py")
DELAY = 150  # Milliseconds, as in that file. A busy machine can add to it, but never take away.
FUSABLE = {**TINY, "residual_channels": 16, "dilation_channels": 16}


def spans(path):
    """The events of the step's own rows, each with its row's name and its times in ms."""
    events = json.loads(Path(path).read_text())["traceEvents"]
    rows = {
        e["tid"]: e["args"]["name"] for e in events if (e["name"], e["pid"]) == ("thread_name", 0)
    }
    return [
        {**e, "row": rows[e["tid"]], "start": e["ts"] / 1e3, "ms": e["dur"] / 1e3}
        for e in events
        if (e["ph"], e["pid"]) == ("X", 0)
    ]


def longest(events, name):
    return max((e for e in events if e["name"] == name), key=lambda e: e["ms"])


def printed(output, line):
    """The milliseconds by name on a line of the last summary."""
    text = re.findall(f"^  {line} +(.*)", output, re.MULTILINE)[-1]
    found = re.findall(r"(\w[\w ]*) ([\d,.]+) ms", text)
    return {name: float(figure.replace(",", "")) for name, figure in found}


def with_fault(tiny, name):
    flags = ["--num_towers", 2, "--device", "cpu", "--num_steps", 12, "--sample_size", 100]
    network = f"{PLANTED}:{name}"
    result = train(*tiny, *flags, "--store_metadata", "--logdir", "run", "--network", network)
    return result, spans("run/timeline.trace")


def test_a_slow_reader_stands_out_and_draws_a_warning(tiny):
    result, events = with_fault(tiny, "SlowReader")
    wait = longest(events, "reader wait")
    assert DELAY / 2 < wait["ms"] < 2 * DELAY and wait["ms"] > longest(events, "towers")["ms"]
    reads = [e for e in events if e["name"] == "read" and e["ms"] > wait["ms"] / 2]
    assert len({e["row"] for e in reads}) == 2
    assert printed(result.stdout, "Phases")["waiting for data"] == pytest.approx(
        wait["ms"], abs=0.1
    )
    assert re.fullmatch(
        r"warning: training mostly waits for data: .*--cache_dir.*\n", result.stderr
    )


def test_a_reader_thread_without_work_keeps_its_row():
    trace = SimpleNamespace(phases=[Span("step", "towers", 10, 12)], runs=[], memory=[])
    reads = [Span("a", "read", 8, 9), Span("b", "read", 9, 11)]
    shown = StepPicture(trace, reads, ["a", "b"]).timeline("title").groups["title"]
    assert shown[1:] == [Span("a", "idle", 10, 12), Span("b", "read", 10, 11)]


def test_a_slow_tower_stands_out_beside_the_other(tiny):
    result, events = with_fault(tiny, "SlowTower")
    fast, slow = longest(events, "tower_0"), longest(events, "tower_1")
    assert DELAY < slow["ms"] < 2 * DELAY and fast["ms"] < DELAY / 2
    assert fast["start"] < slow["start"] + DELAY / 2 and slow["start"] < fast["start"] + DELAY / 2
    expected = {"tower_0": fast["ms"], "tower_1": slow["ms"]}
    assert printed(result.stdout, "Towers") == pytest.approx(expected, abs=0.1)
    assert result.stderr == ""


@pytest.mark.tf1
def test_a_slow_layer_stands_out_in_both_towers_at_once(tiny):
    result, events = with_fault(tiny, "SlowLayer")
    first, second = (e for e in events if e["name"].startswith("layer") and e["ms"] > DELAY / 2)
    for each in (first, second):
        assert (each["name"], each["args"]["pass"]) == ("layer2", "forward")
        assert 0.9 * DELAY < each["ms"] < 2 * DELAY
    assert first["row"] != second["row"] and abs(first["start"] - second["start"]) < DELAY / 2
    layers = printed(result.stdout, "Slowest layers")
    assert next(iter(layers)) == "layer2" and layers["layer2"] > 0.9 * DELAY > 5 * layers["median"]


@pytest.mark.tf1
def test_tracing_keeps_the_weights_and_shows_each_fused_layer_in_both_kinds_of_step(corpus):
    params = write_json(Path("p.json"), {**FUSABLE, "dilations": [1, 2, 4, 8, 16, 32, 64]})
    flags = [
        "--data_dir",
        corpus,
        "--wavenet_params",
        params,
        "--num_steps",
        24,
        "--clip_seconds=0",
    ]
    assert "timeline" not in train(*flags, "--logdir", "plain").stdout
    output = train(*flags, "--logdir", "run", "--trace_every", 12, "--log_every", 10).stdout
    assert_same_tensors("plain/model.ckpt-23", "run/model.ckpt-23")
    assert re.findall(r"^step (\d+) - ", output, re.MULTILINE) == ["0", "10", "20", "23"]

    kinds = dict(re.findall(r"timeline of step (\d+), with (\w+) context", output))
    assert kinds == {"8": "short", "9": "whole", "12": "short", "19": "whole"}
    kept = sorted(Path("run/timelines").iterdir())
    assert [path.name for path in kept] == [f"step_{n:04d}.trace" for n in (0, 8, 9, 12, 19)]
    assert kept[-1].read_bytes() == Path("run/timeline.trace").read_bytes()

    events = spans(kept[-1])
    phases = [e["name"] for e in events if e["row"] == "step" and "trace" not in e["name"]]
    assert phases == ["reader wait", "towers", "average_gradients", "update"]
    tower = longest(events, "tower_0")
    inside = [e for e in events if 0 <= e["start"] - tower["start"] < tower["ms"]]
    layers = [e for e in inside if e["row"] == tower["row"] and e["name"].startswith("layer")]
    forward = [(f"layer{index}", "forward") for index in range(7)]
    backward = [(name, "backward") for name, _ in reversed(forward)]
    assert [(e["name"], e["args"]["pass"]) for e in layers] == forward + backward


def test_memory_peaks_where_a_large_array_lives(tiny):
    Path("large.py").write_text(
        "import time, numpy as np, tensorflow.compat.v1 as tf, wavenet\n"
        "def hold(_):\n"
        "    array = np.ones(400 * 2**20, np.uint8)\n"
        "    time.sleep(0.05)\n"
        "    return True\n"
        "class Large(wavenet.Network):\n"
        "    def layer(self, x, layer):\n"
        "        if self.training and layer.index == 1:\n"
        "            with tf.control_dependencies([tf.numpy_function(hold, [x], tf.bool)]):\n"
        "                x = tf.identity(x)\n"
        "        return super().layer(x, layer)\n"
    )
    flags = ["--num_steps", 3, "--sample_size", 100, "--network", "large.py:Large"]
    output = train(*tiny, *flags, "--store_metadata", "--logdir", "run").stdout
    assert "during the forward pass of layer1;" in re.findall("Memory .*", output)[-1]
    events = json.loads(Path("run/timeline.trace").read_text())["traceEvents"]
    in_use, held = (
        [e["args"]["MiB"] for e in events if e["name"] == f"memory {name}"]
        for name in ("in use", "held by the process")
    )
    assert max(in_use) - min(in_use) == pytest.approx(400, abs=20) and max(held) > 400


def test_a_short_run_and_a_resumed_one_trace_an_ordinary_step():
    def traced(first, last):
        schedule = TraceSchedule(50, first)
        return [step for step in range(first, last) if schedule.is_due(step, last, False)]

    assert traced(0, 3) == [0, 2]
    assert traced(45, 120) == [45, 50, 53, 100]
