"""Posts each ended run's manifest to its job's `notify` URL, at least once."""

import logging
from collections.abc import Callable

from gevent.event import Event

from crawld.fetch.profile import Profile
from crawld.model.errors import Invalid
from crawld.model.http import Failure
from crawld.model.units import format_duration
from crawld.node.node import Node
from crawld.runtime.deadline import given
from crawld.stages.fetcher import Fetcher
from crawld.store import notices

log = logging.getLogger(__name__)

TIMEOUT = 10.0
MAX_ATTEMPTS = 36  # about a day
MAX_GAP = 3600.0


class Notifier:
    def __init__(self, node: Node, fetcher: Fetcher) -> None:
        self.wake = Event()
        self._node = node
        self._fetcher = fetcher

    def run(self, beat: Callable[[], None]) -> None:
        node = self._node
        while True:
            beat()
            self.wake.clear()
            with node.store_trouble("notifier"):
                if notice := node.store.write(notices.take, node.only, TIMEOUT + 5):
                    node.store.write(notices.settle, notice.id, self._deliver(notice))
                else:
                    self.wake.wait(1)

    def _deliver(self, notice: notices.Notice) -> float | None:
        """Returns how long to wait before trying again, if that is to be."""
        job = notice.job
        if not (cause := self._post(notice)):
            return None
        gap = min(MAX_GAP, 2.0**notice.attempts) if notice.attempts + 1 < MAX_ATTEMPTS else None
        then = f"trying again in {format_duration(gap)}" if gap else "giving up"
        log.warning("%s: cannot notify %s: %s; %s", job.name, job.notify_site, cause, then)
        return gap

    def _post(self, notice: notices.Notice) -> str | None:
        """What went wrong, if anything did."""
        try:
            request = Profile(notice.job, self._node.settings).notification(notice.manifest)
        except Invalid as error:
            return str(error)
        with given(TIMEOUT):
            answer = self._fetcher.client.fetch(request)
            if isinstance(answer, Failure):
                return answer.detail
            return None if 200 <= answer.status < 300 else f"status {answer.status}"
        return f"no answer within {format_duration(TIMEOUT)}"
