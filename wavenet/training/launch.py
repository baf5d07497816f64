"""`wavenet.train`: from options to a claimed run directory, a cluster, devices and the loop."""

from __future__ import annotations

import logging
import os
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wavenet.config.settings import checked_keywords, options_of, refuse_together, takes_keywords_of
from wavenet.data.options import refuse_contradictory_data
from wavenet.errors import InputError
from wavenet.runs.checkpoint_files import finish_interrupted_save
from wavenet.runs.directory import RunDirectory
from wavenet.system import machine
from wavenet.system.console import log_printed
from wavenet.system.files import dated_folder, make_folder, require_room_for_folder
from wavenet.system.signals import Interrupts, borrowed_signals
from wavenet.system.tf_startup import require_tensorflow, set_up_tensorflow
from wavenet.training.agreement import agree, prepare_together
from wavenet.training.cluster import Cluster, joined_cluster
from wavenet.training.foreign_files import make_room, require_inputs_spared
from wavenet.training.options import LaunchOptions, TrainKeywords, TrainOptions
from wavenet.training.preparation import FinishedRun, PreparedRun, prepare_run
from wavenet.training.result import Outcome, TrainResult

if TYPE_CHECKING:
    from wavenet.training.devices import Devices

log = logging.getLogger(__name__)

_ELSEWHERE = "Choose another with --logdir or --logdir_root."


@takes_keywords_of(TrainKeywords)
def train(**options: Any) -> TrainResult:
    """Train a model, or resume the run in `logdir`. The keywords are the flags of `wavenet train`.

    One that is left out, or None, takes the stored run's value, the parameter file's or the
    default. After Ctrl-C, the checkpoint is saved, and then KeyboardInterrupt is raised.
    """
    started = time.monotonic()
    given = checked_keywords(TrainKeywords, options)
    _refuse_contradictions(given)
    require_tensorflow()
    launch_names = given.keys() & options_of(LaunchOptions).keys()
    launch = LaunchOptions(**{name: given[name] for name in launch_names})
    given = {name: value for name, value in given.items() if name not in launch_names}
    _apply_gpu_aliases(launch, given)
    with log_printed(), borrowed_signals() as interrupts, ExitStack() as cleanup:
        machine.reuse_freed_memory()
        cleanup.callback(machine.release_freed_memory)
        set_up_tensorflow(launch.debug)
        return _launch(launch, given, interrupts, started, cleanup)


def _launch(
    launch: LaunchOptions,
    given: dict[str, Any],
    interrupts: Interrupts,
    started: float,
    cleanup: ExitStack,
) -> TrainResult:
    timeout = given.get("cluster_timeout", TrainOptions.cluster_timeout)
    cluster = cleanup.enter_context(joined_cluster(timeout))
    if not (cluster.is_chief or launch.debug):  # A launcher prints all workers' lines together.
        logger = logging.getLogger("wavenet")
        cleanup.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.WARNING)
    if cluster.size > 1:
        log.info(f"This is the chief of {cluster.size} workers. Only it writes the run.")
    writes = cluster.is_chief and not launch.dry_run
    directory = _run_directory(launch, writes, cleanup)
    # Nothing is written to a new folder until the input is known to be good.
    is_new = not (directory.path.is_file() or any(directory.path.glob("*")))
    if writes and not is_new:
        _claim(directory, cleanup)
    if cluster.is_chief and launch.dry_run:
        require_room_for_folder(directory.path, _ELSEWHERE)
        directory.require_unused()
    prepare = partial(prepare_run, directory, given, launch.wavenet_params, launch.sample_rate)
    run = prepare_together(cluster, directory, prepare)
    prepared = time.monotonic()

    cluster.timeout = float(run.options.cluster_timeout)  # The run may have stored one.
    if isinstance(run, PreparedRun):
        devices = _devices(run.options, cluster)
        run = replace(run.with_recipe(devices.on_gpu, cluster.size), is_dry=launch.dry_run)
    run = agree(cluster, run)
    if isinstance(run, FinishedRun):
        return _nothing_to_do(directory, run)
    if run.is_dry:
        return _dry_run(run, devices, cluster, interrupts, prepared)
    return _train(run, devices, cluster, interrupts, started, cleanup, writes and is_new)


def _nothing_to_do(directory: RunDirectory, run: FinishedRun) -> TrainResult:
    if run.is_overfitted:
        log.info(
            f"The run in {directory.path} stopped after {run.steps:,} steps, as it overfits. Add "
            "audio and run this again, or train on with --stop_overfitting false."
        )
        return TrainResult.of(directory, Outcome.OVERFITTED, run.steps)
    log.info(
        f"The run in {directory.path} has already finished {run.steps:,} steps. "
        "Raise --num_steps to train on."
    )
    return TrainResult.of(directory, Outcome.FINISHED, run.steps)


