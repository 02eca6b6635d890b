"""The jobs of a soak."""

from typing import NamedTuple

from tests.support.audits.jobs import audited_job
from tests.support.soak.daemon import FETCH_TIMEOUT
from tests.support.soak.web import ChangingSite

KEEP_RUNS = 8  # they outlast a cut-off, after which a destination may need them again
BUDGET = 5
MAX_AGE = 60  # seconds, which is longer than a page goes without a change
KEEP_HISTORY = 120  # seconds, so that site.sqlite has stopped growing before it is measured


class Plan(NamedTuple):
    """`hanging` are seeds that never answer. Every other URL of the job is on `site`."""

    name: str
    site: ChangingSite
    hanging: tuple[str, ...] = ()
    has_budget: bool = False

    @property
    def job(self):
        fetch = {"timeout": FETCH_TIMEOUT}
        if self.hanging:
            fetch |= {"retries": 1, "max_outage": 0}
        recrawl = {"budget": BUDGET, "max_age": MAX_AGE, "feeds": [self.site.feed]}
        return audited_job(
            self.site.home,
            *self.hanging,
            name=self.name,
            schedule={"every": 5},
            keep_runs=KEEP_RUNS,
            politeness={"per_host": 3},
            fetch=fetch,
            render={"when": "needed" if self.site.has_shells else "never"},
            sqlite={"keep_history": KEEP_HISTORY},
            **({"recrawl": recrawl} if self.has_budget else {"outputs": ["links"]}),
        )
