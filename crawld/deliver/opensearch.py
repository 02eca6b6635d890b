"""`kind: opensearch`: keeps an index of OpenSearch or Elasticsearch equal to the feed.

A batch writes its pages' documents, and then deletes all other documents of those pages. So a page
is never missing from the index meanwhile, and repeating a batch does no harm.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

import msgspec
import requests

from crawld.deliver.answers import Refusal, Trouble, Unacceptable, send_in_halves
from crawld.deliver.documents import MAPPINGS, PAGE_KEY, Document, Page, page_of
from crawld.deliver.endpoint import NDJSON, Endpoint, succeeded, trouble_in

T = TypeVar("T")

DOCUMENTS_AT_ONCE = 2000
MAX_CAUSE = 300  # characters

# A query finds only what has been refreshed, and the next batch's must find these documents.
_BULK = "/_bulk?refresh=true&filter_path=items.*.status,items.*.error,error"
_DELETE = "/_delete_by_query?refresh=true&conflicts=proceed"
# The errors that blame a document. Many others come with a 400 too, such as a missing pipeline.
_OF_THE_DOCUMENT = ("mapper_parsing_exception", "document_parsing_exception")
_TOO_LARGE_A_WORD = "immense term"
_FIELD = re.compile(r'(?:field|for)[ =][\["]([\w.]{1,100})[\]"]')


class _Error(msgspec.Struct):
    type: str = ""
    reason: str | None = None

    @property
    def blames_the_document(self) -> bool:
        return self.type in _OF_THE_DOCUMENT or _TOO_LARGE_A_WORD in (self.reason or "")

    def __str__(self) -> str:
        """A reason that blames a document may quote it, and the status page shows this."""
        if not self.blames_the_document:
            return f"{self.type}: {self.reason}"[:MAX_CAUSE]
        field = _FIELD.search(self.reason or "")
        return self.type[:MAX_CAUSE] + (f" in the field {field[1]}" if field else "")


class _Item(msgspec.Struct):
    status: int
    error: _Error | None = None


class _Bulk(msgspec.Struct):
    items: list[dict[str, _Item]]


class _Deletion(msgspec.Struct):
    timed_out: bool
    version_conflicts: int
    failures: list[Any]


class _Failed(msgspec.Struct):
    error: _Error | str


class Index:
    """Its endpoint's URL ends in the index's name."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def send(self, job: str, lines: Sequence[bytes]) -> list[Refusal]:
        pages = [page_of(job, line) for line in lines]
        documents = [document for page in pages for document in page.documents]
        refused: dict[str, Refusal] = {}  # by document

        def refuse(document: Document, cause: str) -> None:
            refused[document.id] = Refusal(document.page_url, cause)

        self._prepare()
        for start in range(0, len(documents), DOCUMENTS_AT_ONCE):
            some = documents[start : start + DOCUMENTS_AT_ONCE]
            send_in_halves(some, partial(self._write, refused), refuse)
        written = [document.id for document in documents if document.id not in refused]
        # A page of which nothing was accepted is left as the index has it.
        replaced = [page.key for page in pages if not _is_refused_whole(page, refused)]
        self._delete_others(replaced, written)
        return list(refused.values())

    def _prepare(self) -> None:
        """Make the index if there is none. One that its owner has made gets only the page's key."""
        mapping = msgspec.json.encode({"properties": PAGE_KEY})
        response = self._endpoint.ask("PUT", "/_mapping", mapping)
        if response.status_code == 404:
            response = self._endpoint.ask("PUT", body=msgspec.json.encode({"mappings": MAPPINGS}))
        # A 400 says that it is there in another form; a 403, that only its owner may change it.
        if not succeeded(response) and response.status_code not in (400, 403):
            raise _trouble_in(response)

    def _write(self, refused: dict[str, Refusal], documents: Sequence[Document]) -> None:
        body = b"".join(document.bulk_lines for document in documents)
        response = self._endpoint.ask("POST", _BULK, body, NDJSON)
        if response.status_code == 413:
            raise Unacceptable("status 413: it is larger than the server takes")
        items = [item for entry in _read(response, _Bulk).items for item in entry.values()]
        if len(items) != len(documents):
            raise Trouble(f"it answered for {len(items):,} of {len(documents):,} documents")
        for document, item in zip(documents, items, strict=True):
            if not item.error:
                continue
            if not item.error.blames_the_document:
                raise Trouble(f"status {item.status}: {item.error}")
            refused[document.id] = Refusal(document.page_url, str(item.error))

    def _delete_others(self, page_keys: list[str], kept: list[str]) -> None:
        query = {
            "filter": {"terms": {"page_key": page_keys}},
            "must_not": {"ids": {"values": kept}},
        }
        body = msgspec.json.encode({"query": {"bool": query}})
        deletion = _read(self._endpoint.ask("POST", _DELETE, body), _Deletion)
        if deletion.timed_out or deletion.version_conflicts or deletion.failures:
            raise Trouble("it could not delete all of the pages' old documents")


def _is_refused_whole(page: Page, refused: dict[str, Refusal]) -> bool:
    return bool(page.documents) and all(document.id in refused for document in page.documents)


def _read(response: requests.Response, kind: type[T]) -> T:
    if not succeeded(response):
        raise _trouble_in(response)
    try:
        return msgspec.json.decode(response.content, type=kind)
    except msgspec.DecodeError:
        raise Trouble("its answer is not that of OpenSearch or Elasticsearch") from None


def _trouble_in(response: requests.Response) -> Trouble:
    try:
        detail = str(msgspec.json.decode(response.content, type=_Failed).error)[:MAX_CAUSE]
    except msgspec.DecodeError:
        detail = ""
    return trouble_in(response, detail)
