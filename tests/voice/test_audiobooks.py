"""Timings, lexicons, lines as they arrive, loudness and progress."""

import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import wavenet
from tests.helpers import command_line, execute, generate, refusal, started, wavenet_command
from wavenet.errors import InputError
from wavenet.generation.voice.loudness import at_usual_loudness

pytestmark = pytest.mark.usefixtures("espeak")

RATE = 22_050
BOOK = """# Chapter IV

Dr. Lee paid $5 million in 1984 — *twice* — to the “King of the Hill”. Was it
worth it? Nobody who had seen the old house in the winter of that long and bitter year would have
thought so, and yet he never said a word against it.
"""


@pytest.fixture(scope="module")
def voice():
    return wavenet.load("kathleen")


def phones(text, lexicon=None):
    sentences = wavenet.load("kathleen", lexicon=lexicon).sentences(text, refine=0)
    return [word.phones for each in sentences for word in each.words]


class TestTimings:
    def test_python_gets_each_sentences_audio_and_written_words(self, voice):
        sentences = list(voice.sentences(BOOK, seed=3))
        whole = voice.generate(text=BOOK, seed=3)
        np.testing.assert_array_equal(np.concatenate([each.audio for each in sentences]), whole)
        assert [each.text for each in sentences][::2] == ["Chapter IV", "Was it worth it?"]
        words = {word.text: word.phones for word in sentences[1].words}
        assert " ".join(words) == "Dr. Lee paid $5 million in 1984 — twice — to the “King of Hill”."
        assert (words["$5"], words["million"]) == ("fˈaɪv", "mˈɪliən dˈɑːlɚz")
        assert words["1984 —"].count(" ") == 2 and words["of"] == "ʌv"

    @pytest.mark.parametrize("more", [{"speed": 0.5}, {"speed": 2}, {"vocoder": "none"}])
    def test_the_sound_is_where_the_words_are_said_to_be(self, more):
        voice = wavenet.load("kathleen", vocoder=more.get("vocoder"))
        sentences = list(
            voice.sentences("Now.\n\nAlone. " * 4, speed=more.get("speed"), refine=2, seed=0)
        )
        audio, start = np.concatenate([each.audio for each in sentences]), 0
        within = 0.06 / min(more.get("speed", 1), 1)
        for each in sentences:
            loud = start + np.flatnonzero(np.abs(each.audio) > 0.05 * np.abs(audio).max())
            (word,) = each.words
            assert (word.start, word.end) == pytest.approx(loud[[0, -1]] / RATE, abs=within)
            start += len(each.audio)

    @settings(max_examples=12)
    @given(
        st.lists(
            st.sampled_from(["of", "the", "no,", "$2.50", "—", "3:30", "x.", "(so)"]), max_size=150
        )
    )
    def test_every_word_is_there_once_and_in_order(self, voice, tokens):
        text = " ".join(["Well", *tokens])
        plans = voice.voice.front_end.plan(text, {0: 1}, 1, voice.params, with_words=True)
        words = [word for plan in plans for word in plan.words]
        assert [w.text.strip("— ") for w in words] == [t for t in text.split() if t != "—"]
        assert (np.diff([at for word in words for at in (word.start, word.end)]) > 0).all()

    @pytest.mark.parametrize(
        "words",
        [
            "$2:tˈuː|million,:mˈɪliən dˈɑːlɚz|" * 40,
            "$5:fˈaɪv|billion,:bˈɪliən dˈɑːlɚz|€3:θɹˈiː|million:mˈɪliən jˈʊɹɹoʊz|",
            "in:ɪn|" + "1950,:nˈaɪntiːn fˈɪfti|1962,:nˈaɪntiːn sˈɪksti tˈuː|" * 30,
            "5:fˈaɪv|kg:kˈɪləɡɹˌæmz|was:wʌz|a:ɐ|load:lˈoʊd|",
        ],
        ids=["amounts", "currencies", "years", "joined"],
    )
    def test_each_word_gets_its_own_sounds(self, voice, words):
        wanted = [tuple(each.split(":")) for each in f"So:sˌoʊ|{words}there.:ðˈɛɹ".split("|")]
        text = " ".join(word for word, _ in wanted)
        plans = voice.voice.front_end.plan(text, {0: 1}, 1, voice.params, with_words=True)
        assert [(word.text, word.phones) for plan in plans for word in plan.words] == wanted

    @pytest.mark.parametrize("suffix", ["srt", "vtt"])
    def test_a_player_reads_the_subtitles_as_the_text(self, voice, suffix, with_ffmpeg):
        text = BOOK + "\nSay <i>a</i> --> b & {\\an8} c."
        generate("kathleen", "--text", text, "--wav_out_path=a.wav", f"--timings=a.{suffix}")
        played = execute(["ffmpeg", "-i", f"a.{suffix}", "-f", "ass", "-"], encoding="utf-8").stdout
        cues = [line.split(",", 9) for line in played.splitlines() if line.startswith("Dialogue")]
        texts = [re.sub(r"\u2060|\\(?=[{}])|\{\}", "", cue[9]) for cue in cues]
        sentences = list(voice.sentences(text, refine=0))
        assert " ".join(texts) == " ".join(each.text for each in sentences)
        assert max(map(len, texts)) <= 84 and len(cues) > len(sentences)
        assert float(cues[-1][2][-5:]) == pytest.approx(sentences[-1].words[-1].end, abs=0.011)

    def test_json_has_the_words_of_python(self, voice):
        generate("kathleen", "--text", BOOK, "--wav_out_path=a.flac", "--timings=a.json")
        found = json.loads(Path("a.json").read_text(encoding="utf-8"))
        assert found["words"] == [w._asdict() for each in voice.sentences(BOOK) for w in each.words]
        assert found["format_version"] == 1 and found["sentences"][0]["text"] == "Chapter IV"

    @pytest.mark.parametrize(
        ("flags", "cause"),
        [
            ("--text=a --timings=a.txt", ".srt, .vtt or .json"),
            ("--text_file=book.srt --timings=book.srt", "is the --text_file"),
            ("--text=a --timings=a.srt --num_outputs=2", "one output"),
            ("--text=a --seconds=2", "the text alone decides"),
        ],
    )
    def test_bad_flags_are_refused_before_any_audio(self, flags, cause):
        Path("book.srt").write_text("Hello.")
        assert cause in refusal("generate", "kathleen", *flags.split(), "--wav_out_path=a.wav")
        assert os.listdir() == ["book.srt"]


