"""Columns of text for a terminal."""

from __future__ import annotations

from typing import Container, Sequence


def aligned(rows: Sequence[Sequence[str]], number_columns: Container[int] = ()) -> list[str]:
    """A line for each row, with numbers set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = []
    for row in rows:
        cells = [
            cell.rjust(width) if column in number_columns else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths))
        ]
        lines.append(("  " + "  ".join(cells)).rstrip())
    return lines
