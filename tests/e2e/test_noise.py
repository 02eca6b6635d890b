"""What is no change stays out of the feed, and each line says why it is there."""

import pytest

from tests.support.documents import docx, paragraph, pdf
from tests.support.feeds import feed, feeding, path_of
from tests.support.rules import RULE
from tests.support.site import Reply, page, redirect


def document(body):
    return Reply(body=body, headers={"Content-Type": "application/octet-stream"})


def reasons(output):
    return {path_of(line["url"]): line["reason"] for line in output.lines("changes.jsonl")}


@pytest.mark.parametrize(
    "keys",
    [{"content": "markdown", "chunks": {}}, {"content": "html"}, {"content": "text"}],
    ids=str,
)
def test_dates_tokens_and_wrapping_are_no_change_but_an_edit_beside_them_is(crawld, site, keys):
    def publish(day, days):
        rule, stamp = RULE.format(days), f"Printed on {day} March"
        link = f"<a href='http://other.test/?a=1&amp;visit={day}'>Elsewhere</a>"
        site["/page"] = Reply(body=f"<title>Rules, {stamp}</title><p>{stamp}<p>{rule} {link}")
        lines = [stamp, *(rule.replace(" ", "\n", day).split("\n"))]
        site["/a.pdf"] = document(pdf(") Tj 0 -14 Td (".join(lines), size=2000))
        site["/a.docx"] = document(docx(paragraph(stamp) + paragraph(rule)))

    site["/"] = page("/page", "/a.pdf", "/a.docx")
    noise = {"changes": {"ignore": ["Printed on .*"]}, "scope": {"drop_params": ["visit"]}}
    job = feeding(site, **keys, **noise)
    feeds = []
    for day, days in ((1, 30), (2, 30), (3, 10)):
        publish(day, days)
        feeds.append(feed(output := crawld.crawl(job)))

    assert feeds[1:] == [{}, dict.fromkeys(["/page", "/a.pdf", "/a.docx"], "changed")]
    assert set(reasons(output).values()) == {None}


def test_a_change_of_the_job_is_told_from_an_edit_at_the_same_time(crawld, site):
    def publish(path, days, nonce):
        script = f"<script>nonce = {nonce}</script>"
        site[path] = Reply(body=f"<p>{RULE.format(days)}<p class=ad>Buy our book{script}")

    site["/"] = page("/same", "/edited")
    publish("/same", 30, nonce=1)
    publish("/edited", 30, nonce=1)
    crawld.crawl(feeding(site))
    publish("/same", 30, nonce=2)
    publish("/edited", 10, nonce=2)

    output = crawld.crawl(feeding(site, extract={"drop": [".ad"]}))

    assert reasons(output) == {"/same": "reread", "/edited": None}


@pytest.mark.parametrize(
    "edit", [{"extract": {"drop": [".ad"]}}, {"changes": {"ignore": [r"\d+ readers"]}}], ids=str
)
def test_a_time_in_the_footer_does_not_make_news_of_an_edit_of_the_job(
    crawld, site, database, edit
):
    def publish(path, days, minute):
        main = f"<main><p>{RULE.format(days)}<p class=ad>Buy our book, as 9 readers have</main>"
        site[path] = Reply(body=f"{main}<footer>Served at 10:{minute}</footer>")

    crawld.configure(database=database)
    site["/"] = page("/same", "/edited")
    publish("/same", 30, minute=15)
    publish("/edited", 30, minute=15)
    crawld.crawl(feeding(site))
    publish("/same", 30, minute=45)
    publish("/edited", 10, minute=45)

    found = reasons(crawld.crawl(feeding(site, **edit)))

    assert (found["/same"], found["/edited"]) == ("reread", None)


def test_an_edit_that_leaves_the_words_alone_is_no_rereading(crawld, site):
    edits = {
        "/same": [f"<p class=ad>Buy <a href=/?utm_source={n}>now</a>" for n in (1, 2)],
        "/title": ("<title>Draft</title>", "<title>Final</title>"),
        "/link": ("<a href=/2030>Fees</a>", "<a href=/2031>Fees</a>"),
        "/struck": ("<p>Cash is taken", "<p><del>Cash is taken</del>"),
    }
    site["/"] = page(*edits)
    for path, versions in edits.items():
        site[path] = [Reply(body=f"{each}<p>{RULE}") for each in versions]
    crawld.crawl(feeding(site, content="markdown"))

    output = crawld.crawl(feeding(site, content="markdown", extract={"drop": [".ad"]}))

    assert reasons(output) == dict.fromkeys(edits) | {"/same": "reread"}


def test_each_removal_has_its_reason(crawld, site, database):
    crawld.configure(database=database)
    after = {
        "/gone": Reply(410),
        "/moved": redirect("/hop", 301),
        "/noindex": page(text=RULE, head="<meta name=robots content=noindex>"),
        "/private": Reply(403),
        "/duplicate": page(text="The text of /0"),
    }
    kept = [f"/{number}" for number in range(12)]
    paths = [*kept, *after, "/robots", "/out_of_scope"]
    site["/"] = [page(*paths, "/unlinked"), page(*paths)]
    site.default = lambda hit: page(text=f"The text of {hit.path}")
    changes = {"dedupe": "content", "remove_after": 2, "max_removed": "100%"}
    crawld.crawl(feeding(site, changes=changes))
    for path, answer in (after | {"/hop": redirect("/1", 301)}).items():
        site[path] = answer
    site["/robots.txt"] = Reply(body="User-agent: *\nDisallow: /robots$")

    job = feeding(site, changes=changes, scope={"exclude": ["out_of"]})
    lines = [line for _ in range(2) for line in crawld.crawl(job).lines("changes.jsonl")]

    removals = {path_of(line["url"]): line for line in lines if line["change"] == "removed"}
    assert [f"/{line['reason']}" for line in removals.values()] == list(removals)
    assert len(removals) == 8 and removals["/moved"]["moved_to"] == site.url("/1")
