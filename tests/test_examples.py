import io
import json
import re
import shlex
from pathlib import Path

import pytest

from falaj.cli.main import execute
from falaj.testing import Harness

ROOT = Path(__file__).parent.parent
SAGA = ROOT / "examples/order-saga/pipeline.yaml"
PLAN = ROOT / "examples/plan-and-review/pipeline.yaml"
NOTES = "Notes on the costs of irrigation.\nNotes on the risks of irrigation."


@pytest.mark.parametrize(
    ("example", "output"),
    [
        (SAGA, {"payment": "payment-1042", "tracking": "TR-7"}),
        (PLAN, f"{NOTES}\nAdded: a summary."),
    ],
    ids=["saga", "plan"],
)
def test_the_readmes_commands_complete_the_run(example, output, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("FALAJ_HOME", str(tmp_path))
    statuses = []
    for line in re.findall(r"^falaj (.*)", example.with_name("README.md").read_text(), re.M):
        out = io.StringIO()
        statuses.append(execute([*shlex.split(line), "--json"], out, io.StringIO()))

    assert statuses == [3, 3, 0]
    assert json.loads(out.getvalue())["output"] == output


@pytest.fixture
def saga():
    with Harness(SAGA) as harness:
        yield harness.allow("charge").allow("charge.compensate")


def deeds(harness, run):
    return [line.text.split()[0] for line in harness.engine.logs(run)]


def test_a_small_order_needs_no_approval_and_is_undone_on_cancel(saga):
    [wait] = saga.run({"order": "1", "amount": 20}).waiting_for
    run = saga.cancel()

    assert (wait.remaining, run.status) == (("shipped",), "cancelled")
    assert deeds(saga, run) == ["Reserved", "Charged", "Refunded", "Released"]


def test_a_rejected_order_is_released_and_never_charged(saga):
    saga.run({"order": "1", "amount": 900})
    run = saga.reject()

    assert run.error.message == "The order was declined."
    assert deeds(saga, run) == ["Reserved", "Released"]


def test_an_order_that_never_ships_is_refunded(saga):
    saga.run({"order": "1", "amount": 20})
    assert saga.advance("2d").status == "waiting"
    run = saga.advance("2d")

    assert (run.status, run.error.step) == ("failed", "shipping")
    assert deeds(saga, run) == ["Reserved", "Charged", "Refunded", "Released"]


def test_the_quorum_outlives_a_failed_task_and_the_review_is_bounded():
    with Harness(PLAN) as harness:
        harness.replace("research[0].look_up", ConnectionError("reset"))
        [wait] = harness.run({"topic": "wells"}).waiting_for
        assert "history of wells" in wait.message and "costs" not in wait.message

        statuses = [harness.reject().status for _ in range(5)]
        assert statuses == ["waiting"] * 4 + ["failed"]
