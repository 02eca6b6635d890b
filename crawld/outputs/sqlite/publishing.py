"""The steps by which a run enters the job's file, and its `changes.html`."""

import logging
from collections.abc import Iterator
from pathlib import Path

from crawld.history import file
from crawld.history.news import News, news_of
from crawld.history.updating import Updater
from crawld.model.files import CHANGES_PAGE, File
from crawld.outputs.ending import Ending, FinishedFeed
from crawld.outputs.report_page import template
from crawld.runtime.heartbeat import beat
from crawld.store import pages

log = logging.getLogger(__name__)

PATIENCE = 2.0  # seconds that it waits for readers at a time, while new ones wait for it
MOST_ENTRIES = 5000
MOST_URLS = 500  # of an entry
MOST_BYTES = 10_000_000  # no entry is begun after so many


def publish(ending: Ending, path: Path) -> File:
    feed, run = ending.feed, ending.manifest.run
    assert feed
    call = ending.thread.call
    db = call(file.open_to_write, path, PATIENCE)
    try:
        updater = Updater(db, ending.job, ending.manifest)
        has_a_gap = call(updater.begin, feed.sha256) < run - 1
        while call(updater.apply_some, feed.path):
            beat()
        _reconcile(ending, feed, updater, has_a_gap)
        while call(updater.forget_some):
            beat()
        call(updater.end)
        news = call(news_of, db, run)
    finally:
        call(db.close)
    return ending.write(CHANGES_PAGE, _page(ending, news, feed.held()), len(news.entries))


def _reconcile(ending: Ending, feed: FinishedFeed, updater: Updater, has_a_gap: bool) -> None:
    """The file may have missed runs, or have been kept by a data folder that is no more."""
    call, job = ending.thread.call, ending.job.name
    if has_a_gap and not ending.store.read(pages.is_relisted_in, job, ending.manifest.run):
        log.warning("%s: site.sqlite has missed runs, so the next lists every page", job)
        ending.last_steps.append(lambda run: pages.relist(run.tx, run.job.name))
    if not ending.manifest.complete or call(updater.count_pages) <= feed.count_pages():
        return
    after = ""
    while urls := call(updater.urls_after, after):
        beat()
        call(updater.remove, feed.lacks(urls))
        after = urls[-1]


def _page(ending: Ending, news: News, held: list[str]) -> Iterator[bytes]:
    """Whatever came from a site stays text in it."""
    size = 0
    listed = []

    def entries() -> Iterator[object]:
        for entry in news.entries[:MOST_ENTRIES]:
            if size < MOST_BYTES:
                listed.append(len(entry.urls))
                yield entry

    def left_out() -> int:
        return sum(news.counts.values()) - sum(listed) + news.unread

    values = {"run": ending.manifest, "news": news, "held": held, "most_urls": MOST_URLS}
    page = template(__package__, "changes.html")
    for part in page.generate(**values, entries=entries(), left_out=left_out):
        size += len(part)
        yield part.encode()
