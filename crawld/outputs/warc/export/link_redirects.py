"""Redirects from links as pages write them, to the URLs that the crawl asked for in their place.

A crawl takes `scope.drop_params` out of a link, but a replayed page asks for it as it is written.
"""

from collections.abc import Iterable, Iterator

from crawld.model.url import cleaner
from crawld.outputs.warc import records
from crawld.outputs.warc.cdxj import surt
from crawld.outputs.warc.export.catalog import Catalog
from crawld.outputs.warc.export.indexes import Indexes
from crawld.outputs.warc.index import Entry, Line, date_of

_ABOUT = "Made by crawld export, and not sent by the site: redirects for scope.drop_params"
_HEAD = (
    "HTTP/1.1 302 Found\r\nLocation: {}\r\nContent-Type: text/plain\r\nContent-Length: 0\r\n"
    f"X-Crawld-Note: {_ABOUT}\r\n\r\n"
)
_NO_PAYLOAD = "sha1:3I42H3S6NNFQ2MSVX7XZKYAYSCX5QBYJ"


def note_links(urls: Iterable[str], drop_params: tuple[str, ...], catalog: Catalog) -> None:
    """Each gets a redirect if the archive has it only without its dropped parameters."""
    clean = cleaner(drop_params)
    for url in urls:
        asked = clean(url)
        if asked != url and not catalog.find(url) and (target := catalog.find(asked)):
            catalog.add_redirect(url, asked, target.own.line.stamp)


def redirects_file(name: str, catalog: Catalog, index: Indexes) -> Iterator[bytes]:
    """It gives the index its lines as it yields the bytes."""
    start = b"".join(records.warcinfo(name, {"description": _ABOUT}))
    yield start
    offset = len(start)
    for url, target, stamp in catalog.redirects():
        fields: records.Fields = {
            "WARC-Date": date_of(stamp),
            "WARC-Target-URI": url,
            "WARC-Payload-Digest": _NO_PAYLOAD,
            "Content-Type": records.RESPONSE_TYPE,
        }
        record = b"".join(records.small_member("response", fields, _HEAD.format(target).encode()))
        entry = Entry(url, "text/plain", "302", _NO_PAYLOAD, str(len(record)), str(offset), name)
        index.add(Line(surt(url), stamp, entry))
        yield record
        offset += len(record)
