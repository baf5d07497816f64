"""What a dry run foresees, beside what the real command then takes."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from benchmarks.corpora import split
from benchmarks.harness import GIB, scratch, watch
from wavenet.config.checks import duration
from wavenet.system.files import folder_size

_BYTES_IN = {"MiB": 2**20, "GiB": GIB}


def cases(audio: Path, work: Path) -> dict[str, list[object]]:
    """`demo` and `small` run to their own ends. The others would take hours."""

    def data(name: str) -> list[object]:
        folders = split(audio, name, work)
        return ["--data_dir", folders.training, "--validation_dir", folders.held_out]

    return {
        "demo": ["--demo"],
        "small": ["--wavenet_params", "small", *data("vctk"), "--gc_channels", 16],
        "vocoder": ["--wavenet_params", "vocoder", *data("ljspeech"), "--num_steps", 1_000],
        "default": ["--wavenet_params", "default", *data("vctk"), "--num_steps", 15],
    }


def foreseen(output: str, label: str) -> float:
    """Seconds or bytes, as the command printed them."""
    ((figure, unit),) = re.findall(rf"{label} +(\S+) ?([MG]iB)?", output)
    return (
        float(figure.replace(",", "")) * _BYTES_IN[unit]
        if unit
        else duration.read(figure, "a time")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", type=lambda text: Path(text).resolve())
    parser.add_argument("--presets", nargs="+", default=["demo", "small", "vocoder", "default"])
    arguments = parser.parse_args()
    with scratch() as work:
        flags = cases(arguments.audio, work)
        for preset in arguments.presets:
            words = ["train", *flags[preset], "--logdir", preset]
            dry = watch(*words, "--dry_run")
            real = watch(*words)
            print(f"{preset}: the dry run takes {dry.seconds:.0f} s")
            for label, measured, unit, divisor in (
                ("Time to finish", real.seconds, "s", 1),
                ("Peak memory", real.peak, "MiB", 2**20),
                ("Peak disk", folder_size(Path(preset)), "MiB", 2**20),
            ):
                estimate = foreseen(dry.output, label)
                print(
                    f"  {label}: foreseen {estimate / divisor:,.1f} {unit}, real "
                    f"{measured / divisor:,.1f}, ratio {estimate / measured:.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
