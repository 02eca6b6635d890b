"""A run's cookies and logins. One node logs in for all, and tries are counted across crashes."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from crawld.model.logins import MOST_TRIES
from crawld.model.units import printable
from crawld.model.work import Jar
from crawld.store.database import Tx
from crawld.store.locked_run import LockedRun

_NEWER = """ON CONFLICT (run, domain) DO UPDATE SET version = excluded.version,
            cookies = excluded.cookies WHERE cookies.version <= excluded.version"""
# So that no node's changes to the last session's jar can count as newer than a new session's.
_VERSIONS_A_SESSION = 1_000_000_000


class Turn(NamedTuple):
    """What a node that wants a new session is to do."""

    action: Literal["log in", "wait", "adopt", "do without"]
    session: int  # the number of the newest
    jars: Sequence[Jar] = ()  # to adopt


def save_jar(tx: Tx, jar: Jar) -> None:
    tx.insert("cookies", [(jar.run, jar.domain, jar.version, jar.cookies)], _NEWER)


def ask_for_turn(tx: Tx, run_id: int, node: str, session: int, has_worked: bool) -> Turn:
    """`session` is the last that the node has had, and `has_worked` says that it was a real one."""
    run = LockedRun(tx, run_id)
    login = run.tally.login
    if login.sessions > session:
        return _adoption(tx, run_id, login.sessions)
    sql = "SELECT 1 FROM nodes WHERE name = ? AND expires_at >= ?"
    if login.node not in (None, node) and tx.value(sql, login.node, tx.now):
        return Turn("wait", session)
    if has_worked:
        login.tries = 0
    may_try = login.tries < MOST_TRIES
    login.node = node if may_try else None
    run.close()
    return Turn("log in" if may_try else "do without", session)


def count_try(tx: Tx, run_id: int) -> None:
    run = LockedRun(tx, run_id)
    run.tally.login.tries += 1
    run.close()


def begin_session(tx: Tx, run_id: int, jars: Sequence[Jar]) -> Turn:
    run = LockedRun(tx, run_id)
    login = run.tally.login
    login.sessions += 1
    login.node = None
    version = login.sessions * _VERSIONS_A_SESSION
    tx.run("DELETE FROM cookies WHERE run = ?", run_id)
    for jar in jars:
        save_jar(tx, Jar(run_id, jar.domain, version, jar.cookies))
    run.close()
    return _adoption(tx, run_id, login.sessions)


def give_up_turn(tx: Tx, run_id: int, node: str) -> None:
    run = LockedRun(tx, run_id)
    if run.tally.login.node == node:
        run.tally.login.node = None
    run.close()


def fail(tx: Tx, run_id: int, cause: str) -> None:
    run = LockedRun(tx, run_id)
    if run.state == "running":
        run.tally.signs.login_failure = printable(cause)
        run.stop("failed", "login")
    run.close()


def _adoption(tx: Tx, run: int, session: int) -> Turn:
    rows = tx.rows("SELECT run, domain, version, cookies FROM cookies WHERE run = ?", run)
    return Turn("adopt", session, [Jar(*row) for row in rows])
