import httpx2
import mcp
import pytest
from jsonschema import Draft202012Validator
from mcp.client.streamable_http import streamable_http_client

from tests.support.serving import outcomes
from tests.support.steps import document, value

QUOTE = "/endpoints/default/development/quote"


def publish(server, steps=None, name="test", endpoint="quote"):
    inputs = {"n": {"type": "integer"}, "rate": {"type": "number", "default": 2}}
    steps = steps or {"price": value("{{ inputs.n * inputs.rate }}", breakpoint=True)}
    triggers = {"api": {"endpoint": endpoint}}
    server.engine.publish(document(steps, name=name, inputs=inputs, triggers=triggers))


@pytest.fixture
def caller(server):
    publish(server)
    return server.http(server.token("operator"))


def test_endpoint_answers_with_the_run(caller):
    reply = caller.post(QUOTE, json={"n": 10**19})

    assert (reply.status_code, reply.json()["output"]) == (200, 2 * 10**19)
    assert caller.get(reply.headers["location"]).json() == reply.json()


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (b'{"n": "x"}', "'n' is wrong"),
        (b'{"n": 1, "rat": 2}', "Did you mean 'rate'"),
        (b"", "'n' is required"),
        (b"[1]", "JSON object"),
        (b'{"n": 1', "not valid JSON"),
        (b'{"n": 1, "n": 2}', "'n' is repeated"),
        (b'{"n": "\\ud800"}', "column 8"),
        (b"[" * 100_000, "nested too deeply"),
    ],
)
def test_bad_inputs_get_422_and_no_run(server, caller, body, said):
    reply = caller.post(QUOTE, content=body)

    assert (reply.status_code, reply.headers["content-type"]) == (422, "application/problem+json")
    assert said in reply.json()["detail"]
    assert server.engine.runs() == []


@pytest.mark.parametrize(
    "step",
    [{"uses": "approval", "with": {"message": "Go?"}}, {"uses": "sleep", "with": {"for": "1h"}}],
)
def test_run_that_waits_or_takes_long_gets_202(server, caller, step):
    publish(server, {"slow": step})

    reply = caller.post(QUOTE, json={"n": 1}, headers={"Prefer": "wait=0.05"})

    assert (reply.status_code, reply.json()["ended_at"]) == (202, None)


def test_idempotency_key_gives_the_first_run_and_refuses_another_body(server, caller):
    first, again, other = (
        caller.post(QUOTE, json={"n": n}, headers={"Idempotency-Key": key})
        for n, key in ((1, '"k1"'), (1, "k1"), (2, "k1"))
    )

    assert (again.status_code, again.json()) == (200, first.json())
    assert (other.status_code, len(server.engine.runs())) == (422, 1)
    assert outcomes(server.engine) == ["started", "duplicate", "duplicate"]


def test_key_for_one_endpoint_calls_and_sees_nothing_else(server, caller):
    publish(server, name="other", endpoint="refund")
    narrow = server.http(server.token("operator", endpoints=["quote"]))

    assert narrow.post(QUOTE, json={"n": 1}).status_code == 200
    assert narrow.post(QUOTE.replace("quote", "refund"), json={"n": 1}).status_code == 403
    assert narrow.get("/api/v1/workspaces/default/runs").status_code == 403
    assert [*narrow.get(QUOTE.replace("quote", "openapi.json")).json()["paths"]] == [QUOTE]


def test_description_fits_what_the_endpoint_takes_and_gives(caller):
    described = caller.get(QUOTE.replace("quote", "openapi.json")).json()
    operation = described["paths"][QUOTE]["post"]
    takes = Draft202012Validator(operation["requestBody"]["content"]["application/json"]["schema"])
    gives = operation["responses"]["200"]["content"]["application/json"]["schema"]

    assert takes.is_valid({"n": 1}) and not takes.is_valid({"rate": 1})
    Draft202012Validator(described | gives).validate(caller.post(QUOTE, json={"n": 1}).json())


def test_disabled_or_unknown_endpoint_starts_nothing(server, caller):
    server.engine.disable("test")

    assert caller.post(QUOTE, json={"n": 1}).status_code == 409
    assert caller.post(QUOTE + "s", json={"n": 1}).status_code == 404
    assert (outcomes(server.engine), server.engine.runs()) == (["disabled"], [])


async def test_sdks_client_calls_endpoints_as_tools_under_the_same_key(server, caller):
    publish(server, name="other", endpoint="refund")
    headers = {"Authorization": f"Bearer {server.token('operator', endpoints=['quote'])}"}
    url = f"{server.url}/mcp/default/development"

    async with (
        httpx2.AsyncClient(headers=headers) as http,
        mcp.Client(streamable_http_client(url, http_client=http)) as client,
    ):
        [tool] = (await client.list_tools()).tools
        priced, wrong = [await client.call_tool("quote", {"n": n}) for n in (21, "x")]
        with pytest.raises(mcp.MCPError, match="only calls: quote"):
            await client.call_tool("refund", {"n": 1})

    assert (tool.name, tool.input_schema["required"]) == ("quote", ["n"])
    assert (priced.is_error, priced.content[0].text) == (False, "42")
    assert wrong.is_error and "'n' is wrong" in wrong.content[0].text


def test_key_for_one_endpoint_follows_its_location_and_finds_no_other_run(server, caller):
    publish(server, {"ask": {"uses": "approval", "with": {"message": "Go?"}}})
    publish(server, name="other", endpoint="refund")
    narrow = server.http(server.token("operator", endpoints=["quote"]))
    where = narrow.post(QUOTE, json={"n": 1}).headers["Location"]
    runs, _, id = where.rpartition("/")

    assert narrow.get(where).json()["status"] == "waiting"
    assert narrow.post(f"{where}/approve").status_code == 403
    server.engine.approve(id)
    assert narrow.get(f"{where}/wait").json()["status"] == "completed"
    refund = caller.post(QUOTE.replace("quote", "refund"), json={"n": 1}).json()["id"]
    for other in (refund, server.engine.start("test", {"n": 1}).id, "last", id[:8]):
        assert narrow.get(f"{runs}/{other}").status_code == 403


def test_mcp_id_that_is_not_text_is_refused(caller):
    reply = caller.post("/mcp/default/development", content=rb'{"id": "\ud83d", "method": "ping"}')

    assert reply.status_code == 422
