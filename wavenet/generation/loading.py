"""`wavenet.load`: from a stored model, and perhaps the user's network, to a `Sampler`."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Mapping

from wavenet.config import checks
from wavenet.config.params_file import GivenParams
from wavenet.config.settings import PathLike
from wavenet.errors import InputError, naming_arguments
from wavenet.generation.variants import with_network
from wavenet.runs.stored_model import StoredModel, read_model
from wavenet.runs.vocoder import choose_vocoder
from wavenet.system.console import log_printed

if TYPE_CHECKING:
    from wavenet.generation.sampler import Sampler

log = logging.getLogger(__name__)


def load(
    checkpoint: PathLike,
    params: GivenParams | None = None,
    precision: str = "float32",
    averaged: bool = True,
    vocoder: PathLike | None = None,
    network: type | str | None = None,
    lexicon: PathLike | Mapping[str, str] | None = None,
) -> Sampler:
    """Load a run directory, a checkpoint's prefix or file, or an exported or packaged model.

    `params` is a parameter file, a preset's name or a mapping. Only a classic checkpoint with
    no `wavenet_params.json` beside it needs one. `precision` is "float32" or "fast".
    With `averaged`, the moving average of the weights is used if the run kept one.
    A `vocoder` replaces the one inside a model that predicts mels. `network` is the subclass of
    `Network` that the model was trained with. A `lexicon` is a file or a mapping of words and
    their pronunciations.
    """
    checkpoint = checks.path(checkpoint, "checkpoint")
    if params is not None and not isinstance(params, Mapping):
        params = checks.path(params, "params")
    averaged = checks.boolean(averaged, "averaged")
    vocoder = checks.path.optional(vocoder, "vocoder")
    network = checks.network.optional(network, "network")
    if not isinstance(lexicon, Mapping):
        lexicon = checks.path.optional(lexicon, "lexicon")
    try:
        with naming_arguments(wavenet_params="params"):
            model = read_model(checkpoint, params, averaged)
    except OSError as error:
        raise InputError(f"cannot read {checkpoint}: {error.strerror}. Check the path.") from error
    return load_sampler(with_lexicon(with_network(model, network), lexicon), precision, vocoder)


def with_lexicon(model: StoredModel, given: PathLike | Mapping[str, str] | None) -> StoredModel:
    """Add these pronunciations to a voice's own."""
    if given is None:
        return model
    from wavenet.text.lexicon import read_lexicon

    own = model.front_end_for("--lexicon")
    return model.with_front_end(own._replace(lexicon={**own.lexicon, **read_lexicon(given)}))


def load_sampler(
    model: StoredModel, precision: str, vocoder: PathLike | None, may_compile: bool = True
) -> Sampler:
    """Return the sampler of a model that `with_network` has checked."""
    from wavenet.generation.sampler import Sampler  # Imports numba.

    variant = model.architecture.variant
    if variant and variant.why_not_compiled:
        with log_printed():
            log.info(
                "The graph runs in place of the compiled sampler, which is many times faster, "
                f"as {variant.why_not_compiled}."
            )
    tensors = {**model.weights, **model.front_end, **choose_vocoder(model.params, vocoder, model)}
    sampler = Sampler(model.architecture, tensors, model.speakers, precision, may_compile)
    sampler.source = model.path
    return sampler
