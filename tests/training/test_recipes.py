"""Where options come from, the fast recipe through the real command, and the time limits."""

import logging
import os
import re
import time
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.helpers import (
    TINY,
    assert_same_tensors,
    metrics,
    option_layers,
    record,
    refusal,
    tensors,
    train,
    write_json,
)
from wavenet import InputError
from wavenet.config.architecture import Architecture
from wavenet.config.options import ExportOptions, LaunchOptions, TrainOptions
from wavenet.config.params import ModelParams
from wavenet.config.params_file import preset_names, read_params
from wavenet.config.recipes import fast_recipe
from wavenet.config.settings import check_options
from wavenet.config.width import Hardware
from wavenet.generation.export import export_model
from wavenet.runs.directory import RunDirectory
from wavenet.training.clock import Clock, Pace
from wavenet.training.cluster import Cluster
from wavenet.training.fitting import fitted
from wavenet.training.messages import StepBar
from wavenet.training.preparation import prepare_run


@pytest.fixture
def resolved(corpus, tmp_path):
    """The options of a new run, or of one that has stored a record and no checkpoint."""

    def options(params, on_gpu=False, stores=False, **flags):
        directory = RunDirectory(tmp_path)
        flags = {"data_dir": str(corpus), **flags}
        run = prepare_run(directory, flags, LaunchOptions(wavenet_params=params))
        run = fitted(run, Hardware(on_gpu))
        if stores:
            directory.write_record(replace(run.record, options=asdict(run.options)))
        return run.options

    return options


@pytest.mark.parametrize("preset", preset_names())
def test_every_preset_is_fast_and_its_options_are_valid(preset):
    assert option_layers(preset).recipe == "fast"
    for on_gpu in (False, True):
        recipe = fast_recipe(read_params(preset).params, on_gpu)._asdict()
        assert check_options(TrainOptions, recipe, preset) == recipe


@pytest.mark.parametrize(
    "name, value",
    {
        "optimizer": "sgd",
        "momentum": 0.5,
        "learning_rate": 0.1,
        "batch_size": 2,
        "sample_size": 9,
    }.items(),
)
def test_only_the_recipes_own_option_chooses_it(resolved, name, value):
    plain = asdict(resolved("default"))
    for options in (resolved("default", **{name: value}), resolved({"training": {name: value}})):
        changed = {key: own for key, own in asdict(options).items() if own != plain[key]}
        changed.pop("muon_learning_rate", None)  # It follows --learning_rate.
        assert changed == {name: value}


def test_fine_tuning_warms_up_unless_told_otherwise():
    assert option_layers("small").resolve().warmup_steps == 0
    assert option_layers("tts", restore_from="kathleen").resolve().warmup_steps == 50
    assert option_layers(restore_from="run", warmup_steps=0).resolve().warmup_steps == 0


def test_parameters_that_an_earlier_release_stored_keep_the_recipe_that_they_implied(resolved):
    assert resolved(None, restore_from="ljspeech").recipe == "classic"


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    ["--optimizer sgd --momentum 0.5 --sample_size 0", "--optimizer rmsprop --sample_size 900"],
)
def test_a_classic_command_line_does_what_its_flags_say(corpus, flags):
    flags = [*flags.split(), "--batch_size", "1", "--learning_rate", "0.002", "--num_steps", "4"]
    params = write_json(Path("p.json"), TINY)
    train(
        "--data_dir", corpus, "--wavenet_params", params, "--logdir=run", "--clip_seconds=0", *flags
    )
    options = record(Path("run"))["options"]
    assert options["recipe"] == "fast" and metrics(Path("run"))[0]["learning_rate"] == 0.002
    assert [str(options[flag[2:]]) for flag in flags[::2]] == flags[1::2]
    assert any(name.startswith(f"optimizer/{flags[1]}/") for name in tensors("run/model.ckpt-3"))


@pytest.mark.slow
def test_classic_weights_bring_their_recipe_also_through_an_export(real_data, resolved):
    source = next(real_data.glob("reference/*/*.index")).parent
    export_model(str(source), Path("classic.npz"), ExportOptions())
    for model in (source, "classic.npz"):
        assert resolved(None, restore_from=model).recipe == "classic"


def test_the_classic_recipe_has_the_classic_tools_options(resolved):
    for preset in ("default", "small"):
        options = resolved(preset, recipe="classic")
        assert options == TrainOptions(options.data_dir, recipe="classic")


def test_the_fast_recipe_holds_audio_out_unless_told_otherwise(resolved):
    assert resolved("default").validation_split == 0.05
    assert resolved("default", validation_split=0).validation_split == 0