class TestLexicon:
    def test_a_respelling_or_ipa_sounds_as_that_word_would(self, voice):
        Path("names.txt").write_bytes(
            "# Names\r\nSiobhan\tshiv\r\n\r\nЮра\t/ˈmuːn/\r\n".encode("utf-16")
        )
        flags = ["--lexicon=names.txt", "--seed=0", "--wav_out_path=a.wav", "--timings=a.json"]
        generate("kathleen", "--text=To Siobhan's friend, a Юра shone.", *flags)
        wanted = voice.generate(text="To shiv's friend, a moon shone.", seed=0)
        np.testing.assert_allclose(soundfile.read("a.wav")[0], wanted, atol=1e-4)
        assert json.loads(Path("a.json").read_text())["words"][1]["text"] == "Siobhan's"

    @pytest.mark.parametrize(
        ("text", "entries", "wanted"),
        [
            ("Nice nice NICE", {"Nice": "/nˈiːs/"}, "nˈiːs nˈaɪs nˈiːs"),
            ("Data data", {"data": "/ˈdɑː.tə/"}, "dˈɑːtə dˈɑːtə"),
            ("Don don't Donna", {"Don": "/dˈuːn/"}, "dˈuːn dˈoʊnt dˈɑːnə"),
            ("Al’s Ox's", {"Al": "/æl/", "Ox": "/ɛks/"}, "ælz ɛksᵻz"),
            ("New York, New", {"New York": "/aɪ 'gɔrk/", "New": "/ɔɪ/"}, "aɪ ɡˈɔːɹk ɔɪ"),
            ("Jo Bed Milk", {"Jo": "/ʤəʊ/", "Bed": "/ˈbed/", "Milk": "/mɪɫk/"}, "dʒoʊ bˈɛd mɪlk"),
            ("Siobhan", {"Siobhan": "shiv-AWN"}, "ʃˈɪvˈɔːn"),
            ("Use C++ now", {"C++": "/t͡ʃiː/"}, "jˈuːs tʃiː nˈaʊ"),
        ],
    )
    def test_an_entry_takes_its_own_words_and_no_others(self, text, entries, wanted):
        assert " ".join(phones(text, entries)) == wanted

    def test_the_phones_that_inspect_shows_can_be_pasted_in(self):
        output = wavenet_command("inspect", "kathleen", "--text=Four choirs judge bottles").stdout
        shown = dict(line.split() for line in output.splitlines())
        pasted = wavenet.load("kathleen", lexicon=dict(zip("abcd", shown.values())))
        np.testing.assert_array_equal(pasted.mels("a b c d"), pasted.mels(" ".join(shown)))

    @pytest.mark.parametrize(
        ("lines", "cause"),
        [
            ("Ann an", "line 1 of .* must have a word, a tab"),
            ("a\tb\nAnn\t/Æn/", 'line 2 of .* "Æ" is not a letter of the IPA'),
            ("Ann\tˈæn", "between two slashes"),
            ("Ann\t/ˈ/", "no sound"),
            ("Ann\tan\nAnn\ton", "another pronunciation"),
        ],
    )
    def test_a_bad_line_is_named(self, lines, cause):
        Path("names.txt").write_text(lines, encoding="utf-8")
        with pytest.raises(InputError, match=cause):
            wavenet.load("kathleen", lexicon="names.txt")


