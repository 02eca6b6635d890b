"""A job: what to crawl, how gently, and what to write. Durations are seconds, sizes bytes."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from crawld import __version__
from crawld.model import values as v
from crawld.model.keys import Section
from crawld.model.schedule import Schedule
from crawld.model.url import authority_of

Content = Literal["text", "markdown", "html", "none"]
Output = Literal["jsonl", "warc", "changes", "links"]

HIDDEN = "[hidden]"
# Any other header that a job sets is treated as a credential.
HARMLESS_HEADERS = frozenset(
    ("accept", "accept-encoding", "accept-language", "cache-control", "from", "host", "user-agent")
)


class ScopeRules(Section, frozen=True):
    mode: Literal["prefix", "host", "domain", "any"] = "prefix"
    include: tuple[v.Pattern, ...] = ()
    exclude: tuple[v.Pattern, ...] = ()
    assets: bool = False
    drop_params: tuple[v.Glob, ...] = ("utm_*", "gclid", "fbclid")


class Limits(Section, frozen=True):
    max_depth: Annotated[int, v.counts(0, 1_000_000_000)] | None = None
    max_pages: Annotated[int, v.counts(1)] | None = None
    max_bytes: v.Size | None = None
    max_time: v.Timeout | None = 7 * 86400.0


class Politeness(Section, frozen=True):
    delay: v.Duration = 1.0
    per_host: Annotated[int, v.counts(1, 10_000)] = 1
    robots: bool = True
    max_wait: v.Duration | None = 3600.0


class Auth(Section, frozen=True):
    user: v.Template | None = None
    password: v.Password | None = None
    bearer: v.Template | None = None

    def __post_init__(self) -> None:
        given = (self.user is not None, self.password is not None, self.bearer is not None)
        if given not in ((True, True, False), (False, False, True)):
            raise ValueError("give user and password, or bearer alone")


class Fetch(Section, frozen=True):
    timeout: v.Timeout = 30.0
    retries: Annotated[int, v.counts(0, 100)] = 3
    max_outage: v.Duration = 900.0
    max_size: v.Size = 50_000_000
    max_redirects: Annotated[int, v.counts(0, 100)] = 10
    user_agent: v.Text = f"crawld/{__version__}"
    headers: dict[v.HeaderName, v.Template] = msgspec.field(default_factory=dict)
    auth: Auth | None = None
    proxy: v.Proxy | None = None

    def credentials(self) -> dict[str, str]:
        """What goes to the seeds' origins alone, by its key in the job file."""
        auth = msgspec.structs.asdict(self.auth) if self.auth else {}
        return {f"fetch.headers.{name}": value for name, value in self.headers.items()} | {
            f"fetch.auth.{name}": value for name, value in auth.items() if value is not None
        }


class Extract(Section, frozen=True):
    main: v.Selector | None = None
    drop: tuple[v.Selector, ...] = ()
    fields: dict[v.Text, v.Field] = msgspec.field(default_factory=dict)


class Changes(Section, frozen=True):
    max_removed: v.Share = 0.2


class LinkRules(Section, frozen=True):
    external: bool = False
    fragments: bool = True
    ignore: tuple[v.Pattern, ...] = ()


class Job(Section, frozen=True):
    name: v.Name = ""
    seeds: tuple[v.Url, ...] = ()
    sitemaps: bool | tuple[v.Url, ...] = False
    scope: ScopeRules = ScopeRules()
    limits: Limits = Limits()
    politeness: Politeness = Politeness()
    fetch: Fetch = Fetch()
    outputs: tuple[Output, ...] = ("jsonl",)
    content: Content = "text"
    extract: Extract = Extract()
    changes: Changes = Changes()
    links: LinkRules = LinkRules()
    schedule: Schedule | None = None
    notify: v.Webhook | None = None
    keep_runs: Annotated[int, v.counts(1)] | None = None
    priority: v.Weight = 1.0
    labels: tuple[v.Label, ...] = ()

    @property
    def reads_robots(self) -> bool:
        """robots.txt is read for its rules, and also for the sitemaps that it lists."""
        return self.politeness.robots or self.sitemaps is True

    @property
    def notify_site(self) -> str:
        return authority_of((self.notify or "//").partition("?")[0])

    def edited(self, new: "Job") -> "Job":
        """This job with the parts of `new` that apply at once to a run under way."""
        return replace(self, scope=new.scope, limits=new.limits, politeness=new.politeness)

    def shown(self) -> dict[str, Any]:
        """The job as plain data, with credentials hidden."""
        data: dict[str, Any] = msgspec.to_builtins(self)
        fetch = data["fetch"]
        for group in (fetch["headers"], fetch["auth"] or {}):
            for name, value in group.items():
                if value and name.lower() not in HARMLESS_HEADERS and not v.SECRET.fullmatch(value):
                    group[name] = HIDDEN
        if self.fetch.proxy and "@" in self.fetch.proxy:
            fetch["proxy"] = v.split_proxy(self.fetch.proxy)[0].replace("://", f"://{HIDDEN}@")
        if self.notify:
            data["notify"] = f"{self.notify.partition(':')[0]}://{self.notify_site}/{HIDDEN}"
        return data
