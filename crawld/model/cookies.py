"""Which cookies a run keeps, by `fetch.cookies`. The others pass with a chain or a rendering.

A kept cookie changes what every later page says, so one page's `?lang=fi` must not leave one.
"""

from typing import Literal

from crawld.model.http import Passing, Response
from crawld.model.job import Job
from crawld.model.url import host_of

# What is kept of a response's cookies. A login's are kept even in a full jar.
Keeping = Literal["login", "all", "renewals", "none"]

MOST_PASSING = 50
MOST_PASSING_BYTES = 32_000


def keeping_for(job: Job, is_seed: bool) -> Keeping:
    if job.fetch.cookies != "seeds":
        return job.fetch.cookies
    return "all" if is_seed else "renewals"


def passed_on(passing: Passing, url: str, response: Response, keeping: Keeping) -> Passing:
    """With those that the response sets, unless the run's jar has them all. The oldest go."""
    values = response.headers.get("set-cookie")
    if not values or keeping != "renewals":
        return passing
    every = (*passing, *((url, value) for value in values[:MOST_PASSING]))
    newest = {(host_of(source), text.partition("=")[0]): (source, text) for source, text in every}
    kept = list(newest.values())[-MOST_PASSING:]
    while sum(len(source) + len(text) for source, text in kept) > MOST_PASSING_BYTES:
        del kept[0]
    return tuple(kept)
