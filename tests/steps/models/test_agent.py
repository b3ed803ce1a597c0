import json
import threading
from datetime import date

import pytest

from falaj import DefinitionError, Engine, Pipeline
from falaj.testing import Harness, UnreplacedStepError
from falaj.values.masking import Masker
from tests.steps.models import shop
from tests.steps.models.tools import DOUBLE, ORDER, STOCK, TOOLS
from tests.support.homes import stored_bytes
from tests.support.model_rules import Failure
from tests.support.models import Say, use


@pytest.fixture(autouse=True)
def ordered():
    shop.done.clear()
    return lambda: [item for _, item, *_ in shop.done]


@pytest.mark.parametrize("stream", [True, False])
def test_it_calls_tools_until_it_has_a_typed_answer(agent, model, engine, service, stream):
    both = Say(
        "Let me see.", [("stock", {"item": "tea"}), ("stock", {"item": "dates"})], thinking="Hm"
    )
    model.says(both, use("order", item="tea"), "Ordered.", {"count": 1})
    schema = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}

    it = agent(tools=TOOLS, instructions="Keep the shop.", schema=schema, stream=stream)

    assert it.output == {"count": 1}
    tea, dates, order = model.asked[2].results
    assert json.loads(tea) == {"left": 3, "index": 7, "branch": "any", "price": "1.50"}
    assert (json.loads(dates)["left"], order) == (5, "ordered tea")
    assert it.run.steps["it"].uses == "agent" and not model.asked[3].tools
    assert engine.step(it.run.id, "it").cost.input_tokens == it.run.cost.input_tokens == 400
    assert (
        service != "anthropic"
        or model.asked[1].body["messages"][1]["content"][0]["thinking"] == "Hm"
    )


def test_a_function_is_described_by_its_signature_and_gets_typed_arguments(agent, model):
    model.says(use("order", item="tea", on="2026-03-01", to={"city": "Sur"}), "Done")

    run = agent(tools=TOOLS).run

    assert list(model.asked[0].tools["order"]["properties"]) == ["item", "on", "to"]
    assert model.asked[0].tools["order"]["required"] == ["item"]
    assert model.asked[0].body["tools"][1]["function"]["description"] == "Order one."
    assert shop.done == [(run.id, "tea", date(2026, 3, 1), shop.Address(city="Sur"))]


def test_a_parameter_that_no_model_can_give_is_named_before_any_call(agent, model):
    error = agent(tools={"total": {"function": "tests.steps.models.shop:total"}}).error

    assert "cannot give the parameter 'table'" in error and not model.asked


def test_settings_and_fixed_args_are_rendered_where_the_agent_stands(run_steps, model):
    model.when("Sur", use("stock", item="tea", branch="mine"), use("stock", item="tea"), "Done")
    tools = {"stock": {**STOCK, "args": {"branch": "{{ item }} {{ index }} {{ steps.model }}"}}}
    it = {"uses": "agent", "with": {"connection": "model", "prompt": "{{ data }}", "tools": tools}}
    steps = {
        "model": {"uses": "value", "with": {"value": "{{ '{{ 1 }}' }}"}},
        "each": {
            "uses": "for_each",
            "needs": "model",
            "with": {"items": ["Sur"]},
            "steps": {"it": it},
        },
    }

    assert run_steps(steps).output == ["Done"]
    refused, given = model.asked[-1].results
    assert "'branch' was unexpected" in refused and json.loads(given)["branch"] == "Sur 0 {{ 1 }}"
    assert "branch" not in model.asked[0].tools["stock"]["properties"]


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (("stok", {"item": "tea"}), "There is no tool 'stok'. Did you mean 'stock'?"),
        (("a b.c", {}), "There is no tool 'a b.c'"),
        (("stock", '{"item": '), "not a JSON object"),
        (("stock", {}), "'item' is a required property"),
        (("order", {"item": "tea", "ctx": 1}), "'ctx' was unexpected"),
        (("order", {"item": "tea", "on": "soon"}), "The arguments are wrong: on: "),
        (("stock", {"item": "unicorn"}), "Error: We do not sell those."),
    ],
)
def test_the_model_is_told_of_a_call_that_went_wrong(agent, model, ordered, call, told):
    model.says(Say(calls=[call]), "Sorry")

    assert agent(tools=TOOLS).output == "Sorry"
    assert told in model.asked[1].results[0] and not ordered()


