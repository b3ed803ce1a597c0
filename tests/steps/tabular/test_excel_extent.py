"""A small workbook that would take all memory fails its step, and the process lives."""

import io
import re
import struct
import tracemalloc
from functools import partial

import polars as pl
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

from falaj.steps.excel.areas import cell_name
from falaj.steps.excel.extent import Extent
from falaj.steps.excel.strays import may_have_strays
from tests.steps.tabular.workbooks import (
    binary_workbook,
    old_workbook,
    open_document,
    with_part,
    workbook,
)

ROWS = [["a", "b"], *([n, n] for n in range(8))]
TOO_MANY = "in.book, sheet 'Sheet1': its values reach as far as"
ONE = 'office:value-type="float" office:value="1">'


@pytest.fixture
def read(read_file):
    return lambda content: read_file("in.book", content, "excel.read")


def edited(*changes, part="xl/worksheets/sheet1.xml", book=None):
    def change(xml):
        for pattern, replacement in changes:
            xml, count = re.subn(pattern, replacement, xml)
            assert count
        return xml

    return with_part(book or workbook(ROWS), part, change)


@pytest.mark.parametrize(
    "start",
    [
        b'<c r="XFD1048576"',
        b'<c r="xfd1048576"',
        b"<c r='XFD1048576'",
        b'<c\nr = "XFD1048576"',
        b'<c s="0" r="XFD1048576"',
        b'<c note="/>" r="XFD1048576"',
    ],
)
def test_far_cell_out_of_order_is_refused_however_it_is_written(read, start):
    assert f"{TOO_MANY} XFD1048576," in read(edited((b'<c r="B4"', start))).error


@pytest.mark.parametrize("before", [b'<c r="A1"', b'<c r="B4"', b"</row></sheetData>"])
def test_far_cell_with_only_a_format_and_an_end_tag_is_no_value(read, before):
    book = edited((before, b'<c r="XFD1048576" t="n"></c>' + before))

    assert read(book).rows == [(n, n) for n in range(8)]


def test_far_row_and_far_column_count_together_from_any_block(read, monkeypatch):
    monkeypatch.setattr("falaj.steps.files.office._CHUNK_BYTES", 200)
    book = edited((b'"A3"', b'"A99999"'), (b'"A8"', b'"XFD8"'))
    assert f"{TOO_MANY} XFD8 and A99999," in read(book).error


@pytest.mark.parametrize(
    "changes",
    [
        [(b'"A4"', b'"A999999999"')],
        [(rb'<c r="\w+"', b"<c"), (b'row r="4"', b'row r="999999999"')],
        [(b'<c r=".4"', b"<c"), (b'row r="4"', b'row r="999999999"')],
    ],
    ids=["cell", "no cell has a position", "some have none"],
)
def test_row_past_the_end_of_a_sheet_is_refused(read, changes):
    assert "sheet 'Sheet1': it has a value at A999999999" in read(edited(*changes)).error


def test_cell_with_two_positions_is_damage(read):
    error = read(edited((b'r="B4"', b'r="B4" r="XFD1048576"'))).error
    assert "is damaged" in error and "a cell with no clear position" in error


def test_cells_out_of_order_and_far_empty_ones_are_read(read):
    book = edited((b'<c r="B4"', b'<c r="XFD1048576" s="0"/><c s="0" r="B10"'))
    assert read(book).output["b"].to_list() == [0, 1, None, 3, 4, 5, 6, 7, 2]


@settings(max_examples=50)
@given(st.integers(1, 1200), st.integers(26, 800), st.integers(-30, 30), st.integers(-30, 30))
def test_search_finds_just_the_cells_beyond_the_extent(row, column, down, across):
    extent = Extent("A")
    extent.include(row, column)
    cell = f'<c r="{cell_name(max(row + down, 1), max(column + across, 1))}"><v>1</v></c>'
    assert pl.DataFrame([cell]).select(may_have_strays(extent)).item() == (down > 0 or across > 0)


