"""Answers the requests that one page makes in the browser, or refuses them."""

from collections.abc import Callable

from gevent.event import Event
from gevent.lock import Semaphore
from msgspec.structs import replace

from crawld.frontier.refusals import refusal_of
from crawld.model import policy
from crawld.model.actions import CHANGING_METHODS
from crawld.model.cookies import passed_on
from crawld.model.http import Failure, Response
from crawld.model.logins import asks_for_login
from crawld.model.parsing import MAX_PAGE
from crawld.model.patterns import any_of
from crawld.model.rendering import Loaded, LoadFailed, Page, PageRequest, RenderFailed
from crawld.model.units import format_duration, format_size
from crawld.model.url import (
    MAX_LENGTH,
    WEB,
    domain_of,
    host_of,
    origin_of,
    resolve,
    without_query,
    without_userinfo,
)
from crawld.model.work import HARMS, HostBusy, Patience, Subrequest, Task
from crawld.requesting.client import RunClient
from crawld.requesting.resources import RunResources
from crawld.runtime.regex import regex

AT_ONCE = 6  # as a browser has connections to a host
MOST_BYTES = 200_000_000
MOST_POLLS = 5  # of the same request; the last answer then stands
PATIENCE_WITH_OTHERS = 1 / 3  # of `render.timeout`, for a request to another site
REPEATS = 10  # times `render.max_requests`, with those that are refused or need no fetch

_DATA = ("XHR", "Fetch")
_CODE_AND_DATA = ("Script", *_DATA)
_FOR_THE_EYE = ("Image", "Font", "Media", "TextTrack", "Manifest")
_UNCHANGING = ("Script", "Stylesheet", *_FOR_THE_EYE)
_NEVER = ("EventSource", "Ping", "CSPViolationReport", "WebSocket")
_IS_A_TRACKER = regex(
    r"[^?]*[^/]/(?:analytics|beacon|collect|matomo|pageview|telemetry|track)(?:\.\w+)?(?:\?|\Z)"
)
# A whole answer is wanted, and the job says who asks.
_NOT_PASSED_ON = ("if-", "range", "sec-ch-", "proxy-", "upgrade-insecure-requests")


