"""Waits in a rerun."""

import pytest

from falaj import Pipeline


@pytest.mark.parametrize(
    "wait", [{"uses": "signal", "with": {"name": "paid"}}, {"uses": "approval"}]
)
def test_wait_is_reused_for_the_same_data_and_happens_again_for_other_data(engine, wait):
    order = {"uses": "value", "with": {"value": "{{ inputs.order }}"}}
    pipeline = Pipeline.from_dict(
        {"name": "t", "steps": {"order": order, "wait": {**wait, "needs": "order"}}}
    )
    first = engine.run(pipeline, {"order": 1})
    answered = (
        engine.signal(first, "paid", 5) if wait["uses"] == "signal" else engine.approve(first)
    )

    assert engine.rerun(first).output == answered.output
    assert engine.rerun(first, inputs={"order": 2}).status == "waiting"
