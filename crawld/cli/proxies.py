"""Says so when the environment names a proxy, since crawld takes one only from a job."""

import logging
import os
from collections.abc import Sequence

from crawld.model.job import Job
from crawld.model.url import authority_of

log = logging.getLogger(__name__)

_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")


def warn_if_ignored(jobs: Sequence[Job] | None = None) -> None:
    """`jobs` is None for a daemon, whose jobs are still to come. The value may hold a password."""
    names = [name for name in _VARIABLES if os.environ.get(name)]
    if names and (jobs is None or any(map(_passes_the_proxy_by, jobs))):
        fix = "to use a proxy, set fetch.proxy in the job file"
        log.warning("%s is set, but crawld does not use it; %s", names[0], fix)


def _passes_the_proxy_by(job: Job) -> bool:
    """Whether it goes straight to a seed that NO_PROXY does not exempt."""
    from urllib.request import proxy_bypass  # slow to load

    return not job.fetch.proxy and not all(proxy_bypass(authority_of(url)) for url in job.seeds)
