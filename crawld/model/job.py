"""A job: what to crawl, how gently, and what to write. Durations are seconds, sizes bytes."""

from typing import Annotated, Literal, NewType

import msgspec
from msgspec.structs import replace

from crawld.model import values as v
from crawld.model.fetch_keys import Fetch
from crawld.model.folder import Folder
from crawld.model.items import Cursor, ItemKind
from crawld.model.keys import Internal, PlainKey, RecordKey, Section
from crawld.model.profile import AUTO
from crawld.model.schedule import Schedule
from crawld.model.units import quoted
from crawld.model.url import authority_of, without_fragment

Assets = bool | Literal["site"]
Content = Literal["text", "markdown", "html", "none"]
OutputName = NewType("OutputName", str)  # whoever reads a job says which there are


class ScopeRules(Section, frozen=True):
    """Which links a run follows."""

    mode: Annotated[
        Literal["prefix", "host", "domain", "any"],
        PlainKey("How far from a seed: its folder, its host, its registrable domain, or anywhere."),
    ] = "prefix"
    include: Annotated[
        tuple[v.Pattern, ...], PlainKey("RE2 patterns; if there are any, one must match the URL.")
    ] = ()
    exclude: Annotated[tuple[v.Pattern, ...], PlainKey("RE2 patterns that keep a URL out.")] = ()
    assets: Annotated[
        Assets | None,
        RecordKey(
            "Also fetch images, scripts and styles: true on any host, site on the seeds' own. "
            "Default: site with warc, else false."
        ),
    ] = None
    drop_params: Annotated[
        tuple[v.Glob, ...], RecordKey("Parameters to take out of URLs; * is a wildcard.")
    ] = ("utm_*", "gclid", "fbclid", "jsessionid", "PHPSESSID")
    allow_actions: Annotated[
        tuple[v.Pattern, ...],
        RecordKey("RE2 patterns of URLs that look like actions, but are safe."),
    ] = ()
    dead_ends: Annotated[
        Literal["skip", "follow"], PlainKey("Kinds of URL whose pages say nothing new.")
    ] = "skip"
    follow: Annotated[
        tuple[v.Field | Cursor, ...], RecordKey("Selectors of more links, or cursors.")
    ] = ()


class Limits(Section, frozen=True):
    """When a run stops early."""

    max_depth: Annotated[
        Annotated[int, v.counts(0, 1_000_000_000)] | None, PlainKey("Links to follow from a seed.")
    ] = None
    max_pages: Annotated[
        Annotated[int, v.counts(1)] | None,
        PlainKey("URLs to admit, less the assets of scope.assets: site."),
    ] = None
    max_bytes: Annotated[v.Size | None, PlainKey("Bytes to receive, like 10GB.")] = None
    max_time: Annotated[
        v.Timeout | None, PlainKey("Time to crawl for, like 2h, not counting pauses or downtime.")
    ] = 7 * 86400.0


class Politeness(Section, frozen=True):
    """How gently a run treats each host."""

    delay: Annotated[v.Duration, PlainKey("Time between requests to one host, like 500ms.")] = 1.0
    per_host: Annotated[int, v.counts(1, 10_000), PlainKey("Requests at once to one host.")] = 1
    robots: Annotated[bool, PlainKey("Obey robots.txt and nofollow.")] = True
    robots_for_assets: Annotated[
        bool, PlainKey("false fetches a page's assets whatever robots.txt says.")
    ] = True
    max_wait: Annotated[
        v.Duration | None, PlainKey("A host that asks for a longer wait has its URLs blocked.")
    ] = 3600.0

    def obeys_rules(self, is_asset: bool) -> bool:
        """Whether the rules of robots.txt can keep a URL out."""
        return self.robots and (self.robots_for_assets or not is_asset)


class Render(Section, frozen=True):
    """Which pages a browser renders, and what each may take."""

    when: Annotated[
        Literal["never", "needed", "always"],
        RecordKey("Which pages a browser renders; needed is those without text."),
    ] = "never"
    wait_for: Annotated[v.Selector | None, PlainKey("A CSS selector that a finished page has.")] = (
        None
    )
    scroll: Annotated[bool, RecordKey("Scroll to a page's end, for what it loads there.")] = True
    click: Annotated[
        tuple[v.Selector, ...], RecordKey("CSS selectors to click, while that adds to the page.")
    ] = ()
    timeout: Annotated[v.Timeout, PlainKey("For one page, not counting waits for permits.")] = 30.0
    max_requests: Annotated[
        int, v.counts(1, 10_000), PlainKey("Requests that one page may make.")
    ] = 300
    block: Annotated[
        tuple[v.Pattern, ...], PlainKey("RE2 patterns of URLs that a page may not load.")
    ] = ()


