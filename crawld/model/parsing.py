"""What is asked of a parser child, and what it answers."""

import re
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeVar, get_args

import msgspec
from isal import isal_zlib

from crawld.model import sniffing
from crawld.model.past import Span
from crawld.model.plugins import Plugin
from crawld.model.robots import Robots

T = TypeVar("T")
FieldValue = Any  # a text, a list of them or None; from a plug-in, any value of JSON
# Of `anchors`, a page that is only checked, nothing else is read.
# A `file` has no content, but may lead to other URLs. A `memo` is a `Parsed.memo`.
DocumentKind = Literal["page", "anchors", "file", "robots", "sitemap", "memo", "form"]
# Why a record's content is not the page.
PageWarning = Literal["empty", "challenge", "login", "not_found"]
Notice = Literal["failure", "short"]  # it says that it has failed, or says next to nothing

CHILD_MODULE = "crawld.parse"  # a child runs `answer` in crawld/parse/__main__.py
WARNINGS: tuple[PageWarning, ...] = get_args(PageWarning)
WALLS: tuple[PageWarning, ...] = ("challenge", "login")  # these are failures to read the page
MAX_FIELD = 10_000  # characters of a title or a description
MAX_LIST = 1000  # values of one of `extract.lists`
MAX_PAGE = 10_000_000  # a tree takes many times its page's size
PDF_TYPE = "application/pdf"
HTML_TYPES = ("text/html", "application/xhtml+xml")
OFFICE_TYPES = (
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "application/vnd.oasis.opendocument.text",
    "application/vnd.oasis.opendocument.presentation",
    "application/vnd.oasis.opendocument.spreadsheet",
    "application/epub+zip",
)
DOCUMENT_TYPES = (*HTML_TYPES, *OFFICE_TYPES, PDF_TYPE, "application/x-pdf", "text/plain")
VAGUE_TYPES = (None, "unknown/unknown", "application/unknown")


class Needs(NamedTuple):
    """What an output needs to have found, beyond a page's links and what it says of itself."""

    content: bool = False  # as the job's `content` says
    fingerprint: bool = False  # of the main content, whatever `content` says
    assets: bool = False  # even where the job fetches none
    refs: bool = False  # each link's text and fragment, and the page's anchors
    loaded: bool = False  # all that a rendered page loads, with its images
    explain: bool = False  # how the main content was chosen


class Options(msgspec.Struct, frozen=True, array_like=True):
    """The parts of a job that parsing depends on."""

    content: str = "text"
    assets: bool = False
    drop_params: tuple[str, ...] = ()
    agent: str = "crawld"  # the product token that robots rules are addressed to
    main: str | None = None
    drop: tuple[str, ...] = ()
    fields: dict[str, str] = {}
    fingerprint: bool = False  # changes are looked for, so the main content is what counts
    refs: bool = False  # links are reported on
    part: str | None = None
    lists: dict[str, str] = {}
    markdown_links: bool = True
    markdown_images: bool = True
    explain: bool = False  # `Parsed.choice` is wanted
    chunk_chars: int = 0  # the most in a chunk; 0 for no chunks
    lastmods: bool = False  # those of a sitemap are wanted
    renders: bool = False  # so routes are links, and `Parsed.shell` is wanted
    has_session: bool = False  # so links that log out are left out
    has_credentials: bool = False  # so more links count as actions
    allow_actions: tuple[str, ...] = ()
    logged_out: str | None = None  # see `Parsed.logged_out`
    form: str | None = None  # the selector of the one that logs in
    form_fields: tuple[str, ...] = ()  # the names of those that the job fills in
    title: str | None = None
    published_at: str | None = None
    modified_at: str | None = None
    profiles: bytes = b""
    names_profile: bool = False
    dates: bool = False  # `Parsed.dates` is wanted
    ignore: tuple[str, ...] = ()
    structured_data: bool = False
    selections: bytes = b""  # a packed `crawld.model.items.Selections`
    plugins: tuple[Plugin, ...] = ()
    wants_items: bool = False
    click: tuple[str, ...] = ()
    imports: bool = False  # the modules that scripts import are among the assets

    @property
    def wants_main(self) -> bool:
        """Whether the content, or its fingerprint, is of the main part alone."""
        if self.part:
            return self.part == "main"
        return bool(self.main or self.drop) or self.fingerprint or self.content == "markdown"

    @property
    def wants_text(self) -> bool:
        """Whether the text of a body that is not HTML is of any use."""
        return self.content in ("text", "markdown") or self.fingerprint

    @property
    def wants_source(self) -> bool:
        is_cut = bool(self.main or self.drop) or self.part == "main"
        return self.content == "html" and not is_cut


