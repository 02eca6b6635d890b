"""This version carries on from a data folder that an earlier release was killed in."""

import contextlib
import signal
import sqlite3
import subprocess
import sys
import threading

import pytest

from tests.support import generated, releases, warc
from tests.support.consumer import TOKEN, drain, lease, settle
from tests.support.documents import DOCX_TYPE, pdf
from tests.support.living import Living, conditional
from tests.support.postgres import Postgres
from tests.support.program import job, wait_until
from tests.support.site import Reply, page, redirect

PAGES = ("/", "/edited", "/deleted", "/dead", "/moved", "/slow", "/last")


@contextlib.contextmanager
def as_release(crawld, commit):
    source = releases.unpack(commit, crawld.root / "release")
    today = crawld.env
    crawld.env = {**today, "PYTHONPATH": str(source)}
    where = [sys.executable, "-c", "import crawld; print(crawld.__file__)"]
    assert str(source) in subprocess.check_output(where, cwd=crawld.root, env=crawld.env, text=True)
    yield
    crawld.env = today


def bring_the_schedule_forward(crawld, database):
    sql = "UPDATE jobs SET due_at = due_at - 86400000"
    if database:
        Postgres.query(database, sql)
        return
    with contextlib.closing(sqlite3.connect(crawld.data / "state/crawld.db")) as state, state:
        state.execute(sql)


def feed(output, site):
    lines = output.lines("changes.jsonl")
    return sorted((line["change"], line["url"].removeprefix(site.url(""))) for line in lines)


def link_history(output, site):
    lines = output.lines("links.jsonl")
    return {line["url"].removeprefix(site.url("")): line for line in lines}


@pytest.mark.parametrize("commit", releases.FORMATS.values())
def test_a_killed_run_and_all_that_a_job_remembers_survive_an_upgrade(
    crawld, site, database, commit
):
    living = Living(site)
    living.put("/", "/edited", "/deleted", "/dead", "/moved")
    living.put("/edited")
    living.put("/deleted")
    living.put("/slow", "/last")
    living.put("/last")
    site["/moved"] = redirect("/slow", Set_Cookie="visit=1")
    (crawld.root / "token").write_text(TOKEN)
    crawld.configure(database=database, api={"token_file": "token"})
    daily = job(
        site.url(),
        outputs=["jsonl", "warc", "changes", "links"],
        schedule={"every": "1d"},
        limits={"max_depth": 5},
        fetch={"headers": {"X-Key": "key"}, "auth": {"bearer": "token"}},
        extract={"fields": {"words": "p"}},
    )

    with as_release(crawld, commit):
        crawld.serve().drop(daily)
        first = crawld.wait_for()
        due = crawld.status()["next_run_at"]
        acknowledged = lease(crawld, limit=3)
        assert settle(crawld, acknowledged, "ack") == 200
        unsettled = lease(crawld, limit=1, ttl="1h")
        living.put("/edited")
        del living.pages["/deleted"]
        living.faults["/slow"] = page(wait_for=threading.Event())
        crawld("trigger", "job")
        wait_until(lambda: len(site.hits("/slow")) == 2)
        wait_until(lambda: crawld.status()["outcomes"]["fetched"] == 4)
        crawld.stop(signal.SIGKILL)

    living.faults = {}
    site.log.clear()
    second = crawld.serve().wait_for(run=2)

    # The killed run goes on where it was: in mid-redirect, with its cookie.
    # What is left of it is read afresh, since that release extracted content otherwise.
    assert site.paths() == ["/slow", "/last"]
    assert all(hit.headers["cookie"] == "visit=1" for hit in site.log)
    assert not any("if-none-match" in hit.headers for hit in site.log)
    assert sorted(second.pages) == sorted(PAGES)
    assert second.pages["/last"]["text"] == first.pages["/last"]["text"]
    warc.check(second.warcs)
    assert len((second.path / "index.cdxj").read_text().splitlines()) == len(PAGES) + 1
    # The feed's baseline, and the links' history.
    assert feed(second, site) == [("changed", "/edited"), ("removed", "/deleted")]
    dead = link_history(second, site)["/dead"]
    assert dead["failures"] == 2
    assert dead["first_seen"] == first.manifest["started_at"]
    # The consumer's place, and the lease that it still has.
    assert settle(crawld, unsettled, "ack") == 200
    records = acknowledged["records"] + unsettled["records"] + drain(crawld)
    expected = [(run, site.url(path)) for run in (1, 2) for path in PAGES]
    assert sorted((r["run"], r["url"]) for r in records if "outcome" in r) == sorted(expected)
    assert [r["url"] for r in records if r["change"] == "removed"] == [site.url("/deleted")]
    # The schedule.
    assert crawld.status()["next_run_at"] == due
    bring_the_schedule_forward(crawld, database)
    third = crawld.wait_for(run=3)
    assert feed(third, site) == []
    assert third.manifest["counts"]["changes"]["unchanged"] == 4
    assert link_history(third, site)["/dead"]["failures"] == 3


