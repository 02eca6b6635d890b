"""Finds a listing's page when a run meets it again: as `?page=1`, or under another cursor.

Other pages that give the same items are no copies: their URLs may be what tells them apart.
"""

import hashlib
from collections.abc import Sequence
from urllib.parse import parse_qsl

from crawld.model.items import Cursor
from crawld.model.settlement import Settlement
from crawld.model.url_patterns import is_paging
from crawld.runtime.regex import regex
from crawld.store.database import Tx, each_of
from crawld.store.locked_run import LockedRun
from crawld.store.url_rows import key_of

_INDEX_FILE = regex(r"(?<=/)index\.\w+\Z")


def originals_among(run: LockedRun, pages: Sequence[Settlement]) -> list[Settlement]:
    """Of pages with items. The others are noted as copies."""
    keys = [_key_of(page) for page in pages]
    sql = f"SELECT key FROM item_pages WHERE {each_of('item_pages', 'run', 'key')}"
    known = set(run.tx.column(sql, run.id, keys)) if keys else set()
    originals = []
    rows: list[tuple[int, str, str | None]] = []
    for key, page in zip(keys, pages, strict=True):
        if key in known:
            rows.append((run.id, key_of(page.task.url), page.task.url))
        else:
            known.add(key)
            originals.append(page)
            rows.append((run.id, key, None))
    run.tx.insert("item_pages (run, key, copy)", rows, "ON CONFLICT DO NOTHING")
    return originals


def urls_of(tx: Tx, run: int) -> set[str]:
    return set(tx.column("SELECT copy FROM item_pages WHERE run = ? AND copy IS NOT NULL", run))


def _key_of(page: Settlement) -> str:
    url = page.task.url
    path, _, query = url.partition("?")
    pairs = parse_qsl(query, keep_blank_values=True, errors="surrogateescape")
    cursors = {rule.param for rule in page.result.run.job.scope.follow if isinstance(rule, Cursor)}
    pairs = [pair for pair in pairs if pair[0] not in cursors]
    rest = [pair for pair in pairs if not (is_paging(pair[0]) and pair[1] in ("", "0", "1"))]
    digest = hashlib.sha256(ascii((_INDEX_FILE.sub("", path), sorted(rest))).encode())
    for items in page.items.values():
        digest.update(items.without_url(url))
    return digest.hexdigest()[:32]