class PageLoader:
    """`answer` runs on many greenlets at once."""

    def __init__(self, client: RunClient, resources: RunResources, task: Task, page: Page) -> None:
        self.loaded: dict[int, Loaded] = {}  # by identity; empty unless it archives
        self.missed: str | None = None  # these five: see `Rendering`
        self.lacks_data = False
        self.turned_away: list[str] = []
        self.data_read: list[str] = []
        self.click_lacks_data = False  # its site withheld some after a click
        self._keeping = task.keeping(client.run.job)
        self.passing = passed_on(task.chain.passing, page.url, page.response, self._keeping)
        self.changed = Event()  # set whenever `is_waiting` may have changed
        self._client = client
        self._job = client.run.job
        self._resources = resources
        self._origin = origin_of(page.url)
        self._site = domain_of(host_of(page.url))
        self._archives = page.archives
        self._slots = Semaphore(AT_ONCE)
        self._waiting: set[object] = set()
        self._urls: dict[object, str] = {}  # of the requests that have no answer yet
        self._polls: dict[tuple[str, str, bytes, bool], list[Loaded]] = {}
        self._hanging_hosts: set[str] = set()
        self._distinct: set[str] = set()
        self._counted = 0
        self._all = 0
        self._bytes = 0

    @property
    def is_waiting(self) -> bool:
        """Whether one of its requests has yet to get a permit."""
        return bool(self._waiting)

    @property
    def under_way(self) -> str | None:
        """The URL that it has waited for longest."""
        return next(map(without_query, self._urls.values()), None)

    def answer(self, request: PageRequest) -> Response | None:
        """None refuses. Raises RenderFailed if the page cannot be right without it."""
        self._all += 1
        if self._all > REPEATS * self._job.render.max_requests:
            raise self._too_many()
        try:
            request = request._replace(url=without_userinfo(resolve(request.url)))
        except ValueError:
            return None
        if not self._is_wanted(request):
            return None
        if self._job.folder:
            request = request._replace(url=self._job.folder.place(request.url))
        polls = self._polls.setdefault(
            (request.method, request.url, request.body, self._is_same_site(request)), []
        )
        # Each click may ask anew, as where the site remembers how far a list has come.
        if sum(each.request.clicks in (0, request.clicks) for each in polls) >= MOST_POLLS:
            return self._accept(polls[-1])
        self._count(request)
        token = object()
        self._urls[token] = request.url
        self._waiting.add(token)
        self.changed.set()
        try:
            loaded = self._load(request, on_start=lambda: self._stop_waiting(token))
        finally:
            self._stop_waiting(token)
            del self._urls[token]
        if not loaded:
            return None
        polls.append(loaded)
        return self._accept(loaded)

    def _is_wanted(self, request: PageRequest) -> bool:
        url = request.url
        is_service_worker = "service-worker" in request.headers
        if request.kind in _NEVER or is_service_worker or len(url) > MAX_LENGTH:
            return False
        if request.kind == "Other" and url.endswith("/favicon.ico"):  # the browser's own wish
            return False
        if any_of(self._job.render.block)(url):
            return False
        if request.is_awaited:
            return True
        return self._archives or not (request.kind in _FOR_THE_EYE or _is_prefetch(request))

    def _count(self, request: PageRequest) -> None:
        if _is_unchanging(request) and request.url in self._distinct:
            return
        self._distinct.add(request.url)
        self._counted += 1
        if self._counted > self._job.render.max_requests:
            raise self._too_many()

    def _too_many(self) -> RenderFailed:
        most = self._job.render.max_requests
        return RenderFailed(f"it makes more requests than render.max_requests, {most:,}")

    def _stop_waiting(self, token: object) -> None:
        self._waiting.discard(token)
        self.changed.set()

    def _load(self, request: PageRequest, on_start: Callable[[], None]) -> Loaded | None:
        if not _is_unchanging(request):
            return self._fetch(request, on_start)
        run = self._client.run.id
        is_own = origin_of(request.url) == self._origin
        asker = (self._is_same_site(request), "" if is_own else request.headers.get("origin", ""))
        with self._client.lock_of(request.url):
            loaded = self._resources.asset(run, request.url, asker)
            if loaded:
                return loaded
            loaded = self._fetch(request, on_start)
            if loaded and self._lasts(loaded):
                self._resources.keep_asset(run, loaded, asker)
            return loaded

    def _fetch(self, request: PageRequest, on_start: Callable[[], None]) -> Loaded | None:
        client = self._client
        url = request.url
        try:
            with self._slots:
                rules = client.rules_for(url, self._patience_for(request))
                refusal = refusal_of(request, self._job, rules)
                if refusal:
                    may_be_a_write = request.method != "GET" or request.clicks > 0
                    is_a_write = refusal.error in HARMS and may_be_a_write
                    is_fault = refusal.outcome == "failed"
                    self._go_without(request, refusal.detail, is_fault, is_withheld=not is_a_write)
                    return None
                answer: Response | Failure = Failure("timeout", "its host has just timed out")
                if host_of(url) not in self._hanging_hosts and not client.is_hanging(url):
                    answer = client.send(self._subrequest_for(request, rules.delay, on_start))
        except HostBusy as busy:
            cause = f"its host is not to be asked for {format_duration(round(busy.wait))}"
            self._go_without(request, cause, is_fault=True, wait=busy.wait)
            return None
        if isinstance(answer, Response):
            return Loaded(request, answer)
        is_same_site = self._is_same_site(request)
        if answer.error == "timeout":
            self._hanging_hosts.add(host_of(url))
            if not is_same_site:
                client.note_hanging(url)
        is_fault = answer.error != "address"  # a visitor cannot reach a private address either
        self._go_without(request, answer.detail, is_fault, is_withheld=is_fault or is_same_site)
        return None

    def _patience_for(self, request: PageRequest) -> Patience:
        """A page that waits keeps a renderer from all other jobs."""
        timeout = self._job.render.timeout
        if self._is_same_site(request):
            return Patience(timeout)
        delay = max(self._job.politeness.delay, self._client.settings.politeness.min_delay)
        return Patience(timeout * PATIENCE_WITH_OTHERS + delay, with_any_wait=True)

    def _subrequest_for(
        self, request: PageRequest, crawl_delay: float | None, on_start: Callable[[], None]
    ) -> Subrequest:
        """A page of another site cannot ask in the run's name."""
        is_same_site = self._is_same_site(request)
        with_cookies = is_same_site and self._keeping != "none"
        headers = {
            name: value
            for name, value in request.headers.items()
            if not name.startswith(_NOT_PASSED_ON) and (with_cookies or name != "cookie")
        }
        builder = self._client.builder
        ours = builder.subrequest(request.url, request.method, headers, request.body, is_same_site)
        if not is_same_site:
            patience = self._job.render.timeout * PATIENCE_WITH_OTHERS
            ours = replace(ours, timeout=min(ours.timeout, patience))
        return Subrequest(
            run=self._client.run,
            request=ours,
            crawl_delay=crawl_delay,
            with_cookies=is_same_site,
            on_start=on_start,
            keeping=self._keeping,
            passing=self.passing,
            patience=self._patience_for(request),
        )

    def _accept(self, loaded: Loaded) -> Response | None:
        request = loaded.request
        response = loaded.response
        self._bytes += response.body.size
        if self._bytes > MOST_BYTES:
            raise RenderFailed(f"it loads more than {format_size(MOST_BYTES)}")
        if self._archives:
            self.loaded[id(loaded)] = loaded
        if self._is_same_site(request):
            self.passing = passed_on(self.passing, request.url, response, self._keeping)
            if request.kind in _DATA and request.method == "GET" and response.status == 200:
                self.data_read.append(request.url)
        if request.kind in _CODE_AND_DATA and self._is_turned_away(loaded):
            self.turned_away.append(request.url)
            if response.status != 403:
                self._go_without(request, "it asks for a login")
        if response.challenge or policy.is_transient(response.status):
            cause = "a bot challenge" if response.challenge else f"status {response.status}"
            wait = policy.host_wait(response, self._job)
            self._go_without(request, cause, is_fault=True, wait=wait)
        elif response.truncated or response.body.size > MAX_PAGE:
            self._go_without(request, "it is too large")
            return None
        elif response.status >= 400:  # but for a 403, a visitor is told the same
            is_withheld = response.status == 403
            self._go_without(request, f"status {response.status}", is_withheld=is_withheld)
        return None if response.challenge else response

    def _go_without(
        self,
        request: PageRequest,
        cause: str | None,
        is_fault: bool = False,
        is_withheld: bool = True,
        wait: float = 0.0,
    ) -> None:
        """A fault of its own site's may pass, so what the page shows meanwhile is not the page."""
        if request.kind not in _CODE_AND_DATA or request.frame or _is_prefetch(request):
            return
        problem = f"{without_query(request.url)}: {cause}"
        is_same_site = self._is_same_site(request)
        if is_fault and is_same_site:
            raise LoadFailed(f"{problem}; if the page can do without it, use render.block", wait)
        # What is posted to another site is as a rule a statistic.
        is_data = request.kind != "Script" and (is_same_site or request.method == "GET")
        reads = request.method not in CHANGING_METHODS and not _IS_A_TRACKER.match(request.url)
        lacks_data = is_data and is_withheld and reads
        if request.clicks:  # what it showed before stands
            self.click_lacks_data |= lacks_data and is_same_site
        elif not self.missed or (lacks_data and not self.lacks_data):
            self.missed, self.lacks_data = problem, lacks_data

    def _lasts(self, loaded: Loaded) -> bool:
        response = loaded.response
        may_pass = policy.is_transient(response.status) or response.challenge
        return not may_pass and not self._is_turned_away(loaded)

    def _is_turned_away(self, loaded: Loaded) -> bool:
        """Whether a new session may help. `crawld.login` finds out whether a 403 is a real one."""
        request, response, login = loaded.request, loaded.response, self._job.fetch.login
        if not login or not self._is_same_site(request):
            return False
        if response.status == 403:
            return request.kind in _CODE_AND_DATA and not response.challenge
        return asks_for_login(response.status, policy.location_of(response, request.url), login)

    def _is_same_site(self, request: PageRequest) -> bool:
        """Whether it goes to the page's site, and no frame or worker of another site makes it."""
        origin = request.headers.get("origin")
        parties = filter(None, (request.url, request.frame, origin and f"{origin}/"))
        return all(url.startswith(WEB) and domain_of(host_of(url)) == self._site for url in parties)


def _is_prefetch(request: PageRequest) -> bool:
    purpose = request.headers.get("sec-purpose") or request.headers.get("purpose") or ""
    return request.kind == "Prefetch" or "prefetch" in purpose


def _is_unchanging(request: PageRequest) -> bool:
    """Whether one response will do for the whole run. Data is asked for by each page."""
    return request.method == "GET" and (request.kind in _UNCHANGING or _is_prefetch(request))
