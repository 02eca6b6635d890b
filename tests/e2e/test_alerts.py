"""Destinations of the kind `alert`, with a real mail server and stand-ins for chats."""

import email
import email.policy
import json
import re
import socket

import pytest
from aiosmtpd.controller import Controller

from tests.support.program import wait_until
from tests.support.rules import Rules
from tests.support.site import Reply, page

WATCH = """\
name: job
seeds: [{seed}]
outputs: [sqlite]
changes: {{ignore: ["Printed on .*"]}}
politeness: {{delay: 0}}
deliver: [team, chat]
"""


class Mailbox(list):
    is_full = False

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("left@"):
            return "550 No such user"
        if address.startswith("busy@") and self.is_full:
            return "452 Mailbox full"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@pytest.fixture
def mailbox():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    box = Mailbox()
    box.url = f"mailto://127.0.0.1:{port}?from=crawld@example.test&to=team@example.test"
    server = Controller(box, "127.0.0.1", port, server_hostname="localhost")
    server.start()
    yield box
    server.stop()


@pytest.fixture
def chat(crawld, sites):
    server = sites("127.0.0.2")
    server.default = Reply(200, "{}")
    server.settings = {"kind": "alert", "url": server.url("/hook").replace("http", "json")}
    crawld.configure(destinations={"chat": server.settings})
    return server


def heard(chat):
    """The titles and texts since it was last asked."""
    messages = [json.loads(hit.body) for hit in chat.log]
    chat.log.clear()
    return [(each["title"], each["message"]) for each in messages]


def test_one_mail_names_both_figures_and_a_quiet_run_sends_nothing(crawld, site, mailbox, chat):
    rules = Rules(site, pages=300, pdfs=30)
    team = {"kind": "alert", "url": mailbox.url}
    crawld.configure(destinations={"team": team, "chat": chat.settings})
    (crawld.root / "watch.yaml").write_text(WATCH.format(seed=site.url()))
    mails = []
    for day, edits in enumerate([{}, {}, {"/r7": 10, "/r3.pdf": 14}], 1):
        rules.stamp = f"Printed on {day} March"
        rules.days |= edits
        crawld("run", "watch.yaml")
        mails.append(len(mailbox))

    assert mails == [1, 1, 2]
    first, news = (each.get_body(["plain"]).get_content().strip() for each in mailbox)
    assert "331 pages" in first and "\n" not in first
    assert mailbox[1]["Subject"] == "job: 2 changed" and "March" not in news
    for text in (news, heard(chat)[1][1]):
        for path, days in (("/r7", 10), ("/r3.pdf", 14)):
            item = rf"{re.escape(site.url(path))}\s+was: .*within 30 days.*\s+now: .*within {days} "
            assert re.search(item, text), text


def test_a_recipient_who_has_left_costs_the_others_nothing(crawld, site, mailbox):
    url = f"{mailbox.url},left@example.test"
    crawld.configure(destinations={"team": {"kind": "alert", "url": url}})
    site["/"] = page(text="The rules")

    said = crawld("run", crawld.job_file(Rules.job_for(site, deliver=["team"]))).stderr

    assert [mail["To"] for mail in mailbox] == ["team@example.test"] and "left@example" in said


def test_a_recipient_who_refuses_for_a_while_gets_each_alert_once_and_in_order(
    crawld, site, mailbox
):
    url = f"{mailbox.url},busy@example.test"
    crawld.configure(destinations={"team": {"kind": "alert", "url": url}})
    rules = Rules(site)
    mails = []
    for days, mailbox.is_full in ((30, True), (10, True), (10, True), (10, False), (10, False)):
        rules.days["/r1"] = days
        crawld.crawl(rules.job(deliver=["team"]))
        mails.append([(mail["To"].partition("@")[0], mail["Subject"]) for mail in mailbox])
        mailbox.clear()

    first, news = "job: first run", "job: 1 changed"
    assert mails == [[("team", first)], [("team", news)], [], [("busy", first), ("busy", news)], []]


def test_news_is_told_by_the_run_that_adds_the_database(crawld, site, chat):
    rules = Rules(site)
    crawld.crawl(rules.job(outputs=["changes"]))
    rules.days["/r1"] = 10
    del rules.days["/r3"]

    crawld.crawl(rules.job(deliver=["chat"]))

    assert [title for title, _ in heard(chat)] == ["job: 1 changed, 1 removed"]


def test_it_is_told_when_most_pages_cannot_be_read(crawld, site, chat):
    rules = Rules(site)
    crawld.crawl(rules.job())
    site.default, site["/robots.txt"] = Reply(500), Reply(404)

    crawld.crawl(rules.job(deliver=["chat"]))

    assert [title for title, _ in heard(chat)] == ["job: failed"]


