"""A destination, as the settings describe it."""

import hashlib
import re
from typing import Annotated, Literal

import msgspec

from crawld.model import values as v
from crawld.model.job import Auth
from crawld.model.keys import Section
from crawld.model.url import host_of, target_of

BATCH = 100  # lines of the feed

# By OpenSearch's rules. A name with other letters than these is written with % escapes.
_ENDS_IN_INDEX = re.compile(r"[^?#]*/[a-z0-9.%](?:[a-z0-9._+-]|%[0-9A-Fa-f]{2})*/?")


class Destination(Section, frozen=True):
    """Where the runs of the jobs that name it are delivered."""

    kind: Literal["http", "opensearch", "s3"] | None = None
    url: v.DestinationUrl = ""
    auth: Auth | None = None
    headers: dict[v.HeaderName, v.Template] = msgspec.field(default_factory=dict)
    batch: Annotated[int, v.counts(1, 10_000)] = BATCH
    endpoint: v.Webhook | None = None

    def __post_init__(self) -> None:
        if not self.kind or not self.url:
            raise ValueError("give its kind (http, opensearch or s3) and its url")
        if self.kind == "s3":
            self._check_bucket()
        elif self.url.startswith("s3:") or self.endpoint:
            raise ValueError("an s3:// url and an endpoint are only for kind: s3")
        elif self.kind == "opensearch" and not self._names_an_index():
            example = "https://search.example:9200/docs"
            raise ValueError(f"its url must end in an index's name, in lower case, like {example}")

    @property
    def reads_feed(self) -> bool:
        """Otherwise it takes each run's files."""
        return self.kind != "s3"

    @property
    def host(self) -> str:
        """That which sees its credentials."""
        url = self.url if self.reads_feed else self.endpoint or "https://s3.amazonaws.com"
        return host_of(url.partition("?")[0])

    @property
    def target(self) -> str:
        """Stands for the place. A destination that is moved elsewhere has nothing there yet."""
        place = f"{self.kind} {self.url.rstrip('/')} {self.endpoint}"
        return hashlib.sha256(place.encode()).hexdigest()[:16]

    def templates(self) -> dict[str, str]:
        """The values that may name secrets, by their keys."""
        found = {"url": self.url} | {f"headers.{name}": text for name, text in self.headers.items()}
        if self.auth:
            given = msgspec.structs.asdict(self.auth)
            found |= {f"auth.{name}": text for name, text in given.items() if text is not None}
        return found

    def _check_bucket(self) -> None:
        if not self.url.startswith("s3://"):
            raise ValueError("its url must be like s3://bucket/prefix; a server goes in endpoint")
        if self.headers or self.batch != BATCH:
            raise ValueError("headers and batch have no effect with kind: s3; remove them")
        if self.auth and self.auth.bearer:
            raise ValueError("give the access key as auth.user, and its secret as auth.password")
        if v.SECRET.search(self.endpoint or ""):
            raise ValueError("secrets do not work in endpoint; use them in auth")

    def _names_an_index(self) -> bool:
        return self.url.count("/") > 2 and bool(_ENDS_IN_INDEX.fullmatch(target_of(self.url)))
