"""The options of `wavenet evaluate`."""

from __future__ import annotations

from dataclasses import dataclass

from wavenet.config.settings import DEBUG, PathLike, declared, option
from wavenet.config.values import path, positive, text_value, whole
from wavenet.data.options import CorpusOptions
from wavenet.generation.sampler_options import SamplerOptions

STDOUT = "-"


@dataclass(frozen=True)
class ScoredAudioOptions(CorpusOptions):
    data_dir: PathLike = option(
        None, path, "the audio to score (default: what the runs held out)", classic=True
    )


@dataclass(frozen=True)
class EvaluateOptions(SamplerOptions, ScoredAudioOptions):
    validation_samples: int | None = option(
        None,
        whole(0),
        "the loss is of about this many; 0 for all (default: as the runs, or all of --data_dir)",
        is_recent=True,
    )
    seconds: float = option(30.0, positive, "how much of each file a vocoder copies")
    seed: int = option(0, whole(0), "for the generated audio")
    json: str | None = option(
        None,
        text_value,
        "write the scores for scripts; without a file, to stdout",
        metavar="FILE.json",
        suffixes=(".json",),
        alone=STDOUT,
    )
    report: str | None = option(
        None,
        text_value,
        "write one offline page with curves, spectrograms and audio; without a file, report.html",
        metavar="FILE.html",
        suffixes=(".html", ".htm"),
        alone="report.html",
    )
    debug: bool = declared(DEBUG)
