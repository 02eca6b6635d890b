"""The words of an alert. Whatever came from a site is made harmless, and stays out of its title."""

from collections.abc import Collection, Iterator
from pathlib import Path
from threading import Lock
from typing import NamedTuple
from urllib.parse import quote

import msgspec
from cachetools import LRUCache, cached

from crawld.deliver.answers import RunGone
from crawld.history import file
from crawld.history.news import Entry, News, news_of
from crawld.model.errors import Fatal
from crawld.model.files import CHANGES_PAGE, FEED, HISTORY, Manifest
from crawld.model.noise import squeezed
from crawld.model.units import plural
from crawld.runtime.regex import regex

MOST_CHARACTERS = 4000
MOST_ITEMS = MOST_CHARACTERS // 10  # more than ever fit
MOST_EDITS = 3  # of a page
MOST_URLS = 3  # of an edit that many pages have
LONGEST_LINE = 300
KEPT_SUMMARIES = 8  # runs

# Apprise escapes text for the services that it knows to read markup. Chats read some in any text.
_LOOKALIKES = str.maketrans("*`<>", "\u2217\u02cb\u02c2\u02c3")
_NEEDS_A_BREAK = regex(r"@|\](?=\()|~(?=~)|\|(?=\|)|(?<!\w)[_#]|_(?!\w)")
_BREAK = "\u200b"

_BLIND = "most pages gave no answer, or a server's error"

Item = list[str]  # the lines about one thing

_summing_up = Lock()


class Unsent(msgspec.Struct):
    """An alert that one recipient has yet to take."""

    recipient: str  # a hash
    run: int
    title: str
    kind: str
    body: str


class Told(msgspec.Struct):
    """What a destination has heard of a job's last run."""

    failure: str | None = None
    held: int = 0
    unsent: list[Unsent] = []

    def after(self, run: Manifest) -> "Told":
        """A hold is told again each time that it has doubled."""
        failure = run.reason if run.state == "failed" else _BLIND if _is_blind(run) else None
        held = run.counts.changes.get("held", self.held)
        held = self.held if 0 < held < 2 * self.held else held
        return Told(self.failure if run.state == "cancelled" else failure, held)


def _is_blind(run: Manifest) -> bool:
    counts = run.counts
    unread = counts.outcomes["failed"]
    unread += sum(count for status, count in counts.statuses.items() if int(status) >= 500)
    least = 10 if run.partial else 3  # an update may ask for little but what failed before
    return unread >= least and 2 * unread > counts.outcomes["failed"] + counts.outcomes["fetched"]


class Message(NamedTuple):
    """One alert."""

    title: str
    kind: str  # Apprise's
    items: list[Item]
    left_out: int  # items
    place: str  # of all the rest
    is_abridged: bool  # though no item is left out

    def body(self, room: int) -> str:
        """Cut between items, where that can be."""
        room = min(room, MOST_CHARACTERS) - len(self.place) - len("\n\n… and 1,000,000 more: ")
        texts: list[str] = []
        for item in self.items:
            room -= len(text := "\n".join(item)) + 2
            if room < 0:
                texts += [] if texts else [text[: max(0, len(text) + room)]]
                break
            texts.append(text)
        left_out = self.left_out + len(self.items) - len(texts)
        if left_out:
            texts.append(f"… and {left_out:,} more: {self.place}")
        elif room < 0 or self.is_abridged:
            texts.append(f"In full: {self.place}")
        return "\n\n".join(texts)


class _Summary(msgspec.Struct):
    """As much of a run's news as any alert can tell."""

    counts: dict[str, int] = {}
    items: list[Item] = []
    left_out: int = 0
    is_abridged: bool = False
    first_pages: int | None = None


class _Line(msgspec.Struct):
    url: str
    change: str = ""
    reason: str | None = None
    state: str = ""  # these three are of a link
    cause: str = ""
    first_seen: str = ""


def message_for(run: Manifest, folder: Path, events: Collection[str], told: Told) -> Message | None:
    """None if the run has no news. Raises RunGone, and OSError."""
    names = {each.name for each in run.files}
    headlines: list[str] = []
    items: list[Item] = []
    now = told.after(run)
    kind = "info"
    if "failures" in events and now.failure != told.failure:
        kind = "failure" if now.failure else "success"
        headlines.append("failed" if now.failure else "works again")
        cause = f"has failed ({now.failure}); `crawld explain {run.job}` says why"
        items.append([f"Run {run.run} {cause if now.failure else 'has finished'}."])
    if now.held > told.held and {"changes", "failures"} & set(events):
        kind = "warning"
        headlines.append(f"{now.held:,} held")
        fix = f"If the site really is so now, run `crawld approve {run.job}`."
        items.append([f"Held back: {plural(now.held, 'page')} that may be gone or spoilt. {fix}"])
    news = _Summary()
    if "changes" in events and FEED in names:
        with _summing_up:  # each destination asks on its own thread, and all at once
            news = _summary_of(run, folder)
    headlines += [f"{count:,} {what}" for what, count in news.counts.items()]
    items += news.items
    broken = _newly_broken(run, folder) if "links" in events and "links.jsonl" in names else []
    if news.first_pages or (run.run == 1 and broken):
        found = f", and has found {plural(len(broken), 'broken link')}" if broken else ""
        read = plural(news.first_pages or run.counts.outcomes["fetched"], "page")
        headlines.append("first run")
        items.append([f"Run {run.run} has read {read}{found}. You will hear of what changes."])
    elif broken:
        headlines.append(f"{len(broken):,} newly broken")
        items += broken
    if not items:
        return None
    reports = [name for name, has in ((CHANGES_PAGE, news.items), ("links.html", broken)) if has]
    place = folder / reports[0] if len(reports) == 1 and reports[0] in names else folder
    title = f"{run.job}: {', '.join(headlines)}"
    return Message(title, kind, items, news.left_out, str(place), news.is_abridged)


