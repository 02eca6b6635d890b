"""Headless Chromium, for the pages that crawld writes and serves."""

import contextlib

from playwright.sync_api import sync_playwright

from tests.support import outside

# No name resolves, so neither a page nor Chromium itself can reach beyond loopback.
_FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]


@contextlib.contextmanager
def visit(url):
    """The page, with `requested` holding every URL that it asked for. A script error fails."""
    chromium = outside.program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_FLAGS)
        page, errors = browser.new_page(viewport={"width": 1280, "height": 800}), []
        page.requested = []
        page.on("request", lambda request: page.requested.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: errors.append(dialog.message))
        page.goto(url)
        yield page
        browser.close()
    assert errors == []
