"""Checks a job's `recrawl` against its other keys."""

import re

from crawld.config.binder import Binder
from crawld.model.job import Job, Recrawl
from crawld.model.units import format_duration
from crawld.model.updates import NO_LINK_REPORT
from crawld.runtime.regex import regex

_MAY_BE_SITEMAP = regex(r"sitemap|\.xml|\.gz", re.I)


def check_recrawl(job: Job, binder: Binder) -> None:
    recrawl = job.recrawl
    key = "recrawl.trust_lastmod"
    if recrawl.trust_lastmod and job.updates:
        binder.problem(key, "has no effect with a budget, which goes by those dates; remove it")
    elif recrawl.trust_lastmod and not job.revalidates:
        binder.problem(key, "has no effect with warc.revisits: none; remove one")
    elif recrawl.trust_lastmod and not (
        job.sitemaps or any(map(_MAY_BE_SITEMAP.search, job.seeds))
    ):
        binder.problem(key, "has no effect without a sitemap; set sitemaps: true")
    if job.updates:
        _check_budget(job, binder)
    elif not binder.faulted("recrawl.budget"):
        for name in ("max_age", "feeds"):
            if getattr(recrawl, name) != getattr(Recrawl(), name):
                binder.problem(f"recrawl.{name}", "has no effect without recrawl.budget; set that")


def _check_budget(job: Job, binder: Binder) -> None:
    if "links" in job.outputs:
        binder.problem("recrawl.budget", NO_LINK_REPORT)
    if job.changes.remove_after:
        cause = "an update run cannot tell that nothing links to a page"
        binder.problem(
            "changes.remove_after", f"cannot go with recrawl.budget: {cause}; remove one"
        )
    if job.keep_runs and "changes" not in job.outputs and not binder.faulted("outputs"):
        cause = "would delete the only copy of the pages that later runs do not ask for"
        binder.problem(
            "keep_runs",
            f'with recrawl.budget, {cause}; add "changes" to the outputs, or remove one',
        )
    every = job.schedule.longest_gap() if job.schedule else 0
    if every > job.recrawl.max_age:
        cause = f"cannot be kept, since runs are up to {format_duration(every)} apart"
        binder.problem("recrawl.max_age", f"{cause}; raise it, or run the job more often")
