import io
import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from falaj import File
from falaj.steps.excel.markup import Habits, read_markup
from tests.steps.tabular.workbooks import (
    ENCRYPTED,
    Formula,
    Merged,
    Shown,
    with_part,
    with_wrong_checksum,
    workbook,
)
from tests.support.corpus import CORPUS, needs_corpus

SHEET = "xl/worksheets/sheet1.xml"
HEADER = ["item", "price", "day"]
ROWS = [("Dates", 1 / 3, date(2026, 1, 31)), ("تمر", 1234.5, date(2026, 2, 1))]
CLEAN = [HEADER, *ROWS]


@pytest.fixture
def read(read_file):
    def run(content, **settings):
        data = content if isinstance(content, bytes) else workbook(content)
        return read_file("in.xlsx", data, "excel.read", **settings)

    return run


def prefixed(xml):
    return re.sub(rb"<(/?)(?=[a-z])", rb"<\1x:", xml).replace(b" xmlns=", b" xmlns:x=")


def without_positions(xml):
    return re.sub(rb' r="\w+"', b"", xml)


SAVED = {
    "clean": lambda: CLEAN,
    "titles": lambda: [["Price list"], ["Exported", date(2026, 3, 1)], [], *CLEAN],
    "merged title": lambda: [[Merged("Price list", columns=3)], *CLEAN],
    "margins": lambda: [["Prices"], [], *([None, *row] for row in CLEAN)],
    "blank rows": lambda: [[], HEADER, [], ROWS[0], [" "], ROWS[1]],
    "notes": lambda: [*CLEAN, [], ["Source: the stock book"], ["Counted at the end of the year"]],
    "padded": lambda: [[" item ", "price\n", "day"], ["Dates ", *ROWS[0][1:]], ROWS[1]],
    "typed as text": lambda: [HEADER, ROWS[0], ["تمر", "1.234,5", "2026-02-01"]],
    "formula": lambda: [HEADER, ROWS[0], ["تمر", Formula("=2469/2", 1234.5), ROWS[1][2]]],
    "1904 calendar": lambda: workbook(CLEAN, options={"date_1904": True}),
    "inline text": lambda: workbook(CLEAN, options={"constant_memory": True}),
    "prefixed XML": lambda: with_part(workbook(CLEAN), SHEET, prefixed),
    "behind a cover": lambda: workbook(Empty=[], Cover=[["Exported from the till"]], Data=CLEAN),
}


@pytest.mark.parametrize("make", SAVED.values(), ids=SAVED)
def test_workbook_as_people_save_it_gives_the_clean_table(read, make):
    table = read(make()).output
    assert (table.columns, table.rows()) == (HEADER, ROWS)


@pytest.mark.parametrize("title", [[], [["Shifts"], []]], ids=["plain", "titled"])
def test_each_kind_of_cell_keeps_its_value(read, title):
    values = {
        "code": "00123",
        "country": "NA",
        "id": "12345678901234567890",
        "zip": Shown(123, "00000"),
        "count": 12,
        "tiny": 1e-12,
        "share": Shown(0.12, "0%"),
        "paid": True,
        "at": datetime(2026, 1, 2, 3, 4, 5),
        "starts": time(7, 30),
        "worked": timedelta(hours=36),
    }
    [row] = read([*title, list(values), list(values.values())]).output.to_dicts()
    expected = values | {"zip": "00123", "share": 0.12}
    assert [(v, type(v)) for v in row.values()] == [(v, type(v)) for v in expected.values()]


def test_number_too_large_for_its_format_among_durations_is_shown_as_excel_does(read):
    rows = [["worked", "n"], [timedelta(hours=36), 1], [Shown(968123456780, "[h]:mm"), 2]]
    assert read(rows).output["worked"].to_list() == ["36:00:00", "#####"]


@pytest.mark.parametrize(
    ("late", "written"),
    [
        ("NA", "NA"),
        (True, "true"),
        (date(2026, 1, 31), "2026-01-31"),
        (Formula("=1/0", "#DIV/0!"), "#DIV/0!"),
        (Shown(96812345678, "dd/mm/yyyy"), "#####"),
    ],
)
def test_late_value_of_another_kind_makes_text_and_changes_nothing(read, late, written):
    rows = [["n", "k"], *[[0.1234567890123, 1]] * 1100, [late, 1]]
    outcome = read(rows)
    assert outcome.output["n"][-2:].to_list() == ["0.1234567890123", written]
    assert f"kept as text because of {written!r}" in outcome.log


