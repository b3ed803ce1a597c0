"""A run in memory. Only `fold.apply` changes it."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from falaj.contract.results import Cost, Progress, RunStatus, StepError, StepStatus, Usage
from falaj.definition.graph import Body, Graph, Step
from falaj.machine.entries import (
    Completed,
    Configured,
    Decided,
    Entry,
    Given,
    Held,
    Opened,
    Options,
    Signalled,
    Trace,
    Triggered,
    Waiting,
)
from falaj.machine.sources import NULL, Source
from falaj.values.stored import Guard, Stored

NO_OPTIONS = Options()


@dataclass(slots=True, eq=False, repr=False)
class Extras:
    """What few nodes have. It outlives their attempts."""

    signals: list[Signalled] = field(default_factory=list)
    slept_since: float | None = None
    """A sleep that was cancelled and is retried goes on from here."""
    decision: Decided | None = None
    child: str | None = None
    arrived: dict[str, bool] = field(default_factory=dict)
    """Whether each run that has ended completed."""
    checkpoint: Stored | None = None
    chunks: list[Stored] = field(default_factory=list)
    artifacts: dict[str, Stored] = field(default_factory=dict)
    progress: Progress | None = None
    cost: Cost = field(default_factory=Cost)
    is_undone: bool = False
    """Its compensation has begun."""
    undoing_failed: bool = False


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """One step in one scope."""

    step: Step
    scope: Scope
    path: str
    unmet: int
    """Its edges that have not settled."""
    status: StepStatus = "pending"
    attempts: int = 0
    failures: int = 0
    """Attempts that count against its `retry`. `falaj retry` starts this again."""
    crashes: int = 0
    output: Source = NULL
    route: str | None = None
    saved: tuple[str, ...] = ()
    error: StepError | None = None
    unknown: bool = False
    handled: bool = False
    """Its failure does not fail its scope."""
    handlers_left: int = 0
    reason: str | None = None
    started_at: float | None = None
    attempt_started_at: float = 0
    ended_at: float | None = None
    retry_at: float | None = None
    block: Block | None = None
    result: Completed | None = None
    because: str | None = None
    configured: Configured | None = None
    """The environment when it ended."""
    passed: bool = False
    """Someone resumed the run from its breakpoint."""
    wait: Waiting | None = None
    depth: int = 0
    """How many steps ran on the longest way to it. Counted only for `prune_state_after`."""
    extras: Extras | None = None

    @property
    def more(self) -> Extras:
        if self.extras is None:
            self.extras = Extras()
        return self.extras

    def lineage(self) -> list[Node]:
        """The blocks around it, outermost first, and then itself."""
        found = [self]
        while owner := found[-1].scope.owner:
            found.append(owner)
        return found[::-1]

    def is_among(self, names: Collection[str]) -> bool:
        """Whether it is named, for its own item or for all."""
        return bool(names) and (self.path in names or self.step.name in names)

    @property
    def is_executing(self) -> bool:
        """Whether an attempt is under way, as opposed to a block waiting for its items."""
        return self.status == "running" and self.block is None


@dataclass(slots=True, eq=False, repr=False)
class Block:
    """A block's items."""

    opened: Opened
    count: int
    items: list[Scope] = field(default_factory=list)
    """Those begun so far."""
    under_way: dict[int, Scope] = field(default_factory=dict)
    again: deque[Scope] = field(default_factory=deque)
    """Unfinished items that a retry will enter again."""
    failure: StepError | None = None
    winners: dict[int, None] = field(default_factory=dict)
    """With `needed`: the first items to succeed."""
    losers: int = 0
    is_over: bool = False
    """Enough items have succeeded, or the loop's condition has been met."""

    @property
    def is_loop(self) -> bool:
        return self.opened.most_rounds is not None

    @property
    def outlives_items(self) -> bool:
        """Whether it may complete although an item fails."""
        return self.opened.collect_errors or self.opened.needed is not None

    def counts(self, item: Scope) -> bool:
        """Whether what an item saved is part of the state."""
        if self.opened.needed is not None:
            return item.index in self.winners
        return not (item.failure and self.opened.collect_errors)


