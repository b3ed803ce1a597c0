import json
import threading
from decimal import Decimal

import pytest

from falaj import Engine, Pipeline
from falaj.testing import Harness
from tests.support.models import FakeModel, Say, use
from tests.support.paths import EXAMPLES

NAME = "plan-and-review"
TASKS = ["costs", "history", "risks"]


@pytest.fixture
def engine(example):
    with Engine(work="own") as opened:
        yield opened


@pytest.fixture
def model(engine):
    """Each reply costs a cent, and the one on history never ends."""
    never = threading.Event()

    def research(asked):
        if asked.prompt == "history":
            return Say("Slow " * 9, pause=never)
        return (
            json.loads(asked.results[0])[0]
            if asked.results
            else use("search_notes", word=asked.prompt)
        )

    with FakeModel() as fake:
        fake.connect(engine, prices={"gpt-4o-mini": "100/0"})
        fake.when("Split a topic", {"value": TASKS})
        fake.when("research task", research)
        fake.when("Add a summary.", "In short: it is work.")
        fake.answer = lambda asked: " ".join(json.loads(asked.prompt)["findings"])
        yield fake
        never.set()


def answered(model):
    return [asked.prompt for asked in model.asked if asked.prompt != "history"]


def test_two_of_three_agents_feed_a_draft_that_is_revised_until_approved(example, engine, model):
    asking = example.run("run", 3).err
    assert "twenty working days" in asking and "Pumped wells" in asking
    example.run("reject", 3)
    example.run("approve")

    run = engine.get("report")
    assert (run.output, run.steps["research[1].answer"].status) == (
        "In short: it is work.",
        "cancelled",
    )
    assert [role for role, _ in model.asked[-1].messages] == ["user", "assistant", "user"]
    # Seven replies, and an estimate of the stopped one if that had begun.
    assert Decimal("0.07") <= run.cost.usd < Decimal("0.09")
    assert str(run.cost.input_tokens) in example.run("costs").out


def test_the_cap_stops_the_run_and_a_higher_one_repeats_no_finished_call(example, engine, model):
    path = example.folder / "pipeline.yaml"
    model.answer = Say("A dear draft.", tokens=(5000, 0))
    waiting = engine.run(Pipeline.load(path), {"topic": "irrigation"})
    calls = len(answered(model))

    stopped = engine.reject(waiting, form={"note": "Add a summary."})

    assert "max_cost_usd" in stopped.error.message and len(answered(model)) == calls
    path.write_text(path.read_text().replace("max_cost_usd: 0.5", "max_cost_usd: 1"))
    again = engine.rerun(stopped)
    assert engine.approve(again).output == "In short: it is work."
    assert answered(model)[calls:] == ["Add a summary."]


def test_the_quorum_outlives_a_failed_task_and_the_review_is_bounded():
    with Harness(EXAMPLES / NAME / "pipeline.yaml") as harness:
        harness.replace("agent", "A draft.").replace("plan", TASKS)
        harness.replace("answer", lambda item: item)
        harness.replace("research[0].answer", ConnectionError("reset"))
        harness.run({"topic": "wells"})
        assert harness.settings("draft")["prompt"]["findings"] == ["history", "risks"]

        statuses = [harness.reject().status for _ in range(5)]
        assert statuses == ["waiting"] * 4 + ["failed"]
