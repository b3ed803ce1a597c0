"""A step as users are shown it."""

from datetime import UTC, datetime

from falaj.contract.results import StepSummary
from falaj.machine.state import Node


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def summarise(node: Node) -> StepSummary:
    return StepSummary(
        status=node.status,
        uses=node.step.uses,
        attempts=node.attempts,
        started_at=moment(node.started_at),
        ended_at=moment(node.ended_at),
        route=node.route,
        reason=node.reason,
        error=node.error,
        retry_at=moment(node.retry_at),
        outcome_unknown=node.unknown,
    )
