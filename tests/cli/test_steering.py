import os
import re
import shlex
from pathlib import Path

FORM = {"type": "object", "properties": {"limit": {"type": "integer"}}, "required": ["limit"]}
ASK = {"uses": "approval", "with": {"message": "Go [b]on\x1b?"}}
REPORTER = """
import pathlib

def work(ctx):
    ctx.progress(1, 4, "pages")
    ctx.checkpoint({"page": 1})
    pathlib.Path("raw.bin").write_bytes(b"\\x00\\xff")
    ctx.artifact("raw", pathlib.Path("raw.bin"))
    ctx.artifact("totals", {"n": 2})
    ctx.add_cost("0.25")
    yield "first"
    yield "second"
"""


def waiting_for(*names):
    return {"uses": "signal", "with": {"name": list(names)}}


def offered(result, purpose):
    return shlex.split(re.search(rf"{purpose}:\s+falaj (.*)", result.err + result.out)[1])


def test_signals_say_what_has_arrived_and_what_remains(falaj, document):
    assert falaj("run", document({"both": waiting_for("paid", "packed")})).status == 3
    assert falaj("signal", "last", "paid", "{").status == 2
    half = falaj("signal", "last", "paid", "5")

    assert half.status == 3
    assert "both waits for the signal packed." in half.err
    assert re.search(r"Arrived +paid", half.err)
    done = falaj(*offered(half, "Send packed")[:-1], "--json")
    assert (done.status, done.json["output"]) == (0, {"paid": 5, "packed": None})
    assert falaj("signal", "last", "paid").status == 2


def test_an_approval_shows_its_question_and_checks_its_answer(falaj, document):
    ask = {**ASK, "with": {**ASK["with"], "form": FORM, "approvers": ["finance"]}}
    asked = falaj("run", document({"ask": ask}, output="{{ steps.ask }}"))

    assert "Go [b]on\\x1b?" in asked.err and "limit: integer, required" in asked.err
    assert offered(asked, "Approve")[2:] == ["ask", "--by", "NAME", "--form", "JSON"]
    assert falaj("approve", "last", "--by", "finance").status == 2
    assert falaj("approve", "last", "--by", "sales", "--form", '{"limit": 1}').status == 2
    done = falaj("approve", "last", "--by", "finance", "--form", '{"limit": 1}', "--json")
    assert (done.json["output"]["by"], done.json["output"]["form"]) == ("finance", {"limit": 1})


def test_a_detached_decision_is_left_to_a_worker(falaj, document):
    falaj("run", document({"ask": ASK, "no": {"value": "no", "needs": "ask.rejected"}}))

    assert falaj("reject", "last", "--detach").status == 0
    assert falaj("output", "last").status == 2
    falaj("worker", "--until-idle")
    assert falaj("output", "last").json == "no"


def test_a_child_is_decided_through_its_parent_or_by_itself(falaj, document):
    document({"ask": ASK}, file="child.json")
    file = document({"call": {"uses": "pipeline", "with": {"pipeline": "child.json"}}})
    assert falaj(*offered(falaj("run", file, "--key", "a"), "Approve")).status == 0
    assert falaj("show", "a", "--json").json["status"] == "completed"

    parent = falaj("run", file, "--json").json
    child = parent["steps"]["call"]["child"]
    assert re.search(rf"Children\ncall +{child}", falaj("show", parent["id"]).out)
    assert re.search(rf"Parent +{parent['id']}", falaj("show", child).out)
    carried = falaj(*offered(falaj("approve", child), "Continue its parent"), "--json")
    assert (carried.json["id"], carried.json["status"]) == (parent["id"], "completed")


def undoable(last):
    fine = {"uses": "value", "with": {"value": None}}
    broken = {"uses": "call", "with": {"function": "helpers:broken"}}
    return {
        "book": {"value": 1, "compensate": broken},
        "pay": {"value": 2, "needs": "book", "compensate": fine},
        "last": {**last, "needs": "pay"},
    }


def test_cancel_gives_its_reason_and_each_compensation(falaj, document):
    falaj("run", document(undoable(ASK)))
    cancelled = falaj("cancel", "last", "--reason", "Out of stock.")

    assert cancelled.status == 1
    for view in (cancelled.err, falaj("show", "last").out):
        assert "Out of stock." in view and "pipeline failed" not in view
        assert re.search(r"✗ book +NOT UNDONE +ValueError.*\n✓ pay +undone", view)


