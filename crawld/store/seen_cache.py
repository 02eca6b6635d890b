"""What is worth remembering of a run between transactions. All of it is in the store too.

The database drops its caches whenever a transaction fails, so a URL may be noted here as soon as
its row is about to be written.
"""

from crawld.model.leads import Outlinks
from crawld.model.scope import Scope
from crawld.store.database import FIRST_ONLY, Row, Tx
from crawld.store.locked_run import decode_tally, spec_of

BUDGET = 12_000_000  # bytes, over all runs
AS_PART = "part "  # before the URL of an asset, since a link to it is still news


class SeenCache:
    """One run's scope, and some of the URLs and lanes that have rows."""

    def __init__(self, tx: Tx, run: int, edition: int) -> None:
        job = spec_of(tx, run, edition).job
        self.edition = edition
        self.scope = Scope(job.scope, job.seeds)
        self.moves = 0
        self.lanes: dict[str, int] = {}  # by origin
        self.size = 0
        self._depths_matter = job.limits.max_depth is not None
        self._depths: dict[str, int] = {}  # by URL; its row's depth is not above this

    @classmethod
    def of(cls, tx: Tx, run: int, edition: int, moves: int) -> "SeenCache":
        cache: SeenCache | None = tx.cache.get((run, "urls"))
        if cache is None or cache.edition != edition:
            cache = cls(tx, run, edition)
            tx.cache[run, "urls"] = cache
        if cache.moves < moves:
            sql = """SELECT source, target, widens FROM moves
                     WHERE run = ? AND place > ? ORDER BY place"""
            for move in tx.rows(sql, run, cache.moves):
                cache.move(*move)
        if cache.size * len(tx.cache) > 2 * BUDGET:  # a run has two entries there
            cache.clear()
        return cache

    def move(self, source: str, target: str, widens: bool) -> None:
        (self.scope.widen if widens else self.scope.move)(source, target)
        self.moves += 1

    def only_new(self, depth: int, outlinks: Outlinks) -> Outlinks:
        """Of a page at `depth`, those URLs that may be new, or now nearer to a seed."""
        deeper = self._new(outlinks.deeper, depth + 1)
        parts = self._new([AS_PART + url for url in outlinks.level], depth)
        return Outlinks(deeper, [name.removeprefix(AS_PART) for name in parts])

    def unknown(self, urls: list[str]) -> list[str]:
        depths = self._depths
        return [url for url in urls if url not in depths]

    def is_news(self, what: str, url: str) -> bool:
        """Whether a URL is met for the first time as something else than a page. It notes that."""
        name = f"{what} {url}"
        if name in self._depths:
            return False
        self.note(name, 0)
        return True

    def note(self, url: str, depth: int) -> None:
        self._depths[url] = depth
        self.size += len(url) + 120

    def __contains__(self, url: str) -> bool:
        return url in self._depths

    def clear(self) -> None:
        self._depths = {}
        self.lanes = {}
        self.size = 0

    def _new(self, urls: list[str], depth: int) -> list[str]:
        depths = self._depths
        if self._depths_matter:
            return [url for url in urls if depths.get(url, depth + 1) > depth]
        return self.unknown(urls)


def moves_of(tx: Tx, run: int) -> list[Row]:
    """Each seed that has redirected, with its target."""
    sql = "SELECT source, target FROM moves WHERE run = ? AND widens = 0 ORDER BY place"
    return tx.rows(sql, run)


def latest_moves(tx: Tx, job: str) -> list[Row]:
    """Those of the job's newest run that has any and keeps its rows, each with `widens`."""
    has_some = f"EXISTS (SELECT 1 FROM moves WHERE run = runs.id {FIRST_ONLY})"
    newest = f"SELECT MAX(id) FROM runs WHERE job = ? AND outdated = 0 AND {has_some}"
    sql = f"SELECT source, target, widens FROM moves WHERE run = ({newest}) ORDER BY place"
    return tx.rows(sql, job)


def scope_of(tx: Tx, run: int) -> Scope:
    """The run's scope by now, for a transaction that does not lock the run."""
    [(edition, tally)] = tx.rows("SELECT edition, tally FROM runs WHERE id = ?", run)
    return SeenCache.of(tx, run, edition, decode_tally(tally).moves).scope
