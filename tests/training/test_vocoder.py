"""Training with frames, through the real commands."""

import numpy as np
import pytest
import soundfile

import wavenet
from tests.helpers import (
    RATE,
    TINY_VOCODER,
    assert_same_tensors,
    generate,
    metrics,
    summaries,
    tensors,
    train,
    wavenet_command,
    write_audio,
    write_json,
)
from wavenet.config.architecture import AVERAGE, FRAME_LOG_DEVIATION, FRAME_MEAN
from wavenet.runs.stored_model import read_model

pytestmark = pytest.mark.slow


@pytest.mark.drill
@pytest.mark.tf1
def test_a_vocoder_with_every_aid_resumes_exactly_and_prefers_its_average(corpus, tmp_path):
    recipe = {
        "recipe": "classic",
        "batch_size": 2,
        "sample_size": 700,
        "learning_rate": 0.02,
        "warmup_steps": 3,
        "lr_schedule": "cosine",
        "decay_steps": 30,
        "lr_drops": "99:0.5",
        "clip_norm": 0.5,
        "ema_decay": 0.9,
        "num_towers": 2,
        "piece_size": 300,
        "clip_seconds": 0,
    }
    params = write_json(tmp_path / "p.json", {**TINY_VOCODER, "training": recipe})
    flags = ["--data_dir", corpus, "--wavenet_params", params, "--gc_channels", 4]
    train(*flags, "--logdir", "whole", "--num_steps", 20, "--clip_seconds", 0.05)
    train(*flags, "--logdir", "halves", "--num_steps", 10)
    params.unlink()
    train("--logdir", "halves", "--num_steps", 20)
    assert_same_tensors("whole/model.ckpt-19", "halves/model.ckpt-19")
    rates = [row["learning_rate"] for row in metrics(tmp_path / "halves")]
    assert (rates[0], rates[15]) == pytest.approx((0.02 / 3, 0.02 / 4))
    clips = {value.tag: value.audio.length_frames for _, value in summaries(tmp_path / "whole")}
    assert clips["generated/ann"] == 400

    first, last = tensors("whole/model.ckpt-0"), tensors("whole/model.ckpt-19")
    for name in (FRAME_MEAN, FRAME_LOG_DEVIATION):
        assert first[name].all() and (first[name] == last[name]).all()
    wavenet_command("export", "whole", "model.npz")
    model, name = read_model("model.npz"), "wavenet/postprocessing/postprocess2"
    average = model.architecture.layout.unflatten(last[AVERAGE])[name]
    assert (model.weights[name] == average).all() and (average != last[name]).any()
    assert (read_model("whole", averaged=False).weights[name] == last[name]).all()
    audio = np.zeros(120, np.float32)
    assert len(wavenet.load("whole").generate(condition=audio, speaker="bob")) == 150


def pitch_in_semitones(audio):
    spectrum = np.abs(np.fft.rfft(audio * np.hanning(len(audio)), 8 * RATE))
    return 12 * np.log2(spectrum.argmax() / 8 / 440)


@pytest.mark.drill
def test_a_model_of_a_users_f0_track_follows_a_melody_that_it_has_not_seen(tmp_path):
    hop, random = 40, np.random.RandomState(0)
    for take in range(60):
        notes = np.repeat(random.uniform(-9, 9, 8), 10)
        phase = 2 * np.pi * np.cumsum(np.repeat(440 * 2 ** (notes / 12), hop)) / RATE
        audio = 0.5 * np.sin(phase) + random.normal(0, 0.01, len(phase))
        write_audio(tmp_path / "audio" / f"{take}.wav", audio)
        (tmp_path / "f0").mkdir(exist_ok=True)
        np.save(tmp_path / "f0" / f"{take}.npy", notes)
    params = {
        "sample_rate": RATE,
        "dilations": [1, 2, 4, 8],
        "residual_channels": 16,
        "dilation_channels": 16,
        "skip_channels": 32,
        "scalar_input": True,
        "initial_filter_width": 8,
        "output": "gaussian",
        "signal_gain": 4,
        "local_condition": "npy",
        "lc_channels": 1,
        "lc_hidden_channels": 16,
        "lc_filter_width": 1,
        "hop_length": hop,
    }
    flags = (
        "--data_dir audio --features_dir f0 --logdir run --clip_seconds 0 --num_steps 1500 "
        "--batch_size 2 --sample_size 1600 --learning_rate 0.01 --clip_norm 1 "
        "--lr_schedule cosine --warmup_steps 50 --checkpoint_every 5000"
    )
    train(*flags.split(), "--wavenet_params", write_json(tmp_path / "p.json", params))
    melody = np.array([-7, -3, 0, 5, 4, -5, 7, 2])
    np.save("melody.npy", np.repeat(melody, 50))
    generate("run", "--condition", "melody.npy", "--wav_out_path", "out.wav", "--seed", 0)
    notes = soundfile.read("out.wav")[0].reshape(len(melody), 50 * hop)
    assert np.abs(np.array(list(map(pitch_in_semitones, notes))) - melody).max() < 1
    assert notes.std(axis=1).min() > 0.1