class Extract(Section, frozen=True):
    """What is taken from a page."""

    part: Annotated[
        Literal["main", "page"] | None,
        RecordKey("Only the main content, or all. Default: by `content`."),
    ] = None
    main: Annotated[v.Selector | None, RecordKey("The main content. Default: crawld finds it.")] = (
        None
    )
    drop: Annotated[tuple[v.Selector, ...], RecordKey("Parts to leave out.")] = ()
    title: Annotated[v.Field | None, RecordKey("The title. Default: the page's own.")] = None
    published_at: Annotated[v.Field | None, RecordKey("What has the date of publication.")] = None
    modified_at: Annotated[v.Field | None, RecordKey("What has the date of the last edit.")] = None
    fields: Annotated[
        dict[v.Text, v.Field], RecordKey("Values to record; a selector may end in @attribute.")
    ] = msgspec.field(default_factory=dict)
    lists: Annotated[
        dict[v.Text, v.Field], RecordKey("Like fields, but each has every match, as a list.")
    ] = msgspec.field(default_factory=dict)
    structured_data: Annotated[
        bool, RecordKey("Also record the page's JSON-LD, microdata and Open Graph.")
    ] = False
    items: Annotated[
        dict[v.Name, ItemKind], RecordKey("The rows of the output items, by kind.")
    ] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.part == "page" and self.main:
            raise ValueError("part: page is the whole page, so main has no effect; remove one")
        both = sorted(self.fields.keys() & self.lists.keys())
        if both:
            raise ValueError(f"{quoted(both[0])} is in both fields and lists; rename one")


class MarkdownStyle(Section, frozen=True):
    """The keys of `content: markdown`."""

    links: Annotated[bool, RecordKey("false keeps only a link's text.")] = True
    images: Annotated[bool, RecordKey("false keeps only an image's alt text.")] = True


class Chunks(Section, frozen=True):
    """How a page's content is cut up."""

    max_chars: Annotated[
        int, v.counts(50, 1_000_000), RecordKey("The most characters in a chunk.")
    ] = 2000


class Recrawl(Section, frozen=True):
    """What a later run asks for."""

    budget: Annotated[
        Annotated[int, v.counts(0, 1_000_000_000)] | None,
        PlainKey("Known pages to ask for in a run, besides those known to be new or changed."),
    ] = None
    max_age: Annotated[
        Annotated[float, v.durations(1)],
        PlainKey("With a budget, no page goes unasked for longer."),
    ] = 30 * 86400.0
    feeds: Annotated[
        tuple[v.Url, ...], PlainKey("Feeds of recent changes, besides those that the site names.")
    ] = ()
    trust_lastmod: Annotated[
        bool, RecordKey("Do not ask for a page whose sitemap lastmod is as it was.")
    ] = False


class Warc(Section, frozen=True):
    """The keys of the archive."""

    revisits: Annotated[
        Literal["validators", "digest", "none"],
        PlainKey(
            "What refers to an earlier run: a 304, also a body that is as it was, or nothing."
        ),
    ] = "validators"


class Changes(Section, frozen=True):
    """The keys of the change feed."""

    exclude: Annotated[
        tuple[v.Pattern, ...],
        PlainKey("RE2 patterns of pages that are crawled for their links, but stay out of it."),
    ] = ()
    noindex: Annotated[
        Literal["obey", "ignore"], PlainKey("Whether pages that say noindex stay out of it.")
    ] = "obey"
    ignore: Annotated[
        tuple[v.Pattern, ...], RecordKey("RE2 patterns of text that is no change.")
    ] = ()
    max_removed: Annotated[
        v.Fraction, PlainKey("Removals of a larger share of the pages wait for approval, like 20%.")
    ] = 0.2
    dedupe: Annotated[
        Literal["none", "canonical", "content"],
        PlainKey(
            "One entry for pages with the same text: if they have one canonical URL, or always."
        ),
    ] = "none"
    remove_after: Annotated[
        Annotated[int, v.counts(1, 1_000_000)] | None,
        PlainKey("Remove a page that so many complete runs in a row found unlinked or unreadable."),
    ] = None


class Sqlite(Section, frozen=True):
    """The keys of the site's database."""

    keep_history: Annotated[
        v.Duration | None, PlainKey("How long a replaced or removed version is kept, like 365d.")
    ] = None


class LinkRules(Section, frozen=True):
    """The keys of the link report."""

    external: Annotated[bool, PlainKey("Check links to other sites too.")] = False
    fragments: Annotated[bool, PlainKey("Check that #fragments have anchors.")] = True
    ignore: Annotated[tuple[v.Pattern, ...], PlainKey("RE2 patterns of URLs to leave out.")] = ()


