"""Connections, and where their credentials go."""

import json
import logging
import subprocess
import sys
import threading
from base64 import b64decode, b64encode
from urllib.parse import parse_qsl, unquote_plus

import pytest

from falaj import Engine
from falaj.contract.errors import InputError, RefusedError
from falaj.steps.web import oauth
from tests.support.certificates import self_signed
from tests.support.commands import run_here
from tests.support.homes import stored_bytes
from tests.support.http_server import Reply, Server, redirect

SECRET = "s3cret/+:value"


def basic(secret):
    return b64encode(f"ops:{secret}".encode()).decode()


def ways(secret):
    login = {"username": "ops", "password": secret}
    return {
        "bearer": ({"token": secret}, "Authorization", f"Bearer {secret}"),
        "basic": (login, "Authorization", f"Basic {basic(secret)}"),
        "key": ({"api_key": secret}, "X-API-Key", secret),
        "header": ({"headers": {"X-Auth": secret}}, "X-Auth", secret),
        "query": ({"api_key": secret, "api_key_param": "key"}, None, secret),
    }


BASIC, WAYS = basic(SECRET), ways(SECRET)


def is_signed(request):
    return any(part in f"{request.target} {request.headers}" for part in ("s3cret", BASIC))


@pytest.fixture
def connect(engine, server):
    return lambda **fields: engine.set_connection("api", "http", {"base_url": server.url, **fields})


@pytest.mark.parametrize("way", WAYS)
def test_credentials_are_sent_and_never_shown(http, server, connect, way, caplog, home):
    secret = "un5een/+:value"  # Other tests write `SECRET` in documents, which this home keeps.
    fields, header, value = ways(secret)[way]
    connect(base_url=f"{server.url}/v1", **fields)
    server.serve(lambda request: Reply(f"{request.target} {request.headers}", 500), "/v1/me")
    caplog.set_level(logging.INFO)

    done = http("/me", connection="api", max_retries=1)

    request = server.requests[0]
    assert (request.headers[header] if header else request.query["key"]) == value
    stored = stored_bytes(home)
    shown = done.error + done.log + caplog.text + stored.decode("latin-1")
    assert "***" in done.error and "un5een" not in shown and basic(secret) not in shown


@pytest.mark.parametrize("way", WAYS)
def test_credentials_go_only_to_their_origin(http, server, elsewhere, connect, way):
    connect(**WAYS[way][0])
    away = elsewhere.serve([2])
    echo = lambda request: away + request.target.removeprefix(request.path)  # noqa: E731
    server.serve(lambda request: redirect(302, echo(request)), "/moved")
    server.serve(
        lambda request: Reply([1], headers={"Link": f"<{echo(request)}>; rel=next"}), "/paged"
    )
    server.serve(redirect(301, "/moved"), "/first")

    assert http("first", connection="api").output == [2]
    assert http("paged", connection="api", paging={"by": "link"}, as_="json").output == [1, 2]
    assert http(away, connection="api").output == [2]

    assert list(map(is_signed, server.requests)) == [True] * 3
    assert list(map(is_signed, elsewhere.requests)) == [False] * 3


def test_a_steps_own_credentials_stay_behind_and_do_not_come_back(http, server, elsewhere):
    back = server.serve(Reply(status=401), "/back")
    url = server.serve(redirect(307, elsewhere.serve(redirect(302, back)), **{"Set-Cookie": "a=b"}))

    done = http(url.replace("//", "//ops:s3cret%2F%2B%3Avalue@"), headers={"X-Mine": SECRET})

    first, second = server.requests
    [away] = elsewhere.requests
    assert first.headers["Authorization"] == f"Basic {BASIC}"
    assert not (is_signed(away) or is_signed(second) or away.headers["Cookie"])
    assert second.headers["Cookie"] == "a=b"
    assert "The credentials were not sent" in done.error and "s3cret" not in done.error


