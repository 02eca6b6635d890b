"""The outcome policy: pure functions from what happened to what happens next."""

import math
from datetime import UTC
from typing import Literal

import msgspec

from crawld.model import robots
from crawld.model import url as urls
from crawld.model.cookies import passed_on
from crawld.model.http import Failure, Response
from crawld.model.job import Job
from crawld.model.parsing import HTML_TYPES, PageWarning
from crawld.model.robots import Robots
from crawld.model.work import HARMS, PARKING, Chain, Kind, Outcome, Result, Task, Verdict

REDIRECTS = (301, 302, 303, 307, 308)
MAX_RETRY_WAIT = 300.0

_DAY = 86400.0


class Step(msgspec.Struct, frozen=True):
    """A row's next state.

    `retry` leaves it pending, `done` ends it, and `follow` defers its record while the chain
    goes on to `redirect`, because the chain may return to this URL and replace the record.
    """

    action: Literal["retry", "done", "follow"]
    attempts: int
    outcome: Outcome = "fetched"
    status: int | None = None
    error: str | None = None
    detail: str | None = None
    wait: float = 0.0  # before the retry
    host_wait: float = 0.0  # before anything else from this host
    redirect: str | None = None
    chain: Chain = Chain()
    robots: Robots | None = None  # what a robots.txt row learnt
    forget: bool = False  # what was known of the page is of no use
    wall: PageWarning | None = None  # what answered in the page's place
    by_script: bool = False  # the redirect is a script's, which may have any passing reason
    parks: bool = False  # the retry waits among the rows of a dead end

    @property
    def succeeded(self) -> bool:
        """Whether it gave a page. A refresh that redirects has a status of success, but none."""
        if self.redirect or self.wall == "challenge":
            return False
        return self.status is not None and 200 <= self.status < 300

    @property
    def was_read(self) -> bool:
        """Whether it gave the page that was asked for. A sign-in form has links, but is not it."""
        return self.succeeded and not self.error and not self.wall


class _DeferredRecord(msgspec.Struct):
    status: int
    redirect: str


def next_step(result: Result) -> Step:
    answer = result.answer
    task = result.task
    if task.deferred_record:
        record = msgspec.json.decode(task.deferred_record, type=_DeferredRecord)
        return Step("done", task.attempts, "fetched", record.status, redirect=record.redirect)
    if answer is PARKING:
        return Step("retry", task.attempts, parks=True)
    if isinstance(answer, Verdict):
        step = Step("done", task.attempts, answer.outcome, None, answer.error, answer.detail)
    elif isinstance(answer, Failure):
        step = _after_failure(result, answer)
    else:
        step = _after(result, answer)
    if task.method == "HEAD" and not isinstance(answer, Verdict) and _deserves_get(result, step):
        return Step("retry", task.attempts, wait=step.wait, host_wait=step.host_wait)
    if task.kind is Kind.ROBOTS and step.action == "done" and step.outcome != "expired":
        return msgspec.structs.replace(step, robots=_robots_from(result, step))
    return step


def _deserves_get(result: Result, step: Step) -> bool:
    """Many servers get HEAD wrong, so only GET can show that a link is broken."""
    return step.outcome == "failed" or (step.status or 0) >= 300 or _has_anchors(result)


def _has_anchors(result: Result) -> bool:
    """Whether it is a page that is only checked, and whose anchors are wanted."""
    answer = result.answer
    is_page = isinstance(answer, Response) and answer.media_type in HTML_TYPES
    return is_page and result.task.wants_anchors


def is_transient(status: int) -> bool:
    return status in (408, 429) or 500 <= status <= 599


def wants_parsing(result: Result) -> bool:
    """Whether the body will be used: not if the URL is to be retried or only points elsewhere."""
    response = result.answer
    if not isinstance(response, Response) or response.challenge:
        return False
    if result.task.kind is Kind.CHECK:
        is_read = result.task.is_css or (_has_anchors(result) and result.task.method == "GET")
        return is_read and response.status == 200
    if 200 <= response.status < 300 or result.revalidated:
        return True
    return result.task.kind.has_record and response.status >= 400 and not _may_retry(result)


