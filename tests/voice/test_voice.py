"""Two stages in one model, on a corpus of two speakers who each hum one note at a time."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import wavenet
from tests.helpers import (
    assert_same_tensors,
    command_line,
    dataset_for,
    generate,
    refusal,
    summaries,
    train,
    vowel,
    wavenet_command,
    write_audio,
    write_json,
)
from wavenet.audio.sound_check import measure_sound
from wavenet.config.options import DataOptions
from wavenet.config.params_file import read_params
from wavenet.data.corpus import Chunk
from wavenet.data.mel_corpus import MelCache
from wavenet.generation.voice.mel_stream import polished

PITCH = {"low": 120, "high": 240}
BLEND = "low:9+high:1"
PARAMS = {
    "extends": "voice",  # With its context: a shorter one cannot tell how long a note has lasted.
    "residual_channels": 32,
    "dilation_channels": 16,
    "skip_channels": 32,
    "flow_channels": 32,
}


def hum(hertz, seconds, rate):
    samples = round(seconds * rate)
    return vowel(samples, hertz, rate) * np.hanning(samples)


@pytest.fixture(scope="module")
def hums(tmp_path_factory):
    """At 8 kHz, and with levels that differ by 40 dB."""
    folder = tmp_path_factory.mktemp("hums")
    for name, hertz in PITCH.items():
        for take in range(12):
            audio = hum(hertz + take - 6, 0.5 + take / 60, 8_000) / 10 ** (take % 3)
            write_audio(folder / "audio" / name / f"{take}.wav", audio, subtype="FLOAT")
    write_json(folder / "p.json", PARAMS)
    return folder


def flags_of(hums):
    return ["--data_dir", hums / "audio", "--wavenet_params", hums / "p.json", "--gc_channels=4"]


@pytest.fixture(scope="module")
def learnt(hums):
    result = train(*flags_of(hums), "--num_steps=300", "--batch_size=6", "--logdir", hums / "run")
    (hums / "stdout").write_text(result.stdout)
    wavenet_command("export", hums / "run", hums / "voice.npz")
    return hums / "voice.npz"


@pytest.mark.slow
class TestALearntVoice:
    def test_training_ends_with_a_verdict_and_logs_the_sound(self, learnt, hums):
        assert "The model makes a voice" in (hums / "stdout").read_text()
        values = {value.tag: value for _, value in summaries(hums / "run")}
        assert values["sound/passes"].simple_value == 1
        assert values["sound/voiced_share"].simple_value > 0.5
        assert {"generated/low", "generated/high"} < values.keys()

    def test_each_speaker_has_their_pitch_and_ends_by_themselves(self, learnt):
        flags = ["--speaker=low,high", "--num_outputs=6", "--seed=0"]
        result = generate(learnt, *flags, "--wav_out_path={speaker}/{index}.wav")
        assert result.stderr == ""
        for first, (name, hertz) in enumerate(PITCH.items()):
            clips = [soundfile.read(f"{name}/{index}.wav")[0] for index in range(first, 6, 2)]
            assert measure_sound(clips, 22_050).pitch_median == pytest.approx(hertz, rel=0.1)
            assert 0.25 < np.median([len(clip) for clip in clips]) / 22_050 < 1.5

    def test_given_a_length_it_goes_on_and_streams_the_same_audio(self, learnt, hums):
        model = wavenet.load(learnt)
        audio = model.generate(seconds=3, speaker=BLEND, seed=1)
        assert len(audio) == 3 * model.sample_rate and audio[model.sample_rate :].std() > 0.01
        blocks = wavenet.load(hums / "run").stream(9_000, speaker=BLEND, seed=1, block_size=77)
        np.testing.assert_array_equal(np.concatenate(list(blocks)), audio[:9_000])
        both = model.generate_batch(9_000, speakers=[BLEND] * 2, seeds=[1, 2])
        np.testing.assert_array_equal(both[0], audio[:9_000])
        assert np.abs(both[1] - both[0]).max() > 0.01

    def test_a_long_output_is_the_same_in_any_blocks_and_has_no_click(self, learnt):
        model = wavenet.load(learnt)
        audio = model.generate(seconds=8, speaker="low", seed=2)
        blocks = model.stream(seconds=7, speaker="low", seed=2, block_size=50_000)
        np.testing.assert_array_equal(np.concatenate(list(blocks)), audio[: 7 * model.sample_rate])
        jumps = np.abs(np.diff(audio, prepend=0)).reshape(-1, 4)[::64, 0]  # At each frame's start.
        assert jumps.max() <= np.abs(np.diff(audio))[np.arange(1, len(audio)) % 256 > 0].max()
        assert len(model.generate(0, speaker="low")) == 0

    @pytest.mark.parametrize("gain", [1, 0.1])
    def test_it_continues_a_seed_at_its_level(self, learnt, gain):
        seed = gain * hum(240, 0.6, 22_050)[:6_001]
        write_audio(Path("seed.wav"), seed, 22_050, subtype="FLOAT")
        flags = ["--wav_seed=seed.wav", "--samples=1500", "--sample_format=float32", "--seed=0"]
        generate(learnt, "--speaker=high", *flags, "--wav_out_path=out.wav")
        audio = soundfile.read("out.wav")[0]
        np.testing.assert_allclose(audio[:-1500], seed, atol=1e-6)
        assert 0.4 < audio[-1500:].std() / seed[-1500:].std() < 2

    def test_another_utterance_follows_a_seed_that_is_finished(self, learnt):
        audio = wavenet.load(learnt).generate(prime=hum(240, 0.5, 22_050), speaker="high", seed=0)
        assert len(audio) > 10_000 and audio.std() > 0.01

    def test_an_export_holds_the_vocoder_that_it_is_given_and_needs_no_tensorflow(self, learnt):
        wavenet_command("export", learnt, "plain.npz", "--vocoder=none")
        words = ["generate", "plain.npz", "--speaker=low", "--wav_out_path=a.wav"]
        imports = wavenet_command(*words, python_flags=["-X", "importtime"]).stderr
        assert not any(f"| {name}\n" in imports for name in ("tensorflow", "librosa", "matplotlib"))
        models = (
            wavenet.load("plain.npz"),
            wavenet.load(learnt, vocoder="none"),
            wavenet.load(learnt),
        )
        plain, replaced, own = (each.generate(2_000, speaker="low", seed=0) for each in models)
        assert (plain == replaced).all() and (plain != own).any()

    def test_evaluate_shows_the_sound_and_prefers_it_to_hiss(self, learnt, hums, tmp_path, page):
        flags = ["--data_dir", hums / "audio", "--wavenet_params=demo", "--clip_seconds=0.1"]
        last_lines = train(*flags, "--num_steps=1", "--logdir=hiss").stdout
        assert "The model makes hiss" in last_lines and "--wavenet_params voice" in last_lines
        for name, hertz in PITCH.items():
            write_audio(Path("new", name, "a.wav"), hum(hertz, 0.55, 8_000))
        wavenet_command("evaluate", "hiss", learnt, "--data_dir=new", "--report", "--json=s.json")
        runs = json.loads(Path("s.json").read_text())["runs"]
        assert [run["sound"]["verdict"] for run in runs] == ["hiss", "voice"]
        page.goto((tmp_path / "report.html").as_uri())
        text = page.inner_text("body")
        assert "voice.npz passes the sound check" in text and "hiss makes hiss" in text
        assert page.locator("audio").count() == 6

    def test_another_run_starts_from_it_and_keeps_its_vocoder(self, learnt, hums):
        wavenet_command("export", learnt, "plain.npz", "--vocoder=none")
        flags = ["--data_dir", hums / "audio", "--num_steps=1", "--learning_rate=0"]
        train(*flags, "--restore_from=plain.npz", "--clip_seconds=0", "--run_name=more")
        before, after = (
            wavenet.load(name).generate(2_000, speaker="low", seed=0)
            for name in ("plain.npz", "logdir/train/more")
        )
        np.testing.assert_allclose(after, before, atol=1e-4)


@pytest.mark.slow
@pytest.mark.tf1
def test_it_resumes_exactly_and_towers_change_nothing(hums):
    flags = [*flags_of(hums), "--clip_seconds=0", "--num_steps=4", "--checkpoint_every=1"]
    train(*flags, "--batch_size=4", "--logdir=whole")
    shutil.copytree("whole", "resumed", ignore=shutil.ignore_patterns("model.ckpt-[23].*"))
    train("--logdir=resumed")
    assert_same_tensors("whole/model.ckpt-3", "resumed/model.ckpt-3")
    train(*flags, "--batch_size=2", "--num_towers=2", "--device=cpu", "--logdir=towers")
    assert_same_tensors("whole/model.ckpt-3", "towers/model.ckpt-3", 1e-3)
    generate("towers", "--speaker=low", "--samples=3000", "--wav_out_path=a.wav")
    assert soundfile.read("a.wav")[0].std() > 1e-4


@pytest.mark.drill
def test_two_workers_train_as_two_towers_do(hums, mpiexec):
    flags = [*flags_of(hums), "--clip_seconds=0", "--num_steps=4", "--batch_size=2"]
    mpiexec(*[command_line("train", *flags, "--logdir=workers")] * 2)
    train(*flags, "--num_towers=2", "--device=cpu", "--logdir=towers")
    assert_same_tensors("workers/model.ckpt-3", "towers/model.ckpt-3", 1e-3)


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--vocoder=ljspeech"], "takes other mels than this model predicts: its sample_rate"),
        (["--wavenet_params=piano", "--vocoder=anyvoice"], "bands is 80, not"),
        (["--wavenet_params=small", "--vocoder=anyvoice"], 'needs a model with "target": "mel"'),
    ],
)
def test_a_vocoder_that_does_not_fit_is_refused_before_a_run_is_made(hums, flags, message):
    assert message in refusal("train", *flags_of(hums), *flags, "--logdir=run")
    assert not Path("run").exists()


def mel_corpus(folder, **options):
    return dataset_for(DataOptions(folder, **options), read_params("voice").params).training


def test_mels_are_the_same_at_any_level_and_are_computed_once(tmp_path, monkeypatch):
    for name, gain in (("loud", 3), ("soft", 0.01)):
        write_audio(tmp_path / f"{name}.wav", gain * hum(200, 1, 48_000), 48_000, subtype="FLOAT")
    mel_corpus(tmp_path)
    monkeypatch.setattr(MelCache, "build", None)
    corpus = mel_corpus(tmp_path)
    loud, soft = (corpus.read(each, 0, each.length) for each in corpus.recordings)
    np.testing.assert_allclose(loud, soft, atol=1e-3)


def test_levelling_ignores_an_offset_and_skips_an_empty_take(tmp_path):
    for name, offset in (("a", 0), ("b", 0.1)):
        write_audio(tmp_path / f"{name}.wav", hum(200, 1, 8_000) + offset, subtype="FLOAT")
    write_audio(tmp_path / "room.wav", np.random.RandomState(0).normal(0, 3e-4, 8_000))
    corpus = mel_corpus(tmp_path, silence_threshold=0)
    assert [each.name for each in corpus.skipped] == ["room.wav"]
    assert corpus.recordings[0].gain == pytest.approx(corpus.recordings[1].gain, rel=0.02)


@pytest.mark.parametrize("seconds, ends", [(2, 1), (31, 0)])
def test_only_an_utterance_teaches_where_to_end(tmp_path, seconds, ends):
    write_audio(tmp_path / "a.wav", vowel(seconds * 8_000, rate=8_000))
    corpus = mel_corpus(tmp_path)
    (recording,) = corpus.recordings
    is_last = corpus.example(Chunk(recording, 0, recording.length)).targets[:, 80]
    assert is_last.sum() == is_last[-1] == ends
    assert not corpus.example(Chunk(recording, 0, 50)).targets[:, 80].any()


def test_polishing_keeps_the_frames_and_their_power_and_raises_their_peaks():
    frame = np.sin(np.arange(80))
    for each in polished([frame] * 3, 0 * frame, contrast=0.5, smoothing=0.2):
        assert np.exp(2 * each).sum() == pytest.approx(np.exp(2 * frame).sum())
        assert np.ptp(each[20:60]) == pytest.approx(1.5 * np.ptp(frame), rel=0.02)
    np.testing.assert_allclose(
        list(polished([frame], mean=frame, contrast=0.5, smoothing=0.2)), [frame]
    )
