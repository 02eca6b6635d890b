from types import SimpleNamespace

import pytest

from crawld.outputs.links import page
from tests.support import browser
from tests.support.links import sharing

MANIFEST = SimpleNamespace(job="job", run=1, state="finished", reason=None, finished_at="Monday")


def html_of(findings):
    return b"".join(page.Page(findings, MANIFEST).chunks()).decode()


def test_a_small_report_leaves_nothing_out():
    html = html_of(sharing(pages=page.MOST_REFERRERS_EACH, dead_links=2))

    assert html.count("“text”") == 2 * page.MOST_REFERRERS_EACH
    assert "links.csv" not in html


def test_the_page_says_what_it_leaves_out_and_leads_to_the_whole_list(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MAX_PROBLEMS", 2)
    path = tmp_path / "links.html"
    path.write_text(html_of(sharing(pages=1500, dead_links=5)))

    with browser.visit(path.as_uri()) as tab:
        note = tab.locator("#left-out:has(+ form)")
        assert "lists 2 of 5 problems, and leaves out 3" in note.inner_text()
        assert note.get_by_role("link", name="links.csv").get_attribute("href") == "links.csv"
        assert "5 broken" in tab.inner_text("form")
        assert tab.locator("tbody tr").count() == 2
        row = tab.locator("tbody tr").first
        row.get_by_text("1,497 more").click()
        assert row.inner_text().count("“text”") == 100
        assert "Left out here: 1,400. links.csv and links.jsonl have all." in row.inner_text()


@pytest.mark.parametrize(("in_all", "each"), [(100, 10), (1, page.LEAST_REFERRERS_EACH)])
def test_problems_share_the_room_for_referrers_evenly(in_all, each, monkeypatch):
    monkeypatch.setattr(page, "MAX_REFERRERS", in_all)
    rows = html_of(sharing(pages=50, dead_links=10)).split("<tr data-state")[1:]
    assert [row.count("“text”") for row in rows] == 10 * [each]


def test_no_row_is_begun_past_the_size_limit(monkeypatch):
    monkeypatch.setattr(page, "MAX_BYTES", 20_000)
    html = html_of(sharing(pages=1, dead_links=1000))

    assert len(html) < 25_000
    assert f"lists {html.count('<tr data-state')} of 1,000 problems" in html
