"""The store's time, which follows the wall clock forwards but never far back.

Retries, leases and hosts' delays are stored as moments. Had the wall clock been a month ahead for
a few seconds, all that was stored meanwhile would wait for a month. So when the wall clock is set
back, the store's time goes on from where it was, and stays that much ahead from then on.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crawld.store.database import Dialect

NOTE_EVERY = 10_000  # milliseconds
# More than any transaction can have been frozen between reading the wall clock and this row.
SET_BACK = 15_000


def time_at(dialect: "Dialect", wall: int, may_write: bool) -> int:
    """The store's time when the wall clock says `wall`."""
    [(noted, ahead)] = dialect.execute("SELECT noted, ahead FROM clock", ()).fetchall()
    now = int(wall + ahead)
    was_set_back = now < noted - SET_BACK
    if was_set_back:
        now = noted
    if may_write and (was_set_back or now > noted + NOTE_EVERY):
        sql = """UPDATE clock SET noted = ?, ahead = ?
                 WHERE id IN (SELECT id FROM clock WHERE noted = ? {skip_locked})"""
        dialect.execute(sql, (now, now - wall, noted))
    return now
