from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from falaj.steps.csv import survey


def column(values, delimiter=";"):
    return "".join(f"{value}{delimiter}x\n" for value in ["v", *values])


def typed(values):
    return [(type(value), value) for value in values]


@pytest.mark.parametrize(
    "values",
    [
        ["00123", "456"],
        ["NA", "OM"],
        ["1", "NA"],
        ["12345678901234567890", "1"],
        ["+96812345678"],
        ["12E3", "14E5"],
        ["192.168.100.200"],
        ["(1)", "(2)"],
        ["01/02/26"],
        ["-", "-"],
        ["13/01/2026", "01/13/2026"],
        ["2026-01-01 10:00", "2026-01-01 10:00Z"],
    ],
)
def test_what_is_not_a_quantity_stays_as_written(read, values):
    assert read(column(values)).output["v"].to_list() == values


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1", "-20", "", "0"], [1, -20, None, 0]),
        (["1.5", "2", "1e-3", "inf"], [1.5, 2.0, 0.001, float("inf")]),
        (["1.234,5", "2.000"], [1234.5, 2000.0]),
        (["1,234,567", "2,000"], [1234567, 2000]),
        (["0,125", "1,500"], [0.125, 1.5]),
        (["1\u00a0234,5", "12,34"], [1234.5, 12.34]),
        (["12,34,567.5"], [1234567.5]),
        (["(20.25)", "3.5-", "\u22124"], [-20.25, -3.5, -4.0]),
        (["١٢٣", "٤٫٥"], [123.0, 4.5]),
        (["1", "-", "****"], [1, None, None]),
        (["0.30000000000000004"], [0.30000000000000004]),
        (["99999999999999.99"], [Decimal("99999999999999.99")]),
        (["TRUE", "false"], [True, False]),
        (["01/02/2026", "13/02/2026"], [date(2026, 2, 1), date(2026, 2, 13)]),
        (["1/2/2026 1:05 PM", "1/13/2026"], [datetime(2026, 1, 2, 13, 5), datetime(2026, 1, 13)]),
        (["31 Jan 2026", "March 5, 2026"], [date(2026, 1, 31), date(2026, 3, 5)]),
        (["2026-01-02T03:04:05.25"], [datetime(2026, 1, 2, 3, 4, 5, 250_000)]),
        (["0001-01-01T00:00:00.0000000"], ["0001-01-01T00:00:00.0000000"]),
        (
            ["2026-01-02T04:00:00+04:00", "2026-01-02T00:00:00Z", "2026-01-02 00:00:00 UTC"],
            [datetime(2026, 1, 2, tzinfo=UTC)] * 3,
        ),
    ],
)
def test_numbers_and_dates_are_read_as_people_write_them(read, values, expected):
    assert typed(read(column(values)).output["v"]) == typed(expected)


def test_ambiguous_dates_fail_naming_the_column_and_the_setting(read):
    content = column(["01/01/2026", "01/02/2026"])
    error = read(content).error
    assert "line 3, column 'v'" in error and "'date_order'" in error
    assert read(content, date_order="mdy").rows[1][0] == date(2026, 1, 2)


def test_ambiguous_numbers_fail_naming_the_column_and_the_setting(read):
    content = column(["7", "1.234"])
    error = read(content).error
    assert "line 3, column 'v'" in error and "'decimal_mark'" in error
    assert read(content, decimal_mark=",").rows[1][0] == 1234


def test_other_columns_and_the_delimiter_settle_a_doubt(read):
    assert read("a;b\n1.234;2,5\n").rows == [(1234, 2.5)]
    assert read('a,b\n1.234,"2,500"\n').rows == [(1.234, 2500)]
    assert read("a,b\n01/02/2026,25/02/2026\n").rows[0][0] == date(2026, 2, 1)


@pytest.mark.parametrize(
    ("usual", "late", "first", "last"),
    [
        ("123", "007", "123", "007"),
        ("123", "abc", "123", "abc"),
        ("123", "12345678901234567890", "123", "12345678901234567890"),
        ("123", "1.5", 123.0, 1.5),
        ("123", "-", 123, None),
        ("", "5", None, 5),
        ("1.234", "2,5", 1234.0, 2.5),
        ("1.5", "1.1234567890123456789", Decimal("1.5"), Decimal("1.1234567890123456789")),
        ("1.5", "01.5", "1.5", "01.5"),
        ("1.234", "0.125", 1.234, 0.125),
        ("01/02/2026", "01/13/2026", date(2026, 1, 2), date(2026, 1, 13)),
        ("2026-02-01", "2026-02-30", "2026-02-01", "2026-02-30"),
    ],
)
@pytest.mark.parametrize("first_block", [64, survey.FIRST_BLOCK_BYTES])
def test_late_value_counts_as_much_as_an_early_one(
    read, monkeypatch, first_block, usual, late, first, last
):
    monkeypatch.setattr(survey, "FIRST_BLOCK_BYTES", first_block)
    monkeypatch.setattr(survey, "BLOCK_BYTES", 512)
    values = read(column([usual] * 700 + [late] + [usual] * 300)).output["v"]
    assert typed([values[0], values[700]]) == typed([first, last])
    assert len(values) == 1001


def test_column_kept_as_text_names_the_value_and_nulls_fixes_it(read):
    content = column(["n/a", "1", "2"])
    assert "Column 'v' is kept as text because of 'n/a'" in read(content).log
    assert read(content, nulls=["n/a"]).output["v"].to_list() == [None, 1, 2]


def test_types_can_be_set(read):
    types = {"a": "integer", "b": "decimal", "c": "text", "d": "boolean", "e": "datetime"}
    content = "a,b,c,d,e,f\n007,0.10,5,yes,2026-01-02,01/02/26\n"
    [row] = read(content, types=types, date_formats={"f": "%d/%m/%y"}).rows
    expected = [7, Decimal("0.10"), "5", True, datetime(2026, 1, 2), date(2026, 2, 1)]
    assert typed(row) == typed(expected)


@pytest.mark.parametrize(
    ("good", "bad", "setting"),
    [
        ("1", "1.5", {"types": {"v": "integer"}}),
        ("1", "x", {"types": {"v": "float"}}),
        ("1", "99999999999999999999", {"types": {"v": "integer"}}),
        ("1", "2", {"types": {"v": "boolean"}}),
        ("01/02/26", "soon", {"date_formats": {"v": "%d/%m/%y"}}),
    ],
)
def test_value_that_does_not_fit_a_set_type_fails_with_its_line(read, good, bad, setting):
    assert f"line 4, column 'v': '{bad}'" in read(column([good, good, bad, good]), **setting).error


def test_type_for_an_unknown_column_is_refused(read):
    assert "Did you mean 'amount'?" in read("amount\n1\n", types={"amont": "text"}).error
