"""Noticing that what a run's `only_new` readers gave has since been handled by another run."""

from collections.abc import Collection
from functools import partial

from falaj.contract.results import StepError
from falaj.machine.naming import may_repeat
from falaj.machine.state import Node, RunState
from falaj.storage.database import Database, until_available
from falaj.storage.reader_memory import delivered_among
from falaj.worker.kin import Kin


async def handled_since(node: Node, database: Database, kin: Kin) -> int:
    """How many of the items that it gave. In a child, `kin` is that of the run that holds them."""
    trace = node.result.trace if node.result else None
    if not (trace and trace.delivered):
        return 0
    known = await until_available(partial(delivered_among, database, list(trace.delivered)))
    return await kin.count_foreign(known) if known else 0


async def overtaken(
    state: RunState, database: Database, kin: Kin, repeat: Collection[str] = ()
) -> StepError | None:
    """Why the run must not go on. A rerun of a completed run is meant to have the same items."""
    for node in readers(state):
        is_allowed = may_repeat(state, node) or node.is_among(repeat)
        if is_allowed or not (count := await handled_since(node, database, kin)):
            continue
        message = (
            f"Another run has since handled {count:,} of the items that {node.path!r} gave, so "
            f"this one would handle them twice. Any others are left for the next run. To go on "
            f"even so, add `--repeat '{node.step.name}'` to `falaj resume` or `falaj retry`."
        )
        return StepError(node.path, "AlreadyHandled", message)
    return None


def readers(state: RunState) -> list[Node]:
    if state.options.dry_run or not state.has_deliveries:
        return []
    traced = ((node, node.result and node.result.trace) for node in state.nodes.values())
    return [node for node, trace in traced if trace and trace.delivered]