class Job(Section, frozen=True):
    """A job file's keys. Stored jobs are this record as JSON, so a key is never renamed."""

    name: Annotated[
        v.Name, PlainKey("The job's name, and its output folder's. Default: the file's stem.")
    ] = ""
    seeds: Annotated[tuple[v.Seed, ...], PlainKey("Where to start.")] = ()
    sitemaps: Annotated[
        bool | tuple[v.Url, ...] | None,
        PlainKey("true for the site's own; or sitemap and feed URLs. Default: a profile's."),
    ] = None
    profile: Annotated[
        v.ProfileName, RecordKey("What is known of the site's product: auto, none or a name.")
    ] = AUTO
    plugins: Annotated[
        tuple[v.Label, ...], RecordKey("Plug-ins in the settings that see each page.")
    ] = ()
    scope: Annotated[ScopeRules, PlainKey("Which links to follow.")] = ScopeRules()
    limits: Annotated[Limits, PlainKey("When to stop early.")] = Limits()
    politeness: Annotated[Politeness, PlainKey("How gently to treat each host.")] = Politeness()
    fetch: Annotated[Fetch, PlainKey("How to make requests.")] = Fetch()
    render: Annotated[Render, PlainKey("When to run a page's scripts.")] = Render()
    outputs: Annotated[tuple[OutputName, ...], RecordKey("The files that each run writes.")] = (
        OutputName("jsonl"),
    )
    content: Annotated[Content, RecordKey("The body field of a record.")] = "text"
    extract: Annotated[Extract, PlainKey("What to take from a page, by selectors.")] = Extract()
    markdown: Annotated[MarkdownStyle, PlainKey("How Markdown is written.")] = MarkdownStyle()
    chunks: Annotated[Chunks | None, RecordKey("Also cut the content into chunks, to embed.")] = (
        None
    )
    recrawl: Annotated[Recrawl, PlainKey("What later runs ask for.")] = Recrawl()
    warc: Annotated[Warc, PlainKey("The archive.")] = Warc()
    changes: Annotated[Changes, PlainKey("The change feed.")] = Changes()
    sqlite: Annotated[Sqlite, PlainKey("The site's database.")] = Sqlite()
    links: Annotated[LinkRules, PlainKey("The link report.")] = LinkRules()
    schedule: Annotated[Schedule | None, PlainKey("When to run again.")] = None
    notify: Annotated[
        v.Webhook | None, PlainKey("A URL that is POSTed the manifest when a run ends.")
    ] = None
    deliver: Annotated[
        tuple[v.Label, ...],
        PlainKey("Destinations in the settings that get what each run publishes."),
    ] = ()
    keep_runs: Annotated[
        Annotated[int, v.counts(1)] | None,
        PlainKey("Delete the output of older runs than this many."),
    ] = None
    priority: Annotated[v.Weight, PlainKey("The job's weight when jobs compete for fetchers.")] = (
        1.0
    )
    labels: Annotated[
        tuple[v.Label, ...], PlainKey("Only nodes that have all of these crawl the job.")
    ] = ()
    folder: Annotated[Folder | None, Internal] = None  # if that is what its seeds are

    @property
    def assets(self) -> Assets:
        """`scope.assets`, or its default, which goes by the outputs."""
        if self.scope.assets is not None:
            return self.scope.assets
        return "site" if "warc" in self.outputs else False

    @property
    def reads_robots(self) -> bool:
        """robots.txt is read for its rules, and also for the sitemaps that it lists."""
        return self.politeness.robots or self.sitemaps is True

    @property
    def revalidates(self) -> bool:
        """Whether a page that is as it was may be taken from an earlier run."""
        return self.warc.revisits != "none"

    @property
    def updates(self) -> bool:
        """Whether its later runs ask only for some pages."""
        return self.recrawl.budget is not None

    @property
    def wants_everything(self) -> bool:
        """Whether a URL is of use to it even if its page has nothing to read."""
        return "warc" in self.outputs or "links" in self.outputs

    @property
    def writes_items(self) -> bool:
        return "items" in self.outputs

    @property
    def renders(self) -> bool:
        return self.render.when != "never"

    @property
    def named_urls(self) -> tuple[str, ...]:
        """Its seeds, and the page at which it logs in."""
        login = self.fetch.login
        return (*self.seeds, login.url) if login and login.url else self.seeds

    @property
    def notify_site(self) -> str:
        return authority_of((self.notify or "//").partition("?")[0])

    def edited(self, new: "Job") -> "Job":
        """This job with the parts of `new` that apply at once to a run under way."""
        return replace(
            self, scope=new.scope, limits=new.limits, politeness=new.politeness, deliver=new.deliver
        )

    def with_what_sqlite_brings(self, names_content: bool) -> "Job":
        """The feed, Markdown unless the job says otherwise, and the chunks that are searched."""
        if "sqlite" not in self.outputs:
            return self
        outputs = tuple(dict.fromkeys((*self.outputs, OutputName("changes"))))
        content = self.content if names_content else "markdown"
        chunks = self.chunks or (Chunks() if content in ("text", "markdown") else None)
        return replace(self, outputs=outputs, content=content, chunks=chunks)

    def without_idle_routes(self) -> "Job":
        """To a job that does not render, a seed's `#/guide` is a fragment like any other."""
        if self.renders:
            return self
        return replace(self, seeds=tuple(dict.fromkeys(map(without_fragment, self.seeds))))