def test_a_failure_is_told_once_and_so_is_the_recovery(crawld, site, chat, database):
    crawld.configure(database=database)
    job = Rules.job_for(site, deliver=["chat"])
    titles = []
    for status in (200, 500, 500, 200, 200):
        site["/"] = page(text="The rules") if status == 200 else Reply(status)
        crawld.crawl(job, status=int(status == 500))
        titles.append([title for title, _ in heard(chat)])

    assert titles == [["job: first run"], ["job: failed"], [], ["job: works again"], []]


def test_held_changes_are_told_once_and_rereading_never(crawld, site, chat):
    rules = Rules(site, pages=40)
    crawld.crawl(rules.job())
    job = rules.job(deliver=["chat"], extract={"drop": ["b"]})

    assert len(crawld.crawl(job).lines("changes.jsonl")) == 40 and not heard(chat)
    rules.days.clear()
    for _ in range(2):
        crawld.crawl(job, status=None)

    [(title, text)] = heard(chat)
    assert title == "job: 43 held" and "crawld approve job" in text


def test_only_links_that_are_newly_broken_are_told(crawld, site, chat):
    job = Rules.job_for(site, outputs=["links"], deliver=["chat"])
    site["/"] = [page("/old"), page("/old", "/new")]

    for _ in range(3):
        crawld.crawl(job, status=3)

    (_, first), (title, second) = heard(chat)
    assert "1 broken link" in first and title == "job: 1 newly broken"
    assert site.url("/new") in second and "/old" not in second


def test_a_long_one_is_cut_and_says_where_the_rest_is(crawld, site, chat):
    rules = Rules(site, pages=60)
    crawld.crawl(rules.job())
    rules.days |= {path: 100 + place for place, path in enumerate(rules.days)}

    output = crawld.crawl(rules.job(deliver=["chat"]))

    [(title, text)] = heard(chat)
    told = text.count("\n  now: ")
    assert title == "job: 63 changed" and len(text) <= 4000 and told > 5
    assert text.endswith(f"and {63 - told} more: {output.path / 'changes.html'}")


def test_crawled_text_is_no_markup_mention_or_header(crawld, site, mailbox, chat):
    mattermost = chat.url("/token").replace("http", "mmost")
    urls = {"team": mailbox.url, "chat": mattermost}
    crawld.configure(destinations={key: {"kind": "alert", "url": urls[key]} for key in urls})
    evil = "@channel &lt;!here&gt; &lt;a href=x&gt; [a](http://b.test) *c* _d_ `e`"
    site["/"] = [
        page(text="Calm"),
        Reply(body=f"<title>A&#13;&#10;Bcc: x@example.test</title><p>{evil}"),
    ]
    job = Rules.job_for(site, content="text", deliver=list(urls))

    for _ in range(2):
        crawld.crawl(job)

    posted, mail = json.loads(chat.log[-1].body)["text"], mailbox[-1]
    assert "channel" in posted and "Bcc" in posted and mail["Bcc"] is None
    assert not re.search(r"@\w|<[!a]|\]\(|\*c|\s_d|`", posted)
    assert not any("<a href=x" in part.get_content() for part in mail.iter_parts())


def test_it_waits_for_a_service_that_is_down_and_keeps_its_secret(crawld, site, chat):
    (crawld.root / "token").write_text("hush-hush")
    url = chat.settings["url"] + "/${secret:token}"
    secrets = {"token": {"file": "token", "hosts": ["127.0.0.2"]}}
    crawld.configure(destinations={"chat": {"kind": "alert", "url": url}}, secrets=secrets)
    site["/"], chat.default = page(text="The rules"), Reply(503)
    crawld.admit().serve().put(Rules.job_for(site, deliver=["chat"]))

    def delivery():
        return crawld.json("status", "job")[0]["deliveries"][0]

    waiting = wait_until(lambda: delivery()["failures"] and delivery())
    chat["/mended/hush-hush"] = Reply(200)
    crawld.configure(destinations={"chat": {"kind": "alert", "url": url.replace("hook", "mended")}})
    crawld("reload")
    wait_until(lambda: not delivery()["backlog"])

    assert (waiting["backlog"], waiting["unit"]) == (1, "runs") and "503" in waiting["problem"]
    assert chat.paths()[-1] == "/mended/hush-hush" and "hush" not in crawld.log + waiting["problem"]


def test_a_topic_in_the_url_is_hidden_in_the_cause_of_a_failure(crawld, site, chat):
    url = chat.url("/hush-hush").replace("http", "ntfy") + "?mode=private"
    crawld.configure(destinations={"chat": {"kind": "alert", "url": url}})
    site["/"], chat.default = page(text="The rules"), Reply(500)

    crawld.admit().serve().put(Rules.job_for(site, deliver=["chat"]))

    wait_until(lambda: "cannot deliver" in crawld.log)
    assert "500" in crawld.log and "hush" not in crawld.log + crawld("status", "job").stdout


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"url": "pigeon://loft"}, "knows no such URL"), ({"events": ["change"]}, "changes")],
)
def test_bad_settings_are_refused(crawld, chat, keys, cause):
    crawld.configure(destinations={"chat": chat.settings | keys})

    assert cause in crawld("check", "--settings", status=2).stderr
