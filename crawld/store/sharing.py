"""How a run's hosts should be shared between the nodes. Each works that out from the same rows."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from crawld.store import nodes
from crawld.store.database import Tx

COUNT_UP_TO = 20_000  # free hosts; with more than that, there is plenty for all


class Share(NamedTuple):
    """How far a node is from its fair share of the hosts."""

    more: int  # hosts that this node may take
    surplus: int  # hosts that it should hand to others


def shares(tx: Tx, name: str, runs: Mapping[int, Sequence[str]]) -> dict[int, Share]:
    """For each of these runs, given with its labels, that other nodes could work on too."""
    peers = [peer for peer in nodes.living(tx) if peer.name != name]
    if not peers:
        return {}
    sql = "SELECT owner, COUNT(*) FROM hosts WHERE owner IS NOT NULL GROUP BY owner"
    loads: dict[str, int] = dict(tx.rows(sql))
    found = {}
    for run, labels in runs.items():
        able = [peer for peer in peers if peer.has(labels) and run not in peer.declines]
        if able:
            others = [loads.get(peer.name, 0) for peer in able]
            found[run] = _share(loads.get(name, 0), others, _free_hosts(tx, run))
    return found


def holders(tx: Tx, job: str) -> dict[str, int]:
    """How many hosts with work for the job each node holds."""
    sql = """SELECT h.owner, COUNT(DISTINCT h.name) FROM runs r JOIN lanes l ON l.run = r.id
             JOIN hosts h ON h.name = l.host WHERE r.job = ? AND r.state <> 'ended'
               AND l.ready_at IS NOT NULL AND h.owner IS NOT NULL GROUP BY h.owner"""
    return dict(tx.rows(sql, job))


def _free_hosts(tx: Tx, run: int) -> int:
    sql = """SELECT COUNT(*) FROM (SELECT 1 FROM lanes l LEFT JOIN hosts h ON h.name = l.host
                 WHERE l.run = ? AND l.ready_at IS NOT NULL
                   AND (h.owner IS NULL OR h.expires_at < ?) LIMIT ?) AS free"""
    return int(tx.value(sql, run, tx.now, COUNT_UP_TO))


def _share(own: int, others: list[int], free: int) -> Share:
    fair = math.ceil((own + sum(others) + free) / (len(others) + 1))
    worth_moving = own - min(others) > 1
    return Share(more=max(0, fair - own), surplus=max(0, own - fair) if worth_moving else 0)
