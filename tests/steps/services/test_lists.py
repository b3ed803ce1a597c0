"""`sharepoint.read` and `sharepoint.write` on lists."""

from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial

import pytest

from falaj.contract.errors import RefusedError
from tests.support.http_server import HANG_UP
from tests.support.services import Refusal

CREATION = "POST .*/items"
COLUMNS = {
    "Status": {"name": "field_1", "choice": {}, "indexed": True},
    "Count": {"number": {"decimalPlaces": "none"}},
    "Weight": {"number": {}},
    "Price": {"currency": {}},
    "Paid": {"boolean": {}},
    "Due Date": {"dateTime": {"format": "dateOnly"}},
    "Seen": {"dateTime": {"format": "dateTime"}},
    "Tags": {"choice": {"displayAs": "checkBoxes"}},
    "Customer": {"lookup": {}},
    "Owners": {"personOrGroup": {"allowMultipleSelection": True}},
}
ROW = {
    "Title": "طلب",
    "Status": "Open",
    "Count": 3,
    "Weight": 0.5,
    "Price": Decimal("12.345"),
    "Paid": False,
    "Due Date": date(2026, 3, 1),
    "Seen": datetime(2026, 3, 1, 8, tzinfo=UTC),
    "Tags": ["a", "b"],
    "Customer": "Entry 7",
    "Customer id": 7,
    "Owners": ["Entry 1", "Entry 2"],
    "Owners id": [1, 2],
}
FIELDS = {
    "Title": "طلب",
    "field_1": "Open",
    "Count": 3,
    "Weight": 0.5,
    "Price": 12.345,
    "Paid": False,
    "Due_x0020_Date": "2026-02-28T20:00:00Z",
    "Seen": "2026-03-01T08:00:00Z",
    "Tags": ["a", "b"],
    "CustomerLookupId": 7,
    "OwnersLookupId": [1, 2],
}


@pytest.fixture
def orders(engine, graph):
    graph.connect(engine, timezone="Asia/Muscat")
    graph.page_size = 7
    return graph.site.add_list("Orders", COLUMNS)


@pytest.fixture
def read(step, orders):
    return partial(step, "sharepoint.read", connection="microsoft", list="orders")


@pytest.fixture
def write(step, orders):
    def run(rows, **settings):
        given = {"connection": "microsoft", "list": "Orders", "data": "{{ inputs.rows }}"}
        return step("sharepoint.write", inputs={"rows": rows}, **given | settings)

    return run


def titled(count):
    return [{"Title": str(number)} for number in range(1, count + 1)]


def titles(orders):
    return sorted((item["Title"] for item in orders.items.values()), key=int)


def test_items_are_typed_rows_under_the_titles_that_people_see(read, orders):
    empty = read().output
    orders.add(**FIELDS), orders.add()

    table = read().output

    blank = {name: [] if isinstance(value, list) else None for name, value in ROW.items()}
    assert table.to_dicts() == [{"id": 1, **ROW}, {"id": 2, **blank}]
    assert empty.is_empty() and empty.columns == table.columns
    assert empty.drop("Price").schema == table.drop("Price").schema


def test_columns_are_chosen_by_either_name(read, orders):
    orders.add(**FIELDS)

    table = read(columns=["field_1", "due date", "Created"]).output

    assert table.columns == ["Status", "Due Date", "Created"]
    assert "Did you mean 'Due Date'?" in read(columns="DueDate").error


def test_a_date_is_not_guessed_without_the_sites_zone(engine, read, write, graph, orders):
    graph.connect(engine)
    orders.add(**FIELDS)

    assert "'Due Date' needs the site's time zone" in read().error
    assert "needs the site's time zone" in write([{"Seen": "2026-03-01 08:00"}]).error
    assert read(timezone="Asia/Muscat").output["Due Date"][0] == date(2026, 3, 1)


