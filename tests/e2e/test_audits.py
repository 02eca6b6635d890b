"""The checks of the chaos run and the soak must each notice an output that is wrong."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
import requests

from tests.support.audits.checks import Failed
from tests.support.audits.feed import FeedCopy
from tests.support.audits.items import check_items
from tests.support.audits.site_database import check_site_database
from tests.support.audits.webhook import Webhook
from tests.support.chaos.ordeal import Ordeal
from tests.support.program import Crawld, Output


@pytest.fixture(scope="module")
def ordeal(tmp_path_factory):
    crawld = Crawld(tmp_path_factory.mktemp("audits"))
    with closing(crawld), closing(Ordeal(crawld, pages=30)) as made:
        made.drop()
        made.finish()
        yield made


@pytest.fixture
def output(ordeal, tmp_path):
    """A copy of the run, with its job's site.sqlite."""
    shutil.copytree(ordeal.output.path.parent, tmp_path / "job")
    return Output(tmp_path / "job" / ordeal.output.path.name)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        ("DELETE FROM pages WHERE id = 2", "pages: 1 missing"),
        ("UPDATE pages SET content = 'old' WHERE id = 2", "pages: 1 missing"),
        ("INSERT INTO changes (run, url, change) SELECT run, url, 'added' FROM pages", "too many"),
        ("DELETE FROM chunks WHERE page = 2", "chunks: 1 missing"),
        ("INSERT INTO words (words) VALUES ('delete-all')", "index: .* missing"),
        ("INSERT INTO words (rowid, text) VALUES (999, 'mark999')", "index: 1 too many"),
        ("UPDATE runs SET is_done = 0", "lacks the run"),
    ],
)
def test_a_wrong_site_database_is_noticed(ordeal, output, damage, complaint):
    with closing(sqlite3.connect(output.path.parent / "site.sqlite")) as db, db:
        db.execute(damage)

    with pytest.raises(Failed, match=complaint):
        check_site_database(output, ordeal.audit.copy)


@pytest.mark.parametrize("name", ["offers.jsonl", "offers.csv", "stock.jsonl", "stock.csv"])
@pytest.mark.parametrize(("times", "complaint"), [(0, "1 missing"), (2, "1 too many")])
def test_an_item_that_is_lost_or_doubled_is_noticed(ordeal, output, name, times, complaint):
    table = output.path / f"items-{name}"
    *rest, last = table.read_bytes().splitlines(keepends=True)
    table.write_bytes(b"".join(rest) + last * times)

    with pytest.raises(Failed, match=complaint):
        check_items(output, ordeal.web.answers)


def test_a_feed_that_loses_or_doubles_a_line_is_noticed(ordeal, output):
    feed, copy = output.lines("changes.jsonl"), FeedCopy()
    copy.apply(feed[1:])

    with pytest.raises(Failed, match="1 missing"):
        copy.check_against(ordeal.web.answers)
    with pytest.raises(Failed, match="wrongly has"):
        copy.apply(feed[-1:])


@pytest.mark.parametrize(
    ("sent", "complaint"),
    [([0, 2], "lines of job: 1 missing"), ([0, 2, 1], "another order"), ([0, 1, 2, 1], "pages")],
)
def test_a_delivery_that_skips_or_ends_on_an_old_line_is_noticed(output, sent, complaint):
    feed, copy = output.lines("changes.jsonl")[:2], FeedCopy()
    feed.append(feed[1] | {"change": "changed", "text": "New"})
    copy.apply(feed)
    webhook = Webhook()
    webhook.expect("job", feed)
    with requests.Session() as session:
        session.trust_env = False
        session.post(webhook.url, "\n".join(json.dumps(feed[place]) for place in sent))
    webhook.stop()

    with pytest.raises(Failed, match=complaint):
        webhook.check("job", copy)
