"""Reading an `.npz` file from anyone: with no pickle, and with a limit on what it unpacks to."""

from __future__ import annotations

import os
import tokenize
import zipfile
import zlib

import numpy as np

_MOST_BYTES = 2**31
# What zipfile and NumPy's header parser raise on a bad file.
SIGNS_OF_DAMAGE = (
    EOFError,
    MemoryError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_arrays(path: str | os.PathLike) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
            raise ValueError("it unpacks to more than the limit of 2 GiB")
    with np.load(path, allow_pickle=False) as arrays:
        return {name: np.asarray(arrays[name]) for name in arrays.files}
