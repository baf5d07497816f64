"""The options that say which audio is read, and how."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping

from wavenet.config.mel_formats import MEL_FORMAT_NAMES
from wavenet.config.settings import Option, PathLike, declared, option, refuse_together
from wavenet.config.values import (
    boolean,
    fraction,
    non_negative,
    one_of,
    path,
    pattern_with_a_group,
    two_columns,
)

AUTO = "auto"
BY_FILES = "files"
BY_TIME = "time"

MEL_FORMAT = Option(
    None,
    one_of(*MEL_FORMAT_NAMES),
    f"the convention of given mels: {', '.join(MEL_FORMAT_NAMES)} (default: the model's)",
    metavar="NAME",
    is_recent=True,
)


@dataclass(frozen=True)
class CorpusOptions:
    data_dir: PathLike = option(
        "./VCTK-Corpus", path, "searched recursively", classic=True, per_machine=True
    )
    silence_threshold: float | None = option(
        None,
        non_negative,
        "frame RMS under which leading and trailing audio is cut; 0.001 or less cuts nothing "
        "(default: relative to each file)",
        classic=True,
    )
    normalize_peak: bool = option(False, boolean, "scale each file to a peak of 0.95")
    remove_offset: bool = option(
        True, boolean, "take a constant (DC) offset out of each file", is_recent=True
    )
    labels: PathLike | None = option(
        None, path, "a table of files and speakers (default: names or folders)", per_machine=True
    )
    listed_only: bool = option(
        False, boolean, "use only the clips that --labels lists", is_recent=True
    )
    label_columns: str | None = option(
        None,
        two_columns,
        "the table's columns, by header or by number from 1 (default: found by their headers)",
        metavar="FILE,SPEAKER",
        is_recent=True,
    )
    speaker_pattern: str | None = option(
        None,
        pattern_with_a_group,
        r"its first group finds the speaker in each file's path, such as '^(\d+)-'",
        metavar="REGEX",
        is_recent=True,
    )
    features_dir: PathLike | None = option(
        None,
        path,
        "the .npy frames (default: beside their audio; mels are computed)",
        per_machine=True,
    )
    mel_format: str | None = declared(MEL_FORMAT)
    cache_dir: PathLike | None = option(
        None, path, "for decoded audio (default: the user's cache folder)", per_machine=True
    )

    @property
    def cache_path(self) -> Path | None:
        return Path(self.cache_dir) if self.cache_dir else None


@dataclass(frozen=True)
class DataOptions(CorpusOptions):
    """A corpus, and what is held out."""

    validation_dir: PathLike | None = option(None, path, "held-out recordings", per_machine=True)
    validation_split: float = option(
        0.0,
        fraction,
        "hold out this share of the recordings instead; the fast recipe takes 5%, up to a minute",
    )
    validation_by: str = option(
        AUTO,
        one_of(AUTO, BY_FILES, BY_TIME),
        "files holds out whole ones, and time the end of each; auto takes files where it can",
        metavar="NAME",
        is_recent=True,
    )
    balanced_split: bool = option(
        True,
        boolean,
        "choose files that add up to the share and spare every speaker; false goes by name alone",
        is_recent=True,
    )


def refuse_contradictory_data(given: Mapping[str, Any]) -> None:
    refuse_together(given, "validation_dir", "validation_split", why="choose one held-out set.")
    if not given.get("listed_only"):  # Then the table may only list the clips.
        refuse_together(given, "labels", "speaker_pattern", why="choose one source of speakers.")
