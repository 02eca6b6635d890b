"""Leases on results. Each group of consumers gets every record of a job, and acknowledges it once.

A group has a cursor in each segment. A record gets a row, an offer, only when a consumer's search
reaches it, and loses the row when it is acknowledged. Its body stays in the segment.
"""

import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

from crawld.model.consuming import MAX_GROUPS, MAX_LEASE_BYTES, Ask, Filter, Label, Place
from crawld.model.errors import Invalid
from crawld.model.status import no_such_job
from crawld.store.database import LOCK, SKIP_LOCKED, Tx

# Each group's segments of the given kinds, with how far it has read in them.
_READING = """groups g JOIN runs r ON r.job = g.job
              JOIN segments s ON s.run = r.id AND s.kind IN ?
              LEFT JOIN cursors c ON c.grp = g.id AND c.segment = s.id"""
_UNREAD = "s.length > COALESCE(c.position, s.start)"


class Granted(NamedTuple):
    """A new lease on some records."""

    id: str
    expires_at: int
    places: list[Place]


def group_for(tx: Tx, job: str, name: str) -> int | None:
    """The group's id, which it is given if it is new. None if the job has nothing to lease."""
    group = tx.value("SELECT id FROM groups WHERE job = ? AND name = ?", job, name)
    if group:
        return int(group)
    has_records = tx.value("SELECT has_records FROM jobs WHERE name = ?", job)
    if has_records is None:
        raise no_such_job(job)
    if not has_records:
        return None
    if tx.value("SELECT COUNT(*) FROM groups WHERE job = ?", job) >= MAX_GROUPS:
        raise Invalid(f"the job has {MAX_GROUPS} groups already; delete one")
    tx.insert("groups (job, name)", [(job, name)], "ON CONFLICT DO NOTHING")
    return group_for(tx, job, name)


def delete_group(tx: Tx, job: str, name: str) -> bool:
    group = tx.value("DELETE FROM groups WHERE job = ? AND name = ? RETURNING id", job, name)
    for table in ("offers", "cursors", "result_leases") if group else ():
        tx.run(f"DELETE FROM {table} WHERE grp = ?", group)
    return bool(group)


def unread(tx: Tx, group: int, kinds: list[str]) -> Place | None:
    """The oldest committed records that have no offers yet."""
    sql = f"""SELECT s.id, s.path, COALESCE(c.position, s.start), s.length FROM {_READING}
              WHERE g.id = ? AND {_UNREAD} ORDER BY s.id LIMIT 1"""
    for segment, path, start, end in tx.rows(sql, kinds, group):
        return Place(segment, path, start, end - start)
    return None


def add(tx: Tx, group: int, read: Place, lines: Sequence[tuple[int, Label]]) -> None:
    """Offer the lines at `read`, each given with its length, unless another node just has."""
    row = (group, read.segment, read.start)
    tx.insert("cursors (grp, segment, position)", [row], "ON CONFLICT DO NOTHING")
    sql = """UPDATE cursors SET position = position + ?, records = records + ?
             WHERE grp = ? AND segment = ? AND position = ?"""
    if not tx.run(sql, read.length, len(lines), *row):
        return
    rows = []
    start = read.start
    for length, label in lines:
        facts = (label.url, label.content_type, label.status, label.change)
        rows.append((group, read.segment, start, length, *facts))
        start += length
    tx.insert("offers (grp, segment, start, length, url, content_type, status, change)", rows)


def skip(tx: Tx, group: int, segment: int) -> None:
    """The segment's file is gone, and its records with it."""
    tx.run("DELETE FROM offers WHERE grp = ? AND segment = ?", group, segment)
    tx.run("DELETE FROM cursors WHERE grp = ? AND segment = ?", group, segment)
    sql = "INSERT INTO cursors SELECT ?, id, length, records FROM segments WHERE id = ?"
    tx.run(f"{sql} ON CONFLICT DO NOTHING", group, segment)


def count_free(tx: Tx, group: int, ask: Ask) -> int:
    """Up to its limit."""
    where, params = _free(tx, group, ask.filter)
    return len(tx.rows(f"SELECT 1 FROM offers WHERE {where} LIMIT ?", *params, ask.limit))


