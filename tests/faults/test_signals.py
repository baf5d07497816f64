import shutil
import signal
import sys
import time

import pytest

from tests.faults.kill_drill import drill
from tests.helpers import (
    ROOT,
    command_line,
    execute,
    metrics,
    only_error,
    read_until,
    saved_steps,
    started,
    tone,
    train,
    write_audio,
    write_corpus,
)

pytestmark = pytest.mark.slow


@pytest.mark.drill
def test_kills_change_nothing(tmp_path):
    _, landed = drill(tmp_path, 5)
    assert landed["in a save"] and landed["in a decode"], landed


@pytest.mark.drill
def test_ctrl_c_at_every_stage_and_twice(tiny, tmp_path):
    write_audio(tmp_path / "audio" / "long.flac", tone(200, 20_000_000), 48_000)
    flags = [*tiny, "--data_dir=audio", "--cache_dir=cache", "--logdir=run", "--checkpoint_every=1"]
    stages = {
        "decoding": lambda: any(tmp_path.glob("cache/*/.*.tmp")),
        "importing TensorFlow": lambda: any(tmp_path.glob("cache/*/[!.]*")),
        "building the graph": (tmp_path / "run").exists,
        "saving": (tmp_path / "run" / ".saving").exists,
    }
    for stage, has_begun in stages.items():
        with started(command_line("train", *flags)) as process:
            while not has_begun() and process.poll() is None:
                time.sleep(0.0005)
            time.sleep(0.5 * (stage == "importing TensorFlow"))
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=60)[1], process.returncode) == ("", 130), stage
    assert saved_steps(tmp_path / "run")

    with started(command_line("train", *flags)) as process:
        read_until(process, "step ")
        process.send_signal(signal.SIGINT)
        time.sleep(0.1)
        process.send_signal(signal.SIGSTOP)  # Or it would be done before a person presses again.
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGCONT)
        assert process.wait(timeout=60) == 130
    assert train(*flags, "--num_steps", saved_steps(tmp_path / "run")[-1] + 3).stderr == ""


def test_a_second_ctrl_c_exits_at_once_but_an_echo_of_the_first_does_not():
    script = """
import signal, time
from wavenet.system.signals import Interrupts
interrupts = Interrupts()
interrupts.listen()
with interrupts.held():
    for press, pause in (("first", 0), ("echo", 0), ("second", 0.3)):
        time.sleep(pause)
        signal.raise_signal(signal.SIGINT)
        print(press, flush=True)
"""
    assert execute([sys.executable, "-c", script], 130, cwd=ROOT).stdout == "first\necho\n"


@pytest.mark.parametrize("name", ["SIGUSR2", "SIGXCPU"])
def test_a_schedulers_other_warnings_ask_for_a_stop_too(name):
    script = f"""
import signal
from wavenet.system.signals import Interrupts
interrupts = Interrupts()
interrupts.listen()
with interrupts.held():
    signal.raise_signal(signal.{name})
print(signal.Signals(interrupts.received).name)
"""
    assert execute([sys.executable, "-c", script], cwd=ROOT).stdout == f"{name}\n"


@pytest.mark.drill
def test_a_run_outlives_its_cache_or_its_corpus_and_saves_when_both_go(tiny, tmp_path):
    audio = write_corpus(tmp_path / "audio")
    flags = [
        *tiny,
        "--data_dir=audio",
        "--cache_dir=cache",
        "--logdir=run",
        "--checkpoint_every=9999",
    ]
    with started(command_line("train", *flags)) as process:

        def two_epochs():
            made = len(metrics(tmp_path / "run"))
            read_until(process, f"step {made + 50} ")

        read_until(process, "step 1 ")
        (tmp_path / "cache").rename("old")
        two_epochs()
        shutil.rmtree(audio)
        two_epochs()
        (tmp_path / "cache").rename("older")
        stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 1 and "can no longer be read" in only_error(stderr)
    assert saved_steps(tmp_path / "run")[-1] == metrics(tmp_path / "run")[-1]["step"]
