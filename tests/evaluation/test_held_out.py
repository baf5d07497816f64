"""Which audio `evaluate` scores, and its warning about audio that a model has heard."""

import json
import shutil
from pathlib import Path

import pytest

from tests.helpers import ROOT, metrics, record, refusal, tone, train, wavenet_command, write_audio
from wavenet.evaluation.evaluate import _given_audio, _held_out_audio, _warn_if_trained_on
from wavenet.runs.stored_model import read_model

pytestmark = pytest.mark.slow
RELEASED = ROOT / "tests/releases/f489101"


def test_a_run_is_scored_on_what_it_held_out_and_lends_that_to_its_export(trained, exported):
    result = wavenet_command("evaluate", "--json", exported, trained)
    summary = json.loads(result.stdout)
    export, run = summary["runs"]
    assert run["nats_per_sample"] == pytest.approx(metrics(trained)[-1]["validation_loss"])
    assert summary["losses_comparable"] and export["files"] == run["files"]
    assert run["trained_on"] == [] and "warning" not in result.stderr
    assert "--data_dir" in refusal("evaluate", exported)


def test_training_audio_is_known_under_any_name(trained, corpus, caplog):
    model = read_model(trained)
    held_out = {each.name for each in _held_out_audio(model, model, {}).recordings}
    for path in corpus.rglob("*.wav"):
        copy = Path("copy", path.parent.name, f"x-{path.name}")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    heard = _warn_if_trained_on("run", model, _given_audio(model, {"data_dir": "copy"}))
    names = {name.replace("x-", "") for name in heard}
    assert not names & held_out and len(names | held_out) == 8
    assert f"trained on {len(heard)} of these 8 recordings" in caplog.text


def test_a_run_of_the_first_release_has_its_split_too(caplog):
    model = read_model(RELEASED / "adam_speakers_average")
    with pytest.raises(ValueError, match="not there any more"):
        _held_out_audio(model, model, {})
    shutil.copytree(RELEASED / "audio", "audio")
    held_out = _held_out_audio(model, model, {})
    assert _warn_if_trained_on("run", model, held_out) == []
    everything = _given_audio(model, {"data_dir": "audio"})
    heard = _warn_if_trained_on("run", model, everything)
    assert len(heard) == len(everything.recordings) - len(held_out.recordings) > 0


def test_one_file_for_each_speaker_holds_out_their_ends(tmp_path, tiny, caplog):
    for name, hertz in (("ann", 200), ("bob", 330)):
        write_audio(tmp_path / f"audio/{name}/all.wav", tone(hertz, 4000))
    flags = ["--data_dir", "audio", "--gc_channels", 2, "--validation_split", 0.25]
    result = train(*tiny, *flags, "--num_steps", 2, "--logdir", "run")
    assert "Held out: the ends of 2 files" in result.stdout and result.stderr == ""
    assert record(tmp_path / "run")["options"]["validation_by"] == "time"

    model = read_model("run")
    held_out = _held_out_audio(model, model, {})
    assert [(each.start, each.length, each.speaker) for each in held_out.recordings] == [
        (3000, 1000, 0),
        (3000, 1000, 1),
    ]
    assert _warn_if_trained_on("run", model, held_out) == [] and caplog.text == ""

    write_audio(tmp_path / "audio/bob/all.wav", tone(500, 4000))
    _held_out_audio(model, model, {})
    assert "not what it was in training" in caplog.text