class Context(msgspec.Struct, frozen=True, array_like=True):
    """What bears on where a document leads, besides its body."""

    link: str = ""  # these two are its headers of those names
    refresh: str = ""
    succeeded: bool = False  # so an immediate refresh or a sign-in form counts
    is_seed: bool = False  # so it may be a sitemap or a feed
    rendered_at: str = ""  # if a browser made it, the URL that the browser then showed
    went_without: bool = False  # the browser was not given some script or data
    wants_lines: bool = False
    is_variant: bool = False  # of another page, as by a filter
    is_for_plugins: bool = False  # only then are the headers given
    status: int = 0
    headers: dict[str, str] = {}


class Document(msgspec.Struct, frozen=True, array_like=True):
    """A body for a parser child to read."""

    kind: DocumentKind
    url: str
    content_type: str
    data: bytes
    path: str | None  # where a large body is, in place of `data`
    options: Options
    cut: bool = False
    remember: bool = False  # a memo is wanted
    span: Span | None = None  # of a revalidated page's content, in `path`
    context: Context = Context()
    chunks_span: Span | None = None  # like `span`


class Refs(msgspec.Struct, array_like=True):
    """What the link report needs of a page."""

    edges: list[tuple[str, str, str]] = []  # URL, fragment and text
    anchors: list[str] | None = None  # None if they are not all known
    lines: list[int | None] = []  # of the first edges, in the page's source
    faults: dict[str, str] = {}  # why an edge's URL can lead nowhere, for each that cannot
    onward: str | None = None  # the fragment that it redirects to
    has_links: bool = True  # else only its anchors were read


class Pruned(msgspec.Struct):
    """A part of a page that was left out of its main content."""

    element: str  # a CSS selector
    why: str
    text: str  # its first words


class Choice(msgspec.Struct):
    """How the main content was arrived at, for `preview`."""

    elements: list[str]  # CSS selectors
    pruned: list[Pruned] = []


class Shell(msgspec.Struct, frozen=True, array_like=True):
    """How much an HTML page has of its own, before or after its scripts have run."""

    text: int  # characters, counted only as far as it takes to tell
    is_empty: bool  # its scripts have yet to fill it in
    encoding: str
    is_clickable: bool = False  # `render.click` matches something in it


class Form(msgspec.Struct, frozen=True):
    """The form by which one logs in, as a browser would send it."""

    action: str
    method: str
    enctype: str
    values: list[tuple[str, str]]
    names: list[str]  # of all its fields
    passwords: list[str]  # the names of those that take one
    files: list[str]  # likewise
    encoding: str  # a Python codec


class PageItems(msgspec.Struct, array_like=True):
    """A page's items of one kind."""

    lines: bytes = b""  # of JSON
    count: int = 0
    incomplete: int = 0  # that lack a required field
    matched: dict[str, int] = {}  # these two by field
    unreadable: dict[str, int] = {}

    def without_url(self, url: str) -> bytes:
        """The same for two pages that have the same items."""
        return self.lines.replace(b'"page_url":%b}\n' % msgspec.json.encode(url), b"")


