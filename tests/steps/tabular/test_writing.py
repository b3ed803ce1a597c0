import csv
import json
import signal
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import openpyxl
import polars as pl
import pytest

from falaj.steps.writing.atomic import replace_file
from falaj.values.json_form import to_json

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "{=1}"]
MOMENT = datetime(2026, 1, 2, 3, 4, 5)
PLAIN = pl.DataFrame(
    {
        "text": ['مسقط "a",\nb', None],
        "n": [-1, 2**60],
        "x": [0.1, 1e-7],
        "money": [Decimal("1.50"), None],
        "day": [date(2026, 1, 2), None],
        "at": [MOMENT, MOMENT.replace(microsecond=250_000)],
        "utc": [MOMENT.replace(tzinfo=UTC), None],
        "zoned": [MOMENT.replace(tzinfo=ZoneInfo("Asia/Muscat"), microsecond=7), None],
        "clock": [time(1, 2), time(1, 2, 3, 4)],
        "ok": [True, None],
    }
)
RICH = PLAIN.with_columns(x=float("nan"), tags=["a"], wait=timedelta(hours=1), raw=b"\xff")


@pytest.fixture
def write(step):
    return lambda path, table, **settings: step("file.write", {"path": path, **settings}, t=table)


def cells(path):
    sheets = openpyxl.load_workbook(path)
    return {sheet.title: [list(row) for row in sheet.iter_rows()] for sheet in sheets}


def test_parquet_keeps_everything_and_folders_are_made(write, tmp_path):
    path = tmp_path / "a" / "b" / "t.parquet"
    output = write("a/b/t.parquet", RICH).output
    size = path.stat().st_size
    assert output == {"path": str(path), "format": "parquet", "rows": 2, "bytes": size}
    assert pl.read_parquet(path).equals(RICH)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("table", [PLAIN, RICH, PLAIN.clear()])
def test_json_of_a_table_is_falajs_json_form(write, tmp_path, table):
    expected = to_json(table.to_dicts())
    assert write("t.json", table).output["rows"] == write("t.jsonl", table).output["rows"]
    assert json.loads((tmp_path / "t.json").read_bytes()) == expected
    assert list(map(json.loads, (tmp_path / "t.jsonl").read_bytes().splitlines())) == expected


def test_json_takes_any_value_and_csv_does_not(write, tmp_path):
    value = {"total": Decimal("1.10"), "big": 2**70}
    assert write("v.txt", value, format="json").output["rows"] is None
    assert json.loads((tmp_path / "v.txt").read_bytes()) == {"total": "1.10", "big": 2**70}
    assert "is a mapping, not a table" in write("v.csv", value).error


def test_csv_reads_back_as_it_was(write, step):
    table = PLAIN.select("text", "x", "money", "day", "at", "utc", "ok")
    assert write("t.csv", table, bom=True).output["rows"] == 2
    assert step("csv.read", {"path": "t.csv", "types": {"money": "decimal"}}).rows == table.rows()


def test_csv_spells_out_nested_values_and_keeps_an_empty_tables_header(write, tmp_path):
    write("t.tsv", RICH.select("tags", "wait", "raw").head(1))
    assert (tmp_path / "t.tsv").read_text() == 'tags\twait\traw\n"[""a""]"\tPT3600S\t/w==\n'
    write("t.csv", PLAIN.select("n", "x").clear())
    assert (tmp_path / "t.csv").read_text() == "n,x\n"


def test_csv_text_is_never_a_formula_and_numbers_stay_numbers(write, tmp_path):
    write("t.csv", pl.DataFrame({"=head": [*FORMULAS[:5], "-5", None], "n": -1}))
    with (tmp_path / "t.csv").open(newline="") as file:
        texts, numbers = zip(*csv.reader(file), strict=True)
    assert list(texts) == [*("'" + text for text in ["=head", *FORMULAS[:5]]), "-5", ""]
    assert set(numbers[1:]) == {"-1"}


@pytest.mark.parametrize("name", ["t.csv", "t.tsv"])
@pytest.mark.usefixtures("either_size")
def test_csv_text_that_was_guarded_is_read_back_the_same(write, step, name):
    texts = [*FORMULAS, "+968 9123 4567", " =1", "'=1", "''@a", "'-5", "-5", "'tis", "a,'=b", None]
    table = pl.DataFrame({"=head": texts, "'@n": 1, "name": "O'Neill"})
    write(name, table)
    read = step("csv.read", {"path": name})
    assert read.output.equals(table)
    assert "Column '=head': the ' that" in read.log and "the header: the ' that" in read.log
    assert "Column 'name'" not in read.log
    kept = step("csv.read", {"path": name, "unescape_formulas": False})
    assert kept.output["'=head"][0] == "'=1+1" and "taken off" not in kept.log


@pytest.mark.parametrize("end", ["", "\nSource: the register\n"])
@pytest.mark.parametrize("row", [10_000, 39_999])
def test_guard_far_down_a_csv_file_is_taken_off(read, row, end):
    lines = ["1,amal\n"] * 40_000
    lines[row] = "1,'@amal\n"
    assert read("n,who\n" + "".join(lines) + end).output["who"][row] == "@amal"


def test_nanoseconds_are_read_and_written_as_json(read, write, tmp_path):
    written = ["2026-01-01T00:00:00.123456789", "2026-01-01T00:00:01"]
    write("t.json", read("at\n" + "\n".join(written)).output.with_columns(tags=["a"]))
    rows = [{"at": at, "tags": ["a"]} for at in written]
    assert json.loads((tmp_path / "t.json").read_text()) == rows


