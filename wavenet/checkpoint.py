"""Writing and reading Saver checkpoints."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Container, Mapping

import numpy as np

from wavenet.errors import InputError, WaveNetError
from wavenet.files import sync, write_text
from wavenet.run_directory import RunDirectory
from wavenet.tf_compat import Tensor, tf


def read_tensors(prefix: Path) -> dict[str, np.ndarray]:
    """Reading every tensor also verifies every checksum."""
    try:
        reader = tf.train.NewCheckpointReader(str(prefix))
        return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
    except (tf.errors.OpError, IndexError, RuntimeError, ValueError) as error:
        cause = str(getattr(error, "message", error)).partition("\n")[0]
        raise InputError(
            f"{prefix} is damaged, or is not a checkpoint ({cause}). Use an earlier one, "
            "or move its files away so that the one before it is the newest."
        ) from error


def assign(sess: Any, variables: Mapping[str, Tensor], values: Mapping[str, np.ndarray]) -> None:
    """Set variables through their initialisers, which adds nothing to the graph."""
    initializers = [variables[name].initializer for name in values]
    feed = {op.inputs[1]: value for op, value in zip(initializers, values.values())}
    sess.run(initializers, feed)


class CheckpointWriter:
    def __init__(self, run: RunDirectory, variables: Mapping[str, Tensor]) -> None:
        self._run = run
        self._saver = tf.train.Saver(dict(variables), max_to_keep=None)

    def save(self, sess: Any, step: int) -> Path:
        """When this returns, the checkpoint is on the disk."""
        prefix = self._run.prefix(step)
        try:
            self._saver.save(sess, str(prefix), write_meta_graph=False, write_state=False)
        except (tf.errors.OpError, ValueError) as error:
            cause = str(getattr(error, "message", error)).strip().splitlines()[0]
            raise WaveNetError(
                f"cannot write {prefix}: {cause}. Check the folder's free space and permissions, "
                "then resume: the earlier checkpoints are intact."
            ) from error
        for path in (*self._run.files_of(step), self._run.path):
            sync(path)
        return prefix

    def prune(self, newest: int, protected: Container[int]) -> None:
        """Keep the `newest` (0: all) and the protected, and list them for other tools."""
        for step in self._run.steps()[:-newest] if newest else []:
            if step not in protected:
                for path in self._run.files_of(step):
                    path.unlink()
        names = [self._run.prefix(step).name for step in self._run.steps()]
        lines = [f'all_model_checkpoint_paths: "{name}"\n' for name in names]
        state = f'model_checkpoint_path: "{names[-1]}"\n' + "".join(lines)
        write_text(self._run.path / "checkpoint", state)
