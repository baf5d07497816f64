"""`wavenet runs`, mostly on copies of a run that the first release wrote."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from tests.helpers import (
    ROOT,
    command_line,
    metrics,
    read_until,
    record,
    refusal,
    started,
    wavenet_command,
    write_json,
)
from wavenet.config.params import ModelParams
from wavenet.runs.metrics import read_standing
from wavenet.tasks import task_for

RELEASED = ROOT / "tests/releases/f489101"


def copied_run(name, loss=4.0, params=(), best=(), **options):
    run = Path(shutil.copytree(RELEASED / "adam_speakers_average", name))
    values = record(run)
    values["params"].update(params)
    values["options"].update(options)
    values["best"].update(best, loss=loss)
    write_json(run / "run.json", values)
    return run


def groups(*folders):
    return json.loads(wavenet_command("runs", *folders, "--json").stdout)["groups"]


def test_runs_are_ranked_with_only_the_options_that_differ():
    for name, loss, rate in (("a", 3.5, 0.1), ("deep/b", 2.5, 0.01), ("c", 3.0, 0.001)):
        copied_run(f"all/{name}", loss, learning_rate=rate)
    Path("all/again").symlink_to(".")
    Path("all/notes.txt").touch()
    (group,) = groups("all", "all/a", "all/notes.txt")
    assert [(run["rank"], run["path"], run["differences"]) for run in group["runs"]] == [
        (1, "all/deep/b", {"learning_rate": 0.01}),
        (2, "all/c", {"learning_rate": 0.001}),
        (3, "all/a", {"learning_rate": 0.1}),
    ]
    rows = metrics(Path("all/a"))
    assert group["runs"][0]["seconds"] == pytest.approx(sum(row["seconds"] for row in rows))

    result = wavenet_command("runs", "all", python_flags=["-X", "importtime"])
    first = result.stdout.splitlines()[2].split()
    assert first[:3] == ["1", "all/deep/b", "2.5000"] and first[4] == str(len(rows))
    assert first[6:] == ["finished", "learning_rate=0.01"]
    assert not any(name in result.stderr for name in ("tensorflow", "numba", "matplotlib"))


def test_losses_that_do_not_compare_are_grouped_apart():
    copied_run("a")
    copied_run("wider", params={"skip_channels": 99})
    copied_run("levels", 1.0, params={"quantization_channels": 8})
    copied_run("other_audio", 2.0, best={"fingerprint": 1})
    shutil.copytree(RELEASED / "sgd_logistic_mel", "unscored")
    names = [[run["path"] for run in group["runs"]] for group in groups(".")]
    assert names == [["a", "wider"], ["levels"], ["other_audio"], ["unscored"]]
    text = " ".join(wavenet_command("runs", ".").stdout.split())
    assert "8 levels, not a choice among 64" in text and "scored on other audio" in text


def test_runs_of_many_kinds_fit_a_terminal_and_each_reason_tells_them_apart():
    copied_run("a")
    odd = {"seed": 5, "batch_size": 5, "momentum": 0.5, "clip_norm": 5, "warmup_steps": 5}
    odd.update(data_dir="/a/long/path" * 3, adam_beta2=0.5, adam_epsilon=0.5, sample_size=5)
    copied_run("b" * 90, 5.0, params={"sample_rate": 4000}, **odd)
    copied_run("c", 6.0, params={"sample_rate": 4000, "quantization_channels": 8}, **odd)
    text = wavenet_command("runs", ".", env={"COLUMNS": "80"}).stdout
    assert max(map(len, text.splitlines())) <= 80 and text.count("training") == 1
    words = " ".join(text.split())
    assert "group 1, as each run works at 4,000 Hz, not 8,000" in words
    assert (
        "group 2, as each run gives a choice among 8 levels, not a choice among 64 levels." in words
    )


def test_an_earlier_releases_run_is_not_ranked_on_audio_that_it_heard():
    copied_run("honest")
    copied_run("nested", 1.0, validation_split=0, validation_dir="audio/held")
    late = copied_run("split_added_later", 1.0)
    (late / "metrics.jsonl").write_text('{"step": 0, "loss": 5.0}\n')
    ranks = {run["path"]: run["rank"] for group in groups(".") for run in group["runs"]}
    assert ranks == {"honest": 1, "nested": None, "split_added_later": None}


def test_losses_that_leave_out_other_channels_do_not_compare():
    params = ModelParams(target="npy", target_channels=3)
    whole, part = (task_for(params).describe_loss(constant=each) for each in ((), (2,)))
    assert "without channel 2" in part.difference_from(whole)


def test_what_most_runs_share_is_said_once():
    for name in "ab":
        copied_run(name)
    odd = {"seed": 5, "batch_size": 5, "momentum": 0.5, "clip_norm": 5, "warmup_steps": 5}
    copied_run("odd", 5.0, **odd)
    text = wavenet_command("runs", ".", env={"COLUMNS": "200"}).stdout
    *_, first, _, third, footer = text.splitlines()
    assert "=" not in first and all(f"{name}={value}" in third for name, value in odd.items())
    assert "batch_size=1" in footer and "seed=0" in footer


def test_a_damaged_run_hides_no_other_and_names_stay_text():
    run = copied_run("\x1b[31m\nred", num_steps=100)
    with open(run / "metrics.jsonl", "a") as file:
        file.write('{"step": 6, "lo')
    (copied_run("broken") / "run.json").write_text("{")
    result = wavenet_command("runs", ".")
    assert "leaving out broken" in result.stderr
    assert "\\x1b[31m\\nred" in result.stdout and "6 of 100" in result.stdout
    assert "stopped" in result.stdout

    Path("empty").mkdir()
    assert "found no run" in refusal("runs", "empty")
    assert "no folder nowhere" in refusal("runs", "nowhere")


def test_a_standing_is_of_its_own_step_with_or_without_running_totals():
    rows = [
        {"step": step, "loss": step, "seconds": 2e-05, "data_seconds": 9} for step in range(120)
    ]
    rows[99]["validation_loss"] = 1.5
    for name, extra in (("old", lambda _: {}), ("new", lambda n: {"total_seconds": 2e-05 * n})):
        lines = [json.dumps({**row, **extra(row["step"] + 1)}) for row in rows]
        Path(name).write_text("\n".join(lines) + "\n")
        assert read_standing(Path(name), 99) == pytest.approx((100, 0.002, 74.5, 1.5, None))
        assert read_standing(Path(name), 1)[:3] == pytest.approx((2, 4e-05, 0.5))
        assert read_standing(Path(name)).steps == 120 and read_standing(Path(name), 500) is None


@pytest.mark.slow
def test_a_live_run_is_running_and_a_killed_one_has_failed(tiny, trained):
    flags = [*tiny, "--validation_split", 0.3, "--logdir", "run"]
    with started(command_line("train", *flags)) as process:
        read_until(process, "Saved")
        process.send_signal(signal.SIGSTOP)
        # The other has speakers, which changes nothing about what its loss measures.
        (group,) = groups("run", trained)
        assert {run["state"] for run in group["runs"]} == {"running", "finished"}
        assert "another trainer" in refusal("train", *flags, "--dry_run")
    (killed,) = groups("run")[0]["runs"]
    assert killed["state"] == "failed" and "killed" in killed["failure"]
