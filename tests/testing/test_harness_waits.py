import json

import pytest

from falaj import InputError, RefusedError
from falaj.testing import Harness, UnreplacedStepError
from tests.support.steps import document, value
from tests.workflows.kit import flow


def test_sleeps_pass_by_the_clock():
    steps = {"nap": flow("sleep", {"for": "7d"}), "after": value("awake", needs="nap")}
    with Harness(document(steps)) as harness:
        assert harness.run().output == "awake"
        assert harness.run(skip_delays=False).status == "waiting"
        assert harness.advance("6d").status == "waiting"
        assert harness.advance("1d").output == "awake"


def test_a_timeout_passes_only_when_asked():
    with Harness(document({"paid": flow("signal", {"name": "paid"}, timeout="1h")})) as harness:
        assert harness.run().status == "waiting"
        assert harness.signal("paid", 5).output == 5
        harness.run()
        assert harness.advance("2h").error.type == "Timeout"


def test_a_deadline_comes_before_a_later_sleep_ends():
    steps = {"nap": flow("sleep", {"for": "2d"}), "after": value(1, needs="nap")}
    with Harness(document(steps, deadline="1d")) as harness:
        run = harness.run()
        assert (run.status, run.steps["after"].attempts) == ("failed", 0)


def test_a_paused_run_still_times_out():
    with Harness(document({"ask": flow("approval", {}, timeout="1h")})) as harness:
        harness.engine.pause(harness.run())
        assert harness.advance("30m").status == "paused"
        assert harness.advance("1h").status == "failed"


CHILD = {
    "name": "child",
    "steps": {
        "nap": flow("sleep", {"for": "1h"}),
        "ask": flow("approval", {}, needs="nap"),
        "go": flow("signal", {"name": "go"}, needs="ask"),
        "send": value("real", needs="go", effect="once"),
    },
}


@pytest.mark.parametrize("named", ["child", "child.json", CHILD], ids=["name", "file", "inline"])
def test_children_share_the_stand_ins_the_clock_and_the_answers(named, tmp_path):
    (tmp_path / "child.json").write_text(json.dumps(CHILD))
    parent = tmp_path / "parent.json"
    parent.write_text(json.dumps(document({"call": flow("pipeline", {"pipeline": named})})))
    with Harness(parent, published=[CHILD] if named == "child" else []) as harness:
        harness.replace("send", "stand-in").run()
        harness.approve()
        run = harness.signal("go")

        assert (run.pipeline, run.output) == ("test", "stand-in")


def test_a_childs_unreplaced_effect_fails_the_test():
    child = document({"pay": value(effect="once")})
    with Harness(document({"call": flow("pipeline", {"pipeline": child})})) as harness:
        with pytest.raises(UnreplacedStepError, match="'pay'"):
            harness.run()
        assert harness.calls("pay") == [{"value": None}]


def test_children_that_are_not_waited_for_are_carried_on_and_answered():
    start = {"start": flow("pipeline", {"pipeline": CHILD, "wait": False})}
    steps = {"each": flow("for_each", {"items": [1, 2]}, steps=start)}
    with Harness(document(steps)) as harness:
        first, second = harness.replace("send", "stand-in").run().output

        assert len(harness.engine.approvals()) == 2
        with pytest.raises(RefusedError, match=f"run= one of: {first}, {second}"):
            harness.approve()
        assert harness.reject(run=first).status == "completed"
        assert harness.approve().id == second
        assert harness.signal("go").output == "stand-in"


def test_a_connection_is_given_with_its_type():
    steps = {"save": flow("sql.write", {"connection": "db", "table": "t", "create": True})}
    steps["save"]["with"]["data"] = [{"n": 1}]
    fields = {"url": "sqlite:///test.db"}
    with Harness(document(steps), connections={"db": {"type": "sql", **fields}}) as harness:
        assert harness.allow("save").run().output["inserted"] == 1
    with pytest.raises(InputError, match="'db' needs a 'type'"):
        Harness(document(steps), connections={"db": fields})
