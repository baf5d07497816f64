"""What a release stored still opens, and what it offered still works. `pin.py` records both."""

import inspect
import json
import operator
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import wavenet
from tests.helpers import metrics, record, tensors, train, wavenet_command, write_json
from tests.releases.pin import (
    EARLY_RELEASES,
    FIRST_RELEASE,
    LATER_RUNS,
    MISREAD,
    RESUMED_STEPS,
    SOUNDS,
    STORED_STEPS,
    losses_of,
    runs_of,
    write_text_corpus,
)
from wavenet.audio.mel import log_mels
from wavenet.cli.commands import build_parser

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))
RUNS = [
    pytest.param(path, name, id=f"{path.name}-{name}")
    for path in RELEASES
    for name in runs_of(path.name)
]
NEVER_DOCUMENTED = {
    "AudioReader.chunks_of",
    "AudioReader.dequeue_batch",
    "ModelScores.__init__",
    "Sampler.of",
    "Scores.__init__",
    "AudioReader.dequeue_piece",
    "AudioReader.next_step",
    "AudioReader.read_on",
    "AudioReader.start_steps",
    "WaveNetModel.frame_placeholders",
    "WaveNetModel.from_architecture",
    "WaveNetModel.l2_loss",
    "WaveNetModel.next_logits",
    "WaveNetModel.piece_logits",
    "WaveNetModel.piece_losses",
    "WaveNetModel.sample_losses",
    "WaveNetModel.sum_losses",
    "WaveNetModel.summed_loss",
    "WaveNetModel.weights",
}
NEVER_DOCUMENTED_KEYWORDS = {"examples", "slots", "cards", "input_noise"}  # Of `AudioReader`.
WITHDRAWN_FLAGS = {"--balanced_split"}  # The changelog has the step.


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def surface(request):
    return json.loads((request.param / "surface.json").read_text())


