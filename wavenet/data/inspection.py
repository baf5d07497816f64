"""`wavenet inspect`: what training would see in a folder."""

from __future__ import annotations

import logging
from dataclasses import asdict, dataclass
from typing import Any

from wavenet.config.mel_formats import MEL_FORMATS
from wavenet.config.params_file import SAMPLE_RATE, choose_params, with_mel_format, with_sample_rate
from wavenet.config.settings import declared, option
from wavenet.config.speakers import Speakers
from wavenet.config.values import text_value
from wavenet.data.dataset import (
    Dataset,
    caveat_lines,
    load_dataset,
    skipped_lines,
    speaker_lines,
    summary_lines,
    why_nothing_is_held_out,
)
from wavenet.data.identity import CorpusSummary
from wavenet.data.kinds import examples_of
from wavenet.data.options import DataOptions
from wavenet.errors import InputError, count

log = logging.getLogger(__name__)


FORMAT_VERSION = 1


@dataclass(frozen=True)
class InspectOptions(DataOptions):
    wavenet_params: str | None = option(
        None, text_value, "a parameter file or preset, for its rate and frames"
    )
    sample_rate: int | None = declared(SAMPLE_RATE)


@dataclass(frozen=True)
class Inspection:
    params_source: str
    dataset: Dataset

    def lines(self) -> list[str]:
        dataset = self.dataset
        speakers = speaker_lines(dataset)
        lines = [f"Parameters from {self.params_source}", *summary_lines(dataset)]
        lines.append(f"{count(len(speakers), 'speaker')}:")
        lines += [f"  {line}" for line in speakers]
        for name, corpus in (("training", dataset.training), ("held-out", dataset.validation)):
            if corpus is not None:
                lines.append(examples_of(corpus.params).describe_difficulty(corpus, name))
        return lines + skipped_lines(dataset.training, dataset.validation)

    def as_dict(self) -> dict[str, Any]:
        training = self.dataset.training
        validation = self.dataset.validation
        skipped = training.skipped + (validation.skipped if validation else [])
        return {
            "format_version": FORMAT_VERSION,
            "kind": "corpus",
            "path": str(training.root),
            "speakers": self.dataset.speakers.ids if self.dataset.speakers else {},
            "training_data": asdict(CorpusSummary.of(training)),
            "held_out_data": asdict(CorpusSummary.of(validation)) if validation else None,
            "skipped": {file.path: file.reason for file in skipped},
        }


def inspect_corpus(options: InspectOptions) -> Inspection:
    chosen = choose_params(options.wavenet_params)
    if options.mel_format in MEL_FORMATS and not options.features_dir:
        chosen = with_mel_format(chosen, options.mel_format)
    chosen = with_sample_rate(chosen, options.sample_rate)
    wants_speakers = bool(options.speaker_pattern or (options.labels and not options.listed_only))
    dataset = load_dataset(options, chosen.params, Speakers(), wants_speakers)
    if options.validation_split and dataset.validation is None:
        raise InputError(why_nothing_is_held_out(options, has_heard_audio=False))
    for line in caveat_lines(dataset.training, dataset.validation):
        log.warning(line)
    return Inspection(chosen.source, dataset)
