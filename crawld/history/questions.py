"""What people ask of the file. A long answer comes in pieces, so that it holds up no run."""

import re
import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

import msgspec

from crawld.history.file import Version, current, meta, transaction, unpacked, value_of
from crawld.model.errors import Invalid
from crawld.model.units import format_time, parse_duration, quoted

AT_ONCE = 1000
WITHDRAWN = ("private", "noindex")  # reasons for which a page's text is in no current view


class Logged(msgspec.Struct):
    """One line of the log."""

    run: int
    at: str
    change: str
    url: str
    reason: str | None
    moved_to: str | None


class Change(NamedTuple):
    """All that has become of a page between two runs."""

    url: str
    before: Version | None
    after: Version | None
    reason: str | None
    moved_to: str | None

    @property
    def kind(self) -> str:
        return "removed" if not self.after else "changed" if self.before else "added"


class Page(NamedTuple):
    """A current page, with the run that found it so, and when that ended."""

    title: str | None
    content: str | None
    run: int
    read_at: str


def current_page(db: sqlite3.Connection, url: str) -> Page | None:
    sql = "SELECT title, content, run, at FROM pages JOIN runs USING (run) WHERE url = ?"
    rows = db.execute(sql, [url]).fetchall()
    return Page(*rows[0]) if rows else None


def urls_after(db: sqlite3.Connection, url: str) -> list[str]:
    sql = f"SELECT url FROM pages WHERE url > ? ORDER BY url LIMIT {AT_ONCE}"
    return [each for (each,) in db.execute(sql, [url]).fetchall()]


def current_urls(db: sqlite3.Connection) -> Iterator[str]:
    urls = [""]
    while urls := urls_after(db, urls[-1]):
        yield from urls


def last_change(db: sqlite3.Connection) -> int:
    return value_of(db, "SELECT MAX(id) FROM changes") or 0


def last_run_with_news(db: sqlite3.Connection) -> int:
    sql = """SELECT run FROM changes WHERE run <= ? AND reason IS NOT 'reread'
             ORDER BY run DESC LIMIT 1"""
    return value_of(db, sql, newest_run(db)) or 0


def newest_run(db: sqlite3.Connection) -> int:
    return value_of(db, "SELECT MAX(run) FROM runs WHERE is_done") or 0


def time_of(db: sqlite3.Connection, run: int) -> str | None:
    sql = "SELECT at FROM runs WHERE run <= ? ORDER BY run DESC LIMIT 1"
    at: str | None = value_of(db, sql, run)
    return at


def oldest_run(db: sqlite3.Connection) -> int:
    """The first after which all is known."""
    return meta(db, "forgotten_to") or value_of(db, "SELECT MIN(run) FROM runs") or 0


def knows(db: sqlite3.Connection, url: str) -> bool:
    sql = """SELECT 1 FROM pages WHERE url = ?1
             UNION ALL SELECT 1 FROM changes WHERE url = ?1 LIMIT 1"""
    return bool(value_of(db, sql, url))


def run_at(db: sqlite3.Connection, when: str, now: float, is_days_end: bool) -> int:
    """The last run that had ended by then, or 0. Raises Invalid."""
    when = when.strip()
    if re.fullmatch("[0-9]{1,9}", when):
        if int(when) > newest_run(db):
            raise Invalid(f"there is no run {when}; the newest is {newest_run(db)}")
        return int(when)
    moment = format_time(_seconds_at(when, now, is_days_end))
    return value_of(db, "SELECT MAX(run) FROM runs WHERE at <= ? AND is_done", moment) or 0


def log(db: sqlite3.Connection, url: str | None) -> Iterator[Logged]:
    """The newest first."""
    of_page = "AND url = ?2" if url else "AND ?2 IS NULL"
    sql = f"""SELECT id, run, at, change, url, reason, moved_to FROM changes JOIN runs USING (run)
              WHERE id < ?1 {of_page} ORDER BY id DESC LIMIT {AT_ONCE}"""
    before = 2**62
    while rows := db.execute(sql, [before, url]).fetchall():
        before = rows[-1][0]
        yield from (Logged(*row[1:]) for row in rows)


def version_after(db: sqlite3.Connection, url: str, run: int) -> Version | None:
    """The one that the next change replaced, or else the current one."""
    with transaction(db, "BEGIN"):
        sql = "SELECT before FROM changes WHERE url = ? AND run + 0 > ? ORDER BY id LIMIT 1"
        later = db.execute(sql, [url, run]).fetchall()
        return unpacked(later[0][0]) if later else current(db, url)


def changes_between(
    db: sqlite3.Connection,
    since: int,
    until: int,
    url: str | None = None,
    with_rereads: bool = True,
) -> Iterator[Change]:
    """After one run, and up to another. Removals come first."""
    of_page = "url = ?3 AND run + 0" if url else "?3 IS NULL AND run"  # + 0 keeps off its index
    sql = f"""SELECT url, change, reason, moved_to, MAX(id), SUM(reason IS NOT 'reread')
              FROM changes WHERE {of_page} BETWEEN ?1 AND ?2
              GROUP BY url || '' ORDER BY change = 'removed' DESC, url"""
    rows = db.execute(sql, [since + 1, until, url]).fetchall()
    for each, change, reason, moved_to, _, edits in rows:
        if change != "removed":
            reason = None if edits else "reread"
        if not (edits or with_rereads):
            continue
        before, after = (version_after(db, each, run) for run in (since, until))
        if before and reason in WITHDRAWN:
            before = Version()
        if before != after:
            yield Change(each, before, after, reason, moved_to)


def _seconds_at(when: str, now: float, is_days_end: bool) -> float:
    """What names no zone is in UTC, as all of crawld's times are."""
    try:
        if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", when):
            clock = time.fromisoformat(when.zfill(len(when) + (when[1] == ":")))
            moment = datetime.combine(datetime.fromtimestamp(now, UTC), clock)
        elif re.match(r"\d{4}-", when):
            moment = datetime.fromisoformat(when)
            moment += timedelta(days=1, milliseconds=-1) * (is_days_end and ":" not in when)
        else:
            return now - parse_duration(when.removesuffix(" ago"))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        forms = "a date like 2031-03-14, a time like 2031-03-14T09:30, 7d, or a run's number"
        raise Invalid(f"{quoted(when)} is not {forms}") from None
