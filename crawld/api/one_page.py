"""Takes one page through an engine's own fetchers, parsers and browser, and stores nothing."""

import itertools
import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from crawld.fetching import Fetching
from crawld.login.answers import wall_if_turned_away
from crawld.model import policy, shells
from crawld.model.job import Job
from crawld.model.parsing import Needs
from crawld.model.settings import Settings
from crawld.model.url import host_of
from crawld.model.work import ENDLESS, Kind, Patience, Result, Run, Task, task_for
from crawld.node.current_settings import CurrentSettings
from crawld.requesting.client import KnownRules, RunClient, follow
from crawld.runtime.pool import Overrun

CONTENT = Needs(content=True)

_ids = itertools.count(-1, -1)  # so that no stored run has the same


class OnePage:
    """A run of its own, which shares the hosts' permits with the engine's other runs."""

    def __init__(self, engine: Fetching, client: RunClient, needs: Needs) -> None:
        self.client = client
        self._needs = needs
        self._engine = engine

    def get(self, task: Task, patience: Patience = ENDLESS, is_paced: bool = True) -> Result:
        """One step of a chain of redirects, read and rendered."""
        client, engine, needs = self.client, self._engine, self._needs
        result = client.read(client.get(task, patience=patience, is_paced=is_paced), needs)
        if shells.wants_rendering(result):
            from crawld.browsing.rendering import note_failure, render  # most pages need none

            try:
                timeout = client.run.job.render.timeout
                render(result, needs, engine.resources, engine.browsers, timeout)
            except (Overrun, Exception) as error:
                note_failure(result, error)
            client.read(result, needs)
        wall_if_turned_away(result)
        return result


@contextmanager
def one_page(
    engine: Fetching, job: Job, needs: Needs = CONTENT, rules: KnownRules | None = None
) -> Iterator[OnePage]:
    """It makes no retries. Raises Invalid."""
    resources = engine.resources
    job = replace(job, fetch=replace(job.fetch, retries=0))
    run = resources.equipped(Run(next(_ids), 0, job, 0, is_on_demand=True))
    resources.open(run, rules)
    try:
        yield OnePage(engine, resources.client_of(run), needs)
    finally:
        resources.drop(run.id)


def read_one_page(
    settings: Settings, job: Job, url: str, kind: Kind, needs: Needs = CONTENT
) -> tuple[Result, policy.Step]:
    """With no daemon, and to the end of its redirects. Raises LoginFailed.

    A page alone needs no delay. One that logs in or is rendered keeps the job's.
    """
    is_paced = job.renders or job.fetch.login is not None
    if not is_paced:
        job = replace(job, politeness=replace(job.politeness, delay=0.0))
        settings = replace(settings, politeness=replace(settings.politeness, min_delay=0.0))
    hosts = {host_of(each) for each in (url, *job.named_urls)}
    with _engine_for(settings, hosts) as engine, one_page(engine, job, needs) as page:
        if job.fetch.login:
            from crawld.login.conversation import Conversation  # `requests` is slow to load

            conversation = Conversation(page.client)
            conversation.submit(conversation.fill_in_form())
        return follow(task_for(url, kind), lambda task: page.get(task, is_paced=is_paced))


def why_unread(step: policy.Step) -> str:
    if step.wall:
        return f"this is not the page, but {step.detail or 'a sign-in form'}"
    return f"{step.outcome}: {step.detail}" if step.detail else f"status {step.status}"


@contextmanager
def _engine_for(settings: Settings, hosts: set[str]) -> Iterator[Fetching]:
    """Its folder holds only large bodies."""
    with tempfile.TemporaryDirectory() as data:
        settings = replace(settings, data=data)
        settings.scratch_dir.mkdir(parents=True)
        engine = Fetching(CurrentSettings(settings), hosts)
        engine.children.forks = True
        for host in hosts:
            engine.frontier.visit(host, now=-math.inf)  # so that its first request owes no delay
        engine.start_fetching()
        try:
            yield engine
        finally:
            engine.stop_fetching()
