"""Making a run: its version, inputs and key."""

import os
from collections.abc import Callable, Mapping, Sequence
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import replace

from falaj.contract.errors import InputError
from falaj.definition.graph import Graph
from falaj.definition.inputs import check_given, with_defaults
from falaj.definition.templates import TemplateError
from falaj.definition.version import Version
from falaj.launch.triggered import Occasion, trigger_by_hand
from falaj.machine.entries import Begun, Described, Entry, Options, Triggered, pack_entries
from falaj.machine.reducers import fault_in_write
from falaj.machine.state import NO_OPTIONS
from falaj.storage.rows import DeliveryRow, NewRun, RunRow
from falaj.values.decode import Reader
from falaj.values.encode import Encoded, encode
from falaj.values.json_form import to_json
from falaj.values.stored import Blobs, UnstorableError

ID_LENGTH = 20


class Home(msgspec.Struct, frozen=True):
    """Where a run belongs."""

    workspace: str
    environment: str

    @property
    def place(self) -> tuple[str, str]:
        return self.workspace, self.environment

    def holds(self, row: RunRow) -> bool:
        return row.workspace == self.workspace and row.environment == self.environment


class Draft(msgspec.Struct):
    """A run that is not stored yet. Entries may still be added to its beginning."""

    row: RunRow
    version: Version
    entries: list[Entry]
    parent_claim: int | None = None
    delivery: DeliveryRow | None = None

    def packed(self, more: Sequence[Entry] = ()) -> NewRun:
        entries = pack_entries([*self.entries, *more])
        return NewRun(
            self.row, self.version.stored, entries, None, self.parent_claim, self.delivery
        )


def new_id() -> str:
    return os.urandom(ID_LENGTH // 2).hex()


def new_row(id: str, version: Version, home: Home, now: float) -> RunRow:
    graph = version.graph
    return RunRow(
        id=id,
        workspace=home.workspace,
        environment=home.environment,
        pipeline=graph.name,
        label=graph.label,
        hash=version.hash,
        version=version.key,
        key=None,
        queue=graph.queue,
        priority=graph.priority,
        pinned_to=None,
        rerun_of=None,
        retention=graph.retention,
        created_at=now,
        status="queued",
        worker=None,
    )


def draft_run(
    version: Version,
    given: Mapping[str, Any],
    options: Options,
    home: Home,
    blobs: Blobs,
    now: float,
    id: str | None = None,
    protect: Callable[[Encoded], Encoded] | None = None,
    occasion: Occasion | None = None,
) -> Draft:
    """Check and store the inputs, and what a trigger was told."""
    graph, id = version.graph, id or new_id()
    inputs = with_defaults(graph, given)
    if options.trigger is None and (manual := trigger_by_hand(graph, home.environment, None)):
        options = replace(options, trigger=manual.name)
    encoded = _encoded("An input", inputs, blobs, id)
    schema = encoded.schema
    if graph.inputs is not None:
        stored = Reader(blobs, {schema.hash: schema.json}).read(encoded.stored)
        check_given(graph.inputs, stored, version.origin.is_untrusted)
    for name in graph.reducers.keys() & inputs.keys():
        if inputs[name] is not None and (
            fault := fault_in_write(graph.reducers[name], inputs[name])
        ):
            raise InputError(f"The input {name!r} is the first value of that state key: {fault}")
    row = new_row(id, version, home, now)
    if graph.concurrency or (graph.takes_turns and not options.dry_run):
        _put_behind_gate(row, graph, inputs, options)
    if protect:
        encoded = protect(encoded)
        schema = encoded.schema
    if len(inputs) > len(given):
        options = replace(options, defaulted=tuple(inputs.keys() - given.keys()))
    begun = Begun(now, encoded.stored, None if options == NO_OPTIONS else options)
    entries: list[Entry] = [Described(now, schema.hash, schema.json)]
    if occasion:
        event = _encoded("The event", occasion.event, blobs, id)
        event = protect(event) if protect else event
        if event.schema.hash != schema.hash:
            entries.append(Described(now, event.schema.hash, event.schema.json))
        entries.append(Triggered(now, event.stored, occasion.headers, occasion.scheduled_at))
    return Draft(row, version, [*entries, begun])


def make_rerun(new: Draft, old: RunRow) -> None:
    new.row.rerun_of = old.number
    if new.version.graph.takes_turns and old.gate and not (old.gated or old.ended_at):
        new.row.gated = False  # It shares the turn of the run that it is to replace.


def _encoded(subject: str, value: Any, blobs: Blobs, id: str) -> Encoded:
    try:
        return encode(value, blobs, id)
    except UnstorableError as error:
        raise InputError(f"{subject} cannot be kept. {error}") from None


def _put_behind_gate(row: RunRow, graph: Graph, inputs: dict[str, Any], options: Options) -> None:
    try:
        key = graph.concurrency_key(lambda _: inputs) if graph.concurrency_key else None
    except TemplateError as error:
        raise InputError(f"The concurrency key cannot be made. {error}") from None
    place = [row.workspace, row.environment, graph.name, str(to_json(key))]
    gate = blake2b(ascii(place).encode(), digest_size=12).hexdigest()
    ancestry = options.ancestry
    if ancestry and any(held.startswith(gate) for held in ancestry.gates):
        # A run above holds a place and waits for this one, which so shares it with its siblings.
        gate = f"{gate} {ancestry.parent}"
    row.gate, row.gate_limit, row.gated = gate, graph.concurrency or 1, True
    row.wake_at = graph.deadline and row.created_at + graph.deadline