def test_more_lookups_than_one_query_takes_are_all_read(read, graph):
    wide = graph.site.add_list("Wide", {f"L{number}": {"lookup": {}} for number in range(14)})
    wide.add(**{f"L{number}LookupId": number + 1 for number in range(14)})

    [row] = read(list="Wide").output.to_dicts()

    assert [(row[f"L{n}"], row[f"L{n} id"]) for n in range(14)] == [
        (f"Entry {n + 1}", n + 1) for n in range(14)
    ]


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ({"Status": "open"}, [1]),
        ({"Status": "it's' or 1 eq 1"}, [2]),
        ({"Status": ["Open", None]}, [1, 3]),
        ({"Count": 3, "Due Date": "2026-03-01", "Paid": False}, [1]),
        ({"Title": "Other"}, [3]),
        ({"Tags": "b"}, [1]),
    ],
)
def test_where_keeps_the_items_that_match(read, orders, where, ids):
    orders.add(**FIELDS), orders.add(field_1="it's' or 1 eq 1", Count=3), orders.add(Title="Other")

    assert read(where=where, columns="id").output["id"].to_list() == ids


def test_only_new_gives_each_item_once(read, orders):
    orders.add(Title="One")
    assert read(only_new=True).output["Title"].to_list() == ["One"]
    orders.add(Title="Two")

    assert read(only_new=True).output["Title"].to_list() == ["Two"]
    assert read(only_new=True).output.shape == (0, len(ROW) + 1)


def test_a_rerun_reads_again_only_if_the_items_changed(engine, read, orders):
    orders.add(Title="One")
    done = read()

    assert engine.rerun(done.run.id).steps["it"].reused
    orders.items[1]["Title"] = "Uno"
    assert engine.rerun(done.run.id).output["Title"].to_list() == ["Uno"]


def test_a_row_is_written_under_the_internal_names(write, orders):
    assert write([ROW]).output == {"rows": 1, "created": 1, "updated": 0, "unchanged": 0}
    assert orders.items == {1: FIELDS}


def test_text_is_converted_to_the_columns_type(write, orders):
    write([{"title": 7, "COUNT": "3", "Paid": "Yes", "Seen": "2026-03-01 12:00", "Tags": "a"}])

    seen = "2026-03-01T08:00:00Z"
    assert orders.items[1] == {"Title": "7", "Count": 3, "Paid": True, "Seen": seen, "Tags": ["a"]}


def test_text_in_a_rich_text_column_stays_text_and_survives_a_round_trip(write, read, graph):
    rich = {"text": {"textType": "richText", "allowMultipleLines": True}}
    notes = graph.site.add_list("Notes", {"Note": rich})
    rows = [{"Title": "1", "Note": "<b>&\nnext"}]

    write(rows, list="Notes")

    assert notes.items[1]["Note"] == "&lt;b&gt;&amp;<br>next"
    assert read(list="Notes").output["Note"][0] == "<b>&\nnext"
    assert write(rows, list="Notes", mode="upsert", key="Title").output["unchanged"] == 1


@pytest.mark.parametrize(
    ("last", "said"),
    [
        ({"Count": "many"}, "Row 31: the column 'Count' takes a number"),
        ({"Count": 2**53 + 1}, "Row 31: the column 'Count' takes a number of up to 15 digits"),
        ({"Due Date": "01/02/2026"}, "Row 31: the column 'Due Date' takes a date"),
        ({"Title": "x" * 256}, "takes 255 characters, not 256"),
        ({"Prize": 1}, "Did you mean 'Price'?"),
        ({"Created": "2026-01-01"}, "SharePoint sets 'Created' itself"),
        ({"Customer": "Acme"}, "give a column 'Customer id'"),
        ({"Status": "a", "field_1": "b"}, "2 of the table's columns mean 'Status'"),
    ],
)
def test_a_row_that_does_not_fit_stops_all_before_any_is_written(write, orders, last, said):
    assert said in write([*titled(30), last]).error
    assert orders.items == {}


