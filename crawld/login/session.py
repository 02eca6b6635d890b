"""A run's login, as one node sees it: a machine with a method for each event. It does no I/O.

A page that asks for a login may mean that the session has expired, or that the account may not see
that page. A private page tells them apart: one that a session has read, and that needs one.
"""

from collections import Counter
from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple

from crawld.model.fetch_keys import Fetch
from crawld.model.job import Job
from crawld.model.logins import STILL_TURNED_AWAY, LoginProgress, Proof
from crawld.model.policy import backoff
from crawld.model.url import domain_of, host_of

TWICE = 2
MOST_DATA_SAMPLED = 10
LONGEST_WAIT = 30.0  # between tries at a site that does not answer


class LoginFailed(Exception):
    """Trying again would not help. The message says why."""


class LoginInterrupted(LoginFailed):
    """The site did not answer properly, which may pass."""


class State(Enum):
    """In their usual order. Only an open session lets its run fetch."""

    CLOSED = auto()  # until none of the run's rows is in hand
    TESTING = auto()  # whether the session is still alive
    LOGGING_IN = auto()  # or waiting for the node that does so
    OPENING = auto()  # the store is told what has been found out
    OPEN = auto()
    FAILED = auto()


class _Refusal(NamedTuple):
    times: int  # in sessions that were alive when this node began to use them
    by: set[str]  # the page's own URL, or those of requests which it made


class Session:
    """An event that raises LoginFailed ends the run."""

    def __init__(self, job: Job) -> None:
        self.domains = {domain_of(host_of(url)) for url in job.named_urls}  # at which it holds
        self.state = State.CLOSED
        self.progress = LoginProgress()  # as stored when the session began, and what it has shown
        self.has_news = False  # the store lacks some of that
        self.data_sample: list[str] = []  # the latest that rendered pages have read
        self._began_alive = False
        self._pages_read = 0
        self._interruptions: list[str] = []  # of the login that is under way
        self._refused: dict[str, _Refusal] = {}  # by page
        self._hopeless: set[str] = set()  # URLs that no new session would open
        self._given_up: Counter[str] = Counter()  # by page, whose data may have ever new URLs

    def on_page(self, url: str, was_read: bool, refused_by: Collection[str] = ()) -> bool:
        """Says whether to fetch it again, as it does until it gets through or is hopeless."""
        before = self._refused.pop(url, _Refusal(0, set()))
        by = set(refused_by) - self._hopeless
        if url in by or (by and self._given_up[url] < TWICE):
            self._refused[url] = _Refusal(before.times + self._began_alive, by)
            if self.state is State.OPEN:
                self.state = State.CLOSED
                if was_read:  # all but its data, so it may serve to test the session
                    self.progress.sample.append(url)
            return True
        if was_read:
            self._sample(url)
            if before.by - self._hopeless and not by:
                self.on_proof(url if url in before.by else None)
        self._hopeless.discard(url)  # its row is settled now
        del self._given_up[url]
        return False

    def on_data(self, urls: list[str]) -> None:
        """Where every shell is public, only data can show that the session is alive."""
        self.data_sample = list(dict.fromkeys(self.data_sample + urls))[-MOST_DATA_SAMPLED:]

    def on_proof(self, probe_url: str | None) -> None:
        """The session has opened something that is closed without one."""
        self.progress.proof = Proof.SHOWN
        self.progress.probe_url = probe_url or self.progress.probe_url
        self.has_news = True

    def on_idle(self) -> None:
        """None of the run's rows is in hand."""
        self._interruptions.clear()
        self.state = State.TESTING if self.progress.sessions else State.LOGGING_IN

    def on_tested(self, is_alive: bool) -> None:
        if is_alive:  # so the account may not see the pages that were refused
            self.progress.is_restricted = True
            self._give_up()
        elif self.progress.proof is Proof.SHOWN and self._pages_read:  # it has merely expired
            self._refused = {url: _Refusal(0, each.by) for url, each in self._refused.items()}
        else:  # a page that two sessions refuse may be what ends them
            self._give_up(from_times=TWICE)
        self.state = State.LOGGING_IN if self._refused else State.OPENING

    def on_interrupted(self, cause: str, fetch: Fetch, elapsed: float) -> float:
        """The seconds until the next try. A site that once let it in gets `max_outage`."""
        self._interruptions.append(cause)
        patience = fetch.max_outage if self.progress.sessions else 0
        if len(self._interruptions) > fetch.retries and elapsed >= patience:
            raise LoginFailed(cause)
        return backoff(len(self._interruptions) - 1, LONGEST_WAIT)

    def on_logged_in(self, progress: LoginProgress, is_own: bool, opens_probe: bool) -> None:
        """There is a new session, by this node's own login or by an earlier or another's."""
        self.progress = progress
        self._began_alive = opens_probe if progress.probe_url else is_own
        self._pages_read = 0
        if opens_probe:
            self.on_proof(None)
        self.state = State.OPENING

    def on_no_tries_left(self) -> None:
        """The run goes on only if it knows no page that a session would open."""
        if self._interruptions:
            raise LoginFailed(self._interruptions[-1])
        if not self.progress.sessions:
            raise LoginFailed("crawld stopped during each of two tries")
        if self.progress.probe_url:
            raise LoginFailed(STILL_TURNED_AWAY)
        self._give_up()
        self.state = State.OPENING

    def on_saved(self, stored: LoginProgress) -> None:
        if stored.proof is Proof.DOUBTED and self._hopeless:
            raise LoginFailed(STILL_TURNED_AWAY)
        self.state = State.OPEN

    def on_failed(self) -> None:
        self.state = State.FAILED

    def on_broken_off(self) -> None:
        """As by a pause, or an outage of the store. It starts over, unless it has failed."""
        if self.state is not State.FAILED:
            self.state = State.CLOSED

    def _sample(self, url: str) -> None:
        """The sample keeps the 1st, 2nd, 4th, 8th page and so on, and the latest."""
        if self._pages_read.bit_count() > 1:
            del self.progress.sample[-1:]
        self.progress.sample.append(url)
        self._pages_read += 1
        self.has_news |= self._pages_read.bit_count() == 1

    def _give_up(self, from_times: int = 0) -> None:
        for url, refusal in list(self._refused.items()):
            if refusal.times >= from_times:
                self._hopeless |= self._refused.pop(url).by
                self._given_up[url] += 1
