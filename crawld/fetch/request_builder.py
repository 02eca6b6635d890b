"""How one run presents itself: its headers, credentials and proxy, with secrets filled in."""

from collections.abc import Mapping

from crawld.fetch.decoding import ACCEPT_ENCODING
from crawld.fetch.filling import Filler, as_header_value
from crawld.model import robots, sitemaps
from crawld.model.errors import Invalid
from crawld.model.http import Request
from crawld.model.job import Job
from crawld.model.parsing import MAX_PAGE
from crawld.model.secrets import secret_problems
from crawld.model.settings import Settings
from crawld.model.url import authority_of, domain_of, host_of, origin_of, without_fragment
from crawld.model.work import Kind, Task

ENOUGH_TO_CHECK = 64 * 1024  # of a body that nobody will read
ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"

# Only the transport may say how a message is sent.
_FRAMING = ("host", "connection", "content-length", "transfer-encoding", "upgrade", "expect", "te")

Headers = tuple[tuple[str, str], ...]


class RequestBuilder:
    """Makes a job's requests. Credentials go to its seeds' origins, and nowhere else."""

    def __init__(self, job: Job, settings: Settings) -> None:
        """Raises Invalid if a secret is missing, unreadable or not bound to the job's hosts."""
        for key, cause in secret_problems(job, settings):
            raise Invalid(f"{key}: {cause}")
        fetch = job.fetch
        self._fetch = fetch
        filler = Filler(settings.secrets)
        self._proxy = fetch.proxy and filler.url(fetch.proxy, safe=":")
        self.notify_url = job.notify and filler.url(job.notify, safe="/")
        login_fields = fetch.login.fields if fetch.login else {}
        self.login_fields = {name: filler.text(value) for name, value in login_fields.items()}
        self.user_agent = as_header_value(fetch.user_agent)
        public = {
            "User-Agent": fetch.user_agent,
            "Accept": ACCEPT,
            "Accept-Encoding": ACCEPT_ENCODING,
        }
        public |= {
            name: value
            for name, value in fetch.headers.items()
            if not fetch.is_credential(name) and name.lower() != "host"
        }
        private = public | filler.headers(fetch.headers, fetch.auth)
        self._public = _wire_form(public)
        self._private = _wire_form(private)
        self._has_own_referer = "referer" in map(str.lower, fetch.headers)
        self._origins = {origin_of(seed) for seed in job.seeds} if fetch.credentials() else set()

    def request(self, task: Task) -> Request:
        """The request for a row, still without cookies."""
        url = without_fragment(task.url)
        kind = task.kind
        headers = self._private if origin_of(url) in self._origins else self._public
        if task.referrer and kind not in (Kind.SEED, Kind.ROBOTS) and not self._has_own_referer:
            headers += _referer_for(url, task.referrer)
        max_size = self._fetch.max_size
        if kind is Kind.ROBOTS:
            max_size = robots.MAX_SIZE
        elif kind is Kind.SITEMAP:
            max_size = sitemaps.MAX_SIZE
        elif task.wants_anchors:
            max_size = min(max_size, MAX_PAGE)
        elif kind is Kind.CHECK and not task.is_css:
            max_size = ENOUGH_TO_CHECK
        if task.past and task.past.known:
            headers += task.past.known.validators
        return self._request(url, task.method, headers, max_size)

    def subrequest(
        self,
        url: str,
        method: str = "GET",
        headers: Mapping[str, str] = {},
        body: bytes = b"",
        may_be_private: bool = True,
    ) -> Request:
        """A request that is no row's. Its `headers` yield to the job's, but for Accept."""
        is_private = may_be_private and origin_of(url) in self._origins
        own = self._private if is_private else self._public
        given = {name.lower(): as_header_value(value) for name, value in headers.items()}
        merged = []
        for name, value in own:
            theirs = given.pop(name.lower(), None)
            if theirs and name.lower() == "cookie":
                merged.append((name, f"{value}; {theirs}"))
            else:
                merged.append((name, theirs if theirs and name.lower() == "accept" else value))
        merged += [(name.title(), value) for name, value in given.items() if name not in _FRAMING]
        if body or method in ("POST", "PUT", "PATCH"):
            merged.append(("Content-Length", str(len(body))))
        return self._request(url, method, tuple(merged), self._fetch.max_size, body)

    def _request(
        self, url: str, method: str, headers: Headers, max_size: int, body: bytes = b""
    ) -> Request:
        if headers[0][0].lower() != "host":
            headers = (("Host", authority_of(url)), *headers)
        return Request(
            url=url,
            headers=headers,
            timeout=self._fetch.timeout,
            max_size=max_size,
            proxy=self._proxy,
            method=method,
            body=body,
            verify_tls=self._fetch.verify_tls,
        )


def _referer_for(url: str, referrer: str) -> Headers:
    """Only the origin, so that jobs that find a URL on different pages can share the request."""
    origin = origin_of(referrer)
    if origin != origin_of(url):
        is_downgrade = origin.startswith("https:") and url.startswith("http:")
        hosts = {host_of(url), host_of(referrer)}
        if is_downgrade or (len(hosts) > 1 and len(set(map(domain_of, hosts))) > 1):
            return ()
    return (("Referer", f"{origin}/"),)


def _wire_form(headers: dict[str, str]) -> Headers:
    """The last of each name, with any Host first."""
    last = {name.lower(): (name, as_header_value(value)) for name, value in headers.items()}
    return tuple(sorted(last.values(), key=lambda header: header[0].lower() != "host"))
