"""Times and sizes as people read them."""

from __future__ import annotations


def in_hours_and_minutes(seconds: float) -> str:
    """In its two largest units, as --time_limit takes it: 4.2s, 3m20s, 1h05m or 2d03h."""
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d{hours:02}h"
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{whole_seconds:02}s"


def in_binary_units(size: float) -> str:
    """Of bytes."""
    return f"{size / 2**30:,.2f} GiB" if size >= 2**30 else f"{size / 2**20:,.1f} MiB"
