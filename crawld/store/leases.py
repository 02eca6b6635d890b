"""Leases on hosts. A node skips what is taken, and never waits for it.

A lease lapses unless it is renewed. Each new lease raises the host's token, and a commit counts
only under the token that its rows were claimed with.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from crawld.model.work import Handback, LaneRef, Lease
from crawld.store import nodes, sharing
from crawld.store.database import LOCK, SKIP_LOCKED, Tx

NEGLECTED = 3.0  # seconds

_LANES = "SELECT l.id, l.run, l.host, l.origin, l.version FROM"


class Taken(NamedTuple):
    """The leases that a node has just been granted."""

    leases: list[Lease]
    lanes: list[LaneRef]  # all that have work on those hosts
    lapsed: int  # how many were taken over from another node


def abandon(tx: Tx, node: str, hosts: list[str]) -> None:
    """End leases that the node has lost track of."""
    sql = "UPDATE hosts SET owner = NULL, last_fetch_at = ? WHERE owner = ? AND name IN ?"
    tx.run(sql, tx.now, node, hosts)


def renew(tx: Tx, node: nodes.Member, period: float) -> dict[str, int]:
    """Extend all of the node's leases, and return the tokens of those that it still has."""
    nodes.stay(tx, node, period)
    sql = f"""UPDATE hosts SET expires_at = ? WHERE owner = ?
              AND name IN (SELECT name FROM hosts WHERE owner = ? ORDER BY name {LOCK})
              RETURNING name, token"""
    return dict(tx.rows(sql, tx.after(period), node.name, node.name))


def take(
    tx: Tx,
    node: str,
    period: float,
    quotas: Mapping[int, int],
    labels: Mapping[int, Sequence[str]] | None = None,
) -> Taken:
    """Lease up to so many ready hosts for each run, those that have waited longest first.

    Runs that are in `labels` are shared: of their hosts, this node takes its share, and beyond
    that only those that no other node has wanted for a while.
    """
    leases = []
    lapsed = 0
    for run, quota in quotas.items():
        names = _ready_hosts(tx, node, run, tx.now, quota)
        if names and labels and run in labels:
            share = sharing.shares(tx, node, {run: labels[run]}).get(run)
            if share:
                neglected = _ready_hosts(tx, node, run, tx.after(-NEGLECTED), quota)
                names = list({*names[: share.more], *neglected})
        if not names:
            continue
        sql = f"""SELECT name, token, owner, expires_at, last_fetch_at, next_fetch_at FROM hosts
                  WHERE name IN ? AND (owner IS NULL OR expires_at < ?) {SKIP_LOCKED}"""
        free = tx.rows(sql, names, tx.now)
        sql = "UPDATE hosts SET owner = ?, token = token + 1, expires_at = ? WHERE name IN ?"
        tx.run(sql, node, tx.after(period), [name for name, *_ in free])
        for name, token, owner, expired_at, last_fetch_at, next_fetch_at in free:
            if owner is not None:
                lapsed += 1
                last_fetch_at = expired_at  # its owner may have fetched until then
            idle_for = max(0, tx.now - last_fetch_at) / 1000
            leases.append(Lease(name, token + 1, idle_for, tx.until(next_fetch_at)))
    sql = f"{_LANES} lanes l WHERE l.host IN ? AND l.ready_at IS NOT NULL"
    lanes = tx.rows(sql, [lease.host for lease in leases]) if leases else []
    return Taken(leases, [LaneRef(*row) for row in lanes], lapsed)


def state_of(tx: Tx, host: str) -> tuple[str | None, Lease]:
    """The node that has leased it, if any, and what a lease would say now."""
    sql = "SELECT owner, expires_at, last_fetch_at, next_fetch_at FROM hosts WHERE name = ?"
    [(owner, expires_at, last_at, next_at)] = tx.rows(sql, host) or [(None, 0, 0, 0)]
    lease = Lease(host, 0, max(0, tx.now - last_at) / 1000, tx.until(next_at))
    return owner if expires_at >= tx.now else None, lease


def note_wait(tx: Tx, host: str, seconds: float) -> None:
    """One that a host has asked for, outside any lease. Rows that only had such a wait go."""
    tx.run("DELETE FROM hosts WHERE token = 0 AND next_fetch_at BETWEEN 1 AND ?", tx.now)
    tx.insert("hosts (name)", [(host,)], "ON CONFLICT DO NOTHING")
    sql = "UPDATE hosts SET next_fetch_at = ? WHERE name = ? AND next_fetch_at < ?"
    tx.run(sql, tx.after(seconds), host, tx.after(seconds))


def lanes_of(tx: Tx, node: str) -> list[LaneRef]:
    """Every lane with work on the node's hosts."""
    sql = f"""{_LANES} hosts h CROSS JOIN lanes l
              WHERE h.owner = ? AND l.host = h.name AND l.ready_at IS NOT NULL"""
    return [LaneRef(*row) for row in tx.rows(sql, node)]


def give_back(tx: Tx, node: str, handbacks: Sequence[Handback]) -> None:
    """End leases, and leave the next holder what it needs to stay polite."""
    for host in handbacks:
        sql = """UPDATE hosts SET owner = NULL, last_fetch_at = ?, next_fetch_at = ?
                 WHERE name = ? AND owner = ? AND token = ?"""
        last_fetch_at = tx.after(-host.idle_for)
        if not tx.run(sql, last_fetch_at, tx.after(host.wait), host.name, node, host.token):
            continue
        sql = "UPDATE lanes SET ready_at = ? WHERE id = ? AND version = ? AND ready_at IS NOT NULL"
        for lane, version, ready_in in host.lanes:
            tx.run(sql, tx.after(ready_in), lane, version)


def _ready_hosts(tx: Tx, node: str, run: int, since: int, most: int) -> list[str]:
    """Hosts on which the run has had work since then, and that nobody else has leased since."""
    sql = """SELECT l.host, h.name FROM lanes l LEFT JOIN hosts h ON h.name = l.host
             WHERE l.run = ? AND l.ready_at <= ?
               AND (h.owner IS NULL OR (h.expires_at < ? AND h.owner <> ?))
             ORDER BY l.ready_at LIMIT ?"""
    rows = tx.rows(sql, run, since, since, node, most)
    # One node may prune a host's row just as another adds a lane for it.
    pruned = sorted({host for host, row in rows if row is None})
    tx.insert("hosts (name)", zip(pruned), "ON CONFLICT DO NOTHING")
    return [host for host, _ in rows]
