"""`wavenet inspect`: what training would see in a folder."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace

from wavenet.corpus import report
from wavenet.corpus.dataset import load_dataset
from wavenet.corpus.kinds import examples_of
from wavenet.corpus.options import DataOptions
from wavenet.errors import count
from wavenet.spec.mel_formats import MEL_FORMATS
from wavenet.spec.options import option
from wavenet.spec.params_file import choose_params, with_mel_format
from wavenet.spec.speakers import Speakers
from wavenet.spec.values import text_value

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InspectOptions(DataOptions):
    wavenet_params: str | None = option(
        None, text_value, "a parameter file or preset, for its rate and frames"
    )


def inspect_corpus(options: InspectOptions) -> list[str]:
    """The lines of the report."""
    chosen = choose_params(options.wavenet_params)
    if options.mel_format in MEL_FORMATS and not options.features_dir:
        chosen = with_mel_format(chosen, options.mel_format)
    wants_speakers = bool(options.labels or options.speaker_pattern)
    training_only = replace(options, validation_dir=None)
    dataset = load_dataset(training_only, chosen.params, Speakers(), wants_speakers)
    speakers = report.speaker_lines(dataset)
    if options.validation_dir:  # Unlabelled: only a model with speakers needs to know them.
        dataset = load_dataset(options, chosen.params, None)

    lines = [f"Parameters from {chosen.source}", *report.summary_lines(dataset)]
    lines.append(f"{count(len(speakers), 'speaker')}:")
    lines += [f"  {line}" for line in speakers]
    for name, corpus in (("training", dataset.training), ("held-out", dataset.validation)):
        if corpus is not None:
            lines.append(examples_of(chosen.params).describe_difficulty(corpus, name))
    for line in report.caveat_lines(dataset.training, dataset.validation):
        log.warning(line)
    return lines + report.skipped_lines(dataset.training, dataset.validation)
