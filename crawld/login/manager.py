"""Does what each run's `Session` is waiting for, and tells it what came of that.

A login begins only when none of the run's rows is in hand. So no answer from the old session can
spoil the new one's cookies, and one login serves all the pages that were turned away.
"""

import logging
import time
from copy import deepcopy

import gevent
from gevent.event import Event
from gevent.pool import Group

from crawld.frontier.frontier import Frontier
from crawld.frontier.lane import ActiveRun
from crawld.login import answers, stored
from crawld.login.session import LoginFailed, LoginInterrupted, Session, State
from crawld.model.logins import LoginProgress
from crawld.model.work import Kind, Result, task_for
from crawld.node.problems import Problems
from crawld.node.stage import Stage
from crawld.node.wakeups import Wakeups
from crawld.requesting.client import RunClient
from crawld.requesting.resources import RunResources
from crawld.runtime.pool import CalledOff
from crawld.store.database import Database, Unavailable

log = logging.getLogger(__name__)

LOOK_EVERY = 0.05


class LoginManager(Stage):
    """Each run's login has a greenlet of its own."""

    name = "login manager"

    def __init__(
        self,
        store: Database,
        node: str,
        frontier: Frontier,
        resources: RunResources,
        problems: Problems,
        wakeups: Wakeups,
    ) -> None:
        self._store = store
        self._node = node
        self._frontier = frontier
        self._resources = resources
        self._problems = problems
        self._wakeups = wakeups
        self.wake = Event()
        self._sessions: dict[int, Session] = {}
        self._greenlets = Group()

    def lets_fetch(self, active: ActiveRun) -> bool:
        """Whether the run may fetch. If not, it will be logged in."""
        if not active.job.fetch.login:
            return True
        if active.run.id not in self._sessions:
            self._sessions[active.run.id] = Session(active.job)
        self.wake.set()
        return self._sessions[active.run.id].state is State.OPEN

    def turns_back(self, result: Result) -> bool:
        """Whether the page must be fetched again in a new session. Does not block."""
        task = result.task
        session = self._sessions.get(task.run)
        if not session or not answers.needs_session(result, session.domains):
            return False
        if result.rendering:
            session.on_data(result.rendering.data_read)
        again = session.on_page(task.url, answers.was_read(result), answers.refused_by(result))
        if not again:
            answers.wall_if_turned_away(result)
        elif (active := self._frontier.runs.get(task.run)) and active.is_equipped:
            self._frontier.equip(active, False)
        if again or session.has_news:
            self.wake.set()
        return again

    def step(self) -> float:
        rest = 10.0
        for run, session in list(self._sessions.items()):
            active = self._frontier.runs.get(run)
            if not active:
                del self._sessions[run]
            elif session.state is State.CLOSED and not active.run.is_halted:
                if any(lane.in_hand for lane in active.lanes):
                    rest = LOOK_EVERY
                else:
                    session.on_idle()
                    self._greenlets.spawn(self._work, active, session)
            elif session.has_news:
                self._save(run, session)
        return rest

    def close(self) -> None:
        self._greenlets.kill()

    def _work(self, active: ActiveRun, session: Session) -> None:
        with self._problems.waiting_out_the_store(self.name):
            try:
                self._open(active, session)
                return
            except Unavailable:
                raise
            except CalledOff:
                self._store.write(stored.release_login, active.run.id, self._node)
            except Exception as error:
                self._fail(active, session, error)
        session.on_broken_off()

    def _open(self, active: ActiveRun, session: Session) -> None:
        client = self._resources.client_of(active.run)
        if session.state is State.TESTING:
            session.on_tested(_is_alive(client, session))
            self._save(active.run.id, session)  # proof earns new tries
        began = time.monotonic()
        while session.state is State.LOGGING_IN:
            try:
                self._log_in(active, client, session)
            except LoginInterrupted as error:
                elapsed = time.monotonic() - began
                gevent.sleep(session.on_interrupted(str(error), active.job.fetch, elapsed))
        session.on_saved(self._save(active.run.id, session))
        self._wakeups.survey_now()

    def _log_in(self, active: ActiveRun, client: RunClient, session: Session) -> None:
        run = active.run.id
        claim = self._store.write(stored.claim_login, run, self._node, session.progress.sessions)
        is_called_off = active.run.is_halted or run not in self._frontier.runs
        if is_called_off and claim.action in ("log in", "wait"):
            raise CalledOff
        if claim.action == "wait":
            gevent.sleep(10 * LOOK_EVERY)
        elif claim.action == "do without":
            session.on_no_tries_left()
        else:
            is_own = claim.action == "log in"
            _, progress, jars = self._send_form(client) if is_own else claim
            self._resources.cookies.replace(run, jars)
            session.on_logged_in(progress, is_own, _opens(client, progress.probe_url))

    def _send_form(self, client: RunClient) -> stored.LoginClaim:
        from crawld.login.conversation import Conversation  # `requests` is slow to load

        run, cookies = client.run.id, self._resources.cookies
        cookies.replace(run, [])  # or a site that knows the visitor might show no form
        conversation = Conversation(client)
        form = conversation.fill_in_form()
        self._store.write(stored.count_try, run)
        got_cookie = conversation.submit(form)
        log.info("%s: logged in", client.run.job.name)
        return self._store.write(stored.begin_session, run, cookies.saved(run), got_cookie)

    def _save(self, run: int, session: Session) -> LoginProgress:
        session.has_news = False
        seen = deepcopy(session.progress)  # more pages may be read meanwhile
        return self._store.write(stored.save_findings, run, seen)

    def _fail(self, active: ActiveRun, session: Session, error: Exception) -> None:
        is_bug = not isinstance(error, LoginFailed)
        cause = type(error).__name__ if is_bug else str(error)
        log.error("%s: cannot log in: %s", active.job.name, cause, exc_info=is_bug)
        self._store.write(stored.fail, active.run.id, cause)
        session.on_failed()
        self._wakeups.jobs_changed()


def _is_alive(client: RunClient, session: Session) -> bool:
    """Whether it opens a private page. Failing the known one, its samples are tried."""
    progress = session.progress
    if _opens(client, progress.probe_url):
        session.on_proof(None)
        return True
    while progress.sample:
        url = progress.sample.pop()
        if answers.is_shut_out(_ask(client, url, with_cookies=False)):
            session.on_proof(url)
            return _opens(client, url)
    while session.data_sample:  # never a `probe_url`, since it may need a script's own headers
        url = session.data_sample[-1]
        if answers.is_shut_out(_ask(client, url, with_cookies=False)) and _opens(client, url):
            session.on_proof(None)
            return True
        session.data_sample.pop()
    return False


def _opens(client: RunClient, url: str | None) -> bool:
    return url is not None and answers.was_read(_ask(client, url, with_cookies=True))


def _ask(client: RunClient, url: str, with_cookies: bool) -> Result:
    return client.read(client.get(task_for(url, Kind.PAGE), with_cookies))
