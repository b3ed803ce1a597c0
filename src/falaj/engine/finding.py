"""From what a person typed to the run or step that they mean."""

import re

from falaj.contract.errors import NotFoundError, suggest
from falaj.launch.new_run import ID_LENGTH, Home
from falaj.machine.state import Node, RunState
from falaj.storage.rows import RunRow
from falaj.storage.store import Store


def no_such_run(reference: str, home: Home) -> NotFoundError:
    where = f"the environment {home.environment!r} of the workspace {home.workspace!r}"
    if reference == "last":
        return NotFoundError(f"There are no runs yet in {where}. Start one with `falaj run FILE`.")
    return NotFoundError(f"There is no run {reference!r} in {where}. `falaj runs` lists them.")


async def find_run(store: Store, home: Home, reference: str) -> RunRow:
    """A whole id comes first, then `last`, then a key, then a prefix of an id."""
    place = home.place
    by_prefix = []
    if re.fullmatch(r"[0-9a-f]+", reference):
        candidates = await store.runs_by_prefix(reference)
        by_prefix = [row for row in candidates if home.holds(row)]
    if by_prefix and len(reference) == ID_LENGTH:
        return by_prefix[0]
    if reference == "last":
        found = await store.last_run(*place)
    else:
        found = (
            reference.isprintable() and await store.runs_by_key(*place, reference)
        ) or by_prefix
    if not found:
        raise no_such_run(reference, home)
    if len(found) > 1:
        options = ", ".join(f"{row.id} ({row.pipeline})" for row in found[:5])
        raise NotFoundError(f"{reference!r} fits more than one run: {options}. Give the whole id.")
    return found[0]


def find_step(state: RunState, path: str) -> Node:
    if path not in state.nodes:
        nested = (known for known in state.nodes if known.endswith(f".{path}"))
        close = next(nested, None)
        advice = f"Did you mean {close!r}?" if close else suggest(path, state.nodes)
        raise NotFoundError(f"Run {state.id} has no step {path!r}. {advice}")
    return state.nodes[path]
