"""Several channels to one."""

from __future__ import annotations

import itertools
from typing import Iterator

import numpy as np

from wavenet.audio.silence import INAUDIBLE

_VALUES_TO_JUDGE_BY = 2**22  # 47 s of a CD.


def mono_blocks(blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """The mean of the channels or, if they cancel, the loudest alone."""
    held: list[np.ndarray] = []
    for block in blocks:
        if block.shape[1] == 1 or not (held or np.abs(block).max() > INAUDIBLE):
            yield block.mean(axis=1)
            continue
        held.append(block)
        if len(held) * block.size >= _VALUES_TO_JUDGE_BY:
            break
    if not held:
        return
    energies = sum(np.einsum("tc,tc->c", block, block) for block in held)
    mixed = sum(np.square(block.mean(axis=1)).sum() for block in held)
    # Unrelated channels keep 1 / channels of their mean energy. This is 10 dB under that.
    cancels = mixed < 0.1 * np.mean(energies) / held[0].shape[1]
    for block in itertools.chain(held, blocks):
        yield block[:, np.argmax(energies)].copy() if cancels else block.mean(axis=1)