def test_nulls_and_no_value_marks_leave_numbers(read):
    rows = [["a", "b"], [1.5, "x"], ["-", "x"], [Formula("=NA()", "#N/A"), "x"], [-999, "x"]]
    assert read(rows, nulls=["#N/A", "-999"]).output["a"].to_list() == [1.5, None, None, None]


def test_text_that_reads_two_ways_is_asked_about_but_a_real_number_is_not(read):
    assert read([["a", "b"], [1.234, "x"], ["2.345,5", "x"]]).output["a"].to_list() == [
        1.234,
        2345.5,
    ]
    assert "cell A3, column 'a'" in read([["a", "b"], [1.5, "x"], ["1.234", "x"]]).error
    days = [["day", "b"], ["01/02/2026", "x"]]
    assert "Set 'date_order'" in read(days).error
    assert read(days, date_order="dmy").rows == [(date(2026, 2, 1), "x")]


def test_types_apply_to_real_values_and_to_text(read):
    rows = [list("abcd"), [0.1 + 0.2, 7, 46053, 20260131], ["1.234,55", 8, date(2026, 2, 1), None]]
    types = {"a": "decimal", "b": "text", "c": "date"}
    assert read(rows, types=types, date_formats={"d": "%Y%m%d"}).rows == [
        (Decimal("0.30"), "7", date(2026, 1, 31), date(2026, 1, 31)),
        (Decimal("1234.55"), "8", date(2026, 2, 1), None),
    ]
    assert "cell A2, column 'a': '0.3' does not fit" in read(rows[:2], types={"a": "integer"}).error
    assert "Did you mean 'price'?" in read(CLEAN, types={"prise": "text"}).error


def test_everything_left_out_is_in_the_log(read):
    rows = [["Price list"], [], HEADER, ROWS[0], [], ROWS[1], [], ["Source: the stock book"]]
    log = read(workbook(Prices=rows, Stock=CLEAN)).log
    assert "row 1: left out as a title ('range'): 'Price list'" in log
    assert "row 8: left out as a note ('skip_footer'): 'Source: the stock book'" in log
    assert "blank rows left out: 1" in log
    assert "sheet 'Prices' is read, and not 'Stock'" in log


def test_totals_and_sparse_rows_are_data_until_the_footer_is_set(read):
    totalled = read([*CLEAN, ["Total", 5]])
    assert len(totalled.rows) == 3 and "looks like totals" in totalled.log
    assert read([*CLEAN, ["Total", 5]], skip_footer=1).rows == ROWS
    assert read([*CLEAN, ["Long fishing line"]]).rows[-1] == ("Long fishing line", None, None)


def test_header_may_be_absent_or_alone(read):
    assert "Set 'header'" in read(ROWS).error
    assert read(ROWS, header=False).rows == ROWS
    assert read([HEADER]).output.shape == (0, 3)
    assert read([["a", "a", None], [1, 2, 3]]).output.columns == ["a", "a_2", "column_3"]


@pytest.mark.parametrize(
    ("head", "options"),
    [
        ([[Merged("Shop", rows=2), Merged("Q1", columns=2)], [None, "Jan", "Feb"]], {}),
        ([["Sales"], [None, Merged("Q1", columns=2)], ["Shop", "Jan", "Feb"]], {}),
        ([["Shop", Merged("Q1", columns=2)], [None, "Jan", "Feb"]], {}),
        ([["Shop", "Q1"], [None, "Jan", "Feb"]], {"header_rows": 2}),
    ],
)
def test_header_of_several_rows_is_joined(read, head, options):
    table = read([*head, ["Sur", 1, 2]], **options).output
    assert table.to_dicts() == [{"Shop": "Sur", "Q1 Jan": 1, "Q1 Feb": 2}]


def test_merged_name_above_text_takes_no_row_of_data(read):
    rows = [["city", Merged("shop", columns=2)], ["Sur", "Nets", "North"], ["Ibri", "Rope", "East"]]
    assert len(read(rows).rows) == 2


def test_cell_merged_down_belongs_to_each_row(read):
    rows = [["city", "n"], [Merged("Sur", rows=2), 1], [None, 2], [None, 3]]
    assert read(rows).output["city"].to_list() == ["Sur", "Sur", None]
    assert read(rows, fill_merged=False).output["city"].to_list() == ["Sur", None, None]


