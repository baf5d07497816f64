"""An exported voice, in the real programs and beside our own playback."""

import json
import shutil
import socket
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import soundfile

import wavenet
from tests.helpers import ROOT, execute, refusal, started, wavenet_command
from tests.voice.comparing import assert_sound_alike
from wavenet.runs.stored_model import read_model
from wavenet.text.reading import read_sentences
from wavenet.text.utterance import utterances

pytestmark = pytest.mark.usefixtures("espeak")

RATE = 22_050
TEXT = "The choir sang, and the little judge was very tired."


@pytest.fixture(scope="module")
def model(tmp_path_factory, espeak):
    path = tmp_path_factory.mktemp("piper") / "my_voice.onnx"
    wavenet_command("export", "kathleen", path)
    return path


@pytest.fixture(scope="module")
def own():
    return wavenet.load("kathleen").generate(text=TEXT)


@pytest.fixture(scope="module")
def said(model):
    """Gives the audio and each id's frames, for IPA or for ids."""
    import onnxruntime

    session = onnxruntime.InferenceSession(model)
    known = json.loads(Path(f"{model}.json").read_text())["phoneme_id_map"]

    def run(ids, length_scale=1):
        if isinstance(ids, str):
            ids = [known[each][0] for each in "^_" + "".join(f"{c}_" for c in ids) + "$"]
        feeds = {
            "input": np.array([ids], np.int64),
            "input_lengths": [len(ids)],
            "scales": np.float32([0.667, length_scale, 0.8]),
        }
        audio, frames = (each.ravel() for each in session.run(None, feeds))
        assert np.isfinite(audio).all() and len(audio) == 256 * frames.sum()
        return audio, frames

    return run


def in_python(players, script, *arguments, **options):
    return json.loads(execute([players / "python", "-c", script, *arguments], **options).stdout)


def pipers_phonemes(players, texts):
    script = """if 1:
        import json, sys
        from piper.phonemize_espeak import EspeakPhonemizer
        print(json.dumps([EspeakPhonemizer().phonemize("en-us", each)[0] for each in sys.argv[1:]]))
    """
    return in_python(players, script, *texts)


