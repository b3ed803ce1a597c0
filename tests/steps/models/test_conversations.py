import pytest

from tests.steps.models import shop
from tests.steps.models.tools import DOUBLE, ORDER, STOCK
from tests.support.model_rules import Failure
from tests.support.models import use

WRITES = {"name": "w", "steps": {"it": {"uses": "file.write", "with": {"path": "out.json"}}}}
TOOLS = {
    "stock": STOCK,
    "order": ORDER,
    "comment": {**ORDER, "in_review": True},
    "double": {"pipeline": DOUBLE},
    "write": {"pipeline": WRITES},
    "unseen": {"pipeline": "published", "parameters": {}},
}


@pytest.fixture(autouse=True)
def _echo(model):
    shop.done.clear()
    model.answer = lambda asked: f"re {asked.prompt}"


def say(prompt, needs=(), keys=None, **settings):
    settings = {"connection": "model", "prompt": prompt, "conversation": "c", **settings}
    return {"uses": "agent", "needs": list(needs), "with": settings, **(keys or {})}


def heard(model, prompt):
    asked = next(asked for asked in model.asked if asked.prompt == prompt)
    return [text for role, text in asked.messages if role == "user"]


def test_a_later_step_sees_the_tools_results_and_answers_before_it(run_steps, model, service):
    model.says(use("stock", item="tea"))

    steps = {
        "a": say("one", tools=TOOLS),
        "b": say("two", "a"),
        "c": say("three", "b", conversation="d"),
    }

    assert run_steps(steps).output == "re three"
    assert [text[:8] for _, text in model.asked[2].messages if text] == [
        "one",
        '{"left":',
        "re one",
        "two",
    ]
    assert not model.asked[2].tools and heard(model, "three") == ["three"]


def test_branches_and_items_see_only_their_ancestors_and_a_join_sees_all(run_steps, model):
    inner = {"x": say("x{{ item }}"), "y": say("y{{ item }}", "x")}
    steps = {
        "a": say("a"),
        "b": say("b", "a"),
        "c": {"uses": "for_each", "needs": "a", "with": {"items": [0, 1]}, "steps": inner},
        "d": say("d", "bc"),
    }

    assert run_steps(steps, prune_state_after=1).status == "completed"
    assert (heard(model, "b"), heard(model, "y1")) == (["a", "b"], ["a", "x1", "y1"])
    assert heard(model, "d") == ["a", "b", "x0", "y0", "x1", "y1", "d"]


def test_it_goes_on_from_round_to_round(run_steps, model):
    loop = {
        "uses": "repeat",
        "with": {"until": "{{ index == 2 }}"},
        "steps": {"a": say("n{{ index }}")},
    }

    assert run_steps({"loop": loop}).output == "re n2"
    assert heard(model, "n2") == ["n0", "n1", "n2"]


@pytest.mark.parametrize(
    ("mode", "allowed"),
    [
        (None, list(TOOLS)),
        ("review", ["stock", "comment", "double"]),
        ("plan", ["stock", "double"]),
    ],
)
def test_the_opener_s_mode_fixes_the_tools_of_later_steps(run_steps, model, mode, allowed):
    model.when("two", use("order", item="tea"), "Done")

    run = run_steps({"a": say("one", mode=mode), "b": say("two", "a", tools=TOOLS)})

    assert run.output == "Done" and list(model.asked[1].tools) == allowed
    assert bool(shop.done) == (mode is None)
    assert mode is None or f"which {mode} mode does not allow" in model.asked[2].results[0]


def test_a_later_step_may_narrow_it_for_itself_but_not_widen_it(run_steps, model):
    steps = {
        "a": say("one", mode="review"),
        "b": say("two", "a", mode="plan", tools=TOOLS),
        "c": say("three", "b", tools=TOOLS),
        "d": say("four", "c", mode="chat", tools=TOOLS),
    }

    error = run_steps(steps).error

    assert (
        error.step == "d"
        and "opened in review mode, which a later step cannot widen" in error.message
    )
    assert ["comment" in asked.tools for asked in model.asked] == [False, False, True]


def test_neither_a_second_opener_nor_a_failed_one_nor_an_input_widens_it(run_steps, model):
    run_steps({"a": say("a"), "b": say("b", mode="plan"), "c": say("c", "ab", tools=TOOLS)})
    assert "order" not in model.asked[-1].tools

    model.says(Failure(400))
    failing = say("a", mode="plan", keys={"on_error": "continue"})
    assert "Set 'mode' here" in run_steps({"a": failing, "b": say("b", "a")}).error.message

    forged = {"_conversation.c": [{"opened_in": "chat", "messages": []}]}
    assert "would pass for the conversation" in run_steps({"a": say("a")}, forged).error.message
