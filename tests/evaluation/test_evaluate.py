import json
import shutil

import numpy as np
import pytest

import wavenet
from tests import oracle
from tests.helpers import refusal, tensors, tone, wavenet_command, write_audio
from wavenet.audio.decode import read_audio

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def scored(tmp_path_factory, trained, corpus):
    folder = tmp_path_factory.mktemp("scored")
    write_audio(folder / "held/ann/<b>.wav", tone(220, 6000))
    (folder / "held/bob").mkdir()
    shutil.copy(corpus / "bob/take0.wav", folder / "held/bob")
    shutil.copytree(trained, folder / "<i>$run$")
    words = ["<i>$run$", "ljspeech", "--data_dir", "held", "--json", "s.json", "--report"]
    (folder / "stdout").write_text(wavenet_command("evaluate", *words, cwd=folder).stdout)
    return folder


def test_losses_by_file_by_speaker_and_overall(scored, trained):
    summary = json.loads((scored / "s.json").read_text())
    run, vocoder = summary["runs"]
    params, weights = wavenet.load(trained).params, tensors(trained / "model.ckpt-11")
    losses = []
    for row, name in enumerate(["ann/<b>.wav", "bob/take0.wav"]):
        audio = np.append(0, read_audio(scored / "held" / name, 8000))
        losses.append(oracle.losses(params, weights, audio, row))
        assert run["files"][name]["nats_per_sample"] == pytest.approx(losses[-1].mean(), abs=1e-4)
        assert run["speakers"][name[:3]] == run["files"][name]
    assert run["bits_per_sample"] == pytest.approx(np.hstack(losses).mean() / np.log(2), abs=1e-4)

    assert "stoi" not in run and vocoder["mel_distance"] > 0
    assert "dnsmos" not in run and 1 < vocoder["dnsmos"] != vocoder["original_dnsmos"] < 5
    assert vocoder["files"]["bob/take0.wav"]["stoi"] is None  # Too short to tell.
    assert not summary["losses_comparable"] and "not comparable" in (scored / "stdout").read_text()


def test_a_run_and_its_export_compare_and_json_is_alone_on_stdout(trained, exported, corpus):
    result = wavenet_command("evaluate", "--json", trained, exported, "--data_dir", corpus)
    summary = json.loads(result.stdout)
    assert (
        summary["losses_comparable"] and summary["runs"][0]["files"] == summary["runs"][1]["files"]
    )
    assert "--data_dir" in refusal("evaluate", trained)


def test_the_report_opens_offline_and_names_stay_text(scored, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url.partition(":")[0]))
    page.goto((scored / "report.html").as_uri())
    text = page.locator("body").inner_text()
    assert "ann/<b>.wav" in text and "<i>$run$" in text and "not comparable" in text
    assert page.locator("b, i, script").count() == 0
    widths = page.locator("img").evaluate_all("images => images.map(i => i.naturalWidth)")
    assert len(widths) == 7 and all(widths)  # A curve, and a spectrogram for each player.
    play = "async a => { a.muted = true; await a.play(); return a.duration }"
    seconds = [player.evaluate(play) for player in page.locator("audio").all()]
    assert seconds == pytest.approx([2, 2, 0.75, 0.75, 0.1125, 0.1125], abs=0.01)
    assert set(requests) <= {"file", "data"}


def test_similarity_tells_a_copy_from_a_wrong_pitch():
    from wavenet.evaluation.similarity import Original

    def sung(hertz):
        return tone(hertz, 16000, rate=16000) * (1.2 + tone(4, 16000, 1, 16000)) / 2

    original = Original(sung(200), 16000)
    same, near, far = (original.compare(sung(hertz), 16000) for hertz in (200, 215, 230))
    assert same.stoi == pytest.approx(1) and same.mel_distance == 0 < far.mel_distance
    assert same.matched_frames == near.matched_frames == same.voiced_frames > 50
    assert far.matched_frames == 0
    deep = Original(sung(80), 16000).compare(sung(80), 16000, with_opinion=False)
    assert deep.matched_frames > 50


def test_dnsmos_hears_a_wrong_phase_in_speech(real_data):
    import librosa

    from wavenet.evaluation.opinion import predicted_opinion

    speech = read_audio(real_data / "audio/ljspeech/wavs/LJ001-0001.wav", 16000)
    rough = librosa.griffinlim(np.abs(librosa.stft(speech)), n_iter=1, random_state=0)
    assert predicted_opinion(rough) < predicted_opinion(speech) - 0.3
