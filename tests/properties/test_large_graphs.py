"""Large shapes pass the check, and their joins still follow the skipping rule."""

import pytest

from falaj import DefinitionError, Pipeline

IF = {"if": "{{ inputs.go }}"}
DEEP = 4000
"""Far past Python's limit on recursion. `tests/definition/test_limits.py` checks a longer chain."""


def value(*needs, **keys):
    return {"uses": "value", "with": {"value": 1}, "needs": list(needs), **keys}


def chain(length, **keys):
    return {f"s{n}": value(*[f"s{n - 1}"] * (n > 0), **keys) for n in range(length)}


def checked_order(steps):
    graph = Pipeline.from_dict({"name": "large", "steps": steps}).check().graph
    return [step.id for step in graph.body.steps]


@pytest.mark.parametrize("keys", [{}, IF], ids=["plain", "each with an if"])
def test_a_deep_chain_written_backwards_is_put_in_order(keys):
    steps = chain(DEEP, **keys)

    assert checked_order(dict(reversed(steps.items()))) == list(steps)


def test_a_cycle_through_a_deep_chain_is_reported_briefly():
    with pytest.raises(DefinitionError, match="cycle: s0 -> s1 -> ") as raised:
        checked_order(chain(DEEP) | {"s0": value(f"s{DEEP - 1}")})

    assert len(str(raised.value)) < 1000


def test_a_join_of_5_000_conditional_steps_passes_the_check():
    steps = {f"s{n}": value(**IF) for n in range(5_000)}

    assert checked_order({"join": value(*steps), **steps}) == [*steps, "join"]


def test_1_000_diamonds_in_sequence_each_run_their_join(run_steps):
    steps = {"join0": value()}
    for n in range(1, 1001):
        settings = {"routes": {"left": "{{ inputs.go }}"}, "default": "right"}
        steps[f"pick{n}"] = {"uses": "router", "with": settings, "needs": f"join{n - 1}"}
        steps[f"left{n}"], steps[f"right{n}"] = value(f"pick{n}.left"), value(f"pick{n}.right")
        steps[f"join{n}"] = value(f"left{n}", f"right{n}")

    run = run_steps(steps, {"go": False})

    skipped = {id for id, step in run.steps.items() if step.status == "skipped"}
    assert (run.status, skipped) == ("completed", {f"left{n}" for n in range(1, 1001)})


@pytest.mark.parametrize(
    ("given", "joined"),
    [
        ({"go": True, "divisor": 1}, "worked"),
        ({"go": True, "divisor": 0}, "handled"),
        ({"go": False, "divisor": 1}, None),
    ],
)
def test_a_join_of_200_guarded_routes_and_their_handlers_gets_the_one_that_ran(
    run_steps, given, joined
):
    routes = {f"r{n}": f"{{{{ inputs.route == {n} }}}}" for n in range(200)}
    work = {"with": {"value": "{{ 'worked' * (1 // inputs.divisor) }}"}}
    branches = {f"work{n}": value(f"pick.r{n}", **IF, **work) for n in range(200)}
    handlers = {
        f"on_{id}": value(f"{id}.error") | {"with": {"value": "handled"}} for id in branches
    }
    join = value(*branches, *handlers) | {"with": {"value": "{{ data }}"}}
    pick = {"uses": "router", "with": {"routes": routes}}

    run = run_steps({"pick": pick, **branches, **handlers, "join": join}, {"route": 137, **given})

    assert (run.status, run.output) == ("completed", joined)
    assert run.steps["join"].status == ("completed" if joined else "skipped")
