"""Outputs that a person gives in a step's place."""

import asyncio
import re
from collections.abc import Mapping
from typing import Any

from falaj.contract.errors import InputError, NotFoundError, RefusedError, StorageError
from falaj.definition.graph import Graph
from falaj.definition.paths import resolve, steps_along
from falaj.engine.backend import Backend
from falaj.engine.presenting import source_value
from falaj.machine.entries import Described, Entry, Given
from falaj.machine.rewinding import followers
from falaj.machine.state import RunState
from falaj.storage.rows import RunRow
from falaj.values.json_form import is_model
from falaj.values.masking import MIN_PART, Masker
from falaj.values.numbers import DECIMAL_DIGITS
from falaj.values.stored import UnstorableError
from falaj.values.table import Table, as_lazy, is_frame, is_rows
from falaj.worker.loading import Loaded
from falaj.worker.outputs import Rules, SaveError, SchemaError, keep_output
from falaj.worker.privacy import Privacy
from falaj.worker.reuse import may_have_happened


def by_path(graph: Graph, outputs: Mapping[str, Any] | None) -> dict[str, Any]:
    return {resolve(graph, name, one_item=True): value for name, value in (outputs or {}).items()}


async def given_entries(
    backend: Backend, row: RunRow, graph: Graph, outputs: Mapping[str, Any], before: Loaded
) -> list[Entry]:
    """Check and store the outputs for the run `row`. `before` shows what types they replace."""
    if not outputs:
        return []
    uses_secrets = "secrets" in graph.names_used or (
        before.state.configured and before.state.configured.secrets
    )
    secrets = (
        await backend.environments.secrets(row.workspace, row.environment) if uses_secrets else {}
    )
    masker = Masker([secret.value for secret in secrets.values() if len(secret.value) >= MIN_PART])
    privacy, now = Privacy(backend.blobs, backend.cipher, row.id, None), backend.clock.now()

    def check_then_store() -> list[Entry]:
        kept = []
        for path, value in outputs.items():
            step = steps_along(graph, path)[-1]
            if step.routes or step.kind == "end":
                raise RefusedError(
                    f"Step {path!r} steers the run. Replace its parent's output instead."
                )
            try:
                value = _like_the_old(value, before, path, backend)
                rules = Rules(step.schema, step.save, graph.reducers)
                kept.append((path, step, *keep_output(value, rules, privacy.blobs, row.id)))
            except (SchemaError, SaveError, UnstorableError, ValueError, OSError) as error:
                raise InputError(f"The value for step {path!r} is refused. {error}") from None
        entries: list[Entry] = []
        for path, step, encoded, saved in kept:
            encoded = privacy.protect(
                encoded, "full" if step.record == "full" else "sealed", masker
            )
            entries += [
                Described(now, encoded.schema.hash, encoded.schema.json),
                Given(now, path, encoded.stored, saved),
            ]
        return entries

    try:
        return await asyncio.to_thread(check_then_store)
    finally:
        privacy.blobs.close()


def _like_the_old(value: Any, before: Loaded, path: str, backend: Backend) -> Any:
    """JSON cannot say that rows are a table, or that a mapping is a model. The old output can."""
    node = before.state.nodes.get(path)
    if (
        node is None
        or node.status != "completed"
        or not (isinstance(value, list | dict) or is_frame(value))
    ):
        return value
    try:
        old = source_value(before, backend.blobs, node.output).load(True)
    except StorageError:
        return value
    if isinstance(old, Table) and (is_rows(value) or is_frame(value)):
        return _with_column_types(value, old)
    if is_model(old):
        return _validated(type(old), value)
    if (
        isinstance(old, list)
        and old
        and isinstance(value, list)
        and {type(o) for o in old} == {type(old[0])}
    ):
        return [_validated(type(old[0]), item) for item in value] if is_model(old[0]) else value
    return value


def _validated(model: Any, value: Any) -> Any:
    from pydantic import ValidationError

    try:
        return model.model_validate(value, by_alias=True, by_name=True)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc'])) or 'it'}: {e['msg']}" for e in error.errors())
        raise ValueError(f"It replaces a {model.__name__}, but {'; '.join(faults)}.") from None


def _with_column_types(rows: Any, old: Table) -> Any:
    """Dates and decimals are text in JSON, and go back to what the old table had."""
    import polars as pl

    if not is_frame(rows) and not rows:
        return old.head(0)
    try:
        frame = (rows.lazy() if is_frame(rows) else as_lazy(rows)).collect()
        wanted = old.lazy().collect_schema() if old.location.exists() else {}
        return frame.with_columns(
            _read_as(frame[name], wanted[name]) for name in frame.columns if name in wanted
        )
    except pl.exceptions.PolarsError as error:
        raise ValueError(
            f"Its rows do not fit the table that it replaces: {str(error).splitlines()[0]}"
        ) from None


def _read_as(column: Any, dtype: Any) -> Any:
    import polars as pl

    if column.dtype == pl.String and dtype.is_temporal() and dtype != pl.Duration:
        return column.str.strptime(dtype)
    if dtype.is_decimal() and column.dtype != pl.Null:
        digits = column.cast(pl.String).str.extract(r"\.(\d+)").str.len_chars().max() or 0
        return column.cast(pl.String).cast(pl.Decimal(DECIMAL_DIGITS, max(dtype.scale, digits)))
    is_widening = column.dtype == pl.Null or (column.dtype.is_integer() and dtype.is_numeric())
    return column.cast(dtype) if is_widening else column


def require_replaceable(state: RunState, path: str) -> None:
    """In a run that goes on, what followed from the old output is done again."""
    node = state.nodes.get(path)
    if node is None:
        _require_item_to_come(state, path)
        return
    if node.status == "skipped":
        raise RefusedError(
            f"Step {path!r} was skipped ({node.reason}), so nothing would use its output."
        )
    for follower in (*followers(node), node):
        inside = (
            inner
            for item in (follower.block.items if follower.block else ())
            for inner in item.walk()
        )
        for done in (follower, *inside):
            if done is not node and done.step.effect == "once" and may_have_happened(done):
                raise RefusedError(
                    f"Step {done.path!r} has 'effect: once' and came after {path!r}. "
                    f"Use `falaj rerun {state.id} --set …`, which asks before it repeats anything."
                )


def _require_item_to_come(state: RunState, path: str) -> None:
    for found in re.finditer(r"\[(\d+)\]", path):
        owner = state.nodes.get(path[: found.start()])
        if owner and owner.block and int(found[1]) >= owner.block.opened.count:
            count = owner.block.opened.count
            raise NotFoundError(
                f"There is no step {path!r}: {owner.path!r} has {count} items, numbered from 0."
            )
