"""What a run writes for TensorBoard."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import numpy as np

from wavenet.config.architecture import SCOPE
from wavenet.config.speakers import Speakers
from wavenet.errors import printable
from wavenet.runs.directory import (
    PROJECTOR_FILE,
    SPEAKER_LABELS_FILE,
    SPEAKER_VECTORS_FILE,
    TIMELINE_FILE,
)
from wavenet.system.files import write_text
from wavenet.system.tf_compat import chrome_trace, tf

# TensorBoard sorts its charts by name, capitals first. Scripts still find the plain tags.
_SHOWN_FIRST = {"loss": "Loss/loss", "validation_loss": "Loss/validation_loss"}
_PROJECTOR_CONFIG = f"""embeddings {{
  tensor_name: "speakers"
  tensor_path: "{SPEAKER_VECTORS_FILE}"
  metadata_path: "{SPEAKER_LABELS_FILE}"
}}
"""


class Summaries:
    def __init__(self, folder: Path, graph: Any, first_step: int) -> None:
        self._folder = folder
        self._writer = tf.summary.FileWriter(str(folder), max_queue=1_000, flush_secs=10)
        # Tells TensorBoard to forget the steps that an earlier process made past its checkpoint.
        self._writer.add_session_log(tf.SessionLog(status=tf.SessionLog.START), first_step)
        self._writer.add_graph(graph)

    def close(self) -> None:
        self._writer.close()

    def flush(self) -> None:
        self._writer.flush()

    def add(self, serialized: bytes, step: int) -> None:
        self._writer.add_summary(serialized, step)

    def add_scalars(self, scalars: Mapping[str, float], step: int) -> None:
        first = {_SHOWN_FIRST[tag]: scalars[tag] for tag in _SHOWN_FIRST if tag in scalars}
        tagged = {**first, **scalars}
        values = [tf.Summary.Value(tag=tag, simple_value=value) for tag, value in tagged.items()]
        self._writer.add_summary(tf.Summary(value=values), step)

    def add_trace(self, metadata: Any, step: int) -> None:
        # TensorBoard times a scope from its first op to its last. The variables' handles cost
        # nothing, but they span the whole step, and would show as the hottest part of the graph.
        shown = tf.RunMetadata()
        for device in metadata.step_stats.dev_stats:
            nodes = [n for n in device.node_stats if not n.node_name.startswith(f"{SCOPE}/")]
            shown.step_stats.dev_stats.add(device=device.device, node_stats=nodes)
        self._writer.add_run_metadata(shown, f"step_{step:04d}", step)
        write_text(self._folder / TIMELINE_FILE, chrome_trace(metadata.step_stats))

    def set_speakers(self, speakers: Speakers, table: np.ndarray) -> None:
        """Only labelled rows: a table for p225 to p228 has 225 more that were never trained."""
        vectors = ["\t".join(map(str, table[row])) for row in speakers.ids.values()]
        labels = [f"{printable(label)}\t{row}" for label, row in speakers.ids.items()]
        write_text(self._folder / SPEAKER_VECTORS_FILE, "\n".join([*vectors, ""]))
        write_text(self._folder / SPEAKER_LABELS_FILE, "\n".join(["speaker\tid", *labels, ""]))
        write_text(self._folder / PROJECTOR_FILE, _PROJECTOR_CONFIG)