@pytest.mark.parametrize(
    ("status", "method", "body"),
    [(307, "POST", b"1"), (308, "POST", b"1"), (303, "GET", b""), (302, "GET", b"")],
)
def test_a_redirected_post_keeps_its_body_only_where_the_status_says_so(
    http, server, status, method, body
):
    assert http(server.serve(redirect(status, server.serve({}, "/next"))), json=1).output == {}
    assert (server.requests[1].method, server.requests[1].body) == (method, body)


@pytest.mark.parametrize(
    ("status", "method", "to"), [(301, "POST", "/new"), (302, "POST", "/it/"), (302, "PUT", "/new")]
)
def test_a_write_to_a_moved_address_does_not_turn_into_a_read(http, server, status, method, to):
    done = http(server.serve(redirect(status, server.serve({}, to))), method=method, json=1)

    assert "may not have been handled" in done.error and len(server.requests) == 1


def test_a_body_is_not_sent_on_to_another_origin(http, server, elsewhere):
    done = http(server.serve(redirect(307, elsewhere.serve({}))), form={"password": SECRET})

    assert "never sent on to another origin" in done.error and elsewhere.requests == []


def test_redirects_end(http, server):
    url = server.serve(redirect(302, "/it"))

    assert "redirected more than 20 times" in http(url).error
    assert http(url, allow_status=[302], full_response=True).output["headers"]["location"] == "/it"


class Provider:
    """A token endpoint by RFC 6749, whose API takes only the newest token."""

    def __init__(self, server):
        self.issued, self.valid, self.lock = 0, None, threading.Lock()
        self.fields = {"token_url": server.serve(self.token, "/token"), "scope": "a b"}
        self.fields |= {"client_id": "my app", "client_secret": SECRET}
        server.serve(self.api)

    def token(self, request):
        form = dict(parse_qsl(request.body.decode()))
        client = [form.pop(name, None) for name in ("client_id", "client_secret")]
        if signed := request.headers["Authorization"]:
            client = [
                *filter(None, client),
                *map(unquote_plus, b64decode(signed[6:]).decode().split(":")),
            ]
        if client != ["my app", SECRET]:
            return Reply({"error": "invalid_client"}, 401)
        assert (request.method, form) == (
            "POST",
            {"grant_type": "client_credentials", "scope": "a b"},
        )
        with self.lock:
            self.issued += 1
            self.valid = f"issued-token-{self.issued}"
            return {"access_token": self.valid, "token_type": "Bearer", "expires_in": "600"}

    def api(self, request):
        is_valid = request.headers["Authorization"] == f"Bearer {self.valid}"
        return {"by": self.valid} if is_valid else Reply(status=401)


@pytest.mark.parametrize("client_auth", ["basic", "body"])
def test_concurrent_steps_share_each_token(run_steps, server, connect, monkeypatch, client_auth):
    provider = Provider(server)
    connect(**provider.fields, client_auth=client_auth)
    post = {"uses": "http.request", "with": {"connection": "api", "url": "it", "json": 1}}
    steps = {"each": {"uses": "for_each", "with": {"items": list(range(12))}, "steps": {"a": post}}}

    def tokens_after_a_run():
        assert run_steps(steps).output == [{"by": "***"}] * 12
        return provider.issued

    assert [tokens_after_a_run(), tokens_after_a_run()] == [1, 1]
    provider.valid = None
    assert tokens_after_a_run() == 2
    nearly_expired = oauth.time() + 570
    monkeypatch.setattr(oauth, "time", lambda: nearly_expired)
    assert tokens_after_a_run() == 3