@pytest.mark.parametrize("preset", ["default", "anyvoice"])
def test_on_a_gpu_the_default_length_follows_the_corpus(resolved, preset):
    # Each of the eight recordings is one chunk, or at the vocoder's rate up to five.
    options = resolved(preset, on_gpu=True, validation_split=0)
    assert 100 <= options.num_steps * options.batch_size / 8 <= 500
    assert resolved(preset, on_gpu=True, num_steps=99_999).num_steps == 99_999


@pytest.mark.parametrize(
    "keys", [{"sampling_rate": 22050}, {"Sample_Rate": 1}, {"training": {"fast": {"num_step": 5}}}]
)
def test_a_near_miss_in_a_new_runs_file_is_an_error(resolved, keys, caplog):
    with pytest.raises(InputError, match=r"Did you mean (sample_rate|num_steps)"):
        resolved(keys)
    assert "ignoring" not in caplog.text


@pytest.mark.parametrize(
    "key", ["upsample_features", "MFSC_channels", "gc_channels", "out_channels"]
)
def test_a_forks_key_only_draws_a_warning(resolved, key, caplog):
    resolved({key: 60})
    assert f'ignoring the unknown key "{key}"' in caplog.text


def test_the_recipe_follows_the_kind_of_device(resolved):
    options = resolved("small")
    assert (options.optimizer, options.smooth_codes) == ("muon", True)
    assert resolved("small", on_gpu=True).sample_size > options.sample_size


def test_a_flag_overrides_its_own_option_and_no_other(resolved):
    plain = asdict(resolved("small"))
    for flag, value in (("muon_learning_rate", 0.5), ("sample_size", 9), ("optimizer", "sgd")):
        assert asdict(resolved("small", **{flag: value})) == {**plain, flag: value}


def test_the_learning_rate_scales_muons_unless_that_is_given_too(resolved):
    assert resolved("small", learning_rate=8e-6).muon_learning_rate == pytest.approx(2e-5)
    assert resolved("small", learning_rate=0).muon_learning_rate == 0
    assert resolved("small", learning_rate=1, muon_learning_rate=3).muon_learning_rate == 3
    in_a_file = {"extends": "small", "training": {"learning_rate": 0.004}}
    assert resolved(in_a_file).muon_learning_rate == 0.01
    stored = {
        "recipe": "fast",
        "optimizer": "muon",
        "learning_rate": 0.1,
        "muon_learning_rate": 0.7,
    }
    assert option_layers(stored=stored, learning_rate=0.1).resolve().muon_learning_rate == 0.7
    assert option_layers(stored=stored, learning_rate=0.01).resolve().muon_learning_rate == 0.07


def test_a_files_options_belong_to_its_own_recipe(resolved):
    training = {"recipe": "classic", "batch_size": 3, "seed": 5, "fast": {"warmup_steps": 7}}
    classic = resolved({"training": training})
    assert (classic.batch_size, classic.seed, classic.warmup_steps) == (3, 5, 0)
    switched = resolved({"training": training}, recipe="fast")
    assert (switched.batch_size, switched.seed, switched.warmup_steps) == (6, 5, 7)
    assert resolved({"training": {**training, "recipe": "fast"}}).batch_size == 3
    base = write_json(Path("base.json"), {"training": training})
    assert resolved({"extends": str(base), "training": {"recipe": "fast"}}) == switched


@pytest.mark.parametrize("training", [{"fast": 3}, {"classic": {"data_dir": "/"}}])
def test_a_files_recipe_objects_are_checked_too(training):
    with pytest.raises(InputError, match=r"must be an object|cannot set"):
        option_layers({"training": training})


def test_stored_choices_outlast_a_change_of_device_but_not_of_parameters(resolved):
    first = resolved("small", stores=True)
    assert resolved(None, on_gpu=True) == first
    assert resolved("default").sample_size > first.sample_size


def test_a_change_of_recipe_prints_each_option_that_it_changes(resolved, caplog):
    caplog.set_level(logging.INFO)
    before = asdict(resolved("small", stores=True, recipe="classic", num_steps=9_000))
    assert asdict(resolved(None)) == before and "Changing" not in caplog.text
    after = asdict(resolved(None, recipe="fast"))
    changed = {name for name in before if before[name] != after[name]}
    assert set(re.findall(r"Changing --(\w+)", caplog.text)) == changed
    assert {"optimizer", "sample_size"} < changed and "num_steps" not in changed


def test_a_budget_is_timed_once_and_steps_take_it_back():
    stored = {"recipe": "fast", "time_budget": 60.0, "num_steps": 500}
    for earlier, budget, is_new in (({}, 60.0, True), (stored, 60.0, False), (stored, 90.0, True)):
        layers = option_layers(stored=earlier, time_budget=budget)
        assert layers.has_new_budget(layers.resolve()) == is_new
    assert option_layers(stored=stored, num_steps=600).resolve().time_budget == 0
    assert "cannot be used together" in refusal("train", "--time_budget", 5, "--num_steps", 5)


