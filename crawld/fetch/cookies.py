"""Cookies: one jar for each run and registrable domain, since a single one slows every request."""

from collections.abc import Container

import msgspec

from crawld.fetch.jar import CappedJar
from crawld.model.http import Request, Response
from crawld.model.url import domain_of, host_of
from crawld.model.work import Jar


class Cookies:
    """The jars that are in use. The store has every jar, as of its last commit."""

    def __init__(self) -> None:
        self._runs: dict[int, dict[str, CappedJar]] = {}

    def load(self, saved: Jar) -> None:
        jars = self._runs.setdefault(saved.run, {})
        if saved.domain not in jars or jars[saved.domain].version < saved.version:
            jars[saved.domain] = CappedJar(saved.domain, saved.version, saved.cookies)

    def attach(self, run: int, request: Request) -> Request:
        jars = self._runs.get(run)
        jar = jars.get(_domain(request.url)) if jars else None
        header = jar.header(request.url) if jar else None
        if not header:
            return request
        own = [value for name, value in request.headers if name.lower() == "cookie"]
        others = tuple(pair for pair in request.headers if pair[0].lower() != "cookie")
        cookie = ("Cookie", "; ".join([*own, header]))
        return msgspec.structs.replace(request, headers=(*others, cookie))

    def learn(self, run: int, url: str, response: Response) -> Jar | None:
        """The jar to save, if the response changed it."""
        values = response.headers.get("set-cookie")
        if not values:
            return None
        domain = _domain(url)
        jars = self._runs.setdefault(run, {})
        jar = jars.get(domain) or jars.setdefault(domain, CappedJar(domain))
        if not jar.learn(url, values):
            return None
        jar.version += 1
        return Jar(run, domain, jar.version, jar.saved)

    def __bool__(self) -> bool:
        return bool(self._runs)

    def keep_only(self, wanted: Container[tuple[int, str]]) -> None:
        """Forget all jars but those of these runs and domains; the store still has them."""
        kept = {
            run: {domain: jar for domain, jar in jars.items() if (run, domain) in wanted}
            for run, jars in self._runs.items()
        }
        self._runs = {run: jars for run, jars in kept.items() if jars}


def _domain(url: str) -> str:
    return domain_of(host_of(url))
