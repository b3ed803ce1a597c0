"""Completing a step that runs no function of its own, under its `schema` and `save`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from falaj.definition.document import Record
from falaj.machine import entries as e
from falaj.machine.fold import derived_output
from falaj.machine.state import Node

if TYPE_CHECKING:
    from falaj.worker.carried import Carried


async def _saved_keys(run: Carried, node: Node, read: Any) -> tuple[str, ...]:
    if node.step.schema is None and not node.step.save:
        return ()
    rules = run.keeping.rules(node.step)

    def judge() -> tuple[str, ...]:
        value = read()
        rules.check(value)
        return rules.saved_keys(value)

    return await run.services.threads.call(judge)


async def finish(run: Carried, node: Node, route: str | None = None) -> e.Completed:
    """For a router, a sleep or a block, whose output follows from others and is not stored."""
    if node.step.schema is not None or node.step.save:
        await run.restorer.restore([derived_output(node)])
    saved = await _saved_keys(run, node, lambda: run.values.get(derived_output(node)))
    return e.Completed(run.now(), node.path, None, saved, route=route)


async def complete_with(
    run: Carried,
    node: Node,
    value: Any,
    how: Record = "full",
    route: str | None = None,
    is_foreign: bool = False,
) -> e.Completed:
    saved = await _saved_keys(run, node, lambda: value)
    stored = await run.keeping.store(value, node.step.record if how == "full" else how, is_foreign)
    return e.Completed(run.now(), node.path, stored, saved, route=route)
