"""`kill -9` at seeded moments. For the full drill: python -m tests.faults.kill_drill 100"""

import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from tests.helpers import (
    TINY_VOCODER,
    assert_same_tensors,
    command_line,
    metrics,
    saved_steps,
    started,
    train,
    write_audio,
    write_json,
)


def _wait(process, condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline, process.stderr.read()
        time.sleep(0.0003)


def drill(folder, kills):
    """Returns how many kills left which kind of unfinished work."""
    choose, run, cache = random.Random(0), folder / "run", folder / "cache"
    for take in range(2 * kills):
        noise = np.random.RandomState(take).normal(0, 0.1, (200_000 + take, 2))
        write_audio(folder / "audio" / "ab"[take % 2] / f"{take}.flac", noise, 44_100)
    recipe = (
        "--recipe classic "
        "--gc_channels 4 --batch_size 2 --sample_size 500 --checkpoint_every 2 --max_checkpoints 2 "
        "--clip_seconds 0 --ema_decay 0.9 --warmup_steps 5 --lr_drops 99:0.5"
    )
    params = write_json(folder / "p.json", TINY_VOCODER)
    flags = ["--data_dir", folder / "audio", "--wavenet_params", params, *recipe.split()]
    ours = [*flags, "--logdir", run, "--cache_dir", cache]
    later = ["save", "start", "save", "step", "publish"]
    moments = ["decode"] * (kills // 4) + [later[i % 5] for i in range(kills - kills // 4)]
    landed = Counter()
    for moment in moments:
        unfinished, saved = set(cache.glob("*/.*.tmp")), saved_steps(run)
        with started(command_line("train", *ours)) as process:
            if moment == "decode":
                _wait(process, lambda old=unfinished: set(cache.glob("*/.*.tmp")) - old)
            elif moment == "start":
                time.sleep(choose.uniform(0, 5))
            else:
                step = next((line for line in process.stdout if line.startswith("step ")), None)
                assert step, process.stderr.read()
                assert int(step.split()[1]) > max(saved, default=-1), "it lost a checkpoint"
                if moment == "publish":
                    _wait(process, lambda: any(run.glob(".saving/*.index")))
                else:
                    _wait(process, (run / ".saving").exists)
                    _wait(process, lambda: not (run / ".saving").exists())
                    _wait(process, (run / ".saving").exists)
                time.sleep(choose.uniform(0, 0.3 if moment == "step" else 0.004))
            process.kill()
            assert process.stderr.read() == "" and process.wait() == -9
        if set(cache.glob("*/.*.tmp")) - unfinished:
            landed["in a decode"] += 1
        elif moment != "start" and (run / ".saving").exists():
            landed["in a save"] += 1
        else:
            landed["elsewhere"] += 1

    steps = max(saved_steps(run), default=0) + 6
    assert train(*ours, "--num_steps", steps).stderr == ""
    train(*flags, "--logdir", folder / "calm", "--cache_dir", folder / "own", "--num_steps", steps)
    assert_same_tensors(*(path / f"model.ckpt-{steps - 1}" for path in (run, folder / "calm")))
    assert [r["loss"] for r in metrics(run)] == [r["loss"] for r in metrics(folder / "calm")]
    assert not (run / "damaged").exists() and not list(run.glob(".*.tmp"))
    return steps, landed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        steps, landed = drill(Path(scratch), int(sys.argv[1]))
    print(f"Equal to an undisturbed run after {steps} steps, bit for bit. Kills: {dict(landed)}")