def _devices(options: TrainOptions, cluster: Cluster) -> Devices:
    # This imports TensorFlow, which bad input should not have to wait for.
    from wavenet.training.devices import choose_devices

    return choose_devices(
        options.device, options.num_towers, options.mixed_precision, options.xla, cluster.place
    )


def _train(
    run: PreparedRun,
    devices: Devices,
    cluster: Cluster,
    interrupts: Interrupts,
    started: float,
    cleanup: ExitStack,
    must_claim: bool,
) -> TrainResult:
    from wavenet.system.tf_compat import tensorflow_errors_explained
    from wavenet.training.loop import train_loop
    from wavenet.training.messages import announce_end, announce_run

    if must_claim:
        _claim(run.directory, cleanup)
        if run.directory.read_record() is not None:
            raise InputError(f"another trainer has just used {run.directory.path}. Try again.")
    run = replace(run, record=replace(run.record, workers=cluster.size))
    if cluster.is_chief:
        make_room(run)
        stored = run.directory.read_record()
        if stored and stored.workers not in (0, cluster.size):
            log.info(
                f"Changing the workers from {stored.workers} to {cluster.size}, and the audio in "
                f"a step with them. `mpiexec -n {stored.workers}` would keep it as it was."
            )
    announce_run(run, devices)
    with tensorflow_errors_explained():
        result = train_loop(run, devices, cluster, interrupts, started)
    if result.outcome is Outcome.STOPPED and not interrupts.has_received():
        log.info("Another worker was told to stop.")
    if cluster.is_chief:
        announce_end(run, result)
    return result


def _dry_run(
    run: PreparedRun, devices: Devices, cluster: Cluster, interrupts: Interrupts, prepared: float
) -> TrainResult:
    from wavenet.system.tf_compat import tensorflow_errors_explained
    from wavenet.training.dry_run import dry_run
    from wavenet.training.messages import announce_estimate, announce_run

    require_inputs_spared(run)
    announce_run(run, devices)
    with tensorflow_errors_explained():
        estimate = dry_run(run, devices, cluster, interrupts, prepared)
    announce_estimate(run, estimate, devices)
    return replace(
        TrainResult.of(run.directory, Outcome.DRY_RUN, run.first_step), estimate=estimate
    )


def _refuse_contradictions(given: dict[str, Any]) -> None:
    refuse_contradictory_data(given)
    refuse_together(
        given,
        "logdir",
        "logdir_root",
        "restore_from",
        "run_name",
        why="--logdir names a folder to write to or resume, and the other starts a new run under "
        "--logdir_root, in the folder --run_name. Leave one out.",
    )
    refuse_together(
        given,
        "demo",
        "data_dir",
        "labels",
        "speaker_pattern",
        why="the demo brings its own corpus.",
    )
    refuse_together(
        given, "time_budget", "num_steps", why="the budget chooses the steps. Leave one out."
    )


def _apply_gpu_aliases(launch: LaunchOptions, given: dict[str, Any]) -> None:
    for alias, gpus in (("num_gpus", launch.num_gpus), ("gpu_nums", launch.gpu_nums)):
        if gpus is None:
            continue
        for name, value in (("device", "gpu"), ("num_towers", gpus)):
            if given.setdefault(name, value) != value:
                raise InputError(
                    f"--{alias} {gpus} means --{name} {value}, but another option asks for "
                    f"{given[name]}. Leave one out."
                )


def _run_directory(launch: LaunchOptions, writes: bool, cleanup: ExitStack) -> RunDirectory:
    named = launch.logdir or Path(launch.logdir_root or "logdir", launch.run_name or "")
    if os.fsencode(named) != os.fspath(named).encode(errors="replace"):
        raise InputError(
            f"the path {named} is not UTF-8, so TensorFlow and TensorBoard cannot use it. Rename "
            "it, or give a link to it."
        )
    if launch.logdir is not None:
        return RunDirectory(Path(launch.logdir))
    parent = Path(launch.logdir_root or "logdir") / "train"
    name = launch.run_name
    if name is None and writes:
        return RunDirectory(cleanup.enter_context(dated_folder(parent, _ELSEWHERE)))
    if name is None:  # What writes nothing needs no real folder.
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


def _claim(directory: RunDirectory, cleanup: ExitStack) -> None:
    make_folder(directory.path, _ELSEWHERE)
    cleanup.enter_context(directory.locked())
    finish_interrupted_save(directory)
