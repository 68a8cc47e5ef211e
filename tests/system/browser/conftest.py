"""Chromium. Every test fails on a console error or an outside request."""

import shutil
import socket
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from viewing import hostile, planted

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
AXE = Path(sys.prefix, "node_modules/axe-core/axe.min.js")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def bait():
    """Where hostile answers point. Nothing may ever connect to it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


@pytest.fixture(scope="session")
def address(bait):
    return f"http://127.0.0.1:{bait.getsockname()[1]}/"


@pytest.fixture(scope="module")
def database(tmp_path_factory, address):
    return planted(tmp_path_factory.mktemp("browser"), hostile(address))


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    # It lasts no longer than a module, since Playwright holds the thread's event loop.
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser, bait):
    with browser.new_page() as page:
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
def expect_accessible():
    if not AXE.is_file():
        pytest.skip("needs axe-core, which `make test` installs with npm")

    def check(page):
        page.evaluate(AXE.read_text("utf-8"))
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
            serious = [each for each in found if each["impact"] in ("serious", "critical")]
            assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == [], scheme

    return check
