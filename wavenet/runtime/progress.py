"""Progress bars that show on a terminal and stay out of logs."""

from __future__ import annotations

import sys
from typing import Any, TextIO

from tqdm import tqdm


def progress_bar(stream: TextIO | None = None, **options: Any) -> tqdm:
    stream = stream or sys.stderr
    return tqdm(file=stream, disable=not stream.isatty(), dynamic_ncols=True, **options)