class Parsed(msgspec.Struct, array_like=True):
    """What a document holds. Memos store it by position, so a new field goes at the end."""

    error: str | None = None
    title: str | None = None
    description: str | None = None
    language: str | None = None
    canonical: str | None = None
    noindex: bool = False
    nofollow: bool = False
    partial: bool = False  # the body was longer than a parser reads
    content: bytes = b"null"  # already JSON, so that the daemon only copies it
    links: list[str] = []
    assets: list[str] = []
    sitemaps: list[str] = []
    skipped: dict[str, int] = {}
    robots: Robots | None = None
    fields: dict[str, FieldValue] = {}
    readable: bool = False  # it is a page with text, whatever `content` was asked for
    fingerprint: str | None = None  # None where only the body's digest tells a change
    refs: bytes = b""  # packed
    memo: bytes = b""  # all this but the content and the chunks, packed
    main_missing: bool = False  # `extract.main` matched nothing
    lost: bool = False  # a revalidated page's content is no longer where it was
    published_at: str | None = None
    modified_at: str | None = None
    choice: Choice | None = None
    warning: PageWarning | None = None
    redirect: str | None = None  # it is nothing but a refresh to this URL
    is_sitemap: bool = False  # or a feed
    likeness: str | None = None  # see `crawld.model.repeats`
    exact_hash: str | None = None  # of the main content's words alone, for the change feed
    words_hash: str | None = None  # the same, but for a short page without its ids and times
    length: int = 0  # of those words, in characters
    chunks: bytes = b"[]"  # already JSON, like the content
    chunks_digest: str | None = None
    lastmods: dict[str, str] = {}  # of a sitemap, by URL
    shell: Shell | None = None
    logged_out: bool = False  # it has the pattern of `fetch.login.logged_out`
    form: Form | None = None
    says_refused: bool = False  # in answer to a login, it speaks of a wrong password
    mentions: list[str] = []  # such as its canonical URL: checked, but not followed
    redirect_fragment: str | None = None
    actions: dict[str, str] = {}  # the sign of each link that is one; they are not among `links`
    notice: Notice | None = None  # of a rendering that went without something
    log_outs: list[str] = []  # links that would end the session; they are not among `links`
    profile: str | None = None
    unwanted: dict[str, str] = {}  # the profile's rule for each of `links` that it would skip
    left_out: str | None = None  # its rule that keeps the page out of the feed
    noindex_until: float = 0.0  # if it says so only because it has just been edited
    has_own_date: bool = False  # so `Last-Modified` is not when it was edited
    lines: dict[int, int] | None = None  # the hash of each, and of it without its echo of the URL
    is_numbered: bool = False  # it has its page number, which those leave out
    feeds: list[str] = []  # of a seed: those of its own site that it or its profile names
    base: str = ""  # of a seed, by its profile
    is_feed: bool = False
    dates: dict[str, int] = {}  # of a sitemap's or a feed's URLs, in seconds
    source_hash: str | None = None  # of all its text, whichever part the job takes
    ends: tuple[int, ...] = ()  # hashes of the main content's first and last words
    structured_data: bytes = b"[]"  # already JSON
    items: dict[str, PageItems] = {}  # by kind
    blames_plugin: bool = False  # for the error
    has_computed_import: bool = False  # it loads a module whose URL only running it would show
    redirect_line: int | None = None  # of its `meta`

    @property
    def about(self) -> tuple[object, ...]:
        """What makes a page `changed`, besides its content."""
        return (self.title, self.description, self.language, self.canonical, self.fields)


def pack(value: Parsed | Refs) -> bytes:
    return isal_zlib.compress(msgspec.msgpack.encode(value), 1)


def unpack(data: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(isal_zlib.decompress(data), type=kind)


def has_value(field: FieldValue) -> bool:
    """One that nothing matched is None, or an empty list."""
    return field not in (None, [])


def is_data(media_type: str | None) -> bool:
    """JSON or XML, but for the kinds that are images, feeds or an app's manifest."""
    kind = (media_type or "").partition("/")[2]
    return kind in ("json", "xml") or (kind.endswith("+json") and kind != "manifest+json")


def has_content(media_type: str | None, start: bytes) -> bool:
    """Whether a parser could make anything of a body of this type, which starts so."""
    if media_type in (*HTML_TYPES, *VAGUE_TYPES, *OFFICE_TYPES, PDF_TYPE):
        return True
    is_document = sniffing.is_pdf(start) or sniffing.may_be_office_file(start)
    return is_document or is_data(media_type) or str(media_type).startswith("text/")


@lru_cache(maxsize=256)
def split_field(field: str) -> tuple[str, str | None]:
    """A field's selector, and the attribute that it ends in, if any."""
    match = re.fullmatch(r"(.*?)\s*@([\w:.-]+)", field)
    return (match[1], match[2].lower()) if match else (field, None)
