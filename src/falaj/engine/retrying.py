"""What `retry` may do to a failed run."""

from collections.abc import Collection, Mapping
from typing import Any

from falaj.contract.errors import InputError, RefusedError
from falaj.engine.finding import find_step
from falaj.machine.entries import Completed, Retried
from falaj.machine.state import Node
from falaj.values.stored import Blobs, UnstorableError
from falaj.worker.loading import Loaded
from falaj.worker.outputs import Rules, SaveError, SchemaError, keep_output


def plan_retry(
    loaded: Loaded, repeat: Collection[str], outputs: Mapping[str, Any], blobs: Blobs, now: float
) -> tuple[Retried, dict[str, bytes]]:
    """The entry that reopens the run, and the schemas of the outputs given."""
    row, state = loaded.row, loaded.state
    if row.status != "failed":
        advice = "" if row.ended_at else f" Carry it on with `falaj resume {row.id}`."
        raise RefusedError(
            f"Only a failed run can be retried, and {row.id} is {row.status}.{advice}"
        )
    if state.conflict:
        raise RefusedError(f"A retry would fail the same way. {state.conflict.message}")
    for path in (*repeat, *outputs):
        _require_unfinished(find_step(state, path))
        if path in repeat and path in outputs:
            raise RefusedError(f"Step {path!r} can be repeated or given an output, but not both.")
    doubts = [n for n in state.nodes.values() if n.unknown and n.path not in (*repeat, *outputs)]
    if doubts:
        lines = (f"Step {node.path!r}: {node.error.message}" for node in doubts if node.error)
        raise RefusedError("\n".join(lines))
    given, schemas = [], {}
    for path, value in outputs.items():
        step = state.nodes[path].step
        if step.kind != "task":
            raise RefusedError(f"Step {path!r} is a {step.uses}, whose output follows from others.")
        try:
            encoded, saved = keep_output(
                value, Rules(step.schema, step.save, state.graph.reducers), blobs, row.id
            )
        except (SchemaError, SaveError, UnstorableError) as error:
            raise InputError(f"The value for step {path!r} is refused. {error}") from None
        given.append(Completed(now, path, encoded.stored, saved))
        schemas[encoded.schema.hash] = encoded.schema.json
    return Retried(now, tuple(given)), schemas


def _require_unfinished(node: Node) -> None:
    if node.status not in ("failed", "cancelled"):
        raise RefusedError(
            f"Step {node.path!r} is {node.status}. Only a step that failed or was cancelled can "
            "be repeated or given an output."
        )
    part: Node | None = node
    while part:
        if part.handled or part.status == "completed":
            raise RefusedError(f"The run has already gone on from the failure of {node.path!r}.")
        part = part.scope.owner
