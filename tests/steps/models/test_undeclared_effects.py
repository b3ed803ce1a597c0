"""A tool that declares no effect is not taken to be harmless."""

import json

import pytest

from falaj import Pipeline
from tests.steps.models import shop
from tests.steps.models.tools import DOUBLE, ORDER, STOCK
from tests.support.models import use

FUNCTION = {"function": ORDER["function"]}
CALL = {"uses": "call", "with": {**FUNCTION, "args": {"item": "{{ inputs.item }}"}}}
DOCUMENT = {"name": "ordering", "inputs": {"item": {"type": "string"}}, "steps": {"it": CALL}}
IN_A_BLOCK = {"uses": "for_each", "with": {"items": [1]}, "steps": {"it": CALL}}
UNDECLARED = {
    "function": FUNCTION,
    "bare function": shop.order,
    "document": {"pipeline": DOCUMENT},
    "nested step": {"pipeline": {**DOCUMENT, "steps": {"each": IN_A_BLOCK}}},
    "file": {"pipeline": "ordering.json", "parameters": DOCUMENT["inputs"]},
}
HARMLESS = {
    "function": {**FUNCTION, "effect": "none"},
    "tool": {"pipeline": DOCUMENT, "effect": "none"},
    "step": {"pipeline": {**DOCUMENT, "steps": {"it": {**CALL, "effect": "none"}}}},
    "defaults": {"pipeline": {**DOCUMENT, "defaults": {"effect": "none"}}},
}
GUARDS = {
    "Plan mode": {"mode": "plan"},
    "Review mode": {"mode": "review"},
    "The dry run": {"dry_run": True},
}


def each_of(name, cases):
    return pytest.mark.parametrize(name, cases.values(), ids=list(cases))


@pytest.fixture
def order(engine, model, tmp_path):
    """Runs an agent that orders once with the given tool."""
    (tmp_path / "ordering.json").write_text(json.dumps(DOCUMENT))
    shop.done.clear()

    def run(tool, item="tea", mode=None, dry_run=False):
        model.answer = lambda asked: "Done" if asked.results else use("order", item=item)
        tools = {"stock": STOCK, "double": {"pipeline": DOUBLE}, "order": tool}
        settings = {"connection": "model", "prompt": "Go", "tools": tools, "mode": mode}
        pipeline = Pipeline("p", folder=tmp_path).step("it", "agent", **{"with": settings})
        run = engine.run(pipeline, dry_run=dry_run)
        assert run.output == "Done"
        return run

    return run


def warnings(engine, run):
    return [warning.text for step in engine.warnings(run.id) for warning in step.first]


@pytest.mark.parametrize("guard", GUARDS)
@each_of("tool", UNDECLARED)
def test_it_is_withheld_and_the_user_is_told_what_to_write(order, engine, tool, guard):
    [warning] = warnings(engine, order(tool, **GUARDS[guard]))

    assert not shop.done
    assert warning.startswith(f"{guard} withheld what declares no effect: order. ")
    assert "write 'effect: none'" in warning


@each_of("tool", UNDECLARED)
def test_in_chat_it_is_called_without_a_word(order, engine, tool):
    assert not warnings(engine, order(tool)) and len(shop.done) == 1


@each_of("guard", GUARDS)
@each_of("tool", HARMLESS)
def test_one_that_says_it_has_none_is_called(order, engine, tool, guard):
    assert not warnings(engine, order(tool, **guard)) and len(shop.done) == 1


def test_review_mode_calls_one_that_is_meant_for_it(order, engine):
    run = order({**FUNCTION, "in_review": True}, mode="review")

    assert not warnings(engine, run) and len(shop.done) == 1


@pytest.mark.parametrize("tool", [FUNCTION, {"pipeline": DOCUMENT}])
def test_the_model_is_told_of_its_failure(order, model, tool):
    order(tool, item="fire")

    assert "The line went dead." in model.asked[1].results[0]


@pytest.mark.parametrize("tool", [ORDER, {"pipeline": DOCUMENT, "effect": "once"}])
def test_a_dry_run_shows_a_call_with_an_effect_and_keeps_its_args_from_the_model(
    order, engine, model, tool
):
    run = order({**tool, "args": {"on": "2031-05-06"}}, dry_run=True)

    [left_out] = [path for path, step in run.steps.items() if step.dry_run]
    assert "2031-05-06" in str(engine.output(run.id, left_out))
    assert model.asked[1].results == ["This is a dry run, so the call was only noted. Go on."]
    assert not shop.done and not warnings(engine, run)


def test_a_dry_rerun_calls_no_child_that_has_changed_and_a_real_one_does(order, engine, tmp_path):
    first = order(UNDECLARED["file"])
    changed = {**CALL, "with": {**FUNCTION, "args": {"item": "more {{ inputs.item }}"}}}
    (tmp_path / "ordering.json").write_text(json.dumps({**DOCUMENT, "steps": {"it": changed}}))

    dry = engine.rerun(first.id, dry_run=True)
    assert dry.output == "Done" and len(shop.done) == 1

    assert engine.rerun(dry.id).output == "Done"
    assert [item for _, item, *_ in shop.done] == ["tea", "more tea"]
