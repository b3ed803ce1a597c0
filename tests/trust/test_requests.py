import asyncio
from pathlib import Path

import pytest

from falaj import DefinitionError
from falaj.contract.bounds import Bounds, OutOfBoundsError, is_public
from falaj.steps.web import guarding
from falaj.steps.web.clients import http_client
from tests.support.http_server import Server, redirect
from tests.trust.kit import SECRET, step

PRIVATE = "loopback, private or link-local"


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def inner():
    """A service that no connection names."""
    with Server() as server:
        server.routes["/"] = {"value": SECRET}
        yield server


@pytest.fixture
def service(ours):
    with Server() as server:
        ours.engine.set_connection("api", "http", {"base_url": server.url, "token": "the-token"})
        yield server


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "127.9.9.9", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.1.1"),
        *("169.254.169.254", "168.63.129.16", "100.100.100.200", "192.0.0.192", "198.18.0.1"),
        *("224.0.0.1", "255.255.255.255", "::1", "::", "fe80::1", "fd00:ec2::254", "fec0::1"),
        *("ff02::1", "::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_these_addresses_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["8.8.8.8", "172.32.0.1", "2606:4700::1", "64:ff9b::808:808"])
def test_these_addresses_are_public(address):
    assert is_public(address)


@pytest.mark.parametrize("uses", ["http.request", "rss.read", "web.read"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433"])
def test_a_loopback_server_is_never_asked(ours, inner, uses, host):
    assert PRIVATE in ours.error(step(uses, url=inner.url.replace("127.0.0.1", host)))
    assert inner.requests == []


def test_a_socket_that_a_trusted_run_left_open_is_not_reused(ours, inner):
    request = step("http.request", url=inner.url)
    assert ours.engine.run({"name": "t", "steps": {"it": request}}).output == {"value": SECRET}

    assert PRIVATE in ours.error(request)


def test_a_public_address_is_reached(ours, inner, monkeypatch):
    monkeypatch.setattr(guarding, "is_public", lambda address: address == "127.0.0.1")

    assert ours.output(step("http.request", url=inner.url)) == {"value": SECRET}


def test_a_connection_opens_its_own_origin_and_no_other(ours, service, inner):
    service.routes |= {"/ok": {"n": 1}, "/away": redirect(302, inner.url)}

    assert ours.output(step("http.request", connection="api", url="/ok")) == {"n": 1}
    assert service.requests[0].headers["authorization"] == "Bearer the-token"
    assert PRIVATE in ours.error(step("http.request", connection="api", url="/away"))
    assert PRIVATE in ours.error(step("http.request", connection="api", url=inner.url))
    assert PRIVATE in ours.error(step("http.request", url=f"{service.url}/ok"))
    assert inner.requests == []


def test_a_token_url_is_reached_but_not_where_it_points(ours, service, inner):
    service.routes["/ok"] = {"n": 1}
    with Server() as issuer:
        issuer.routes |= {"/token": {"access_token": "abcdef"}, "/away": redirect(303, inner.url)}
        for name in ("token", "away"):
            client = {"token_url": f"{issuer.url}/{name}", "client_id": "a", "client_secret": "s3"}
            ours.engine.set_connection(name, "http", {"base_url": service.url, **client})

        assert ours.output(step("http.request", connection="token", url="/ok")) == {"n": 1}
        assert PRIVATE in ours.error(step("http.request", connection="away", url="/ok"))
    assert inner.requests == []


def test_the_client_for_libraries_keeps_to_the_same_bounds(service, inner):
    service.routes |= {"/ok": {"n": 1}, "/away": redirect(302, inner.url)}
    client = http_client(Bounds(Path(), True, (service.url,)), follow_redirects=True)

    async def ask():
        assert (await client.get(f"{service.url}/ok")).json() == {"n": 1}
        with pytest.raises(OutOfBoundsError):
            await client.get(f"{service.url}/away")

    asyncio.run(ask())
    assert inner.requests == []


def test_a_database_server_needs_a_connection(ours, postgres_server):
    url = postgres_server.new_database()
    ours.engine.set_connection("db", "sql", {"url": url})

    assert "only through a connection" in ours.error(step("sql.read", url=url, sql="select 1"))
    assert ours.output(step("sql.read", connection="db", sql="select 1")).item() == 1


def test_a_schema_fetches_nothing(ours, inner):
    ours.run(step("value", {"schema": {"$dynamicRef": inner.url}}, value=1))

    with pytest.raises(DefinitionError, match="leads to nothing"):
        ours.pipeline(step("value", {"schema": {"$ref": inner.url}}, value=1))
    assert inner.requests == []
