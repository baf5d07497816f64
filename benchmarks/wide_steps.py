"""Whether wide steps reach the tuned batch's loss, and how soon they would on more cores.

The losses do not depend on the machine's load, and their runs are kept. The times need quiet.
"""

from __future__ import annotations

import argparse
import json
import math
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from timeit import repeat

import numpy as np

from benchmarks.corpora import split
from benchmarks.harness import scratch, train, watch
from wavenet.cli.commands import build_parser
from wavenet.config.layering import OptionLayers
from wavenet.config.options import LaunchOptions, TrainKeywords, check_flags
from wavenet.config.params_file import read_params
from wavenet.config.width import WIDTHS, Hardware
from wavenet.data.schedule import Schedule
from wavenet.runs.directory import PiecePlan, RunDirectory
from wavenet.training.fitting import fitted
from wavenet.training.pieces import cut
from wavenet.training.preparation import PreparedRun, prepare_run

# With no time budget. About what two cores make of `tts` in two minutes, at its tuned batch.
_FRAME_STEPS = 1_500
_MODELLED = ((8, 1), (16, 1), (64, 1), (16, 8))  # Cores, and towers among them.


def flags_of(preset: str, audio: Path, work: Path) -> list[object]:
    """The recipe was tuned on LJSpeech, which none of these is."""
    if preset in ("tts", "voice"):
        params = work / f"{preset}.json"
        training = {"time_budget": 0, "fast": {"num_steps": _FRAME_STEPS, "validation_samples": 0}}
        params.write_text(json.dumps({"extends": preset, "training": training}))
        return ["--wavenet_params", params, "--data_dir", audio / "bdl", "--from_scratch"]
    folders = split(audio, "librispeech", work / "data")
    flags: list[object] = ["--data_dir", folders.training, "--validation_dir", folders.held_out]
    return ["--wavenet_params", preset, *flags, "--validation_samples", 500_000]


def batch_of(preset: str, width: int) -> int:
    return width * OptionLayers(read_params(preset), {}, {}).tuned_step()[0]


def losses(preset: str, widths: list[int], audio: Path, work: Path) -> None:
    for width in widths:
        run = work / "runs" / f"{preset}-{width}"
        flags = [*flags_of(preset, audio, work), "--batch_size", batch_of(preset, width)]
        watch("train", "--logdir", run, *flags, "--clip_seconds", 0, "--checkpoint_every", 10**6)
        last = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
        print(
            f"{preset}, {width} times the batch: a held-out loss of "
            f"{last['validation_loss']:.3f} after {last['step'] + 1} steps",
            flush=True,
        )


def one_core_seconds(flags: list[object], batch: int, steps: int) -> float:
    """Return the mean time of a step, with its reading and its update."""
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(own)])
    flags = [*flags, "--batch_size", batch, "--num_steps", steps, "--validation_samples", 100]
    _, (_, *rows) = train(*flags, "--clip_seconds", 0, recipe="fast")
    os.sched_setaffinity(0, own)
    return float(np.mean([row["seconds"] for row in rows]))


def reading_seconds(run: PreparedRun) -> float:
    """Return the time for each chunk that the reader's two threads need, with cores to spare."""
    corpus, options = run.dataset.training, run.options
    schedule = Schedule(corpus, options.sample_size, seed=0)
    add_noise = corpus.training_noise(options.input_noise) or (lambda example, _: example)

    def read(first: int) -> None:
        positions = range(first, first + 50)
        examples = [add_noise(corpus.example(schedule.chunk(at)), [at]) for at in positions]
        cut(examples, PiecePlan(7_680, 8, grouped=True), corpus.params)

    with ThreadPoolExecutor(2) as pool:
        return min(repeat(lambda: [*pool.map(read, range(0, 2_000, 50))], number=1)) / 2_000


def modelled_times(preset: str, audio: Path, work: Path) -> None:
    """A step takes as long as one core needs for its share of the chunks and the whole update.

    Each further core or tower adds a pass over the weights, and no step outruns the reader.
    """
    flags = flags_of(preset, audio, work)
    given = check_flags(TrainKeywords, build_parser("train").parse(list(map(str, flags))))
    launch = LaunchOptions(wavenet_params=given.pop("wavenet_params"))
    run = prepare_run(RunDirectory(Path("unused")), given, launch)
    assert isinstance(run, PreparedRun)
    tuned = run.options.batch_size
    batches = [1, tuned // 2, tuned, 2 * tuned]
    steps = 21 if preset == "default" else 61
    seconds = [one_core_seconds(flags, batch, steps) for batch in batches]
    weights = np.ones(run.architecture.parameter_count, np.float32)
    a_pass = min(repeat(lambda: np.add(weights, weights * 0), number=20)) / 20
    reading = reading_seconds(run)
    print(f"{preset}: one core takes {np.round(seconds, 3)} s for {batches} chunks")
    print(f"{preset}: {1e3 * a_pass:.2f} ms for a pass, {1e3 * reading:.2f} ms to read a chunk")

    alone = run.options.num_steps * seconds[2]
    print(f"{preset}, one core and the tuned batch: {alone:.0f} s")
    for cores, towers in _MODELLED:
        with_towers = replace(run, options=replace(run.options, num_towers=towers))
        options = fitted(with_towers, Hardware(cores=cores)).options
        chunks = options.batch_size * towers
        own = float(np.interp(math.ceil(chunks / cores), batches, seconds))
        total = options.num_steps * max(own + (cores + towers - 2) * a_pass, chunks * reading)
        print(
            f"{preset}, {cores} cores and {towers} towers, as a model: {chunks} chunks, "
            f"{total:.0f} s, {alone / total:.1f} times one core's speed",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("audio", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--presets", nargs="+", default=["small", "default", "tts"])
    parser.add_argument("--widths", nargs="+", type=int, default=WIDTHS)
    parser.add_argument("--times", action="store_true", help="model the times, and train nothing")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    with scratch():
        for preset in arguments.presets:
            if arguments.times:
                modelled_times(preset, arguments.audio, arguments.work)
            else:
                losses(preset, arguments.widths, arguments.audio, arguments.work)


if __name__ == "__main__":
    main()
