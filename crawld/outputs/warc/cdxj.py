"""The CDXJ index: the key that replay tools look a URL up by, and a sort in bounded memory."""

import heapq
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO
from urllib.parse import quote, unquote_to_bytes

from crawld.model.url import authority_of, endpoint_of, target_of

SORT_IN_MEMORY = 16_000_000  # bytes
MERGE_AT_ONCE = 64

_UNESCAPED = "".join(c for c in map(chr, range(33, 127)) if c not in "#%")


def surt(url: str) -> str:
    """`org,example)/a?x=1&y=2` for `https://www.example.org/A/?y=2&x=1`, as pywb keys it."""
    host, port = endpoint_of(url)
    site = ",".join(reversed(re.sub(r"^www\d*\.", "", host.strip(".")).split(".")))
    if authority_of(url).endswith(f":{port}"):
        site += f":{port}"
    path, _, query = map(_normal, target_of(url).partition("?"))
    path = "/" + "/".join(filter(None, path.split("/")))
    pairs = sorted(query.split("&"), key=lambda pair: pair.split("=", 1))
    return f"{site}){path}?{'&'.join(pairs)}" if query else f"{site}){path}"


def _normal(text: str) -> str:
    if "%" not in text:
        return text.lower()
    data = text.encode()
    while (plainer := unquote_to_bytes(data)) != data:
        data = plainer
    return quote(data, safe=_UNESCAPED).lower()


class Sorter:
    """Puts lines, which end in newlines, in byte order."""

    def __init__(self, scratch: Path) -> None:
        self.count = 0
        self._scratch = scratch
        self._spilled: list[IO[bytes]] = []
        self._held: list[bytes] = []
        self._size = 0

    def add(self, lines: list[bytes]) -> None:
        self.count += len(lines)
        self._held += lines
        self._size += sum(map(len, lines))
        if self._size > SORT_IN_MEMORY:
            self._spilled.append(self._spill(sorted(self._held)))
            self._held, self._size = [], 0
        if len(self._spilled) == MERGE_AT_ONCE:
            merged = self._spill(heapq.merge(*self._spilled))
            self.close()
            self._spilled = [merged]

    def __iter__(self) -> Iterator[bytes]:
        return iter(heapq.merge(sorted(self._held), *self._spilled))

    def close(self) -> None:
        for file in self._spilled:
            file.close()

    def _spill(self, ordered: Iterable[bytes]) -> IO[bytes]:
        file = tempfile.TemporaryFile(dir=self._scratch)  # noqa: SIM115 - see close
        file.writelines(ordered)
        file.seek(0)
        return file
