"""The indexes of an export. They have the same lines, under the keys that each tool looks for.

ReplayWeb.page takes minutes to load a whole index, so it gets one in blocks, of which it reads only
that in which its own key would lie. Its keys sort otherwise than pywb's, so the two cannot share.
"""

import gzip
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from crawld.files.sorter import Sorter
from crawld.model.url import authority_of, target_of
from crawld.outputs.warc.export.wacz import Wacz
from crawld.outputs.warc.index import Entry, Line
from crawld.outputs.warc.posts import with_method
from crawld.runtime.batches import batched

BLOCK_LINES = 100

_BLOCKS = "blocks.cdxj.gz"  # pywb passes over this name, and takes any that ends in .cdx.gz


class Indexes:
    """Give it each line, and then have it write."""

    def __init__(self, scratch: Path) -> None:
        self._for_pywb = Sorter(scratch)
        self._for_browser = Sorter(scratch)

    @property
    def count(self) -> int:
        return self._for_pywb.count

    def add(self, line: Line) -> None:
        self._for_pywb.add([line.encode()])
        self._for_browser.add([line._replace(key=_browsers_key(line.entry)).encode()])

    def write(self, wacz: Wacz) -> None:
        wacz.add("indexes/index.cdx.gz", (block for _, block in _blocks(self._for_pywb)))
        meta = {"format": "cdxj-gzip-1.0", "filename": _BLOCKS}
        directory = [b"!meta 0 %b\n" % msgspec.json.encode(meta)]
        wacz.add(f"indexes/{_BLOCKS}", self._listed_blocks(directory))
        wacz.add("indexes/blocks.idx", directory)

    def close(self) -> None:
        self._for_pywb.close()
        self._for_browser.close()

    def _listed_blocks(self, directory: list[bytes]) -> Iterator[bytes]:
        offset = 0
        for first, block in _blocks(self._for_browser):
            key, stamp, _ = first.split(b" ", 2)
            digest = f"sha256:{hashlib.sha256(block).hexdigest()}"
            place = {"offset": offset, "length": len(block), "digest": digest}
            directory.append(b"%b %b %b\n" % (key, stamp, msgspec.json.encode(place)))
            offset += len(block)
            yield block


def _blocks(sorter: Sorter) -> Iterator[tuple[bytes, bytes]]:
    """Each gzip member, after its first line."""
    for some in batched(sorter, BLOCK_LINES):
        yield some[0], gzip.compress(b"".join(some), 6)


def _browsers_key(entry: Entry) -> str:
    """Unlike pywb's, it keeps escapes, final slashes and session ids."""
    url = with_method(entry.url, entry.method, entry.request_body).lower()
    host, port = re.findall(r"(?:www\d*\.)?(.*?)(:\d+)?\Z", authority_of(url))[0]
    path, _, query = target_of(url).partition("?")
    site = ",".join(reversed(host.split("."))) + port
    return f"{site}){path}?{'&'.join(sorted(query.split('&')))}" if query else f"{site}){path}"
