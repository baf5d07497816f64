"""The batch that a new run chooses, and the options that follow it."""

import os
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import (
    TINY,
    assert_same_tensors,
    option_layers,
    record,
    train,
    write_audio,
    write_json,
)
from wavenet.config.options import MAX_STEPS, LaunchOptions, TrainOptions
from wavenet.config.params_file import preset_names
from wavenet.config.settings import check_options
from wavenet.config.width import Hardware, widened
from wavenet.runs.directory import RunDirectory
from wavenet.training.fitting import fitted
from wavenet.training.preparation import prepare_run

FOLLOWING = {
    "num_steps",
    "short_context_steps",
    "muon_learning_rate",
    "muon_weight_decay",
    "momentum",
}


@pytest.fixture(scope="module")
def minute(tmp_path_factory):
    noise = np.random.RandomState(0).uniform(-0.3, 0.3, 60 * 16_000)
    return write_audio(tmp_path_factory.mktemp("minute") / "noise.wav", noise, 16_000).parent


@pytest.fixture
def new_run(minute):
    def run(hardware=(), params="small", stores=False, **flags):
        flags = {"data_dir": str(minute), **flags}
        prepared = prepare_run(
            RunDirectory(Path("run")), flags, LaunchOptions(wavenet_params=params)
        )
        prepared = fitted(prepared, Hardware(*hardware))
        if stores:
            Path("run").mkdir(exist_ok=True)
            stored = replace(prepared.record, options=asdict(prepared.options))
            prepared.directory.write_record(stored)
        return prepared

    return run


def cpu(cores, workers=1):
    return False, cores, workers


def differences(options, others):
    return {name for name, value in asdict(options).items() if value != getattr(others, name)}


def test_more_cores_take_a_wider_batch_and_fewer_steps(new_run):
    chosen = [new_run(cpu(cores)).options for cores in (1, 2, 8, 16)]
    expected = [(6, 1_300), (12, 723), (24, 434), (48, 289)]
    assert [(each.batch_size, each.num_steps) for each in chosen] == expected


def test_a_given_batch_stays_on_any_machine_and_the_rest_follows(new_run):
    tuned, wide = (new_run(cpu(64), batch_size=batch).options for batch in (6, 48))
    assert (tuned.num_steps, tuned.muon_learning_rate) == (1_300, 0.02)
    assert differences(wide, tuned) == {"batch_size", *FOLLOWING}
    assert wide == new_run(cpu(1), batch_size=48).options == new_run(cpu(16)).options
    decay = [
        each.num_steps * each.muon_learning_rate * each.muon_weight_decay for each in (tuned, wide)
    ]
    assert decay[0] == pytest.approx(decay[1], rel=0.01)
    assert differences(new_run(batch_size=2).options, tuned) == {"batch_size"}


@pytest.mark.parametrize("towers, workers", [(8, 1), (1, 8), (2, 4)])
def test_the_recipe_follows_the_batch_of_all_towers_and_workers(new_run, towers, workers):
    alone = new_run(batch_size=48).options
    for flags in ({"batch_size": 6}, {}):
        shared = new_run(cpu(16, workers), num_towers=towers, **flags).options
        assert differences(shared, alone) <= {"batch_size", "num_towers"}


@pytest.mark.parametrize(
    "name, value", {"num_steps": 5_000, "warmup_steps": 500, "learning_rate": 0.001}.items()
)
def test_an_option_that_suits_one_batch_keeps_the_tuned_batch_and_never_follows(
    new_run, name, value
):
    in_a_file = {"extends": "small", "training": {name: value}}
    for run in (new_run(cpu(64), **{name: value}), new_run(cpu(64), in_a_file)):
        assert (run.options.batch_size, getattr(run.options, name)) == (6, value)
    assert getattr(new_run(batch_size=48, **{name: value}).options, name) == value


def test_little_audio_or_little_time_keeps_the_batch_narrow(new_run, corpus):
    assert new_run(cpu(64), data_dir=str(corpus)).options.batch_size == 6
    batches = [new_run(cpu(16), time_budget=time).options.batch_size for time in (0.5, 600.0)]
    assert batches == [6, 48]


