"""The `sqlite` output, and `crawld log`, `diff` and `show`."""

import json
import os
import pty
import shutil
import sqlite3
import sys
import zlib
from contextlib import closing

import pytest

from crawld.outputs.sqlite.output import SiteDatabase
from tests.support import crashing
from tests.support.feeds import path_of
from tests.support.program import COMMAND
from tests.support.rules import RULE, Rules, stored
from tests.support.site import Reply, page


@pytest.fixture
def rules(site):
    return Rules(site)


def changes(crawld, run):
    sql = f"SELECT url, change FROM changes WHERE run = {run}"
    return {path_of(url): change for url, change in stored(crawld, sql)}


def test_a_person_sees_what_changed_and_what_a_page_said(crawld, rules, site, database):
    crawld.configure(database=database)
    job = rules.job(keep_runs=1, extract={"fields": {"due": "b"}})
    crawld.crawl(job)
    rules.days["/r1"] = rules.days["/r2.pdf"] = 10
    rules.titles["/r3"] = "Repealed"
    crawld.crawl(job)
    del rules.days["/r4"]
    crawld.crawl(job)
    (crawld.root / "copy/job").mkdir(parents=True)
    shutil.copy(crawld.out / "job/site.sqlite", crawld.root / "copy/job")
    crawld.configure(output=str(crawld.root / "copy"), data="none", database=None)
    url = site.url("/r1")

    said = crawld("diff", "job", "--since", "1").stdout
    assert said.count("within [-30-] {+10+} days") == 2 and "fields.due: [-30-] {+10+}" in said
    assert (
        "title: [-Rule /r3-] {+Repealed+}" in said and f"removed {site.url('/r4')} (gone)" in said
    )
    assert [(each["change"], each["url"]) for each in crawld.json("diff", "job")] == [
        ("removed", site.url("/r4"))
    ]
    [entry] = crawld.json("diff", "job", url, "--since", "1")
    assert "\n-fields.due: 30\n+fields.due: 10\n" in entry["diff"]
    assert "the last was in run 2" in crawld("diff", "job", url).stderr

    assert [(each["run"], each["change"]) for each in crawld.json("log", "job", url)] == [
        (2, "changed"),
        (1, "added"),
    ]
    assert "run 3  removed" in crawld("log", "job").stdout.splitlines()[0]

    first_at = stored(crawld, "SELECT at FROM runs WHERE run = 1")[0][0]
    for when, days in (("1", 30), (first_at, 30), (first_at[:10], 10), ("0s", 10)):
        assert f"within **{days}** days" in crawld("show", "job", url, "--at", when).stdout
    assert "--at 2 shows what it said" in crawld("show", "job", site.url("/r4"), status=1).stderr
    assert "goes back only to run 1" in crawld("show", "job", url, "--at", "7d", status=1).stderr


def test_any_sqlite_tool_can_read_it_and_it_is_equal_to_the_feed(crawld, rules, site):
    crawld.crawl(rules.job())
    rules.days["/r1"] = 10
    [line] = crawld.crawl(rules.job()).lines("changes.jsonl")

    sql = "SELECT url, title, content FROM pages WHERE run = 2"
    assert stored(crawld, sql) == [(line["url"], line["title"], line["markdown"])]
    [(before,)] = stored(crawld, "SELECT before FROM changes WHERE run = 2")
    assert "**30** days" in json.loads(zlib.decompress(before))["content"]
    assert sorted(each.name for each in (crawld.out / "job").glob("site*")) == ["site.sqlite"]


def test_colour_is_for_a_terminal_and_a_page_cannot_drive_one(crawld, site):
    site["/"] = [page(text="In 30 days"), page(text="In 10 \x1b]0;days\x07 \u202e")]
    for _ in range(2):
        crawld.crawl(Rules.job_for(site))
    ours, theirs = pty.openpty()

    crawld.start("diff", "job", stdout=theirs).wait()

    said = os.read(ours, 9999).decode()
    os.close(ours), os.close(theirs)
    assert "\x1b[31m[-30" in said and "\x1b[32m{+10" in said
    assert not {"\x07", "\u202e"} & set(said) and "\x1b]" not in said
    assert "\x1b" not in crawld("diff", "job").stdout + crawld("show", "job", site.url()).stdout


def test_a_page_that_was_withdrawn_is_in_no_current_view(crawld, rules, site):
    crawld.crawl(rules.job())
    site["/r1"] = page(text=RULE, head="<meta name=robots content=noindex>")
    site["/r3"] = Reply(403)

    reports = [crawld.crawl(rules.job()).path / "changes.html" for _ in range(2)]

    assert {**changes(crawld, 2), **changes(crawld, 3)} == {"/r1": "removed", "/r3": "removed"}
    views = [report.read_text() for report in reports]
    views += [crawld("diff", "job", "--since", "1", *flags).stdout for flags in ([], ["--json"])]
    views += [crawld("show", "job", site.url(path), status=1).stdout for path in ("/r1", "/r3")]
    assert not any("Rule /r" in view or "complaint" in view for view in views)


