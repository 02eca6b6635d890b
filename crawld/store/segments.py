"""The segments' rows: who writes each one, and how much of it is committed."""

from collections.abc import Iterator
from typing import NamedTuple

from crawld.model.files import File, Segment, SegmentKind, run_folder
from crawld.model.record import removal_line
from crawld.store import pages
from crawld.store.database import Database, Tx
from crawld.store.locked_run import LockedRun

_COLUMNS = "s.id, s.run, s.kind, s.path, s.node, s.length, s.records"


class Unsealed(NamedTuple):
    segment: Segment
    own: bool  # this node wrote it
    due: bool  # nothing more will be written to it


def open_new(tx: Tx, node: str, run: int, kind: SegmentKind) -> Segment | None:
    """None if the run is past writing, in which case whatever wanted to write is stale."""
    ledger = LockedRun(tx, run)
    if ledger.state not in ("running", "stopping"):
        return None
    place = ledger.tally.segments[kind] = ledger.tally.segments.get(kind, 0) + 1
    ledger.close()
    job = ledger.job.name
    name = f"pages-{place:05}.jsonl"
    if kind == "warc":
        name = f"{job}-{ledger.number:06}-{place:05}.warc.gz"
    elif kind == "changes":
        name = f".changes-{place:05}"  # joined into changes.jsonl when the run ends
    path = str(run_folder(job, ledger.number) / name)
    sql = """INSERT INTO segments (run, kind, path, node, state) VALUES (?, ?, ?, ?, 'open')
             RETURNING id"""
    return Segment(tx.value(sql, run, kind, path, node), run, kind, path, node, 0, 0)


def advance(tx: Tx, before: Segment, after: Segment, index: bytes) -> bool:
    sql = """UPDATE segments SET length = ?, records = ?
             WHERE id = ? AND node = ? AND state = 'open' AND length = ?"""
    if not tx.run(sql, after.length, after.records, before.id, before.node, before.length):
        return False
    if index:
        tx.insert("captures (run, segment, lines)", [(before.run, before.id, index)])
    return True


def fence_orphans(tx: Tx, node: str) -> None:
    """Take over the unsealed segments of nodes that are gone. They can commit to them no more."""
    sql = """UPDATE segments SET node = ?, state = 'fenced' WHERE state <> 'sealed' AND node <> ?
             AND node NOT IN (SELECT name FROM nodes WHERE expires_at >= ?)"""
    tx.run(sql, node, node, tx.now)


def unsealed(tx: Tx, node: str) -> list[Unsealed]:
    # A commit whose answer was lost may still be on its way in. The lock waits for it.
    tx.rows("SELECT id FROM segments WHERE node = ? AND state <> 'sealed' {lock}", node)
    sql = f"""SELECT {_COLUMNS}, s.state, r.state FROM segments s JOIN runs r ON r.id = s.run
              WHERE s.node = ? AND s.state <> 'sealed' ORDER BY s.id"""
    return [
        Unsealed(Segment(*row), state == "open", state == "fenced" or run_state == "sealing")
        for *row, state, run_state in tx.rows(sql, node)
    ]


def is_unsealed(tx: Tx, segment: int) -> bool:
    return bool(tx.value("SELECT 1 FROM segments WHERE id = ? AND state <> 'sealed'", segment))


def mark_sealed(tx: Tx, segment: Segment, sha256: str | None) -> None:
    if sha256 is None:
        tx.run("DELETE FROM segments WHERE id = ? AND length = 0", segment.id)
    else:
        tx.run("UPDATE segments SET state = 'sealed', sha256 = ? WHERE id = ?", sha256, segment.id)


def mark_lost(tx: Tx, segment: Segment) -> bool:
    """The file is gone, so its run cannot keep its promise, and says so."""
    sql = "SELECT 1 FROM segments WHERE id = ? AND node = ? AND state <> 'sealed'"
    if not tx.value(sql, segment.id, segment.node):
        return False  # another node has taken it over, which is why it has moved
    _fail(tx, segment.run)
    tx.run("DELETE FROM captures WHERE run = ? AND segment = ?", segment.run, segment.id)
    tx.run("DELETE FROM segments WHERE id = ?", segment.id)
    return True


def mark_feed_lost(tx: Tx, run: int) -> None:
    _fail(tx, run)
    tx.run("DELETE FROM segments WHERE run = ? AND kind = 'changes'", run)


def _fail(tx: Tx, run: int) -> None:
    ledger = LockedRun(tx, run)
    ledger.stop("failed", "output_lost")
    pages.distrust(ledger)
    ledger.close()
    tx.run("UPDATE runs SET ending = 'failed', reason = 'output_lost' WHERE id = ?", run)


def files_of(tx: Tx, run: int) -> list[File]:
    sql = """SELECT path, length, sha256, records FROM segments
             WHERE run = ? AND kind <> 'changes' ORDER BY id"""
    return [File(path.rpartition("/")[2], *rest) for path, *rest in tx.rows(sql, run)]


def add_removals(tx: Tx, run: int, path: str, size: int) -> None:
    """Make the removals at the end of a published feed known, so that consumers get them too."""
    if urls := tx.column("SELECT url FROM removals WHERE run = ?", run):
        start, count = size - sum(len(removal_line(url)) for url in urls), len(urls)
        into = "segments (run, kind, path, node, state, start, length, records)"
        tx.insert(into, [(run, "removals", path, "", "sealed", start, size, count)])


def feed_parts(tx: Tx, run: int) -> list[str]:
    return tx.column(
        "SELECT path FROM segments WHERE run = ? AND kind = 'changes' ORDER BY id", run
    )


def index_lines(database: Database, run: int) -> Iterator[list[bytes]]:
    """The run's CDXJ lines, unsorted, a short transaction at a time."""
    sql = "SELECT id, lines FROM captures WHERE run = ? AND id > ? ORDER BY id LIMIT 100"
    for rows in database.pages(sql, run):
        yield [line for _, lines in rows for line in lines.splitlines(keepends=True)]
