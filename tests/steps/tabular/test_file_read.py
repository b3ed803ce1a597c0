import io
from datetime import date
from decimal import Decimal

import polars as pl
import pytest

from tests.steps.tabular.workbooks import workbook

TABLE = pl.DataFrame({"item": ["Dates", "تمر"], "qty": [3, None], "price": [1.5, 2.25]})


def parquet(frame):
    out = io.BytesIO()
    frame.write_parquet(out)
    return out.getvalue()


@pytest.mark.parametrize("extension", ["csv", "tsv", "xlsx", "parquet", "jsonl", "ndjson"])
@pytest.mark.usefixtures("either_size")
def test_table_that_is_written_is_read_back(step, extension):
    assert step("file.write", {"path": f"t.{extension}"}, t=TABLE).output["rows"] == 2
    assert step("file.read", {"path": f"t.{extension}"}).output.equals(TABLE)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("a.JSON", '{"dish":\r\n"Crème brûlée"}', {"dish": "Crème brûlée"}),
        ("a.yml", "dish: Crème brûlée\r\nno: 12:30\r\n", {"dish": "Crème brûlée", "no": "12:30"}),
        ("a.txt", "Crème brûlée\r\n", "Crème brûlée\n"),
    ],
)
def test_text_formats_are_read_however_they_were_saved(read_file, name, text, value, encoding):
    assert read_file(name, text.encode(encoding)).output == value


def test_small_parquet_file_with_many_rows_is_read_whole(read_file):
    many = pl.DataFrame({"n": [1] * 40_000})
    assert read_file("a.parquet", parquet(many)).output.equals(many)


def test_json_numbers_are_exact(read_file):
    output = read_file("a.json", "[0.1, 12345678901234567890123, 99999999999999.99, 1e400]").output
    assert output == [0.1, 12345678901234567890123, Decimal("99999999999999.99"), Decimal("1e400")]


@pytest.mark.usefixtures("either_size")
def test_json_lines_are_a_table_with_keys_and_fractions_that_come_late(read_file):
    text = '\ufeff{"n": 1, "tags": ["a"]}\n\n' + '{"n": 1}\n' * 200 + '{"n": 2.5, "at": {"x": 1}}'
    table = read_file("a.jsonl", text).output
    assert (table.height, table["tags"][0].to_list()) == (202, ["a"])
    assert table.row(-1) == (2.5, None, {"x": 1})


@pytest.mark.parametrize(
    ("first", "written", "late"),
    [
        ("1", '"x"', "x"),
        ('"x"', "1", 1),
        ("1", "true", True),
        ("[1]", "1", 1),
        ("1.5", "1e-400", Decimal("1e-400")),
        ("1.5", "1.23456789e-320", Decimal("1.23456789e-320")),
        ("1", "1" + "0" * 40, 10**40),
        ("{}", "{}", {}),
    ],
)
@pytest.mark.usefixtures("either_size")
def test_json_lines_that_a_table_would_change_are_a_list(read_file, first, written, late):
    outcome = read_file("a.jsonl", f'{{"n": {first}}}\n' * 200 + f'{{"n": {written}}}\n')
    value = outcome.output[-1]["n"]
    assert (value, type(value)) == (late, type(late))
    assert "is given as a list" in outcome.log


@pytest.mark.parametrize(
    "late", ["0.10000000000000001", "9007199254740993", "99999999999999.99", "9007199254740993e0"]
)
@pytest.mark.usefixtures("either_size")
def test_json_lines_with_numbers_that_a_float_would_change_have_decimals(read_file, late):
    table = read_file("a.jsonl", f'{{"n": 23.588}}\n{{"n": {late}}}\n').output
    assert table["n"].to_list() == [Decimal("23.588"), Decimal(late)]


def test_floats_and_decimals_make_one_column_in_a_list_and_across_files(read_file, step, tmp_path):
    lines = ['{"at": {"lat": 23.588}}', '{"at": {"lat": 0.10000000000000001}}']
    rows = [({"lat": Decimal("23.588")},), ({"lat": Decimal("0.10000000000000001")},)]
    assert read_file("a.json", f"[{','.join(lines)}]", table=True).rows == rows
    for day, line in enumerate(lines):
        (tmp_path / f"{day}.jsonl").write_text(line)
    assert step("file.read", {"path": "*.jsonl"}).rows == rows


def test_number_that_no_column_holds_is_refused_for_a_table(read_file):
    error = read_file("a.jsonl", '{"n": 1e-400}', table=True).error
    assert "a.jsonl" in error and "'n' has numbers of over 38 digits" in error


@pytest.mark.parametrize(
    "line",
    [
        '{"a": 1, "a": 2}',
        '{"a": null, "a": null}',
        '{"in": [{"a": 1, "a": 2}]}',
        r'{"a": 1, "\u0061": 2}',
        r'{"a": 1, "a": 2, "s": "\u003a"}',
    ],
)
@pytest.mark.usefixtures("either_size")
def test_json_lines_with_a_repeated_key_are_refused(read_file, monkeypatch, line):
    monkeypatch.setattr("falaj.steps.files.json_lines._BLOCK_BYTES", 64)
    error = read_file("a.jsonl", '{"a": 1}\n' * 30 + line).error
    assert error.startswith("a.jsonl, line 31: the key 'a' is repeated")