def test_nanoseconds_are_in_a_tables_json_form_and_preview(read):
    run = read("at\n2026-01-01T00:00:00.123456789").run
    rows = [{"at": "2026-01-01T00:00:00.123456789"}]
    assert run.to_json()["output"]["preview"] == rows
    assert to_json(run.stored_output.peek()) == rows


def test_workbook_text_stays_text(write, tmp_path):
    texts = [*FORMULAS, "00123", "https://example.com", "<r><t>x</t></r>"]
    write("t.xlsx", pl.DataFrame({"=head": texts}))
    found = [(cell.value, cell.data_type) for [cell] in cells(tmp_path / "t.xlsx")["t"]]
    assert found == [(text, "s") for text in ["=head", *texts]]


def test_workbook_has_real_numbers_and_dates_and_loses_no_digit(write, tmp_path):
    written = write("t.xlsx", RICH.drop("text").with_columns(old=date(1850, 1, 1)))
    header, first, second = cells(tmp_path / "t.xlsx")["t"]
    row = {name.value: cell.value for name, cell in zip(header, first, strict=True)}
    assert row == {
        "n": -1,
        "x": "NaN",
        "money": 1.5,
        "day": datetime(2026, 1, 2),
        "at": MOMENT,
        "utc": "2026-01-02T03:04:05Z",
        "zoned": "2026-01-02T03:04:05.000007+04:00",
        "clock": time(1, 2),
        "ok": True,
        "tags": '["a"]',
        "wait": "PT3600S",
        "raw": "/w==",
        "old": "1850-01-01",
    }
    assert second[0].value == str(2**60) and "column 'n': 1 of the values" in written.log


def test_several_parents_make_several_sheets(step, tmp_path):
    parents = {"a" * 40: [{"x": 1}], "a" * 41: PLAIN.clear(), "none": []}
    assert step("file.write", {"path": "t.xlsx"}, **parents).output["rows"] == 1
    assert list(cells(tmp_path / "t.xlsx")) == ["a" * 31, "a" * 29 + " 2", "none"]
    assert "holds one table" in step("file.write", {"path": "t.csv"}, **parents).error


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (pl.select(n=pl.repeat(1, 1_048_576)), "has 1,048,576 rows, and Excel holds 1,048,575"),
        ([{"a": "x"}, {"a": "x" * 32_768}], "column 'a': row 2 has 32,768 characters"),
    ],
)
def test_excels_limits_are_refused_and_the_target_stays(write, tmp_path, table, expected):
    target = tmp_path / "out" / "t.xlsx"
    target.parent.mkdir()
    target.write_text("old")
    assert expected in write("out/t.xlsx", table).error
    assert (list(target.parent.iterdir()), target.read_text()) == ([target], "old")


def test_replaced_file_keeps_its_mode_and_its_link(write, tmp_path):
    real = tmp_path / "real.csv"
    real.touch(0o600)
    (tmp_path / "link.csv").symlink_to(real)
    write("link.csv", [{"a": 1}])
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("a\n1\n", 0o600)


def test_folder_is_not_a_target(write, tmp_path):
    (tmp_path / "t.csv").mkdir()
    assert "It is a folder" in write("t.csv", PLAIN).error


def test_killed_write_leaves_the_target_and_the_next_leaves_no_litter(write, tmp_path):
    target = tmp_path / "out" / "t.csv"
    target.parent.mkdir()
    target.write_text("old")
    script = (
        "import os, sys, pathlib; from falaj.steps.writing.atomic import replace_file; "
        "replace_file(pathlib.Path(sys.argv[1]), "
        "lambda file: (file.write(b'half' * 9000), os.kill(os.getpid(), 9)))"
    )
    assert subprocess.run([sys.executable, "-c", script, target]).returncode == -signal.SIGKILL
    assert (len(list(target.parent.iterdir())), target.read_text()) == (2, "old")
    write("out/t.csv", [{"a": 1}])
    assert (list(target.parent.iterdir()), target.read_text()) == ([target], "a\n1\n")


def test_two_writers_of_one_file_never_mix(tmp_path):
    target = tmp_path / "t"

    def slow(file):
        file.write(b"slow " * 9000)
        replace_file(target, lambda other: other.write(b"quick"))
        assert target.read_bytes() == b"quick"

    replace_file(target, slow)
    assert (list(tmp_path.iterdir()), target.read_bytes()) == ([target], b"slow " * 9000)


_FULL_DISK = """
import resource, sys, polars as pl
from falaj import Engine, Pipeline

table = pl.select(pl.int_range(60_000).hash().cast(pl.String).alias("a"))

def fill_the_disk(data):
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, -1))

for kind in ("csv", "json", "parquet", "xlsx"):
    resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
    settings = {"path": f"out/t.{kind}", "data": "{{ inputs.table }}"}
    steps = {
        "fill": {"uses": "call", "with": {"function": "__main__:fill_the_disk"}},
        "it": {"uses": "file.write", "needs": "fill", "with": settings},
    }
    with Engine(home=kind) as engine:
        pipeline = Pipeline.from_dict({"name": "t", "steps": steps}, folder=".")
        print(engine.run(pipeline, {"table": table}).error.message)
"""


def test_full_disk_is_explained_and_leaves_nothing(tmp_path):
    command = [sys.executable, "-c", _FULL_DISK]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.count("The file is as it was") == 4, done.stdout + done.stderr
    assert list((tmp_path / "out").iterdir()) == []
