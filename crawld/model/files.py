"""The files of a run, as the store and the output code both know them."""

from pathlib import PurePath
from typing import NamedTuple

import msgspec

from crawld.model.link_coverage import LinkCoverage

FEED = "changes.jsonl"
CHANGES_PAGE = "changes.html"
HISTORY = "site.sqlite"  # in the job's folder


def run_folder(job: str, number: int) -> PurePath:
    return PurePath(job, f"{number:06}")


class Segment(msgspec.Struct, frozen=True):
    """A file that one node appends to."""

    id: int
    run: int
    kind: str  # the name of the output that writes it
    path: str  # its final name, from the output folder
    node: str
    length: int  # committed
    records: int

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_part(self) -> bool:
        """Whether it only goes into another file when its run ends, and is not published itself."""
        return self.name.startswith(".")


class Appended(NamedTuple):
    """What a batch added to a segment."""

    before: Segment
    after: Segment
    note: bytes = b""  # from the output that wrote it, to its own commit


class File(msgspec.Struct, frozen=True):
    """An entry of the manifest."""

    name: str
    size: int
    sha256: str
    records: int


class Counts(msgspec.Struct):
    """A run's totals, as its manifest gives them."""

    outcomes: dict[str, int] = {}
    statuses: dict[str, int] = {}
    warnings: dict[str, int] = {}
    errors: dict[str, int] = {}
    skipped: dict[str, int] = {}
    changes: dict[str, int] = {}
    links: dict[str, int] = {}
    bytes: int = 0
    noindex: int = 0
    assets: int = 0  # that answered with success
    missing_assets: dict[str, int] = {}  # that an archive lacks, by cause
    truncated: int = 0  # pages that were read only in part
    profiles: dict[str, dict[str, int]] = {}  # each one's `pages`, and how often its keys applied
    asked: dict[str, int] = {}  # by an update run, for each reason
    items: dict[str, int] = {}  # by kind
    incomplete: dict[str, int] = {}  # of those, how many lack a required field
    fields: dict[str, int] = {}  # pages or items that have each; an item's is KIND.NAME
    unreadable: dict[str, int] = {}  # matches that are not of their field's type
    link_coverage: LinkCoverage | None = None

    @property
    def unanswered(self) -> int:
        """URLs that failed, or got a 429 or a 5xx."""
        errors = (n for status, n in self.statuses.items() if status == "429" or status >= "500")
        return self.outcomes.get("failed", 0) + sum(errors)


class Manifest(msgspec.Struct, frozen=True):
    """`manifest.json`."""

    job: str
    run: int
    state: str
    reason: str | None
    started_at: str
    finished_at: str
    counts: Counts
    files: list[File]
    partial: bool = False  # it is an update run
    freshness: float | None = None
    login_failure: str | None = None

    @property
    def complete(self) -> bool:
        """Whether the run reached all that it could, so that what it did not see is not there."""
        return self.state == "finished" and not self.reason and not self.partial
