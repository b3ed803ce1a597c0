import os
import subprocess
import sys
import threading
from collections import Counter

import polars as pl
import pytest

from falaj import Engine, Pipeline
from falaj.testing import Harness
from tests.support.model_rules import Failure
from tests.support.models import Say

LABEL = {
    "type": "object",
    "properties": {
        "topic": {"enum": ["bill", "fault"]},
        "score": {"type": "integer"},
        "weight": {"type": "number"},
        "tags": {"type": "array", "items": {"type": "string"}},
        "who": {"type": "object", "properties": {"name": {"type": ["string", "null"]}}},
        "code": {"type": ["string", "integer"]},
    },
    "required": ["topic"],
}


def numbered(count):
    return [{"n": n} for n in range(count)]


@pytest.fixture
def over(llm, model):
    model.answer = lambda asked: f"re {asked.prompt}"

    def run(rows, prompt="{{ row.n }}", **settings):
        return llm(prompt, rows="{{ inputs.rows }}", inputs={"rows": rows}, **settings)

    return run


def test_the_parent_s_table_keeps_its_columns_and_order_and_gains_one(run_steps, model, tmp_path):
    last_was_asked = threading.Event()

    def answer(asked):
        if len(model.asked) == 3:
            last_was_asked.set()
        if "1.75" in asked.prompt:
            last_was_asked.wait(10)
        return asked.prompt.upper()

    model.answer = answer
    settings = {"connection": "model", "prompt": "{{ inputs.word }} {{ row.price }}"}
    steps = {
        "a": {"uses": "csv.read", "with": {"path": "a.csv"}},
        "it": {"uses": "llm", "needs": "a", "with": settings},
    }
    (tmp_path / "a.csv").write_text("id,price\n1,1.75\n2,2.25\n2,2.25\n")

    run = run_steps(steps, {"word": "omr"}, output={"a": "{{ steps.a }}", "it": "{{ steps.it }}"})

    assert run.output["it"].drop("answer").equals(run.output["a"])
    assert run.output["it"]["answer"].to_list() == ["OMR 1.75", "OMR 2.25", "OMR 2.25"]
    assert run.steps["it"].uses == "llm" and run.cost.input_tokens == 300


def test_each_property_is_a_typed_column_even_with_no_rows(over, model):
    full = {"topic": "bill", "score": 3.0, "weight": 2, "tags": ["a"], "who": {}, "code": 7}
    model.when("0", full)
    model.when("1", {"topic": "fault"})

    table = over(numbered(2), keys={"schema": LABEL}).output
    empty = over(pl.DataFrame(schema={"n": pl.Int64}), schema=LABEL).output

    assert table.rows() == [
        (0, "bill", 3, 2.0, ["a"], {"name": None}, "7"),
        (1, "fault", *[None] * 5),
    ]
    assert table.schema == empty.schema and table["score"].dtype == pl.Int64
    assert over(numbered(1), schema=LABEL, column="label").output["label"][0]["topic"] == "bill"


def test_a_column_that_is_taken_is_refused_before_any_call(over, model):
    assert "a second column 'score'" in over([{"n": 1, "score": 2}], schema=LABEL).error
    assert "not a table" in over("text").error
    assert not model.asked


def test_no_more_rows_than_the_concurrency_are_under_way(over, model):
    together = threading.Barrier(4, timeout=10)
    model.answer = lambda asked: str(together.wait())

    assert over(numbered(24), concurrency=4).output.height == 24
    assert model.most_at_once == 4


def test_a_failure_names_its_row_and_a_retry_asks_only_what_is_left(over, model, engine):
    model.when("5", Say("No.", stop="refused"), "re 5")

    it = over(numbered(15), concurrency=3)

    assert it.error.startswith("Row 6: 'gpt-4o-mini' refused")
    run = engine.retry(it.run.id)
    assert run.output["answer"].to_list() == [f"re {n}" for n in range(15)]
    assert len(model.asked) == 16 and run.cost.input_tokens == 1600