def test_no_rows_write_nothing(write):
    assert write([]).output["rows"] == write([], mode="upsert", key="Title").output["rows"] == 0


def test_only_the_throttled_rows_of_a_batch_are_sent_again(write, graph, orders):
    graph.fail(CREATION, Refusal(429, headers={"retry-after": 4}), skip=22, times=3)

    assert write(titled(45)).output["created"] == 45
    assert titles(orders) == [row["Title"] for row in titled(45)]
    assert len(graph.sent_to(CREATION)) == 48 and [int(wait) for wait in graph.waits] == [4]


def test_a_refused_row_is_named_and_a_retry_adds_none_twice(engine, write, graph, orders):
    graph.fail(CREATION, Refusal(400, "invalidRequest", "Not today."), skip=22, times=2)

    done = write(titled(45))

    assert "Row 23: " in done.error and "Not today. Not written: rows 23, 24." in done.error
    with pytest.raises(RefusedError, match="--repeat"):
        engine.rerun(done.run.id)
    assert len(orders.items) == 38
    assert engine.retry(done.run.id).output["created"] == 45
    assert titles(orders) == [row["Title"] for row in titled(45)]


@pytest.mark.parametrize(
    ("request_", "reply", "said"),
    [(CREATION, Refusal(504), "row 1."), (r"POST .*\$batch", HANG_UP, "rows 1, 2, 3.")],
)
def test_a_row_that_may_be_there_is_not_added_again(engine, write, graph, request_, reply, said):
    graph.fail(request_, reply, after=True)

    done = write(titled(3), keys={"retry": 3})

    assert f"Perhaps written: {said}" in done.error
    with pytest.raises(RefusedError):
        engine.retry(done.run.id)
    assert titles(graph.site.lists["Orders"]) == ["1", "2", "3"]


def test_an_upsert_changes_only_what_differs(write, graph, orders):
    orders.add(**FIELDS), orders.add(**FIELDS | {"Title": "B"})
    rows = [ROW, ROW | {"Title": "B", "Count": 9}, ROW | {"Title": "B ", "Status": None}]

    done = write([*rows, ROW | {"Title": "C"}], mode="upsert", key="Title")

    assert done.output == {"rows": 4, "created": 1, "updated": 1, "unchanged": 2}
    assert [request.json for request in graph.sent_to("PATCH .*")] == [{"field_1": None}]
    assert [item["Title"] for item in orders.items.values()] == ["طلب", "B", "C"]


def test_what_was_read_can_be_written_back_by_id(write, read, orders):
    orders.add(**FIELDS)
    [row] = read().output.to_dicts()

    done = write([row | {"Paid": True}], mode="upsert", key="id")

    assert (done.output["updated"], done.output["created"]) == (1, 0)
    assert orders.items == {1: FIELDS | {"Paid": True}}


def test_an_upsert_looks_before_it_adds_a_doubtful_row_again(write, graph, orders):
    graph.fail(CREATION, Refusal(504), after=True)

    done = write(
        titled(25), mode="upsert", key="Title", keys={"retry": {"attempts": 2, "delay": 0}}
    )

    assert done.output["created"] == 5 and titles(orders) == [row["Title"] for row in titled(25)]


@pytest.mark.parametrize(
    ("row", "key", "said"),
    [
        ({"Title": "Twice"}, "Title", "key of 2 items"),
        ({"id": 9, "Title": "A"}, "id", "key of 0 items"),
        ({"Customer": "Acme"}, "Customer", "key of 0 items"),
        ({"Title": None, "Count": 1}, "Title", "no value for its 'key'"),
        ({"Count": 1}, "Title", "which 'key' names"),
    ],
)
def test_an_upsert_refuses_a_key_that_is_not_one_items(write, orders, row, key, said):
    orders.add(Title="Twice"), orders.add(Title="Twice")

    assert said in write([row], mode="upsert", key=key).error and len(orders.items) == 2