@cached(LRUCache(KEPT_SUMMARIES), key=lambda run, folder: (folder, run.started_at))
def _summary_of(run: Manifest, folder: Path) -> _Summary:
    news = _news_in(run, folder)
    items = [_about(entry) for entry in news.entries[:MOST_ITEMS]]
    left_out = news.unread + len(news.entries) - len(items)
    is_abridged = any(map(_is_abridged, news.entries))
    return _Summary(news.counts, items, left_out, is_abridged, news.first_pages)


def _news_in(run: Manifest, folder: Path) -> News:
    """Without the versions from before the run in the site's database, only URLs can be told."""
    first_pages = None
    has_page = any(each.name == CHANGES_PAGE for each in run.files)
    if has_page and (folder.parent / HISTORY).exists():
        try:
            with file.reading(folder.parent / HISTORY) as db:
                has_run = file.value_of(db, "SELECT 1 FROM runs WHERE run = ?", run.run)
                if has_run and run.run > (file.meta(db, "forgotten_to") or 0):
                    news = news_of(db, run.run)
                    if not (first_pages := news.first_pages):
                        return news
        except Fatal as error:
            raise OSError(str(error)) from None
    counts = run.counts.changes
    lines = [line for line in _lines_in(folder / FEED) if line.reason != "reread"]
    if not run.partial and len(lines) == counts.get("added") and not counts.get("unchanged"):
        return News(first_pages=first_pages or len(lines))
    entries = [Entry(line.change, [line.url], None, line.reason) for line in lines]
    return News(entries, None if entries else first_pages)


def _newly_broken(run: Manifest, folder: Path) -> list[Item]:
    return [
        [f"broken {_url(line.url)}", f"  {_text(line.cause)}"]
        for line in _lines_in(folder / "links.jsonl")
        if line.state == "broken" and line.first_seen == run.started_at
    ]


def _lines_in(path: Path) -> Iterator[_Line]:
    try:
        with open(path, "rb") as lines:
            yield from map(msgspec.json.Decoder(_Line).decode, lines)
    except (FileNotFoundError, msgspec.DecodeError):
        raise RunGone from None


def _about(entry: Entry) -> Item:
    lines = [f"{entry.kind} {_url(url)}" for url in entry.urls[:MOST_URLS]]
    if len(entry.urls) > MOST_URLS:
        lines.append(f"and {plural(len(entry.urls) - MOST_URLS, 'more page')}, in the same way")
    if entry.moved_to:
        lines.append(f"  to {_url(entry.moved_to)}")
    if entry.reason or (entry.title and not entry.edits):
        lines.append(f"  {_text(': '.join(filter(None, (entry.reason, entry.title))))}")
    for edit in entry.edits[:MOST_EDITS]:
        part = f"{_text(edit.part)} " if edit.part else ""
        readings = {"was": edit.reading("old"), "now": edit.reading("new")}
        if not all(readings.values()):
            readings = {"gone": readings["was"], "new": readings["now"]}
        lead = f"{edit.lead} " if edit.lead else ""
        lines += [f"  {part}{word}: {_text(lead + it)}" for word, it in readings.items() if it]
    if len(entry.edits) > MOST_EDITS:
        lines.append("  and more edits")
    return lines


def _is_abridged(entry: Entry) -> bool:
    lengths = (sum(len(text) for _, text in edit.pieces) for edit in entry.edits)
    is_long = max(lengths, default=0) > LONGEST_LINE - 50
    return is_long or len(entry.urls) > MOST_URLS or len(entry.edits) > MOST_EDITS


def _text(crawled: str) -> str:
    text = "".join(filter(str.isprintable, squeezed(crawled))).translate(_LOOKALIKES)
    half = LONGEST_LINE // 2
    text = text if len(text) <= LONGEST_LINE else f"{text[:half]} … {text[-half:]}"
    return _NEEDS_A_BREAK.sub(lambda match: match[0] + _BREAK, text)


def _url(url: str) -> str:
    return quote(url, safe="%/:?#=&+,;!$'~")
