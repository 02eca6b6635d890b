from pathlib import Path

import pytest

from crawld.model.folder import Folder
from crawld.model.parsing import Refs
from crawld.outputs.links import page
from tests.support import browser
from tests.support.links import HOME, answered, judged, manifest, sharing
from tests.support.program import wait_until

pytestmark = pytest.mark.slow

GUIDE = "%D1%80%D1%83%D0%BA%D0%BE%D0%B2%D0%BE%D0%B4%D1%81%D1%82%D0%B2%D0%BE"


@pytest.fixture
def opened(tmp_path):
    def open_report(findings, complete=True):
        path = tmp_path / "links.html"
        path.write_bytes(b"".join(page.Page(findings, manifest(complete=complete), "job").chunks()))
        return browser.visit(path.as_uri())

    return open_report


def rows(tab):
    return [" ".join(row.split()) for row in tab.locator("tbody tr").all_inner_texts()]


def test_the_page_says_what_it_leaves_out_and_leads_to_the_whole_list(opened, monkeypatch):
    monkeypatch.setattr(page, "MAX_PROBLEMS", 2)
    monkeypatch.setattr(page, "MAX_REFERRERS", 200)

    with opened(sharing(pages=1500, dead_links=5)) as tab:
        note = tab.locator("#left-out:has(+ form)")
        assert "lists 2 of 5 problems, and leaves out 3" in note.inner_text()
        assert note.get_by_role("link", name="links.csv").get_attribute("href") == "links.csv"
        assert "5 broken" in tab.inner_text("form")
        assert len(rows(tab)) == 2
        tab.get_by_text("1,497 more").first.click()
        assert rows(tab)[0].count("“text”") == 100
        assert "Left out here: 1,400. links.csv and links.jsonl have all." in rows(tab)[0]


@pytest.mark.parametrize(("in_all", "each"), [(500, 50), (100, 10), (1, page.LEAST_REFERRERS_EACH)])
def test_problems_share_the_room_for_referrers_evenly(in_all, each, monkeypatch):
    monkeypatch.setattr(page, "MAX_REFERRERS", in_all)
    listed = page.Page(sharing(pages=50, dead_links=10), manifest(), "job").rows()
    assert [row.count('"text"') for row in listed] == 10 * [each]


def test_no_problem_is_begun_past_the_size_limit(monkeypatch):
    monkeypatch.setattr(page, "MAX_BYTES", 60_000)
    html = b"".join(
        page.Page(sharing(pages=1, dead_links=1000), manifest(), "job").chunks()
    ).decode()

    listed = html.count('{"state"')
    assert 0 < listed < 300
    assert f"lists {listed} of 1,000 problems" in html


def test_all_of_twenty_thousand_problems_are_sorted_and_filtered(opened):
    with opened(sharing(pages=1, dead_links=20_000)) as tab:
        assert len(rows(tab)) == 200
        tab.get_by_role("button", name="Show more").click()
        assert len(rows(tab)) == 1200
        tab.get_by_role("button", name="URL").dblclick()
        assert "/dead/19999" in rows(tab)[0]
        tab.fill("[type=search]", "dead/1234")
        assert tab.inner_text("output") == "11 of 20,000 problems"


def test_a_filter_brings_its_page_into_view_and_outlasts_back(opened):
    with opened(sharing(pages=500, dead_links=2)) as tab:
        tab.fill("[type=search]", "000432")
        tab.check("[name=group]")
        tab.goto("about:blank")
        tab.go_back()

        assert tab.input_value("[type=search]") == "000432"
        assert rows(tab)[0] == f"{HOME}000432 (2)"
        tab.uncheck("[name=group]")
        assert [f"{HOME}000432" in row for row in rows(tab)] == [True, True]


def test_problems_are_grouped_by_page_in_the_order_of_their_lines(opened):
    dead = [f"{HOME}x", f"{HOME}y"]
    edges = [(url, "", "") for url in dead]
    pages = {f"{HOME}b": Refs(edges, [], [9, 4]), f"{HOME}a": Refs(edges[:1], [], [7])}

    with opened(judged(pages, [answered(url, 404) for url in dead])) as tab:
        tab.check("[name=group]")
        assert [row.replace(HOME, "/").removesuffix(" Monday 1") for row in rows(tab)] == [
            "/a (1)",
            "broken /x status 404 line 7",
            "/b (2)",
            "broken /y status 404 line 4",
            "broken /x status 404 line 9",
        ]


