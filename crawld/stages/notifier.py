"""The notifier: posts each ended run's manifest to its job's `notify` URL, at least once."""

import logging
from dataclasses import dataclass

import gevent
from gevent.event import Event

from crawld.fetch.client import Client
from crawld.fetch.request_builder import ENOUGH_TO_CHECK, RequestBuilder
from crawld.model.errors import Invalid
from crawld.model.policy import backoff
from crawld.model.units import format_duration
from crawld.node.current_settings import CurrentSettings
from crawld.node.identity import Identity
from crawld.node.stage import Stage
from crawld.store import notices
from crawld.store.database import Database

log = logging.getLogger(__name__)

TIMEOUT = 10.0
MAX_ATTEMPTS = 36  # about a day
POSTS_AT_ONCE = 100
MAX_GAP = 3600.0


@dataclass(eq=False, repr=False)
class Notifier(Stage):
    """A notice is stored until it is delivered or given up. Each URL gets one at a time."""

    name = "notifier"

    _store: Database
    _identity: Identity
    _settings: CurrentSettings
    _client: Client
    wake: Event

    def __post_init__(self) -> None:
        self._posts: dict[gevent.Greenlet[..., str | None], notices.Notice] = {}

    def step(self) -> float:
        self._settle_finished()
        self._start_due()
        return 1.0

    def close(self) -> None:
        gevent.killall(list(self._posts))

    def _settle_finished(self) -> None:
        for greenlet, notice in list(self._posts.items()):
            if greenlet.ready():
                self._settle(notice, greenlet.get())
                del self._posts[greenlet]

    def _start_due(self) -> None:
        while len(self._posts) < POSTS_AT_ONCE:
            busy = [each.receiver for each in self._posts.values()]
            notice = self._store.write(notices.take, self._identity.only, busy, TIMEOUT + 5)
            if not notice:
                return
            greenlet = gevent.spawn(self._post, notice)
            greenlet.rawlink(lambda _: self.wake.set())
            self._posts[greenlet] = notice

    def _settle(self, notice: notices.Notice, cause: str | None) -> None:
        is_over = not cause or notice.attempts + 1 >= MAX_ATTEMPTS
        gap = None if is_over else backoff(notice.attempts, MAX_GAP)
        self._store.write(notices.settle, notice, cause, gap)
        if cause:
            job = notice.job
            then = f"trying again in {format_duration(gap)}" if gap else "giving up"
            log.warning("%s: cannot notify %s: %s; %s", job.name, job.notify_site, cause, then)

    def _post(self, notice: notices.Notice) -> str | None:
        """What went wrong, if anything did."""
        import requests  # slow to load, and most jobs notify nobody

        from crawld.fetch.requests_adapter import prepare_exactly, requests_through

        try:
            builder = RequestBuilder(notice.job, self._settings.get())
        except Invalid as error:
            return str(error)
        try:
            with requests_through(self._client, ENOUGH_TO_CHECK) as http:
                # Straight to its receiver, with none of what is meant for the crawled site.
                http.headers = {"User-Agent": builder.user_agent}
                headers = {"Content-Type": "application/json"}
                post = requests.Request("POST", builder.notify_url, headers, data=notice.manifest)
                prepared = prepare_exactly(http, post)
                response = http.send(prepared, timeout=TIMEOUT, allow_redirects=False, stream=True)
        except ValueError:  # whose message would show the URL, and so perhaps a secret
            return "its URL, or the Location that it answered with, is not valid"
        except OSError as error:  # as all of requests' own errors are
            return str(error)
        except Exception as error:  # no receiver may end the process
            log.exception("bug while notifying")
            return type(error).__name__
        return None if 200 <= response.status_code < 300 else f"status {response.status_code}"
