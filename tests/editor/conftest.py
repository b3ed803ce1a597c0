from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.support.browser import WIDE, build_if_stale, chromium, missing_tool, sign_in
from tests.support.programs import skip_for_lack

PATIENCE_MS = 15_000
expect.set_options(timeout=PATIENCE_MS)


# Playwright keeps an event loop running in this thread, which must be gone before any async test.
@pytest.fixture(scope="module")
def browser():
    if missing := missing_tool():
        skip_for_lack(missing)
    build_if_stale()
    with chromium() as opened:
        yield opened


@pytest.fixture
def visit(browser, server):
    """Opens a page in a browser of its own. After that, `page.goto("runs")` stays in its place.

    The test fails on an uncaught error, a breach of the policy, or a request to another host.
    """
    faults = []

    def note(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def open_page(path="pipelines", role="admin", name="tester", env="development", **options):
        options = {"viewport": WIDE, "reduced_motion": "reduce", "timezone_id": "UTC"} | options
        context = browser.new_context(base_url=f"{server.url}/w/default/{env}/", **options)
        contexts.enter_context(context).set_default_timeout(PATIENCE_MS)
        if role:
            sign_in(context, server.url, server.token(role, name=name))
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda sent: sent.url.startswith(server.url) or faults.append(sent.url))
        page.goto(path)
        return page

    with ExitStack() as contexts:
        yield open_page
    assert faults == []
