"""The real command on stand-in GPUs."""

import itertools
import json
import os
import platform
import shutil
import threading
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from tests import stand_in_gpu
from tests.helpers import (
    TINY,
    TINY_VOCODER,
    audio_corpus,
    generate,
    metrics,
    only_error,
    record,
    saved_steps,
    tone,
    train,
    write_audio,
    write_json,
)
from tests.releases.pin import write_text_corpus
from wavenet.config.params_file import preset_names
from wavenet.data.reader import Reader
from wavenet.data.schedule import Schedule
from wavenet.system.tf_compat import tf

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    if not shutil.which("gcc") or (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        pytest.skip("the stand-in GPU needs gcc, and Linux on x86-64")
    return stand_in_gpu.build(tmp_path_factory.mktemp("stand_in_gpu"))


@pytest.fixture
def gpus(libraries):
    """The environment for a command, with these settings of the stand-in."""

    def environment(**settings):
        return {**os.environ, "LD_LIBRARY_PATH": str(libraries), **settings}

    return environment


@pytest.fixture
def speech(tmp_path):
    for speaker in (1, 2, 3):
        write_audio(tmp_path / "audio" / f"p{speaker}_1.wav", tone(200, 40_000 + 7_000 * speaker))
    return ["--data_dir", "audio", "--gc_channels", 8, "--clip_seconds", 0]


def traced_ops(run):
    """The kinds of op in the last traced step, by device."""
    events = json.loads((run / "timeline.trace").read_text())["traceEvents"]
    ops = {}
    for event in events:
        if "device" in event["args"]:
            ops.setdefault(event["args"]["device"], set()).add(event["name"])
    return ops


@pytest.mark.parametrize(
    "params, cards, narrow_type",
    [(TINY, 3, "bfloat16"), (TINY_VOCODER, 2, "float16")],
    ids=["codes", "mel"],
)
@pytest.mark.drill
def test_a_step_stays_on_the_cards(gpus, speech, tmp_path, params, cards, narrow_type):
    # Wide enough that its weights alone would be far over the limit on bytes.
    params = write_json(tmp_path / "p.json", {**params, "skip_channels": 256})
    flags = [*speech, "--wavenet_params", params, "--num_gpus", cards, "--sample_size", 4_000]
    flags += [
        "--recipe=classic",
        "--store_metadata",
        "--clip_norm",
        1,
        "--ema_decay",
        0.9,
        "--batch_size",
        2,
    ]
    flags += ["--recipe", "fast", "--mixed_precision", narrow_type]
    for steps in (3, 7):
        counted = gpus(FAKE_COUNTS=f"counts{steps}")
        result = train(*flags, "--logdir", steps, "--num_steps", steps, env=counted)
    assert result.stderr == "" and "only when their work was sent" in result.stdout

    step = stand_in_gpu.counts_per_step("counts3", "counts7", steps=4)
    assert step.blas_calls > 10 * cards
    assert 0 < step.copies_between <= 4 * cards
    assert 0 < step.bytes_to_host <= 64 * 1024

    ops = traced_ops(tmp_path / "7")
    assert "ResourceApplyAdam" in ops["GPU:0"]
    assert all("MatMul" in ops[f"GPU:{card}"] for card in range(cards))
    on_the_cpu = {op for op in ops.get("CPU:0", ()) if not op.startswith("_") and op != "unknown"}
    assert on_the_cpu <= {"Const", "NoOp"}
    assert all("Unstage" in ops[f"GPU:{card}"] for card in range(cards)), "a piece was not ready"


@pytest.mark.parametrize(
    "preset",
    [p if p == "tts" else pytest.param(p, marks=pytest.mark.drill) for p in preset_names()],
)
def test_every_preset_takes_steps_on_a_card(gpus, preset, real_data, espeak):
    """A shape that is computed on the card comes back as zeros, and so stops the run."""
    flags = ["--data_dir", "clips", "--wavenet_params", preset, "--num_gpus=1", "--batch_size=2"]
    if preset == "singing":
        for folder in ("clips", "conditions"):
            Path(folder).mkdir()
            np.save(f"{folder}/a.npy", np.random.RandomState(0).normal(size=(400, 64)))
        flags.append("--features_dir=conditions")
    else:
        write_text_corpus(real_data, Path("clips"))
    train(*flags, "--num_steps=3", "--clip_seconds=0", "--logdir=run", env=gpus())
    assert [row["loss"] for row in metrics(Path("run"))] == [0, 0, 0]


@pytest.mark.drill
def test_the_gradient_copies_no_activations_within_a_card(gpus, speech):
    flags = [*speech, "--wavenet_params=small", "--num_gpus=1", "--validation_split=0"]
    for steps in (2, 4):
        train(*flags, "--logdir", steps, "--num_steps", steps, env=gpus(FAKE_COUNTS=f"n{steps}"))
    assert stand_in_gpu.counts_per_step("n2", "n4", steps=2).bytes_within < 2**22


@pytest.mark.drill
def test_a_card_never_stops_to_time_kernels_for_a_new_length(gpus, tmp_path):
    for length in range(3_000, 30_000, 1_700):
        write_audio(tmp_path / "audio" / f"p1_{length}.wav", tone(200, length))
    flags = ["--data_dir=audio", "--wavenet_params", write_json(tmp_path / "p.json", TINY)]
    flags += ["--recipe=classic", "--gc_channels=4", "--clip_seconds=0", "--num_gpus=1"]
    for steps in (2, 12):
        train(*flags, "--logdir", steps, "--num_steps", steps, env=gpus(FAKE_COUNTS=f"n{steps}"))
    assert len({row["samples"] for row in metrics(tmp_path / "12")}) > 8
    step = stand_in_gpu.counts_per_step("n2", "n12", steps=10)
    assert step.launches > 0 and step.timings == 0


@pytest.mark.drill
def test_a_failed_allocation_shrinks_the_pieces_until_the_next_resume(gpus, speech, tmp_path):
    wide = write_json(tmp_path / "p.json", {**TINY, "quantization_channels": 4096})
    flags = [*speech, "--wavenet_params", wide, "--logdir", "run"]
    result = train(*flags, "--num_steps", 2, env=gpus(FAKE_STOLEN_MB="15500"))
    assert "ran out of memory" in result.stderr and len(metrics(tmp_path / "run")) == 2
    shrunk = record(tmp_path / "run")["pieces"]["size"]
    assert train(*flags, "--num_steps", 3, env=gpus()).stderr == ""
    assert record(tmp_path / "run")["pieces"]["size"] > 2 * shrunk


@pytest.mark.parametrize("failures, outcome", [(3, "queued"), (10**6, "refused")])
def test_the_reader_outwaits_a_full_card_but_not_for_ever(corpus, failures, outcome):
    class Session:
        left = failures
        is_full = threading.Event()

        def run(self, _op, feed=None):
            if feed and self.left:
                self.left -= 1
                if self.left <= failures - 3:
                    self.is_full.set()
                time.sleep(0.01)
                raise tf.errors.ResourceExhaustedError(None, None, "OOM")

    with tf.Graph().as_default():
        audio = audio_corpus(corpus)
        schedule = Schedule(audio, None, seed=0)
        reader = Reader(audio, schedule, tf.train.Coordinator(), context=4, cards=["/cpu:0"])
        sess, steps = Session(), ([position] for position in itertools.count())
        reader.start_steps(sess, steps, lambda examples, _: [examples], ahead=2)
        reader.start_threads(sess, 1)
        assert Session.is_full.wait(30)
        with (
            pytest.raises(tf.errors.ResourceExhaustedError)
            if outcome == "refused"
            else nullcontext()
        ):
            assert reader.next_step().pieces
        reader.coord.request_stop()


@pytest.mark.drill
def test_a_failed_start_of_cublas_names_its_cause_and_loses_nothing(gpus, trained, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    flags = ["--logdir", run, "--num_gpus", 2, "--num_steps", 13]
    error = only_error(train(*flags, env=gpus(FAKE_FAIL_BLAS="1"), code=1).stderr)
    assert "No blas support" in error and "its memory is full" in error
    assert saved_steps(run) == saved_steps(trained)


@pytest.mark.drill
def test_a_driver_without_a_usable_gpu_is_explained(gpus, libraries, tiny, tmp_path):
    hidden = gpus(FAKE_GPUS="0", CUDA_VISIBLE_DEVICES="")
    result = train(*tiny, "--num_steps", 1, env=hidden)
    assert "no usable GPU: CUDA_VISIBLE_DEVICES='' hides every card" in result.stderr
    assert "no GPU is in use" in result.stdout

    lacking = shutil.ignore_patterns("*cublasLt*", "*cufft*", "*cusolver*", "*cusparse*", "*cudnn*")
    shutil.copytree(libraries, "partial", symlinks=True, ignore=lacking)
    partial = gpus(LD_LIBRARY_PATH=str(tmp_path / "partial"))
    error = only_error(train(*tiny, "--device", "gpu", env=partial, code=2).stderr)
    assert all(f"libcu{name}.so" in error for name in ("blasLt", "fft", "solver", "sparse", "dnn"))


def test_generating_through_the_graph_opens_no_card(gpus, exported):
    flags = ["--gc_id", 0, "--samples", 3, "--fast_generation", "false"]
    assert generate(exported, *flags, env=gpus(FAKE_CTX="1")).stderr == ""
