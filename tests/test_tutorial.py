"""The commands of the tutorials and the small install, with fewer steps."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import soundfile

from tests.helpers import (
    ROOT,
    copy_of_the_checkout,
    execute,
    metrics,
    only_error,
    write_corpus,
)
from wavenet.system.files import folder_size

PLAYER = "player/bin/wavenet"


def follow(page, *shortcuts):
    """Run a page's shell blocks, after making each (text, replacement) of `shortcuts`."""
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    for text, replacement in shortcuts:
        assert text in script
        script = script.replace(text, replacement)
    script = f'wavenet() {{ PYTHONPATH="{ROOT}" python -m wavenet "$@"; }}\n{script}'
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return execute(["bash", "-ec", script], env={**os.environ, "PATH": path}, timeout=900).stdout


def test_the_small_install_pins_what_the_full_one_does():
    small, full = (
        (ROOT / name).read_text() for name in ("requirements-generate.txt", "requirements.txt")
    )
    assert {line for line in small.splitlines() if line[0] != "#"} < set(full.splitlines())


@pytest.mark.drill
def test_the_wavenet_tutorial():
    write_corpus(Path("recordings"))
    output = follow(
        "docs/tutorial-wavenet.md",
        ("--num_steps 1000", "--num_steps 5 --clip_seconds 0"),
        ("--num_steps 2000", "--num_steps 10"),
        ("--logdir speech", "--logdir speech --num_steps 3 --clip_seconds 0"),
    )
    assert len(metrics(Path("run"))) == 10 and re.search(r"Towers +tower_0 .* tower_1 ", output)
    assert [soundfile.info(f"{name}.wav").duration for name in ("flute", "ann")] == [6, 8]


@pytest.mark.drill
def test_the_voice_tutorial(real_data, espeak, players):
    Path("my_voice").mkdir()
    for suffix in ("mp3", "txt"):
        shutil.copy(real_data / f"audio/chapters/preface.{suffix}", f"my_voice/chapter.{suffix}")
    output = follow(
        "docs/tutorial-voice.md",
        ("--run_name mine", "--run_name mine --num_steps 20"),
        ("| piper", f"| {players}/piper"),
    )
    assert "The model makes a voice" in output
    assert all(1 < soundfile.info(name).duration < 4 for name in ("mine.wav", "piper.wav"))


@pytest.mark.drill
def test_the_small_install_plays_exports_and_says_what_needs_tensorflow(
    trained, exported, corpus, tmp_path, monkeypatch
):
    monkeypatch.chdir(copy_of_the_checkout(tmp_path / "checkout"))
    follow("docs/generating.md")
    packages = " ".join(each.name for each in Path("player").glob("lib/*/site-packages/*"))
    assert "numba" in packages and not re.search("tensor|librosa|matplotlib|scipy", packages)
    assert folder_size(Path("player/lib")) < 400e6

    execute([PLAYER, "generate", exported, "--speaker", "ann+bob", "--wav_out_path", "blend.wav"])
    assert soundfile.info("blend.wav").frames == 16_000
    result = execute([PLAYER, "generate", "ljspeech", "--condition", corpus / "ann/take0.wav"])
    assert result.stderr == "" and len(list(Path("logdir").rglob("generated.wav"))) == 1
    assert "finished" in execute([PLAYER, "runs", trained]).stdout
    for words in (["train", "--demo"], ["generate", trained], ["evaluate", exported]):
        assert "needs TensorFlow" in only_error(execute([PLAYER, *words], code=2).stderr)
