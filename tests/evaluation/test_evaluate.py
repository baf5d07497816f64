import json
import shutil

import numpy as np
import pytest

import wavenet
from tests import oracle
from tests.helpers import tensors, tone, wavenet_command, write_audio
from wavenet.audio.decode import read_audio

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def scored(tmp_path_factory, trained):
    folder = tmp_path_factory.mktemp("scored")
    write_audio(folder / "held/ann/<b>.wav", tone(220, 6000))
    write_audio(folder / "held/bob/take0.wav", tone(330, 900))
    shutil.copytree(trained, folder / "<i>$run$")
    shutil.copytree(trained, folder / "early")
    models = ["<i>$run$", "early/model.ckpt-0", "ljspeech"]
    words = [*models, "--data_dir", "held", "--json", "s.json", "--report"]
    (folder / "stdout").write_text(wavenet_command("evaluate", *words, cwd=folder).stdout)
    return folder


def test_losses_by_file_by_speaker_and_overall(scored, trained):
    summary = json.loads((scored / "s.json").read_text())
    run, _, vocoder = summary["runs"]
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


@pytest.mark.parametrize("width", [1280, 375])
def test_the_report_opens_offline_fits_its_screen_and_names_stay_text(scored, page, width):
    requests = []
    page.on("request", lambda request: requests.append(request.url.partition(":")[0]))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((scored / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("h1").inner_text() == "<i>$run$ has the best loss, but makes hiss"
    assert page.locator("h2").first.inner_text() == "What differs"
    text = page.locator("body").inner_text()
    assert "ann/<b>.wav" in text and "ljspeech is not comparable" in text
    assert "lower is better" in text and "higher is better" in text
    assert page.locator("b, i, script").count() == 0
    assert page.locator(".legend li").all_inner_texts() == ["<i>$run$", "early/model.ckpt-0"]
    widths = page.locator("img").evaluate_all("all => all.map(i => i.naturalWidth && i.width)")
    assert len(widths) == 12 and min(widths) > 250  # Two of curves, and one for each player.
    play = "async a => { a.muted = true; await a.play(); return a.duration }"
    seconds = [player.evaluate(play) for player in page.locator("audio").all()]
    free, copies = [0.75, 2, 2, 0.1125, 2, 2], [0.75, 0.75, 0.1125, 0.1125]
    assert seconds == pytest.approx(free + copies, abs=0.01)
    assert set(requests) <= {"file", "data"}


def test_a_spectrogram_is_in_hertz_and_decibels():
    from wavenet.runs.plots import spectrogram_figure

    axes, colour_bar = spectrogram_figure(tone(1000, 8000, level=0.1), 8000, 8000).axes
    (image,) = axes.images
    column = image.get_array()[:, 50]
    top = image.get_extent()[3]
    assert column.argmax() / (len(column) - 1) * top == pytest.approx(1000, abs=20)
    assert column.max() == pytest.approx(-20, abs=0.2)
    assert (axes.get_ylabel(), colour_bar.get_ylabel()) == ("Hz", "dB")


def test_similarity_tells_a_copy_from_a_wrong_pitch():
    from wavenet.audio.similarity import Original

    def sung(hertz):
        return tone(hertz, 16000, rate=16000) * (1.2 + tone(4, 16000, 1, 16000)) / 2

    original = Original(sung(200), 16000)
    same, near, far = (original.compare(sung(hertz), 16000) for hertz in (200, 215, 230))
    assert same["stoi"][0] == pytest.approx(1)
    assert same["mel_distance"][0] == 0 < far["mel_distance"][0]
    assert [each["pitch_agreement"][0] for each in (same, near, far)] == [1, 1, 0]
    deep = Original(sung(80), 16000).compare(sung(80), 16000, with_opinion=False)
    assert np.prod(deep["pitch_agreement"]) > 50  # Matched frames.


def test_dnsmos_hears_a_wrong_phase_in_speech(real_data):
    import librosa

    from wavenet.audio.similarity import predicted_opinion

    speech = read_audio(real_data / "audio/ljspeech/wavs/LJ001-0001.wav", 16000)
    rough = librosa.griffinlim(np.abs(librosa.stft(speech)), n_iter=1, random_state=0)
    assert predicted_opinion(rough) < predicted_opinion(speech) - 0.3