@pytest.mark.parametrize("before", [["jsonl"], ["changes"]])
def test_it_fills_itself_when_it_is_added_and_after_runs_without_it(crawld, rules, before):
    crawld.crawl(rules.job(outputs=before, content="markdown"))
    crawld.crawl(rules.job())
    assert len(changes(crawld, 2)) == len(rules.days) + 1

    rules.days["/r1"] = 10
    del rules.days["/r3"]
    crawld.crawl(rules.job(outputs=before, content="markdown"))
    crawld.crawl(rules.job())

    assert changes(crawld, 4) == {"/r1": "changed", "/r3": "removed"}


@pytest.mark.parametrize("damage", [os.remove, lambda path: path.write_text("junk" * 999)])
def test_a_file_that_is_lost_is_filled_again(crawld, rules, damage):
    crawld.crawl(rules.job())
    damage(crawld.out / "job/site.sqlite")

    for _ in range(2):
        crawld.crawl(rules.job())

    assert stored(crawld, "SELECT COUNT(*) FROM pages") == [(len(rules.days) + 1,)]


def test_keep_history_lets_old_versions_go(crawld, rules, site):
    job = rules.job(sqlite={"keep_history": "1ms"})
    for rules.days["/r1"] in (77777, 20, 10):
        crawld.crawl(job)

    assert stored(crawld, "SELECT run FROM changes") == [(3,)]
    assert "**20**" in crawld("show", "job", site.url("/r1"), "--at", "2").stdout
    assert "only to run 2" in crawld("show", "job", site.url("/r1"), "--at", "1", status=1).stderr
    assert b"77777" not in (crawld.out / "job/site.sqlite").read_bytes()


@pytest.mark.parametrize("step", [*crashing.HISTORY_STEPS, "end: manifest written"])
def test_it_is_right_after_a_kill(crawld, rules, step):
    crawld.crawl(rules.job())
    rules.days |= {"/r1": 10, "/r3": 10, "/new": 5}
    del rules.days["/r4"]
    crawld.command = [sys.executable, "-m", "tests.support.crashing", step, "1"]
    crawld.env["PYTHONPATH"] = os.getcwd()
    crawld.crawl(rules.job(), status=-9)
    crawld.command = COMMAND
    assert len(crawld.json("log", "job")) >= len(rules.days)

    crawld.crawl(rules.job())

    edited = dict.fromkeys(["/", "/r1", "/r3"], "changed")
    assert changes(crawld, 2) == edited | {"/new": "added", "/r4": "removed"}
    assert stored(crawld, "SELECT COUNT(*) FROM changes WHERE run > 1") == [(5,)]
    assert "/r4" in (crawld.output(run=2).path / "changes.html").read_text()


def test_a_first_run_that_has_yet_to_make_the_file_is_no_cause_to_list_every_page(tmp_path):
    (tmp_path / "000001").mkdir()
    assert not SiteDatabase().lacks_pages(tmp_path, last_run=1)

    (tmp_path / "000001/manifest.json").touch()
    assert SiteDatabase().lacks_pages(tmp_path, last_run=1)


def test_a_run_waits_for_a_reader_that_holds_on(crawld, rules):
    crawld.crawl(rules.job())
    rules.days["/r1"] = 10

    with closing(sqlite3.connect(crawld.out / "job/site.sqlite")) as reader:
        rows = reader.execute("SELECT url FROM pages")
        rows.fetchone()
        run = crawld.start("run", crawld.job_file(rules.job()))
        assert any("site.sqlite: database is locked" in line for line in run.stderr)
        assert len(rows.fetchall()) == len(rules.days)

    assert run.wait(60) == 0 and changes(crawld, 2) == {"/r1": "changed"}


def test_bad_questions_get_their_cause(crawld, rules, site):
    crawld.crawl(rules.job(), rules.job(name="plain", outputs=["jsonl"]))
    answers = {
        ("log", "other"): "has no run of job",
        ("log", "../job"): "JOB:",
        ("diff", "plain"): "outputs: [sqlite]",
        ("diff", "job", "--since", "yesterday"): "is not a date",
        ("diff", "job", "--since", "9"): "the newest is 1",
        ("show", "job", site.url("/none")): "has no page",
    }

    for args, cause in answers.items():
        assert cause in crawld(*args, status=None).stderr
