"""Opening the files in which users bring frames. Nothing in them is ever unpickled."""

from __future__ import annotations

import os

import numpy as np

from wavenet.errors import InputError, listing, printable
from wavenet.runtime.archives import SIGNS_OF_DAMAGE, read_arrays

_HOW_TO_SAVE = {
    **dict.fromkeys(
        (".pt", ".pth"), 'numpy.save("mel.npy", torch.load(path).detach().float().cpu().numpy())'
    ),
    **dict.fromkeys((".h5", ".hdf5"), 'numpy.save("mel.npy", h5py.File(path)["feats"][()])'),
}
READABLE_SUFFIXES = (".npy", ".npz")
_SIGNS_OF_DAMAGE = (*SIGNS_OF_DAMAGE, OverflowError)  # Mapping a huge shape raises that.


def is_array_file(path: str | os.PathLike) -> bool:
    return os.fsdecode(path).lower().endswith((*READABLE_SUFFIXES, *_HOW_TO_SAVE))


def refuse_other_tools_file(path: str | os.PathLike) -> None:
    code = _HOW_TO_SAVE.get(os.path.splitext(path)[1].lower())
    if code:
        raise InputError(
            f"cannot read {printable(os.fspath(path))}: frames must be in .npy or .npz. Save "
            f"them so in the tool that made them, with code such as {code}."
        )


def open_frames(path: str | os.PathLike, wanted: str, channels: int) -> np.ndarray:
    """A `.npy` file is memory-mapped. An `.npz` gives its one array with an axis of `channels`."""
    name = printable(os.fspath(path))
    refuse_other_tools_file(path)
    if not os.path.isfile(path):
        raise InputError(f"there is no file {name}. Save frames of {wanted} there with numpy.save.")
    try:
        if os.fspath(path).lower().endswith(".npz"):
            return _only_fitting_array(path, channels)
        return np.lib.format.open_memmap(os.fspath(path), mode="r")
    except _SIGNS_OF_DAMAGE as error:
        cause = "it holds Python objects" if "object" in str(error).lower() else str(error)
        raise InputError(
            f"cannot read {name} as frames: {cause}. Save one array of "
            f"{wanted} numbers with numpy.save."
        ) from error


def _only_fitting_array(path: str | os.PathLike, channels: int) -> np.ndarray:
    arrays = read_arrays(path)
    fitting = [a for a in arrays.values() if a.ndim in (2, 3) and channels in a.shape[-2:]]
    if len(arrays) == 1:
        return next(iter(arrays.values()))
    if len(fitting) != 1:
        found = listing([f"{printable(key)} {list(a.shape)}" for key, a in arrays.items()])
        raise ValueError(f"{len(fitting)} of its arrays ({found}) could be the frames")
    return fitting[0]
