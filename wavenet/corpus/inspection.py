"""`wavenet inspect`: what training would see in a folder."""

from __future__ import annotations

from dataclasses import dataclass, replace

from wavenet.corpus import report
from wavenet.corpus.dataset import load_dataset
from wavenet.corpus.options import DataOptions
from wavenet.corpus.statistics import code_entropy
from wavenet.errors import count
from wavenet.spec.options import option
from wavenet.spec.params_file import choose_params
from wavenet.spec.speakers import Speakers
from wavenet.spec.values import text_value


@dataclass(frozen=True)
class InspectOptions(DataOptions):
    wavenet_params: str | None = option(
        None, text_value, "a parameter file or preset, for its rate and frames"
    )


def inspect_corpus(options: InspectOptions) -> list[str]:
    """The lines of the report."""
    chosen = choose_params(options.wavenet_params)
    dataset = load_dataset(replace(options, validation_dir=None), chosen.params, Speakers())
    speakers = report.speaker_lines(dataset)
    if options.validation_dir:  # Unlabelled: only a model with speakers needs to know them.
        dataset = load_dataset(options, chosen.params, None)

    lines = [f"Parameters from {chosen.source}", *report.summary_lines(dataset)]
    lines.append(f"{count(len(speakers), 'speaker')}:")
    lines += [f"  {line}" for line in speakers]
    for name, corpus in (("training", dataset.training), ("held-out", dataset.validation)):
        if corpus is not None:
            entropy = code_entropy(corpus, chosen.params.quantization_channels)
            lines.append(f"Entropy of the {name} codes: {entropy:.3f} nats")
    return lines + report.skipped_lines(dataset)
