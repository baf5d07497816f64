"""Which model is best, and how clearly."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from wavenet.errors import count, listing, printable
from wavenet.evaluation.measures import DNSMOS, LOSS, MEASURES, MEL_DISTANCE, Measure
from wavenet.evaluation.scores import Evaluation, ModelScores

_TOO_CLOSE = 0.0005  # The tables would show the same figure.


class Verdict(NamedTuple):
    headline: str
    reasons: list[str]  # Whole sentences.


def verdict_on(evaluation: Evaluation) -> Verdict:
    """By the loss where that compares. Vocoders that it cannot rank go by their copies."""
    models = evaluation.runs
    if len(models) == 1:
        return Verdict(f"Scores of {_name(models[0])}", _cautions(models))
    contests = [(measure, _ranked(models, measure)) for measure in (LOSS, DNSMOS, MEL_DISTANCE)]
    measure, ranked = max(contests, key=lambda contest: len(contest[1]))
    if len(ranked) < 2:
        advice = "To compare them, give audio that none of them has heard as --data_dir."
        headline = "No winner: these models have no score that compares"
        return Verdict(headline, [*_cautions(models), advice])

    winner, second = ranked[:2]
    best = getattr(winner, measure.key)
    next_best = getattr(second, measure.key)
    title = "loss" if measure.is_loss else measure.title
    if abs(best - next_best) < _TOO_CLOSE:
        headline = f"{_name(winner)} and {_name(second)} are level"
        reasons = [f"Each has a {title} of {best:.3f}, where {measure.direction}."]
    else:
        headline = f"{_name(winner)} is best"
        reasons = [
            f"Its {title} is {best:.3f}, against {next_best:.3f} for {_name(second)}; "
            f"{measure.direction}.",
            *_how_evenly(winner, second, measure),
            *_other_winners(models, winner, measure),
        ]
    unranked = [_name(model) for model in models if model not in ranked and not model.trained_on]
    if unranked:
        reasons.append(f"Not ranked, for want of a {title} that compares: {listing(unranked)}.")
    return Verdict(headline, reasons + _cautions(models))


def _name(model: ModelScores) -> str:
    return printable(model.name)


def _ranked(models: Sequence[ModelScores], measure: Measure) -> list[ModelScores]:
    """Those whose values compare, from the best."""
    scored = [
        model
        for model in models
        if getattr(model, measure.key) is not None and not model.trained_on
    ]
    if measure.is_loss:
        rivals = [model for model in scored if model.loss_caveat is None]
    else:
        rivals = [model for model in scored if model.audio_key == scored[0].audio_key]
    return sorted(
        rivals, key=lambda m: getattr(m, measure.key), reverse=bool(measure.higher_is_better)
    )


def _how_evenly(winner: ModelScores, second: ModelScores, measure: Measure) -> list[str]:
    """A lead that only some files share may be luck."""
    pairs = [
        [getattr(model.files.get(name), measure.key, None) for model in (winner, second)]
        for name in winner.files
    ]
    known = [(own, other) for own, other in pairs if own is not None and other is not None]
    if len(known) < 2:
        return []
    wins = sum(measure.best_of([own, other]) != other for own, other in known)
    return [f"It is the better of the two on {wins:,} of {count(len(known), 'file')}."]


def _other_winners(
    models: Sequence[ModelScores], winner: ModelScores, decisive: Measure
) -> list[str]:
    sentences = []
    for measure in MEASURES:
        if measure.higher_is_better is None or measure.is_loss or measure is decisive:
            continue
        ranked = _ranked(models, measure)
        if winner in ranked and getattr(ranked[0], measure.key) != getattr(winner, measure.key):
            sentences.append(f"But {_name(ranked[0])} has the best {measure.title}.")
    return sentences


def _cautions(models: Sequence[ModelScores]) -> list[str]:
    return [
        f"{_name(model)} was trained on {count(len(model.trained_on), 'file')} of these, "
        "which flatters it, so it is not ranked."
        for model in models
        if model.trained_on
    ]
