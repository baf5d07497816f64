"""The settings in which runs differ."""

from __future__ import annotations

import json
import os
from collections import Counter
from typing import Any, Mapping, Sequence

from wavenet.errors import printable


def differing_names(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """A setting that a model does not record is no difference."""
    values: dict[str, list[Any]] = {}
    for own in settings:
        for name, value in own.items():
            values.setdefault(name, []).append(value)
    return [name for name, each in values.items() if any(value != each[0] for value in each)]


def majority_values(settings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The settings on which over half agree."""
    counts = Counter((name, json.dumps(value)) for own in settings for name, value in own.items())
    return {
        name: json.loads(text)
        for (name, text), runs in counts.items()
        if 2 * runs > max(len(settings), 2)
    }


def settings_in_words(settings: Mapping[str, Any]) -> str:
    return "  ".join(f"{name}={setting_in_words(value)}" for name, value in settings.items())


def setting_in_words(value: Any) -> str:
    if isinstance(value, str):
        return printable(_shortened(value) or '""')
    if isinstance(value, float):
        return f"{value:.12g}"
    return "none" if value is None else json.dumps(value)


def _shortened(text: str) -> str:
    """A path below the working directory, from there."""
    here = os.path.join(os.getcwd(), "")
    return text[len(here) :] if text.startswith(here) else text
