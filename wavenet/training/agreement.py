"""Making sure that the workers of a cluster are about to train the same run."""

from __future__ import annotations

import logging
from dataclasses import asdict, replace
from typing import Any

from wavenet.corpus.recordings import Corpus
from wavenet.corpus.schedule import Schedule
from wavenet.errors import InputError
from wavenet.parallel.cluster import Cluster
from wavenet.training.preparation import PreparedRun

log = logging.getLogger(__name__)

# Every other option must be the same on all workers.
_OWN_TO_A_MACHINE = (
    *("data_dir", "validation_dir", "features_dir", "labels", "cache_dir", "restore_from"),
    *("device", "piece_size", "time_limit", "cluster_timeout"),
    *("max_checkpoints", "store_metadata", "histograms", "clip_seconds"),
)


def _identify(corpus: Corpus | None) -> str | None:
    if corpus is None:
        return None
    return f"{len(corpus.recordings)} files, {Schedule(corpus, 0, None, 0).fingerprint():x}"


def _terms(run: PreparedRun) -> dict[str, Any]:
    options, params = asdict(run.options), asdict(replace(run.record.params, training={}))
    return {
        **{f"--{name}": options[name] for name in options if name not in _OWN_TO_A_MACHINE},
        **{f'the parameter "{key}"': value for key, value in params.items()},
        "the corpus": _identify(run.dataset.training),
        "the held-out corpus": _identify(run.dataset.validation),
        "the number of speaker ids": run.architecture.gc_cardinality,
    }


def agree(cluster: Cluster, run: PreparedRun | None) -> PreparedRun | None:
    """The run, at the chief's step. None, here as from `prepare_run`, means it has finished."""
    if cluster.size == 1:
        return run
    chief, *others = cluster.gather(run and {"step": run.first_step, "terms": _terms(run)})
    if chief is None:
        if run is not None:
            log.info("The chief's run has already finished. Raise --num_steps to train on.")
        return None
    for rank, other in enumerate(others, 1):
        if other is None:
            raise InputError(
                f"worker {rank} found its run finished, but the chief did not. Give every worker "
                "the same --logdir and --num_steps."
            )
        for name, value in chief["terms"].items():
            if other["terms"].get(name) != value:
                raise InputError(
                    f"the workers differ in {name}: the chief has {value}, and worker {rank} has "
                    f"{other['terms'].get(name)}. Give every worker the same flags and audio."
                )
    return run and replace(run, first_step=chief["step"])
