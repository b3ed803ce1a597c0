"""Schemathesis on every described operation."""

import json
import os
from functools import cache

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from falaj.server import callers
from tests.support.serving import served
from tests.support.steps import document, value

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 5))
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
ASKING = {"a": value(1), "ask": {"uses": "approval", "with": {"message": "Go?"}, "needs": "a"}}


@pytest.mark.timeout(60 * EXAMPLES)
def test_no_request_gets_a_500_or_an_answer_that_is_not_described(
    database, tmp_path, clock, monkeypatch
):
    monkeypatch.setattr(callers, "FAILURES_A_SECOND", 10**6)
    with served(database, tmp_path, clock) as server:
        token, tried = server.token(), set()
        server.engine.publish(document(ASKING, triggers={"t": {"event": "test"}}))
        described = _cases_by_operation(server.http(token).get("/openapi.json").text)
        for operation, cases in described.items():
            # It would reach out to whatever address had been made up for a connection.
            if not operation.endswith("/test"):
                _send(cases, server, token, tried)

    assert len(tried) == len(described) - 1


@cache
def _cases_by_operation(description):
    """Making them up takes longer than sending them, so both databases get the same."""
    schema = schemathesis.openapi.from_dict(json.loads(description))
    operations = [found.ok() for found in schema.get_all_operations()]
    return {operation.label: _cases(operation) for operation in operations}


def _cases(operation):
    made, modes = [], [GenerationMode.POSITIVE, GenerationMode.NEGATIVE]
    cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes])

    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    @given(cases, st.booleans())
    def keep(case, aims_at_nothing):
        made.append((case, aims_at_nothing))

    keep()
    return made


def _send(cases, server, token, tried):
    run = server.engine.run("test").id
    real = {"run": run, "before": run, "after": run, "step": "a", "event": "test"}
    real |= {"name": "test", "pipeline": "test"}
    for case, aims_at_nothing in cases:
        # Left to chance, nearly every request would stop at an unknown workspace or run.
        known = {"workspace": "default"} | ({} if aims_at_nothing else real)
        named = case.path_parameters or {}
        case.path_parameters = named | {name: known[name] for name in known.keys() & named.keys()}
        if case.query and not aims_at_nothing:
            case.query.pop("env", None)
        headers = {"Authorization": f"Bearer {token}"}
        case.call_and_validate(server.url, headers=headers, checks=CHECKS)
        tried.add(case.operation.label)
