"""Random small models."""

import math
from contextlib import closing, contextmanager
from dataclasses import asdict, replace

import numpy as np
from hypothesis import strategies as st

from wavenet.config.architecture import Architecture
from wavenet.config.params import ModelParams
from wavenet.data.example import Example

SMALL = Architecture(
    ModelParams(
        dilations=(1, 2, 4, 3),
        residual_channels=7,
        dilation_channels=5,
        skip_channels=9,
        quantization_channels=32,
    ),
    gc_channels=3,
    gc_cardinality=4,
)

VOCODER = replace(
    SMALL,
    params=replace(
        SMALL.params,
        sample_rate=8000,
        scalar_input=True,
        initial_filter_width=4,
        output="logistic",
        mixture_components=2,
        signal_gain=12.0,
        local_condition="mel",
        lc_channels=20,
        lc_hidden_channels=6,
        hop_length=50,
        window_length=200,
        fft_size=256,
        lpc_order=8,
        mel_pitch=True,
        voiced_temperature=0.7,
    ),
)

_channels = st.sampled_from([1, 3, 8, 16, 17, 33, 50])
_params = st.builds(
    ModelParams,
    filter_width=st.integers(1, 4),
    dilations=st.lists(st.integers(1, 9), min_size=1, max_size=4).map(tuple),
    residual_channels=_channels,
    dilation_channels=_channels,
    skip_channels=_channels,
    quantization_channels=st.sampled_from([2, 11, 64, 256]),
    use_biases=st.booleans(),
    scalar_input=st.booleans(),
    initial_filter_width=st.integers(1, 6),
)
architectures = st.one_of(
    st.builds(Architecture, _params),
    st.builds(Architecture, _params, st.integers(1, 5), st.just(4)),
)


@st.composite
def conditioned_architectures(draw):
    """Every head, with and without speakers and frames."""
    architecture = draw(architectures)
    output = draw(st.sampled_from(["softmax", "logistic", "gaussian"]))
    scalar_input = architecture.params.scalar_input or output != "softmax"
    params = replace(
        architecture.params,
        output=output,
        scalar_input=scalar_input,
        signal_gain=draw(st.sampled_from([1.0, 1.5])) if scalar_input else 1.0,
        mixture_components=draw(st.integers(1, 7)),
        local_condition=draw(st.sampled_from(["npy", "npy", "none"])),
        lc_channels=draw(st.integers(1, 5)),
        lc_hidden_channels=draw(_channels),
        lc_filter_width=draw(st.sampled_from([1, 3, 5])),
        hop_length=draw(st.sampled_from([1, 2, 7, 16])),
    )
    return replace(architecture, params=params)


def random_frames(params, samples, seed=0):
    shape = (math.ceil(samples / params.hop_length), params.lc_channels)
    return np.random.RandomState(seed).normal(size=shape).astype("f") if params.has_frames else None


def random_weights(architecture, seed=0):
    """Large enough to matter, biases included."""
    random = np.random.RandomState(seed)
    return {
        name: (random.normal(size=shape) * _scale(shape)).astype(np.float32)
        for name, shape in architecture.shapes.items()
    }


def _scale(shape):
    return 0.3 if len(shape) == 1 else 1.2 / np.sqrt(np.prod(shape[:-1]))


def random_audio(samples, seed=0):
    return np.random.RandomState(seed).uniform(-0.9, 0.9, samples).astype(np.float32)


def a_speaker(architecture):
    return 2 if architecture.gc_channels else None


def classic_model(architecture, batch_size=1, network=None):
    from wavenet import WaveNetModel

    return WaveNetModel(
        batch_size,
        global_condition_channels=architecture.gc_channels,
        global_condition_cardinality=architecture.gc_cardinality,
        network=network,
        **asdict(architecture.params),
    )


