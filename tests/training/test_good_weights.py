"""The weights that a run hands over, the figure that it gives for them, and what they know."""

import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

import wavenet
from tests.helpers import (
    RATE,
    ROOT,
    TINY,
    command_line,
    metrics,
    only_error,
    read_until,
    record,
    started,
    summaries,
    train,
    write_audio,
    write_json,
)
from wavenet.config.options import ExportOptions
from wavenet.evaluation.ranking import rank_runs
from wavenet.generation.export import export_model
from wavenet.runs.stored_model import read_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def overfitted(tmp_path_factory):
    """The plain command on a little noise, of which all that it learns is by heart."""
    folder = tmp_path_factory.mktemp("overfitted")
    for seed, name in enumerate(("ann", "bob")):
        noise = np.random.RandomState(seed).normal(0, 0.1, 2000)
        write_audio(folder / "audio" / name / "a.wav", noise, 22050)
    params = {**TINY, "sample_rate": 22050, "residual_channels": 16, "skip_channels": 32}
    params["training"] = {"clip_seconds": 0, "gc_channels": 2, "num_steps": 2000}
    flags = ["--data_dir", folder / "audio", "--logdir", folder / "run"]
    result = train(*flags, "--wavenet_params", write_json(folder / "p.json", params))
    (folder / "stdout").write_text(result.stdout)
    return folder / "run"


def held_out_losses(run):
    return {row["step"]: row["validation_loss"] for row in metrics(run) if "validation_loss" in row}


def test_the_plain_command_is_fast_holds_audio_out_and_names_its_end(overfitted):
    stdout = (overfitted.parent / "stdout").read_text()
    assert "Recipe: fast, the default" in stdout and re.search("(run ends|steps end) in ", stdout)
    assert record(overfitted)["held_out_data"]["samples"] == 200


def test_a_run_that_overfits_stops_and_stands_for_its_best_weights(overfitted):
    losses = held_out_losses(overfitted)
    best, last = min(losses, key=losses.get), max(losses)
    assert last < 1000 and losses[last] > losses[best] + 0.05
    assert "More audio would help" in (overfitted.parent / "stdout").read_text()
    assert read_model(overfitted).path.name == f"model.ckpt-{best}"
    assert read_model(overfitted / "last").path.name == f"model.ckpt-{last}"
    assert rank_runs([str(overfitted)])[0].runs[0].status.state == "overfitted"


def test_it_goes_on_only_when_told_to_and_then_from_the_newest(overfitted):
    run = shutil.copytree(overfitted, Path("run"))
    steps = len(metrics(run))
    assert "--stop_overfitting false" in train("--logdir", run).stdout
    result = train("--logdir", run, "--stop_overfitting=false", "--num_steps", steps + 1)
    assert f"model.ckpt-{steps - 1} at step {steps}" in result.stdout


@pytest.mark.drill
def test_a_stop_scores_its_weights_and_every_view_gives_that_figure(tiny):
    flags = ["--recipe=fast", "--validation_split=0.3", "--validation_samples=900", "--logdir=run"]
    flags += ["--num_steps=100000", "--checkpoint_every=100000", "--ema_decay=0.99"]
    with started(command_line("train", *tiny, *flags)) as process:
        read_until(process, "step 20 ")
        process.send_signal(signal.SIGINT)
        process.communicate()
    run = Path("run")
    step, loss = max(held_out_losses(run).items())
    assert process.returncode == 130 and record(run)["best"]["step"] == step >= 20

    shown = [value.simple_value for _, value in summaries(run) if value.tag == "validation_loss"]
    ranked = rank_runs(["run"])[0].runs[0].status.held_out_loss
    evaluated = wavenet.evaluate(run).runs[0]
    assert [shown[-1], ranked, evaluated.nats_per_sample] == pytest.approx(3 * [loss], rel=1e-6)
    assert evaluated.samples < record(run)["held_out_data"]["samples"]
    assert wavenet.evaluate(run, averaged=False).runs[0].nats_per_sample != pytest.approx(loss)


