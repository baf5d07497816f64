"""Whatever Python hands the sampler gives finite audio or an InputError. A crash fails the run."""

import multiprocessing
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import wavenet
from tests.helpers import write_audio
from tests.models import SMALL, VOCODER, random_audio, random_weights
from tests.properties import accepts_some_and_refuses_some
from wavenet import InputError, Sampler
from wavenet.config.architecture import EMBEDDING, Architecture

OWN_FRAMES = replace(SMALL.params, local_condition="npy", lc_channels=20, hop_length=50)
MODELS = {
    "codes": (SMALL, {"speaker": 0}),
    "vector": (Architecture(SMALL.params, 3), {"speaker": np.ones(3)}),
    "mels": (VOCODER, {"speaker": 0, "condition": np.zeros((4, 20))}),
    "frames": (Architecture(OWN_FRAMES), {"condition": np.zeros((4, 20))}),
}

shapes = st.sampled_from([(), (0,), (3,), (190,), (5, 1), (0, 20), (4, 20), (2, 2, 2)])
dtypes = st.sampled_from(["f2", "f4", ">f8", "i8", "u1", "c8", "?", "U1"])
anything = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-1, 200),
    st.sampled_from([2**31, 2**64, 10**400, object(), b"x", {}, [[1], [1, 2]], Path("gone"), "\0"]),
    st.floats(),
    st.sampled_from([random_audio(190), np.full((4, 20), -9.0)]),
    st.text(max_size=2),
    st.lists(st.floats() | st.none(), max_size=3),
    arrays.arrays(dtypes, shapes),
    arrays.arrays("f4", shapes, elements=st.floats(-(2**31), 2**31, width=32)),
)
SINGLE = "samples speaker temperature seed prime condition top_p"
CALLS = {
    "generate": SINGLE,
    "stream": SINGLE + " block_size",
    "generate_batch": "samples speakers seeds conditions temperature prime top_p block_size",
    "logits": "audio speaker condition",
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("method", CALLS)
@pytest.mark.parametrize("model", MODELS)
def test_any_argument_gives_a_result_or_an_input_error(model, method):
    architecture, needed = MODELS[model]
    sampler = Sampler(architecture, random_weights(architecture))
    if method == "generate_batch":
        needed = {f"{name}s": [value] * 2 for name, value in needed.items()}
    needed = {**needed, **({"audio": random_audio(190)} if method == "logits" else {"samples": 5})}
    plausible = st.sampled_from(list(needed.values()))
    changes = st.dictionaries(
        st.sampled_from(CALLS[method].split()), plausible | anything, min_size=1, max_size=1
    )

    @accepts_some_and_refuses_some(changes, examples=150)
    def call(changed):
        result = getattr(sampler, method)(**{**needed, **changed})
        result = next(result) if method == "stream" else result
        assert result.dtype == np.float32 and (method == "logits" or np.isfinite(result).all())

    call()


def test_arrays_are_copied_where_they_are_checked():
    weights = random_weights(VOCODER)
    sampler = Sampler(VOCODER, weights)
    prime, frames = random_audio(60), np.zeros((4, 20), np.float32)
    np.save("frames.npy", frames)
    expected = sampler.generate(speaker=1, seed=0, prime=prime, condition=frames)
    streams = [
        sampler.stream(speaker=1, seed=0, prime=prime, condition=c) for c in (frames, "frames.npy")
    ]
    for array in (prime, frames, *weights.values()):
        array[:] = np.nan
    Path("frames.npy").write_bytes(b"")
    for stream in streams:
        np.testing.assert_array_equal(next(stream), expected)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: wavenet.load(None), "checkpoint must be a path"),
        (lambda: wavenet.load("x" * 5000), "too long"),
        (lambda: wavenet.load("ljspeech").generate_batch(2**30, seeds=range(9)), "samples must be"),
        (lambda: wavenet.load("ljspeech", params=5), "params must be a path"),
        (lambda: wavenet.load("ljspeech", precision=None), "precision must be one of"),
        (lambda: wavenet.load("ljspeech", averaged="no"), "averaged must be true or false"),
        (lambda: wavenet.load("ljspeech").generate(top_p=None), "top_p must be"),
        (lambda: wavenet.load("ljspeech").generate(temperature="1"), "temperature must be"),
        (lambda: wavenet.load("ljspeech").frames(None), "the model needs"),
        (lambda: wavenet.WaveNetModel(1, [1], 2, 4, 4, 4, output="laplace"), '"output" must be'),
        (lambda: wavenet.WaveNetModel(1, [1], 2, 4, 4, 4, outptu="x"), "Did you mean output?"),
        (lambda: wavenet.AudioReader(None, None, 8000, False, 9), "audio_dir must be a path"),
        (lambda: wavenet.AudioReader("gone", None, 8000, False, 9), "Point audio_dir at"),
        (lambda: wavenet.evaluate(5, data_dir="."), "each model must be a path"),
        (lambda: wavenet.train(logdir=["a"]), "logdir must be a path"),
        (lambda: Sampler(SMALL, {**random_weights(SMALL), EMBEDDING: np.ones(2)}), "of shape"),
    ],
)
def test_wrong_types_are_refused_in_pythons_names(call, message):
    with pytest.raises(InputError) as raised:
        call()
    assert message in str(raised.value) and " --" not in str(raised.value).split("`")[0]


def test_a_bad_file_in_a_worker_process_raises_in_the_parent(tmp_path):
    empty = write_audio(tmp_path / "empty.wav", np.zeros(0))
    vocoder = wavenet.load("ljspeech")
    with multiprocessing.get_context("spawn").Pool(1) as pool, pytest.raises(InputError) as raised:
        pool.map_async(vocoder.frames, [empty]).get(timeout=120)
    assert pickle.loads(pickle.dumps(raised.value)).reason == "it holds no samples"


def test_one_repeated_value_draws_a_warning(caplog):
    weights = random_weights(SMALL)
    Sampler(SMALL, weights).generate(300, speaker=0)
    assert not caplog.text
    weights["wavenet/postprocessing/Variable_1"][7] = 99
    Sampler(SMALL, weights).generate(300, speaker=0)
    assert "one repeated value" in caplog.text


def test_audio_on_the_scale_of_integers_is_refused():
    with pytest.raises(InputError, match="divide them by 32768"):
        wavenet.load("ljspeech").frames(random_audio(900) * 32767)
