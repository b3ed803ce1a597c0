"""Workbooks that are not .xlsx."""

import struct
from datetime import date, time, timedelta

import pytest

from tests.steps.tabular.workbooks import (
    Formula,
    Merged,
    Shown,
    binary_workbook,
    old_workbook,
    open_document,
)


@pytest.fixture
def read(read_file):
    return lambda content, **settings: read_file("in.book", content, "excel.read", **settings)


@pytest.mark.parametrize("write", [old_workbook, binary_workbook, open_document])
def test_each_format_is_read(read, write):
    rows = [["Prices"], ["item", "price"], ["007", 1 / 3], ["NA", 2]]
    assert read(write(rows)).rows == [("007", 1 / 3), ("NA", 2.0)]


def test_old_workbook_keeps_every_kind_of_cell(read):
    day, clock, long = date(2026, 1, 31), time(8, 30), timedelta(hours=36)
    rows = [
        list("abcdefg"),
        [Merged("Sur", rows=2), Formula("", "#REF!"), Shown(7, "000"), day, clock, long, True],
        [None, 5, Shown(8, "000"), day, clock, long, False],
    ]
    assert read(old_workbook(rows)).rows == [
        ("Sur", "#REF!", "007", day, clock, long, True),
        ("Sur", "5", "008", day, clock, long, False),
    ]


def test_old_workbook_that_is_cut_off_says_so(read):
    assert "in.book is damaged or cut off" in read(old_workbook([["a"], [1]])[:2000]).error


def test_old_workbook_whose_sectors_form_a_ring_is_refused(read):
    def entry(name, kind, child, size):
        named = struct.pack("<64sH", name.encode("utf-16-le"), 2 * len(name) + 2)
        return named + struct.pack(
            "<BB3i36xiI4x", kind, 1, -1, -1, child, 3 if kind == 5 else 0, size
        )

    def chain(*sectors):
        return struct.pack("<128i", *sectors, *[-1] * (128 - len(sectors)))

    head = old_workbook([])[:44] + struct.pack("<8i", 1, 1, 0, 4096, 2, 1, -2, 0) + chain(0)[:436]
    directory = (entry("Root Entry", 5, 1, 512) + entry("Workbook", 2, -1, 100)).ljust(512, b"\0")
    content = head + chain(-3, -2, -2, -2) + directory + chain(1, 0) + bytes(512)

    assert "its sectors are out of order" in read(content).error


def test_binary_workbook_keeps_its_errors_and_codes(read):
    rows = [["a", "b"], [1, Formula("", 0x17)], [2, Shown(5, "00000")], [Formula("", 0x07)]]
    assert read(binary_workbook(rows)).rows == [("1", "#REF!"), ("2", "00005"), ("#DIV/0!", None)]


def test_open_document_keeps_errors_codes_times_and_durations(read):
    def cell(attributes, shown):
        return f"office:value-type={attributes}><text:p>{shown}</text:p>".encode()

    row = [
        cell('"string" office:string-value="" calcext:value-type="error"', "#NUM!"),
        cell('"float" office:value="451"', "00451"),
        cell('"time" office:time-value="PT18H05M00S"', "6:05 PM"),
        cell('"time" office:time-value="PT36H00M00S"', "36:00"),
    ]
    assert read(open_document([list("abcd"), row])).rows == [
        ("#NUM!", "00451", time(18, 5), timedelta(hours=36))
    ]


def test_open_document_has_merged_cells(read):
    def merged(text, **spans):
        spanned = " ".join(f'table:number-{way}-spanned="{n}"' for way, n in spans.items())
        return f'{spanned} office:value-type="string"><text:p>{text}</text:p>'.encode()

    head = [[merged("Shop", rows=2), merged("Q1", columns=2)], [b">", "Jan", "Feb"]]
    table = read(open_document([*head, [merged("Sur", rows=2), 1, 2], [b">", 3, 4]])).output
    assert table.columns == ["Shop", "Q1 Jan", "Q1 Feb"]
    assert table.rows() == [("Sur", 1, 2), ("Sur", 3, 4)]
