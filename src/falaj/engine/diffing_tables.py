"""How two stored tables differ. Rows stream past, and only their hashes are held."""

from typing import Any

import polars as pl

from falaj.contract.diffs import TableChange
from falaj.values.fingerprint import Fingerprints
from falaj.values.table import Table

EXAMPLES = 3
GROUPED_AT_ONCE = 1_000_000

_HASH = pl.struct(pl.struct(pl.all()).hash(seed).alias(str(seed)) for seed in (1, 2)).alias("hash")


def table_change(before: Table, after: Table) -> TableChange | None:
    """Its examples are whole rows of the shared columns. Raises `OSError` if one is unreadable."""
    try:
        return _change(before, after)
    except pl.exceptions.PolarsError as error:
        raise OSError(str(error)) from None


def _change(before: Table, after: Table) -> TableChange | None:
    old, new = before.lazy().collect_schema(), after.lazy().collect_schema()
    kept = [name for name in new if name in old]
    shared = [name for name in kept if old[name] == new[name]]
    rows = _row_changes(_only(before, old, shared), _only(after, new, shared)) if shared else {}
    if list(old.items()) == list(new.items()) and not any(rows.values()):
        return None
    return TableChange(
        rows=(before.rows, after.rows),
        added_columns={name: str(new[name]) for name in new if name not in old},
        removed_columns={name: str(old[name]) for name in old if name not in new},
        retyped_columns={n: (str(old[n]), str(new[n])) for n in kept if old[n] != new[n]},
        columns_reordered=kept != [name for name in old if name in new],
        **rows,
    )


def _only(table: Table, schema: pl.Schema, names: list[str]) -> pl.LazyFrame:
    """By position, since Polars reads some names as patterns."""
    positions = {name: at for at, name in enumerate(schema)}
    return table.lazy().select(pl.nth([positions[name] for name in names]))


def _row_changes(old: pl.LazyFrame, new: pl.LazyFrame) -> dict[str, Any]:
    prints = Fingerprints()
    if prints.of(old) == prints.of(new):
        return {"added_rows": 0, "removed_rows": 0}
    unmatched, count = _unmatched(old, new), pl.col("count")
    added, removed = unmatched.filter(count > 0), unmatched.filter(count < 0)
    return {
        "added_rows": added["count"].sum(),
        "removed_rows": -removed["count"].sum(),
        "added_examples": _examples(new, added),
        "removed_examples": _examples(old, removed),
        "rows_reordered": unmatched.is_empty(),
    }


def _unmatched(old: pl.LazyFrame, new: pl.LazyFrame) -> pl.DataFrame:
    """Each hash that one has more often than the other, and by how many the new one leads."""
    signed = [
        frame.select(_HASH).with_columns(count=pl.lit(sign, pl.Int8))
        for frame, sign in ((old, -1), (new, 1))
    ]
    hashes, count = pl.concat(signed).collect(engine="streaming"), pl.col("count")
    # Grouping takes several times the room of the hashes, so it is done a share at a time.
    shares = hashes.height // GROUPED_AT_ONCE + 1
    share = pl.col("hash").struct[0] % shares
    return pl.concat(
        hashes.filter(share == at).group_by("hash").agg(count.sum()).filter(count != 0)
        for at in range(shares)
    )


def _examples(frame: pl.LazyFrame, hashes: pl.DataFrame) -> tuple[dict[str, Any], ...]:
    if hashes.is_empty():
        return ()
    rows = frame.select(_HASH, row=pl.struct(pl.all()))
    found = rows.join(hashes.lazy(), on="hash", how="semi", maintain_order="left").head(EXAMPLES)
    first = found.unique("hash", maintain_order=True)
    return tuple(first.collect(engine="streaming")["row"])
