"""The pages of a run about which the feed can decide only when the run has ended.

A page's line is written as the run goes. If the page has a row here, the baseline does not move
until `verdicts` lets the line stand, and a line that it withholds is left out of the file.
"""

from collections.abc import Sequence
from typing import NamedTuple

from crawld.outputs.changes.baseline import GONE
from crawld.outputs.changes.policy import MANY_ALIKE, MOST_WITH_A_NOTICE, VIA_DETOUR, Doubt
from crawld.store.database import Tx, each_of
from crawld.store.locked_run import LockedRun
from crawld.store.pages import among
from crawld.store.states import ONLY_EMBEDDED
from crawld.store.url_rows import URLS_BY_KEY, key_of

AT_ONCE = 500

_BY_KEY = each_of("undecided", "run", "key")
_IN_DOUBT = f"""(doubt IN ('collapse', 'login', 'refusal', 'redirect')
    OR former_gist IS NOT NULL AND gist IN (SELECT gist FROM undecided WHERE run = ? GROUP BY gist
                                            HAVING COUNT(DISTINCT former_gist) >= {MANY_ALIKE}))"""


class Undecided(NamedTuple):
    """One such page."""

    key: str
    url: str
    change: str | None  # None unless it was read
    doubt: Doubt | None = None
    words_hash: str | None = None  # only if it differs from what the readers have
    former_hash: str | None = None  # of what they have, if anything
    duplicate_key: str | None = None  # these two: see `policy.duplicate_key_of`
    precedence: str | None = None
    withheld: int = 0


_COLUMNS = "key, url, change, doubt, gist, former_gist, twin, standing, withheld"


def add(run: LockedRun, pages: Sequence[Undecided]) -> None:
    """A page that a redirect has led back to takes the place of its earlier row."""
    if not pages:
        return
    by_key = {page.key: page for page in pages}
    run.tx.run(f"DELETE FROM undecided WHERE {_BY_KEY}", run.id, list(by_key))
    run.tx.insert(f"undecided (run, {_COLUMNS})", [(run.id, *page) for page in by_key.values()])


def slice_after(run: LockedRun, key: str) -> list[Undecided]:
    sql = f"SELECT {_COLUMNS} FROM undecided WHERE run = ? AND key > ? ORDER BY key LIMIT {AT_ONCE}"
    return [Undecided(*row) for row in run.tx.rows(sql, run.id, key)]


def is_common(run: LockedRun, words_hash: str) -> bool:
    """Whether many different contents have turned into this one."""
    sql = """SELECT DISTINCT former_gist FROM undecided
             WHERE run = ? AND gist = ? AND gist IS NOT NULL AND former_gist IS NOT NULL LIMIT ?"""
    return len(run.tx.rows(sql, run.id, words_hash, MANY_ALIKE)) == MANY_ALIKE


def count_doubts(run: LockedRun) -> int:
    """Besides the pages that are gone, and before `verdicts` has weighed them."""
    gone = "SELECT key FROM pages WHERE job = ? AND gone_in = ?"
    sql = f"SELECT COUNT(*) FROM undecided WHERE run = ? AND {_IN_DOUBT} AND key NOT IN ({gone})"
    return int(run.tx.value(sql, run.id, run.id, run.job.name, run.number))


def in_doubt_among(run: LockedRun, urls: Sequence[str]) -> set[str]:
    sql = f"SELECT url FROM undecided WHERE {_BY_KEY} AND {_IN_DOUBT}"
    return set(run.tx.column(sql, run.id, [key_of(url) for url in urls], run.id))


def count_texts_via_detour(run: LockedRun) -> int:
    """The different ones, as far as it matters."""
    sql = f"""SELECT DISTINCT gist FROM undecided
              WHERE run = ? AND gist IS NOT NULL AND doubt = '{VIA_DETOUR}' LIMIT ?"""
    return len(run.tx.rows(sql, run.id, MOST_WITH_A_NOTICE + 1))


def set_doubt(run: LockedRun, pages: Sequence[Undecided], doubt: Doubt | None) -> None:
    if keys := [page.key for page in pages]:
        run.tx.run(f"UPDATE undecided SET doubt = ? WHERE {_BY_KEY}", doubt, run.id, keys)


def note_detour(run: LockedRun, url: str, end: str) -> None:
    """A known page that redirects for the time being has in effect turned into the page there."""
    sql = "SELECT gist FROM undecided WHERE run = ? AND key = ?"
    if words_hash := run.tx.value(sql, run.id, key_of(end)):
        sql = "UPDATE undecided SET gist = ?, former_gist = key WHERE run = ? AND key = ?"
        run.tx.run(sql, words_hash, run.id, key_of(url))


def withhold(run: LockedRun, pages: Sequence[Undecided]) -> None:
    """Their lines are not to be published, nor to count in the manifest."""
    if not (pages := [page for page in pages if not page.withheld]):
        return
    keys = [page.key for page in pages]
    run.tx.run(f"UPDATE undecided SET withheld = 1 WHERE {_BY_KEY}", run.id, keys)
    for page in pages:
        assert page.change
        run.tally.counts.changes[page.change] -= 1


def withhold_assets(run: LockedRun, pages: Sequence[Undecided]) -> None:
    """Those that no link has led to by the run's end, if they are new or to be removed."""
    read = [page for page in pages if page.change]
    going = among(run, [page.url for page in read], GONE) if run.job.assets else ()
    if assets := {page.key: page for page in read if page.doubt == "asset" or page.url in going}:
        sql = f"SELECT key FROM urls WHERE {URLS_BY_KEY} AND {ONLY_EMBEDDED}"
        withhold(run, [assets[key] for key in run.tx.column(sql, run.id, list(assets))])


def any_withheld(tx: Tx, run: int) -> bool:
    return bool(tx.value("SELECT 1 FROM undecided WHERE run = ? AND withheld = 1 LIMIT 1", run))


def withheld_among(tx: Tx, run: int, urls: Sequence[str]) -> set[str]:
    sql = f"SELECT url FROM undecided WHERE {_BY_KEY} AND withheld = 1"
    return set(tx.column(sql, run, [key_of(url) for url in urls]))
