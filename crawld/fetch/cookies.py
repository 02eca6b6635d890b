"""Cookies: one jar for each run and registrable domain, since a single one slows every request."""

import re
from collections.abc import Container, Iterable

import msgspec

from crawld.fetch.jar import CappedJar
from crawld.model.cookies import Keeping
from crawld.model.http import Failure, Passing, Request, Response
from crawld.model.job import Job
from crawld.model.url import domain_of, host_of
from crawld.model.work import Jar, Subrequest, Task
from crawld.runtime.regex import regex

_COOKIE_HEADER = regex(r"^cookie:(.*)", re.I | re.M)


class Cookies:
    """The jars that are in use. The store has every jar, as of its last commit."""

    def __init__(self) -> None:
        self._runs: dict[int, dict[str, CappedJar]] = {}

    def load(self, saved: Jar) -> None:
        jars = self._runs.setdefault(saved.run, {})
        if saved.domain not in jars or jars[saved.domain].version < saved.version:
            jars[saved.domain] = CappedJar(saved.domain, saved.version, saved.cookies)

    def replace(self, run: int, saved: Iterable[Jar]) -> None:
        """A login has made these the run's cookies, whatever it had."""
        self._runs.pop(run, None)
        for jar in saved:
            self.load(jar)

    def saved(self, run: int) -> list[Jar]:
        jars = self._runs.get(run, {})
        return [Jar(run, domain, jar.version, jar.saved) for domain, jar in jars.items()]

    def saved_for(self, run: int, url: str) -> Jar | None:
        jar = self._jar(run, url)
        return Jar(run, _domain(url), jar.version, jar.saved) if jar else None

    def for_scripts(self, run: int, url: str, passing: Passing = ()) -> list[tuple[str, str]]:
        jar = self._jar(run, url, passing)
        return jar.for_scripts(url) if jar else []

    def attach(
        self, run: int, request: Request, passing: Passing = (), own_win: bool = False
    ) -> Request:
        """With `own_win`, a cookie that the request has already is not added from the jar."""
        jar = self._jar(run, request.url, passing)
        if not jar:
            return request
        own = [value for name, value in request.headers if name.lower() == "cookie"]
        header = jar.header(request.url, _names_in(own) if own_win else ())
        if not header:
            return request
        others = tuple(pair for pair in request.headers if pair[0].lower() != "cookie")
        cookie = ("Cookie", "; ".join([*own, header]))
        return msgspec.structs.replace(request, headers=(*others, cookie))

    def request_of(self, subrequest: Subrequest) -> Request:
        if not subrequest.with_cookies:
            return subrequest.request
        return self.attach(subrequest.run.id, subrequest.request, subrequest.passing, own_win=True)

    def learn_from_subrequest(
        self, subrequest: Subrequest, answer: Response | Failure | None
    ) -> None:
        if isinstance(answer, Response) and subrequest.with_cookies:
            self.learn(subrequest.run.id, subrequest.request.url, answer, subrequest.keeping)

    def learn_from_row(self, task: Task, job: Job, response: Response) -> Jar | None:
        given: Container[str] = ()
        if "set-cookie" in response.headers and job.fetch.gives_cookies:
            sent = _COOKIE_HEADER.findall(response.request_head.decode("latin-1"))
            given = _names_in(sent) - _names_in(value for _, value in task.chain.passing)
        return self.learn(task.run, task.url, response, task.keeping(job), given)

    def learn(
        self, run: int, url: str, response: Response, keeping: Keeping, given: Container[str] = ()
    ) -> Jar | None:
        """The jar to save, if the response changed it."""
        values = response.headers.get("set-cookie")
        if not values or keeping == "none":
            return None
        domain = _domain(url)
        jar = self._jar(run, url) or CappedJar(domain)
        if not jar.learn(url, values, keeping, given):
            return None
        self._runs.setdefault(run, {})[domain] = jar
        jar.version += 1
        return Jar(run, domain, jar.version, jar.saved)

    def __bool__(self) -> bool:
        return bool(self._runs)

    def keep_only(self, wanted: Container[tuple[int, str]], whole: Container[int] = ()) -> None:
        """Keep the jars of these runs and domains, and of the `whole` runs. The store has all."""
        kept = {
            run: {d: jar for d, jar in jars.items() if run in whole or (run, d) in wanted}
            for run, jars in self._runs.items()
        }
        self._runs = {run: jars for run, jars in kept.items() if jars}

    def _jar(self, run: int, url: str, passing: Passing = ()) -> CappedJar | None:
        jars = self._runs.get(run)
        jar = jars.get(_domain(url)) if jars else None
        return (jar or CappedJar(_domain(url))).with_passing(passing) if passing else jar


def _names_in(headers: Iterable[str]) -> set[str]:
    return {pair.partition("=")[0].strip() for header in headers for pair in header.split(";")}


def _domain(url: str) -> str:
    return domain_of(host_of(url))
