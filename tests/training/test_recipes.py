"""Where options come from, the fast recipe through the real command, and the time limits."""

import logging
import os
import re
import time
from dataclasses import asdict
from types import SimpleNamespace

import pytest

import wavenet
from tests.helpers import assert_same_tensors, metrics, record, refusal, tensors, train
from wavenet import InputError
from wavenet.runtime import machine
from wavenet.spec.architecture import Architecture
from wavenet.spec.params import ModelParams
from wavenet.spec.params_file import preset_names, read_params
from wavenet.spec.recipes import fast_recipe
from wavenet.storage.run_directory import RunDirectory
from wavenet.training.option_sources import checked_file_defaults, checked_options, merge_options
from wavenet.training.options import TrainOptions
from wavenet.training.preparation import prepare_run
from wavenet.training.reporting import recorder


@pytest.fixture
def resolved(corpus, tmp_path):
    """The options of a new run, or of one that has stored a record and no checkpoint."""

    def options(params, on_gpu=False, stores=False, **flags):
        directory = RunDirectory(tmp_path)
        run = prepare_run(directory, {"data_dir": corpus, **flags}, params).with_recipe(on_gpu)
        if stores:
            directory.write_record(run.record)
        return run.options

    return options


@pytest.mark.parametrize("preset", preset_names())
def test_every_preset_but_default_is_fast_and_its_options_are_valid(preset):
    params = read_params(preset).params
    file = checked_file_defaults(params.training, preset)
    assert file.recipe == ("classic" if preset == "default" else "fast")
    for on_gpu in (False, True):
        recipe = fast_recipe(Architecture(params), on_gpu)._asdict()
        assert checked_options(recipe, preset) == recipe


def test_classic_gives_the_released_options(resolved):
    released = wavenet.load("ljspeech").params.training
    assert asdict(resolved("vocoder", recipe="classic")).items() >= released.items()
    small = resolved("small", recipe="classic")
    assert small == TrainOptions(small.data_dir, sample_size=16_000, checkpoint_every=250)
    assert resolved("default") == TrainOptions(small.data_dir)


def test_the_recipe_follows_the_kind_of_device_but_not_the_cores(resolved, monkeypatch):
    options = resolved("small")
    assert (options.optimizer, options.smooth_codes) == ("muon", True)
    assert resolved("small", on_gpu=True).batch_size > options.batch_size
    monkeypatch.setattr(machine, "usable_cores", lambda: 64)
    assert resolved("small") == options


def test_a_flag_overrides_its_own_option_and_no_other(resolved):
    plain = asdict(resolved("small"))
    for flag, value in (("learning_rate", 0.5), ("sample_size", 9), ("optimizer", "sgd")):
        assert asdict(resolved("small", **{flag: value})) == {**plain, flag: value}


def test_a_files_options_belong_to_its_own_recipe(resolved):
    training = {"batch_size": 3, "seed": 5, "fast": {"warmup_steps": 7}}
    classic = resolved({"training": training})
    assert (classic.batch_size, classic.seed, classic.warmup_steps) == (3, 5, 0)
    switched = resolved({"training": training}, recipe="fast")
    assert (switched.batch_size, switched.seed, switched.warmup_steps) == (6, 5, 7)
    assert resolved({"training": {**training, "recipe": "fast"}}).batch_size == 3


@pytest.mark.parametrize("training", [{"fast": 3}, {"classic": {"data_dir": "/"}}])
def test_a_files_recipe_objects_are_checked_too(training):
    with pytest.raises(InputError, match=r"must be an object|cannot set"):
        checked_file_defaults(training, "p.json")


def test_stored_choices_outlast_a_change_of_device_but_not_of_parameters(resolved):
    first = resolved("small", stores=True)
    assert resolved(None, on_gpu=True) == first
    assert resolved("default") == TrainOptions(first.data_dir)


def test_a_presets_run_from_before_recipes_stays_classic_until_asked(caplog):
    caplog.set_level(logging.INFO)
    file = checked_file_defaults(read_params("small").params.training, "small")
    stored = {"sample_size": 16_000, "optimizer": "adam", "num_steps": 9_000}
    kept = merge_options({}, stored, file)
    assert kept.options.recipe == "classic" and not kept.left_to_the_recipe
    switched = merge_options({"recipe": "fast"}, stored, file)
    assert {"optimizer", "sample_size"} < switched.left_to_the_recipe
    assert switched.options.num_steps == 9_000
    assert "Changing --recipe from classic to fast" in caplog.text


def test_a_budget_is_timed_once_and_steps_take_it_back():
    file = checked_file_defaults({}, "none")
    stored = {"time_budget": 60.0, "num_steps": 500}
    assert merge_options({"time_budget": 60.0}, None, file).needs_timing
    assert not merge_options({"time_budget": 60.0}, stored, file).needs_timing
    assert merge_options({"time_budget": 90.0}, stored, file).needs_timing
    assert merge_options({"num_steps": 600}, stored, file).options.time_budget == 0
    assert "cannot be used together" in refusal("train", "--time_budget", 5, "--num_steps", 5)


@pytest.mark.parametrize("seconds_left, total", [(90, 19), (10**6, 1000)])
def test_the_bar_follows_the_limit_that_comes_first(monkeypatch, seconds_left, total):
    run = SimpleNamespace(
        options=TrainOptions(num_steps=1000), first_step=0, architecture=Architecture(ModelParams())
    )
    clock = SimpleNamespace(monotonic=lambda: 10.0 * step)
    monkeypatch.setattr(recorder, "time", clock)
    printer = recorder.Recorder(run, deadline=90 + seconds_left)
    for step in range(10):
        printer.record_step(
            SimpleNamespace(step=step, loss=1, samples=1, seconds=10, epochs=0), None
        )
    assert printer._bar.total == total


@pytest.mark.slow
def test_a_budget_chooses_steps_and_the_run_resumes_exactly_in_float16(tiny, tmp_path):
    flags = [*tiny, "--recipe=fast", "--gc_channels=4", "--validation_split=0.3", "--num_towers=2"]
    flags += ["--mixed_precision=float16", "--short_context=4", "--checkpoint_every=9999"]
    started = time.monotonic()
    # Told to stop at once, it has still chosen and stored the steps for its budget.
    result = train(*flags, "--logdir=budget", "--time_budget=30s", "--time_limit=0.1")
    spent = time.monotonic() - started
    steps = record(tmp_path / "budget")["options"]["num_steps"]
    step_seconds = float(re.search(r"A whole step takes ([0-9.]+) s", result.stdout).group(1))
    assert (30 - spent) / 2 - 1 < steps * step_seconds < 60
    assert "Recipe: fast" in result.stdout and "Stopped after 1 steps" in result.stdout

    # The timed steps have left no trace, and a resume crosses the end of the short context.
    flags += ["--decay_steps", steps, "--short_context_steps", 6, "--num_steps", 12]
    flags += ["--time_limit", 0]
    train(*flags, "--logdir", "whole")
    os.rename("budget", "moved")
    train(*flags, "--logdir", "moved")
    assert_same_tensors("whole/model.ckpt-11", "moved/model.ckpt-11")
    stored = tensors("moved/model.ckpt-11")
    assert {name.split("/")[0] for name in stored} == {"wavenet", "optimizer", "training"}
    assert stored["training/loss_scale"][0] == metrics(tmp_path / "moved")[-1]["loss_scale"]
