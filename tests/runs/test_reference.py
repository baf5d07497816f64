"""Checkpoints that the classic tool wrote."""

import shutil

import numpy as np
import pytest
import soundfile

import wavenet
from tests import oracle
from tests.helpers import generate, metrics, saved_steps, tensors, train
from tests.models import classic_model
from wavenet.runs.stored_model import read_model
from wavenet.system.tf_compat import tf


@pytest.fixture(params=["plain", "speakers", "scalar_width3"])
def reference(request, real_data):
    folder = real_data / "reference" / request.param
    expected = dict(np.load(folder / "expected.npz"))
    return folder, expected, int(expected["gc_id"]) if "gc_id" in expected else None


@pytest.mark.tf1
def test_graph_gives_the_expected_loss(reference):
    folder, expected, speaker = reference
    with tf.Graph().as_default(), tf.Session() as sess:
        model = classic_model(read_model(folder).architecture)
        loss = model.loss(expected["audio"], speaker)
        model.predict_proba_incremental(0, speaker)  # Its state must not get in the Saver's way.
        tf.train.Saver().restore(sess, str(folder / "model.ckpt-199"))
        assert sess.run(loss) == pytest.approx(expected["loss"], abs=1e-4)
        codes = sess.run(wavenet.mu_law_encode(expected["audio"], 256))
    np.testing.assert_array_equal(codes, expected["codes"])


@pytest.mark.tf1
def test_sampler_gives_the_expected_logits(reference):
    folder, expected, speaker = reference
    logits = wavenet.load(folder).logits(expected["audio"], speaker=speaker)
    np.testing.assert_allclose(logits[-64:], expected["logits"], atol=1e-3)


@pytest.mark.tf1
def test_fast_precision_costs_nothing_that_matters_on_real_speech(reference, real_data):
    folder, _, speaker = reference
    audio = soundfile.read(str(real_data / "audio/vctk/p226/p226_024.wav"))[0][:48_000]
    exact, fast = (
        oracle.log_softmax(wavenet.load(folder, precision=p).logits(audio, speaker=speaker))[:-1]
        for p in ("float32", "fast")
    )
    targets = np.arange(len(exact)), oracle.encode(audio[1:], 256)
    assert abs(exact[targets].mean() - fast[targets].mean()) < 0.01
    assert 0 < (np.exp(exact) * (exact - fast)).sum(axis=1).mean() < 0.005


@pytest.mark.slow
def test_generates_with_a_classic_command_line(reference, tmp_path):
    folder, _, speaker = reference
    flags = ["--gc_channels=8", "--gc_cardinality=229", f"--gc_id={speaker}"] if speaker else []
    generate("--samples", 900, "--wav_out_path=out.wav", *flags, folder / "model.ckpt-199")
    audio, rate = soundfile.read(str(tmp_path / "out.wav"))
    assert (len(audio), rate) == (900, 16000) and len(set(audio)) > 10


@pytest.mark.slow
def test_trains_on_from_its_weights(reference, real_data, tmp_path):
    folder, _, _ = reference
    flags = "--run_name on --num_steps 3 --sample_size 4000 --batch_size 4 --clip_seconds 0"
    train("--restore_from", folder, "--data_dir", real_data / "audio" / "vctk", *flags.split())
    run = tmp_path / "logdir" / "train" / "on"
    assert metrics(run)[0]["step"] == 0 and metrics(run)[0]["loss"] < 5.2  # Untrained: 5.55.
    before, after = tensors(folder / "model.ckpt-199"), tensors(run / "model.ckpt-2")
    assert 0 < max(np.abs(after[name] - before[name]).max() for name in before) < 0.01


@pytest.mark.slow
@pytest.mark.tf1
def test_resumes_in_a_classic_logdir_and_keeps_its_checkpoint(real_data, tmp_path):
    run = tmp_path / "classic"
    run.mkdir()
    for path in (real_data / "reference" / "speakers").iterdir():
        shutil.copyfile(path, run / path.name)
    flags = "--num_steps 203 --sample_size 1000 --checkpoint_every 1 --max_checkpoints 1"
    vctk = real_data / "audio" / "vctk"
    result = train("--logdir", run, "--data_dir", vctk, "--clip_seconds=0", *flags.split())
    assert "the optimiser starts afresh" in result.stdout
    assert [row["step"] for row in metrics(run)] == [200, 201, 202]
    assert saved_steps(run) == [199, 202]
