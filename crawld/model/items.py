"""The keys by which a job takes rows and further links from pages, and when rows fall short."""

from functools import lru_cache
from typing import Annotated, Literal

import msgspec

from crawld.model import values as v
from crawld.model.files import Counts
from crawld.model.keys import RecordKey, Section
from crawld.model.parsing import WALLS, split_field

PAGE_URL = "page_url"  # the field that every item has
MOST_INCOMPLETE = 0.2  # with this share of items that lack a required field, a run fails

NO_PARTIAL_TABLE = 'an update run would publish only some of the items; remove the output "items"'


class ItemField(Section, frozen=True):
    """One column."""

    select: Annotated[v.FieldOfItem, RecordKey("A selector, within the item.")] = ""
    type: Annotated[
        Literal["text", "number", "date", "url", "html"], RecordKey("How the match is read.")
    ] = "text"
    pattern: Annotated[v.Pattern | None, RecordKey("Keep only this pattern's first group.")] = None
    all: Annotated[bool, RecordKey("Every match, as a list.")] = False
    required: Annotated[bool, RecordKey("The run fails if a fifth of the items lack it.")] = False
    locale: Annotated[
        v.Locale | None, RecordKey("Of a number or a date. Default: the page's language.")
    ] = None

    def __post_init__(self) -> None:
        if not self.select:
            raise ValueError("needs a selector, as in {select: .price, type: number}")
        if self.type == "html" and self.select.startswith("json:"):
            raise ValueError("type: html needs an element, and json: gives none; remove the type")
        if self.locale and self.type not in ("number", "date"):
            raise ValueError("locale has no effect unless the type is number or date")


class ItemKind(Section, frozen=True):
    """One kind of row."""

    pages: Annotated[v.Pattern | None, RecordKey("The URLs that have it. Default: all.")] = None
    each: Annotated[v.Field | None, RecordKey("A match for each item. Default: the page.")] = None
    fields: Annotated[
        dict[v.Text, v.FieldOfItem | ItemField], RecordKey("Each column's selector, or its keys.")
    ] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.fields:
            raise ValueError("needs fields, as in fields: {name: h1}")
        each = self.each or ""
        if not each.startswith(("json:", "xpath:")) and split_field(each)[1]:
            raise ValueError("each must match elements; move the @attribute to a field")
        if PAGE_URL in self.fields:
            raise ValueError(f"every item has the field {PAGE_URL} already; rename yours")

    def is_on(self, url: str) -> bool:
        return not self.pages or v.compile_pattern(self.pages).search(url) is not None

    @property
    def columns(self) -> dict[str, ItemField]:
        return {
            name: ItemField(select=field) if isinstance(field, str) else field
            for name, field in self.fields.items()
        }


class Cursor(Section, frozen=True):
    """A value that names the next page."""

    select: Annotated[v.Field, RecordKey("What has the value.")] = ""
    param: Annotated[v.Text, RecordKey("The parameter of the page's URL that takes it.")] = ""

    def __post_init__(self) -> None:
        if not self.select or not self.param:
            raise ValueError("needs both keys, as in {select: 'json:$.cursor', param: cursor}")


class Selections(msgspec.Struct):
    """Those keys, as a parser child gets them."""

    items: dict[str, ItemKind] = {}
    follow: tuple[str | Cursor, ...] = ()


@lru_cache(maxsize=64)
def unpack_selections(packed: bytes) -> Selections:
    return msgspec.msgpack.decode(packed, type=Selections) if packed else Selections()


def lacks_required(kinds: dict[str, ItemKind], counts: Counts, is_whole: bool) -> bool:
    """Whether a required field has gone missing, or in a whole run all the items that have one."""
    for name, kind in kinds.items():
        found = counts.items.get(name, 0)
        is_watched = (found or is_whole) and any(each.required for each in kind.columns.values())
        if is_watched and counts.incomplete.get(name, 0) >= MOST_INCOMPLETE * found:
            return True
    return False


def has_lost_items(counts: Counts, last_good: Counts) -> bool:
    """Whether a table has shrunk while more pages than before could not be read."""
    kept = 1 - MOST_INCOMPLETE
    shrunk = (counts.items.get(kind, 0) <= kept * n for kind, n in last_good.items.items() if n)
    return _unread(counts) > _unread(last_good) and any(shrunk)


def _unread(counts: Counts) -> int:
    """A 404 or a 410 is an answer."""
    answers = ("404", "410")
    refusals = (n for code, n in counts.statuses.items() if code >= "400" and code not in answers)
    walls = sum(counts.warnings.get(wall, 0) for wall in WALLS)
    return sum(counts.errors.values()) + sum(refusals) + walls + counts.truncated
