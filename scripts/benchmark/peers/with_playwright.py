"""Renders a docsify site's chapters with Playwright: one tab, and each request routed to Python.

As in crawld, scripts and styles are fetched once, and each route is loaded afresh.
"""

import json
import shutil
import sys
from urllib.error import HTTPError
from urllib.request import urlopen

from playwright.sync_api import sync_playwright

kept = {}


def answer(route):
    request = route.request
    if request.resource_type in ("image", "font", "media"):
        route.abort()
        return
    found = kept.get(request.url) or fetch(request.url)
    if request.resource_type in ("script", "stylesheet"):
        kept[request.url] = found
    route.fulfill(**found)


def fetch(url):
    try:
        response = urlopen(url)
    except HTTPError as error:
        response = error
    with response:
        kind = response.headers["Content-Type"]
        return {"status": response.status, "content_type": kind, "body": response.read()}


def main(url, chapters):
    with sync_playwright() as playwright, open("pages.jsonl", "w") as output:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1280, "height": 1000})
        tab.route("**/*", answer)
        for n in range(int(chapters)):
            tab.goto("about:blank")
            tab.goto(f"{url}#/chapter-{n}")
            tab.wait_for_selector("article h1", state="attached")
            print(json.dumps({"url": tab.url, "html": tab.content()}), file=output)
        browser.close()


main(*sys.argv[1:])