class TestLinesAsTheyArrive:
    def test_each_line_is_said_whole_before_the_next_comes(self, voice):
        words = command_line("generate", "kathleen", "--text_file=-", "--wav_out_path=-")
        with started(words, stdin=subprocess.PIPE, text=False) as process:
            for line in ("Hello there", "\nпривет\n...\nGood bye."):
                process.stdin.write(f"{line}\n".encode())
                process.stdin.flush()
                while line.startswith("Hello") and process.stdout.peek()[:4] != b"data":
                    process.stdout.read(1)
                process.stdout.read(8 * line.startswith("Hello"))
                wanted = voice.generate(text=line.splitlines()[-1])
                heard = np.frombuffer(process.stdout.read(2 * len(wanted)), "<i2") / 2**15
                assert heard.std() == pytest.approx(wanted.std(), rel=0.05)
            rest, errors = process.communicate(timeout=60)
        assert not rest and process.returncode == 2
        assert b"line 3 was not said" in errors and b"lacks 1 line" in errors

    def test_a_stop_keeps_the_audio_and_timings_beside_earlier_ones(self):
        generate("kathleen", "--text=Old.", "--wav_out_path=a.wav", "--timings=a.json")
        flags = ["--text_file=-", "--wav_out_path=a.wav", "--timings=a.json"]
        with started(
            command_line("generate", "kathleen", *flags), stdin=subprocess.PIPE
        ) as process:
            print("One.\nTwo.\nпривет", file=process.stdin, flush=True)
            assert "line 3" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            process.wait(timeout=60)
        old, new = (json.loads(Path(n).read_text())["words"] for n in ("a.json", "a.partial.json"))
        assert [word["text"] for word in old + new] == ["Old.", "One.", "Two."]
        assert new[0]["end"] < new[1]["start"] < soundfile.info("a.partial.wav").duration

    def test_a_redirected_file_is_read_as_a_file(self, voice):
        Path("book.md").write_text(BOOK, encoding="utf-8")
        with open("book.md") as book:
            generate("kathleen", "--text_file=-", "--wav_out_path=a.wav", stdin=book)
        assert soundfile.info("a.wav").frames == len(voice.generate(text=BOOK, refine=0))

    def test_no_line_leaves_no_file(self):
        generate("kathleen", "--text_file=-", "--wav_out_path=a.wav", input="\n", code=2)
        assert not os.listdir()


@pytest.mark.parametrize("name", ["kathleen", "bdl"])
def test_speech_is_as_loud_as_an_audiobook(name, with_ffmpeg):
    generate(name, "--text", BOOK, "--wav_out_path=a.wav")
    report = execute(
        ["ffmpeg", "-i", "a.wav", "-af", "ebur128=peak=true", "-f", "null", "-"]
    ).stderr
    loudness, peak = (float(re.findall(rf"{key}: +(\S+)", report)[-1]) for key in ("I", "Peak"))
    assert -23 < loudness < -18 and peak < -2


@given(st.integers(1, 9_000), st.floats(0, 1), st.floats(0.3, 1))
def test_a_peak_is_turned_down_and_never_cut_off(length, place, height):
    audio, at = np.full(length, 0.03, np.float32), int(place * (length - 1))
    audio[at] = height
    gains = at_usual_loudness(audio) / audio
    assert gains[at] * height < 0.67 and np.abs(np.diff(gains)).max(initial=0) < 0.015
    far = gains[np.abs(np.arange(length) - at) > 900]
    assert far == pytest.approx(gains.max(), rel=1e-4)


@pytest.mark.parametrize("gain", [0.15, 0.4, 1.3])
def test_a_quiet_voice_and_a_loud_one_come_out_alike(voice, gain):
    speech = voice.generate(text="The two men shook hands.")
    assert at_usual_loudness(gain * speech).std() == pytest.approx(speech.std(), rel=0.03)
    assert not at_usual_loudness(0 * speech).any()


def test_a_terminal_shows_how_much_time_is_left():
    import termios

    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    words = command_line("generate", "kathleen", "--text", BOOK * 4, "--wav_out_path=a.wav")
    subprocess.run(words, stderr=theirs, check=True, timeout=300)
    shown = os.read(ours, 2**16).decode()
    shares = [int(each) for each in re.findall(r"(\d+)%.*?\[\d\d:\d\d<\d\d:\d\d", shown)]
    assert shares == sorted(shares) and shares[0] < 60 and shares[-1] == 100