def with_merged(name, value):
    return [
        ["city", name, "item"],
        [Merged("Sur", rows=2), Merged(value, rows=2), "Nets"],
        [None, None, "Rope"],
    ]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Freight", 500),
        ("Cost per ID", 500),
        ("رقم الأعمال", 500),
        ("Freight", "1,200.50"),
        ("Budget", 2000),
        ("Paid", 7),
        ("Week", 700),
        ("Total number", 7),
        ("Sales this year", 2026),
        ("Order id", 1.5),
        ("Worked", timedelta(hours=36)),
    ],
)
def test_merged_number_that_may_be_an_amount_is_asked_about(read, name, value):
    error = read(with_merged(name, value)).error
    assert f"cell B2, column {name!r}" in error and "Set 'fill_merged' to true" in error


@pytest.mark.parametrize(
    ("name", "value"),
    [("Year", 2026), ("orderID", 7), ("Invoice No.", 7), ("Month", 12), ("رقم الطلب", 7)],
)
def test_merged_number_that_is_a_label_is_filled(read, name, value):
    assert read(with_merged(name, value)).output[name].to_list() == [value, value]


def test_merged_amount_is_asked_about_although_a_word_makes_its_column_text(read):
    rows = [*with_merged("Charge", 500), ["Nizwa", "n/a", "Oars"]]

    assert "cell B2, column 'Charge'" in read(rows).error
    assert read(rows, types={"Charge": "text"}).output["Charge"].to_list() == ["500", "500", "n/a"]


def test_first_column_is_of_labels_if_it_holds_years(read):
    rows = [["Jahr", "Ware"], [Merged(2026, rows=2), "Netz"], [None, "Seil"]]
    assert read(rows).rows == [(2026, "Netz"), (2026, "Seil")]
    assert "cell A2, column 'Jahr'" in read([*rows, [500, "Boot"]]).error


def test_merged_amount_is_given_as_the_setting_says(read):
    def last_row(fill):
        return read(with_merged("Freight", 500), fill_merged=fill).rows[1]

    assert last_row(True) == ("Sur", 500, "Rope")
    assert last_row(False) == (None, None, "Rope")
    assert last_row(["city"]) == ("Sur", None, "Rope")
    assert "Did you mean 'city'?" in read(with_merged("n", 1), fill_merged=["citi"]).error


def test_merge_that_repeats_no_amount_is_not_asked_about(read):
    tall_row, gap = [Merged("Sur", rows=2), Merged(500, rows=2)], ["Ibri", Merged(None, rows=2)]
    rows = read([["city", "Freight"], tall_row, [], gap, ["Nizwa"]]).rows
    assert rows == [("Sur", 500), ("Ibri", None), ("Nizwa", None)]


def test_sheets_are_chosen_by_name_number_or_all(read):
    def hide(book):
        book.get_worksheet_by_name("Old").hide()

    sheets = {"Jan": [["id", "n"], [12, 1]], "2026": [["n", "id"], [2.5, "007"]], "Old": CLEAN}
    book = workbook(**sheets, finish=hide)
    for sheet in ("2026", 2, 2026):
        assert read(book, sheet=sheet).rows == [(2.5, "007")]
    assert read(book, sheet="old").rows == ROWS
    both = [("12", 1.0, "Jan"), ("007", 2.5, "2026")]
    assert read(book, sheet="*", sheet_column="sheet").rows == both
    assert "Did you mean 'Jan'?" in read(book, sheet="Jann").error


def test_range_is_cells_a_name_or_a_table(read):
    def name_them(book):
        book.define_name("Prices", "='My data'!$B$2:$D$4")
        columns = [{"header": name} for name in HEADER]
        table = {"name": "Stock", "total_row": True, "columns": columns}
        book.get_worksheet_by_name("My data").add_table("B2:D5", table)

    rows = [list("abcde"), *(["x", *row, "y"] for row in CLEAN), list("vwxyz")]
    book = workbook(**{"First": [["a", "b"], [1, 2]], "My data": rows}, finish=name_them)
    assert read(book, sheet="My data", range="b2:d4").rows == ROWS
    assert read(book, sheet="My data", range="B2:D", skip_footer=1).rows == ROWS
    for name in ("'My data'!B2:D4", "prices", "Stock"):
        assert read(book, range=name).rows == ROWS
    assert "Did you mean 'Prices'?" in read(book, range="Price").error
    assert "is empty in 'K1:M9'" in read(book, range="K1:M9").error


