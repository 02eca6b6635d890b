"""The notifier: posts each ended run's manifest to its job's `notify` URL, at least once."""

import logging
from collections.abc import Callable

from gevent.event import Event

from crawld.fetch.client import Client
from crawld.fetch.profile import ENOUGH_TO_CHECK, Profile
from crawld.model.errors import Invalid
from crawld.model.units import format_duration
from crawld.model.url import resolve
from crawld.node.current_settings import CurrentSettings
from crawld.node.identity import Identity
from crawld.node.problems import Problems
from crawld.store import notices
from crawld.store.database import Database

log = logging.getLogger(__name__)

TIMEOUT = 10.0
MAX_ATTEMPTS = 36  # about a day
MAX_GAP = 3600.0


class Notifier:
    """A notice stays in the store until it has been delivered or given up."""

    def __init__(
        self,
        store: Database,
        identity: Identity,
        settings: CurrentSettings,
        client: Client,
        problems: Problems,
        wake: Event,
    ) -> None:
        self._store = store
        self._identity = identity
        self._settings = settings
        self._client = client
        self._problems = problems
        self._wake = wake

    def run(self, beat: Callable[[], None]) -> None:
        while True:
            beat()
            self._wake.clear()
            with self._problems.waiting_out_the_store("notifier"):
                notice = self._store.write(notices.take, self._identity.only, TIMEOUT + 5)
                if notice:
                    self._store.write(notices.settle, notice.id, self._deliver(notice))
                else:
                    self._wake.wait(1)

    def _deliver(self, notice: notices.Notice) -> float | None:
        """Returns how long to wait before trying again, if that is to be."""
        job = notice.job
        cause = self._post(notice)
        if not cause:
            return None
        gap = min(MAX_GAP, 2.0**notice.attempts) if notice.attempts + 1 < MAX_ATTEMPTS else None
        then = f"trying again in {format_duration(gap)}" if gap else "giving up"
        log.warning("%s: cannot notify %s: %s; %s", job.name, job.notify_site, cause, then)
        return gap

    def _post(self, notice: notices.Notice) -> str | None:
        """What went wrong, if anything did."""
        from crawld.fetch.session import open_session  # requests is slow to load

        try:
            profile = Profile(notice.job, self._settings.get())
        except Invalid as error:
            return str(error)
        try:
            with open_session(self._client, ENOUGH_TO_CHECK) as session:
                # Straight to its receiver, with none of what is meant for the crawled site.
                session.headers = {"User-Agent": profile.user_agent}
                response = session.post(
                    resolve(profile.notify_url or ""),
                    data=notice.manifest,
                    headers={"Content-Type": "application/json"},
                    timeout=TIMEOUT,
                    allow_redirects=False,
                    stream=True,
                )
        except ValueError:  # whose message would show the URL, and so perhaps a secret
            return "its URL, or the Location that it answered with, is not valid"
        except OSError as error:  # as all of requests' own errors are
            return str(error)
        return None if 200 <= response.status_code < 300 else f"status {response.status_code}"
