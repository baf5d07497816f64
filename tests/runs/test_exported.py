import json
import os
import shutil

import numpy as np
import pytest

import wavenet
from tests.helpers import ROOT, Bomb, record, tensors, train, wavenet_command
from wavenet import InputError


@pytest.mark.tf1
def test_an_export_is_the_run_without_its_optimiser(trained, exported):
    run, model = wavenet.load(trained), wavenet.load(exported)
    assert (model.params, model.speakers) == (run.params, {"ann": 0, "bob": 1})
    np.testing.assert_array_equal(*(s.generate(200, speaker="bob", seed=0) for s in (run, model)))
    with np.load(exported, allow_pickle=False) as arrays:
        assert {name.split("/")[0] for name in arrays.files} == {"metadata", "wavenet"}


def test_generating_from_it_imports_no_tensorflow(exported):
    flags = ["--speaker", "ann", "--samples", 10]
    result = wavenet_command("generate", exported, *flags, python_flags=["-X", "importtime"])
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "numba" in imported and "tensorflow" not in imported


@pytest.mark.slow
def test_training_starts_from_it(trained, exported, tiny, tmp_path):
    train(*tiny, "--restore_from", exported, "--run_name=a", "--num_steps=1", "--learning_rate=0")
    run = tmp_path / "logdir" / "train" / "a"
    assert record(run)["speakers"] == record(trained)["speakers"]
    before, after = tensors(trained / "model.ckpt-11"), tensors(run / "model.ckpt-0")
    assert all((after[name] == before[name]).all() for name in before if name.startswith("wavenet"))


@pytest.mark.drill
def test_a_read_only_install_caches_its_kernel_elsewhere(exported, tmp_path):
    package = tmp_path / "site" / "wavenet"
    shutil.copytree(ROOT / "wavenet", package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [each.parent for each in package.rglob("__init__.py")]:
        (folder / "__pycache__").touch()  # A file in the way stops even root.
    environment = {
        "PYTHONPATH": str(package.parent),
        "HOME": str(tmp_path / "home"),
        "XDG_CACHE_HOME": str(tmp_path / "home"),
        "NUMBA_DEBUG_CACHE": "1",
    }
    first, second = (
        wavenet_command("generate", exported, "--gc_id=0", "--samples=9", env=environment).stdout
        for _ in range(2)
    )
    assert "data saved" in first and str(tmp_path / "home") in first
    assert "data loaded" in second and "data saved" not in second


def metadata(**changes):
    def change(arrays):
        text = json.dumps({**json.loads(arrays["metadata"].tobytes()), **changes})
        arrays["metadata"] = np.frombuffer(text.encode(), np.uint8)

    return change


@pytest.mark.parametrize(
    "change, message",
    [
        (metadata(format_version=5), "Upgrade"),
        (metadata(speakers={"ann": "x"}), "not whole numbers"),
        (metadata(params={"dilations": [1]}), "it has 4 layers"),
        (lambda arrays: arrays.pop("metadata"), "no metadata"),
        (lambda arrays: arrays.pop("wavenet/causal_layer/filter"), "it lacks"),
        (lambda arrays: arrays.update(extra=np.array([Bomb()])), "not an exported model"),
    ],
)
def test_bad_files(exported, change, message):
    arrays = dict(np.load(exported))
    change(arrays)
    np.savez("bad.npz", **arrays)
    with pytest.raises(InputError, match=message):
        wavenet.load("bad.npz")
    assert not os.path.exists("unpickled")


@pytest.mark.parametrize("kept", [0, 100, -30])
def test_files_cut_short(exported, tmp_path, kept):
    (tmp_path / "bad.npz").write_bytes(exported.read_bytes()[:kept])
    with pytest.raises(InputError, match="damaged"):
        wavenet.load("bad.npz")


def test_the_output_must_be_an_npz(trained):
    assert "ends in .npz" in wavenet_command("export", trained, "model", code=2).stderr
