"""Which clips, texts, speakers and language a run takes from real recordings."""

import json
from pathlib import Path

import pytest

import wavenet
from tests.helpers import metrics, record, refusal, train, wavenet_command, write_json

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("espeak")]

DIGITS = "zero one two three four five six seven eight nine".split()  # noqa: SIM905
SMALL = {"extends": "tts", "dilations": [1], "residual_channels": 16, "vocoder": "none"}


@pytest.fixture
def clips(real_data):
    """Links a corpus's first clips into clips/, and gives the text of each by its new name."""

    def link(corpus, number, prefix=""):
        source = real_data / "audio" / corpus
        rows = (source / "metadata.csv").read_text(encoding="utf-8").splitlines()[:number]
        Path("clips").mkdir(exist_ok=True)
        texts = {}
        for name, *_, text in (row.split("|") for row in rows):
            (path,) = source.rglob(f"{name}.*")
            Path("clips", prefix + path.name).symlink_to(path)
            texts[prefix + name] = text
        return texts

    return link


def write_table(rows):
    Path("clips/metadata.csv").write_text("\n".join(map("|".join, rows)), encoding="utf-8")


def inspected(*flags):
    words = ["inspect", "clips", "--wavenet_params=tts", "--json", *flags]
    return json.loads(wavenet_command(*words).stdout)


def trained(*flags):
    flags = [*flags, "--wavenet_params", write_json(Path("p.json"), SMALL), "--clip_seconds=0"]
    return train("--data_dir=clips", "--logdir=run", "--num_steps=2", *flags)


def test_the_audio_tells_a_column_of_words_from_one_of_speakers(real_data):
    Path("clips").mkdir()
    rows = []
    for path in sorted((real_data / "audio/digits").rglob("?_[jt]*_[0-4].*")):
        Path("clips", path.name).symlink_to(path)
        rows.append((path.stem, DIGITS[int(path.name[0])], path.stem.split("_")[1]))
    for table in (rows, [(name, f"{speaker} van Dam", word) for name, word, speaker in rows]):
        write_table(table)
        found = inspected("--language=en-us")
        assert {each.split()[0] for each in found["speakers"]} == {"jackson", "theo"}
        assert "dʒ" not in found["phones"]
    write_table((name, speaker) for name, _, speaker in rows)
    assert '"jackson"' in refusal("inspect", "clips", "--wavenet_params=tts", "--language=en-us")


def test_pipers_speakers_are_apart_and_one_without_a_usable_clip_is_none(clips):
    man, woman = clips("bdl", 16), clips("kathleen", 18, prefix="k")
    rows = [(name, "al", text) for name, text in man.items()]
    rows += [(name, "eve", text) for name, text in list(woman.items())[:16]]
    rows += [(name, "bob", "x") for name in list(woman)[16:]]
    write_table(rows)
    output = trained("--gc_channels=4").stdout
    assert "Transcripts: Piper (column 3 of metadata.csv)" in output
    assert set(wavenet.load("run").speakers) == {"al", "eve"}
    write_table([(rows[0][0], "", rows[0][2]), *rows[1:]])
    flags = ["--data_dir=clips", "--wavenet_params=tts", "--gc_channels=4"]
    assert f"no speaker for {rows[0][0]}" in refusal("train", *flags)


def test_stand_ins_for_a_text_are_left_out(clips):
    texts = clips("bdl", 32)
    stand_ins = ["TODO", "x", "[noise]", "todo", "?", "Missing", "<unk>", "fix me"]
    wrong = dict(zip(list(texts)[::4], stand_ins))
    write_table({**texts, **wrong}.items())
    assert {Path(path).stem for path in inspected()["skipped"]} == set(wrong)


@pytest.mark.parametrize("number", [8, 20])
def test_all_commands_agree_on_the_clips_even_if_the_held_out_one_is_wrong(clips, number):
    texts = clips("bdl", number)
    write_table(texts.items())
    wrong = []
    if number == 20:
        everything = set(inspected()["fits"])
        wrong = sorted(everything - set(inspected("--validation_split=0.05")["fits"]))[:1]
        write_table({**texts, Path(wrong[0]).stem: "The quick brown fox jumps over it."}.items())
    result = trained()
    assert [Path(path).name for path in inspected()["skipped"]] == wrong
    assert result.stderr.count("skipped ") == len(wrong)
    scores = wavenet.evaluate("run", refine=0).runs[0]
    assert scores.nats_per_sample == pytest.approx(metrics(Path("run"))[-1]["validation_loss"])


def test_the_language_is_found_printed_and_stored(clips):
    write_table(clips("voices/flemishguy", 16).items())
    assert "Language: nl, found from the transcripts" in trained().stdout
    assert record(Path("run"))["params"]["language"] == "nl"
    assert "Changing --language" not in train("--logdir=run", "--num_steps=3").stdout
    words = ["inspect", "clips", "--wavenet_params=tts", "--language=de"]
    assert "look like nl" in wavenet_command(*words).stderr


@pytest.mark.parametrize(
    ("flags", "text", "cause"),
    [
        (["--language=cmn"], "他们都回家了。", "cmn-latn-pinyin"),
        ([], "今日はとても良い天気ですから、散歩に行きましょう。", "kana"),
        (["--language=th"], "สวัสดีครับ", "wrong phones for Thai"),
    ],
)
def test_a_language_with_wrong_phones_is_refused(clips, flags, text, cause):
    write_table((name, text) for name in clips("bdl", 2))
    assert cause in refusal("train", "--data_dir=clips", "--wavenet_params=tts", *flags)


def test_fine_tuning_can_be_stopped_after_its_first_steps(clips):
    write_table(clips("kathleen", 20).items())
    flags = ["--num_steps=4", "--clip_seconds=0", "--run_name=tuned"]
    train("--restore_from=kathleen", "--data_dir=clips", *flags)
    first, *later = (row["loss"] for row in metrics(Path("logdir/train/tuned")))
    assert max(later) < first + 0.2  # Without a warm-up, the loss doubles.
