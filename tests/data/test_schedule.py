import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import audio_corpus, write_audio
from wavenet.data.schedule import Schedule

pytestmark = pytest.mark.tf1

STARTS = {1: 1, 1001: 101, 2001: 300}  # A file's first sample, and its length.


@pytest.fixture(scope="module")
def counting(tmp_path_factory):
    """Every sample is a different whole number, over 2**15."""
    root = tmp_path_factory.mktemp("counting")
    for start, length in STARTS.items():
        write_audio(root / f"{start}.wav", np.arange(8 * start, 8 * start + length, dtype=np.int16))
    return audio_corpus(root, silence_threshold=0)


def numbers(audio):
    return (audio * 2**15).astype(int).tolist()


@given(st.integers(0, 320), st.integers(0, 3), st.integers(0, 99))
def test_an_epoch_has_each_sample_once_after_its_true_context(counting, size, epoch, seed):
    schedule = Schedule(counting, size, seed)
    every = {8 * start + i for start, length in STARTS.items() for i in range(length)}
    targets = []
    for offset in range(schedule.epoch_length):
        chunk = schedule.chunk(epoch * schedule.epoch_length + offset)
        example = counting.example(chunk, context=5)
        context, own = numbers(example.inputs[:5]), numbers(example.targets)
        assert numbers(example.inputs[5:]) == own[:-1]
        assert context == [n if n in every else 0 for n in range(own[0] - 5, own[0])]
        assert len(own) == example.length <= (size or 300)
        targets += own
    assert sorted(targets) == sorted(every)


def test_chunks_are_equal_and_the_order_is_the_same_on_every_stack(counting):
    schedule = Schedule(counting, 100, seed=0)
    lengths = [chunk.stop - chunk.start for chunk in map(schedule.chunk, range(12))]
    assert sorted(lengths[:6]) == [1, 50, 51, 100, 100, 100]
    assert lengths == [100, 100, 100, 1, 51, 50, 1, 100, 50, 100, 51, 100]


def test_fingerprint_follows_what_changes_the_order(counting):
    prints = [Schedule(counting, *rest).fingerprint() for rest in ((99, 0), (50, 0), (99, 1))]
    assert len(set(prints)) == 3
    assert Schedule(counting, 99, 0).fingerprint() == prints[0]


def test_entropy_of_two_equally_common_codes(tmp_path):
    write_audio(tmp_path / "a.wav", np.tile([0.5, -0.5], 500))
    corpus = audio_corpus(tmp_path)
    assert corpus.code_entropy() == pytest.approx(np.log(2))
