import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import ROOT, inspect, metrics, refusal, tone, write_audio
from wavenet.cli.inspect import identify_subject
from wavenet.config.params_file import preset_names, read_params

RELEASED = ROOT / "tests/releases/f489101"


def described(*words):
    return json.loads(inspect(*words, "--json").stdout)


@pytest.mark.slow
def test_a_run_its_checkpoint_and_its_export_tell_one_story(trained, exported, corpus):
    run, export = described(trained), described(exported)
    rows = metrics(trained)
    assert (run["kind"], run["state"], export["kind"]) == ("run", "finished", "export")
    for model in (run, export):
        assert model["step"] == 11 and model["speakers"] == {"ann": 0, "bob": 1}
        assert model["held_out_loss"] == rows[-1]["validation_loss"]
        assert model["training_loss"] == pytest.approx(np.mean([row["loss"] for row in rows]))
        assert model["training_data"]["files"] + model["held_out_data"]["files"] == 8
    with np.load(exported) as arrays:
        weights = sum(arrays[name].size for name in arrays if name != "metadata")
        assert str(corpus.parent).encode() not in arrays["metadata"].tobytes()
    assert run["parameter_count"] == export["parameter_count"] == weights
    assert f"of {corpus.name}" in inspect(exported).stdout

    earlier = described(trained / "model.ckpt-4")
    assert (earlier["kind"], earlier["step"]) == ("checkpoint", 4)
    assert earlier["held_out_loss"] == rows[4]["validation_loss"]


def test_what_the_first_release_stored_is_described_as_far_as_it_goes():
    text = inspect(RELEASED / "adam_speakers_average").stdout
    assert "ann (id 0), bob (id 1); 4 channels" in text and "finished, at 6 of 6 steps" in text
    assert "not recorded" in inspect(RELEASED / "adam_speakers_average.npz").stdout


@pytest.mark.parametrize("name, files", [("ljspeech", 80), ("anyvoice", 715)])
def test_a_packaged_model_knows_its_data(name, files):
    model = described(name)
    assert model["kind"] == "packaged model" and model["training_data"]["files"] == files
    assert model["step"] + 1 == model["options"]["num_steps"]


@pytest.mark.parametrize("name", sorted(set(preset_names()) - {"anyvoice"}))
def test_a_presets_json_is_the_preset(name, caplog):
    Path("mine.json").write_text(inspect(name).stdout)
    assert vars(read_params("mine.json").params) == vars(read_params(name).params)
    assert caplog.text == ""


def test_a_folder_of_audio_wins_over_a_name(tmp_path):
    for name, otherwise in (("small", "parameters"), ("ljspeech", "model")):
        Path(name).mkdir()
        assert identify_subject(name) == otherwise
        write_audio(tmp_path / name / "ann/a.wav", tone(200, 900))
        assert identify_subject(name) == "corpus"
    corpus = described("small", "--sample_rate", 4000)
    assert corpus["kind"] == "corpus" and corpus["training_data"]["samples"] == 450

    shutil.copytree(RELEASED / "adam_speakers_average", "run")
    write_audio(tmp_path / "run/a.wav", tone(200, 900))
    assert described("run")["kind"] == "run" and described("--data_dir", "run")["kind"] == "corpus"


def test_what_it_cannot_describe_is_explained():
    assert "Did you mean small?" in refusal("inspect", "smal")
    assert "no file gone.npz" in refusal("inspect", "gone.npz")
    assert "--labels is for recordings" in refusal("inspect", "ljspeech", "--labels", "a.csv")