def test_glob_and_files_of_earlier_steps_are_read(step, tmp_path):
    (tmp_path / "a.xlsx").write_bytes(workbook([["id"], [12]]))
    (tmp_path / "b.xlsx").write_bytes(workbook([["id"], ["007"]]))
    (tmp_path / "~$b.xlsx").write_bytes(b"lock")
    rows = step("excel.read", {"path": "*.xlsx", "source_column": "file"}).rows
    assert rows == [("12", "a.xlsx"), ("007", "b.xlsx")]
    download = File.at((tmp_path / "a.xlsx").rename(tmp_path / "download"))
    assert step("excel.read", {"path": "{{ data }}"}, fetched=download).rows == [(12,)]


@pytest.mark.parametrize(
    ("number_format", "shown"),
    [
        ("00000-0000", "00000-0123"),
        (r"000\-00", "001-23"),
        ("[$-409]00000_);;", "00123"),
        ('"INV-"00', "INV-123"),
        (r"\0#####", "0123"),
        ("0000.00", 123),
        ("# ##0", 123),
        ('0" kg"', 123),
    ],
)
def test_format_that_makes_a_code_of_a_number_is_kept(read, number_format, shown):
    assert read([["n", "code"], [1, Shown(123, number_format)]]).rows == [(1, shown)]


@pytest.mark.parametrize(
    "change",
    [
        without_positions,
        lambda xml: xml.replace(b'"', b"'"),
        prefixed,
        lambda xml: prefixed(without_positions(xml)),
    ],
    ids=["no positions", "apostrophes", "prefixed", "prefixed with no positions"],
)
def test_rare_cells_are_found_however_the_xml_is_written(read, change):
    rows = [["code", "n"], [Shown(12, "0000"), Formula("=NA()", "#N/A")], [Shown(13, "0000"), 2]]
    assert read(with_part(workbook(rows), SHEET, change)).rows == [("0012", "#N/A"), ("0013", "2")]


def test_error_of_a_newer_excel_is_text(read):
    book = workbook([["n", "value"], [1, Formula("=NA()", "#N/A")], [2, 5]])
    spilled = with_part(book, SHEET, lambda xml: xml.replace(b"#N/A", b"#SPILL!"))
    assert read(spilled, nulls=["#SPILL!"]).rows == [(1, None), (2, 5)]


def test_zeros_that_a_writer_saves_for_formulas_are_not_taken_for_results(read):
    rows = [["a", "b"], [1, Formula("=A2*2", 0)], [0, Formula("=A3*2", 0)]]
    assert "cell B2: the formula's result was never saved" in read(rows).error

    rows[1][1].result = 2
    assert read(rows).rows == [(1, 2), (0, 0)]


def test_times_that_pass_midnight_are_durations(read):
    rows = [["worked", "since"], *([Shown(days, "h:mm"), date(1900, 1, 1)] for days in (0.25, 1))]
    assert read(rows).rows == [(timedelta(hours=n), date(1900, 1, 1)) for n in (6, 24)]


def test_row_that_names_the_index_under_groups_is_part_of_the_header(read):
    header = [[None, Merged("sales", columns=2)], [None, "sum", "max"], ["city"]]
    table = read([*header, ["Sur", 3, 2]]).output
    assert table.rows(named=True) == [{"city": "Sur", "sales sum": 3, "sales max": 2}]


def test_formula_that_was_never_calculated_is_refused(read):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in (["a", "b"], [1, "=A2*2"]):
        book.active.append(row)
    book.save(out)
    assert "cell B2: the formula's result was never saved" in read(out.getvalue()).error
    assert read(out.getvalue(), range="A:A").rows == [(1,)]


def far_cell(book):
    book.worksheets()[0].write("XFD1048576", 1)


