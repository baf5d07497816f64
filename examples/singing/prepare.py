"""From recordings and their .lab files to the arrays that the `singing` preset trains on."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import world
from conditions import MOST_PHONES, PHONES_FILE, conditions, read_labels


def recording_of(labels: Path) -> Path:
    for suffix in (".wav", ".flac"):
        if labels.with_suffix(suffix).is_file():
            return labels.with_suffix(suffix)
    raise ValueError(f"{labels} has no .wav or .flac file beside it.")


def prepare(songs: Path, output: Path, held_out: str) -> None:
    labels = {path: read_labels(path) for path in sorted(songs.glob("*.lab"))}
    training = [path for path in labels if not path.stem.endswith(held_out)]
    if not 0 < len(training) < len(labels):
        raise ValueError(f"--held_out {held_out} must end the names of some .lab files in {songs}.")
    inventory = sorted({phone.name for path in training for phone in labels[path]})
    if len(inventory) > MOST_PHONES:
        raise ValueError(
            f"there are {len(inventory)} phones. Raise MOST_PHONES in conditions.py, and "
            '"lc_channels" by as much.'
        )
    if output.exists() and any(output.iterdir()):
        raise ValueError(f"{output} is not empty. Remove it, or name a new folder.")

    for path, phones in labels.items():
        analysis = world.analyse(world.read_recording(recording_of(path)))
        arrays = {
            "training" if path in training else "held_out": analysis.frames,
            "conditions": conditions(phones, analysis.f0, inventory),
            "f0": analysis.f0,
        }
        for folder, array in arrays.items():
            (output / folder).mkdir(parents=True, exist_ok=True)
            np.save(output / folder / f"{path.stem}.npy", array)
        print(f"{path.stem}: {len(analysis.f0):,} frames")
    (output / PHONES_FILE).write_text("\n".join(inventory) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("songs", type=Path, help="a folder of recordings, each with a .lab file")
    parser.add_argument("output", type=Path, help="a new folder")
    parser.add_argument("--held_out", required=True, help="how the held-out songs' names end")
    arguments = parser.parse_args()
    try:
        prepare(arguments.songs, arguments.output, arguments.held_out)
    except (OSError, ValueError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
