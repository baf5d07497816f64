"""Sing a label file along an F0 track."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import soundfile
import world
from conditions import PHONES_FILE, conditions, read_labels

import wavenet

TEMPERATURE = 0.1


def generate_frames(
    model: str, prepared: Path, labels: Path, f0: np.ndarray, temperature: float = TEMPERATURE
) -> np.ndarray:
    inventory = (prepared / PHONES_FILE).read_text(encoding="utf-8").split()
    phones = read_labels(labels)
    unknown = sorted({phone.name for phone in phones} - set(inventory))
    if unknown:
        print(f"The model has never heard these phones, and will guess: {' '.join(unknown)}")
    return wavenet.load(model).generate(
        condition=conditions(phones, f0, inventory), temperature=temperature, seed=0
    )


def sing(arguments: argparse.Namespace) -> None:
    if arguments.output.suffix.lower() != ".wav" or arguments.output.exists():
        raise ValueError(f"{arguments.output} must be a new .wav file.")
    f0 = np.load(arguments.f0, allow_pickle=False)
    if f0.ndim != 1 or not (np.isfinite(f0) & (f0 >= 0)).all():
        raise ValueError(f"{arguments.f0} must hold hertz for each frame, and 0 where unvoiced.")
    f0 = f0 * 2 ** (arguments.transpose / 12)
    frames = generate_frames(
        arguments.model, arguments.prepared, arguments.labels, f0, arguments.temperature
    )
    audio = world.synthesise(f0, frames)
    soundfile.write(arguments.output, audio / max(np.abs(audio).max(), 1), world.RATE)
    print(f"Wrote {arguments.output}: {len(audio) / world.RATE:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a run directory or an export")
    parser.add_argument("prepared", type=Path, help="the folder that prepare.py made")
    parser.add_argument("labels", type=Path, help="a .lab file")
    parser.add_argument("f0", type=Path, help="a .npy file of hertz, one value every 5 ms")
    parser.add_argument("output", type=Path, help="the .wav file to write")
    parser.add_argument("--transpose", type=float, default=0, help="in semitones")
    parser.add_argument("--temperature", type=float, default=TEMPERATURE)
    try:
        sing(parser.parse_args())
    except (OSError, ValueError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
