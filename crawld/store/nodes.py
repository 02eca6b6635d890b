"""The nodes that are alive. There is no protocol: a node lives while its row has not expired."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.json import decode, encode

from crawld.model.errors import Fatal
from crawld.store.database import Tx

ALIVE = "(SELECT name FROM nodes WHERE expires_at >= ?)"  # their names; it takes `tx.now`


class Member(NamedTuple):
    """A node, as it presents itself to the others."""

    name: str
    home: str = ""  # tells two data folders that were given one name apart
    labels: tuple[str, ...] = ()
    willing: bool = True  # it takes whatever its labels allow
    declines: tuple[int, ...] = ()  # but for these runs, such as one whose secret it lacks

    def has(self, labels: Iterable[str]) -> bool:
        return set(labels) <= set(self.labels)


def join(tx: Tx, node: Member, period: float) -> None:
    """Start afresh under this name, without waiting for the leases that it had before.

    Those hosts may have been fetched from until just now. Where the database has one node,
    the file lock proves that every earlier one is dead, whatever it was called.
    """
    if not tx.clustered:
        tx.run("DELETE FROM nodes")
    sql = "INSERT INTO nodes (name, home) VALUES (?, ?) ON CONFLICT DO NOTHING"
    tx.run(sql, node.name, node.home)
    sql = "UPDATE nodes SET home = ? WHERE name = ? AND (home = ? OR expires_at < ?)"
    if not tx.run(sql, node.home, node.name, node.home, tx.now):
        raise Fatal(f'another node is called "{node.name}"; give each a node.name of its own')
    release = "UPDATE hosts SET owner = NULL, last_fetch_at = ?"
    if tx.clustered:
        tx.run(f"{release} WHERE owner = ?", tx.now, node.name)
    else:
        tx.run(f"{release} WHERE owner IS NOT NULL", tx.now)
    stay(tx, node, period)


def stay(tx: Tx, node: Member, period: float) -> None:
    sql = """UPDATE nodes SET expires_at = ?, labels = ?, declines = ?, willing = ?
             WHERE name = ? AND home = ?"""
    labels = encode(node.labels)
    declines = encode(node.declines)
    if not tx.run(sql, tx.after(period), labels, declines, int(node.willing), node.name, node.home):
        raise Fatal(f'another node has taken the name "{node.name}"; give each one of its own')


def leave(tx: Tx, name: str) -> None:
    """So that others finish what this node began without waiting for it to lapse."""
    tx.run("UPDATE nodes SET expires_at = 0 WHERE name = ?", name)


def living(tx: Tx) -> list[Member]:
    """The nodes that would take work."""
    sql = f"SELECT name, home, labels, declines FROM nodes WHERE name IN {ALIVE} AND willing = 1"
    return [
        Member(name, home, tuple(decode(labels)), declines=tuple(decode(declines)))
        for name, home, labels, declines in tx.rows(sql, tx.now)
    ]


def output_mark(tx: Tx, make: Callable[[], str]) -> str:
    """What the shared output folder is marked with. The first node to ask makes the mark."""
    tx.dialect.lock_schema()
    mark = tx.value("SELECT mark FROM output")
    if not mark:
        mark = make()
        tx.insert("output", [(mark,)])
    return str(mark)
