"""Bars that show when each step ran."""

from collections.abc import Mapping
from datetime import datetime
from typing import TypeVar

Key = TypeVar("Key")


def bars(spans: Mapping[Key, tuple[datetime, datetime]], width: int) -> dict[Key, str]:
    """Time that no span covers is left out, or one pause would shrink every bar to nothing."""
    placed: dict[Key, tuple[float, float]] = {}
    total, covered_until = 0.0, None
    for key, (start, end) in sorted(spans.items(), key=lambda pair: pair[1]):
        covered_until = max(covered_until or start, start)
        begins = total - (covered_until - start).total_seconds()
        placed[key] = begins, begins + (end - start).total_seconds()
        total, covered_until = max(total, placed[key][1]), max(covered_until, end)
    scale = width / total if total > 0 else 0
    return {key: _bar(start * scale, end * scale, width) for key, (start, end) in placed.items()}


def _bar(start: float, end: float, width: int) -> str:
    first = min(round(start), width - 1)
    return " " * first + ("━" * (round(end) - first) or "╸")
