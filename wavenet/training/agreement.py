"""Making sure that the workers of a cluster are about to train the same run."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any, Callable

import numpy as np

from wavenet.config.options import TrainOptions
from wavenet.config.settings import declared_in
from wavenet.data.corpus import Corpus
from wavenet.data.identity import spans_from_json
from wavenet.data.schedule import Schedule
from wavenet.errors import InputError
from wavenet.runs.directory import PiecePlan, RunDirectory
from wavenet.training.cluster import Cluster
from wavenet.training.preparation import FinishedRun, FromChief, PreparedRun

_SHARED_OPTIONS = [name for name, own in declared_in(TrainOptions).items() if not own.per_machine]


def prepare_together(
    cluster: Cluster, directory: RunDirectory, prepare: Callable[[Any], PreparedRun | FinishedRun]
) -> PreparedRun | FinishedRun:
    """Call `prepare`. Workers that cannot see the chief's run wait for it to tell them of that."""
    sees_a_run = cluster.gather(directory.is_run())
    if all(sees_a_run) or not sees_a_run[0]:
        return prepare(None)
    if not cluster.is_chief:
        options, seen, texts = cluster.gather(None)[0]
        front_end = {name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items()}
        from_chief = FromChief(options, spans_from_json(seen), front_end)
        return prepare(None if sees_a_run[cluster.rank] else from_chief)
    run = prepare(None)
    stored, seen, texts = asdict(run.options), {}, {}
    if isinstance(run, PreparedRun):
        stored, seen = run.layers.stored, run.seen
        texts = {name: array.tobytes().decode() for name, array in run.dataset.front_end.items()}
    shared = {name: stored[name] for name in _SHARED_OPTIONS if name in stored}
    cluster.gather([shared, seen, texts])
    return run


def agree(cluster: Cluster, run: PreparedRun | FinishedRun) -> PreparedRun | FinishedRun:
    """Return the run, or its end if the chief finds it finished. Refuse workers that differ."""
    if cluster.size == 1:
        return run
    if isinstance(run, FinishedRun):
        own: dict[str, Any] = {"step": run.steps, "terms": None, "overfits": run.is_overfitted}
    else:
        own = {"terms": _terms(run)}
    chief, *others = cluster.gather(own)
    if chief["terms"] is None:
        return FinishedRun(chief["step"], run.options, chief["overfits"])
    for rank, other in enumerate(others, 1):
        _require_same(chief["terms"], other["terms"], rank)
    return run


def agreed_plan(cluster: Cluster, plan: PiecePlan, piece_size: int) -> PiecePlan:
    """Have CPUs cut a step as the chief does, as an exact resume has only its plan."""
    chief = PiecePlan(**cluster.gather(asdict(plan))[0])
    if cluster.is_chief or plan.batched or chief.batched:
        return plan
    return replace(plan, size=piece_size or chief.size, slots=chief.slots)


def _terms(run: PreparedRun) -> dict[str, Any]:
    """Return what must be the same on all workers, by its name in a message."""
    terms = {f"--{name}": getattr(run.options, name) for name in _SHARED_OPTIONS}
    for key, value in asdict(run.record.params).items():
        if key != "training":
            terms[f'the parameter "{key}"'] = value
    terms["--network"] = run.architecture.variant and run.architecture.variant.name
    terms["the corpus"] = _identify(run.dataset.training)
    terms["the held-out corpus"] = _identify(run.dataset.validation)
    terms["the number of speaker ids"] = run.architecture.gc_cardinality
    terms["the new speakers' ids"] = list(run.record.new_rows)
    terms["--dry_run"] = run.is_dry
    terms["whether --time_budget is new"] = run.needs_timing
    return terms


def _identify(corpus: Corpus | None) -> str | None:
    if corpus is None:
        return None
    fingerprint = Schedule(corpus, sample_size=None, seed=0).fingerprint()
    return f"{len(corpus.recordings)} files, {fingerprint:x}"


def _require_same(chief: dict[str, Any], other: dict[str, Any] | None, rank: int) -> None:
    if other is None:
        raise InputError(
            f"worker {rank} found its run finished, but the chief did not. Give every worker "
            "the same --logdir and --num_steps."
        )
    for name, value in chief.items():
        if other.get(name) != value:
            raise InputError(
                f"the workers differ in {name}: the chief has {value}, and worker {rank} has "
                f"{other.get(name)}. Give every worker the same flags, audio and transcripts."
            )
