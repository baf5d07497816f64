"""Past each stated limit, the refusal is quick and takes little memory."""

import os
import resource
import zipfile

import pytest

from tests.helpers import only_error, tone, wavenet_command, write_audio, write_json


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def refused(*words):
    one_thread = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    return only_error(wavenet_command(*words, code=2, preexec_fn=capped, env=one_thread).stderr)


@pytest.mark.parametrize(
    "params, message",
    [
        ({"skip_channels": 16_384, "quantization_channels": 65_536}, "limit of 500,000,000"),
        ({"dilations": [10**6] * 3}, "limit of 2,000,000"),
        ({"dilations": [10**6], "residual_channels": 1000}, "limit of 500,000,000"),
        ({"dilations": [1] * 1001}, "1 to 1,000"),
        ({"sample_rate": 10**9}, "to 768,000"),
        ({"local_condition": "mel", "lc_channels": 4000}, "too narrow"),
        ({"comment": "x" * 2**20}, "limit of 1 MiB"),
    ],
)
def test_parameters(corpus, tmp_path, params, message):
    path = write_json(tmp_path / "p.json", params)
    assert message in refused("train", "--data_dir", corpus, "--wavenet_params", path)


def test_speaker_id_and_a_files_sample_rate(tmp_path):
    write_audio(tmp_path / "id" / "p999999999_1.wav", tone(200, 900))
    assert "limit of 999,999" in refused("train", "--data_dir=id", "--gc_channels=16")
    write_audio(tmp_path / "rate" / "a.wav", tone(200, 900), 1)
    assert "1 Hz is implausible" in refused("train", "--data_dir=rate")


def test_a_model_file_that_unpacks_to_too_much():
    with zipfile.ZipFile("big.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("metadata.npy", b"")
        archive.getinfo("metadata.npy").file_size = 2**40
    assert os.path.getsize("big.npz") < 999 and "limit of 2 GiB" in refused("generate", "big.npz")
