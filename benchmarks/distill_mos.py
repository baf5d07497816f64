"""Run in the peer's environment: print Distill-MOS's score of each 16 kHz row of an `.npz`."""

from __future__ import annotations

import json
import sys
from contextlib import redirect_stdout
from types import ModuleType

import numpy as np
import torch


def main() -> None:
    sys.modules["torchaudio"] = ModuleType("torchaudio")  # Only its command line uses that.
    import distillmos

    with redirect_stdout(sys.stderr):
        model = distillmos.ConvTransformerSQAModel().eval()
    with torch.no_grad():
        clips = np.load(sys.argv[1]).items()
        scores = {name: model(torch.tensor(audio[None]).float()).item() for name, audio in clips}
    print(json.dumps(scores))


if __name__ == "__main__":
    main()
