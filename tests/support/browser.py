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


_LEAST_CONTRAST = """() => {
    const channels = color => color.match(/[\\d.]+/g).map(Number);
    const linear = value => value <= 10 ? value / 3294 : (value / 269 + .0521) ** 2.4;
    const light = ([r, g, b]) => .2126 * linear(r) + .7152 * linear(g) + .0722 * linear(b) + .05;
    const behind = element => {
        const color = channels(getComputedStyle(element).backgroundColor);
        return (color[3] ?? 1) > .5 ? color : behind(element.parentElement);
    };
    const hasText = element => element.checkVisibility()
        && [...element.childNodes].some(node => node.nodeType === 3 && node.data.trim());
    return Math.min(...[...document.querySelectorAll("body *")].filter(hasText).map(element => {
        const ratio = light(channels(getComputedStyle(element).color)) / light(behind(element));
        return Math.max(ratio, 1 / ratio);
    }));
}"""


def least_contrast(page):
    """Of any text with its background. WCAG asks for 4.5."""
    return page.evaluate(_LEAST_CONTRAST)
