"""Pairing weights with a network: each model runs only on the network that it was trained with."""

from __future__ import annotations

from dataclasses import replace

from wavenet.config.architecture import Architecture, Variant
from wavenet.errors import InputError, listing
from wavenet.network.choice import changed_network
from wavenet.runs.stored_model import StoredModel
from wavenet.system.arrays import are_close


def variant_for(architecture: Architecture, given: type | str | None) -> Variant | None:
    """Return what `--network`, or an edit to the source, makes of the network. None is stock."""
    network = changed_network(given)
    if network is None:
        return None
    from wavenet.generation.probe import examine  # Imports TensorFlow and numba.

    return examine(network, architecture)


def with_network(model: StoredModel, given: type | str | None) -> StoredModel:
    """Return the model, ready to run. Weights of the stock network may try out another."""
    variant = variant_for(model.architecture, given)
    require_place_for_weights(model, variant)
    stored = model.architecture.variant
    if variant is None:
        return model

    lacking = variant.weights.keys() - (stored.weights if stored else {}).keys()
    if lacking:
        raise InputError(
            f"{model.path} lacks the weights that {variant.name} adds: {listing(sorted(lacking))}. "
            "Use the network that it was trained with, or train them with --restore_from."
        )
    if stored and stored.fingerprint and not are_close(variant.fingerprint, stored.fingerprint):
        raise InputError(
            f"{variant.name} does not compute what {stored.name} did when it trained {model.path}. "
            "Give the network as it was then, or start a new run with --restore_from."
        )
    return replace(model, architecture=replace(model.architecture, variant=variant))


def require_place_for_weights(model: StoredModel, variant: Variant | None) -> None:
    """Refuse a network that would lose some of what a changed network's model has learnt."""
    stored = model.architecture.variant
    if stored is None:
        return
    if variant is None:
        raise stored.missing(str(model.path))
    for name, weight in stored.weights.items():
        if name not in variant.weights or variant.weights[name].shape != weight.shape:
            raise InputError(
                f"{variant.name} has no weight {name} of shape {list(weight.shape)}, which "
                f"{model.path} holds. Give the network that it was trained with, {stored.name}."
            )