@dataclass(slots=True, eq=False, repr=False)
class Scope:
    """One pass through a body: the pipeline's own steps, or a block's for one item."""

    body: Body
    path: str
    data: Source
    owner: Node | None = None
    index: int = 0
    nodes: list[Node] = field(default_factory=list)
    """By their steps' positions."""
    unsettled: int = 0
    active: int = 0
    """Nodes that are running or waiting."""
    savers: int = 0
    """A bit for each position at or under which something was saved."""
    is_open: bool = True
    halted: bool = False
    """Nothing new starts in it."""
    failure: StepError | None = None
    output: Source | None = None
    beside: Scope | None = None
    """The run's root, if this holds one step that runs while the run is ending."""
    undoes: Node | None = None
    depth: int = 0

    @property
    def is_aside(self) -> bool:
        return self.beside is not None

    @property
    def end_depth(self) -> int:
        return max(self.depth, *(node.depth for node in self.nodes))

    def walk(self) -> Iterator[Node]:
        for node in self.nodes:
            yield node
            for item in node.block.items if node.block else ():
                yield from item.walk()


class RunState:
    root: Scope

    def __init__(self, id: str, graph: Graph) -> None:
        self.id = id
        self.graph = graph
        self.nodes: dict[str, Node] = {}
        self.scopes: dict[str, Scope] = {}
        """Those with an `output` template, by path."""
        self.writers: dict[str, Node] = {}
        """The last to save each key that has no reducer."""
        self.conflict: StepError | None = None
        self.options = NO_OPTIONS
        self.triggered: Triggered | None = None
        self.schemas: dict[str, bytes] = {}
        self.blobs: set[str] = set()
        """The keys that its entries refer to."""
        self.guards: set[Guard | None] = set()
        """Those of its values."""
        self.configured: Configured | None = None
        self.given: dict[str, Given] = {}
        self.repeat: set[str] = set()
        """Steps that may be done again in spite of `effect: once`."""
        self.is_imported = False
        self.clock_started_at = 0.0
        """What its deadline counts from."""
        self.waiting: dict[Node, None] = {}
        self.signals: list[Signalled] = []
        self.unused_signals: dict[str, dict[int, None]] = {}
        self.children: dict[str, tuple[Cost, Usage] | None] = {}
        """What each had used when this run last heard from it."""
        self.transitions = self.items = 0
        self.cost = self.own_cost = Cost()
        self.outcome: RunStatus | None = None
        """How it will end, once it has halted."""
        self.has_started = self.has_recalled = False
        self.has_deliveries = self.has_awaited_runs = False
        self.to_undo: list[Node] = []
        self.spared: set[Node] = set()
        self.asides: list[Scope] = []
        self.holds: dict[Node, Held] = {}
        self.is_stepping = False
        self.paused = False
        self.ended: RunStatus | None = None
        self.ended_at: float | None = None
        self.agenda: deque[Node | Scope] = deque()
        """What has changed and may need a decision."""
        self.held: list[Node | Scope] = []
        """What would have started but for a pause."""
        self.unsaved: list[Entry] = []
        """Entries applied here that the journal does not have yet."""

    def walk(self) -> Iterator[Node]:
        for scope in (self.root, *self.asides):
            yield from scope.walk()

    @property
    def uses_environment(self) -> bool:
        return bool(
            self.configured
            or "secret" in self.guards
            or self.graph.names_used & {"vars", "secrets"}
        )

    @property
    def deadline(self) -> float | None:
        if self.graph.deadline is None or self.outcome:
            return None
        return self.clock_started_at + self.graph.deadline

    @property
    def delivered(self) -> list[str]:
        return [digest for trace in self._remembered() for digest in trace.delivered]

    @property
    def cursors(self) -> list[tuple[str, str]]:
        return [cursor for trace in self._remembered() for cursor in trace.cursors]

    def _remembered(self) -> list[Trace]:
        """What a completed run leaves in its readers' memory. A dry run leaves nothing."""
        if self.ended != "completed" or self.options.dry_run or not self.has_deliveries:
            return []
        traces = (n.result.trace for n in self.nodes.values() if n.result and _counts(n))
        return [trace for trace in traces if trace]

    @property
    def usage(self) -> Usage:
        heard = [used[1] for used in self.children.values() if used]
        return Usage(
            self.transitions + sum(usage.transitions for usage in heard),
            self.items + sum(usage.items for usage in heard),
            len(self.children) + sum(usage.runs for usage in heard),
        )


def _counts(node: Node) -> bool:
    """Not if it lies in an item that failed or was stopped, which has not dealt with its data."""
    return all(outer.scope.output is not None for outer in node.lineage())
