"""Durations as documents and settings write them."""

import re
from datetime import timedelta

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "": 1}
_DURATION = re.compile(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)\s*(ms|s|m|h|d|)\s*")
MAX_SECONDS = 100 * 365 * 86400


def parse_duration(written: object) -> float | None:
    """Seconds, or None for `none`."""
    if written is None or written == "none":
        return None
    seconds: float = -1
    if isinstance(written, timedelta):
        seconds = written.total_seconds()
    elif isinstance(written, int | float) and not isinstance(written, bool):
        seconds = written
    elif isinstance(written, str) and (found := _DURATION.fullmatch(written)):
        seconds = float(found[1]) * _UNITS[found[2]]
    if not 0 <= seconds <= MAX_SECONDS:
        raise ValueError(
            f"must be a duration such as 500ms, 30s, 5m, 24h, 7d or none, not {written!r}"
        )
    return float(seconds)


def format_duration(seconds: float) -> str:
    unit = next((u for u in "dhms" if seconds >= _UNITS[u] and seconds % _UNITS[u] == 0), None)
    if unit is None:
        unit = "ms" if seconds < 1 else "s"
    return f"{seconds / _UNITS[unit]:g}{unit}"
