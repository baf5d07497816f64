"""Bringing what an earlier release stored to today's form."""

from __future__ import annotations

from typing import Any, Mapping

# How runs behaved before each of these options existed, where today's default differs.
_BEFORE_VERSION_3 = {
    "recipe": "classic",
    "remove_offset": False,
    "stop_overfitting": False,
    "whole_context_every": 0,
}


def upgraded_options(options: Mapping[str, Any], version: int) -> dict[str, Any]:
    """A stored run's options, with what makes it resume as its own release would have."""
    if version >= 3:
        return dict(options)
    upgraded = {**_BEFORE_VERSION_3, **options}
    if options.get("validation_split"):
        upgraded["balanced_split"] = False
        upgraded.setdefault("validation_by", "files")  # Version 1 had no other way.
    return upgraded