@pytest.mark.parametrize("every, slowdown", [(1, 1), (50, 3), (0, 0.5)])
def test_a_budget_is_kept_whatever_its_first_timing_missed(monkeypatch, every, slowdown):
    """On a simulated clock. The timing saw neither a save's cost nor the machine's later load."""
    now = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(time, "monotonic", lambda: now.seconds)
    monkeypatch.setattr(
        "wavenet.training.clock.measure_pace", lambda *_: Pace(0.1, 0.1, checkpoint=0)
    )
    options = TrainOptions(time_budget=100.0, checkpoint_every=every)
    trainer = SimpleNamespace(
        options=options,
        progress=SimpleNamespace(steps=0),
        cluster=Cluster(),
        steps_per_epoch=500,
        samples_per_step=1,
        end_at=lambda steps: setattr(trainer, "options", replace(options, num_steps=steps)),
    )
    run = SimpleNamespace(options=options, first_step=0, needs_timing=True, max_steps=10**9)
    clock = Clock(run, trainer, None, started=0.0)
    while trainer.progress.steps < trainer.options.num_steps:
        step = trainer.progress.steps
        trainer.progress.steps += 1
        now.seconds += 0.1 * slowdown
        clock.after_step(SimpleNamespace(step=step, seconds=0.1 * slowdown, samples=1), 0)
        if step in clock.timetable.checkpoints(trainer.options.num_steps):
            with clock.timing_a_checkpoint():
                now.seconds += 0.5
    assert 95 < now.seconds < 100


def test_after_a_slow_start_the_end_is_named_at_once_and_then_corrected(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(time, "monotonic", lambda: 50.0)
    options = TrainOptions(num_steps=6000, checkpoint_every=9999)
    trainer = SimpleNamespace(
        options=options,
        progress=SimpleNamespace(steps=0),
        cluster=Cluster(),
        steps_per_epoch=500,
        samples_per_step=1,
    )
    run = SimpleNamespace(options=options, first_step=0, needs_timing=False, max_steps=10**9)
    clock = Clock(run, trainer, None, started=0.0)
    for step, seconds in enumerate([5, 0.2] + 300 * [0.1]):  # The first includes set-up.
        trainer.progress.steps += 1
        clock.after_step(SimpleNamespace(step=step, seconds=seconds, samples=1), 0)
    assert re.findall(r"ends in about (\d+)m", caplog.text) == ["20", "10"]


@pytest.mark.parametrize("seconds_left, total", [(90, 19), (10**6, 1000)])
def test_the_bar_follows_the_limit_that_comes_first(monkeypatch, seconds_left, total):
    monkeypatch.setattr(time, "monotonic", lambda: 10.0 * step)
    run = SimpleNamespace(
        options=TrainOptions(), architecture=Architecture(ModelParams()), first_step=0, is_dry=False
    )
    bar = StepBar(run, 1000, deadline=90 + seconds_left)
    for step in range(10):
        bar.show(SimpleNamespace(step=step, loss=1, samples=1, seconds=10, epochs=0), 1000)
    assert bar.total == total


@pytest.mark.drill
def test_a_budget_chooses_steps_and_the_run_resumes_exactly_in_float16(tiny, tmp_path):
    flags = [*tiny, "--recipe=fast", "--gc_channels=4", "--validation_split=0.3", "--num_towers=2"]
    flags += ["--mixed_precision=float16", "--short_context=4", "--checkpoint_every=9999"]
    # Told to stop at once, it has still chosen and stored the steps for its budget.
    result = train(*flags, "--logdir=budget", "--time_budget=5m", "--time_limit=0.1")
    steps = record(tmp_path / "budget")["options"]["num_steps"]
    assert f"gives about --num_steps {steps}\n" in result.stdout
    assert "Recipe: fast" in result.stdout and "Stopped after 1 step." in result.stdout

    # The timed steps have left no trace, and a resume crosses the end of the short context.
    flags += ["--decay_steps", steps, "--short_context_steps", 6, "--num_steps", 12]
    flags += ["--time_limit", 0]
    train(*flags, "--logdir", "whole")
    os.rename("budget", "moved")
    train(*flags, "--logdir", "moved")
    assert_same_tensors("whole/model.ckpt-11", "moved/model.ckpt-11")
    stored = tensors("moved/model.ckpt-11")
    assert {name.split("/")[0] for name in stored} == {
        "wavenet",
        "optimizer",
        "average",
        "training",
    }
    assert stored["training/loss_scale"][0] == metrics(tmp_path / "moved")[-1]["loss_scale"]
