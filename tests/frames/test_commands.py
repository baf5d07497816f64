"""Predicting frames, on a corpus whose law is known."""

import json
import shutil

import numpy as np
import pytest

import wavenet
from tests.helpers import (
    assert_same_tensors,
    dataset_for,
    generate,
    inspect,
    metrics,
    refusal,
    summaries,
    train,
    wavenet_command,
    write_json,
)
from wavenet.audio.encode import is_generated

PARAMS = {
    "target": "npy",
    "target_channels": 4,
    "dilations": [1, 2],
    "initial_filter_width": 2,
    "residual_channels": 16,
    "dilation_channels": 16,
    "skip_channels": 32,
    "mixture_components": 2,
    "local_condition": "npy",
    "lc_channels": 2,
    "lc_hidden_channels": 16,
    "lc_filter_width": 1,
}
NOISE = 0.1
UNITS = np.array([1, 50, 0.01])  # A fourth channel is constant.
ORIGINS = np.array([0, 1000, -3])
ENTROPY = np.log(NOISE * UNITS * np.sqrt(2 * np.pi * np.e)).mean()


def expected_next(before_last, last, condition):
    """The law, without units. It rings, turns from channel to channel, and bends a condition."""
    push = np.stack([condition[..., 0], np.abs(condition[..., 1]), -condition[..., 1]], axis=-1)
    return 1.1 * last - 0.5 * before_last + 0.15 * np.roll(last, 1, axis=-1) + 0.2 * push


