"""Chromium. Every test fails on a console error or an outside request."""

import shutil
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from viewing import hostile, planted, serving

# The shell has no windows or toolbars to draw, and so costs far less than the whole browser.
NAMES = "chromium-headless-shell", "chromium", "chromium-browser"
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
AXE = Path(sys.prefix, "node_modules/axe-core/axe.min.js")
# A page lasts for seconds, which is too short to repay optimising its scripts.
V8 = "--js-flags=--max-lazy --no-maglev --no-opt --single-threaded --min-semi-space-size=64"
COLOUR_RULES = ["color-contrast", "link-in-text-block"]
PATIENCE_MS = 180_000  # Only a failing test waits for this long.
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def bait():
    """Where hostile answers point. Nothing may ever connect to it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


@pytest.fixture(scope="session")
def address(bait):
    return f"http://127.0.0.1:{bait.getsockname()[1]}/"


@pytest.fixture(scope="session")
def database(tmp_path_factory, address):
    """A test that writes takes a copy."""
    return planted(tmp_path_factory.mktemp("browser"), hostile(address))


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    # It lasts no longer than the package, since Playwright holds the thread's event loop.
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-software-rasterizer", "--disable-quic", V8]
        with playwright.chromium.launch(executable_path=CHROMIUM, args=flags) as browser:
            yield browser


@pytest.fixture
def serve():
    """Starts a server. `page` asks for this so that it closes first, or its polls would fail."""
    with ExitStack() as servers:
        yield lambda *words: servers.enter_context(serving(*words))


@pytest.fixture
def page(browser, bait, serve):
    with browser.new_page() as page:
        page.set_default_timeout(PATIENCE_MS)
        errors, requests = [], []
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        assert page.evaluate("window.ran") is None
        home = page.url.partition("?token")[0].partition("#")[0]
    assert errors == []
    assert [url for url in requests if not url.startswith(home)] == []
    with pytest.raises(BlockingIOError):
        bait.accept()


@pytest.fixture
def no_charts(page):
    """No chart comes into view, which spares the seconds that Plotly takes to load."""
    page.add_init_script("IntersectionObserver.prototype.observe = () => {}")


@pytest.fixture
def expect_accessible():
    if not AXE.is_file():
        pytest.skip("needs axe-core, which `make test` installs with npm")

    def check(page):
        page.evaluate(AXE.read_text("utf-8"))
        # The schemes differ in colours alone, so the other rules need to run only once.
        for scheme, rules in (("dark", {"runOnly": COLOUR_RULES}), ("light", {})):
            page.emulate_media(color_scheme=scheme)
            options = {"resultTypes": ["violations"], "selectors": False} | rules
            found = page.evaluate("async (how) => (await axe.run(how)).violations", options)
            serious = [each for each in found if each["impact"] in ("serious", "critical")]
            assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == [], scheme

    return check
