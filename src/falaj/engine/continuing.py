"""Carrying on a run that is paused, has crashed or has failed."""

from collections.abc import Collection, Mapping
from typing import Any

from falaj.contract.errors import RefusedError
from falaj.contract.results import ENDED
from falaj.engine.backend import Backend
from falaj.engine.replacing import by_path, given_entries, require_replaceable
from falaj.engine.resting import family
from falaj.engine.starting import step_names
from falaj.machine.ending import has_compensated
from falaj.machine.entries import Entry, Resumed, Retried, pack_entries
from falaj.machine.state import Node
from falaj.storage.rows import RunRow
from falaj.worker import orders
from falaj.worker.kin import Kin
from falaj.worker.lease import this_process
from falaj.worker.loading import Loaded
from falaj.worker.overtaking import Overtaking, readers


async def resume(
    backend: Backend,
    row: RunRow,
    one_step: bool,
    repeat: Collection[str],
    outputs: Mapping[str, Any] | None,
) -> None:
    if row.status != "paused" and row.ended_at is None and (repeat or outputs):
        row = await _child_that_asks(backend, row) or row
    if row.status != "paused":
        if one_step or repeat or outputs:
            advice = {"failed": "`falaj retry` or `falaj rerun`", "completed": "`falaj rerun`"}.get(
                row.status
            )
            raise RefusedError(
                f"Run {row.id} is {row.status}, not paused, so it takes no steps or outputs."
                + (f" Use {advice}." if advice else "")
            )
        if row.status not in ENDED:
            _require_its_functions(row)
            if row.worker:  # It may have been asked to pause, and still be finishing steps.
                order = Resumed(backend.clock.now(), only_pause=True)
                await backend.inbox.deliver([row.number], pack_entries([order]), is_urgent=True)
            backend.invite(row)
        return
    loaded = await backend.loader.load(row)
    _require_it_can_go_on_here(loaded)
    names, given = step_names(loaded.version, repeat), by_path(loaded.state.graph, outputs)
    questions = [
        held.question
        for node, held in loaded.state.holds.items()
        if held.question and not _is_answered(node, names, given)
    ]
    if questions:
        raise RefusedError("\n".join(questions))
    await _refuse_if_overtaken(backend, loaded, names)
    entries = await _replacements(backend, loaded, names, given)
    was_first = await _queue_again(
        backend, row, [*entries, Resumed(backend.clock.now(), one_step, names)]
    )
    if not was_first and (one_step or given):
        raise RefusedError(f"Someone else has just resumed run {row.id}.")


async def _child_that_asks(backend: Backend, row: RunRow) -> RunRow | None:
    """A parent shows its child's question, so an answer given to it goes to the child."""
    asking = [
        member.row
        async for member in family(backend, row)
        if member.row.status == "paused" and any(h.question for h in member.state.holds.values())
    ]
    if len(asking) > 1:
        ids = ", ".join(child.id for child in asking[:10])
        raise RefusedError(f"Several children of run {row.id} ask. Resume each by its id: {ids}.")
    return asking[0] if asking else None


async def retry(
    backend: Backend, loaded: Loaded, repeat: Collection[str], outputs: Mapping[str, Any] | None
) -> None:
    row, state = loaded.row, loaded.state
    if row.status != "failed":
        advice = "" if row.ended_at else f" Carry it on with `falaj resume {row.id}`."
        raise RefusedError(
            f"Only a failed run can be retried, and {row.id} is {row.status}.{advice}"
        )
    if has_compensated(state):
        raise RefusedError(
            f"Run {row.id} has undone its steps, so it cannot go on. Use `falaj rerun {row.id}`."
        )
    kin = Kin(row, backend.loader)
    if state.to_undo and (undone := await kin.undoer_of(state.to_undo, row.id)):
        raise RefusedError(
            f"Run {undone[1]} has undone {undone[0].path!r}, which it shared with this run. "
            f"Use `falaj rerun {row.id}`."
        )
    if state.conflict:
        raise RefusedError(f"A retry would fail the same way. {state.conflict.message}")
    _require_it_can_go_on_here(loaded)
    names, given = step_names(loaded.version, repeat), by_path(state.graph, outputs)
    await _refuse_if_overtaken(backend, loaded, names)
    for name in set(names) - {node.step.name for node in readers(state)}:
        named = (node for node in state.nodes.values() if node.is_among((name,)))
        if not any(node.status in ("failed", "cancelled") and not node.handled for node in named):
            status = state.nodes[name].status if name in state.nodes else "not a failed step"
            raise RefusedError(
                f"Step {name!r} is {status}, and the run did not stop for it. "
                f"To run it again, use `falaj rerun {row.id} --from '{name}'`."
            )
    doubts = [n for n in state.nodes.values() if n.unknown and not _is_answered(n, names, given)]
    if doubts:
        raise RefusedError(
            "\n".join(f"Step {n.path!r}: {n.error.message}" for n in doubts if n.error)
        )
    entries = await _replacements(backend, loaded, names, given)
    now = backend.clock.now()
    if not await _queue_again(backend, row, [Retried(now), *entries, Resumed(now, False, names)]):
        raise RefusedError(f"Run {row.id} has just been retried by someone else, or pruned.")


async def _refuse_if_overtaken(backend: Backend, loaded: Loaded, repeat: Collection[str]) -> None:
    command = "retry" if loaded.row.status == "failed" else "resume"
    if error := await Overtaking(loaded, backend.store, backend.loader).error(command, repeat):
        raise RefusedError(error.message)


def _is_answered(node: Node, repeat: Collection[str], given: Collection[str]) -> bool:
    return any(outer.is_among(repeat) or outer.path in given for outer in node.lineage())


async def _replacements(
    backend: Backend, loaded: Loaded, repeat: Collection[str], given: Mapping[str, Any]
) -> list[Entry]:
    for path in given:
        if path in repeat:
            raise RefusedError(f"Step {path!r} can be repeated or given an output, but not both.")
        require_replaceable(loaded.state, path)
    return await given_entries(backend, loaded.row, loaded.state.graph, given, loaded)


async def _queue_again(backend: Backend, row: RunRow, entries: list[Entry]) -> bool:
    was_first = await orders.queue_again(backend, row, entries)
    backend.invite(row)
    return was_first


def _require_it_can_go_on_here(loaded: Loaded) -> None:
    _require_its_functions(loaded.row)
    if loaded.state.is_imported and loaded.row.rerun_of is None:
        raise RefusedError(
            f"Run {loaded.row.id} was imported, and is only a record. Use `falaj rerun`."
        )


def _require_its_functions(row: RunRow) -> None:
    if row.pinned_to not in (None, this_process()):
        raise RefusedError(
            f"Run {row.id} calls a closure, a lambda or a notebook's function, which only the "
            "process that started it has. Define them again and pass the pipeline to `rerun`; or "
            "put them at the top of a module, for runs that any process can continue."
        )
