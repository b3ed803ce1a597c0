"""A step as users are shown it."""

from collections.abc import Callable
from datetime import UTC, datetime
from itertools import filterfalse
from typing import Any

from falaj.contract.results import StepSummary, Wait
from falaj.machine.state import Extras, Node, RunState
from falaj.values.json_form import to_json
from falaj.values.stored import Stored

_NO_EXTRAS = Extras()


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def summarise(node: Node) -> StepSummary:
    reused, instead = (node.result.reused, node.result.instead) if node.result else (None, None)
    extras = node.extras or _NO_EXTRAS
    return StepSummary(
        status=node.status,
        uses=node.step.uses,
        attempts=node.attempts,
        reused=reused is not None or (node.status == "completed" and _is_all_reused(node)),
        started_at=moment(node.started_at),
        ended_at=moment(node.ended_at),
        route=node.route,
        reason=node.reason,
        error=node.error,
        retry_at=moment(node.retry_at),
        outcome_unknown=node.unknown,
        reused_from=reused.run if reused else None,
        computed_at=moment(reused.computed_at) if reused else None,
        ran_because=node.because,
        replaced=instead == "replaced",
        dry_run=instead == "dry_run",
        progress=extras.progress,
        chunks=len(extras.chunks),
        artifacts=tuple(extras.artifacts),
        child=extras.child,
        undoes=node.scope.undoes.path if node.scope.undoes else None,
    )


def _is_all_reused(node: Node) -> bool:
    """A block is reused when none of the work inside it was done again."""
    found = False
    for item in node.block.items if node.block else ():
        for inner in item.walk():
            if inner.step.kind == "task" and inner.status != "skipped":
                if not (inner.result and inner.result.reused):
                    return False
                found = True
    return found


def waits(state: RunState, read: Callable[[Stored], Any]) -> list[Wait]:
    held = [
        Wait(node.path, "confirmation" if held.question else "breakpoint", held.question)
        for node, held in state.holds.items()
    ]
    return held + [_wait(node, read) for node in state.waiting]


def _wait(node: Node, read: Callable[[Stored], Any]) -> Wait:
    wait, extras = node.wait, node.extras or _NO_EXTRAS
    if wait is None:
        return Wait(node.path, "retry", until=moment(node.retry_at))
    until = moment(wait.until)
    if wait.question:
        asked = read(wait.question)
        asked = asked if isinstance(asked, dict) else {"message": asked, "form": None}
        return Wait(
            node.path,
            wait.kind,
            asked["message"],
            (),
            (),
            until,
            to_json(asked["form"]),
            wait.names,
        )
    matched = tuple(signal.name for signal in extras.signals) or tuple(extras.arrived)
    remaining = tuple(filterfalse(set(matched).__contains__, wait.names))
    if wait.kind == "signal" and wait.shape == "list":
        remaining = wait.names * (wait.needed - len(matched))
    return Wait(node.path, wait.kind, None, matched, remaining, until)