def write_song(folder, name, frames, seed):
    random = np.random.RandomState(seed)
    conditions = random.normal(size=(frames // 10, 2)).repeat(10, axis=0)
    values = np.zeros((frames + 2, 3))
    for t, condition in enumerate(conditions):
        values[t + 2] = expected_next(values[t], values[t + 1], condition)
        values[t + 2] += random.normal(0, NOISE, 3)
    targets = np.column_stack([values[2:] * UNITS + ORIGINS, np.full(frames, 7.5)])
    for path, array in (
        (folder / name, targets),
        (folder.parent / "conditions" / name, conditions),
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, array)


@pytest.fixture(scope="module")
def songs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("songs")
    for seed in range(4):
        write_song(folder / "training", f"{'ab'[seed % 2]}/{seed}.npy", 4000, seed)
    write_song(folder / "held", "a/<b>.npy", 3000, 9)
    write_json(folder / "p.json", PARAMS)
    return folder


def flags_of(songs):
    return [
        f"--data_dir={songs / 'training'}",
        f"--features_dir={songs / 'conditions'}",
        f"--wavenet_params={songs / 'p.json'}",
    ]


@pytest.fixture(scope="module")
def learnt(songs):
    flags = "--recipe fast --num_steps 300 --sample_size 64 --validation_dir held --logdir run"
    result = train(*flags_of(songs), *flags.split(), cwd=songs)
    assert "never change in 1 channel (3," in result.stderr and "no plot" not in result.stderr
    wavenet_command("export", "run", "model.npz", cwd=songs)
    return songs / "run"


@pytest.mark.drill
class TestALearntLaw:
    def test_the_loss_nears_the_entropy_which_no_predictor_without_memory_does(self, learnt, songs):
        assert ENTROPY - 0.03 < metrics(learnt)[-1]["validation_loss"] < ENTROPY + 0.15

        # Fitted to the held-out song itself, with a mean for each cell of the conditions.
        targets = np.load(songs / "held/a/<b>.npy")[:, :3]
        cells = np.floor(3 * np.load(songs / "conditions/a/<b>.npy")) @ [1, 100]
        errors = np.vstack([targets[cells == c] - targets[cells == c].mean(0) for c in set(cells)])
        assert np.log(errors.std(axis=0) * np.sqrt(2 * np.pi * np.e)).mean() > ENTROPY + 0.5

        images = {value.tag for _, value in summaries(learnt) if value.HasField("image")}
        assert images == {"frames/real", "frames/generated"}

    def test_free_generation_follows_the_law(self, learnt, songs):
        condition = songs / "conditions/a/<b>.npy"
        generate(songs / "model.npz", "--condition", condition, "--wav_out_path=a.npy", "--seed=0")
        frames = np.load("a.npy")
        assert frames.shape == (3000, 4) and (frames[:, 3] == 7.5).all()
        values = (frames[:, :3] - ORIGINS) / UNITS
        surprises = values[2:] - expected_next(values[:-2], values[1:-1], np.load(condition)[2:])
        assert surprises.std(axis=0) == pytest.approx([NOISE] * 3, rel=0.2)
        assert np.abs(surprises.mean(axis=0)).max() < NOISE / 4
        np.testing.assert_array_equal(
            wavenet.load(learnt).generate(condition=condition, seed=0), frames
        )

    def test_generate_never_replaces_real_frames(self, learnt, songs, tmp_path):
        shutil.copytree(songs / "held", "held")
        words = [songs / "model.npz", "--condition", songs / "conditions", "--samples=9"]
        assert "is already there" in refusal("generate", *words, "--wav_out_path=held")
        generate(*words, "--wav_out_path=new")
        assert [np.load(path).shape for path in tmp_path.glob("new/*/*")] == [(9, 4)] * 5
        assert all(map(is_generated, tmp_path.glob("new/*/*")))  # So no corpus takes them.
        assert "ends in .npy" in refusal("generate", songs / "model.npz", "--wav_out_path=a.wav")

    def test_evaluate_scores_and_draws_it(self, learnt, songs, tmp_path, page):
        flags = ["--data_dir", songs / "held", "--features_dir", songs / "conditions"]
        result = wavenet_command(
            "evaluate", learnt, *flags, "--temperature=0", "--report", "--json"
        )
        (scores,) = json.loads(result.stdout)["runs"]
        held_out_loss = metrics(learnt)[-1]["validation_loss"]
        assert scores["nats_per_sample"] == pytest.approx(held_out_loss, abs=1e-5)
        assert scores["generation_error"] < 0.5 * scores["mean_frame_error"]
        assert scores["mean_frame_error"] == pytest.approx(1, abs=0.15)

        page.goto((tmp_path / "report.html").as_uri())
        assert "a/<b>.npy" in page.inner_text("body") and "nats/value" in page.inner_text("body")
        widths = page.locator("img[alt=Frames]").evaluate_all("all => all.map(i => i.naturalWidth)")
        assert len(widths) == 2 and all(widths)


@pytest.mark.slow
@pytest.mark.tf1
def test_with_noise_and_speakers_it_resumes_exactly_and_towers_change_nothing(songs, tmp_path):
    flags = [*flags_of(songs), "--gc_channels=2", "--sample_size=50", "--clip_seconds=0"]
    noisy = [*flags, "--input_noise=0.5", "--device=cpu", "--num_steps=4", "--checkpoint_every=1"]
    train(*noisy, "--batch_size=4", "--logdir=whole")
    shutil.copytree("whole", "resumed", ignore=shutil.ignore_patterns("model.ckpt-[23].*"))
    train("--logdir=resumed")
    assert_same_tensors("whole/model.ckpt-3", "resumed/model.ckpt-3")
    train(*noisy, "--batch_size=2", "--num_towers=2", "--logdir=towers")
    assert_same_tensors("whole/model.ckpt-3", "towers/model.ckpt-3", 1e-5)


def test_noise_is_in_deviations_and_spares_targets_and_padding(songs):
    from wavenet.config.options import DataOptions
    from wavenet.config.params import ModelParams
    from wavenet.data.corpus import Chunk

    params = ModelParams(target="npy", target_channels=4)
    corpus = dataset_for(DataOptions(songs / "held"), params, None).training
    clean = corpus.example(Chunk(corpus.recordings[0], 0, 3000), 5)
    add_noise = corpus.training_noise(0.5)
    noisy = add_noise(clean, [1])
    noise = noisy.inputs - clean.inputs
    assert not noise[:5].any() and not noise[:, 3:].any() and noisy.targets is clean.targets
    assert noise[:, :3].std(axis=0) == pytest.approx(
        0.5 * clean.targets[:, :3].std(axis=0), rel=0.05
    )
    assert (add_noise(clean, [2]).inputs != noisy.inputs).any()


def test_inspect_counts_frames(songs):
    output = inspect(songs / "training", *flags_of(songs)[1:]).stdout
    assert "4 files, 16,000 frames of 4 channels" in output and "2 files, 8,000 frames" in output


GOOD = np.random.RandomState(0).normal(size=(20, 4))


@pytest.mark.parametrize(
    "targets, conditions, options, message",
    [
        (GOOD, GOOD[:10, :2], {}, r"\[10, 2\].*\[20, 2\]: one for each frame"),
        (GOOD.T, GOOD[:, :2], {}, "transposed"),
        (GOOD[:, :3], GOOD[:, :2], {}, '"target_channels": 3'),
        (np.where(GOOD > 2, np.nan, GOOD), GOOD[:, :2], {}, "NaN in frame 0"),
        (GOOD * 0, GOOD[:, :2], {}, "nothing to learn"),
        (GOOD, GOOD[:, :2], {"features_dir": None}, "Give their folder as features_dir"),
        (GOOD, GOOD[:, :2], {"features_dir": "data"}, "has no frames"),
        (GOOD, GOOD[:, :2], {"data_dir": "empty"}, "has no .npy files"),
    ],
)
def test_bad_arrays_are_refused_before_a_run_is_made(
    targets, conditions, options, message, tmp_path
):
    for folder in ("data", "conditions", "empty"):
        (tmp_path / folder).mkdir()
    np.save("data/a.npy", targets)
    np.save("conditions/a.npy", conditions)
    options = {"data_dir": "data", "features_dir": "conditions", **options}
    with pytest.raises(wavenet.InputError, match=message):
        wavenet.train(wavenet_params=PARAMS, logdir="run", **options)
    assert not (tmp_path / "run").exists()
