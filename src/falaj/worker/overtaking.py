"""Telling which `only_new` items are still a run's own, and which another run has taken."""

from collections.abc import Collection
from functools import partial

from falaj.contract.results import StepError
from falaj.machine.naming import may_repeat
from falaj.machine.state import Node, RunState
from falaj.storage.database import until_available
from falaj.storage.reader_memory import delivered_among, note_delivered
from falaj.storage.store import Store
from falaj.worker.loading import Loaded, Loader


class Overtaking:
    """It speaks for the run at the top, which holds the items of the children that it waits for."""

    def __init__(self, run: Loaded, store: Store, loader: Loader) -> None:
        self._state, self._store, self._loader = run.state, store, loader
        holder = run.state.options.holder
        self._top = holder.run if holder else run.row.number
        self._repeated: set[str] | None = None

    async def taken(self, digests: Collection[str]) -> dict[str, int | None]:
        """Each with its holder, if any. What its own reruns or originals hold is not taken."""
        known = await until_available(partial(delivered_among, self._store.database, [*digests]))
        if set(known.values()) <= {None, self._top}:
            return known
        kin = (await until_available(partial(self._loader.family, self._top))).keys() - {self._top}
        return {digest: holder for digest, holder in known.items() if holder not in kin}

    async def has_lost(self, node: Node, state: RunState) -> bool:
        """Whether any item that a step gave, in this run or an earlier one, has gone to another."""
        if not (delivered := _delivered_by(node)):
            return False
        # What was read under another top, and is now held by this one, went to another child.
        is_own = state.options.holder == self._state.options.holder
        taken = await self.taken(delivered)
        lost = {digest for digest, holder in taken.items() if not (is_own and holder == self._top)}
        return bool(lost and lost - await self._meant_to_repeat())

    async def _meant_to_repeat(self) -> set[str]:
        """What the runs behind it had completed with when it was made."""
        if self._repeated is None:
            repeated: set[str] = set()
            row = top = await until_available(partial(self._store.run, self._top))
            while top and row and not row.pruned:
                if row.ended_at and (row is top or row.ended_at <= top.created_at):
                    loaded = await until_available(partial(self._loader.load, row))
                    repeated.update(loaded.state.delivered)
                row = await until_available(partial(self._store.run, row.rerun_of or 0))
            self._repeated = repeated
        return self._repeated

    async def error(self, command: str, repeat: Collection[str] = ()) -> StepError | None:
        """Why the run must not go on."""
        state = self._state
        for node in readers(state):
            is_allowed = may_repeat(state, node) or node.is_among(repeat)
            if not is_allowed and await self.has_lost(node, state):
                message = (
                    f"Another run has since taken items that {node.path!r} gave, so this one "
                    "would handle them twice. Any others are left for the next run. To go on "
                    f"even so: `falaj {command} {state.id} --repeat '{node.step.name}'`."
                )
                return StepError(node.path, "AlreadyHandled", message)
        return None

    async def hold_again(self) -> None:
        """While it lay failed, another run may have taken its children's items and failed too."""
        children = (node for node in readers(self._state) if node.more.child)
        if digests := {digest for node in children for digest in _delivered_by(node)}:
            hold = partial(note_delivered, digests=digests, holder=self._top)
            await until_available(partial(self._store.database.write, hold))


def _delivered_by(node: Node) -> tuple[str, ...]:
    return node.result.trace.delivered if node.result and node.result.trace else ()


def readers(state: RunState) -> list[Node]:
    if state.options.dry_run or not state.has_deliveries:
        return []
    return [node for node in state.nodes.values() if _delivered_by(node)]