def test_text_that_looks_like_keys_numbers_or_half_characters_is_read(read_file):
    line = r'{"s": "\\u003a\u003a \"s\":1e-400 \\ud83d \ud83d\ude00"}'
    rows = [('\\u003a: "s":1e-400 \\ud83d 😀',)]
    assert read_file("a.jsonl", line).rows == rows
    assert read_file("a.json", f"[{line}]", table=True).rows == rows


@pytest.mark.parametrize("nothing", ["", "\n \n", "\ufeff"])
@pytest.mark.usefixtures("either_size")
def test_json_lines_file_with_no_lines_adds_no_rows(read_file, step, tmp_path, nothing):
    assert read_file("1.jsonl", nothing).rows == []
    assert step("file.read", {"path": "*.jsonl"}).rows == []
    (tmp_path / "2.jsonl").write_text('{"a": 1}\n')
    assert step("file.read", {"path": "*.jsonl"}).rows == [(1,)]


@pytest.mark.parametrize("end", ["\r", "\r\n"])
def test_json_lines_are_a_table_with_any_line_end(read_file, end):
    assert read_file("a.jsonl", f'{{"n": 1}}{end}{{"n": 2}}{end}').rows == [(1,), (2,)]


def test_table_setting_fixes_the_shape(read_file):
    assert read_file("a.json", '[{"n": 1}]', table=True).rows == [(1,)]
    assert read_file("a.jsonl", '{"n": 1}', table=False).output == [{"n": 1}]
    assert "mixes int and str" in read_file("a.jsonl", '{"n": 1}\n{"n": "x"}', table=True).error


def test_several_yaml_documents_are_a_list(read_file):
    assert read_file("a.yaml", "# one\n---\na: 1\n...\n--- [2]\n").output == [{"a": 1}, [2]]
    assert read_file("a.yaml", "---\na: 1\n").output == {"a": 1}
    assert read_file("a.yaml", "# nothing\n").output is None


def test_any_other_file_is_kept_as_a_file(read_file, tmp_path):
    file = read_file("logo.png", b"\x89PNG\0").output
    (tmp_path / "logo.png").unlink()
    assert (file.name, file.read_bytes()) == ("logo.png", b"\x89PNG\0")
    assert read_file("a.csv", "a\n1\n", format="file").output.size == 4
    assert read_file("a.dat", "a\n1\n", format="csv").rows == [(1,)]


def test_glob_gives_one_table_or_a_list_however_many_match(step, tmp_path):
    (tmp_path / "t1.csv").write_text("n,day\n1,2026-01-31\n")
    (tmp_path / "t2.parquet").write_bytes(parquet(pl.DataFrame({"n": [2.5]})))
    (tmp_path / "t3.xlsx").write_bytes(workbook([["n"], [3]]))
    (tmp_path / "only.json").write_text('{"a": 1}')
    rows = step("file.read", {"path": "t?.*"}).rows
    assert rows == [(1.0, date(2026, 1, 31)), (2.5, None), (3.0, None)]
    assert step("file.read", {"path": "*.json"}).output == [{"a": 1}]


def with_bad_page():
    data = bytearray(parquet(pl.DataFrame({"n": range(5000)})))
    data[40:400] = bytes(360)
    return bytes(data)


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
BAD = [
    ("a.json", "", "a.json is empty"),
    ("a.json", '{"a":\n[1, ', "line 2, column 5: this is not valid JSON"),
    ("a.json", '{"a": 1,}', "Remove the comma"),
    ("a.json", '{"a": 1}\n{"a": 2}', "set 'format' to jsonl"),
    ("a.json", '{"a": 1, "a": 2}', "the key 'a' is repeated"),
    ("a.json", "[" * 100_000, "nested too deeply"),
    ("a.json", "1" * 5000, "too long"),
    ("a.jsonl", '{"a": 1}\n{"a": "cu', "line 2, column 7"),
    ("a.jsonl", '{"a": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested too deeply"),
    ("a.jsonl", '{"a": "x"}\n{"a": "\\ud83d"}', r"line 2, column 8: \ud83d is half"),
    ("a.json", '[\n"\\uDC00"]', r"line 2, column 2: \uDC00 is half"),
    ("a.yaml", "a: 1\n---\nb: 1\nb: 2\n", "a.yaml, line 4: The key 'b' is repeated"),
    ("a.yaml", ALIASES, "aliases expanded"),
    ("a.yaml", "a: !!python/name:os.getcwd\n", "tag"),
    ("a.txt", "تمر\nتمر".encode()[:-1], "a.txt, line 2: the text is not utf-8"),
    ("a.txt", b"%PDF-1.7", "is a PDF"),
    ("a.parquet", parquet(TABLE)[:-20], "a.parquet is damaged"),
    ("a.parquet", with_bad_page(), "a.parquet is damaged"),
    ("a.csv", "day\n01/02/2026\n", "'date_order' to dmy or mdy. For such settings, use csv.read."),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD, ids=[cause for *_, cause in BAD])
def test_bad_file_fails_with_its_name_and_the_cause(read_file, name, content, cause):
    error = read_file(name, content).error
    assert error.startswith(name) and cause in error
