"""`kind: opensearch`: keeps an index of OpenSearch or Elasticsearch equal to the feed.

A batch writes its pages' documents, and then deletes all other documents of those pages. So a page
is never missing from the index meanwhile, and repeating a batch does no harm.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from crawld.deliver.answers import Answer, Refusal, Trouble, Unacceptable, send_in_parts
from crawld.deliver.base import FeedDestination
from crawld.deliver.documents import MAPPINGS, PAGE_KEY, Document, Page, page_of
from crawld.model.status import IN_THE_FIELD
from crawld.model.url import target_of
from crawld.runtime.regex import regex

if TYPE_CHECKING:
    from crawld.deliver.access import Access

T = TypeVar("T")

DOCUMENTS_AT_ONCE = 2000
IDS_AT_ONCE = 1000  # in a clause of a query; Elasticsearch takes at most 10,000
MAX_CAUSE = 300  # characters

# By OpenSearch's rules. A name with other letters than these is written with % escapes.
_ENDS_IN_INDEX = regex(r"[^?#]*/[a-z0-9.%](?:[a-z0-9._+-]|%[0-9A-Fa-f]{2})*/?")
# A query finds only what has been refreshed, and the next batch's must find these documents.
_BULK = "/_bulk?refresh=true&filter_path=items.*._index,items.*.status,items.*.error,error"
_DELETE = "/_delete_by_query?refresh=true&conflicts=proceed"
_UUIDS = "/_settings/index.uuid?flat_settings=true"
# These come with a 400, as a bad document does.
_OF_THE_INDEX = regex(r"index_closed|invalid_index|illegal_\w+: (pipeline with|no write index)")
_FIELD = regex(r'(?:field|for|mapping|mapper)[ =][\["]([\w.]{1,100})[\]"]')
_UUID = regex(rb'"index\.uuid"\s*:\s*"([\w-]+)"')


class _Error(msgspec.Struct):
    type: str = ""
    reason: str | None = None

    def __str__(self) -> str:
        return f"{self.type}: {self.reason}"[:MAX_CAUSE]


class _Item(msgspec.Struct):
    status: int
    index: str = msgspec.field(default="", name="_index")  # behind an alias, the one written to
    error: _Error | None = None


class _Bulk(msgspec.Struct):
    items: list[dict[str, _Item]]


class _Deletion(msgspec.Struct):
    timed_out: bool
    version_conflicts: int
    failures: list[Any]


class _Failed(msgspec.Struct):
    error: _Error | str


class Index(FeedDestination, frozen=True):
    """Its URL ends in the name of an index, or of an alias."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.url.count("/") < 3 or not _ENDS_IN_INDEX.fullmatch(target_of(self.url)):
            example = "https://search.example:9200/docs"
            raise ValueError(f"its url must end in an index's name, in lower case, like {example}")

    @property
    def shown_url(self) -> str:
        return self.url

    def prepare(self, access: "Access", memo: str | None) -> tuple[bool, str | None]:
        """The memo lists the UUIDs of the indexes behind the name. None of them may go missing."""
        is_new = self._create(access)
        answer = access.ask(self, "GET", _UUIDS)
        uuids = b" ".join(_UUID.findall(answer.body)).decode()
        if not uuids:  # the account may not ask
            return is_new, None if is_new else memo
        return is_new or not set((memo or "").split()) <= set(uuids.split()), uuids

    def send_lines(self, access: "Access", job: str, lines: Sequence[bytes]) -> list[Refusal]:
        pages = [page_of(job, line) for line in lines]
        documents = [document for page in pages for document in page.documents]
        written: dict[str, str] = {}  # the index of each, by its id
        refusals: list[Refusal] = []
        write = partial(self._write, access, written, refusals)
        too_large = send_in_parts(documents, write, attrgetter("page_url"), DOCUMENTS_AT_ONCE)
        # A page of which nothing was accepted is left as the index has it.
        replaced = [
            page
            for page in pages
            if not page.documents or any(document.id in written for document in page.documents)
        ]
        delete = partial(self._delete_others, access, written)
        return refusals + too_large + send_in_parts(replaced, delete, attrgetter("url"), self.batch)

    def _create(self, access: "Access") -> bool:
        """Make the index if there is none. One that its owner has made gets only the page's key."""
        answer = access.ask(self, "PUT", "/_mapping", msgspec.json.encode({"properties": PAGE_KEY}))
        if is_missing := answer.status == 404:
            answer = access.ask(self, "PUT", body=msgspec.json.encode({"mappings": MAPPINGS}))
        # A 400 says that it is there in another form; a 403, that only its owner may change it.
        if not answer.succeeded and answer.status not in (400, 403):
            raise _trouble_in(answer)
        return is_missing and answer.succeeded

    def _write(
        self,
        access: "Access",
        written: dict[str, str],
        refusals: list[Refusal],
        documents: Sequence[Document],
    ) -> None:
        body = b"".join(document.bulk_lines for document in documents)
        bulk = _read(access.ask(self, "POST", _BULK, body, "application/x-ndjson"), _Bulk)
        items = [item for entry in bulk.items for item in entry.values()]
        if len(items) != len(documents):
            raise Trouble(f"it answered for {len(items):,} of {len(documents):,} documents")
        for document, item in zip(documents, items, strict=True):
            if item.error:
                refusals.append(_refusal(document, item.status, item.error))
            else:
                written[document.id] = item.index

    def _delete_others(
        self, access: "Access", written: Mapping[str, str], pages: Sequence[Page]
    ) -> None:
        """Also the copies that an alias has in the indexes from before it rolled over."""
        by_index = defaultdict(list)
        for document in (each for page in pages for each in page.documents if each.id in written):
            by_index[written[document.id]].append(document.id)
        kept = [
            {"bool": {"filter": [{"term": {"_index": index}}, {"ids": {"values": some}}]}}
            for index, ids in by_index.items()
            for some in (ids[n : n + IDS_AT_ONCE] for n in range(0, len(ids), IDS_AT_ONCE))
        ]
        query = {"filter": {"terms": {"page_key": [page.key for page in pages]}}, "must_not": kept}
        body = msgspec.json.encode({"query": {"bool": query}})
        deletion = _read(access.ask(self, "POST", _DELETE, body), _Deletion)
        if deletion.timed_out or deletion.version_conflicts or deletion.failures:
            raise Trouble("it could not delete all of the pages' old documents")


def _refusal(document: Document, status: int, error: _Error) -> Refusal:
    """Raises Trouble if the error is the index's. A pipeline that rejects a document gives 500."""
    if status not in (400, 413, 500) or _OF_THE_INDEX.match(str(error)):
        raise Trouble(f"status {status}: {error}")
    field = _FIELD.search(error.reason or "")  # the rest of the reason may quote the page
    cause = error.type[:MAX_CAUSE] + (IN_THE_FIELD + field[1] if field else "")
    return Refusal(document.page_url, cause, status < 500 or "fail_processor" in error.type)


def _read(answer: Answer, kind: type[T]) -> T:
    if answer.status == 413:
        raise Unacceptable(answer.status)
    if not answer.succeeded:
        raise _trouble_in(answer)
    try:
        return msgspec.json.decode(answer.body, type=kind)
    except msgspec.DecodeError:
        raise Trouble("its answer is not that of OpenSearch or Elasticsearch") from None


def _trouble_in(answer: Answer) -> Trouble:
    try:
        return answer.trouble(str(msgspec.json.decode(answer.body, type=_Failed).error)[:MAX_CAUSE])
    except msgspec.DecodeError:
        return answer.trouble()
