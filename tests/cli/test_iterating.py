"""Stopping, looking, changing and rerunning."""

import shutil
from pathlib import Path

import polars as pl
import pytest

CHAIN = {
    "a": {"value": 1, "schema": {"type": "integer"}},
    "b": {"value": "{{ data + 1 }}", "needs": "a"},
    "c": {"value": "{{ data * 10 }}", "needs": "b"},
}
PASS_ON = {"a": {"value": 1}, "b": {"value": "{{ data }}", "needs": "a"}}


def each(items, **inner):
    return {"each": {"uses": "for_each", "with": {"items": items}, "steps": inner}}


def test_a_paused_run_shows_the_data_and_goes_on_a_step_at_a_time(falaj, document):
    paused = falaj("run", document(CHAIN), "--break", "b")
    stepped = falaj("resume", "last", "--step", "--set", "a=4")

    assert (paused.status, paused.out, stepped.status) == (3, "", 3)
    assert "Stopped before b.\nIt will get:\n1\n" in paused.err
    assert "Stopped before c.\nIt will get:\n5\n" in stepped.err
    assert falaj("resume", "last", "--json").json["output"] == 50


def test_start_keeps_breakpoints_and_the_dry_run_for_the_worker(falaj, document):
    falaj("start", document(CHAIN), "--break", "c", "--dry-run")
    falaj("worker", "--until-idle")

    run = falaj("show", "last", "--json").json
    assert (run["status"], run["dry_run"], run["waiting_for"][0]["step"]) == ("paused", True, "c")


def test_a_block_in_a_paused_run_does_not_look_as_if_it_runs(falaj, document):
    falaj("run", document(each([1, 2], one={"value": 1})), "--break", "each.one")

    for shown in (falaj("show", "last").out, falaj("show", "last", "each").out):
        assert "paused" in shown and "running" not in shown


def test_set_reads_a_file_by_its_extension(falaj, document):
    Path("t.csv").write_text("code;n\n007;1\n")
    Path("t.JSON").write_text('{"n": 1}')
    Path("t.txt").write_text("[1]")
    pl.DataFrame({"n": [2**62 + 1]}).write_parquet("t.parquet")
    falaj("run", document(PASS_ON))

    def given(file):
        return falaj("rerun", "last", "--set", f"a=@{file}", "--json").json["output"]

    assert given("t.csv")["preview"] == [{"code": "007", "n": 1}]
    assert given("t.parquet")["preview"] == [{"n": 2**62 + 1}]
    assert given("t.JSON") == {"n": 1}
    assert Path(given("t.txt")["path"]).read_text() == "[1]"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ('a="one"', "integer"),
        ("a=one", "not JSON"),
        ("aa=1", "Did you mean 'a'"),
        ("a=@absent.csv", "No such file"),
        ("a=@.", "a folder"),
        ("a=@bad.parquet", "cannot be read from bad.parquet"),
        ("a=@bad.csv", "cannot be read from bad.csv"),
    ],
)
def test_a_bad_set_is_refused_and_changes_nothing(falaj, document, given, cause):
    Path("bad.parquet").write_text("not a Parquet file at all")
    Path("bad.csv").write_text('a,b\n1,"open\n')
    before = falaj("run", document(CHAIN), "--break", "b", "--json").json

    refused = falaj("resume", "last", "--set", given)

    assert refused.status == 2 and cause in refused.err
    assert falaj("show", "last", "--json").json == before


def test_a_rerun_says_what_it_reused_and_why_the_rest_ran(falaj, document):
    falaj("run", document(CHAIN))
    document({**CHAIN, "c": {"value": "{{ data * 100 }}", "needs": "b"}})

    edited, rewound = falaj("rerun", "last"), falaj("rerun", "last", "--from", "b")

    assert edited.out.startswith("200\n") and "Reused a, b: computed " in edited.err
    assert "Ran c: its setting 'value' changed." in edited.err
    assert "Ran b, c: the run was rewound" in rewound.err


def test_a_rerun_of_many_items_is_told_in_a_few_lines(falaj, document):
    falaj("run", document(each(list(range(300)), one={"value": "{{ item }}"})))
    document(each(list(range(500)), one={"value": "{{ item }}"}))

    told = falaj("rerun", "last").err

    assert "Reused each.one (300 items)" in told and "Ran each.one (200 items)" in told
    assert "each[" not in told


def test_rerun_reads_inputs_as_the_document_that_it_uses_declares(falaj, document):
    steps = {"a": {"value": "{{ inputs.n }}"}}
    falaj("run", document(steps, inputs={"n": {"type": "integer"}}), "-i", "n=1")
    other = document(steps, "other.json", inputs={"n": {"type": "string"}})

    def output(*options):
        return falaj("rerun", "last", "--json", *options).json["output"]

    assert output("-i", "n=007") == 7
    assert output("-i", "n=8", "--pipeline", other) == "8"
    Path(other).unlink()
    assert output("-i", "n=9") == "9"


def test_a_missing_output_is_said_first_and_hides_nothing_else(falaj, document):
    falaj("run", document({"a": "people"}))
    shutil.rmtree(".falaj/falaj.db-blobs")

    shown = falaj("show", "last", "a")
    again = falaj("rerun", "last")

    assert shown.status == 0 and "helpers:people" in shown.out and "cannot be read" in shown.out
    assert again.err.startswith("The stored output of 'a' is missing") and again.status == 0


def test_a_rerun_asks_before_it_repeats_an_effect(falaj, document):
    steps = {"send": {"value": "{{ inputs.n }}", "effect": "once"}}
    falaj("run", document(steps), "-i", "n=1")

    asked = falaj("rerun", "last", "-i", "n=2")

    assert asked.status == 3 and "Stopped before send, to ask first" in asked.err
    assert falaj("resume", "last").status == 2
    assert falaj("resume", "last", "--repeat", "send", "--json").json["output"] == 2


def test_a_dry_run_says_what_it_left_out(falaj, document):
    write = {"uses": "file.write", "needs": "rows", "with": {"path": "{{ item }}.csv"}}
    steps = each(list(range(30)), rows={"value": [{"n": 1}]}, write=write)

    told = falaj("run", document(steps), "--dry-run").err

    assert "Left out each[0].write. It would run file.write:\n  path: 0.csv\n" in told
    assert "Also left out each.write (27 items)." in told and not Path("0.csv").exists()


def test_a_dry_run_says_what_its_children_left_out(falaj, document):
    send = {"uses": "shell", "with": {"command": "touch sent"}}
    inner = {"uses": "pipeline", "with": {"pipeline": {"name": "inner", "steps": {"send": send}}}}

    told = falaj("run", document({"inner": inner}), "--dry-run").err

    assert "Left out inner.send. It would run shell:" in told and "nothing was" not in told


def test_show_gives_all_about_a_step(falaj, document):
    steps = {
        "first": {"value": 10**30, "save": "big"},
        "second": {"call": "flaky", "needs": "first", "retry": {"attempts": 2, "delay": 0}},
        "third": {"value": "n is {{ inputs.n }}", "needs": "second"},
    }
    falaj("run", document(steps), "-i", "n=7")

    shown = falaj("show", "last", "second").out

    assert f"Inputs\nn: 7\n\nSettings\nfunction: helpers:flaky\n\nData\n{10**30}\n" in shown
    assert f"State\nn: 7\nbig: {10**30}\n\nOutput\n2\n\nSchema\n" in shown
    assert '"integer"' in shown and "ValueError: not yet" in shown and "in attempts" in shown
    assert "Settings\nvalue: n is 7\n" in falaj("show", "last", "third").out
    assert "━" in falaj("show", "last").out
