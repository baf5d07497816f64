"""Text to speech through the commands, on a corpus that espeak-ng's own voice has read."""

import itertools
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import librosa
import numpy as np
import psutil
import pytest
import soundfile

import wavenet
from tests.helpers import (
    assert_same_tensors,
    command_line,
    execute,
    generate,
    record,
    refusal,
    started,
    summaries,
    train,
    wavenet_command,
    write_audio,
    write_json,
)
from tests.voice.comparing import assert_sound_alike
from wavenet.audio.mel import log_mels
from wavenet.audio.sound_check import measure_sound
from wavenet.config.params_file import read_params
from wavenet.errors import InputError
from wavenet.text.intonation import pitch_contour
from wavenet.text.reading import read_sentences

pytestmark = pytest.mark.usefixtures("espeak")

RATE = 22_050
WORDS = ["see", "moon", "far", "shoe", "lie", "snow", "rain", "fish"]
VOICES = {"low": "en-us", "high": "en-us+f3"}
PARAMS = {
    "extends": "tts",
    "dilations": [1, 2],
    "residual_channels": 32,
    "dilation_channels": 32,
    "skip_channels": 64,
    "lc_hidden_channels": 64,
    "flow_channels": 16,
}
SWAPPED = "low/3.wav"


def recording(text, path, voice="en-us"):
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["espeak-ng", "-v", voice, "-w", path], input=text.encode(), check=True)
    audio = np.pad(soundfile.read(path)[0], 3_000)
    write_audio(path, audio + np.random.default_rng(0).normal(0, 3e-4, len(audio)), RATE)
    return audio


@pytest.fixture(scope="module")
def read_aloud(tmp_path_factory, espeak):
    folder = tmp_path_factory.mktemp("read")
    random = np.random.default_rng(0)
    rows = ["gone|No such clip."]
    for (name, voice), take in itertools.product(VOICES.items(), range(20)):
        text = "{} {}, {} {} {}.".format(*random.choice(WORDS, 5))
        recording(text, folder / "audio" / name / f"{take}.wav", voice)
        is_swapped = f"{name}/{take}.wav" == SWAPPED
        rows.append(f"{name}/{take}|{'fish fish shoe moon far.' if is_swapped else text}")
    recording("rain", folder / "audio" / "low" / "untold.wav")
    (folder / "audio" / "metadata.csv").write_text("\n".join(rows))
    write_json(folder / "p.json", PARAMS)
    return folder


def flags_of(folder):
    return [
        "--data_dir",
        folder / "audio",
        "--wavenet_params",
        folder / "p.json",
        "--gc_channels=4",
        "--language=en-us",
    ]


@pytest.fixture(scope="module")
def learnt(read_aloud):
    run = read_aloud / "run"
    result = train(*flags_of(read_aloud), "--num_steps=300", "--batch_size=6", "--logdir", run)
    (read_aloud / "output").write_text(result.stdout + result.stderr)
    wavenet_command("export", run, read_aloud / "voice.npz")
    return read_aloud / "voice.npz"


def sound_of(audio):
    """The mean spectrum of each half of what is loud."""
    mels = log_mels([audio / np.abs(audio).max()], read_params("tts").params.mel_settings)
    loud = np.flatnonzero(mels.max(axis=1) > mels.max() - 4)
    halves = np.array_split(np.maximum(mels[loud[0] : loud[-1] + 1], -7), 2)
    spectra = np.concatenate([half.mean(axis=0) for half in halves])
    return spectra - spectra.mean()


