"""The documents that a search index has for a line of the feed. Pure functions."""

import hashlib
from typing import Any, NamedTuple

import msgspec

_KEYWORD = {"type": "keyword"}
_TEXT = {"type": "text"}
_DATE = {"type": "date", "ignore_malformed": True}

# By this a page's old documents are found. It is one word, so it works even if mapped as text.
PAGE_KEY = {"page_key": _KEYWORD}
MAPPINGS = {
    "date_detection": False,  # or a field would be held to the look of its first value
    "properties": {
        **PAGE_KEY,
        **dict.fromkeys(("job", "id", "url", "page_id", "page_url"), _KEYWORD),
        **dict.fromkeys(("title", "description", "headings", "text", "markdown", "html"), _TEXT),
        **dict.fromkeys(("published_at", "modified_at"), _DATE),
        "warning": _KEYWORD,
        "language": _KEYWORD | {"ignore_above": 100},
        "canonical": _KEYWORD | {"ignore_above": 8000},
        "run": {"type": "long"},
    },
}


class Document(NamedTuple):
    """One document, ready for the bulk API."""

    id: str  # has the job's name, since jobs that share an index may share pages too
    page_url: str
    bulk_lines: bytes


class Page(NamedTuple):
    """All that the index is to have of one page. That is nothing, if the page was removed."""

    key: str
    url: str
    documents: list[Document]


def page_of(job: str, feed_line: bytes) -> Page:
    line: dict[str, Any] = msgspec.json.decode(feed_line)
    key = hashlib.sha256(f"{job} {line['id']}".encode()).hexdigest()[:40]
    if line.pop("change") == "removed":
        return Page(key, line["url"], [])
    line.pop("reason", None)
    chunks = line.pop("chunks", None)
    page = line | {"job": job, "page_key": key, "page_id": line["id"], "page_url": line["url"]}
    if chunks is None:
        return Page(key, line["url"], [_document(job, page)])
    page.pop("markdown", None)
    return Page(key, line["url"], [_document(job, page | chunk) for chunk in chunks])


def _document(job: str, source: dict[str, Any]) -> Document:
    name = f"{job}:{source['id']}"
    action = msgspec.json.encode({"index": {"_id": name}})
    return Document(name, source["page_url"], b"%b\n%b\n" % (action, msgspec.json.encode(source)))