@contextmanager
def serving(*words):
    """`words` have {port} in them."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with started([str(word).format(port=port) for word in words]) as server:
        while True:
            assert server.poll() is None, server.stderr.read()
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.05)
        yield port


def test_pipers_command_says_it_as_we_do_at_any_speed(players, model, own):
    assert in_python(players, "import importlib.util as u; print(int(not u.find_spec('wavenet')))")
    for scale in (1, 1.5):
        words = [players / "piper", "-m", model, "--length-scale", scale, "-f", f"{scale}.wav"]
        assert execute(words, input=TEXT).stderr == ""
    assert_sound_alike(soundfile.read("1.wav")[0], own)
    ratio = soundfile.info("1.5.wav").frames / soundfile.info("1.wav").frames
    assert ratio == pytest.approx(1.5, rel=0.02) and model.stat().st_size < 10e6


def test_pipers_phoneme_timings_are_those_of_our_words(players, model):
    script = """if 1:
        import json, sys, piper
        voice = piper.PiperVoice.load(sys.argv[1])
        (chunk,) = voice.synthesize(sys.argv[2], include_alignments=True)
        timed = [(each.phoneme, int(each.num_samples)) for each in chunk.phoneme_alignments]
        assert sum(samples for _, samples in timed) == len(chunk.audio_float_array)
        print(json.dumps(timed))
    """
    text = "Big ships sail, slowly."
    phonemes, samples = zip(*in_python(players, script, model, text))
    starts = [sum(samples[: at + 1]) / RATE for at, each in enumerate(phonemes) if each in "^ "]
    (speech,) = wavenet.load("kathleen").sentences(text)
    assert starts == pytest.approx([word.start for word in speech.words], abs=0.05)
    assert samples[phonemes.index(",")] > 0.1 * RATE


def test_pipers_http_server(players, model, own):
    server = [players / "python", "-m", "piper.http_server", "-m", model]
    with serving(*server, "--host=127.0.0.1", "--port={port}") as port:
        body, headers = json.dumps({"text": TEXT}).encode(), {"Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/synthesize", body, headers)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        Path("a.wav").write_bytes(direct.open(request, timeout=60).read())
    assert_sound_alike(soundfile.read("a.wav")[0], own)


def test_wyoming_lists_the_voice_and_says_a_text(players, model, own):
    client = """if 1:
        import asyncio, json, sys
        from wyoming.client import AsyncTcpClient
        from wyoming.info import Describe, Info
        from wyoming.tts import Synthesize

        async def main():
            async with AsyncTcpClient("127.0.0.1", int(sys.argv[1])) as client:
                await client.write_event(Describe().event())
                voices = Info.from_event(await client.read_event()).tts[0].voices
                await client.write_event(Synthesize(sys.argv[2]).event())
                with open("a.raw", "wb") as file:
                    while (event := await client.read_event()).type != "audio-stop":
                        file.write(event.payload or b"")
            print(json.dumps({each.name: each.languages for each in voices}))

        asyncio.run(main())
    """
    server = [players / "wyoming-piper", "--voice=my_voice", "--data-dir", model.parent]
    with serving(*server, "--uri=tcp://127.0.0.1:{port}") as port:
        assert in_python(players, client, port, TEXT)["my_voice"] == ["en_US"]
    assert_sound_alike(np.fromfile("a.raw", "<i2") / 2**15, own)


@pytest.mark.parametrize("release", [1, 2])
def test_sherpa_onnx(players, model, own, release):
    script = """if 1:
        import sys
        release, model, tokens, text, older = sys.argv[1:]
        sys.path[:0] = [older] * (release == "1")
        import sherpa_onnx as s
        from piper.phonemize_espeak import ESPEAK_DATA_DIR, EspeakPhonemizer

        assert s.__version__[0] == release
        vits = s.OfflineTtsVitsModelConfig(model=model, tokens=tokens)
        wanted = s.GenerationConfig()
        wanted.silence_scale = 1
        if release == "1":
            vits.data_dir = str(ESPEAK_DATA_DIR)
        else:
            sentences = EspeakPhonemizer().phonemize("en-us", text)
            wanted.phoneme_codepoints = [list(map(ord, each)) for each in sentences]
        voice = s.OfflineTts(s.OfflineTtsConfig(s.OfflineTtsModelConfig(vits=vits)))
        print([float(each) for each in voice.generate(text, wanted).samples])
    """
    files = (model, model.with_name("tokens.txt"))
    audio = in_python(players, script, release, *files, TEXT, players.parent / "sherpa-1")
    assert_sound_alike(np.array(audio), own)


def test_the_graph_makes_what_numpy_does_at_every_stage():
    import onnxruntime

    from wavenet.generation.piper.graph import stages
    from wavenet.generation.piper.phonemes import SYMBOLS
    from wavenet.generation.piper.tracing import Traced, as_model, traced

    class SameNoise:
        noise = np.random.default_rng(0).standard_normal(200_000, np.float32)

        def standard_normal(self, size, _dtype):
            return (traced(self.noise) if isinstance(size, Traced) else self.noise)[:size]

    voice = wavenet.load("bdl").voice
    ids = Traced([SYMBOLS.index(each) for each in "^ə$"])
    made = stages(voice, None, ids, traced(0.9, np.float32), 0, SameNoise())
    outputs = {name: (array, None) for name, array in made.items()}
    graph = as_model({"ids": (ids, ["ids"])}, outputs).SerializeToString()
    given = np.array([SYMBOLS.index(each) for each in "^ɪz ðə fˈaɪɚɹ ˈaʊt, dʒˈɔːɹdʒ?$"])
    found = onnxruntime.InferenceSession(graph).run(None, {"ids": given})
    expected = stages(voice, None, given, np.float32(0.9), 0, SameNoise())
    for (name, wanted), own in zip(expected.items(), found):
        np.testing.assert_allclose(own, wanted, atol=2e-3, err_msg=name)
    assert len(found) == 6 and expected["audio"].std() > 0.03


@pytest.mark.parametrize(
    ("size", "width"), [(1024, 1024), (2048, 1200), (600, 600), (22, 15), (7, 7)]
)
def test_the_graphs_fourier_transforms_are_numpys(size, width):
    import onnxruntime

    from wavenet.generation.piper import functions  # noqa: F401
    from wavenet.generation.piper.tracing import Traced, as_model

    def both_ways(frames):
        spectra = np.fft.rfft(frames, size, norm="ortho")
        return (
            spectra.real,
            spectra.imag,
            np.fft.irfft(spectra, size),
            np.fft.irfft(spectra[:, :3], size),
        )

    frames = Traced(np.zeros((1, width), np.float32))
    outputs = {f"out{at}": (each, None) for at, each in enumerate(both_ways(frames))}
    graph = as_model({"frames": (frames, ["frames", width])}, outputs).SerializeToString()
    given = np.random.default_rng(0).standard_normal((5, width), np.float32)
    found = onnxruntime.InferenceSession(graph).run(None, {"frames": given})
    for own, wanted in zip(found, both_ways(given)):
        np.testing.assert_allclose(own, wanted, atol=1e-5)


def test_pipers_ids_become_the_utterances_that_our_own_reading_gives(players, real_data):
    from wavenet.generation.piper.phonemes import SYMBOLS, utterance_of

    rows = (real_data / "audio/kathleen/metadata.csv").read_text().splitlines()[:40]
    questions = ["Is it far?", "Where did you go?"]
    texts = [*questions, *(row.split("|")[1] for row in rows)]
    front_end = wavenet.load("kathleen").voice.front_end
    own = utterances([next(read_sentences(text, "en-us")).clauses for text in texts], "en-us")
    same = []
    for ipa, wanted in zip(pipers_phonemes(players, texts), own):
        found = utterance_of(np.array([*map(SYMBOLS.index, ipa)]), front_end).utterance
        same.append(np.array_equal(found.contexts(), wanted.contexts()))
    # Piper has a newer espeak-ng, in which a few words have other phones.
    assert all(same[: len(questions)]) and np.mean(same) > 0.75


def test_a_question_rises_under_piper_if_it_does_here(players):
    from wavenet.generation.piper.phonemes import SYMBOLS, utterance_of

    texts = (
        "What's that?|Where's Tom?|But why did you go?|To whom did you speak?|And what then?|"
        "When you came, didn't you see it?|So how does it work?|How's the weather?|Who'd know?|"
        "When he came, did you go?|Tom, how old is he, then?|Won't you stay?|You know him?|"
        "When you get home will you call me?|What did you say, Don?|Is it far, or where is it?|"
        "Where are you now?|Well, can't we?|Whose is it?|In which year?|And is that all?|"
        "Why, isn't it true?|Which one, do you think?|He said what?|Of what use is it?"
    )
    front_end = wavenet.load("kathleen").voice.front_end
    rises = {}
    for text, ipa in zip(texts.split("|"), pipers_phonemes(players, texts.split("|"))):
        (own,) = utterances([next(read_sentences(text, "en-us")).clauses], "en-us")
        found = utterance_of(np.array([*map(SYMBOLS.index, ipa)]), front_end).utterance
        rises[text] = (own.rising_vowel() > 0, found.rising_vowel() > 0)
    assert {text for text, (own, found) in rises.items() if own != found} == set()
    assert 8 < sum(own for own, _ in rises.values()) < 16


@pytest.mark.parametrize("nothing", ["", " ", "?", "ˈ", [], [1, 2], [1, 0, 9_999, -7, 2]])
def test_a_sentence_without_phones_is_silence(said, nothing):
    audio, _ = said(nothing)
    assert not audio.any() and len(audio) < RATE


@pytest.mark.parametrize("ipa", ["a", "s", "ˈøː", "ʁ", "ɑ̃", "ʘa"])
def test_one_phone_sounds_even_if_the_voice_never_learnt_it(said, ipa):
    audio, _ = said(ipa)
    assert 0.003 < audio.std() < 0.2 and 0.3 < len(audio) / RATE < 1


def test_two_thousand_ids_sound_at_their_end_as_at_their_start(said):
    short, long = (said("ðə mˈuːn ʃˈoʊn ˈɔːl nˈaɪt, " * times)[0] for times in (4, 38))
    assert len(long) / len(short) == pytest.approx(38 / 4, rel=0.1)
    assert long[-len(short) :].std() == pytest.approx(short.std(), rel=0.2)


@pytest.mark.parametrize("length_scale", [0, -1, 1e9])
def test_a_length_scale_out_of_reason_is_held_to_its_limits(said, length_scale):
    assert 0.05 < len(said("nˈoʊ", length_scale)[0]) / RATE < 10


def test_the_export_carries_the_licence_of_its_data():
    import onnx

    wavenet_command("export", "bdl", "bdl.onnx")
    graph = onnx.load("bdl.onnx")
    onnx.checker.check_model(graph, full_check=True)
    notice = (ROOT / "wavenet/pretrained/bdl.COPYING").read_text().partition(" See http")[0]
    (credit,) = json.loads(Path("bdl.onnx.json").read_text())["credits"]
    assert notice in credit and "Kominek" in credit
    assert {each.key: each.value for each in graph.metadata_props}["credits"] == credit


def test_a_model_that_cannot_be_exported_is_told_why(model):
    assert "only voices that say text" in refusal("export", "anyvoice", "a.onnx")
    assert "--vocoder pulses" in refusal("export", "kathleen", "a.onnx", "--vocoder=anyvoice")
    stored = np.load(read_model("kathleen").path)
    front_end = stored["text/front_end"].tobytes().replace(b'"en-us"', b'"vi"')
    np.savez("vi.npz", **{**stored, "text/front_end": np.frombuffer(front_end, np.uint8)})
    assert "lose some of the tones" in refusal("export", "vi.npz", "a.onnx")
    Path("tokens.txt").write_text("a 0\n")
    assert "tokens.txt: a file that we did not make" in refusal("export", "kathleen", "a.onnx")
    assert sorted(each.name for each in Path().iterdir()) == ["tokens.txt", "vi.npz"]
    shutil.copy(model.with_name("tokens.txt"), ".")
    wavenet_command("export", "bdl", "a.onnx")
    assert all("for Piper to play" in refusal(each, "a.onnx") for each in ("generate", "inspect"))
