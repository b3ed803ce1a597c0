"""A checked document, in the form that the machine and the worker read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from falaj.contract.releases import TriggerKind
from falaj.contract.step_type import Effect, Kind, Placement, Settings, StepType
from falaj.definition.document import Join, Record, Reducer, Retry, TriggerKeys
from falaj.definition.schedules import Schedule
from falaj.definition.templates import Reference, Renderer

ERROR = "error"
"""The outcome that an `id.error` edge names."""


class Edge(msgspec.Struct, eq=False):
    source: Step
    outcome: str | None
    """A route, `ERROR`, or None for a plain edge."""
    group: int = 0
    """Edges of one step with the same group are live together."""

    def __str__(self) -> str:
        return f"{self.source.id}.{self.outcome}" if self.outcome else self.source.id


@dataclass(slots=True, eq=False, repr=False)
class Step:
    id: str
    name: str
    """Its id after those of the blocks around it, such as `each.fetch`."""
    place: tuple[str, ...]
    """Where it stands in the document."""
    uses: str
    type: StepType | None
    kind: Kind
    written_settings: dict[str, Any]
    join: Join
    save: str | None
    schema: Any
    retry: Retry | None
    timeout: float | None
    continues_on_error: bool
    effect: Effect
    runs_in: Placement
    must_be_stoppable: bool
    """It, or a block around it, has a timeout."""
    description: str | None
    record: Record
    breakpoint: bool
    throttle: str | None
    verbatim: frozenset[str] = frozenset()
    """The settings that are not rendered before it starts."""
    deferred: dict[str, Renderer] = field(default_factory=dict)
    deferred_references: frozenset[Reference] = frozenset()
    compensation: Body | None = None
    reads: Renderer | None = None
    references: frozenset[Reference] = frozenset()
    """What its settings and `reads` refer to."""
    condition_references: frozenset[Reference] = frozenset()
    position: int = 0
    """Its place in dependency order, with ties in document order."""
    condition: Renderer | None = None
    settings: Settings | None = None
    """Validated once, when they hold no template."""
    render_settings: Renderer | None = None
    routes: tuple[str, ...] = ()
    may_take_no_route: bool = False
    body: Body | None = None
    edges: list[Edge] = field(default_factory=list)
    children: list[Step] = field(default_factory=list)
    """One for each outgoing edge."""
    error_edges: int = 0
    alternatives: Mapping[int, frozenset[int]] = field(default_factory=dict)
    """For a group of edges, the groups that are never live together with it."""
    started_by: frozenset[str] = frozenset()
    """The triggers whose first step it is. If there are any, other runs skip it."""

    @property
    def is_expanded(self) -> bool:
        return self.type is not None and self.uses != self.type.name


@dataclass(eq=False, repr=False)
class Body:
    """The steps of a pipeline or of one block."""

    steps: list[Step]
    """In dependency order."""
    by_id: dict[str, Step]
    output: Renderer | None = None
    references: frozenset[Reference] = frozenset()
    """What its `output` refers to."""

    def walk(self) -> Iterator[Step]:
        for step in self.steps:
            yield step
            for inner in (step.body, step.compensation):
                yield from inner.walk() if inner else ()

    @cached_property
    def ancestors(self) -> list[int]:
        """For each position, one bit for the position of every ancestor."""
        found: list[int] = []
        for step in self.steps:
            bits = 0
            for edge in step.edges:
                bits |= found[edge.source.position] | 1 << edge.source.position
            found.append(bits)
        return found

    @cached_property
    def final_steps(self) -> list[Step]:
        """Those that nothing but an error handler follows."""
        return [step for step in self.steps if len(step.children) == step.error_edges]

    def is_ancestor(self, earlier: Step, later: Step) -> bool:
        return bool(self.ancestors[later.position] >> earlier.position & 1)


class Trigger(msgspec.Struct, frozen=True, eq=False):
    name: str
    kind: TriggerKind
    keys: TriggerKeys
    schedule: Schedule | None
    condition: Renderer
    inputs: Renderer | None
    key: Renderer
    sees_variables: bool

    def exists_in(self, environment: str) -> bool:
        return self.keys.environments is None or environment in self.keys.environments


class Graph(msgspec.Struct, frozen=True, eq=False):
    name: str
    description: str | None
    label: str | None
    inputs: dict[str, Any] | None
    """Each input's JSON Schema, or None when any are accepted."""
    reducers: dict[str, Reducer]
    logs: frozenset[str]
    """The state keys that expanded steps keep for themselves."""
    queue: str
    priority: int
    retention: float | None
    body: Body
    names_used: frozenset[str]
    """Every name that one of its templates starts from, such as `secrets`."""
    has_private_steps: bool
    has_once_steps: bool
    reads_only_new: bool
    starts_runs: bool
    concurrency: int | None
    concurrency_key: Renderer | None
    deadline: float | None
    limits: dict[str, Any]
    """Those that are set, by their keys in the document."""
    compensate_on_failure: bool
    endings: dict[str, Body]
    """`on_cancel` and `on_failure`, where given."""
    prune_state_after: int | None
    triggers: dict[str, Trigger]
    announces: bool
    """It has a step that makes an event: an `emit` or an approval."""

    @property
    def takes_turns(self) -> bool:
        """Two of its runs at once would be given the same new items."""
        return self.reads_only_new and not self.concurrency

    def every_step(self) -> Iterator[Step]:
        """With nested steps, compensations and endings."""
        for body in (self.body, *self.endings.values()):
            yield from body.walk()
