import asyncio
from collections import Counter

from falaj import AsyncEngine, Pipeline
from tests.steps.models import shop
from tests.steps.models.tools import TOOLS
from tests.support.crashes import Crashes, every_point, start_all
from tests.support.models import FakeModel, use

COMMITS = 34


def scripted(asked):
    if "meet the schema" in asked.prompt:
        return {"value": len(asked.results)}
    return [use("stock", item="tea"), use("order", item="tea"), "Two."][len(asked.results)]


async def test_a_crash_at_any_commit_repeats_no_finished_turn_and_never_an_order(tmp_path):
    shop.done.clear()
    crashes = Crashes()
    settings = {"connection": "model", "prompt": "{{ run.id }}", "tools": TOOLS, "stream": False}
    steps = {"it": {"uses": "agent", "with": {**settings, "schema": {"type": "integer"}}}}
    pipeline = Pipeline("p", steps=steps)
    keys = [crashes.key_for(*point) for point in every_point(COMMITS)]
    keys.append(crashes.key_after_start_of("it[1].calls[0].order"))
    with FakeModel() as model:
        model.answer = scripted
        with crashes.armed():
            async with AsyncEngine(home=tmp_path, work="own") as doomed:
                await model.connect(doomed)
                await start_all(doomed, dict.fromkeys(keys, pipeline))
        crashes.assert_every_commit_was_covered()

        async with AsyncEngine(home=tmp_path, work="own") as engine:
            left = [await engine.get(key) for key in sorted(crashes.crashed)]
            finished = {
                (run.id, turn)
                for run in left
                for turn in range(3)
                if getattr(run.steps.get(f"it[{turn}].model"), "status", "") == "completed"
            }
            unended = [run for run in left if run.status != "completed"]
            before = len(model.asked)
            runs = await asyncio.gather(*(engine.resume(run.id) for run in unended))
            in_doubt = [run for run in runs if run.status == "failed"]
            outputs = {run.output for run in runs if run.status != "failed"}

    assert outputs == {2} and {run.error.type for run in in_doubt} == {"UnknownOutcome"}
    assert set(Counter(run_id for run_id, *_ in shop.done).values()) == {1}
    again = {(asked.messages[0][1], len(asked.results)) for asked in model.asked[before:]}
    assert finished and again and not finished & again
    calls = Counter(asked.messages[0][1] for asked in model.asked)
    assert max(calls.values()) == 5, "only the call under way is made again"
