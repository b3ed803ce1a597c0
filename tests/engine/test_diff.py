import json
from decimal import Decimal

import polars as pl
import pytest

from falaj.engine.diffing import MAX_PER_NAME
from falaj.engine.diffing_values import MAX_CHANGES
from tests.support.steps import call, fail, for_each, router, value


@pytest.fixture
def changes(engine, run_steps):
    """What differs between two values, as the inputs of two runs."""

    def compare(before, after):
        runs = [run_steps({"one": value(1)}, {"x": given}) for given in (before, after)]
        found = engine.diff(*runs).inputs
        return list(found.changes) if found else []

    return compare


def test_equal_runs_have_no_differences(engine, run_steps):
    given = {"nan": float("nan"), "table": pl.DataFrame({"a": [1.0, None, float("nan")]})}
    diff = engine.diff(*(run_steps({"all": value("{{ inputs }}")}, given) for _ in range(2)))

    assert (diff.inputs, diff.output, diff.steps, diff.same_steps) == (None, None, [], 1)


def test_steps_settings_routes_and_errors(engine, run_steps):
    shared = {
        "n": value("{{ inputs.n }}"),
        "same": value(1),
        "pick": router({"big": "{{ data > 1 }}"}, "small", needs="n"),
        "late": call(fail, needs="pick.big", on_error="continue"),
    }
    before = run_steps({**shared, "old": value(1)}, {"n": 1})
    diff = engine.diff(before, run_steps({**shared, "new": value(1)}, {"n": 2}))

    steps = {step.step: step for step in diff.steps}
    assert {path: step.kind for path, step in steps.items()} == {
        **dict.fromkeys(("n", "pick", "late"), "changed"),
        "new": "added",
        "old": "removed",
    }
    assert [(c.path, c.before, c.after) for c in steps["n"].settings.changes] == [("value", 1, 2)]
    assert steps["pick"].route == ("small", "big")
    assert steps["late"].status == ("skipped", "failed")
    assert steps["late"].error == (None, "ValueError: no luck")
    assert diff.document_changed


def test_code_and_files_that_changed(engine, run_steps, tmp_path):
    runs = []
    for body in ("1", "2 - 1"):
        (tmp_path / "sums.py").write_text(f"def one():\n    return {body}\n")
        (tmp_path / "notes.txt").write_text(body)
        runs.append(run_steps({"one": call("sums:one", reads="notes.txt")}))

    [step] = engine.diff(*runs).steps

    assert (step.code_changed, step.files_changed, step.output) == (True, ("notes.txt",), None)


def test_paths_types_and_insertions(changes):
    found = changes(
        {"lines": [{"price": Decimal("1.0")}], "ids": [1, 2, 3], "gone": 1, "n": 1},
        {"lines": [{"price": Decimal("1.00")}], "ids": [0, 1, 2, 3], "n": True},
    )

    assert [(c.path, c.kind, c.before, c.after, c.types) for c in found] == [
        ("x.lines[0].price", "changed", "1.0", "1.00", None),
        ("x.ids[0]", "added", None, 0, None),
        ("x.gone", "removed", 1, None, None),
        ("x.n", "changed", 1, True, ("int", "bool")),
    ]


def test_long_text_is_shown_where_it_differs(changes):
    [change] = changes("a" * 5000 + "old" + "z" * 5000, "a" * 5000 + "new" + "z" * 5000)

    assert "old" in change.before and "new" in change.after and len(change.after) < 300


def test_table_columns_and_repeated_rows(changes):
    [change] = changes(
        pl.DataFrame({"hash": [1, 1, 2, None], "^a$": list("xxyz"), "gone": 0, "n": 1}),
        pl.DataFrame({"hash": [1, 3, 2, None], "^a$": list("xwyz"), "new": 0, "n": "1"}),
    )

    table = change.table
    assert (list(table.added_columns), list(table.removed_columns)) == (["new"], ["gone"])
    assert table.retyped_columns == {"n": ("Int32", "String")}
    assert (table.added_rows, table.added_examples) == (1, ({"hash": 3, "^a$": "w"},))
    assert (table.removed_rows, table.removed_examples) == (1, ({"hash": 1, "^a$": "x"},))


def test_large_tables_are_counted_in_shares(changes, monkeypatch):
    monkeypatch.setattr("falaj.engine.diffing_tables.GROUPED_AT_ONCE", 100)
    [change] = changes(
        pl.DataFrame({"n": range(500)}), pl.DataFrame({"n": [*range(50, 500), *[-1] * 300]})
    )

    assert (change.table.removed_rows, change.table.added_rows) == (50, 300)


def test_table_that_is_only_reordered(changes):
    frame = pl.DataFrame({"n": range(1000), "parts": [[{"a": 1}]] * 1000})
    [change] = changes(frame, frame.reverse())

    assert (change.table.rows_reordered, change.table.added_rows) == (True, 0)


def test_private_values_stay_hidden_and_are_named(engine, run_steps):
    steps = {
        "sealed": value("{{ secrets.TOKEN }}", record="sealed"),
        "masked": value("Bearer {{ secrets.TOKEN }}"),
    }
    runs = []
    for token in ("canary-first", "canary-second"):
        engine.set_secret("TOKEN", token)
        runs.append(run_steps(steps))

    diff = engine.diff(*runs)

    assert "canary" not in json.dumps(diff.to_json())
    assert (diff.not_compared_steps, diff.same_steps) == (2, 0)
    assert "sealed" in diff.steps[0].output.not_compared
    assert "secret" in diff.steps[1].settings.not_compared


def test_missing_output_is_not_called_equal(engine, run_steps, tmp_path):
    runs = [run_steps({"t": call(lambda: pl.DataFrame({"a": [1]}))}) for _ in range(2)]
    next(tmp_path.rglob("*.parquet")).unlink()

    assert "missing" in engine.diff(*runs).steps[0].output.not_compared


def test_many_items_are_counted_and_few_are_listed(engine, run_steps):
    steps = {
        "each": for_each("{{ inputs.items }}", {"copy": value("{{ item }}")}),
        "last": value("{{ data[0] }}", needs="each"),
    }
    diff = engine.diff(*(run_steps(steps, {"items": list(range(n, n + 300))}) for n in (0, 1)))

    assert (diff.changed_steps, len(diff.steps)) == (302, MAX_PER_NAME + 2)
    assert diff.steps[-1].step == "last"
    assert (len(diff.inputs.changes), diff.inputs.has_more) == (MAX_CHANGES, True)
