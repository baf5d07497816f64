"""Writing and reading Saver checkpoints."""

from __future__ import annotations

import logging
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Mapping

import numpy as np

from wavenet.config.architecture import SCOPE
from wavenet.errors import InputError, WaveNetError, listing
from wavenet.runs.checkpoint_files import staged
from wavenet.runs.directory import RunDirectory
from wavenet.system.arrays import num_elements
from wavenet.system.console import explained_if_slow
from wavenet.system.tf_compat import Tensor, root_cause, tf

log = logging.getLogger(__name__)


_MAX_VALUES = 2**31  # The largest model allowed, with two optimiser slots and an average.


class DamagedCheckpoint(InputError):
    def __init__(self, prefix: Path, cause: str) -> None:
        super().__init__(
            f"{prefix} is damaged, or is not a checkpoint ({cause}). Give its folder instead, "
            "to use the newest sound one."
        )
        self.cause = cause


@contextmanager
def _literally(prefix: Path) -> Iterator[Path]:
    """Give a name for the prefix that TensorFlow will not read as a pattern, as it does `a[1]`."""
    if not set("[*?\\") & set(prefix.parent.as_posix()):
        yield prefix
        return
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder) / "run"
        link.symlink_to(prefix.parent.absolute())
        yield link / prefix.name


def read_tensors(prefix: Path) -> dict[str, np.ndarray]:
    """Read every tensor, which also verifies every checksum."""
    try:
        with explained_if_slow("reading the checkpoint"), _literally(prefix) as path:
            reader = tf.train.NewCheckpointReader(os.fsencode(path))
            shapes = reader.get_variable_to_shape_map()
            fits = sum(num_elements(shape) for shape in shapes.values()) <= _MAX_VALUES
            tensors = {name: reader.get_tensor(name) for name in shapes} if fits else {}
    except tf.errors.PermissionDeniedError as error:
        raise InputError(f"cannot read {prefix}. Check its permissions.") from error
    except (tf.errors.OpError, IndexError, RuntimeError, ValueError) as error:
        raise DamagedCheckpoint(prefix, root_cause(error)) from error
    if not fits:
        raise InputError(f"{prefix} holds over {_MAX_VALUES:,} values. Is it the right file?")
    for name, value in tensors.items():
        if name.startswith(f"{SCOPE}/") and not np.isfinite(value).all():
            raise DamagedCheckpoint(prefix, f"{name} holds NaN or infinity")
    return tensors


def read_newest(run: RunDirectory) -> tuple[Path, dict[str, np.ndarray]]:
    """Read the newest sound checkpoint. A live trainer may publish and prune meanwhile."""
    causes: dict[int, str] = {}
    while True:
        untried = [step for step in run.steps(partial=True) if step not in causes]
        if not untried:
            found = [f"{run.prefix(step).name}: {cause}" for step, cause in causes.items()]
            raise InputError(
                f"every checkpoint in {run.path} is damaged ({listing(found, 2)}). Nothing was "
                "changed. Restore one from a backup, or start afresh in another --logdir."
            )
        step = untried[-1]
        try:
            tensors = read_tensors(run.prefix(step))
        except DamagedCheckpoint as error:
            causes[step] = error.cause
            continue
        for newer in (other for other in causes if other > step):
            log.warning(
                f"{run.prefix(newer)} is damaged ({causes[newer]}). Using {run.prefix(step).name}."
            )
        return run.prefix(step), tensors


def assign(sess: Any, variables: Mapping[str, Tensor], values: Mapping[str, np.ndarray]) -> None:
    """Set variables through their initialisers, which adds nothing to the graph."""
    initializers = [variables[name].initializer for name in values]
    feed = {op.inputs[1]: value for op, value in zip(initializers, values.values())}
    sess.run(initializers, feed)


class CheckpointWriter:
    """Writes arrays of these `dtypes` by name, with the op that a `Saver` runs on its variables."""

    def __init__(self, run: RunDirectory, dtypes: Mapping[str, Any]) -> None:
        self._run = run
        with tf.name_scope("save"), tf.device("/cpu:0"):
            self._prefix = tf.placeholder(tf.string, [])
            self._tensors = {name: tf.placeholder(dtype) for name, dtype in dtypes.items()}
            self._save = tf.raw_ops.SaveV2(
                prefix=self._prefix,
                tensor_names=list(dtypes),
                shape_and_slices=[""] * len(dtypes),
                tensors=list(self._tensors.values()),
            )

    def save(self, sess: Any, step: int, values: Mapping[str, np.ndarray]) -> Path:
        """Write a checkpoint, and return its prefix once it is on the disk."""
        feed = {self._tensors[name]: value for name, value in values.items()}
        try:
            with staged(self._run, step) as prefix:
                sess.run(self._save, {self._prefix: str(prefix), **feed})
        except (tf.errors.OpError, OSError, ValueError) as error:
            raise WaveNetError(
                f"cannot write {self._run.prefix(step)}: {root_cause(error)}. Check the folder's "
                "free space and permissions, then resume: the earlier checkpoints are intact."
            ) from error
        return self._run.prefix(step)
