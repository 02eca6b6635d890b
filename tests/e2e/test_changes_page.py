"""`changes.html`, in Chromium."""

import pytest

from tests.support.browser import least_contrast, visit
from tests.support.rules import Rules
from tests.support.site import redirect

pytestmark = pytest.mark.slow

EVIL = "<img src=x onerror=alert(1)></script>" + "w" * 200


def test_each_kind_is_listed_once_can_be_filtered_and_stays_text(crawld, site):
    rules = Rules(site, pages=40)
    crawld.crawl(rules.job())
    rules.days |= {f"/r{n}": 10 for n in range(20)} | {"/r20": 5, "/renamed": 30, "/new": 1}
    rules.titles["/new"] = EVIL.replace("<", "&lt;")
    site["/r21"] = redirect("/renamed", 301)
    del rules.days["/r22"]

    report = crawld.crawl(rules.job()).path / "changes.html"

    with visit(report.as_uri()) as page:

        def shown():
            return page.locator("article:visible h2").all_inner_texts()

        assert shown() == [
            "changed The same edit on 20 pages",
            "changed",
            "changed Rule /r20",
            f"added {EVIL}",
            "moved Rule /renamed",
            "removed Rule /r22",
        ]
        assert page.locator("article del, article ins").all_inner_texts()[:2] == ["30", "10"]
        page.set_viewport_size({"width": 390, "height": 800})
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert least_contrast(page) >= 4.5
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        page.fill("[name=q]", "/R2")
        page.uncheck("[name=changed]")
        assert shown() == ["moved Rule /renamed", "removed Rule /r22"]
        assert page.requested == [report.as_uri()]


def test_held_pages_are_listed_with_the_command_that_releases_them(crawld, site):
    rules = Rules(site, pages=40)
    crawld.crawl(rules.job())
    rules.days.clear()

    report = crawld.crawl(rules.job(), status=None).path / "changes.html"

    with visit(report.as_uri()) as page:
        assert "crawld approve job" in page.inner_text("article.held")
        assert page.locator("article").count() == 1 and page.locator("li").count() == 43
