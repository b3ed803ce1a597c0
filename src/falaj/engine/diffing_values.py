"""The paths at which two values differ."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, takewhile
from typing import Any

from msgspec.structs import replace

from falaj.contract.diffs import Change, TableChange, ValueDiff
from falaj.values.file import File
from falaj.values.fingerprint import Fingerprints
from falaj.values.json_form import is_model, to_json
from falaj.values.stored import HIDDEN
from falaj.values.table import Table

MAX_CHANGES = 20
MAX_TEXT = 200
MAX_PARTS = 10
LEAD = 20
"""How much is shown ahead of the first difference in a long text."""

_EXACT = frozenset({type(None), bool, int, str, bytes})


class ValueComparer:
    """Remembers each pair of tables, which routers and blocks pass on unchanged."""

    def __init__(self) -> None:
        self._prints = Fingerprints()
        self._tables: dict[tuple[str, str], TableChange | None] = {}

    def differ(self, before: Any, after: Any, has_hidden: bool) -> bool:
        return any(self._changes("", before, after, has_hidden))

    def compare(self, before: Any, after: Any, has_hidden: bool) -> ValueDiff:
        """With `has_hidden`, what stands in a private value's place differs from nothing."""
        found = tuple(islice(self._changes("", before, after, has_hidden), MAX_CHANGES + 1))
        return ValueDiff(found[:MAX_CHANGES], len(found) > MAX_CHANGES)

    def _changes(self, path: str, old: Any, new: Any, has_hidden: bool) -> Iterator[Change]:
        if type(old) is type(new) and type(old) in _EXACT and old == new:
            return
        if has_hidden and any(type(v) is str and v in HIDDEN.values() for v in (old, new)):
            return
        types = (_type_name(old), _type_name(new))
        if types[0] != types[1]:
            yield Change(path, "changed", _brief(old), _brief(new), types)
        elif isinstance(old, Table):
            if table := self._table(old, new):
                yield Change(path, "changed", table=table)
        elif isinstance(old, Mapping) or is_model(old):
            yield from self._in_mapping(path, dict(old), dict(new), has_hidden)
        elif isinstance(old, list | tuple):
            yield from self._in_list(path, old, new, has_hidden)
        elif type(old) is str:
            yield Change(path, "changed", *_from_first_difference(old, new))
        elif self._prints.of(old) != self._prints.of(new):
            yield Change(path, "changed", _brief(old), _brief(new))

    def _in_mapping(
        self, path: str, old: dict[Any, Any], new: dict[Any, Any], has_hidden: bool
    ) -> Iterator[Change]:
        for key in {**old, **new}:
            if key not in new:
                yield Change(_inside(path, key), "removed", before=_brief(old[key]))
            elif key not in old:
                yield Change(_inside(path, key), "added", after=_brief(new[key]))
            else:
                yield from self._changes(_inside(path, key), old[key], new[key], has_hidden)
        if old.keys() == new.keys() and list(old) != list(new):
            yield Change(path, "reordered", _brief(list(old)), _brief(list(new)))

    def _in_list(
        self, path: str, old: Sequence[Any], new: Sequence[Any], has_hidden: bool
    ) -> Iterator[Change]:
        paired, extra = min(len(old), len(new)), abs(len(old) - len(new))
        # Setting a common ending aside shows an insertion as one change, not as a shift of all.
        for last_old, last_new in zip(reversed(old), reversed(new), strict=False) if extra else ():
            if self.differ(last_old, last_new, has_hidden):
                break
            paired -= 1
        for at in range(paired):
            yield from self._changes(f"{path}[{at}]", old[at], new[at], has_hidden)
        for at in range(paired, paired + extra):
            if len(old) > len(new):
                yield Change(f"{path}[{at}]", "removed", before=_brief(old[at]))
            else:
                yield Change(f"{path}[{at}]", "added", after=_brief(new[at]))

    def _table(self, old: Table, new: Table) -> TableChange | None:
        from falaj.engine.diffing_tables import table_change

        pair = (old.key, new.key)
        if old.key != new.key and pair not in self._tables:
            change = table_change(old, new)
            self._tables[pair] = change and replace(
                change,
                added_examples=_brief_rows(change.added_examples),
                removed_examples=_brief_rows(change.removed_examples),
            )
        return self._tables.get(pair)


def _type_name(value: Any) -> str:
    return "mapping" if isinstance(value, Mapping) else type(value).__name__


def _inside(path: str, key: Any) -> str:
    if isinstance(key, str) and key.isidentifier() and len(key) <= MAX_TEXT:
        return f"{path}.{key}" if path else key
    return f"{path}[{_brief(key)!r}]"


def _from_first_difference(old: str, new: str) -> tuple[str, str]:
    shared = sum(takewhile(bool, map(str.__eq__, old, new)))
    start = max(shared - LEAD, 0) if max(len(old), len(new)) > MAX_TEXT else 0
    mark = "…" if start else ""
    return mark + _brief(old[start:]), mark + _brief(new[start:])


def _brief_rows(rows: tuple[Any, ...]) -> tuple[Any, ...]:
    """Every column is kept, since the difference may be in any."""
    return tuple({name: _brief(cell, 1) for name, cell in row.items()} for row in rows)


def _brief(value: Any, depth: int = 2) -> Any:
    """Its JSON form, in a bounded size."""
    if isinstance(value, Table):
        return _brief(repr(value))
    if isinstance(value, File):
        return {"name": value.name, "size": value.size}
    if is_model(value):
        value = dict(value)
    room = MAX_PARTS if depth else 0
    if isinstance(value, Mapping):
        first = {str(_brief(k, 0)): _brief(v, depth - 1) for k, v in islice(value.items(), room)}
        return first | ({"…": f"{len(value) - room:,} more"} if len(value) > room else {})
    if isinstance(value, list | tuple | set | frozenset):
        items = [_brief(item, depth - 1) for item in islice(value, room)]
        return items + ([f"… {len(value) - room:,} more"] if len(value) > room else [])
    if isinstance(value, int) and value.bit_length() > 4 * MAX_TEXT:
        return f"<an integer of {value.bit_length():,} bits>"
    form = to_json(value)
    return f"{form[:MAX_TEXT]}…" if isinstance(form, str) and len(form) > MAX_TEXT else form