def test_a_token_that_is_always_refused_is_renewed_once(http, server, connect):
    provider = Provider(server)
    connect(**provider.fields)
    server.serve(Reply(status=401))

    assert "401" in http("it", connection="api").error and provider.issued == 2


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Reply({"error": "invalid_client"}, 401), "Some providers need client_auth=body"),
        (Reply("access_token=abcdefgh", type="text/plain"), "not JSON with an 'access_token'"),
        (Reply(status=502), "It was tried 4 times"),
    ],
)
def test_a_failed_sign_in_is_explained_and_not_remembered(http, server, connect, reply, said):
    provider = Provider(server)
    connect(**provider.fields)
    server.serve(reply, "/token")

    error = http("it", connection="api", json=1).error

    assert error.startswith("No OAuth2 token") and said in error and "abcdefgh" not in error
    server.serve(provider.token, "/token")
    assert http("it", connection="api").output == {"by": "***"}


def test_a_step_in_a_process_has_its_connection_and_its_token_is_masked(http, server, connect):
    connect(**Provider(server).fields)

    assert http("it", connection="api", keys={"runs_in": "process"}).output == {"by": "***"}


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"base_url": "api.test"}, "must start with https://"),
        ({"base_url": "https://a:s3cret@api.test"}, "no user name or password"),
        ({"base_url": "https://api.test?key=s3cret"}, "must have no query"),
        ({"token": "s3cret", "api_key": "s3cret"}, "one way"),
        ({"token": "s3cret\nmore"}, "line break"),
        ({"client_secret": "s3cret"}, "'client_secret' needs 'token_url'"),
        ({"token_url": "https://api.test"}, "needs 'client_id'"),
    ],
)
def test_a_wrong_connection_is_refused_without_its_values(connect, fields, said):
    with pytest.raises(InputError) as raised:
        connect(**fields)

    assert said in str(raised.value) and "s3cret" not in str(raised.value)


def test_testing_a_connection_says_what_it_showed(engine, server, connect):
    provider = Provider(server)
    connect(**provider.fields)
    assert "404, which says nothing of the credentials" in engine.test_connection("api")

    connect(**provider.fields, test_path="it")
    assert (
        engine.test_connection("api")
        == f"It got an OAuth2 token. GET {server.url}/it answered 200."
    )

    server.serve(lambda request: Reply(request.headers["Authorization"], 403))
    with pytest.raises(RefusedError, match=r"403 Forbidden: Bearer \*\*\*"):
        engine.test_connection("api")


def test_the_command_line_keeps_and_uses_a_connection(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.serve(lambda request: {"ok": 1} if is_signed(request) else Reply(status=401), "/")
    step = {"uses": "http.request", "with": {"connection": "api", "url": "/"}}
    (tmp_path / "p.json").write_text(json.dumps({"name": "p", "steps": {"it": step}}))

    def falaj(*arguments):
        done = run_here(*arguments, "--json")
        return done.status, done.json

    setting = ["connection", "set", "api", "http", f"base_url={server.url}"]
    assert falaj(*setting, f"token={SECRET}")[0] == 2
    subprocess.run(
        [sys.executable, "-m", "falaj", *setting, "token=-"],
        input=f"{SECRET}\n",
        text=True,
        check=True,
    )

    assert falaj("connection", "list") == (
        0,
        [{"name": "api", "type": "http", "address": server.url}],
    )
    assert falaj("connection", "test", "api")[0] == 0
    assert falaj("run", "p.json")[1]["output"] == {"ok": 1}
    assert falaj("connection", "delete", "api")[0] == 0
    assert "There is no connection 'api'" in falaj("run", "p.json")[1]["error"]["message"]


def test_a_certificate_must_be_trusted(http, tmp_path, monkeypatch, waits):
    with Server(self_signed(tmp_path / "ca.pem")) as server:
        url = server.serve({})
        assert "certificate cannot be trusted: self" in http(url).error
        assert (server.requests, waits) == ([], [])

        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        with Engine(home=tmp_path / "other") as engine:
            run = engine.run(
                {"name": "t", "steps": {"it": {"uses": "http.request", "with": {"url": url}}}}
            )
        assert run.output == {}