def host_wait(response: Response, job: Job) -> float:
    """Seconds for which the host asked to be left alone."""
    value = response.header("retry-after") if is_transient(response.status) else None
    if not value:
        return 0.0
    seconds = retry_after(value, response.header("date"), response.fetched_at)
    # One mistaken header must not shut a host out of later runs for years.
    max_wait = job.politeness.max_wait
    patience = 30 * _DAY if max_wait is None else max_wait
    longest = max(_DAY, 2 * patience)
    return min(seconds, longest)


def retry_after(value: str, date: str | None, now: float) -> float:
    """The seconds that a Retry-After header asks for. `date` is the response's Date header."""
    try:
        seconds = float(value)
    except ValueError:
        # A date is measured against the server's own clock, which may be off.
        now = _http_date(date or "") or now
        seconds = (_http_date(value) or now) - now
    return 0.0 if math.isnan(seconds) else max(0.0, seconds)


def backoff(earlier_failures: int, most: float) -> float:
    """Seconds until the next try: 1, 2, 4 and so on."""
    return min(2.0 ** min(earlier_failures, 30), most)


def too_long(wait: float, job: Job) -> bool:
    return job.politeness.max_wait is not None and wait > job.politeness.max_wait


def _http_date(text: str) -> float | None:
    from email.utils import parsedate_to_datetime  # slow to load

    try:
        date = parsedate_to_datetime(text)
        return (date if date.tzinfo else date.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None


def _may_retry(result: Result) -> bool:
    answer = result.answer
    job = result.run.job
    if isinstance(answer, Response) and not is_transient(answer.status):
        return False
    if isinstance(answer, Response) and too_long(host_wait(answer, job), job):
        return False
    return result.excused or result.task.attempts < job.fetch.retries


def _retry(result: Result, step: Step, at_least: float = 0.0) -> Step:
    task = result.task
    # Spread by row, so that URLs that failed together do not come back together.
    gap = backoff(task.attempts, MAX_RETRY_WAIT) * (1 + task.id % 16 / 100)
    return msgspec.structs.replace(
        step,
        action="retry",
        attempts=task.attempts + (not result.excused),
        wait=max(step.host_wait, at_least, 0.0 if result.excused else gap),
    )


def _after_failure(result: Result, failure: Failure) -> Step:
    attempts = result.task.attempts
    if failure.error == "address":
        return Step("done", attempts, "blocked", None, "address", failure.detail)
    if failure.error == "local":
        return Step("retry", attempts, "failed", None, "internal", failure.detail, wait=1.0)
    step = Step("done", attempts + 1, "failed", None, failure.error, failure.detail)
    return _retry(result, step) if _may_retry(result) else step


def _after(result: Result, response: Response) -> Step:
    task = result.task
    job = result.run.job
    status = response.status
    attempts = task.attempts + 1
    if response.challenge:  # asking again would be trying to get past it
        challenge = f"a bot challenge by {response.challenge}"
        step = Step("done", attempts, "fetched", status, detail=challenge, wall="challenge")
        return msgspec.structs.replace(step, host_wait=host_wait(response, job))
    if result.turned_away:
        target = target_of(result)
        return Step("done", attempts, "fetched", status, redirect=target, wall="login")
    asks_to_sign_in = result.parsed is not None and result.parsed.warning == "login"
    wall: PageWarning | None = "login" if asks_to_sign_in else None
    known = result.revalidated
    if known:
        if result.parsed and (result.parsed.lost or result.parsed.error):
            return Step("retry", task.attempts, forget=True)
        return Step("done", attempts, "fetched", known.status, wall=wall)
    target = target_of(result)
    if target:
        step = _after_redirect(result, response, _cleaned(target, task, job))
        return msgspec.structs.replace(step, by_script=result.rendered is not None)
    if result.rendering and result.rendering.problem:
        rendering = result.rendering
        step = Step("done", attempts, "fetched", status, "render", rendering.problem)
        may_retry = task.attempts < job.fetch.retries and not too_long(rendering.retry_in, job)
        return (
            _retry(result, step, rendering.retry_in) if rendering.may_pass and may_retry else step
        )
    detail = result.parsed.error if result.parsed else None
    error = "plugin" if result.parsed and result.parsed.blames_plugin else detail and "parse"
    step = Step("done", attempts, "fetched", status, error, detail, wall=wall)
    if not is_transient(status):
        return step
    step = msgspec.structs.replace(step, host_wait=host_wait(response, job))
    return _retry(result, step) if _may_retry(result) else step


def target_of(result: Result) -> str | None:
    """Where it redirects to: by its status, by a refresh or by a script."""
    response = result.answer
    if isinstance(response, Response) and response.status in REDIRECTS:
        return location_of(response, result.task.url)
    if result.rendered and result.rendered.navigation:
        return result.rendered.navigation
    return result.parsed.redirect if result.parsed else None


def fragment_of_target(result: Result) -> str | None:
    """The fragment that its redirect names, which takes the place of a link's own."""
    response = result.answer
    if isinstance(response, Response) and response.status in REDIRECTS:
        return urls.fragment_in(urls.from_header(response.header("location") or ""))
    if result.rendered and result.rendered.navigation:
        return result.rendered.fragment
    return result.parsed.redirect_fragment if result.parsed else None


def location_of(response: Response, base: str) -> str | None:
    location = response.header("location") if response.status in REDIRECTS else None
    if not location:
        return None
    try:
        return urls.resolve(urls.from_header(location), base)
    except ValueError:
        return None


def _cleaned(target: str, task: Task, job: Job) -> str:
    """An asset keeps its parameters, since a replayed page is sent to the URL as written."""
    if not target.startswith(urls.WEB):
        return target
    is_asset = task.embedded or task.kind is Kind.ASSET
    return urls.cleaner(() if is_asset else job.scope.drop_params)(target)


def _after_redirect(result: Result, response: Response, target: str) -> Step:
    task = result.task
    job = result.run.job
    status = response.status
    attempts = task.attempts + 1
    if not target.startswith(urls.WEB):
        return Step("done", attempts, "fetched", status, redirect=target)
    keeping = task.keeping(job)
    passing = passed_on(task.chain.passing, task.url, response, keeping)
    chain = Chain(
        hops=(*task.chain.hops, (task.id, task.url)),
        cookie=task.chain.cookie or ("set-cookie" in response.headers and keeping != "none"),
        passing=result.rendering.passing if result.rendering else passing,
    )
    most = robots.MAX_REDIRECTS if task.kind is Kind.ROBOTS else job.fetch.max_redirects
    if len(chain.hops) > most:
        detail = f"more than {most} redirects"
    elif not chain.cookie and chain.row_of(target) is not None:
        detail = "a redirect loop"
    else:
        return Step("follow", attempts, "fetched", status, redirect=target, chain=chain)
    return Step("done", attempts, "failed", status, "redirects", detail, redirect=target)


def _robots_from(result: Result, step: Step) -> Robots:
    """RFC 9309, 2.3.1: an unavailable file allows all, and an unreachable one nothing."""
    if step.error in HARMS:  # it redirects to one, so there is no such file
        return Robots()
    if step.status is None:
        return Robots(error=step.error, detail=f"robots.txt: {step.detail}")
    stands_in = step.status == 202 or (step.wall == "challenge" and step.status < 400)
    if stands_in or step.status == 429 or step.status >= 500:
        cause = f", with {step.detail}" if step.wall else ""
        return Robots(error="robots", detail=f"robots.txt answered {step.status}{cause}")
    if step.error == "parse":
        return Robots(error="robots", detail=f"robots.txt: {step.detail}")
    return (result.parsed and result.parsed.robots) or Robots()