def sample_losses(model, audio, speakers=None, frames=None):
    """Nats for each target of audio of [streams, time], as [streams, targets]."""
    from wavenet.network.passes import WholePass
    from wavenet.network.rows import interleave
    from wavenet.network.weights import merge_weights
    from wavenet.system.tf_compat import tf

    piece = model._piece(tf.convert_to_tensor(audio), speakers, frames=frames)
    whole = WholePass(model.architecture, merge_weights(model.variables), piece)
    nats = whole.network.loss(whole.outputs, interleave(piece.targets))
    return tf.transpose(tf.reshape(nats, [-1, model.batch_size]))


@contextmanager
def model_in_session(architecture, weights, batch_size=1, config=None, network=None):
    from wavenet.runs.checkpoint import assign
    from wavenet.system.tf_compat import tf

    with tf.Graph().as_default(), tf.Session(config=config) as sess:
        model = classic_model(architecture, batch_size, network)
        assign(sess, model.named_variables, weights)
        yield model, sess


def example_of(audio, context, speaker=0):
    """The targets are what follows `context` samples of `audio`."""
    return Example(
        inputs=audio[:-1],
        targets=audio[context:],
        length=len(audio) - context,
        speaker=speaker,
        frames=np.zeros((0, ModelParams().frame_inputs), np.float32),
        frame_offset=0,
    )


def averaged_by_a_tower(model, sess, examples, plan, shortcuts=None, loss_scale=None, xla=False):
    """The mean loss and its gradients under `model`'s weights, from pieces cut by `plan`."""
    from wavenet.data.reader import piece_placeholders
    from wavenet.network.passes import NO_SHORTCUTS
    from wavenet.system.tf_compat import tf
    from wavenet.training.pieces import cut
    from wavenet.training.state import MergedModel, TrainingState
    from wavenet.training.step import average_gradients
    from wavenet.training.towers import Lanes, TrainingTower

    stacked, lane = MergedModel(model.architecture), tf.placeholder(tf.int32, [])
    TrainingState(sess, stacked, {}).write(sess.run(model.named_variables))
    piece = piece_placeholders(model.params, None if plan.has_streams else 1)
    tower = TrainingTower(
        stacked, piece, lane, plan.slots, shortcuts or NO_SHORTCUTS, loss_scale, xla
    )
    _, gradients, loss = average_gradients([tower], stacked.layout.size)

    def accumulate(slot, pieces):
        for values in pieces:
            sess.run(tower.accumulate, {lane: slot, **dict(zip(piece, values))})

    sess.run(tower.clear)
    with closing(Lanes(sess, [tower], model.params, plan, threads=2)) as lanes:
        lanes.map(accumulate, cut(examples, plan, model.params))
    loss, gradients = sess.run([loss, gradients])
    return loss[0], model.architecture.layout.flatten(stacked.merging.unmerged(gradients))


@contextmanager
def stepper(architecture, weights, **options):
    """An optimiser's state, and a function that has it apply gradients, by their stored names."""
    from wavenet.config.options import TrainOptions
    from wavenet.network.weights import merge_weights
    from wavenet.system.tf_compat import tf
    from wavenet.training.optimizer import Optimizer
    from wavenet.training.state import MergedModel, TrainingState

    with tf.Graph().as_default(), tf.Session() as sess:
        model = MergedModel(architecture)
        fed = {name: tf.placeholder(tf.float32, each.shape) for name, each in weights.items()}
        stacked = merge_weights(architecture.nested(lambda name, _: fed[name]))
        optimizer = Optimizer(
            model, model.layout.flatten(stacked, tf), tf.ones([1]), TrainOptions(**options)
        )
        state = TrainingState(sess, model, optimizer.state)
        state.write(weights)

        def apply(gradients, rate, step=0, muon_rate=0.1):
            measures = sess.run(optimizer.measures, {fed[name]: gradients[name] for name in fed})
            feed = optimizer.feed(step, measures.gradient_norm, rate, muon_rate)
            sess.run(optimizer.update, feed)
            return measures

        yield state, apply
