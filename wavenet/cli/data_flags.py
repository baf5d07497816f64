"""The flags that `train`, `inspect` and `evaluate` share."""

from __future__ import annotations

from typing import Any

from wavenet.cli.arguments import Parser, refuse_together
from wavenet.spec.values import boolean, fraction, non_negative, path


def add_data_flags(parser: Parser, held_out: bool = True) -> None:
    parser.section("data")
    parser.flag("--data_dir", path, "searched recursively (default: ./VCTK-Corpus)", classic=True)
    parser.flag(
        "--silence_threshold",
        non_negative,
        "frame RMS under which leading and trailing audio is cut; 0.001 or less cuts nothing "
        "(default: relative to each file)",
        classic=True,
    )
    parser.flag("--normalize_peak", boolean, "scale each file to a peak of 0.95")
    parser.flag("--labels", path, "a CSV file of file,speaker rows (default: names or folders)")
    parser.flag("--features_dir", path, "the .npy frames, if not beside their audio")
    if held_out:
        parser.flag("--validation_dir", path, "held-out recordings")
        parser.flag("--validation_split", fraction, "hold out this share of the recordings instead")
    parser.flag("--cache_dir", path, "for decoded audio (default: the user's cache folder)")


def check_data_flags(given: dict[str, Any]) -> None:
    refuse_together(given, "validation_dir", "validation_split", why="choose one held-out set.")
