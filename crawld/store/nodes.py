"""The nodes that are alive, and how the hosts should be shared between them.

There is no membership protocol: a node is alive while its row has not expired, and each works out
its own share from the same rows.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from crawld.model.errors import Fatal
from crawld.store.database import Tx

COUNT_UP_TO = 20_000  # free hosts; with more than that, there is plenty for all

_decode = msgspec.json.decode


class Member(NamedTuple):
    name: str
    home: str = ""  # tells two data folders that were given one name apart
    labels: tuple[str, ...] = ()
    willing: bool = True  # it takes whatever its labels allow
    declines: tuple[int, ...] = ()  # but for these runs, such as one whose secret it lacks


class Share(NamedTuple):
    more: int  # hosts that this node may take
    surplus: int  # hosts that it should hand to others


def join(tx: Tx, node: Member, period: float) -> None:
    """Start afresh under this name, without waiting for the leases that it held before.

    Those hosts may have been fetched from until just now. Where the database has one node,
    the file lock proves that every earlier one is dead, whatever it was called.
    """
    if not tx.shared:
        tx.run("DELETE FROM nodes")
    sql = "INSERT INTO nodes (name, home) VALUES (?, ?) ON CONFLICT DO NOTHING"
    tx.run(sql, node.name, node.home)
    sql = "UPDATE nodes SET home = ? WHERE name = ? AND (home = ? OR expires_at < ?)"
    if not tx.run(sql, node.home, node.name, node.home, tx.now):
        raise Fatal(f'another node is called "{node.name}"; give each a node.name of its own')
    mine, params = ("= ?", [node.name]) if tx.shared else ("IS NOT NULL", [])
    tx.run(f"UPDATE hosts SET owner = NULL, last_fetch_at = ? WHERE owner {mine}", tx.now, *params)
    stay(tx, node, period)


def stay(tx: Tx, node: Member, period: float) -> None:
    sql = """UPDATE nodes SET expires_at = ?, labels = ?, declines = ?, willing = ?
             WHERE name = ? AND home = ?"""
    offer = (*map(msgspec.json.encode, (node.labels, node.declines)), int(node.willing))
    if not tx.run(sql, tx.after(period), *offer, node.name, node.home):
        raise Fatal(f'another node has taken the name "{node.name}"; give each one of its own')


def output_mark(tx: Tx, make: Callable[[], str]) -> str:
    """What the shared output folder is marked with. The first node to ask makes the mark."""
    tx.dialect.lock_schema()
    if not (mark := tx.value("SELECT mark FROM output")):
        tx.insert("output", [(mark := make(),)])
    return str(mark)


def leave(tx: Tx, name: str) -> None:
    """So that others finish what this node began without waiting for it to lapse."""
    tx.run("UPDATE nodes SET expires_at = 0 WHERE name = ?", name)


def living(tx: Tx) -> list[Member]:
    """The nodes that would take work."""
    sql = "SELECT name, home, labels, declines FROM nodes WHERE expires_at >= ? AND willing = 1"
    return [
        Member(name, home, tuple(_decode(labels)), True, tuple(_decode(declines)))
        for name, home, labels, declines in tx.rows(sql, tx.now)
    ]


def shares(tx: Tx, name: str, runs: Mapping[int, Sequence[str]]) -> dict[int, Share]:
    """For each of these runs, given with its labels, that other nodes could work on too."""
    peers = [peer for peer in living(tx) if peer.name != name]
    if not peers:
        return {}
    sql = "SELECT owner, COUNT(*) FROM hosts WHERE owner IS NOT NULL GROUP BY owner"
    loads: dict[str, int] = dict(tx.rows(sql))
    sql = """SELECT COUNT(*) FROM (SELECT 1 FROM lanes l JOIN hosts h ON h.name = l.host
                 WHERE l.run = ? AND l.ready_at IS NOT NULL
                   AND (h.owner IS NULL OR h.expires_at < ?) LIMIT ?) AS free"""
    own, found = loads.get(name, 0), {}
    for run, needed in runs.items():
        able = (p for p in peers if set(p.labels) >= set(needed) and run not in p.declines)
        if others := [loads.get(peer.name, 0) for peer in able]:
            free = tx.value(sql, run, tx.now, COUNT_UP_TO)
            fair = math.ceil((own + sum(others) + free) / (len(others) + 1))
            surplus = own - fair if own - min(others) > 1 else 0
            found[run] = Share(max(0, fair - own), max(0, surplus))
    return found


def holders(tx: Tx, job: str) -> dict[str, int]:
    """How many hosts with work for the job each node holds."""
    sql = """SELECT h.owner, COUNT(DISTINCT h.name) FROM runs r JOIN lanes l ON l.run = r.id
             JOIN hosts h ON h.name = l.host WHERE r.job = ? AND r.state <> 'ended'
               AND l.ready_at IS NOT NULL AND h.owner IS NOT NULL GROUP BY h.owner"""
    return dict(tx.rows(sql, job))