BAD = {
    "is empty, not a workbook": lambda: b"",
    "read it with csv.read": lambda: b"a,b\n1,2\n",
    "is encrypted": lambda: ENCRYPTED,
    "damaged or cut off": lambda: workbook(CLEAN)[:-300],
    "cannot be opened": lambda: with_part(workbook(CLEAN), SHEET, lambda xml: xml[:-250]),
    "would expand": lambda: with_part(workbook(CLEAN), SHEET, lambda xml: xml + b" " * (40 << 20)),
    "as far as XFD1048576": lambda: workbook(CLEAN, finish=far_cell),
    "no sheet that is not hidden has cells": lambda: workbook([]),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_workbook_fails_with_its_name_and_the_cause(read, cause):
    error = read(BAD[cause]()).error
    assert error.startswith("in.xlsx") and cause in error


@pytest.mark.parametrize("part", [SHEET, "xl/sharedStrings.xml", "xl/styles.xml"])
def test_damage_that_the_library_would_miss_fails_the_step(read, part):
    error = read(with_wrong_checksum(workbook(CLEAN), part)).error
    assert f"damaged or cut off (Bad CRC-32 for file {part!r})" in error


def test_process_outlives_a_search_that_an_error_cuts_short():
    sheet = [b'<c r="AA1"><v>1</v></c>' * 20_000]
    search = partial(read_markup, "A", lambda: sheet, Habits({}, False))
    for _ in range(5):
        with suppress(ZeroDivisionError):
            search(meanwhile=lambda: 1 / 0)
    assert search(meanwhile=lambda: None).counts["any"] == 20_000


def test_damage_to_a_part_with_no_cells_changes_nothing(read):
    assert read(with_wrong_checksum(workbook(CLEAN), "docProps/core.xml")).rows == ROWS


_COLUMNS = st.sampled_from(
    [
        st.integers(-(10**14), 10**14),
        st.integers(-(10**14), 10**14).map(lambda number: number / 10**12),
        st.dates(date(1950, 1, 1), date(2100, 1, 1)),
        st.booleans(),
        st.sampled_from(["=1+1", "NA", "NULL", "00123", "a\nb", '<c t="s">', "_x000D_"]),
    ]
).flatmap(lambda values: st.lists(st.none() | values, min_size=3, max_size=3))


@settings(max_examples=20)
@given(_COLUMNS, _COLUMNS)
def test_what_is_written_is_read_back(step, first, second):
    table = pl.DataFrame({"n": [1, 2, 3], "a": first, "b": second})
    assert step("file.write", {"path": "t.xlsx"}, t=table).output["rows"] == 3
    assert step("excel.read", {"path": "t.xlsx"}).rows == table.rows()


@needs_corpus
def test_published_workbook(step):
    path = CORPUS / "tables" / "ipc_afghanistan_merged_headers.xlsx"
    table = step("excel.read", {"path": str(path)}).output
    assert table.shape == (46, 54)
    assert table.columns[7] == "Current Population Analysed % of total county Pop"
    assert table[0, 7] == 0.7892920263049733


def test_table_above_another_is_not_taken_for_titles(read):
    rows = [["name", "age"], ["Ali", 31], ["Sara", 28], [], *CLEAN]

    assert "row 1 starts a table, and another starts at 5" in read(rows).error
    assert read(rows, range="A1:B3").rows == [("Ali", 31), ("Sara", 28)]


def test_long_number_read_as_text_has_the_digits_that_excel_shows(read):
    rows = read([["id", "n"], [1.23456789012345e19, 1], ["A7", 2]]).rows
    assert rows[0][0] == "12345678901234500000"


def test_column_is_narrowed_only_if_no_value_changes(read):
    day, late = datetime(1950, 1, 2), datetime(1904, 1, 1, 23)
    rows = [list("abcde"), [1, 1, 1, day, day], [-(10**15), -1e16, -1e-20, day, late]]
    dtypes = read(rows).output.dtypes
    assert dtypes == [pl.Int64, pl.Float64, pl.Float64, pl.Date, pl.Datetime("us")]


def test_rare_cells_are_found_in_any_block_of_a_sheet(read, monkeypatch):
    monkeypatch.setattr("falaj.steps.files.office._CHUNK_BYTES", 200)
    rare = [Formula("=1/0", "#DIV/0!"), Shown(7, "000"), True, Merged("Sur", rows=2)]
    rows = [["n", "value"]]
    for value in rare:
        rows += [*[[1, "x"]] * 10, [2, value]]
    table = read([*rows, [2]]).output
    assert table.filter(n=2)["value"].to_list() == ["#DIV/0!", "007", "true", "Sur", "Sur"]
