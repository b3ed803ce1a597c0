"""How writes to one state key combine."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from falaj.definition.document import Reducer
from falaj.definition.wording import describe


class Concealed(str):
    """What is shown in place of a private value. Combined with anything, it conceals that too."""


def fault_in_write(reducer: Reducer, value: Any) -> str | None:
    """Asked when a step saves, so that the fold itself can never fail."""
    if reducer == "sum" and (
        isinstance(value, bool) or not isinstance(value, int | float | Decimal)
    ):
        return f"the reducer 'sum' takes numbers, not {describe(value)}."
    if reducer == "merge" and not isinstance(value, Mapping):
        return f"the reducer 'merge' takes mappings, not {describe(value)}."
    return None


def fold_writes(
    before: Mapping[str, Any], writes: Iterable[tuple[str, Any]], reducers: Mapping[str, Reducer]
) -> dict[str, Any]:
    """Neither `before` nor any value is changed."""
    state = dict(before)
    copied: set[str] = set()  # Copying a list for each write to it would be quadratic.
    for key, value in writes:
        reducer, old = reducers.get(key, "replace"), state.get(key)
        if reducer == "replace" or type(value) is Concealed:
            state[key] = value
        elif type(old) is Concealed:
            continue
        elif reducer == "sum":
            state[key] = value if old is None else _add(old, value)
        elif reducer == "append":
            if key not in copied:
                state[key] = [] if old is None else list(_as_items(old))
            state[key].extend(_as_items(value))
        else:
            if key not in copied:
                state[key] = dict(old or {})
            state[key].update(value)
        copied.add(key)
    return state


def _as_items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _add(one: Any, other: Any) -> Any:
    if {type(one), type(other)} == {Decimal, float}:
        return Decimal(str(one)) + Decimal(str(other))
    return one + other