def test_collected_errors_are_a_column_but_an_outage_is_not_collected(over, model):
    model.when("1", Failure(400, "Filtered.", "content_filter"))
    model.when("2", {"value": 2**70})
    model.answer = {"value": 4}

    table = over(
        [*numbered(3), {"n": None}], on_row_error="collect", schema={"type": "integer"}
    ).output

    assert table["answer"].to_list() == [4, None, None, None]
    assert table["error"][0] is None and "content filter" in table["error"][1]
    assert "too large" in table["error"][2] and table["error"][3] == "The prompt is empty."
    model.answer = Failure(500)
    assert "answered 500" in over(numbered(1), on_row_error="collect").error


def test_a_rerun_pays_only_for_the_rows_that_are_new(over, model, engine):
    first = over(numbered(5)).run
    rows = [{"n": n} for n in (9, 4, 4, 0)]

    same = engine.rerun(first.id)
    second = engine.rerun(same.id, inputs={"rows": rows})

    assert same.steps["it"].reused
    assert second.output["answer"].to_list() == ["re 9", "re 4", "re 4", "re 0"]
    assert sorted(asked.prompt for asked in model.asked[5:]) == ["4", "9"]
    assert second.cost.input_tokens == 200
    assert engine.rerun(second.id, from_step=["it"]).cost.input_tokens == 400
    model.connect(engine, model="gpt-4o")
    assert engine.rerun(second.id).cost.input_tokens == 400


def test_after_a_kill_no_finished_row_is_paid_for_again(model, tmp_path):
    home, stuck, release = tmp_path / "home", threading.Barrier(5, timeout=60), threading.Event()

    def answer(asked):
        if int(asked.prompt) >= 30 and not release.is_set():
            stuck.wait()
            release.wait(60)
        return f"re {asked.prompt}"

    model.answer = answer
    settings = {
        "connection": "model",
        "rows": numbered(50),
        "prompt": "{{ row.n }}",
        "concurrency": 4,
    }
    with Engine(home=home, work=False) as engine:
        model.connect(engine)
        run = engine.start(Pipeline("p", steps={"it": {"uses": "llm", "with": settings}}))
    command = [sys.executable, "-m", "falaj", "worker", "--until-idle"]
    with subprocess.Popen(command, env={**os.environ, "FALAJ_HOME": str(home)}) as worker:
        try:
            stuck.wait()
        finally:
            worker.kill()
            release.set()

    with Engine(home=home) as engine:
        run = engine.wait(run.id)
        assert run.output["answer"].to_list() == [f"re {n}" for n in range(50)]
    twice = [
        prompt for prompt, times in Counter(a.prompt for a in model.asked).items() if times > 1
    ]
    assert sorted(twice) == ["30", "31", "32", "33"] and run.cost.input_tokens == 5000


def test_it_works_in_a_process_and_from_an_unrecorded_table(run_steps, model):
    model.answer = lambda asked: asked.prompt
    settings = {"connection": "model", "prompt": "{{ steps.word }} {{ row.n }}"}
    steps = {
        "word": {"uses": "value", "record": "none", "with": {"value": "say"}},
        "rows": {"uses": "value", "needs": "word", "with": {"value": numbered(2)}},
        "it": {"uses": "llm", "needs": "rows", "runs_in": "process", "with": settings},
    }

    run = run_steps(steps, limits={"max_cost_usd": 1})

    assert run.output["answer"].to_list() == ["say 0", "say 1"] and run.cost.usd > 0


def test_a_test_replaces_it_by_its_type():
    steps = {"it": {"uses": "llm", "with": {"connection": "c", "prompt": "{{ row.n }}"}}}
    with Harness({"name": "p", "steps": steps}) as harness:
        harness.replace("llm", [{"n": 1, "answer": "one"}])

        assert harness.run().output == [{"n": 1, "answer": "one"}]
