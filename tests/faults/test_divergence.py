import shutil
import sys

import pytest

from tests.helpers import (
    ROOT,
    assert_same_tensors,
    execute,
    metrics,
    only_error,
    refusal,
    saved_steps,
    tensors,
    train,
)

pytestmark = pytest.mark.slow

# No real input makes just one gradient overflow, so the command runs with that fault put in.
ONE_BAD_GRADIENT = f"""
import sys
sys.path.insert(0, {str(ROOT)!r})
from wavenet.system.tf_startup import set_up_tensorflow
set_up_tensorflow()
from wavenet.cli.main import run
from wavenet.training.step import Trainer

real = Trainer._over_workers

def spoil_one_sum(trainer, *arguments, **keywords):
    sums = real(trainer, *arguments, **keywords)
    if trainer.progress.steps == 2:
        from wavenet.system.tf_compat import tf
        accumulator = tf.global_variables("tower_0/accumulate")[0]
        trainer.sess.run(accumulator[3].assign(float("inf")))
    return sums

Trainer._over_workers = spoil_one_sum
run("train")
"""


def test_a_lone_bad_gradient_is_skipped(tiny, tmp_path):
    flags = [*tiny, "--logdir=run", "--num_steps=5", "--checkpoint_every=1"]
    result = execute([sys.executable, "-c", ONE_BAD_GRADIENT, *flags])
    assert result.stderr.startswith("warning: step 2 changed nothing")
    before, skipped, after = (tensors(f"run/model.ckpt-{step}") for step in (1, 2, 3))
    assert all((skipped[k] == before[k]).all() for k in before if not k.startswith("training/"))
    assert (after["optimizer/adam/m"] != before["optimizer/adam/m"]).any()
    assert len(metrics(tmp_path / "run")) == 5


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--learning_rate=1e6"], "exploded"),
        (["--learning_rate=1e6", "--num_steps=13"], "exploded in the last steps"),
        (["--learning_rate=1e30", "--optimizer=sgd"], "not finite for 5 steps in a row"),
    ],
)
def test_a_blown_up_run_stops_and_keeps_its_sound_checkpoint(trained, tmp_path, flags, message):
    run = shutil.copytree(trained, tmp_path / "run")
    eager = ["--num_steps=99", "--checkpoint_every=1", "--max_checkpoints=1", "--store_metadata=0"]
    error = only_error(train("--logdir", run, *eager, *flags, code=1).stderr)
    assert message in error and "lower --learning_rate" in error
    assert saved_steps(run) == saved_steps(trained)
    assert_same_tensors(run / "model.ckpt-11", trained / "model.ckpt-11")


def test_a_batch_beyond_the_machine_is_refused(tiny, tmp_path):
    (tmp_path / "p.json").write_text('{"dilations": [1000000], "residual_channels": 1}')
    flags = [*tiny, "--wavenet_params=p.json", "--batch_size=65536", "--num_towers=4"]
    assert "Lower --batch_size" in refusal("train", *flags)