def test_false_count_of_texts_is_damage(read):
    book = edited((rb'ount="\d+"', b'ount="99999999999"'), part="xl/sharedStrings.xml")
    assert "sharedStrings.xml claims to have 99,999,999,999 texts" in read(book).error


@pytest.mark.parametrize(
    ("record", "number", "cell"), [(b"\0\x11", 1_100_000, "A1100001"), (b"\5\x10", 1 << 30, "2,")]
)
def test_far_cell_of_a_binary_workbook_is_refused(read, record, number, cell):
    old, new = (record + struct.pack("<I", n) for n in (1, number))
    book = with_part(
        binary_workbook(ROWS), "xl/worksheets/sheet1.bin", lambda part: part.replace(old, new, 1)
    )
    assert re.match(f"in.book, sheet 'A': it has a value at [A-Z]*{cell}", read(book).error)


def repeated(rows, columns, cell=ONE):
    row = (
        f'<table:table-row table:number-rows-repeated="{rows}"><table:table-cell '
        f'table:number-columns-repeated="{columns}" {cell}</table:table-cell></table:table-row>'
    )
    return row.encode()


def with_rows(*rows):
    end = b"</table:table>"
    return edited((end, b"".join([*rows, end])), part="content.xml", book=open_document(ROWS))


def text(inside):
    return f'office:value-type="string"><text:p>{inside}</text:p>'


FAR_CORNER = [repeated(1, 5000), repeated(9000, 1, ">"), repeated(1, 1)]
NEXT_SHEET = b'</table:table><table:table table:name="B">'


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([repeated(2_000_000, 1)], "'A': it has a value at A2000009"),
        ([repeated(1, 16_385)], "'A': it has a value at XFE10"),
        ([repeated(1_000_000, 90)], "'A': its values reach as far as CL1000009"),
        ([*FAR_CORNER, NEXT_SHEET, *FAR_CORNER], "'B': its values reach as far as GJH1 and A9002"),
        ([repeated(1_000_000, 9, text("x" * 999))], "'A', cell A10: its repeats would expand"),
        ([repeated(1, 1, text('<text:s text:c="9000000000"/>'))], "'A', cell A10: its repeats"),
    ],
)
def test_repeats_of_an_open_document_are_counted(read, rows, cause):
    assert read(with_rows(*rows)).error.startswith(f"in.book, sheet {cause}")


def test_open_document_may_repeat_empty_cells_to_the_end_of_the_sheet(read):
    rows = read(with_rows(repeated(2, 2), repeated(1_048_565, 16_384, ">"))).rows
    assert rows[-3:] == [(7, 7), (1, 1), (1, 1)]


def test_far_cells_of_an_old_workbook_take_no_room_for_the_empty_ones(read):
    book, out = xlwt.Workbook(), io.BytesIO()
    for name in "ABCDEFGH":
        sheet = book.add_sheet(name)
        for row, column, value in [
            (0, 0, "a"),
            (0, 255, "b"),
            (1, 0, 1),
            (1, 255, 2),
            (9999, 0, 3),
        ]:
            sheet.write(row, column, value)
    book.save(out)
    assert read(out.getvalue()).rows == [(1, 2), (3, None)]

    tracemalloc.start()  # The first read has imported what it needs.
    try:
        read(out.getvalue())
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("made", [workbook, old_workbook, partial(binary_workbook, shares=True)])
def test_long_text_counts_once_for_each_cell_that_has_it(read, monkeypatch, made):
    for module in ("shared_texts", "package"):
        monkeypatch.setattr(f"falaj.steps.excel.{module}.MAX_TEXT_BYTES", 3000)
    long, short = ["x" * 60], ["y"]

    assert len(read(made([["a"], long, *[short] * 60])).rows) == 61
    assert "its cells repeat long texts" in read(made([["a"], short, *[long] * 60])).error
