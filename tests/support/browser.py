"""Debian's Chromium, driven by Playwright, on the editor's bundle."""

import fcntl
import shutil
import subprocess
from contextlib import contextmanager

from falaj.server.editor import BUNDLE
from tests.support.paths import ROOT
from tests.support.steps import eventually

WEB = ROOT / "web"
AXE = WEB / "node_modules/axe-core/axe.min.js"
WIDE, NARROW = {"width": 1440, "height": 900}, {"width": 390, "height": 844}
_NO_CALLS_HOME = ["--disable-quic", "--disable-background-networking", "--disable-sync"]
# Each new window would load the address bar's menus and a spare process, which cost as much as
# the page. Naming any features replaces Playwright's list, so the rest are from that.
_FEATURES_OFF = """
    WebUIOmniboxPopup WebUIOmniboxAimPopup SpareRendererForSitePerProcess
    AimEnabled LensOverlay MediaRouter NetworkTimeServiceQuerying OptimizationHints
    PreconnectToSearch DestroyProfileOnBrowserClose HttpsUpgrades PaintHolding
"""


def missing_tool():
    if not AXE.exists():
        return "The editor's packages are not installed. Run `make editor`."
    return None if shutil.which("chromium") else "Chromium is not installed."


def build_if_stale():
    with (WEB / "package.json").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        index = BUNDLE / "index.html"
        changed = max(file.stat().st_mtime for file in (*WEB.glob("*.*"), *WEB.glob("src/**/*")))
        if not index.exists() or index.stat().st_mtime < changed:
            subprocess.run(["npm", "run", "--silent", "build"], cwd=WEB, check=True)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        program = shutil.which("chromium")
        flags = [*_NO_CALLS_HOME, f"--disable-features={','.join(_FEATURES_OFF.split())}"]
        with playwright.chromium.launch(executable_path=program, args=flags) as browser:
            yield browser


def sign_in(context, url, token):
    headers = {"Authorization": f"Bearer {token}", "Origin": url}
    assert context.request.post(f"{url}/auth/key", headers=headers).ok


def hold_requests(page, pattern):
    """Leaves them unanswered. Gives a function that waits for the first, and gives its route."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    # Playwright calls a handler only while it is being called itself.
    return lambda: eventually(lambda: page.evaluate("true") and held)[0]


def serious_faults(page):
    """What axe finds on the page as it stands."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text() + ";0")
    options = {"resultTypes": ["violations"], "preload": False, "selectors": False}
    found = page.evaluate("async (options) => (await axe.run(options)).violations", options)
    return [
        f"{fault['id']}: {node['html'][:200]}: {node['failureSummary']}"
        for fault in found
        if fault["impact"] in ("serious", "critical")
        for node in fault["nodes"]
    ]