@pytest.mark.slow
class TestALearntVoice:
    def test_training_names_what_it_leaves_out_and_logs_sentences(self, learnt, read_aloud):
        output = (read_aloud / "output").read_text()
        assert f"skipped {SWAPPED}: its text does not fit" in output
        assert "skipped low/untold.wav: it has no text" in output and output.count("skipped ") == 2
        assert "no recording for 1 text: gone" in output and "The model makes a voice" in output
        tags = {value.tag for _, value in summaries(read_aloud / "run")}
        assert "alignment" in tags and any(tag.startswith("generated/") for tag in tags)

    def test_each_word_is_nearest_to_its_own_recording(self, learnt):
        voice = wavenet.load(learnt)
        real = np.stack([sound_of(recording(word, Path("a.wav"))) for word in WORDS])
        said = [sound_of(voice.generate(text=word, speaker="low", seed=0)) for word in WORDS]
        heard = [WORDS[np.square(real - each).sum(axis=1).argmin()] for each in said]
        assert sum(map(str.__eq__, heard, WORDS)) >= 6, heard

    def test_each_speaker_has_their_pitch_and_a_blend_is_between(self, learnt, read_aloud):
        speakers = "--speaker=low,high,low:1+high:1"
        text = "--text=moon rain, far lie moon. snow moon, rain far lie."
        generate(learnt, speakers, text, "--seed=0", "--wav_out_path={index}.wav")
        paths = ["0.wav", "1.wav", "2.wav", *(read_aloud / f"audio/{v}/0.wav" for v in VOICES)]
        pitches = [measure_sound([soundfile.read(p)[0]], RATE).pitch_median for p in paths]
        assert pitches[:2] == pytest.approx(pitches[3:], rel=0.1)
        assert 1.15 * pitches[0] < pitches[2] < pitches[1] / 1.15

    def test_a_comma_has_the_readers_pause(self, learnt, read_aloud):
        def longest_pause(audio):
            loud = np.flatnonzero(np.abs(audio) > 0.03 * np.abs(audio).max())
            return np.diff(loud).max() / RATE

        real = [soundfile.read(read_aloud / f"audio/high/{take}.wav")[0] for take in range(20)]
        said = wavenet.load(learnt).generate(text="moon lie, rain moon lie.", speaker="high")
        usual = np.median([longest_pause(each) for each in real])
        assert longest_pause(said) == pytest.approx(usual, abs=0.06) and usual > 0.12

    def test_runs_and_evaluate_agree_on_the_weights_that_a_run_stands_for(self, learnt, read_aloud):
        shutil.copytree(read_aloud / "run", "runs/good")
        flags = ["--num_steps=40", "--batch_size=6", "--clip_seconds=0", "--logdir=runs/barely"]
        train(*flags_of(read_aloud), *flags)
        (group,) = json.loads(wavenet_command("runs", "runs", "--json").stdout)["groups"]
        ranked = {run["path"]: run["speech_distance"] for run in group["runs"]}
        assert list(ranked) == ["runs/good", "runs/barely"]
        assert "By held-out speech distance" in wavenet_command("runs", "runs").stdout
        output = wavenet_command("evaluate", "runs/barely", "runs/good", "--json=s.json").stdout
        scored = {
            r["name"]: r["speech_distance"] for r in json.loads(Path("s.json").read_text())["runs"]
        }
        assert scored == pytest.approx(ranked, abs=1e-3)
        assert "runs/good is best. Its speech distance is" in output
        output = wavenet_command("evaluate", "runs/good", "runs/good/model.ckpt-299").stdout
        assert "Each has a speech distance of" in output

    def test_each_speaker_keeps_their_pitch_under_piper(self, learnt, players):
        text = "moon rain, far lie moon."
        wavenet_command("export", learnt, "v.onnx")
        speakers = json.loads(Path("v.onnx.json").read_text())["speaker_id_map"]
        assert speakers.keys() == VOICES.keys()
        for name, row in speakers.items():
            execute([players / "piper", "-m", "v.onnx", "-s", row, "-f", "a.wav"], input=text)
            own = wavenet.load(learnt).generate(text=text, speaker=name)
            pitches = [
                measure_sound([a], RATE).pitch_median for a in (soundfile.read("a.wav")[0], own)
            ]
            assert pitches[0] == pytest.approx(pitches[1], rel=0.02)

    def test_a_changed_network_is_not_exported_as_the_stock_one(self, read_aloud):
        Path("relu.py").write_text(
            "import tensorflow as tf, wavenet\n"
            "class Relu(wavenet.Network):\n"
            "    def activation(self, filter_, gate):\n"
            "        return tf.nn.relu(filter_) * tf.sigmoid(gate)\n"
        )
        network = "--network=relu.py:Relu"
        flags = ["--num_steps=1", "--batch_size=2", "--clip_seconds=0", "--logdir=run"]
        train(*flags_of(read_aloud), *flags, network)
        assert "only the stock network" in refusal("export", "run", "v.onnx", network)

    def test_a_lexicon_gives_a_corpus_its_phones_and_stays_with_the_voice(self, read_aloud):
        table = shutil.copytree(read_aloud / "audio", Path("audio")) / "metadata.csv"
        table.write_text(table.read_text().replace("moon", "Mwxn").replace("shoe", "Xiu"))
        Path("names.txt").write_text("Mwxn\tmoon\nXiu\t/ˈʃuː/\n", encoding="utf-8")
        flags = ["--wavenet_params", read_aloud / "p.json", "--language=en-us"]
        plain, respelt = (
            json.loads(wavenet_command("inspect", *words, *flags, "--json").stdout)["phones"]
            for words in ([read_aloud / "audio"], ["audio", "--lexicon=names.txt"])
        )
        assert respelt == plain
        flags += ["--data_dir=audio", "--lexicon=names.txt", "--clip_seconds=0", "--logdir=run"]
        train(*flags, "--num_steps=1", "--batch_size=2")
        wavenet_command("export", "run", "v.npz")
        assert "/mˈuːn/" in wavenet_command("inspect", "v.npz", "--text=Mwxn").stdout
        assert (
            "2 words in this voice's lexicon" in wavenet_command("export", "v.npz", "v.onnx").stderr
        )

    def test_inspect_shows_phones_and_fits(self, read_aloud):
        words = ["inspect", read_aloud / "audio", "--wavenet_params=tts", "--language=en-us"]
        assert "fit their audio worst" in wavenet_command(*words).stdout
        found = json.loads(wavenet_command(*words, "--json").stdout)
        assert found["phones"]["ʃ"] > 20 and "k" not in found["phones"]
        assert len(found["fits"]) == 39 and found["texts_without_recording"] == ["gone"]

    def test_the_report_plays_sentences_beside_recordings(self, learnt, tmp_path, page):
        text = "see <b>far</b>"
        recording("see b far slash b", Path("new/low/a.wav"))
        Path("new/low/a.txt").write_text(text)
        wavenet_command("evaluate", learnt, "--data_dir=new", "--report")
        page.goto((tmp_path / "report.html").as_uri())
        assert text in page.inner_text("body") and page.locator("audio").count() == 2

    def test_a_resume_is_exact_on_other_towers_and_with_a_cold_cache(self, read_aloud):
        flags = [*flags_of(read_aloud), "--clip_seconds=0", "--lr_schedule=constant"]
        flags += ["--num_towers=2", "--device=cpu", "--batch_size=2"]
        train(*flags, "--num_steps=4", "--logdir=whole")
        train(*flags, "--num_steps=2", "--logdir=parts")
        train("--num_steps=4", "--logdir=parts", "--cache_dir=cold")
        assert_same_tensors("whole/model.ckpt-3", "parts/model.ckpt-3")
        assert "contradicts" in refusal("train", "--logdir=parts", "--num_steps=5", "--language=de")

    def test_an_edited_transcript_is_a_changed_corpus(self, learnt, read_aloud):
        shutil.copytree(read_aloud / "run", "run")
        table = shutil.copytree(read_aloud / "audio", Path("audio")) / "metadata.csv"
        flags = ["--logdir=run", "--data_dir=audio", "--clip_seconds=0"]
        assert "has changed" not in train(*flags, "--num_steps=301").stdout
        table.write_text(table.read_text().replace("moon", "noon", 1))
        output = train(*flags, "--num_steps=302").stdout
        assert "starting a new epoch" in output and "What is scored has changed" in output

    @pytest.mark.drill
    def test_workers_compare_their_texts(self, read_aloud, mpiexec):
        text = (read_aloud / "audio/metadata.csv").read_text()
        Path("0.csv").write_text(text)
        Path("1.csv").write_text(text.replace("moon", "noon", 1))
        flags = command_line("train", *flags_of(read_aloud), "--num_steps=2", "--logdir=run")
        result = mpiexec(*([*flags, f"--transcripts={rank}.csv"] for rank in (0, 1)), code=2)
        assert "the workers differ in the corpus" in result.stderr

    @pytest.mark.drill
    def test_a_worker_that_cannot_see_the_run_aligns_as_the_chief(
        self, learnt, read_aloud, mpiexec
    ):
        shutil.copytree(read_aloud / "run", "run0")
        shutil.copytree(read_aloud / "run", "shared")
        flags = command_line("train", *flags_of(read_aloud), "--num_steps=302", "--clip_seconds=0")
        mpiexec(*([*flags, f"--logdir=run{rank}"] for rank in (0, 1)))
        mpiexec(*[[*flags, "--logdir=shared"]] * 2)
        assert_same_tensors("run0/model.ckpt-301", "shared/model.ckpt-301")

    def test_a_new_speaker_leaves_the_others_as_they_are(self, learnt, read_aloud):
        shutil.copytree(read_aloud / "audio", "more")
        for take, word in enumerate(WORDS):
            recording(f"{word} far moon", Path(f"more/new/{take}.wav"), "en-us+m3")
            Path(f"more/new/{take}.txt").write_text(f"{word} far moon")
        flags = ["--data_dir=more", "--new_speakers_only", "--num_steps=2", "--clip_seconds=0"]
        train(*flags, "--restore_from", learnt, "--run_name=added")
        before, after = (wavenet.load(each) for each in (learnt, "logdir/train/added"))
        said = [each.generate(text="rain", speaker="high", seed=0) for each in (before, after)]
        np.testing.assert_array_equal(*said)
        assert "en-gb" in refusal("train", *flags, "--restore_from", learnt, "--language=en-gb")
        assert after.generate(text="rain", speaker="new").any()

    def test_kathleen_adapts_to_another_language_and_pitch(self, players):
        orders = list(itertools.permutations(["ich", "müde", "Haus", "wieder", "lange"]))
        texts = [" ".join(words) for words in orders[::7]]
        real = [recording(text, Path(f"de/{i}.wav"), "de+f3") for i, text in enumerate(texts)]
        rows = "\n".join(f"{index}|{text}" for index, text in enumerate(texts))
        Path("de/metadata.csv").write_text(rows, encoding="utf-8")
        flags = ["--data_dir=de", "--num_steps=30", "--clip_seconds=0"]
        train(*flags, "--batch_size=4", "--restore_from=kathleen", "--run_name=de")
        assert "text in de" in wavenet_command("inspect", "logdir/train/de").stdout
        said = wavenet.load("logdir/train/de").generate(text=".\n\n".join(texts[::4]), seed=0)
        ours, theirs = (measure_sound(each, RATE).pitch_median for each in ([said], real[::4]))
        assert ours == pytest.approx(theirs, rel=0.1) and ours > 185  # Hers is 155 Hz.

        wavenet_command("export", "logdir/train/de", "de.onnx", "--credit=Read by a robot.")
        credits = json.loads(Path("de.onnx.json").read_text())["credits"]
        assert "Rhasspy" in credits[0] and credits[1] == "Read by a robot."
        execute([players / "piper", "-m", "de.onnx", "-f", "de.wav"], input=texts[0])
        own = wavenet.load("logdir/train/de").generate(text=texts[0])
        assert_sound_alike(soundfile.read("de.wav")[0], own)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reader", "flags", "start"),
    [
        ("voices/flemishguy", [], "kathleen"),
        ("kathleen", [], "bdl"),  # The nearer voice has been trained on these clips.
        ("kathleen", ["--from_scratch"], None),
        ("low", [], "bdl"),
    ],
)
def test_a_small_corpus_starts_from_the_nearest_voice(real_data, read_aloud, reader, flags, start):
    Path("clips").mkdir()
    source = read_aloud / "audio" if reader == "low" else real_data / "audio" / reader
    for row in (source / "metadata.csv").read_text(encoding="utf-8").splitlines()[5:20]:
        name, text = row.split("|")
        clip = next(source.rglob(f"{name}.*"))
        Path("clips", clip.name).symlink_to(clip)
        Path("clips", f"{clip.stem}.txt").write_text(text, encoding="utf-8")
    flags = [*flags, "--language", "nl" if "flemish" in reader else "en-us", "--batch_size=2"]
    flags += ["--wavenet_params=tts", "--data_dir=clips", "--clip_seconds=0", "--logdir=run"]
    if reader == "low":
        assert "It trains for 300 steps" in train(*flags, "--batch_size=28", "--dry_run").stdout
    output = train(*flags, "--num_steps=1").stdout
    assert (f"starts from the packaged {start}" in output) == bool(start)
    assert "Resuming" in train(*flags, "--num_steps=2").stdout
    options = record(Path("run"))["options"]
    assert (options["restore_from"], options["learning_rate"]) == (start, 7e-4 if start else 6e-3)
    if start:
        assert f"has started from {start}" in refusal("train", *flags, "--from_scratch")


