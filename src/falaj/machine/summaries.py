"""A step as users are shown it."""

from datetime import UTC, datetime

from falaj.contract.results import StepSummary, Wait
from falaj.machine.state import Node, RunState


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def summarise(node: Node) -> StepSummary:
    reused, instead = (node.result.reused, node.result.instead) if node.result else (None, None)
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


def waits(state: RunState) -> list[Wait]:
    return [
        Wait(node.path, "confirmation" if held.question else "breakpoint", held.question)
        for node, held in state.holds.items()
        if not state.ended
    ]