@pytest.mark.parametrize("into", ["empty", "another run"])
def test_a_copied_checkpoint_knows_its_parameters_and_speakers(overfitted, trained, into):
    folder = shutil.copytree(trained, Path("copy")) if into == "another run" else Path()
    source = read_model(overfitted).path
    for part in overfitted.glob(f"{source.name}.*"):
        shutil.copy(part, folder / part.name.replace(source.name, "mine.ckpt"))
    model = wavenet.load(folder / "mine.ckpt")
    assert model.sample_rate == 22050 != RATE and len(model.generate(5, speaker="bob")) == 5


def test_weights_in_any_form_know_what_they_and_their_ancestors_heard(overfitted, capsys):
    audio = overfitted.parent / "audio"
    export_model(str(overfitted), Path("model.npz"), ExportOptions())
    write_audio(Path("new/ann/a.wav"), np.random.RandomState(9).normal(0, 0.1, 900), 22050)
    train("--restore_from=model.npz", "--data_dir=new", "--run_name=child", "--num_steps=1")
    child = Path("logdir/train/child")
    for model in (overfitted, "model.npz", child):
        words = ["--data_dir", audio, "--validation_dir", audio, "--restore_from", model]
        assert "have been trained on all of" in only_error(train(*words, code=2).stderr)

    capsys.readouterr()
    scores = wavenet.evaluate("model.npz", child, data_dir=audio)
    assert [len(run.trained_on) for run in scores.runs] == [2, 2]
    assert "No winner" in capsys.readouterr().out


def test_an_export_that_does_not_list_its_audio_is_not_scored_on_its_own_corpus():
    release = ROOT / "tests/releases/e68deba"
    flags = ["--restore_from", release / "fast_recipe.npz", "--num_steps=1"]
    flags += ["--data_dir", shutil.copytree(release / "audio", "renamed")]
    assert "Nothing is held out" in train(*flags).stdout
    assert "may be any part" in only_error(train(*flags, "--validation_split=0.3", code=2).stderr)


def test_an_export_and_a_copied_checkpoint_read_audio_as_their_run_did(tiny, corpus):
    train(*tiny, "--normalize_peak", "--num_steps=1", "--logdir=run")
    export_model("run", Path("model.npz"), ExportOptions())
    for part in Path("run").glob("model.ckpt-0.*"):
        shutil.copy(part, part.name)
    scores = wavenet.evaluate("run", "model.npz", "model.ckpt-0", data_dir=corpus)
    assert len({run.nats_per_sample for run in scores.runs}) == 1


def test_a_model_gains_speakers_and_starts_from_the_same_sound(tiny, corpus):
    first = wavenet.train(
        data_dir=corpus, wavenet_params=TINY, sample_size=700, num_steps=3, clip_seconds=0
    )
    flags = ["--gc_channels=3", "--learning_rate=0", "--num_steps=1", "--run_name=voices"]
    train(*tiny, *flags, "--restore_from", first.logdir)
    audio = np.sin(np.arange(50, dtype=np.float32)) / 2
    before = wavenet.load(first.logdir).logits(audio)
    after = wavenet.load("logdir/train/voices").logits(audio, speaker="bob")
    np.testing.assert_allclose(after, before, atol=1e-5)


@pytest.mark.drill
def test_a_rare_value_in_the_last_batch_does_not_lose_the_run():
    frames = np.random.RandomState(0).normal(size=(4000, 2))
    frames[:, 1] = np.arange(4000) == 2500
    Path("frames").mkdir()
    np.save("frames/a.npy", frames)
    params = {"target": "npy", "target_channels": 2, "mixture_components": 1, "dilations": [1]}
    params.update(initial_filter_width=2, skip_channels=8, residual_channels=4, dilation_channels=4)
    flags = ["--data_dir=frames", "--wavenet_params", write_json(Path("p.json"), params)]
    flags += ["--recipe=fast", "--batch_size=1", "--sample_size=50", "--clip_seconds=0"]
    flags += ["--validation_split=0", "--lr_schedule=constant", "--learning_rate=0.03"]
    train(*flags, "--logdir=long", "--num_steps=240")
    worst = max(metrics(Path("long"))[160:], key=lambda row: row["loss"])
    assert worst["loss"] > 100  # Far over what counts as absurd.
    train(*flags, "--logdir=run", "--num_steps", worst["step"] + 1)
    assert read_model("run").path.name == f"model.ckpt-{worst['step']}"
