"""A stand-in for up to eight GPUs, which takes the place of the CUDA driver and libraries.

The real command then runs through TensorFlow's real placer, allocator and executor. That shows
placement, copies, launches, memory limits and the kinds of errors. It shows nothing of arithmetic
or speed: whatever is read back from a card is zero.

FAKE_GPUS, FAKE_GB   The number of cards (8), and the GiB on each (16).
FAKE_BUSY_MB         Memory that is reported as taken.
FAKE_STOLEN_MB       Memory that is taken without being reported.
FAKE_FAIL_BLAS       1 makes cuBLAS fail to start, as on a full card.
FAKE_CTX             1 prints each context that is opened.
FAKE_COUNTS          A file that receives the `Counts`.
"""

import importlib.util
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

_LIBRARIES = (
    "cuda.so.1 cudart.so.12 cublas.so.12 cublasLt.so.12 cudnn.so.9 cufft.so.11 cusolver.so.11 "
    "cusparse.so.12 nvidia-ml.so.1"
)


class Counts(NamedTuple):
    launches: float
    blas_calls: float
    copies_to_card: float
    copies_to_host: float
    copies_within: float
    copies_between: float
    memsets: float
    synchronisations: float
    events: float
    bytes_to_card: float
    bytes_to_host: float
    bytes_within: float
    bytes_between: float
    timings: float  # Of a kernel, for which the host waits.

    @property
    def stream_operations(self):
        """Launches, cuBLAS calls, copies and memsets."""
        return sum(self[: self._fields.index("synchronisations")])


def counts_per_step(shorter, longer, steps):
    """From the FAKE_COUNTS files of two runs, the second of which made `steps` more."""
    difference = np.fromfile(longer, np.int64) - np.fromfile(shorter, np.int64)
    return Counts(*(difference / steps).tolist())


def build(folder):
    """Compile it against the headers in TensorFlow's wheel. `folder` goes in LD_LIBRARY_PATH."""
    include = Path(importlib.util.find_spec("tensorflow").origin).with_name("include")
    driver = Path(__file__).with_name("driver.c")
    # Every other symbol that TensorFlow may look up succeeds and does nothing.
    wanted = set()
    for library in ("cuda", "cudart", "cublas", "cublasLt", "cudnn", "nvml"):
        wanted.update(re.findall(r'"(\w+)"', (include / f"xla/tsl/cuda/{library}.inc").read_text()))
    rest = folder / "rest.c"
    stubs = [f"__attribute__((weak)) int {name}() {{ return 0; }}\n" for name in sorted(wanted)]
    rest.write_text("".join(stubs))
    headers = include / "third_party/gpus/cuda/include"
    flags = ["-w", "-fPIC", "-shared", "-Wl,-Bsymbolic", f"-I{headers}"]
    subprocess.run(["gcc", *flags, driver, rest, "-o", folder / "libfake.so"], check=True)
    for name in _LIBRARIES.split():
        (folder / f"lib{name}").symlink_to("libfake.so")
    return folder