@pytest.mark.parametrize("name", ["kathleen", "bdl"])
@pytest.mark.parametrize(
    ("words", "rises"),
    [
        ("Is it far", True),
        ("You know him", True),
        ("When he came, did you go", True),
        ("Where are you now", False),
        ("Tom, how old is he, then", False),
    ],
)
def test_only_a_yes_or_no_question_ends_higher(name, words, rises):
    def last_pitch(audio):
        hertz = librosa.pyin(audio, fmin=55, fmax=500, sr=RATE, frame_length=1024)[0]
        return np.median(hertz[~np.isnan(hertz)][-8:])

    voice = wavenet.load(name)
    asked, stated = (last_pitch(voice.generate(text=words + mark, seed=0)) for mark in "?.")
    assert (12 * np.log2(asked / stated) >= 3) == rises


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ('"Are you coming?" she asked.', "?."),
        ("When you get home will you call me?", "?"),
        ("Won't you stay?", "?"),
        ("What did you say, Don?", "."),
        ("Where is it, Will?", "."),
    ],
)
def test_a_question_is_known_by_how_it_opens(text, marks):
    assert "".join(each.clauses[-1].mark for each in read_sentences(text, "en-us")) == marks


class TestKathleen:
    @pytest.fixture
    def voice(self):
        return wavenet.load("kathleen")

    def test_a_file_is_said_as_python_says_it_without_tensorflow(self, voice):
        text = "-Hello there.\r\n\r\nIt costs $5, Dr. Lee!"
        Path("t.txt").write_bytes(text.encode("utf-16"))
        words = ["generate", "kathleen", "--text_file=t.txt", "--seed=1", "--wav_out_path=a.flac"]
        stderr = wavenet_command(*words, python_flags=["-X", "importtime"]).stderr
        slow = ("tensorflow", "scipy", "matplotlib", "numba")
        assert not any(f" {name}\n" in stderr for name in slow)
        blocks = voice.stream(text=text, seed=1, block_size=5_000)
        audio = soundfile.read("a.flac")[0]
        np.testing.assert_allclose(np.concatenate(list(blocks)), audio, atol=1e-4)
        assert 3 < len(audio) / RATE < 6 and measure_sound([audio], RATE).voiced_share > 0.3

    def test_she_says_the_mels_that_were_scored(self, voice):
        pinned = np.load(Path(__file__).with_name("kathleen.mels.npy"))
        np.testing.assert_allclose(voice.mels("Is it far? Not very, she said."), pinned, atol=0.02)

    def test_texts_side_by_side_sound_as_they_do_alone(self, voice):
        texts = ["No.", "Not very, she said. Then go."]
        for row, text in zip(voice.generate_batch(texts=texts, seeds=[3, 3]), texts):
            alone = voice.generate(text=text, seed=3)
            assert (row[: len(alone)] == alone).all() and not row[len(alone) :].any()

    def test_a_text_may_begin_with_a_dash(self):
        generate("kathleen", "--text", "-v", "--wav_out_path=a.wav")
        assert 0.3 < soundfile.info("a.wav").duration < 1.5

    def test_a_dash_for_the_file_is_the_standard_input(self, voice):
        generate("kathleen", "--text_file", "-", "--wav_out_path=a.wav", input="It is 2πσ.")
        assert soundfile.info("a.wav").frames == len(voice.generate(text="It is 2πσ.", refine=0))

    def test_paragraphs_and_scenes_lengthen_the_pause(self, voice):
        texts = ("No. No.", "No.\n\nNo.", "No.\n\n* * *\n\nNo.")
        seconds = [len(voice.generate(text=text, refine=0)) / RATE for text in texts]
        assert np.diff(seconds) == pytest.approx([0.45, 1.3], abs=0.02)

    def test_speech_that_no_file_could_hold_is_refused_at_the_start(self, voice):
        with pytest.raises(InputError, match="over the limit of 12h"):
            voice.stream(text="7777777777 " * 27_000, speed=0.5)
        assert next(voice.stream(text="The two men shook hands. " * 12_000)).shape == (1024,)

    @pytest.mark.parametrize("command", ["generate", "inspect"])
    def test_a_signal_does_not_wait_for_espeak(self, command, read_aloud):
        stalling = Path("espeak-ng")
        real = shutil.which("espeak-ng")
        stalling.write_text(
            "#!/bin/sh\ntext=$(cat)\n"
            'case "$text" in *moon*) echo $$ > pid; exec sleep 200;; esac\n'
            f'echo "$text" | {real} "$@"\n'
        )
        stalling.chmod(0o755)
        flags = ["kathleen", "--text=Hello. The moon.", "--wav_out_path=a.wav"]
        if command == "inspect":
            flags = [read_aloud / "audio", "--wavenet_params=tts", "--language=en-us"]
            flags += ["--cache_dir=cache"]  # The usual one has these phones.
        environment = {**os.environ, "PATH": f"{os.getcwd()}:{os.environ['PATH']}"}
        with started(command_line(command, *flags), env=environment) as process:
            while not (Path("pid").exists() and Path("pid").read_text()):
                assert process.poll() is None
                time.sleep(0.02)
            process.terminate()
            assert process.wait(timeout=60) == 143
        assert not psutil.pid_exists(int(Path("pid").read_text()))

    def test_every_sentence_is_said_once(self, voice):
        one, two, five = (len(voice.generate(text="No. " * n, refine=0)) for n in (1, 2, 5))
        assert five == one + 4 * (two - one) and two > 2 * one

    def test_speed_changes_the_length_and_not_the_pitch(self, voice):
        slow, fast = (voice.generate(text="We were away a year.", speed=s) for s in (0.75, 1.5))
        assert len(slow) / len(fast) == pytest.approx(2, rel=0.05)
        pitches = [measure_sound([each], RATE).pitch_median for each in (slow, fast)]
        assert pitches[0] == pytest.approx(pitches[1], rel=0.05)

    @pytest.mark.parametrize(
        ("keywords", "cause"),
        [
            ({}, "this model says text"),
            ({"text": "... !"}, "no words"),
            ({"text": "Fine.\nSay привет now."}, 'line 2 of the text has "привет", in Cyrillic'),
            ({"text": "a " * 200_000}, "over the limit"),
            ({"text": "a", "seconds": 1}, "the text alone decides"),
            ({"text": "a", "speed": 0}, "speed must be"),
            ({"text": "a", "condition": np.zeros((9, 80))}, "takes no frames"),
        ],
    )
    def test_bad_input_is_refused_before_any_audio(self, voice, keywords, cause):
        with pytest.raises(InputError, match=cause):
            voice.stream(**keywords)

    def test_the_text_file_is_not_written_over(self):
        Path("t.wav").write_text("Hello.")
        assert "text_file" in refusal(
            "generate", "kathleen", "--text_file=t.wav", "--wav_out_path=t.wav"
        )


