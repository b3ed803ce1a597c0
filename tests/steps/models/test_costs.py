from decimal import Decimal
from types import SimpleNamespace

import pytest

from falaj import Engine, Pipeline
from falaj.steps.models.messages import Reply, Tokens
from falaj.steps.models.meter import Meter, Price
from tests.support.models import Say

A_CENT_A_CALL = {"input": 80, "output": 100}


@pytest.fixture(autouse=True)
def _answers(model):
    model.answer = "Hi"


def asking(**settings):
    priced = {"connection": "model", "prompt": "Hello", "price": A_CENT_A_CALL}
    return {"uses": "llm", "with": priced | settings}


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("type", "usd"),
    [
        ("openai", 600 * Decimal("0.15") + 400 * Decimal("0.075") + 200 * Decimal("0.6")),
        ("anthropic", 600 * 3 + 400 * Decimal("0.3") + 200 * 15),
    ],
)
def test_a_listed_model_costs_its_list_price_with_cached_tokens(
    llm, model, engine, type, usd, stream
):
    model.connect(engine, type=type)
    model.says(Say("Hi", tokens=(1000, 200), cached=400))

    run = llm(stream=stream, limit=1).run

    assert (run.cost.usd, run.cost.input_tokens) == (usd / 10**6, 1000)
    assert engine.step(run.id, "it").cost == run.cost


def test_the_connection_s_price_comes_before_the_step_s_and_that_before_the_list(
    llm, model, engine
):
    assert llm(price=A_CENT_A_CALL).run.cost.usd == Decimal("0.01")

    model.connect(engine, prices={"gpt-4o-mini": "1/5/0"})
    model.says(Say("Hi", cached=50))
    assert llm(price={"input": 0, "output": 0}).run.cost.usd == Decimal("0.00015")


def test_a_model_with_no_known_price_is_refused_under_a_limit_until_given_one(llm, model, engine):
    model.connect(engine, type="openai_compatible")  # Its model has the name of one of OpenAI's.

    assert "the price of 'gpt-4o-mini' is not known" in llm(limit=5).error and not model.asked
    assert llm(limit=5, price={"input": 0, "output": 0}).output == "Hi"
    assert "has no known price and counts as $0" in llm().log


def test_a_deployment_is_priced_as_the_model_that_answered(llm, model, engine):
    model.deployments["main"] = "gpt-4o-mini-2024-07-18"
    model.connect(engine, type="azure_openai", model="main")

    assert llm().run.cost.usd == Decimal("0.000027")
    assert "not known" in llm(limit=5).error


@pytest.mark.parametrize("stream", [True, False])
def test_a_reply_without_usage_is_not_free(llm, model, stream):
    model.says(Say("x" * 60, tokens=None))

    it = llm("y" * 300, price=A_CENT_A_CALL, stream=stream)

    assert it.run.cost.usd == Decimal("0.01") and "estimated" in it.log


def test_the_limit_is_checked_before_each_repair_and_nothing_handles_it(llm, model):
    keys = {"retry": 5, "on_error": "continue"}

    it = llm(schema={"type": "object"}, repairs=9, price=A_CENT_A_CALL, limit="0.03", keys=keys)

    assert "the run has spent $0.03 or more" in it.error and it.run.error.type == "LimitExceeded"
    assert len(model.asked) == 3 and it.run.cost.usd == Decimal("0.03")


def test_rows_at_once_stop_at_the_limit_and_a_higher_one_pays_for_the_rest(engine, model):
    def limited(usd):
        step = asking(prompt="{{ row.n }}", rows=[{"n": n} for n in range(40)], concurrency=32)
        return Pipeline("rows", steps={"it": step}, limits={"max_cost_usd": usd})

    first = engine.run(limited("0.1"))
    assert first.error.type == "LimitExceeded"
    assert len(model.asked) == 10 and first.cost.usd == Decimal("0.1")

    second = engine.rerun(first.id, pipeline=limited("0.3"))
    assert second.output.height == len(model.asked) == 40


def test_children_count_towards_their_parent_and_share_its_limit(run_steps, engine, model):
    rows = [{"n": n} for n in range(4)]
    child = {"name": "child", "steps": {"it": asking(prompt="{{ row.n }}", rows=rows)}}
    steps = {
        "own": asking(),
        "first": {"uses": "pipeline", "needs": "own", "with": {"pipeline": child}},
        "second": {"uses": "pipeline", "needs": "first", "with": {"pipeline": child}},
    }

    run = run_steps(steps, limits={"max_cost_usd": "0.07"})

    assert run.error.type == "LimitExceeded" and len(model.asked) == 7
    costs = [engine.step(run.id, id).cost.usd * 100 for id in steps]
    assert costs == [1, 4, 2] and run.cost.usd == Decimal("0.07")


def test_a_pipeline_s_total_has_its_failed_runs_and_its_children(database, tmp_path, clock, model):
    child = {"name": "child", "steps": {"it": asking()}}
    steps = {
        "own": asking(),
        "waited": {"uses": "pipeline", "needs": "own", "with": {"pipeline": child}},
        "left": {"uses": "pipeline", "needs": "waited", "with": {"pipeline": child, "wait": False}},
    }
    with Engine(database, home=tmp_path, clock=clock) as engine:
        model.connect(engine)
        model.says(Say(stop="length"))
        assert engine.run(Pipeline("parent", steps=steps)).status == "failed"
        clock.advance(3600)
        engine.wait(engine.run(Pipeline("parent", steps=steps)).output)

        def cents(since=None):
            return [
                (it.pipeline, it.cost.usd * 100, it.own.usd * 100) for it in engine.costs(since)
            ]

        assert cents() == [("parent", 4, 2), ("child", 2, 2)]
        assert cents("30m") == [("parent", 3, 1), ("child", 2, 2)]
        assert (engine.costs()[0].cost.input_tokens, engine.costs()[0].own.output_tokens) == (
            400,
            40,
        )
    with Engine(database, home=tmp_path, environment="production") as other:
        assert other.costs() == []


async def test_cost_reported_while_the_budget_is_asked_for_still_counts():
    async def check_budget():
        meter.count(None, Reply(stop="end", tokens=Tokens(100, 20)))
        return Decimal("0.02")

    ctx = SimpleNamespace(check_budget=check_budget, add_cost=lambda *cost: None)
    meter = Meter(SimpleNamespace(prices={}), "any", Price(**A_CENT_A_CALL), ctx)

    await meter.check()

    assert meter.has_room_beside(0) and not meter.has_room_beside(1)
