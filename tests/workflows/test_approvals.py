from datetime import datetime
from functools import partial

import pytest

from falaj import FalajError, InputError, NotFoundError, RefusedError
from tests.support.steps import document, for_each, statuses, value
from tests.workflows.kit import DAY, approval, child, ended, inner, race, repeat, settled, signal

FORM = {"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]}


def test_revise_until_approved_never_rereads_an_old_rejection(open_engine, calls):
    body = {"draft": calls.step(), "review": approval(needs="draft")}
    loop = repeat("{{ output.approved }}", body, output="{{ steps.review }}")
    run = open_engine(work="own").run(document({"loop": loop}))
    for round in (1, 2):
        with open_engine(work="own") as engine:
            waiting = engine.reject(run, form={"note": round}).waiting_for
        assert [wait.step for wait in waiting] == [f"loop[{round}].review"]
    assert open_engine().approve(run, by="editor").output["by"] == "editor"
    assert calls == [f"loop[{round}].draft" for round in range(3)]


def test_of_ten_racing_decisions_one_wins_and_reaches_only_its_item(open_engine):
    engines = [open_engine(), open_engine()]
    steps = {"each": for_each([0, 1, 2], {"ask": approval()}), "ask": approval()}
    run = engines[0].run(document(steps))
    decide = [engines[n % 2].approve if n % 3 else engines[n % 2].reject for n in range(10)]
    results = race([partial(decide[n], run, "each[1].ask", by=f"p{n}") for n in range(10)])

    [winner] = [n for n, result in enumerate(results) if not isinstance(result, FalajError)]
    waiting = {wait.step for wait in settled(engines[0], run).waiting_for}
    assert waiting == {"ask", "each[0].ask", "each[2].ask"}
    decision = engines[1].output(run, "each[1].ask")
    assert (decision["by"], decision["approved"]) == (f"p{winner}", bool(winner % 3))


def test_late_decision_for_one_round_does_not_decide_the_next(engine):
    loop = repeat("{{ output.approved }}", {"ask": approval()}, output="{{ steps.ask }}")
    run = engine.run(document({"loop": loop}))
    engine.reject(run, "loop[0].ask")
    with pytest.raises(FalajError, match=r"loop\[0\].ask"):
        engine.approve(run, "loop[0].ask")
    assert [wait.step for wait in engine.get(run).waiting_for] == ["loop[1].ask"]


@pytest.mark.parametrize(("verb", "ran"), [("approve", {"plain", "yes"}), ("reject", {"no"})])
def test_decision_takes_its_route_and_passes_data_on(engine, verb, ran):
    edges = {"plain": "ask", "yes": "ask.approved", "no": "ask.rejected"}
    after = {id: value("{{ data }}", needs=edge) for id, edge in edges.items()}
    run = engine.run(document({"a": value("draft"), "ask": approval(needs="a"), **after}))
    run = getattr(engine, verb)(run, by="editor")
    assert {id for id in edges if statuses(run)[id] == "completed"} == ran
    assert {engine.output(run, id) for id in ran} == {"draft"}
    decision = engine.output(run, "ask")
    assert isinstance(decision.pop("at"), datetime)
    assert decision == {"approved": verb == "approve", "by": "editor", "form": None}


def test_form_is_shown_and_checked(engine):
    ask = approval({"message": "Pay {{ inputs.n }}?", "form": FORM})
    steps = {"ask": ask, "pay": value("{{ steps.ask.form.amount }}", needs="ask")}
    run = engine.run(document(steps), {"n": 3})
    [wait] = run.waiting_for
    assert (wait.kind, wait.message, wait.form) == ("approval", "Pay 3?", FORM)
    for bad in (None, {"amount": "three"}):
        with pytest.raises(InputError, match="amount"):
            engine.approve(run, form=bad)
    assert engine.approve(run, form={"amount": 2}).output == 2


def test_rejection_needs_no_form(engine):
    run = engine.reject(engine.run(document({"ask": approval({"form": FORM})})))
    assert (run.status, run.steps["ask"].route) == ("completed", "rejected")


def test_a_rejections_form_may_be_partial_but_not_wrong(engine):
    run = engine.run(document({"ask": approval({"form": FORM})}))
    with pytest.raises(InputError, match="amount"):
        engine.reject(run, form={"amount": "three"})
    assert engine.reject(run, form={}).status == "completed"


def test_only_approvers_may_decide(engine):
    run = engine.run(document({"ask": approval({"approvers": ["finance", "legal"]})}))
    for decide in (engine.approve, engine.reject):
        with pytest.raises(RefusedError, match="finance, legal"):
            decide(run, by="sales")
    assert engine.approve(run, by="legal").status == "completed"


def test_approval_that_is_not_required_approves_at_once(engine):
    ask = approval({"required": "{{ inputs.amount > 100 }}"})
    pipeline = document({"ask": ask, "pay": value("{{ data.amount }}", needs="ask")})
    assert engine.run(pipeline, {"amount": 5}).output == 5
    assert engine.run(pipeline, {"amount": 500}).status == "waiting"


def test_approval_times_out_only_when_told(engine, clock):
    patient = engine.run(document({"ask": approval()}))
    hasty = engine.run(document({"ask": approval(timeout="2d")}))
    clock.advance(20 * DAY)
    assert ended(engine, hasty).error.type == "Timeout"
    assert engine.approve(patient).status == "completed"
    assert engine.retry(hasty).status == "waiting"
    assert engine.approve(hasty).status == "completed"


def test_unclear_decision_is_refused_with_the_choices(engine):
    run = engine.run(document({"one": approval(), "two": approval()}))
    with pytest.raises(RefusedError, match="'one', 'two'"):
        engine.approve(run)
    with pytest.raises(NotFoundError, match="'one', 'two'"):
        engine.approve(run, "three")
    with pytest.raises(RefusedError, match="no approval"):
        engine.approve(engine.run(document({"wait": signal()})))


def test_grandchilds_approval_is_shown_and_decided_through_the_parent(engine):
    lowest = inner({"ask": approval({"message": "Go?"})}, output="{{ steps.ask.by }}")
    run = engine.run(document({"c": child(inner({"g": child(lowest)}))}))
    [wait] = [wait for wait in run.waiting_for if wait.kind == "approval"]
    assert (wait.message, engine.get(wait.run).status) == ("Go?", "waiting")
    assert engine.approve(run, by="editor").output == "editor"


def test_decision_made_after_the_timeout_is_too_late_though_no_worker_ran(open_engine, clock):
    with open_engine() as first:
        run = first.run(document({"ask": approval(timeout="1h")}))
    clock.advance(DAY)
    with pytest.raises(RefusedError):
        open_engine(work=False).approve(run, wait=False)
    assert ended(open_engine(), run).status == "failed"


def test_shared_child_is_decided_through_either_parent(engine):
    parent = document({"c": child(inner({"ask": approval()}), {"key": "k"})})
    first, second = engine.run(parent), engine.run(parent)
    assert engine.approve(second).status == ended(engine, first).status == "completed"
