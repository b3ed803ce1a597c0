"""Counts and times, as people read them."""

import re
from collections.abc import Sequence
from datetime import datetime

from falaj.contract.results import Cost

MOST_LISTED = 8


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def elapsed(start: datetime, end: datetime) -> str:
    seconds = max((end - start).total_seconds(), 0)
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60:02}m"


def age(moment: datetime, now: datetime) -> str:
    seconds = max(int((now - moment).total_seconds()), 1)
    units = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
    return next(f"{seconds // size}{unit}" for unit, size in units if seconds >= size)


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return ", ".join(names[:MOST_LISTED]) + more


def step_name(path: str) -> str:
    """`each.fetch` for `each[3].fetch`."""
    return re.sub(r"\[\d+\]", "", path)


def cost(spent: Cost) -> str | None:
    if spent == Cost():
        return None
    return f"${spent.usd:f}, {spent.input_tokens:,} tokens in and {spent.output_tokens:,} out"


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"
