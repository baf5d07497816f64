"""From a prepared run to a `Trainer` that is ready for its first step."""

from __future__ import annotations

from contextlib import ExitStack, closing, contextmanager
from typing import Any, Iterator

from wavenet.audio_reader import AudioReader
from wavenet.config.recipes import FAST
from wavenet.system.console import explained_if_slow
from wavenet.system.signals import Interrupts
from wavenet.system.tf_compat import tf
from wavenet.training.agreement import agreed_plan
from wavenet.training.cluster import Cluster
from wavenet.training.devices import Devices
from wavenet.training.graph import STEPS_IN_MEMORY, build_training_graph
from wavenet.training.lanes import Lanes
from wavenet.training.messages import announce_epoch, announce_plan
from wavenet.training.preparation import PreparedRun
from wavenet.training.state import restore
from wavenet.training.trainer import Trainer


@contextmanager
def open_trainer(
    run: PreparedRun, devices: Devices, cluster: Cluster, interrupts: Interrupts
) -> Iterator[Trainer]:
    """This writes nothing. Inside, its graph is the default one."""
    options = run.options
    params = run.architecture.params
    with tf.Graph().as_default(), ExitStack() as cleanup:
        # Open the session, and build the graph for what its devices can hold.
        with explained_if_slow("building the graph"):
            sess = cleanup.enter_context(tf.Session(config=devices.session_config()))
            grouped = options.recipe == FAST  # Its chunks are too short to be worth a call each.
            plan = devices.plan_pieces(sess, params, options.piece_size, run.record.pieces, grouped)
            plan = agreed_plan(cluster, plan, options.piece_size)
            coord = tf.train.Coordinator()
            graph = build_training_graph(run, devices, plan, coord)
            threads = devices.threads_per_tower(params, plan.size)
            lanes = cleanup.enter_context(closing(Lanes(sess, graph.towers, params, plan, threads)))
        queued_chunks = STEPS_IN_MEMORY * options.batch_size * devices.towers
        devices.require_room(params, graph.reader.schedule.longest_chunk, queued_chunks)
        announce_plan(plan, threads * devices.towers)

        # Restore.
        with explained_if_slow("setting the weights"):
            progress = restore(sess, graph, run, cluster)

        # Start the reader.
        trainer = Trainer(sess, graph, lanes, options, progress, cluster, interrupts.has_received)
        cleanup.callback(_stop_reading, coord, graph.reader)
        trainer.start_reader()
        announce_epoch(trainer)
        yield trainer


def _stop_reading(coord: Any, reader: AudioReader) -> None:
    coord.request_stop()
    for thread in reader.threads:
        thread.join(timeout=5)  # One stuck on a dead disk is a daemon, and is left behind.
