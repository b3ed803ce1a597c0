"""The management API as any HTTP client meets it."""

import json
import socket
from io import BytesIO
from urllib.parse import urlsplit

import polars as pl
import pytest

from falaj.server import limits
from falaj.server.answers import refusal
from falaj.storage import access
from tests.support.serving import API, served
from tests.support.steps import document, value

YAML = (
    "name: sums\nsteps:\n  rows: {uses: table.query, with: {sql: select 1 as n union all select 2}}"
)
WAIT = {"Prefer": "wait=30"}


@pytest.fixture
def http(server):
    return server.http(server.token())


def test_yaml_is_published_started_by_name_and_its_output_downloaded(http):
    assert http.post(f"{API}/pipelines", json={"pipeline": YAML}).json()["version"] == 1
    run = http.post(f"{API}/runs", json={"pipeline": "sums"}, headers=WAIT).json()
    output = f"{API}/runs/{run['id']}/output"

    assert (run["status"], run["output"]["rows"]) == ("completed", 2)
    assert http.get(output).json() == [{"n": 1}, {"n": 2}]
    assert http.get(output, params={"format": "csv", "step": "rows"}).text.split()[1:] == ["1", "2"]
    assert (
        pl.read_parquet(BytesIO(http.get(output, params={"format": "parquet"}).content)).height == 2
    )


def test_minimal_answer_leaves_out_the_steps_and_values(http):
    started = {"pipeline": document({"a": value()})}

    answer = http.post(f"{API}/runs", json=started, headers={"Prefer": "return=minimal"}).json()

    assert answer.keys() == {"id", "status", "notices"}
    assert "a" in http.get(f"{API}/runs/{answer['id']}").json()["steps"]


def test_cycle_is_refused_with_the_cycle(http):
    cyclic = document({"a": value(needs="c"), "b": value(needs="a"), "c": value(needs="b")})

    for path in ("pipelines", "runs"):
        reply = http.post(f"{API}/{path}", json={"pipeline": cyclic})
        assert reply.status_code == 422
        assert "a -> b -> c -> a" in reply.json()["problems"][0]["message"]
    assert http.get(f"{API}/pipelines").json() == []


def test_pages_follow_one_another_by_their_links(server, http):
    ids = [server.engine.start(document({"a": value()})).id for _ in range(5)]
    seen, url = [], f"{API}/runs?limit=2"

    while url:
        reply = http.get(url)
        seen += [run["id"] for run in reply.json()]
        url = reply.links.get("next", {}).get("url")

    assert seen == ids[::-1]


def test_run_is_found_by_its_id_in_whichever_environment(server, http):
    run = server.shell(environment="production").start(document({"a": value()}))

    assert http.get(f"{API}/runs/{run.id}").json()["id"] == run.id
    assert http.get(f"{API}/runs/{run.id}", params={"env": "development"}).status_code == 404


def test_events_are_live_and_resume_after_the_last_one_seen(server, http, clock):
    steps = {"nap": {"uses": "sleep", "with": {"for": "10s"}}, "after": value(1, needs="nap")}
    url, seen = f"{API}/runs/{server.engine.start(document(steps)).id}/events", []

    with http.stream("GET", url) as reply:
        assert reply.headers["content-type"].startswith("text/event-stream")
        for data in (json.loads(line[6:]) for line in reply.iter_lines() if line[:6] == "data: "):
            seen.append(data.get("step") and (data["step"], data["summary"]["status"]))
            clock.advance(10 * (seen[-1] == ("nap", "waiting")))

    assert seen[-2:] == [("after", "completed"), None]
    rest = http.get(url, headers={"Last-Event-ID": str(len(seen) - 2)}).text
    assert (rest.count("event: step"), rest.count("event: end")) == (1, 1)