def test_a_failed_tool_that_happens_once_stops_the_agent_despite_its_retry(agent, model, ordered):
    model.says(Say("", stop="end"), use("order", item="fire"))
    model.answer = use("order", item="fire")

    it = agent(tools=TOOLS, keys={"retry": 3})

    assert it.run.error.step == "it[0].calls[0].order" and "went dead" in it.error
    assert ordered() == ["fire"] and it.run.steps["it[0].model"].attempts == 2


def test_the_last_turn_s_calls_are_not_made(agent, model, ordered):
    model.answer = use("order", item="tea")

    assert "After 3 turns the model has no answer" in agent(tools=TOOLS, max_turns=3).error
    assert len(model.asked) == 3 and ordered() == ["tea", "tea"]


def test_the_limit_on_cost_is_checked_before_each_turn(agent, model):
    model.answer = use("stock", item="tea")

    it = agent(tools=TOOLS, price={"input": 100, "output": 0}, limit="0.02")

    assert it.run.error.type == "LimitExceeded" and len(model.asked) == 2


def test_harmless_calls_run_together_and_those_with_effects_in_order(agent, model):
    together, seen = threading.Barrier(2, timeout=10), []

    def meet() -> bool:
        return together.wait() >= 0

    def note(n: int, ctx):
        seen.append(n)

    model.says(
        Say(calls=[("meet", {})] * 2), Say(calls=[("note", {"n": n}) for n in range(9)]), "Done"
    )

    it = agent(tools={"meet": {"function": meet, "effect": "none"}, "note": note})

    assert it.output == "Done" and seen == list(range(9))
    assert model.asked[2].results[:3] == ["true", "true", "Done. It gave nothing back."]


def test_a_large_result_is_cut_and_the_model_is_told(agent, model):
    model.says(use("history", rows=5000), "Done")

    agent(tools={"history": {"function": "tests.steps.models.shop:history"}})

    rows, note = model.asked[1].results[0].split("\n")
    assert len(json.loads(rows)) == 1000 and note == "[These are the first 1,000 of 5,000 rows.]"


def test_a_call_waits_for_approval_and_a_rejection_is_told(agent, model, engine, ordered):
    model.says(
        use("stock", item="tea"), use("order", item="gold"), use("order", item="tea"), "Done"
    )

    run = agent(
        tools={"stock": STOCK, "order": {**ORDER, "approval": True, "approvers": "amal"}}
    ).run

    [wait] = run.waiting_for
    assert (
        run.status == "waiting" and wait.message == 'Let the agent call order with {"item":"gold"}?'
    )
    run = engine.reject(run.id, by="amal", form={"reason": "Too dear"})
    assert (
        'rejected this call, so it was not made. They said: {"reason":"Too dear"}'
        in model.asked[2].results[1]
    )
    assert not ordered()
    assert engine.approve(run.id, by="amal").output == "Done" and ordered() == ["tea"]


def test_a_pipeline_is_a_child_run_whose_cost_counts(agent, model, engine, tmp_path):
    asks = {
        "it": {"uses": "llm", "with": {"connection": "model", "prompt": "Name {{ inputs.what }}"}}
    }
    (tmp_path / "namer.json").write_text(json.dumps({"name": "namer", "steps": asks}))
    tools = {
        "double": {"pipeline": DOUBLE, "args": {"plus": 1}},
        "namer": {"pipeline": "namer.json", "parameters": {"what": {"type": "string"}}},
    }
    model.when("Name a cat", "Mishmish")
    model.when("Hello", use("double", n=4), use("namer", what="a cat"), "Done")

    it = agent(tools=tools)

    assert model.asked[-1].results == ["9", "Mishmish"] and it.run.cost.input_tokens == 400
    assert list(model.asked[0].tools["double"]["properties"]) == ["n"]
    assert model.asked[0].body["tools"][0]["function"]["description"] == "Twice a number."
    children = [engine.get(run.id) for run in engine.runs(limit=2)]
    assert [(child.pipeline, child.parent) for child in children] == [
        ("namer", it.run.id),
        ("double", it.run.id),
    ]


