"""What a plug-in is given. This module is public: see docs/plugins.md."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from turbohtml import Document, parse

__all__ = ["Page"]


@dataclass
class Page:
    """One page or document of a crawl. A plug-in is `def name(page: Page) -> None`."""

    url: str
    status: int
    headers: Mapping[str, str]  # by their names in lower case
    body: bytes  # of a rendered page, its HTML after the scripts have run
    fields: dict[str, Any] = field(default_factory=dict)  # the record's; any value that JSON has
    _parse: Callable[[bytes], Document | None] = field(default=parse, repr=False)
    _items: list[tuple[str, dict[str, Any]]] = field(default_factory=list, repr=False)
    _links: list[str] = field(default_factory=list, repr=False)

    @cached_property
    def tree(self) -> Document | None:
        """None unless the page is HTML. It is a copy, so changing it changes no record."""
        return self._parse(self.body)

    def add_item(self, name: str, item: Mapping[str, Any]) -> None:
        """Add a row to `items-NAME.jsonl` and `items-NAME.csv`."""
        self._items.append((name, dict(item)))

    def follow(self, url: str) -> None:
        """Treat this as one of the page's links. It may be relative to `url`."""
        self._links.append(url)
