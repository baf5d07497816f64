"""A changed network and callbacks, through the real commands."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import soundfile

import wavenet
from tests.helpers import (
    ROOT,
    TINY,
    assert_same_tensors,
    execute,
    generate,
    metrics,
    refusal,
    saved_steps,
    summaries,
    tensors,
    train,
    wavenet_command,
    write_json,
)
from tests.network.test_changed import SCRIPT, SOURCE

pytestmark = pytest.mark.slow
ALL = "\n\nclass All(Dropout, LayerNorm, SmallLogits):\n    pass\n"
FUSABLE = {**TINY, "residual_channels": 16, "dilation_channels": 16}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("changed")
    (folder / "networks.py").write_text(SOURCE + ALL)
    write_json(folder / "p.json", FUSABLE)
    return folder


def flags_of(folder, corpus):
    flags = "--sample_size=300 --batch_size=2 --validation_split=0.3 --checkpoint_every=1"
    return ["--data_dir", corpus, "--wavenet_params", folder / "p.json", *flags.split()]


def network(folder, name):
    return f"--network={folder}/networks.py:{name}"


@pytest.fixture(scope="module")
def run(folder, corpus):
    flags = ["--num_steps=4", "--num_towers=2", "--device=cpu", "--clip_seconds=0.05"]
    result = train(
        *flags_of(folder, corpus), *flags, network(folder, "All"), "--logdir", folder / "run"
    )
    assert result.stderr == "" and result.stdout.count("The graph runs in place of the fused") == 1
    assert f"generate {folder}/run --network {folder}/networks.py:All" in result.stdout
    return folder / "run"


def test_its_weights_are_trained_and_its_loss_is_logged(run):
    gain = tensors(run / "model.ckpt-3")["wavenet/extra/layer0/gain"]
    assert 0 < abs(gain - 1).max() < 0.1
    assert all(0 < row["logit_loss"] < 1 for row in metrics(run))
    assert {"logit_loss", "generated"} < {value.tag for _, value in summaries(run)}


def test_a_resume_repeats_its_random_numbers(run, folder):
    shutil.copytree(run, "resumed", ignore=shutil.ignore_patterns("model.ckpt-[23].*"))
    assert "networks.py:All" in refusal("train", "--logdir=resumed")
    train("--logdir=resumed", "--clip_seconds=0", network(folder, "All"))
    assert_same_tensors(run / "model.ckpt-3", "resumed/model.ckpt-3")


def test_its_export_and_a_lone_checkpoint_run_only_on_that_network(run, folder):
    wavenet_command("export", run, "model.npz", network(folder, "All"))
    for path in run.glob("model.ckpt-3.*"):
        shutil.copy(path, ".")
    for model in ("model.npz", "model.ckpt-3"):
        assert "Give that class as --network" in refusal("generate", model)
    assert "has no weight layer0/gain" in refusal("generate", run, network(folder, "Relu"))
    Path("other.py").write_text((SOURCE + ALL).replace("1e-5", "1e-1"))
    assert "does not compute what" in refusal("generate", run, "--network=other.py:All")

    flags = ["--samples=50", "--wav_out_path=a.wav", network(folder, "All")]
    assert generate("model.npz", *flags).stdout.count("in place of the compiled sampler") == 1
    assert soundfile.info("a.wav").frames == 50
    assert "networks.py:All" in wavenet_command("inspect", run).stdout


def test_evaluate_scores_it_as_its_run_did_beside_a_stock_run(run, folder, corpus):
    train(*flags_of(folder, corpus), "--num_steps=2", "--clip_seconds=0", "--logdir=stock")
    wavenet_command("evaluate", run, "stock", network(folder, "All"), "--json=s.json")
    scored = [each["nats_per_sample"] for each in json.loads(Path("s.json").read_text())["runs"]]
    own = [metrics(each)[-1]["validation_loss"] for each in (run, Path("stock"))]
    assert scored == pytest.approx(own, rel=1e-5)

    assert "--restore_from" in refusal(
        "train", "--logdir=stock", "--num_steps=3", network(folder, "Relu")
    )
    assert "lacks the weights" in refusal("generate", "stock", network(folder, "LayerNorm"))
    flags = ["--restore_from=stock", "--learning_rate=0", "--num_steps=1", "--clip_seconds=0"]
    train("--data_dir", corpus, *flags, "--run_name=normed", network(folder, "LayerNorm"))
    assert (tensors("logdir/train/normed/model.ckpt-0")["wavenet/extra/layer1/gain"] == 1).all()


def test_an_edit_to_the_source_takes_effect_and_marks_its_checkpoints(folder, corpus):
    shutil.copytree(ROOT / "wavenet", "fork/wavenet")
    definition = Path("fork/wavenet/network/network.py")
    definition.write_text(definition.read_text().replace("tf.tanh(filter_)", "tf.nn.relu(filter_)"))
    flags = [*flags_of(folder, corpus), "--num_steps=2", "--clip_seconds=0"]
    environment = {**os.environ, "PYTHONPATH": "fork"}
    execute([sys.executable, "-m", "wavenet", "train", *flags, "--logdir=edited"], env=environment)
    train(*flags, "--logdir=subclassed", network(folder, "Relu"))
    assert metrics(Path("edited"))[1]["loss"] == metrics(Path("subclassed"))[1]["loss"]
    assert "the edited wavenet.Network" in refusal("generate", "edited")
    generate("edited", network(folder, "Relu"), "--samples=5")


@pytest.mark.parametrize(
    "given, message",
    [
        ("networks.py", "such as relu.py:Relu"),
        ("none.py:A", "no file"),
        ("a.py:Rleu", "has Relu, Dropout"),
    ],
)
def test_a_wrong_name_is_refused_before_a_run_is_made(tiny, given, message):
    Path("a.py").write_text(SOURCE)
    assert message in refusal("train", *tiny, "--network", given, "--logdir=run")
    assert not Path("run").exists()


def test_the_pages_script_tracks_its_run(folder):
    Path("networks.py").write_text(SOURCE)
    script = SCRIPT.replace("num_steps=20", "num_steps=3, clip_seconds=0, logdir='tracked'")
    Path("track.py").write_text(script)
    output = execute([sys.executable, "track.py"], env={**os.environ, "PYTHONPATH": str(ROOT)})
    assert output.stderr == ""
    rows = metrics(Path("tracked"))
    expected = [f"tracked {row['step']} {row['loss']}" for row in rows]
    expected.append(
        f"saved {Path('tracked/model.ckpt-2').absolute()} {rows[-1]['validation_loss']}"
    )
    assert [x for x in output.stdout.splitlines() if x.startswith(("tracked", "saved"))] == expected


def test_callbacks_get_each_row_and_an_error_in_one_loses_no_step(corpus):
    class Failing(wavenet.Callback):
        def __init__(self):
            self.rows = []

        def on_step(self, step, metrics):
            self.rows.append(metrics)
            if step == 3:
                raise ConnectionError

    options = {"data_dir": corpus, "wavenet_params": TINY, "logdir": "run", "clip_seconds": 0}
    with pytest.raises(wavenet.InputError, match="a list of wavenet"):
        wavenet.train(**options, callbacks=[Failing])
    failing = Failing()
    with pytest.raises(ConnectionError):
        wavenet.train(**options, checkpoint_every=2, validation_split=0.3, callbacks=[failing])
    assert failing.rows == metrics(Path("run")) and "validation_loss" in failing.rows[2]
    assert saved_steps(Path("run"))[-1] == 3