def test_retry_and_rerun_repeat_no_finished_turn_or_call(agent, model, engine, ordered):
    model.says(use("order", item="tea"), Failure(400), "Done")

    first = engine.retry(agent(tools=TOOLS).run.id)
    again = engine.rerun(first.id)

    assert first.output == again.output == "Done"
    assert len(model.asked) == 3 and ordered() == ["tea"] and again.cost.input_tokens == 0


def test_defaults_save_and_handle_the_agent_as_one_step(run_steps, model):
    model.says(use("stock", item="tea"), {"left": 3}, Failure(400))
    settings = {"connection": "model", "prompt": "Go", "tools": TOOLS, "schema": {"type": "object"}}
    steps = {
        "a": {"uses": "agent", "with": settings},
        "b": {"uses": "agent", "needs": "a", "with": settings},
    }

    run = run_steps(steps, defaults={"save": "*", "on_error": "continue"})

    assert (run.status, run.state, run.steps["b"].status) == ("completed", {"left": 3}, "failed")
    assert "400" in run.steps["b"].error.message


def test_a_sealed_prompt_and_a_secret_argument_are_stored_nowhere_in_the_clear(
    run_steps, model, engine, home
):
    engine.set_secret("BRANCH", "secret-branch-0123")
    model.says(use("stock", item="tea"), "Done")
    tools = {"stock": {**STOCK, "args": {"branch": "{{ secrets.BRANCH }}"}}}
    settings = {"connection": "model", "prompt": "{{ data }}", "tools": tools, "conversation": "c"}
    steps = {
        "a": {
            "uses": "value",
            "record": "sealed",
            "with": {"value": "{{ 'PRIVATE-NOTE' | lower }}"},
        },
        "it": {"uses": "agent", "needs": "a", "with": settings},
    }

    assert run_steps(steps).status == "completed"
    assert model.asked[1].prompt == "private-note" and "***" in model.asked[1].results[0]
    stored = stored_bytes(home)
    assert b"private-note" not in stored and b"secret-branch" not in stored


@pytest.mark.parametrize("padding", [0, 99_990])
def test_a_secret_in_a_tools_result_does_not_reach_the_model(agent, model, engine, padding):
    engine.set_secret("SHOP", 'sk-"hidden"-0123')
    model.says(use("link", padding=padding), "Done")

    assert agent(tools={"link": {"function": "tests.steps.models.shop:link"}}).output == "Done"
    assert model.asked[1].results == ["x" * padding + "?key=***"]


def test_a_result_with_no_secret_is_searched_once_and_one_with_a_secret_stays_masked(
    agent, model, engine, monkeypatch
):
    searched, search = [], Masker.text
    monkeypatch.setattr(Masker, "text", lambda it, text: searched.append(text) or search(it, text))
    engine.set_secret("SHOP", "sk-hidden-0123")
    model.says(use("link", padding=0), use("order", item="tea"), use("stock", item="tea"), "Done")

    agent(tools={**TOOLS, "link": {"function": "tests.steps.models.shop:link"}})

    assert [asked.results[0] for asked in model.asked[1:]] == ["?key=***"] * 3
    assert model.asked[3].results[1] == "ordered tea" and searched.count("ordered tea") == 1


def test_a_test_replaces_the_whole_agent_or_must_allow_it():
    it = {
        "uses": "agent",
        "save": "it",
        "with": {"connection": "c", "prompt": "{{ 1 + 1 }}", "tools": TOOLS},
    }
    with Harness({"name": "p", "steps": {"it": it}}) as harness:
        with pytest.raises(UnreplacedStepError, match=r"'it' \(agent\)"):
            harness.run()
        harness.replace("agent", "Done")

        assert harness.run().state == {"it": "Done"} and harness.settings("it")["prompt"] == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tools": {"a": {}}}, "exactly one of 'function', 'pipeline' and 'mcp'"),
        ({"tools": {"a": {**STOCK, "aproval": True}}}, "Did you mean 'approval'"),
        ({"tools": {"a": {"function": "shop.py"}}}, "module:name"),
        ({"tools": {"a": {**STOCK, "effect": "{{ inputs.effect }}"}}}, "template in the tool 'a'"),
        ({"tools": {"a": {**STOCK, "effect": "twice"}}}, "'tools.a.effect'"),
        ({"tools": {"a": {"pipeline": "other"}}}, "needs 'parameters'"),
        (
            {"tools": {"a": {"pipeline": {"name": "x", "steps": {"s": 1}}}}},
            "document with problems",
        ),
        ({"tools": {"a": {"mcp": "shop", "command": ["sh"]}}}, "unknown setting 'tools.a.command'"),
        ({"tools": {"a'b": STOCK}}, "Latin letters"),
        ({"tools": {"router": STOCK}}, "the agent uses itself"),
        ({"tools": "{{ inputs.tools }}"}, "not a mapping written out"),
        ({"tools": ["stock"]}, "must be a mapping"),
        ({"conversation": "{{ inputs.name }}"}, "not a name written out"),
        ({"earlier": []}, "unknown setting 'earlier'"),
        ({"mode": "write"}, "'plan', 'review' or 'chat'"),
    ],
)
def test_wrong_settings_fail_the_check(settings, message):
    it = {"uses": "agent", "with": {"connection": "model", "prompt": "Hi", **settings}}

    with pytest.raises(DefinitionError, match=message) as raised:
        Pipeline("p", steps={"it": it}).check()
    assert len(raised.value.problems) == 1


