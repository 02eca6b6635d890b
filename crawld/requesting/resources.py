"""All that this node holds for a run's requests, from `open` until `drop`."""

from collections.abc import Hashable
from typing import NamedTuple

from cachetools import LRUCache

from crawld.fetch.cookies import Cookies
from crawld.frontier.frontier import Frontier
from crawld.frontier.subrequests import Subrequests
from crawld.model.http import Request
from crawld.model.rendering import Loaded
from crawld.model.url import domain_of
from crawld.model.work import Run, Task
from crawld.node.current_settings import CurrentSettings
from crawld.requesting.client import KnownRules, RunClient
from crawld.runtime.child import Children
from crawld.runtime.pool import CalledOff

ASSET_BYTES = 100_000_000  # large bodies are in temporary files


class _Asset(NamedTuple):
    """A script, a style or an image that a page has loaded."""

    asker: Hashable  # all about the page that could have changed the response
    loaded: Loaded
    size: int


class RunResources:
    """Each run's client, cookies and cached assets. Runs share only the cache's room."""

    def __init__(
        self, settings: CurrentSettings, subrequests: Subrequests, children: Children
    ) -> None:
        self.cookies = Cookies()
        self._assets: LRUCache[tuple[int, str], _Asset] = LRUCache(ASSET_BYTES, lambda e: e.size)
        self._clients: dict[int, RunClient] = {}
        self._settings = settings
        self._subrequests = subrequests
        self._children = children

    def equipped(self, run: Run) -> Run:
        """With this node's profiles and plug-ins."""
        return self._settings.plugins.give_to(self._settings.profiles.give_to(run))

    def open(self, run: Run, rules: KnownRules | None = None) -> None:
        """Read its secrets, for the first time or afresh. Raises Invalid."""
        self._settings.profiles.check(run.job.profile)
        self._settings.plugins.check(run.job.plugins)
        settings = self._settings.get()
        if run.id in self._clients:
            self._clients[run.id].configure(settings)
        else:
            rules = rules or KnownRules()
            self._clients[run.id] = RunClient(
                run, settings, self._subrequests, self._children, rules
            )

    def drop(self, run: int) -> None:
        self._clients.pop(run, None)
        for key in [key for key in self._assets if key[0] == run]:
            del self._assets[key]
        self.cookies.replace(run, [])

    def client_of(self, run: Run) -> RunClient:
        """Raises CalledOff once it has been dropped."""
        client = self._clients.get(run.id)
        if not client or self._subrequests.is_closed:
            raise CalledOff
        if run.edition > client.run.edition:
            client.run = run
        return client

    def request_for(self, task: Task) -> Request:
        """Still without cookies, which may change while it waits."""
        return self._clients[task.run].builder.request(task)

    def asset(self, run: int, url: str, asker: Hashable = None) -> Loaded | None:
        """With no `asker`, whoever it was for."""
        entry = self._assets.get((run, url))
        return entry.loaded if entry and asker in (None, entry.asker) else None

    def keep_asset(self, run: int, loaded: Loaded, asker: Hashable) -> None:
        entry = _Asset(asker, loaded, loaded.response.weight + 5000)
        if run in self._clients and entry.size <= self._assets.maxsize:
            self._assets[run, loaded.request.url] = entry

    def unload_idle_cookies(self, frontier: Frontier) -> None:
        """Those of domains without a lane, which the store has. Some runs need all theirs."""
        if self.cookies:
            refs = (lane.ref for lane in frontier.lanes.values())
            runs = (client.run for client in self._clients.values())
            whole = {run.id for run in runs if run.job.fetch.login or run.is_on_demand}
            self.cookies.keep_only({(ref.run, domain_of(ref.host)) for ref in refs}, whole)
