"""Making a run: its version, inputs and key."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from falaj.contract.errors import InputError
from falaj.definition.inputs import check_given, with_defaults
from falaj.definition.version import Version
from falaj.machine.entries import Begun, pack_entries
from falaj.machine.reducers import fault_in_write
from falaj.storage.rows import NewRun, RunRow
from falaj.values.decode import Reader
from falaj.values.encode import encode
from falaj.values.stored import Blobs, UnstorableError

ID_LENGTH = 20
MAX_KEY = 500


@dataclass(frozen=True, slots=True)
class Home:
    """Where a run belongs."""

    workspace: str
    environment: str

    def holds(self, row: RunRow) -> bool:
        return row.workspace == self.workspace and row.environment == self.environment


def check_name(what: str, name: object) -> None:
    if not (isinstance(name, str) and 0 < len(name) <= MAX_KEY and name.isprintable()):
        raise InputError(f"A {what} is printable text of 1 to {MAX_KEY} characters, not {name!r}.")


def new_run(
    version: Version,
    given: Mapping[str, Any],
    key: str | None,
    home: Home,
    blobs: Blobs,
    process: str,
    now: float,
) -> tuple[NewRun, Begun]:
    """Check and store the inputs. The run exists once the result is committed."""
    graph, id = version.graph, os.urandom(ID_LENGTH // 2).hex()
    if key is not None:
        check_name("key", key)
    inputs = with_defaults(graph, given)
    try:
        encoded = encode(inputs, blobs, id)
    except UnstorableError as error:
        raise InputError(f"An input cannot be kept. {error}") from None
    schemas = {encoded.schema.hash: encoded.schema.json}
    if graph.inputs is not None:
        check_given(graph.inputs, Reader(blobs, schemas).read(encoded.stored))
    for name in graph.reducers.keys() & inputs.keys():
        if inputs[name] is not None and (
            fault := fault_in_write(graph.reducers[name], inputs[name])
        ):
            raise InputError(f"The input {name!r} is the first value of that state key: {fault}")
    row = RunRow(
        id=id,
        workspace=home.workspace,
        environment=home.environment,
        pipeline=graph.name,
        label=graph.label,
        hash=version.hash,
        version=version.key,
        key=key,
        queue=graph.queue,
        priority=graph.priority,
        pinned_to=process if version.is_local else None,
        created_at=now,
        status="queued",
        worker=None,
    )
    begun = Begun(now, encoded.stored)
    return NewRun(row, version.stored, pack_entries([begun]), schemas), begun