def take(tx: Tx, group: int, ask: Ask) -> Granted | None:
    """Any free records that match. Those that others hold are passed over, never waited for."""
    where, params = _free(tx, group, ask.filter)
    sql = f"""SELECT id, segment, (SELECT path FROM segments WHERE id = segment), start, length
              FROM offers WHERE {where} ORDER BY id LIMIT ? {SKIP_LOCKED}"""
    ids: list[int] = []
    places = []
    size = 0
    for offer, segment, path, start, length in tx.rows(sql, *params, ask.limit):
        size += length
        if size > MAX_LEASE_BYTES and ids:
            break
        ids.append(offer)
        places.append(Place(segment, path or "", start, length))
    if not ids:
        return None
    lease = secrets.token_hex(16)
    until = tx.after(ask.seconds)
    tx.run("UPDATE offers SET lease = ?, held_until = ? WHERE id IN ?", lease, until, ids)
    row = (lease, group, len(ids), until - tx.now, until)
    tx.insert("result_leases (id, grp, records, ttl, expires_at)", [row])
    return Granted(lease, until, places)


def settle(tx: Tx, lease: str, action: str) -> int | None:
    """Renew, ack or release. Returns when the lease ends, or None if it has lapsed."""
    sql = f"SELECT records, ttl, expires_at, ended_by FROM result_leases WHERE id = ? {LOCK}"
    rows = tx.rows(sql, lease)
    if not rows:
        return None
    [(records, ttl, expires_at, ended_by)] = rows
    if ended_by:  # its answer may have been lost, so asking again gets the same one
        return int(expires_at) if ended_by == action else None
    # Locked and counted, because another consumer may be taking them in this very moment.
    leased = tx.rows(f"SELECT id FROM offers WHERE lease = ? {LOCK}", lease)
    if expires_at <= tx.now or len(leased) != records:
        return None
    until = tx.now + ttl if action == "renew" else tx.now
    if action == "ack":
        tx.run("DELETE FROM offers WHERE lease = ?", lease)
    else:
        tx.run("UPDATE offers SET held_until = ? WHERE lease = ?", until, lease)
    sql = "UPDATE result_leases SET expires_at = ?, ended_by = ? WHERE id = ?"
    tx.run(sql, until, None if action == "renew" else action, lease)
    return int(until)


def forget_old_leases(tx: Tx) -> None:
    tx.run("DELETE FROM result_leases WHERE expires_at < ?", tx.after(-3600))


def backlogs(tx: Tx, kinds: list[str]) -> dict[tuple[str, str], int]:
    """Records that are not yet acknowledged, by job and group."""
    sql = "SELECT job, name, (SELECT COUNT(*) FROM offers WHERE grp = groups.id) FROM groups"
    counts = {(job, name): count for job, name, count in tx.rows(sql)}
    sql = f"""SELECT g.job, g.name, SUM(s.records - COALESCE(c.records, 0)) FROM {_READING}
              WHERE {_UNREAD} GROUP BY g.job, g.name"""
    for job, name, count in tx.rows(sql, kinds) if counts else ():
        counts[job, name] += int(count)
    return counts


def needed_runs(tx: Tx, job: str, kinds: list[str]) -> list[int]:
    """The numbers of the job's runs that some group has not finished with."""
    sql = f"""SELECT DISTINCT r.number FROM {_READING} WHERE g.job = ? AND ({_UNREAD}
              OR EXISTS (SELECT 1 FROM offers WHERE grp = g.id AND segment = s.id))"""
    return tx.column(sql, kinds, job)


def _free(tx: Tx, group: int, wanted: Filter | None) -> tuple[str, list[Any]]:
    where = "grp = ? AND held_until <= ?"
    params: list[Any] = [group, tx.now]
    if wanted and wanted.url_prefix:
        where += " AND substr(url, 1, ?) = ?"
        params += [len(wanted.url_prefix), wanted.url_prefix]
    for column in ("content_type", "status", "change"):
        value = getattr(wanted, column, None)
        if value is not None:
            where += f" AND {column} IN ?"
            params.append(value if isinstance(value, list) else [value])
    return where, params
