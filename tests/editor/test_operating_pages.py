from playwright.sync_api import expect

from tests.editor.scene import furnish, press, publish_refunds, submit
from tests.support.browser import NARROW, WIDE, hold_requests, serious_faults

SECTIONS = ("pipelines", "pipelines/refunds", "runs", "approvals", "triggers", "charts", "gallery")
SETTINGS = "connections secrets variables throttles environments keys members workers audit"


def open_tab(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def test_version_is_rolled_back_and_promoted_with_a_second_persons_approval(server, visit):
    publish_refunds(server)
    publish_refunds(server, default=40)
    server.engine.protect_environment("production")
    page = visit("pipelines/refunds", role="editor", name="author")

    added = page.get_by_role("region", name="Differences").locator("[data-tone=good]")
    expect(added).to_have_text("+ default: 40")
    press(page, "Roll back")
    submit(page, "Roll back")
    expect(page.locator(".page > header")).to_contain_text("version 1")
    press(page, "Promote")
    submit(page, "Ask for approval")
    press(page, "Approve")
    expect(page.locator(".toasts [data-tone=bad]")).to_be_visible()
    production = server.shell(environment="production")
    assert production.published() == []

    second = visit("approvals", role="editor", name="reviewer")
    expect(second.get_by_role("link", name="Approvals")).to_have_text("Approvals1")
    expect(second.get_by_role("article")).to_contain_text("default: 25")
    press(second, "Approve")
    expect(second.get_by_text("It is current in production.")).to_be_visible()
    assert production.declared_inputs("refunds")["amount"]["default"] == 25


def test_triggers_show_their_next_times_and_deliveries_and_are_switched(server, visit):
    publish_refunds(server)
    page = visit("triggers", role="editor")
    complaint = page.get_by_role("table", name="Triggers").get_by_role("row", name="complaint")
    deliveries = page.get_by_role("table", name="Deliveries").locator(".badge")

    [times] = [trigger.next for trigger in server.engine.triggers() if trigger.name == "mondays"]
    shown = [f"{at.day} {at:%b}" for at in times]
    expect(page.get_by_role("row", name="mondays").locator("time")).to_contain_text(shown)
    complaint.get_by_role("button", name="Switch off").click()
    expect(complaint).to_contain_text("Switch on")
    press(page, "Send an event")
    submit(page, "Send", Event="order.disputed", Payload='{"id": 7, "total": 5}')
    expect(deliveries).to_have_text(["disabled"])
    complaint.get_by_role("button", name="Switch on").click()
    expect(complaint).to_contain_text("Switch off")
    press(page, "Replay")
    submit(page, "Replay")
    expect(deliveries).to_have_text(["started", "disabled"])

    run = server.engine.wait(server.engine.runs()[0].id)
    assert run.waiting_for[0].message == "Refund order 7?"


def test_gallery_installs_once_it_has_what_it_needs_and_settings_are_kept(server, visit):
    engine, page = server.engine, visit("gallery", name="owner")

    page.get_by_label("Search the gallery").fill("github_events")
    press(page, "Install")
    expect(page.locator(".toasts")).to_contain_text("github_webhook")
    press(page, "Add the secret github_webhook")
    submit(page, "Save", Value="signing-secret-1234")
    expect(page.get_by_text("Has the secret")).to_be_visible()
    press(page, "Install")
    expect(page.get_by_role("article")).to_contain_text("installed")
    assert [one.name for one in engine.published()] == ["github_events"]

    open_tab(page, "Settings")
    expect(page.get_by_text("No connections")).to_be_visible()
    press(page, "Add a connection")
    page.get_by_label("Type").select_option("http")
    submit(page, "Save", Name="shop", **{"Base URL": "https://shop.example.com"})
    expect(page.get_by_role("row", name="shop")).to_contain_text("https://shop.example.com")
    press(page, "Delete shop")
    submit(page, "Delete")
    expect(page.get_by_text("No connections")).to_be_visible()

    open_tab(page, "Variables")
    expect(page.get_by_text("No variables")).to_be_visible()
    press(page, "Add a variable")
    submit(page, "Save", Name="city", Value="مسقط")
    expect(page.get_by_role("row", name="city")).to_be_visible()
    press(page, "Add a variable")
    submit(page, "Save", Name="city", Value="Sur")
    expect(page.get_by_role("alert")).to_have_text("There is a variable city already.")
    press(page, "Close")
    assert engine.variables() == {"city": "مسقط"}

    open_tab(page, "Members")
    expect(page.get_by_text("No members")).to_be_visible()
    press(page, "Add a member")
    page.get_by_label("Role").select_option("operator")
    submit(page, "Save", Name="group:finance")
    expect(page.get_by_role("row", name="group:finance")).to_contain_text("operator")

    open_tab(page, "Keys")
    expect(page.get_by_role("row", name="owner")).to_be_visible()
    press(page, "Make a key")
    submit(page, "Make", Name="reports")
    caller = server.http(page.get_by_role("dialog").locator("code").inner_text())
    assert caller.get("/api/v1/me").json()["roles"] == {"default": "viewer"}
    press(page, "Close")
    press(page, "Revoke reports")
    submit(page, "Revoke")
    expect(page.get_by_role("row", name="reports")).to_have_count(0)
    assert caller.get("/api/v1/me").status_code == 401

    open_tab(page, "Audit")
    expect(page.get_by_role("row", name="github_webhook")).to_contain_text("owner")
    assert "signing-secret" not in page.content()


def test_gallery_offers_a_form_for_a_missing_connection_but_none_for_an_extra(visit, monkeypatch):
    monkeypatch.setattr("falaj.contract.extras.is_installed", lambda extra: False)
    page = visit("gallery")

    page.get_by_label("Search the gallery").fill("meeting_summary")

    needs = page.get_by_role("list", name="Needs").get_by_role("listitem")
    expect(needs.filter(has_text="the connection model").get_by_role("button")).to_have_count(1)
    expect(extra := needs.filter(has_text="Needs the extra llm")).to_be_visible()
    expect(extra.get_by_role("button")).to_have_count(0)


def test_page_says_that_it_loads_that_the_server_is_away_and_that_it_is_empty(visit):
    page = visit("triggers")
    first_held = hold_requests(page, "**/activity?*")

    open_tab(page, "Charts")
    expect(page.get_by_text("Loading…")).to_be_visible()
    held = first_held()
    page.route("**/activity?*", lambda request: request.fulfill(status=502, body="Bad gateway"))
    held.abort()
    expect(page.get_by_role("alert")).to_contain_text("status 502")
    page.unroute("**/activity?*")
    press(page, "Try again")
    expect(page.get_by_text("No runs in this time")).to_be_visible()


def test_change_made_before_a_pages_first_answer_is_shown(visit):
    page = visit("settings/variables")
    first_held = hold_requests(page, "**/members*")
    open_tab(page, "Members")
    held = first_held()
    early = held.fetch()
    page.route("**/members*", lambda route: route.continue_())

    press(page, "Add a member")
    submit(page, "Save", Name="group:finance")
    expect(page.get_by_role("dialog")).to_have_count(0)
    held.fulfill(response=early)

    expect(page.get_by_role("row", name="group:finance")).to_be_visible()


def test_every_page_passes_axe_in_both_themes_and_fits_a_phone(server, visit):
    paths = [*SECTIONS, *(f"settings/{name}" for name in SETTINGS.split())]
    paths += furnish(server).values()
    page, faults = visit("nowhere"), []
    expect(page.get_by_text("There is no such page")).to_be_visible()

    for path in paths:
        go_without_loading(page, path)
        for theme, size in (("light", WIDE), ("dark", NARROW)):
            page.set_viewport_size(size)
            page.emulate_media(color_scheme=theme)
            expect(page.locator("html")).to_have_attribute("data-theme", theme)
            faults += [f"{path}, {theme}: {fault}" for fault in serious_faults(page)]
            if page.locator("main").evaluate("(main) => main.scrollWidth > main.clientWidth"):
                faults.append(f"{path} is wider than {size}")

    assert faults == []


def go_without_loading(page, path):
    """By way of an empty page, so that nothing of the last one is taken for this one."""
    go = """(path) => {
        history.pushState(null, "", `/w/default/development/${path}`);
        dispatchEvent(new PopStateEvent("popstate"));
    }"""
    page.evaluate(go, "nowhere")
    page.wait_for_function("() => document.title.startsWith('Not found')")
    page.evaluate(go, path)
    page.wait_for_function("""() =>
        document.querySelector("h1") && !document.title.startsWith("Not found")
        && !document.querySelector("[aria-busy]")
    """)
    assert page.get_by_text("This could not be shown").count() == 0
