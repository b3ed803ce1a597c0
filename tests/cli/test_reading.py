import csv
import io
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

PEOPLE = [
    {"id": 2**62 + 1, "name": "أحمد", "owed": "12345678901234567890.10"},
    {"id": 2, "name": "=SUM(A1)", "owed": None},
]


def test_reading_makes_no_home(falaj):
    assert falaj("runs", "--json").json == []
    assert [falaj(name, "last").status for name in ("show", "output", "logs")] == [2, 2, 2]
    assert not Path(".falaj").exists()


def test_runs_lists_newest_first_within_a_workspace(falaj, document):
    good = falaj("run", document({"a": {"value": 1}}), "--json").json["id"]
    bad = falaj("run", document({"a": "broken"}), "--json").json["id"]

    def listed(*options):
        return [run["id"] for run in falaj("runs", "--json", *options).json]

    assert listed() == [bad, good]
    assert listed("--limit", "1") == [bad]
    assert listed("--status", "completed") == [good]
    assert listed("--workspace", "other") == []
    rows = [line.split()[:3] for line in falaj("runs").out.splitlines()[1:]]
    assert rows == [[bad, "test", "failed"], [good, "test", "completed"]]


def test_show_gives_what_run_gave_and_exits_0_for_a_failure(falaj, document):
    each = {"uses": "for_each", "with": {"items": [2, 3]}, "steps": {"one": "odd_fails"}}
    ran = falaj("run", document({"each": each}), "--json").json

    shown, step = falaj("show", ran["id"][:8]), falaj("show", "last", "each[1].one")

    assert falaj("show", "last", "--json").json == ran
    assert shown.status == step.status == 0
    assert "each[1].one  ValueError: odd" in shown.out and f"falaj retry {ran['id']}" in shown.out
    assert "helpers.py" in step.out
    assert "Did you mean 'each'" in falaj("show", "last", "eech").err


def test_prints_become_logs_and_are_shown_as_text(falaj, document):
    ran = falaj("run", document({"a": "chatty", "b": {"value": 1}}))

    assert "printed" not in ran.out + ran.err
    assert falaj("logs", "last").out.endswith("a  printed [bold]text[/bold] \\x1b[2J\n")
    assert r"[bold]text[/bold] \x1b[2J" in falaj("show", "last", "a").out
    assert falaj("logs", "last", "--json").json[0]["text"] == "printed [bold]text[/bold] \x1b[2J"
    assert falaj("logs", "last", "b", "--json").json == []


def test_output_gives_a_table_in_each_format(falaj, document):
    falaj("run", document({"people": "people", "n": {"value": 5}}))

    as_csv = falaj("output", "last", "people", "--format", "csv").out
    as_parquet = falaj("output", "last", "people", "--format", "parquet").raw

    assert falaj("output", "last", "people").json == PEOPLE
    assert falaj("output", "last", "--json").json == {"people": PEOPLE, "n": 5}
    assert [row["name"] for row in csv.DictReader(io.StringIO(as_csv))] == ["أحمد", "'=SUM(A1)"]
    assert pl.read_parquet(as_parquet)["owed"][0] == Decimal(PEOPLE[0]["owed"])


def test_output_is_whole_where_run_shows_a_preview(falaj, document):
    ran = falaj("run", document({"a": "many"}))

    assert "First 10 of 200,000 rows" in ran.out and "falaj output" in ran.out
    assert falaj("output", "last").json == [{"n": n} for n in range(200_000)]


def test_an_integer_of_any_size_is_printed_exactly(falaj, document):
    digits = "1" + "0" * 5000

    assert falaj("run", document({"a": "huge"})).out.splitlines()[0] == digits
    assert falaj("output", "last").out == f"{digits}\n"
    assert digits in falaj("show", "last", "--json").out


def test_csv_is_exact_in_a_file_and_harmless_in_a_terminal(falaj, document):
    falaj("run", document({"a": {"value": [{"text": "a\x1b[2J"}]}}))

    assert falaj("output", "last", "--format", "csv").out == "text\na\x1b[2J\n"
    assert falaj("output", "last", "--format", "csv", tty=True).out == "text\na\\u001b[2J\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["a", "--format", "parquet"], "--format parquet > output.parquet"),
        (["a", "--format", "csv"], "not a table"),
        (["a", "--format", "csv", "--json"], "Keep one"),
        ([], "has no output"),
    ],
)
def test_output_refuses_what_it_cannot_give(falaj, document, arguments, words):
    falaj("run", document({"a": {"value": 1}, "b": {"call": "broken", "needs": "a"}}))

    result = falaj("output", "last", *arguments, tty=True)

    assert result.status == 2 and words in result.err