def test_cancel_names_the_steps_that_a_rerun_keeps(falaj, document):
    old = falaj("run", document(undoable(ASK)), "--json").json["id"]
    new = falaj("rerun", old, "--json").json["id"]

    assert re.search(rf"- pay +stands +not undone: run {new} relies", falaj("cancel", old).err)


def test_a_run_that_has_compensated_offers_no_retry(falaj, document):
    failed = falaj("run", document(undoable({"call": "broken"}), compensate_on_failure=True))

    assert "falaj rerun" in failed.err and "falaj retry" not in failed.err


def test_pause_says_whether_steps_are_still_finishing(falaj, document, spawn):
    process = spawn("run", document({"slow": "held"}))
    process.read_until("slow  running")
    assert "still finishing slow" in falaj("pause", "last").out
    Path("released").touch()
    process.finish()

    falaj("run", document({"ask": ASK}))
    assert "is paused" in falaj("pause", "last").out
    assert falaj("resume", "last", "--json").json["status"] == "waiting"


def test_reports_are_shown_and_artifacts_given_whole(falaj, document):
    Path("reporter.py").write_text(REPORTER)
    work = {"uses": "call", "with": {"function": "reporter:work"}}
    ran = falaj("run", document({"work": work}, limits={"max_cost_usd": 2, "max_items": 9}))
    step, run = falaj("show", "last", "work").out, falaj("show", "last").out

    assert "1/4 pages" in ran.err and "2 chunks: second" in ran.err
    assert "Chunks\nfirst\nsecond" in step and 'Checkpoint\n{"page": 1}' in step
    assert "0 of 9 items" in run and "$0.25 (limit $2)" in run
    assert falaj("output", "last", "work", "--artifact", "raw").raw == b"\x00\xff"
    assert falaj("output", "last", "work", "--artifact", "totals").json == {"n": 2}
    assert "Did you mean 'totals'" in falaj("output", "last", "work", "--artifact", "total").err
    assert falaj("output", "last", "work", "--artifact", "raw", tty=True).status == 2


def test_a_missing_table_gives_no_traceback(falaj, document):
    falaj("run", document({"people": "people"}))
    stored = list(Path(os.environ.get("FALAJ_HOME", ".falaj")).rglob("*.parquet"))
    assert stored
    for file in stored:
        file.unlink()

    assert falaj("show", "last", "--json").json["output"]["preview"] is None
    assert falaj("show", "last", "people", "--json").json["output"]["rows"] == 2
    assert "cannot be read" in falaj("show", "last").out
    assert "missing" in falaj("output", "last", "--json").json["error"]["message"]


def test_a_published_name_takes_its_declared_inputs(falaj, document):
    inputs = {"code": {"type": "string"}, "count": {"type": "integer"}}
    file = document({"echo": {"value": "{{ inputs }}"}}, inputs=inputs, label="spring")
    assert falaj("publish", file, "--json").json["version"] == 1
    Path(file).unlink()

    ran = falaj("run", "test", "-i", "code=7", "-i", "count=007", "--json")
    assert ran.json["output"] == {"code": "7", "count": 7}
    assert falaj("start", "test", "-i", "code=7", "-i", "count=1", "--json").json["label"]
    assert re.search(r"test +1 +spring", falaj("pipelines").out)
    assert "Did you mean 'test'" in falaj("run", "tests").err
    assert falaj("run", "test", "--watch").status == 2


def test_throttles_are_set_listed_and_deleted(falaj):
    falaj("throttle", "set", "api", "--concurrency", "2", "--rate", "500/15m")

    assert "2 at once and 500 per 15m" in falaj("throttle", "list").out
    assert falaj("throttle", "set", "api", "--rate", "10/s", "--json").json["per"] == 1
    for wrong in ([], ["--rate", "10"], ["--rate", "0/s"], ["--rate", "1/..s"]):
        assert falaj("throttle", "set", "api", *wrong).status == 2
    assert falaj("throttle", "delete", "api").status == 0
    assert falaj("throttle", "list", "--json").json == []


def test_graph_draws_waits_and_compensations(falaj, document):
    file = document(undoable(waiting_for("paid")))

    assert re.search(r"↶ compensate +call(.|\n)*waits for paid", falaj("graph", file).out)
    assert 's0 -.-|"compensate"| s0u' in falaj("graph", file, "--mermaid").out
