"""How a test takes the place of a step's work."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from falaj.contract.step_type import Call, Effect, StepType


class StepAtHand(Struct, frozen=True):
    """A task whose settings have been rendered and checked, just before it would be called."""

    run_id: str
    path: str
    """Such as `each[3].fetch`."""
    name: str
    """The path without its indexes, such as `each.fetch`."""
    attempt: int
    uses: str
    type: StepType
    effect: Effect
    settings: Mapping[str, Any]
    """Shared, with tables as handles."""
    loops: tuple[str, ...]
    """The paths of the loops around it, outermost first."""


StandIns = Callable[[StepAtHand], Call | None]
"""Gives the function to call in the step's place, or None for the real one. Raising fails it."""
