import json
import time
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from tests.helpers import (
    TINY,
    assert_same_tensors,
    command_line,
    metrics,
    record,
    refusal,
    started,
    tone,
    train,
    write_audio,
    write_json,
)
from tests.models import (
    SMALL,
    example_of,
    random_audio,
)
from wavenet import WaveNetError
from wavenet.config.params import ModelParams
from wavenet.data.reader import piece_placeholders
from wavenet.runs.directory import PiecePlan
from wavenet.system import machine
from wavenet.system.tf_compat import gpu_count, tf
from wavenet.training.devices import Devices
from wavenet.training.pieces import piece_bytes
from wavenet.training.state import MergedModel
from wavenet.training.towers import Lanes, Tower


@pytest.mark.slow
@pytest.mark.parametrize("towers", [pytest.param(2, marks=pytest.mark.tf1), 4])
def test_towers_give_the_weights_of_one_and_each_runs_on_its_device(ten_steps, tmp_path, towers):
    flags, expected = ten_steps
    run = tmp_path / "run"
    shape = ["--num_towers", towers, "--batch_size", 4 // towers]
    train(*flags, *shape, "--logdir", run, "--store_metadata", "--device", "cpu")
    assert_same_tensors(expected, run / "model.ckpt-9", 1e-5)

    events = json.loads((run / "timeline.trace").read_text())["traceEvents"]
    products = [e["args"] for e in events if "MatMul" in e["name"]]
    for tower in range(towers):
        for scope in (f"tower_{tower}/dilated_stack/", f"tower_{tower}/gradients/"):
            devices = {each["device"] for each in products if each["name"].startswith(scope)}
            assert devices == {f"CPU:{tower}"}


@pytest.mark.slow
def test_a_run_resumes_with_another_number_of_towers(ten_steps):
    flags, expected = ten_steps
    train(*flags, "--logdir", "run", "--num_towers", 4, "--num_steps", 5, "--device", "cpu")
    train("--logdir", "run", "--num_towers", 2, "--batch_size", 2, "--num_steps", 10)
    assert_same_tensors(expected, "run/model.ckpt-9", 1e-5)


@pytest.mark.slow
@pytest.mark.tf1
def test_asking_for_too_many_gpus(tiny):
    error = refusal("train", *tiny, "--gpu_nums", gpu_count() + 2)
    assert f"found {gpu_count()}." in error and "Ask for fewer" in error


def test_only_the_gpus_asked_for_are_touched():
    gpus = Devices(on_gpu=True, towers=2).session_config().gpu_options
    assert (gpus.visible_device_list, gpus.allow_growth) == ("0,1", True)
    assert Devices(on_gpu=False, towers=2).session_config().device_count["GPU"] == 0


@pytest.mark.parametrize("cores", [1, 2, 64])
@pytest.mark.parametrize("mebibytes", [300, 1000, 8000, 500_000])
def test_the_chosen_pieces_fit_in_memory(monkeypatch, cores, mebibytes):
    monkeypatch.setattr(machine, "usable_cores", lambda: cores)
    monkeypatch.setattr(machine, "available_memory", lambda: mebibytes * 2**20)
    plan = Devices(False, 1).plan_pieces(None, ModelParams(), 0)
    assert plan.slots * piece_bytes(ModelParams(), plan.size) < 0.7 * mebibytes * 2**20
    assert plan.size > 1000
    if mebibytes == 500_000:
        assert (plan.size, plan.slots) == (7680, cores)


def test_running_out_with_the_smallest_piece_names_what_to_lower():
    class Exhausted:
        def run(self, _fetches, feed=None, _options=None):
            if feed:
                raise tf.errors.ResourceExhaustedError(None, None, "OOM")

    with tf.Graph().as_default():
        model = MergedModel(SMALL)
        example = example_of(random_audio(900), SMALL.params.receptive_field)
        tower = Tower(model, piece_placeholders(SMALL.params))
        lanes = Lanes(Exhausted(), [tower], SMALL.params, PiecePlan(1000), threads=2)
        with pytest.raises(WaveNetError, match=r"even with pieces of \d\d samples.*dilations"):
            lanes.score(SimpleNamespace(example=lambda chunk: chunk), [example])
        lanes.close()


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="needs Linux's `ulimit -v`")
@pytest.mark.drill
def test_a_real_allocation_failure_is_recovered_from(tmp_path):
    hiss = np.random.RandomState(0).normal(0, 0.01, 200_000)
    write_audio(tmp_path / "long.wav", tone(200, len(hiss)) + hiss)
    # A piece of the whole file needs over 2 GB.
    write_json(tmp_path / "wide.json", {**TINY, "quantization_channels": 2048})
    flags = [
        "--data_dir",
        "long.wav",
        "--wavenet_params",
        "wide.json",
        "--sample_size",
        0,
        "--recipe=classic",
    ]
    flags += ["--num_steps", 2, "--clip_seconds", 0]

    needed = 0
    with started(command_line("train", *flags, "--logdir", "free")) as process:
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            needed = max(needed, watched.memory_info().vms)
            time.sleep(0.02)

    def cap():
        psutil.Process().rlimit(psutil.RLIMIT_AS, (needed + 2**28,) * 2)

    result = train(*flags, "--logdir", "capped", "--piece_size", 262_144, preexec_fn=cap)
    assert result.stderr.count("ran out of memory") == 1
    assert record(tmp_path / "capped")["pieces"]["size"] < 100_000
    assert [row["samples"] for row in metrics(tmp_path / "capped")] == [200_000] * 2
    assert_same_tensors("free/model.ckpt-1", "capped/model.ckpt-1", 1e-5)


@pytest.mark.slow
def test_a_tower_that_xla_compiles_takes_a_step(tiny):
    for name, flags in (("plain", []), ("compiled", ["--xla"])):
        train(*tiny, "--num_steps", 1, "--sample_size", 60, "--logdir", name, *flags)
    assert_same_tensors("plain/model.ckpt-0", "compiled/model.ckpt-0", 1e-4)