def test_urls_are_shown_and_found_as_people_read_them(opened):
    url = f"https://xn--e1afmkfd.example/{GUIDE}%2F%E2%80%AE"
    pages = {HOME: Refs([(url, "", ""), (f"{HOME}x", "", "")])}

    with opened(judged(pages, [answered(url, 404), answered(f"{HOME}x", 404)])) as tab:
        for words in ("Руководство", GUIDE):
            tab.fill("[type=search]", words)
            assert len(rows(tab)) == 1
        link = tab.get_by_role("link", name="https://пример.example/руководство%2F%E2%80%AE")
        assert link.get_attribute("href") == url


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_is_readable_on_a_phone(opened, scheme):
    url = HOME + "long" * 50
    with opened(judged({HOME: Refs([(url, "", "text")])}, [answered(url, 404)]), False) as tab:
        tab.set_viewport_size({"width": 390, "height": 800})
        tab.emulate_media(color_scheme=scheme)

        assert tab.evaluate("document.documentElement.scrollWidth") == 390
        assert browser.least_contrast(tab) >= 4.5


def test_a_run_that_was_cut_short_does_not_say_that_all_is_well(opened):
    with opened(judged({}, []), complete=False) as tab:
        assert "limits.max_pages ended the run early" in tab.get_by_role("alert").inner_text()
        assert "No broken links." not in tab.inner_text("body")
    with opened(judged({}, [])) as tab:
        assert "No broken links." in tab.inner_text("body")


@pytest.mark.parametrize(
    ("words", "text"),
    [("ΟΔΟΣ", "ΟΔΟΣΤΡΩΜΑ"), ("ΟΔΟΣ", "οδόστρωμα"), ("STRASSE", "Straße"), ("izmir", "İZMİR")],
)
def test_the_filter_ignores_case_and_accents(opened, words, text):
    pages = {HOME: Refs([(f"{HOME}a", "", text), (f"{HOME}b", "", "other")])}

    with opened(judged(pages, [answered(HOME + name, 404) for name in "ab"])) as tab:
        tab.fill("[type=search]", words)
        assert [text in row for row in rows(tab)] == [True]


@pytest.mark.parametrize("folder", [None, Folder(HOME)], ids=["site", "folder"])
def test_focus_and_place_outlast_unfolding_and_back(opened, folder):
    where = "[document.activeElement.textContent, scrollY, document.body.scrollHeight]"
    with opened(sharing(pages=500, dead_links=30, folder=folder)) as tab:
        tab.get_by_role("button", name="497 more").nth(20).press("Enter")
        before = tab.evaluate(where)
        tab.goto("about:blank")
        tab.go_back()

        assert "000003" in before[0] and "000004" not in before[0] and before[1] > 0
        wait_until(lambda: tab.evaluate(where) == before)


def test_the_last_show_more_leaves_the_focus_on_the_first_new_row(opened):
    with opened(sharing(pages=1, dead_links=201)) as tab:
        tab.get_by_role("button", name="Show more (1 row left)").press("Enter")
        assert "/dead/0200" in tab.locator("tr:focus").inner_text()


def test_files_have_their_names_and_no_text_is_turned_around(opened):
    dead = [f"{HOME}f%23.html", f"{HOME}%E2%80%AEgnp.exe"]
    pages = {f"{HOME}c%23.html": Refs([(url, "", "a\u202eb\u200cc") for url in dead])}

    with opened(judged(pages, [answered(url, 404) for url in dead], folder=Folder(HOME))) as tab:
        assert [row.removesuffix(" Monday 1") for row in rows(tab)] == [
            f"broken {name} status 404 /c#.html “a\\u202eb\u200cc”"
            for name in ("/\\u202egnp.exe", "/f#.html")
        ]
        assert "\u202e" not in Path(tab.url.removeprefix("file://")).read_text()
