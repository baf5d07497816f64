"""`wavenet.train`: from options to a claimed run directory, a cluster, devices and the loop."""

from __future__ import annotations

import logging
import os
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from wavenet.config import checks
from wavenet.config.heads import NO_VOCODER, PULSE_VOCODER
from wavenet.config.options import LaunchOptions, TrainKeywords, TrainOptions, check_flags
from wavenet.config.settings import declared_in, takes_keywords_of
from wavenet.config.width import Hardware
from wavenet.errors import InputError, count, listing
from wavenet.runs.checkpoint_files import finish_interrupted_save
from wavenet.runs.directory import (
    FOREIGN_FOLDER,
    REWRITTEN_FILES,
    STATE_FILE,
    RunDirectory,
    names_weights,
)
from wavenet.runs.output_gate import OutputGate
from wavenet.runs.stored_model import packaged_model
from wavenet.system import machine
from wavenet.system.console import log_printed
from wavenet.system.files import dated_folder, make_folder, move_aside, require_room_for_folder
from wavenet.system.signals import Interrupts, borrowed_signals
from wavenet.system.tf_startup import require_tensorflow, set_up_tensorflow, tensorflow_wanted_soon
from wavenet.training.agreement import agree, prepare_together
from wavenet.training.cluster import joined_cluster
from wavenet.training.fitting import fitted
from wavenet.training.preparation import FinishedRun, PreparedRun, prepare_run
from wavenet.training.result import Outcome, TrainResult

log = logging.getLogger(__name__)

_ELSEWHERE = "Choose another with --logdir or --logdir_root."


@takes_keywords_of(TrainKeywords)
def train(**options: Any) -> TrainResult:
    """Train a model, or resume the run in `logdir`. The keywords are the flags of `wavenet train`.

    One that is left out, or None, takes the stored run's value, the parameter file's or the
    default. After Ctrl-C, the checkpoint is saved, and then KeyboardInterrupt is raised.
    """
    started = time.monotonic()
    given = check_flags(TrainKeywords, options)
    for name in given.keys() & {"restore_from", "vocoder"}:
        is_built_in = name == "vocoder" and given[name] in (NO_VOCODER, PULSE_VOCODER)
        if not (is_built_in or packaged_model(given[name])):
            given[name] = checks.absolute_path(given[name], f"--{name}")
    require_tensorflow()
    launch_names = given.keys() & declared_in(LaunchOptions).keys()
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
    prepare = partial(prepare_run, directory, given, launch)
    with tensorflow_wanted_soon():
        run = prepare_together(cluster, directory, prepare)
    prepared = time.monotonic()

    options = run.options
    cluster.timeout = float(options.cluster_timeout)  # The run may have stored one.
    devices = None
    if isinstance(run, PreparedRun):
        # This imports TensorFlow, which bad input should not have to wait for.
        from wavenet.training.devices import choose_devices

        devices = choose_devices(
            options.device, options.num_towers, options.mixed_precision, options.xla, cluster.place
        )
    first_step = run.first_step if isinstance(run, PreparedRun) else 0
    own = [bool(devices and devices.on_gpu), machine.usable_cores(), first_step]
    on_gpu, cores, first_steps = zip(*cluster.gather(own))
    if isinstance(run, PreparedRun):
        # All take the chief's recipe and step, and go at the pace of the smallest worker.
        hardware = Hardware(on_gpu[0], min(cores) * cluster.size, cluster.size)
        run = fitted(replace(run, first_step=first_steps[0], is_dry=launch.dry_run), hardware)
    run = agree(cluster, run)
    if isinstance(run, FinishedRun):
        return _nothing_to_do(directory, run)

    from wavenet.training import dry_run, loop, messages

    assert devices is not None
    run = replace(run, record=replace(run.record, workers=cluster.size))
    if writes and is_new:
        _claim(directory, cleanup)
        if directory.read_record() is not None:
            raise InputError(f"another trainer has just used {directory.path}. Try again.")
    if cluster.is_chief:
        _make_room(run)
    with loop.open_trainer(run, devices, cluster, interrupts) as trainer:
        if run.is_dry:
            estimate = dry_run.dry_run(run, trainer, prepared)
            messages.announce_estimate(run, estimate, devices)
            result = TrainResult.of(directory, Outcome.DRY_RUN, run.first_step)
            return replace(result, estimate=estimate)
        result = loop.train_loop(run, trainer, started, launch.callbacks)
    if result.outcome is Outcome.STOPPED and not interrupts.has_received():
        log.info("Another worker was told to stop.")
    messages.announce_end(run, result, launch.network)
    return result


def _make_room(run: PreparedRun) -> None:
    """Refuse to write over this command's inputs, and set aside another tool's files."""
    folder = run.directory.path
    present = [folder / name for name in REWRITTEN_FILES if (folder / name).exists()]
    gate = OutputGate()
    gate.protect("the --labels", [run.options.labels])
    gate.protect("the --wavenet_params", [run.chosen.file])
    gate.protect("one of the recordings", run.dataset.files if present else ())
    if run.start_from is not None and not run.first_step:
        gate.protect("part of the --restore_from model", run.start_from.files)
    for path in present:
        gate.require_spared(path, "--logdir")
    # Classic checkpoints come with their list, which is rewritten to include ours.
    foreign = [path for path in present if not (path.name == STATE_FILE and run.first_step)]
    if foreign and not run.is_dry and run.directory.read_record() is None:
        aside = move_aside(foreign, folder / FOREIGN_FOLDER)
        names = listing([path.name for path in foreign], most=len(foreign))
        log.warning(f"this run did not write {names}, and needs their names. Moved to {aside}.")


def _nothing_to_do(directory: RunDirectory, run: FinishedRun) -> TrainResult:
    if run.is_overfitted:
        log.info(
            f"The run in {directory.path} stopped after {count(run.steps, 'step')}, as it "
            "overfits. Add audio and run this again, or train on with --stop_overfitting false."
        )
        return TrainResult.of(directory, Outcome.OVERFITTED, run.steps)
    log.info(
        f"The run in {directory.path} has already finished {count(run.steps, 'step')}. "
        "Raise --num_steps to train on."
    )
    return TrainResult.of(directory, Outcome.FINISHED, run.steps)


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
    for path in (Path(named), *Path(named).parents):
        if names_weights(path):
            raise InputError(
                f"{path} names weights, so it cannot be the folder of a run. To start a new run "
                f"from them, give --restore_from {path}. To resume, give --logdir {path.parent}."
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