@pytest.mark.parametrize(("wrong", "named"), [(0, 0), (3, 3), (24, None)])
def test_real_texts_that_are_a_row_off_are_named_or_refused(real_data, wrong, named):
    source = real_data / "audio" / "ljspeech"
    rows = (source / "metadata.csv").read_text().splitlines()[:24]
    names, texts = zip(*(row.split("|", 1) for row in rows))
    Path("clips").mkdir()
    for name, text in zip(names, [*np.roll(texts[:wrong], 1), *texts[wrong:]]):
        Path(f"clips/{name}.wav").symlink_to(source / "wavs" / f"{name}.wav")
        Path(f"clips/{name}.txt").write_text(text.rpartition("|")[2])
    words = ["inspect", "clips", "--wavenet_params=tts", "--json"]
    if named is None:
        assert "do not fit their audio" in wavenet_command(*words, code=2).stderr
    else:
        skipped = json.loads(wavenet_command(*words).stdout)["skipped"]
        assert sorted(Path(path).stem for path in skipped) == list(names[:named])


def test_flags_of_text_need_a_model_of_text(exported, corpus):
    assert "such as kathleen" in refusal("generate", exported, "--speaker=ann", "--text=a")
    for flag in ("--language=de", "--transcripts=a.csv"):
        assert "--wavenet_params tts" in refusal("train", "--data_dir", corpus, flag)
    assert "has no transcript" in refusal("train", "--data_dir", corpus, "--wavenet_params=tts")


@pytest.mark.parametrize("glide", [(110, 260), (57, 90), (300, 480)])
def test_the_contour_follows_a_glide_and_bridges_noise(glide):
    hertz = np.geomspace(*glide, RATE)
    audio = sum(np.sin(2 * np.pi * k * np.cumsum(hertz) / RATE) / k for k in range(1, 15))
    audio[9_000:12_000] = np.random.default_rng(0).normal(0, 0.2, 3_000)
    settings = read_params("tts").params.mel_settings
    contour = np.exp(pitch_contour(audio, log_mels([audio / 5], settings), settings))
    np.testing.assert_allclose(contour[2:85], hertz[128::256][2:85], rtol=0.04)