@pytest.mark.parametrize(
    ("method", "path", "body", "named"),
    [
        ("GET", "runs?limit=0", None, "limit"),
        ("GET", "runs?limit=many", None, "limit"),
        ("GET", "runs?status=done", None, "status"),
        ("GET", "runs?stauts=failed", None, "Did you mean 'status'"),
        ("GET", "runs?pipeline=a%00b", None, "pipeline"),
        ("GET", "runs?env=prodution", None, "Did you mean 'production'"),
        ("GET", "runs/%ff", None, "'run'"),
        ("POST", "runs", {}, "pipeline"),
        ("POST", "runs", {"pipeline": "p", "inputs": []}, "inputs"),
        ("POST", "runs", {"pipeline": "p", "inputs": {"$typed": "!"}}, "inputs"),
        ("POST", "runs", {"pipeline": "p", "breaks": [1]}, "breaks[0]"),
        ("POST", "runs", {"pipeline": YAML, "files": {"../x.py": ""}}, "files"),
        ("POST", "keys", {"role": "root"}, "role"),
        ("POST", "keys", {"role": "admin", "expires": "soon"}, "expires"),
        ("PUT", "secrets/s", {"value": "\ud800"}, "column 12"),
        ("PUT", "drafts/d", {"source": YAML}, "source"),
    ],
)
def test_bad_input_gets_a_4xx_that_names_the_field(http, method, path, body, named):
    reply = http.request(
        method, f"{API}/{path}", content=(body is not None and json.dumps(body)) or None
    )

    assert reply.status_code in (404, 409, 422)
    assert reply.headers["content-type"] == "application/problem+json"
    assert named in reply.json()["detail"]


def test_large_body_is_refused_before_it_is_sent(server):
    address = urlsplit(server.url)
    request = f"POST {API}/runs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {server.token()}\r\n"

    with socket.create_connection((address.hostname, address.port), 30) as connection:
        connection.sendall(f"{request}Content-Length: {limits.MAX_BODY + 1}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_body_of_unstated_length_is_cut_off_at_the_limit(http):
    chunks = (b" " * 2**20 for _ in range(limits.MAX_BODY // 2**20 + 1))

    assert http.post(f"{API}/runs", content=chunks).status_code == 413


def test_key_over_its_rate_is_told_when_to_come_back_and_others_go_on(tmp_path, clock, monkeypatch):
    monkeypatch.setenv("FALAJ_RATE_LIMIT", "1")
    with served(None, tmp_path, clock) as server:
        eager, calm = server.http(server.token()), server.http(server.token())
        refused = next(r for _ in range(100) if (r := eager.get("/api/v1/me")).status_code == 429)

        assert calm.get("/api/v1/me").status_code == 200
        clock.advance(int(refused.headers["retry-after"]))
        assert eager.get("/api/v1/me").status_code == 200


@pytest.mark.parametrize("limit", ["MAX_REQUESTS", "MAX_HELD_BYTES"])
def test_overload_gets_503_with_retry_after(http, monkeypatch, limit):
    with monkeypatch.context() as patch:
        patch.setattr(limits, limit, 0)
        reply = http.put(f"{API}/variables/x", json={"value": 1})

    assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
    assert http.put(f"{API}/variables/x", json={"value": 1}).status_code == 204


def test_diff_finds_the_environment_of_its_runs(server, http):
    production = server.client(environment="production")
    before, after = (production.run(document({"n": value(n)})).id for n in (1, 2))

    assert http.get(f"{API}/runs/{before}/diff/{after}").status_code == 200


def test_databases_error_goes_to_the_log_and_not_for_each_request(
    server, http, monkeypatch, caplog
):
    monkeypatch.setattr(access, "_KEYS", "SELECT no_such_column FROM falaj_tokens")

    reply, *_ = [http.get(f"{API}/keys") for _ in range(5)]

    assert reply.status_code == 503 and str(server.home) not in reply.text
    assert caplog.text.count(str(server.home)) in (1, 2)


def test_client_waits_through_an_overload(server, monkeypatch):
    client, most = server.client(), limits.MAX_REQUESTS
    run, refused = client.run(document({"n": value(1)})), []

    def once(error):
        monkeypatch.setattr(limits, "MAX_REQUESTS", most)
        refused.append(error)
        return refusal(error)

    monkeypatch.setattr(limits, "MAX_REQUESTS", 0)
    monkeypatch.setattr(limits, "refusal", once)

    assert client.wait(run.id).output == 1 and len(refused) == 1