def test_gpus_share_a_wide_batch_even_for_a_given_length(new_run, minute):
    flags = {"num_steps": 50_000, "validation_split": 0.0}
    one, four = (new_run((True,), num_towers=towers, **flags).options for towers in (1, 4))
    assert (one.batch_size, four.batch_size, four.num_steps) == (48, 12, 50_000)
    assert one.muon_learning_rate == four.muon_learning_rate > 0.04


@pytest.mark.parametrize("flags", [{"batch_size": 6}, {"num_towers": 4}])
def test_until_the_first_checkpoint_another_batch_is_fitted_anew(new_run, flags):
    afresh = new_run(cpu(16), **flags).options
    first = new_run(cpu(16), stores=True).options
    assert new_run(cpu(1), None, stores=True).options == first
    assert new_run(cpu(16), None, **flags).options == afresh


@pytest.mark.parametrize("params", ["vocoder", "voice"])
def test_until_the_first_checkpoint_other_parameters_are_fitted_anew(new_run, params):
    afresh = new_run(cpu(16), params)
    new_run(cpu(16), stores=True)
    again = new_run(cpu(16), params)
    assert differences(again.options, afresh.options) <= {"validation_split"}
    assert again.needs_timing == afresh.needs_timing == (params == "voice")


@pytest.mark.parametrize("flags", [{"sample_size": 48}, {"optimizer": "sgd"}])
def test_nothing_follows_short_chunks_or_another_optimiser(new_run, flags):
    wide, tuned = (new_run(batch_size=batch, **flags).options for batch in (48, 6))
    assert differences(wide, tuned) == {"batch_size"}


def test_a_new_speakers_vector_keeps_all_its_steps():
    options = option_layers("small").resolve()
    assert widened(options, 8) and not widened(replace(options, new_speakers_only=True), 8)


def test_the_classic_recipe_follows_nothing(new_run):
    options = new_run(cpu(64, 4), recipe="classic", batch_size=48).options
    assert options == TrainOptions(options.data_dir, recipe="classic", batch_size=48)


@pytest.mark.parametrize("preset", preset_names())
def test_every_presets_wide_options_can_be_stored(preset):
    options = widened(option_layers(preset).resolve(), 1_000)
    assert check_options(TrainOptions, options, preset) == options


def test_a_voice_ends_before_it_learns_its_audio_by_heart(new_run, real_data, espeak):
    flags = {"params": "tts", "data_dir": str(real_data / "audio/voices/flemishguy")}
    tuned, wide = (new_run(batch_size=batch, **flags) for batch in (28, 224))
    frames = tuned.max_steps * 28 * 64
    assert 40 <= frames / tuned.dataset.training.samples <= 48  # Many chunks are shorter.
    assert wide.max_steps == pytest.approx(tuned.max_steps * 2 / 9, abs=1)
    assert new_run(time_budget=600.0, **flags).max_steps == MAX_STEPS
    flags["params"] = {"extends": "tts", "training": {"time_budget": "2h"}}
    assert new_run(**flags).max_steps == MAX_STEPS


@pytest.mark.slow
def test_a_chosen_batch_is_printed_and_resumes_exactly_on_fewer_cores(minute):
    params = write_json(Path("p.json"), {**TINY, "training": {"fast": {"num_steps": 36}}})
    flags = ["--data_dir", minute, "--wavenet_params", params, "--clip_seconds=0", "--num_towers=4"]
    assert "Chose --batch_size 2," in train(*flags, "--logdir=whole").stdout
    train(*flags, "--logdir=run", "--time_limit=0.001")
    one_core = {min(os.sched_getaffinity(0))}
    resumed = train(
        "--logdir=run", "--time_limit=0", preexec_fn=lambda: os.sched_setaffinity(0, one_core)
    )
    assert "Chose" not in resumed.stdout and record(Path("run"))["options"]["num_steps"] == 28
    assert_same_tensors("whole/model.ckpt-27", "run/model.ckpt-27")
