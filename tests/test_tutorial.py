"""The commands of docs/tutorial.md, in a copy of the checkout, with fewer steps."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
import soundfile

from tests.helpers import ROOT, copy_of_the_checkout, execute, only_error, write_corpus
from wavenet.system.files import folder_size

PLAYER = "player/bin/wavenet"


def test_the_small_install_pins_what_the_full_one_does():
    small, full = (
        (ROOT / name).read_text() for name in ("requirements-generate.txt", "requirements.txt")
    )
    assert {line for line in small.splitlines() if line[0] != "#"} < set(full.splitlines())


@pytest.mark.drill
def test_from_recordings_to_audio_from_the_small_install(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_of_the_checkout(tmp_path / "checkout"))
    write_corpus(Path("recordings"))
    page = (ROOT / "docs/tutorial.md").read_text()
    (params,) = map(json.loads, re.findall(r"```json\n(.*?)```", page, re.DOTALL))
    params["dilations"] = [1, 2]
    params["training"].update(num_steps=3, clip_seconds=0)
    Path("voices.json").write_text(json.dumps(params))
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    output = execute(["bash", "-ec", script], env={**os.environ, "PATH": path}, timeout=600).stdout

    assert "Time to finish" in output and len(re.findall(r"finished\s+learning_rate=", output)) == 3
    assert "learning_rate" in Path("report.html").read_text()
    assert soundfile.info("blend.wav").duration == 3

    packages = " ".join(each.name for each in Path("player").glob("lib/*/site-packages/*"))
    assert "numba" in packages and not re.search("tensor|librosa|matplotlib|scipy", packages)
    assert folder_size(Path("player/lib")) < 400e6
    result = execute([PLAYER, "generate", "ljspeech", "--condition", "recordings/ann/take0.wav"])
    assert result.stderr == "" and len(list(Path("logdir").rglob("generated.wav"))) == 1
    assert "learning_rate=" in execute([PLAYER, "runs", "runs"]).stdout
    for words in (["train", "--demo"], ["generate", "runs/0.008"], ["evaluate", "voices.npz"]):
        assert "needs TensorFlow" in only_error(execute([PLAYER, *words], code=2).stderr)