def test_a_published_agent_carries_its_tools_and_a_timeout_stops_one(engine, model, tmp_path):
    (tmp_path / "kit.py").write_text(
        "import time\n\ndef nap(seconds: float):\n    time.sleep(seconds)\n"
    )
    tools = {"nap": {"function": "kit:nap", "timeout": "1s"}}
    it = {"uses": "agent", "with": {"connection": "model", "prompt": "Go", "tools": tools}}
    engine.publish(Pipeline("napper", folder=tmp_path, steps={"it": it}))
    (tmp_path / "kit.py").unlink()
    model.says(use("nap", seconds=600), "Done")

    assert engine.run("napper").output == "Done"
    assert "did not finish within 1s" in model.asked[1].results[0]


def test_another_engine_goes_on_after_an_approval(model, tmp_path, ordered):
    model.says(use("order", item="tea"), "Done")
    settings = {
        "connection": "model",
        "prompt": "Go",
        "tools": {"order": {**ORDER, "approval": True}},
    }
    with Engine(home=tmp_path) as first:
        model.connect(first)
        run = first.run(Pipeline("p", steps={"it": {"uses": "agent", "with": settings}}))
        assert [worker.runs for worker in first.workers()] == [0]

    with Engine(home=tmp_path) as second:
        assert second.approve(run.id).output == "Done"
    assert len(model.asked) == 2 and ordered() == ["tea"]


def test_a_rerun_notices_a_changed_file_and_asks_before_a_changed_order(
    agent, model, engine, tmp_path, ordered
):
    (tmp_path / "wish.txt").write_text("tea")
    model.answer = lambda asked: (
        "Done" if asked.results else use("order", item=asked.prompt.split("\n")[1])
    )
    first = agent(tools=TOOLS, files="wish.txt", conversation="c").run

    (tmp_path / "wish.txt").write_text("dates")
    again = engine.rerun(first.id)

    assert again.status == "paused" and ordered() == ["tea"]
    assert engine.resume(again.id, repeat=["it"]).output == "Done" and ordered() == ["tea", "dates"]


ORDERING = {
    "name": "ordering",
    "inputs": {"item": {"type": "string"}},
    "steps": {
        "it": {
            "uses": "call",
            "effect": "once",
            "with": {"function": ORDER["function"], "args": {"item": "{{ inputs.item }}"}},
        }
    },
}


@pytest.mark.parametrize("tool", [ORDER, {"pipeline": ORDERING}])
def test_a_rerun_knows_an_order_that_the_model_now_makes_in_another_turn(
    agent, model, engine, ordered, tool
):
    look, tea = use("stock", item="tea"), use("order", item="tea")
    model.when("first", tea, "Done")
    model.when("later", look, tea, use("order", item="milk"), "Done")
    model.when("other", look, use("order", item="dates"), "Done")
    tools = {"stock": STOCK, "order": tool}
    first = agent(tools=tools, prompt="{{ inputs.say }}", inputs={"say": "first"}).run

    assert engine.rerun(first.id, inputs={"say": "other"}).status in ("paused", "waiting")
    assert ordered() == ["tea"]
    assert engine.rerun(first.id, inputs={"say": "later"}).output == "Done"
    assert ordered() == ["tea", "milk"]