@pytest.mark.parametrize("content", ["text", "markdown"])
def test_pages_are_read_afresh_once_and_change_only_if_their_content_differs(crawld, site, content):
    plain = """<title>Plain</title><nav><a href="/power">Next</a></nav><main><h1>A heading</h1>
        <p>Some <em>words</em>, and <a href="/notes">a link</a>.</p>
        <ul><li>One<li>Two</ul><pre>if x:\n    y</pre></main>"""
    replies = {
        "/": Reply(body=plain),
        "/notes": Reply(body="Notes\n", headers={"Content-Type": "text/plain"}),
        "/power": Reply(body="<p>About 10<sup>6</sup> pages</p>"),
    }
    answer = conditional(lambda hit: replies[hit.path])
    statuses = []

    def note_status(hit):
        reply = answer(hit)
        statuses.append(reply.status)
        return reply

    for path in replies:
        site[path] = note_status
    docs = job(site.url(), content=content, outputs=["jsonl", "changes"])
    with as_release(crawld, releases.FORMATS[1]):
        first = crawld.crawl(docs)

    second = crawld.crawl(docs)
    third = crawld.crawl(docs)

    assert statuses == [200] * 6 + [304] * 3
    assert first.pages["/power"][content] == "About 106 pages"
    assert feed(second, site) == [("changed", "/power")]
    assert [second.pages[path]["change"] for path in ("/", "/notes")] == ["unchanged"] * 2
    assert second.lines("changes.jsonl")[0][content] == second.pages["/power"][content]
    assert feed(third, site) == []
    assert third.pages["/power"][content] == second.pages["/power"][content]


@pytest.mark.parametrize("content", ["html", "none"])
def test_finding_the_main_content_otherwise_is_no_change_to_readers_who_get_the_same(
    crawld, site, content
):
    # That release dropped the `div`, so the fingerprint of the main content differs.
    story = '<main><h1>Title</h1><div class="story top">Words</div></main>'
    russian = "Съешь же ещё этих мягких французских булок, да выпей чаю"
    undeclared = f"<title>{russian}</title><p>{russian}".encode("windows-1251")
    replies = {
        "/": Reply(body=f'{story}<a href="/edited">1</a><a href="/garbled">2</a>'),
        "/edited": Reply(body=story),
        "/garbled": Reply(body=undeclared, headers={"Content-Type": "text/html"}),
    }
    site.default = conditional(lambda hit: replies.get(hit.path, Reply(404)))
    docs = job(site.url(), content=content, outputs=["jsonl", "changes"])
    with as_release(crawld, releases.FORMATS[1]):
        crawld.crawl(docs)
    replies["/edited"] = Reply(body=story.replace("Words", "Others"))

    second = crawld.crawl(docs)
    replies["/"] = Reply(body=replies["/"].body + "<!-- built again -->")
    third = crawld.crawl(docs)

    assert feed(second, site) == [("changed", "/edited"), ("changed", "/garbled")]
    assert second.pages["/garbled"]["title"] == russian
    assert feed(third, site) == []


def test_documents_that_an_earlier_release_could_not_read_are_added(crawld, site):
    files = {"/report": generated.word(), "/pdf": pdf("Words")}
    types = {"/report": DOCX_TYPE, "/pdf": "application/pdf"}
    site["/"] = page(*files)
    for path, body in files.items():
        reply = Reply(body=body, headers={"Content-Type": types[path]})
        site[path] = conditional(lambda hit, reply=reply: reply)
    docs = job(site.url(), outputs=["jsonl", "changes"])
    with as_release(crawld, releases.FORMATS[1]):
        first = crawld.crawl(docs)

    second = crawld.crawl(docs)

    assert first.pages["/report"]["text"] is None
    [line] = second.lines("changes.jsonl")
    assert (line["change"], line["url"]) == ("added", site.url("/report"))
    assert generated.PROSE in line["text"]


@pytest.mark.parametrize("commit", releases.FORMATS.values())
def test_the_robots_txt_that_an_earlier_release_stored_is_obeyed(crawld, site, commit):
    site["/robots.txt"] = "User-agent: *\nDisallow: /*/private$"
    site["/"] = [page(wait_for=threading.Event()), page("/a/private", "/a/public")]
    with as_release(crawld, commit):
        crawld.serve().drop(job(site.url()))
        wait_until(lambda: site.hits("/"))
        crawld.stop(signal.SIGKILL)

    pages = crawld.serve().wait_for().pages

    assert pages["/a/private"]["error"] == "robots"
    assert site.paths() == ["/", "/", "/a/public"]
    assert len(site.hits("/robots.txt")) == 1