@pytest.mark.tf1
@pytest.mark.parametrize("suffix", ["", ".npz"])
@pytest.mark.parametrize("release, name", RUNS)
def test_runs_and_exports_predict_as_they_did(release, name, suffix):
    model = wavenet.load(release / f"{name}{suffix}")
    audio = soundfile.read(str(release / "audio/bob/take0.wav"), dtype="float32")[0]
    conditions = {"none": None, "mel": audio, "npy": release / "audio/bob/take0.npy"}
    logits = model.logits(
        audio,
        speaker="bob" if model.speakers else None,
        condition=conditions[model.params.local_condition],
    )
    expected = np.load(release / f"{name}.expected.npz")["logits"]
    np.testing.assert_allclose(logits[-len(expected) :], expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("release, name", RUNS)
def test_runs_resume_to_the_losses_and_weights_that_the_release_reached(release, name, tmp_path):
    shutil.copytree(release / "audio", "audio")
    shutil.copytree(release / name, "run")
    result = train("--logdir", "run", "--num_steps", RESUMED_STEPS)
    assert f"at step {STORED_STEPS}" in result.stdout and result.stderr == ""
    assert "afresh" not in result.stdout and "new epoch" not in result.stdout
    assert result.stdout.count("Changing --") == 1  # Its steps.

    expected = dict(np.load(release / f"{name}.expected.npz"))
    losses = [row["loss"] for row in metrics(tmp_path / "run")]
    assert losses == pytest.approx(list(expected.pop("losses")), rel=1e-5)
    del expected["logits"]
    expected.pop("training/metadata", None)  # It names the format's version.
    actual = tensors(f"run/model.ckpt-{RESUMED_STEPS - 1}")
    for key, value in expected.items():
        np.testing.assert_allclose(actual[key], value, rtol=1e-4, atol=1e-5, err_msg=key)


@pytest.mark.slow
@pytest.mark.parametrize("name", LATER_RUNS)
@pytest.mark.parametrize("commit", [r.name for r in RELEASES if r.name not in EARLY_RELEASES])
def test_a_run_keeps_the_corpus_and_the_reading_that_it_began_with(commit, name, real_data, espeak):
    release = Path(__file__).parent / commit
    write_text_corpus(real_data, Path("clips"))
    shutil.copytree(release / "audio", "audio")
    shutil.copytree(release / name, "run")
    flags = ["--logdir", "run", *["--demo"] * (name == "demo"), "--num_steps"]
    assert "has changed" not in train(*flags, RESUMED_STEPS).stdout
    expected = json.loads((release / f"{name}.expected.json").read_text())
    np.testing.assert_allclose([*map(losses_of, metrics(Path("run")))], expected, rtol=1e-4)
    if name == "tts":
        assert wavenet.load("run").generate(text="In 1850.").any()
        Path("clips/LJ001-0002.txt").write_text("in being comparatively new.")
        assert "starting a new epoch" in train(*flags, RESUMED_STEPS + 1).stdout
        assert "has changed" not in train(*flags, RESUMED_STEPS + 2).stdout


@pytest.mark.parametrize("suffix", ["", ".npz"])
@pytest.mark.parametrize("name", SOUNDS)
@pytest.mark.parametrize("commit", [r.name for r in RELEASES if r.name not in EARLY_RELEASES])
def test_voices_and_their_exports_sound_as_they_did(commit, name, suffix, monkeypatch, espeak):
    monkeypatch.chdir(Path(__file__).parent / commit)
    voice = wavenet.load(f"{name}{suffix}")
    audio = voice.generate(**SOUNDS[name])
    expected = np.load(f"{name}.audio.npy").astype(np.float32)
    assert audio.shape == expected.shape
    if name == "tts":  # It is now brought to an audiobook's loudness.
        audio = audio * expected[:1000].std() / audio[:1000].std()
    assert (audio - expected)[:1000].std() < 0.02 * expected[:1000].std()
    # Later, refinement makes other phases of the least difference in rounding.
    mels, expected_mels = (log_mels([a], voice.params.mel_settings) for a in (audio, expected))
    assert np.abs(mels - expected_mels).mean() < 0.05


@pytest.mark.slow
def test_a_run_that_misread_its_inputs_resumes_with_what_it_stored(tmp_path, with_ffmpeg):
    release = Path(__file__).parent / FIRST_RELEASE
    shutil.copytree(release / "misread", "misread")
    run = shutil.copytree(release / "misread_run", tmp_path / "run")
    before = record(run)
    flags = ["--logdir", "run", "--num_steps", RESUMED_STEPS]
    # That release ignored the file's "quantization_steps", so the file contradicts its run.
    assert "Leave out --wavenet_params" in train(*MISREAD.split(), *flags, code=2).stderr
    result = train(*re.sub(r"--wavenet_params \S+", "", MISREAD).split(), *flags)
    assert "starting a new epoch" in result.stdout and "New speakers" not in result.stdout
    assert "column 2" in result.stderr
    assert record(run)["speakers"] == {**before["speakers"], "classic_rows": 0}
    assert len(wavenet.load(run).generate(5, speaker="C\xf3rdoba")) == 5


@pytest.mark.slow
def test_an_export_of_that_run_reads_its_labels_as_the_run_did(with_ffmpeg):
    release = Path(__file__).parent / FIRST_RELEASE
    wavenet_command("export", release / "misread_run", "model.npz")
    flags = ["--data_dir", release / "misread", "--labels", release / "misread/labels.csv"]
    assert "column 2" in wavenet_command("evaluate", "model.npz", *flags).stderr


def test_an_old_run_opens_whatever_has_become_of_its_parent_and_its_metrics(tmp_path):
    run = shutil.copytree(Path(__file__).parent / "e68deba/fast_recipe", tmp_path / "run")
    values = record(run)
    values["options"].update(validation_dir=None, validation_split=0.2, restore_from="x" * 300)
    write_json(run / "run.json", values)
    (run / "metrics.jsonl").write_text("[]\n")
    assert wavenet.load(run).sample_rate == values["params"]["sample_rate"]


def test_every_export_is_there_and_takes_its_arguments_in_their_order(surface):
    assert set(surface["exports"]) <= set(wavenet.__all__)
    for name, released in surface["signatures"].items():
        if name in NEVER_DOCUMENTED:
            continue
        parameters = inspect.signature(operator.attrgetter(name)(wavenet)).parameters
        positional = [p.name for p in parameters.values() if p.kind == p.POSITIONAL_OR_KEYWORD]
        withdrawn = NEVER_DOCUMENTED_KEYWORDS | {flag[2:] for flag in WITHDRAWN_FLAGS}
        assert set(released) - withdrawn <= set(parameters), name
        shared = min(len(positional), len(released))
        assert positional[:shared] == released[:shared], name
        for added in set(parameters) - set(released):
            parameter = parameters[added]
            is_optional = parameter.default is not parameter.empty
            assert is_optional or parameter.kind.name.startswith("VAR_"), (name, added)


def test_every_flag_is_still_taken(surface):
    for command, flags in surface["flags"].items():
        usage = build_parser(command).format_help()
        listed = {line.split()[0] for line in usage.splitlines() if line.startswith("  --")}
        assert set(flags) - WITHDRAWN_FLAGS <= listed and "--wavenet_params" in flags, command
