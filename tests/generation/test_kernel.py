"""The machine code. Each case compiles afresh in a process of its own."""

import os
import platform
import sys

import numpy as np
import pytest

from tests.helpers import ROOT, execute
from tests.models import SMALL, random_audio, random_weights
from wavenet import Sampler
from wavenet.config.options import PRECISIONS

pytestmark = pytest.mark.slow

SCRIPT = """
import numpy as np
from tests.models import SMALL, random_audio, random_weights
from wavenet import Sampler
from wavenet.generation.kernel.stack import advance

for precision in ("float32", "fast"):
    sampler = Sampler(SMALL, random_weights(SMALL), precision=precision)
    np.save(precision, sampler.logits(random_audio(50), speaker=1))
print(*advance.inspect_asm().values())
"""


def assembly(tmp_path, **variables):
    variables.update(PYTHONPATH=str(ROOT), NUMBA_CACHE_DIR=str(tmp_path))
    return execute([sys.executable, "-c", SCRIPT], env={**os.environ, **variables}).stdout


@pytest.mark.drill
def test_a_cpu_without_modern_vectors_gives_the_same_logits(tmp_path):
    assert "ymm" not in assembly(tmp_path, NUMBA_CPU_NAME="generic")
    for precision in PRECISIONS:
        sampler = Sampler(SMALL, random_weights(SMALL), precision=precision)
        expected = sampler.logits(random_audio(50), speaker=1)
        np.testing.assert_allclose(np.load(f"{precision}.npy"), expected, atol=5e-4)


@pytest.mark.drill
def test_the_products_are_vectorised(tmp_path):
    from llvmlite import binding

    if platform.machine() != "x86_64" or not binding.get_host_cpu_features()["avx2"]:
        pytest.skip("this test reads AVX2 assembly")
    lines = assembly(tmp_path).splitlines()
    widest = "zmm" if binding.get_host_cpu_features()["avx512bw"] else "ymm"
    wide = [line.split()[0] for line in lines if widest in line[8:]]
    assert sum(op in ("vpmaddwd", "vpdpwssd") for op in wide) >= 6
    assert sum(op.startswith("vfmadd") and op.endswith("ps") for op in wide) >= 6
    assert not any(op.startswith("vfmadd") and op.endswith("ss") for op in wide)
