import time

import pytest

from tests.support import identity
from tests.support.http_server import Host
from tests.support.serving import API, served

NAME = "analyst@example.com"


@pytest.fixture
def tenant(monkeypatch):
    tenant = identity.Tenant()
    with Host(tenant.answer) as host:
        tenant.url = host.url
        monkeypatch.setenv("FALAJ_OIDC_ISSUER", tenant.issuer)
        monkeypatch.setenv("FALAJ_OIDC_CLIENT_ID", identity.CLIENT)
        monkeypatch.setenv("FALAJ_OIDC_CLIENT_SECRET", identity.SECRET)
        monkeypatch.setenv("FALAJ_OIDC_GRAPH_URL", f"{tenant.url}/v1.0")
        yield tenant


def signed_in(tenant, server, next="/", **about):
    browser = server.http()
    location = browser.get("/auth/login", params={"next": next}).headers["location"]
    return browser, browser.get(tenant.sign_in(location, NAME, **about))


def roles_of(browser):
    return browser.get("/api/v1/me").json().get("roles")


def test_first_start_gives_a_link_that_works_once(server, tmp_path, clock):
    browser = server.http()
    assert browser.head(server.sign_in_link).status_code == 405

    cookie = browser.get(server.sign_in_link).headers["set-cookie"]

    assert "HttpOnly" in cookie and "SameSite=lax" in cookie
    assert roles_of(browser) == {"default": "admin"}
    assert server.anyone.get(server.sign_in_link).status_code == 401
    with served(None, server.home, clock) as restarted:
        assert restarted.sign_in_link is None


def test_session_changes_nothing_for_another_sites_page_and_ends(server, clock):
    browser, other = server.http(), server.http()
    browser.get(server.sign_in_link)
    other.get(server.engine.sign_in_link())

    def put(**headers):
        return browser.put(f"{API}/variables/x", json={"value": 1}, headers=headers).status_code

    assert (put(Origin="https://example.com"), put(), put(Origin=server.url)) == (403, 403, 204)
    copied = dict(browser.cookies)
    browser.post("/auth/logout", headers={"Origin": server.url})
    browser.cookies.update(copied)
    assert roles_of(browser) is None and roles_of(other)
    clock.advance(13 * 3600)
    assert roles_of(other) is None


def test_session_from_a_key_has_its_rights_and_ends_with_it(server):
    key = server.engine.create_key("editor", environments=["development"])
    browser, own = server.http(), {"Origin": server.url}

    def exchange(token, **headers):
        return browser.post("/auth/key", headers={"Authorization": f"Bearer {token}", **headers})

    assert exchange(key.token, Origin="https://example.com").status_code == 403
    assert exchange(server.token("operator", endpoints=["quote"]), **own).status_code == 403
    assert key.token not in exchange(key.token, **own).headers["set-cookie"]
    asked = [
        browser.put(f"{API}/variables/x", json={"value": 1}, headers=own),
        browser.put(f"{API}/variables/x", json={"value": 1}),
        browser.get(f"{API}/runs", params={"env": "production"}),
        browser.get(f"{API}/keys"),
    ]
    assert [reply.status_code for reply in asked] == [204, 403, 403, 403]
    assert exchange(browser.cookies["falaj_session"], **own).status_code == 401
    server.engine.revoke_key(key.id)
    assert roles_of(browser) is None


def test_groups_map_to_roles_and_a_change_holds_at_once(tenant, server):
    server.engine.create_workspace("acme")
    server.engine.set_member("group:AAAA", "viewer")
    server.engine.set_member("group:bbbb", "editor")
    server.shell(workspace="acme").set_member(f"user:{NAME}", "operator")

    browser, _ = signed_in(tenant, server, groups=["aaaa", "bbbb", "cccc"])

    assert browser.get("/api/v1/me").json() == {
        "name": NAME,
        "roles": {"default": "editor", "acme": "operator"},
        "environments": [],
    }
    server.engine.delete_member("group:bbbb")
    assert roles_of(browser)["default"] == "viewer"


def test_someone_in_no_mapped_group_has_no_role(tenant, server):
    browser, _ = signed_in(tenant, server, groups=["owner"], roles=["owner"])

    assert roles_of(browser) == {}
    assert browser.get(f"{API}/runs").status_code == 403


def test_too_many_groups_for_the_token_are_asked_of_graph_and_keys_rotate(tenant, server):
    server.engine.set_member("group:g250", "operator")
    signed_in(tenant, server)
    tenant.key = identity.new_key()

    browser, _ = signed_in(tenant, server, groups=[f"g{n}" for n in range(300)])

    assert roles_of(browser) == {"default": "operator"}


def test_token_that_is_not_ours_signs_nobody_in(tenant, server):
    faults = [
        {"aud": "another-app"},
        {"iss": f"{tenant.url}/another-tenant/v2.0"},
        {"nonce": "replayed"},
        {"exp": int(time.time()) - 1000},
        {"nbf": int(time.time()) + 1000},
        {"signer": identity.new_key()},
    ]

    for fault in faults:
        browser, reply = signed_in(tenant, server, **fault)
        assert (reply.status_code, roles_of(browser)) == (401, None), fault


def test_callback_works_only_in_the_browser_that_began_and_leads_to_no_other_site(tenant, server):
    victim, location = server.http(), server.http().get("/auth/login").headers["location"]
    victim.get("/auth/login")

    assert victim.get(tenant.sign_in(location, NAME)).status_code == 401
    for wanted, reached in (("//example.com", "/"), ("/\\example.com", "/"), ("/a/b", "/a/b")):
        assert signed_in(tenant, server, wanted)[1].headers["location"] == reached


def test_single_role_with_no_list_around_it_is_not_read_letter_by_letter(tenant, server):
    server.engine.set_member("role:reader", "viewer")
    server.engine.set_member("role:a", "admin")

    browser, _ = signed_in(tenant, server, roles="reader")

    assert roles_of(browser) == {"default": "viewer"}
