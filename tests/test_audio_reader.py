import shutil
from contextlib import contextmanager

import numpy as np
import pytest

from tests.helpers import RATE, tone, write_audio
from wavenet import AudioReader, WaveNetError, WaveNetModel
from wavenet.audio_reader import find_files, trim_silence
from wavenet.system.tf_compat import tf

pytestmark = pytest.mark.tf1


@pytest.fixture
def numbered(tmp_path):
    """Each clip is a constant that gives its speaker away."""
    for speaker in (1, 2, 7):
        audio = np.full(100 * speaker, speaker / 8)
        write_audio(tmp_path / "audio" / f"p{speaker}_001.wav", audio)
    return tmp_path / "audio"


@contextmanager
def reading(folder, threads=1, **options):
    with tf.Graph().as_default(), tf.Session() as sess:
        coord = tf.train.Coordinator()
        reader = AudioReader(folder, coord, RATE, True, 10, **options)
        started = reader.start_threads(sess, threads)
        yield reader, sess
        coord.request_stop()
        coord.join(started, stop_grace_period_secs=20)


def test_audio_ids_and_lengths_belong_together(numbered):
    with reading(numbered, threads=3) as (reader, sess):
        assert reader.gc_category_cardinality == 8
        fetches = reader.dequeue_gc(2), reader.dequeue(2), reader.dequeue_lengths(2)
        for _ in range(10):
            ids, audio, lengths = sess.run(fetches)
            assert audio.shape == (2, 10 + 100 * max(ids), 1)
            for speaker, clip, length in zip(ids, audio[..., 0], lengths):
                padding = [0] * (len(clip) - 10 - length)
                assert clip.tolist() == [0] * 10 + [speaker / 8] * 100 * speaker + padding


def test_order_depends_on_the_seed_and_not_on_the_threads(numbered):
    def order(threads, seed):
        with reading(numbered, threads, sample_size=50, seed=seed) as (reader, sess):
            return sess.run(reader.dequeue_gc(60)).tolist()

    assert order(1, 0) == order(4, 0) != order(1, 1)


def test_a_threads_error_reaches_the_coordinator_and_wakes_the_consumer(numbered, monkeypatch):
    monkeypatch.setenv("WAVENET_CACHE_DIR", "cache")
    with tf.Graph().as_default(), tf.Session() as sess:
        coord = tf.train.Coordinator()
        reader = AudioReader(numbered, coord, RATE, False, 10)
        shutil.rmtree(numbered)
        shutil.rmtree("cache")
        reader.start_threads(sess, 2)
        with pytest.raises(tf.errors.OutOfRangeError):
            sess.run(reader.dequeue(1))
        with pytest.raises(WaveNetError, match="can no longer be read"):
            coord.join(reader.threads)


def test_a_classic_script_learns(corpus):
    with reading(corpus, sample_size=400) as (reader, sess):
        net = WaveNetModel(
            *(2, [1, 2, 4], 2, 8, 8, 16, 16),
            global_condition_channels=2,
            global_condition_cardinality=reader.gc_category_cardinality,
        )
        loss = net.loss(reader.dequeue(2), reader.dequeue_gc(2))
        step = tf.train.AdamOptimizer(0.02).minimize(loss)
        sess.run(tf.global_variables_initializer())
        losses = [sess.run([loss, step])[0] for _ in range(80)]
    assert np.mean(losses[-10:]) < losses[0] / 2


def test_find_files(tmp_path):
    for name in ("b/x.WAV", "a.wav", "c.flac"):
        write_audio(tmp_path / name, tone(200, 100))
    assert find_files(tmp_path) == [str(tmp_path / "a.wav"), str(tmp_path / "b" / "x.WAV")]
    assert find_files(tmp_path, "*.flac") == [str(tmp_path / "c.flac")]


def test_trim_silence():
    audio = np.concatenate([np.zeros(8192), tone(200, 4096), np.zeros(8192)])
    trimmed = trim_silence(audio, 0.1)
    assert 4096 <= len(trimmed) <= 4096 + 2048
    assert np.abs(trimmed).sum() == pytest.approx(np.abs(audio).sum())
    assert trim_silence(audio, 0.9).size == 0
    assert len(trim_silence(tone(200, 100), 0.1)) == 100


def test_top_level_module_stands_in():
    import audio_reader

    assert audio_reader.AudioReader is AudioReader
