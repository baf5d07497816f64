"""The graph of a training step: reader -> towers -> average_gradients -> optimizer."""

from __future__ import annotations

from typing import Any, NamedTuple

from wavenet.audio_reader import AudioReader
from wavenet.config.architecture import readable_name
from wavenet.model import WaveNetModel
from wavenet.network.layers import Shortcuts
from wavenet.runs.directory import PiecePlan
from wavenet.system.arrays import ceil_div
from wavenet.system.tf_compat import Tensor, tf
from wavenet.tasks import task_of
from wavenet.training.devices import Devices
from wavenet.training.optimizer import Optimizer
from wavenet.training.preparation import PreparedRun
from wavenet.training.towers import Averages, FlatWeights, TrainingTower, average_gradients

READER_THREADS = 2
STEPS_READ_AHEAD = 2
STEPS_IN_MEMORY = READER_THREADS + STEPS_READ_AHEAD + 1  # Being read, waiting and running.


class PieceChoice(NamedTuple):
    """The placeholders that tell a tower what to dequeue."""

    lane: Tensor
    streams: Tensor


class _ReadableModel(WaveNetModel):
    """For TensorBoard's graph. Checkpoints go by `named_variables`, and keep the classic names."""

    def _name_in_graph(self, name: str) -> str:
        return readable_name(name)


class TrainingGraph(NamedTuple):
    model: WaveNetModel
    reader: AudioReader
    choices: list[PieceChoice]  # One for each tower.
    loss_scale: Tensor | None  # A placeholder, with float16.
    towers: list[TrainingTower]
    averages: Averages
    optimizer: Optimizer

    @property
    def variables(self) -> dict[str, Tensor]:
        """The weights and the optimiser's state, by their names in a checkpoint."""
        return {**self.model.named_variables, **self.optimizer.variables}


def build_training_graph(
    run: PreparedRun, devices: Devices, plan: PiecePlan, coord: Any
) -> TrainingGraph:
    options = run.options
    params = run.architecture.params
    # The model is first: its initial values depend on the seed and on the ops made before them.
    tf.set_random_seed(options.seed)
    with tf.device(devices.names[0]):
        model = _ReadableModel.from_architecture(run.architecture, histograms=options.histograms)
        weights = FlatWeights(model)

    lanes = ceil_div(plan.slots, devices.towers)
    reader = AudioReader(
        run.dataset,
        coord,
        sample_rate=params.sample_rate,
        gc_enabled=run.dataset.speakers is not None,
        receptive_field=model.receptive_field,
        sample_size=options.sample_size,
        queue_size=STEPS_READ_AHEAD,
        seed=options.seed,
        slots=lanes * devices.towers,
        examples=task_of(params).examples,
        input_noise=options.input_noise,
    )

    loss_scale = None
    if options.mixed_precision == "float16":
        loss_scale = tf.placeholder(tf.float32, [], "loss_scale")
    shortcuts = Shortcuts(devices.precision, short_context=options.short_context_steps > 0)
    choices = []
    towers = []
    for index, device in enumerate(devices.names):
        with tf.name_scope("reader/"), tf.device("/cpu:0"):
            lane = tf.placeholder(tf.int32, [], "lane")
            streams = tf.placeholder(tf.int32, [], "streams")
            slot = index if lanes == 1 else lane * devices.towers + index
        piece = reader.dequeue_piece(streams if plan.has_streams else 1, slot)
        with tf.device(device), tf.name_scope(f"tower_{index}"):
            tower = TrainingTower(weights, piece, lane, lanes, shortcuts, loss_scale, devices.xla)
        towers.append(tower)
        choices.append(PieceChoice(lane, streams))

    with tf.device(devices.names[0]):
        averages = average_gradients(towers, weights)
        optimizer = Optimizer(
            model, averages.gradients, averages.loss, options, run.record.new_rows
        )
    return TrainingGraph(model, reader, choices, loss_scale, towers, averages, optimizer)
