"""What is refused before a run starts, and the words that say why."""

import pytest

from falaj import DefinitionError, Pipeline
from tests.support.steps import document, for_each, value
from tests.workflows.kit import approval, child, flow, inner, repeat, shell, signal, sleep

BODY = {"v": value(1)}
STEPS = {
    "sleep for nothing": (flow("sleep", {}), "'for' or 'until'"),
    "sleep for a word": (sleep("soon"), "soon"),
    "sleep backwards": (sleep(-1), "-1"),
    "sleep without a zone": (flow("sleep", {"until": "2030-01-01T00:00:00"}), "zone"),
    "no signal names": (signal([]), "name"),
    "empty signal name": (signal(""), "name"),
    "too few names": (signal(["a", "b"], {"wait_for": 3}), "wait_for"),
    "match in prose": (signal("a", {"match": "id == 1"}), "match"),
    "match with text around": (signal("a", {"match": "{{ payload.id }} == 1"}), "match"),
    "match on a typo": (signal("a", {"match": "{{ paylod.id }}"}), "'payload'"),
    "payload elsewhere": (value("{{ payload }}"), "payload"),
    "wait_for a word": (for_each([1], BODY, {"wait_for": "any"}), "'first'"),
    "until in prose": (repeat("output > 1", BODY), "{{ output > 1 }}"),
    "until missing": (flow("repeat", {}, steps=BODY), "until"),
    "until on a typo": (repeat("{{ outptu }}", BODY), "'output'"),
    "no rounds": (repeat("{{ output }}", BODY, {"max": 0}), "max"),
    "on_max a word": (repeat("{{ output }}", BODY, {"on_max": "stop"}), "continue"),
    "item in a repeat": (repeat("{{ output }}", {"v": value("{{ item }}")}), "item"),
    "form not a schema": (approval({"form": {"type": "objet"}}), "form"),
    "approvers typo": (approval({"aprovers": ["a"]}), "'approvers'"),
    "unrecorded wait": (signal(record="none"), "record"),
    "broken child": (child(inner({"a": {"uses": "valu"}})), "'value'"),
    "end status": (flow("end", {"status": "done"}), "completed"),
    "rendered script": (shell("echo {{ inputs.x }}"), "env"),
    "empty command": (shell([]), "command"),
    "compensation type": (value(1, compensate={"uses": "valu"}), "'value'"),
    "compensation needs": (value(1, compensate=value(1, needs="a")), "needs"),
    "nested compensation": (value(1, compensate=value(1, compensate=value(1))), "compensate"),
    "compensation reference": (value(1, compensate=value("{{ steps.nope }}")), "nope"),
}
KEYS = {
    "limit typo": ({"limits": {"max_item": 1}}, "'max_items'"),
    "negative limit": ({"limits": {"max_runs": -1}}, "max_runs"),
    "cost a word": ({"limits": {"max_cost_usd": "lots"}}, "max_cost_usd"),
    "deadline": ({"deadline": "soon"}, "deadline"),
    "no places": ({"concurrency": 0}, "concurrency"),
    "no limit": ({"concurrency": {"key": "a"}}, "limit"),
    "key from a step": ({"concurrency": {"limit": 1, "key": "{{ steps.a }}"}}, "steps"),
    "prune": ({"prune_state_after": 0}, "prune_state_after"),
    "on_cancel type": ({"on_cancel": {"uses": "valu"}}, "'value'"),
    "on_failure reference": ({"on_failure": value("{{ steps.nope }}")}, "nope"),
}


def refusal(steps, **keys):
    with pytest.raises(DefinitionError) as caught:
        Pipeline.from_dict(document(steps, **keys))
    return str(caught.value)


@pytest.mark.parametrize(("step", "words"), STEPS.values(), ids=STEPS)
def test_bad_step_is_refused(step, words):
    assert words in refusal({"a": step})


@pytest.mark.parametrize(("keys", "words"), KEYS.values(), ids=KEYS)
def test_bad_pipeline_key_is_refused(keys, words):
    assert words in refusal({"a": value(1)}, **keys)


def test_unknown_route_of_an_approval_is_refused():
    assert "rejected" in refusal({"a": approval(), "b": value(1, needs="a.reject")})


def test_step_after_an_end_can_never_run():
    assert "never" in refusal({"a": flow("end", {}), "b": value(1, needs="a")})
