"""`wavenet train`."""

from __future__ import annotations

import os
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from wavenet.cli.arguments import Parser, refuse_together
from wavenet.cli.data_flags import add_data_flags, check_data_flags
from wavenet.errors import InputError
from wavenet.parallel.cluster import join_cluster, read_membership
from wavenet.runtime.files import dated_folder, make_folder
from wavenet.runtime.interrupts import Interrupts
from wavenet.runtime.machine import reuse_freed_memory
from wavenet.spec.params_file import preset_names
from wavenet.spec.values import path, text_value
from wavenet.storage.checkpoint_files import finish_interrupted_save
from wavenet.storage.run_directory import RunDirectory
from wavenet.training.agreement import agree
from wavenet.training.options import KINDS, TrainOptions
from wavenet.training.preparation import prepare_run

_ELSEWHERE = "Choose another with --logdir or --logdir_root."


def build_parser() -> Parser:
    parser = Parser("train", "Train a WaveNet, or resume with --logdir RUN alone.")

    def option(name: str, help: str, **options: Any) -> None:
        default, kind = getattr(TrainOptions, name[2:]), KINDS[name[2:]]
        parser.flag(name, kind, f"{help} (default: {default})" if default else help, **options)

    parser.section("run directory")
    parser.flag("--logdir", path, "write here, and resume if it holds a run", classic=True)
    parser.flag("--logdir_root", path, "start a run in PATH/train/<date> (default: ./logdir)", True)
    parser.flag("--run_name", text_value, "the new folder's name, in place of the date")
    option("--restore_from", "start at step 0 from these weights", classic=True, metavar="MODEL")
    option("--checkpoint_every", "steps between checkpoints", classic=True)
    option("--max_checkpoints", "how many to keep; 0 keeps all", classic=True)

    add_data_flags(parser)
    option("--validation_samples", "score about this much held-out audio; 0 scores all")
    option("--demo", "train a small model on three synthesised instruments")

    parser.section("model")
    presets = f"a JSON file, or a preset, which changes some defaults: {', '.join(preset_names())}"
    parser.flag("--wavenet_params", text_value, presets, classic=True)
    option("--gc_channels", "width of the speaker embedding", classic=True)

    parser.section("optimisation")
    option("--num_steps", "in total, counting those before a resume", classic=True)
    option("--time_limit", "save and stop after this long, such as 90m", metavar="TIME")
    option("--batch_size", "chunks for each tower in a step", classic=True)
    option("--sample_size", "most targets in a chunk; 0 for whole files", classic=True)
    option("--optimizer", "adam, sgd or rmsprop", classic=True, metavar="NAME")
    option("--momentum", "for sgd and rmsprop", classic=True)
    option("--adam_beta2", "how slowly Adam forgets the size of gradients")
    option("--adam_epsilon", "what Adam adds to that size")
    option("--l2_regularization_strength", "on weights, not biases", classic=True)
    option("--clip_norm", "scale a longer gradient down to this length")
    option("--ema_decay", "keep a moving average of the weights for generation, such as 0.999")
    option("--seed", "for the first weights and the order of the data (default: 0)")

    parser.section("learning rate")
    option("--learning_rate", "at its peak", classic=True)
    option("--warmup_steps", "rise to it over this many steps")
    option("--lr_schedule", "constant, cosine or step", metavar="NAME")
    option("--decay_steps", "length of the cosine (default: --num_steps), or between two decays")
    option("--decay_rate", "the factor of each decay of the step schedule")
    option(
        "--lr_drops",
        "factors for when the smoothed loss falls under levels, such as 1.5:0.1,0.5:0.1",
        metavar="LOSS:FACTOR,...",
    )

    parser.section("devices")
    option("--device", "auto, cpu or gpu", metavar="NAME")
    option("--num_towers", "copies of the model, one on each device")
    parser.flag("--num_gpus", KINDS["num_towers"], "the same as --device gpu --num_towers N")
    parser.flag("--gpu_nums", KINDS["num_towers"], "the same as --num_gpus")
    option("--piece_size", "most targets computed at once (default: 0, chosen to fit)")
    option(
        "--cluster_timeout",
        "how long to wait for the other workers of TF_CONFIG; 0 waits for ever",
        metavar="TIME",
    )

    parser.section("TensorBoard")
    option("--store_metadata", "trace and profile every 50 steps", classic=True)
    option("--histograms", "of the weights, every 50 steps", classic=True)
    option("--clip_seconds", "length of the generated clips; 0 for none")
    return parser


def _resolve_conflicts(given: dict[str, Any]) -> None:
    check_data_flags(given)
    refuse_together(
        given,
        *("logdir", "logdir_root", "restore_from", "run_name"),
        why="--logdir names a folder to write to or resume, and the other starts a new run under "
        "--logdir_root. Leave one out.",
    )
    refuse_together(given, "demo", "data_dir", "labels", why="the demo brings its own corpus.")
    for alias in ("num_gpus", "gpu_nums"):
        if alias in given:
            gpus = given.pop(alias)
            for name, value in (("device", "gpu"), ("num_towers", gpus)):
                if given.setdefault(name, value) != value:
                    raise InputError(
                        f"--{alias} {gpus} means --{name} {value}, but another flag asks for "
                        f"{given[name]}. Leave one out."
                    )


def _run_directory(given: dict[str, Any], writes: bool, cleanup: ExitStack) -> RunDirectory:
    if "logdir" in given:
        return RunDirectory(Path(given.pop("logdir")))
    parent = Path(given.pop("logdir_root", "logdir")) / "train"
    name = given.pop("run_name", None)
    if name is None and writes:
        return RunDirectory(cleanup.enter_context(dated_folder(parent, _ELSEWHERE)))
    if name is None:  # A worker that writes nothing needs no real folder.
        return RunDirectory(parent / "unused")
    if Path(name).name != name or name == "..":
        raise InputError(
            f"--run_name {name} must be a plain folder name. For a path, use --logdir."
        )
    directory = RunDirectory(parent / name)
    if directory.steps(partial=True):
        raise InputError(
            f"{directory.path} already holds a run. Resume it with --logdir, or choose another "
            "--run_name."
        )
    return directory


def main(given: dict[str, Any], interrupts: Interrupts) -> None:
    started = time.monotonic()
    reuse_freed_memory()
    _resolve_conflicts(given)
    membership = read_membership(os.environ)
    writes = membership is None or membership.rank == 0
    with ExitStack() as cleanup:
        directory = _run_directory(given, writes, cleanup)
        params = given.pop("wavenet_params", None)

        def claim_directory() -> None:
            make_folder(directory.path, _ELSEWHERE)
            cleanup.enter_context(directory.locked())
            finish_interrupted_save(directory)

        # Nothing is written to a new folder until the input is known to be good.
        existed = directory.path.is_file() or any(directory.path.glob("*"))
        if writes and existed:
            claim_directory()
        run = prepare_run(directory, given, params)
        timeout = given.get(
            "cluster_timeout", (run.options if run else TrainOptions).cluster_timeout
        )
        cluster = join_cluster(membership, timeout)
        cleanup.callback(cluster.leave)
        run = agree(cluster, run)
        if run is None:
            return
        from wavenet.parallel.devices import choose_devices
        from wavenet.training.loop import train

        devices = choose_devices(run.options.device, run.options.num_towers)
        if writes and not existed:
            claim_directory()
            if directory.read_record() is not None:
                raise InputError(f"another trainer has just used {directory.path}. Try again.")
        train(run, devices, cluster, interrupts, started)
