"""Says in words what a job waits for, and why a URL was or was not fetched."""

from collections.abc import Iterable, Iterator, Mapping

from crawld.frontier.lane import Lane
from crawld.frontier.refusals import refusal_of
from crawld.frontier.rules import Rules
from crawld.frontier.scheduling.scheduler import HostScheduler
from crawld.model.concerns import about_held
from crawld.model.job import Job, ScopeRules
from crawld.model.scope import Scope
from crawld.model.status import ENDED, JobStatus
from crawld.model.units import format_duration, plural
from crawld.model.url import trap_in
from crawld.model.work import Kind, task_for
from crawld.store.database import Tx
from crawld.store.lookup import Finding, LastVisit, UrlRow, find
from crawld.store.states import State
from crawld.store.status import first_seeds

MAX_LANES = 10
MOST_SEEDS = 3
WORTH_TELLING = 60.0  # seconds of Retry-After, from which `status` names it


def about_job(
    job: JobStatus, waits: list[str], suspects: int, problem: str | None
) -> Iterator[str]:
    """`suspects` counts its URLs that wait for a trial; `problem` is one on this machine."""
    run = f"run {job.run}"
    pending = f"{plural(job.pending, 'URL')} pending"
    if job.state in ENDED:
        yield f"{run} {job.state}" + (f" ({job.reason})" if job.reason else "")
        if job.paused:
            yield "the job is paused, so no run starts; `crawld resume` lets it"
        elif job.next_run_at:
            yield f"it waits for its schedule: the next run is at {job.next_run_at}"
        else:
            yield "it has no schedule; `crawld trigger` starts a run"
    elif job.state == "due" and job.paused:
        yield f"{run} is due, but the job is paused; `crawld resume` lets it start"
    elif job.state == "due":
        yield f"{run} is due, and waits its turn among the runs that fell due with it"
    elif job.state == "paused":
        yield f"{run} is paused with {pending}; `crawld resume` carries on"
    elif job.state != "running":
        yield f"{run} is ending: what was still waiting expires, and its files are published"
    else:
        yield f"{run} has {pending}"
        yield from waits[:MAX_LANES]
        if len(waits) > MAX_LANES:
            yield f"and {plural(len(waits) - MAX_LANES, 'more origin')}"
    for dead_end in job.dead_ends:
        yield f"a dead end: {dead_end}; {dead_end.advice}"
    if suspects:
        yield f"URLs that were under way in crashes are tried one at a time; {suspects:,} waiting"
    if problem:
        yield problem
    if job.removals_held:
        yield about_held(job)
    yield from (f"{each.destination}: {each.progress}" for each in job.deliveries if each.backlog)


def waits_of(lanes: Iterable[Lane], scheduler: HostScheduler, now: float) -> list[str]:
    def reason_of(lane: Lane) -> str:
        return "; ".join(
            filter(None, [lane.outage.failure_note, scheduler.reason_to_wait(lane, now)])
        )

    reasons = {lane.ref.origin: reason_of(lane) for lane in lanes}
    return sorted(f"{origin}: {reason}" for origin, reason in reasons.items() if reason)


def no_node(job: Job) -> str:
    return f"it waits for a node with the labels {', '.join(job.labels)}; see node.labels"


def about_holders(holders: Mapping[str, int]) -> Iterator[str]:
    """`holders` counts the job's hosts on other nodes."""
    for node, count in sorted(holders.items()):
        yield f"node {node} has {count:,} of its hosts; `crawld explain` there says more"


def long_wait(lanes: Iterable[Lane], now: float) -> str | None:
    """The first of a job's sites that is down, keeps failing, or has asked for a long wait."""
    for lane in lanes:
        outage = lane.outage_note(now)
        if outage:
            return str(outage)
        left = lane.host.asked_until - now
        if left >= WORTH_TELLING:
            return f"{lane.ref.origin} sent Retry-After; {format_duration(round(left))} left"
        if lane.outage.failure_note:
            return f"{lane.ref.origin}: {lane.outage.failure_note}"
    return None


def about_url(found: Finding, in_hand: bool) -> Iterator[str]:
    url = found.url
    row = found.row
    if row is None and found.visit:
        yield from _about_visit(found, found.visit)
        return
    if row is None:
        yield f"{url} is not in run {found.run}: {_absence(found)}"
        return
    yield f"{url} in run {found.run}: {_fate(found, row, in_hand)}"
    if row.attempts and row.state is State.PENDING:
        yield f"the last attempt gave {_answer(row)}"
    yield f"attempts: {row.attempts}"
    yield f"depth {row.depth}, " + (f"linked from {row.referrer}" if row.referrer else "a seed")


def _about_visit(found: Finding, visit: LastVisit) -> Iterator[str]:
    """Of a URL that a job with a budget knows."""
    fate = "read" if visit.was_read else "asked for, and gave no page,"
    yield f"{found.url} was last {fate} in run {visit.run}"
    turn = f"within {format_duration(round(visit.turn_in))}" if visit.turn_in else "in the next run"
    yield f"its turn comes {turn}; news of it, the budget or `crawld trigger` may have it sooner"
    yield f"depth {visit.depth}" + (f", linked from {visit.referrer}" if visit.referrer else "")


def about_seeds(tx: Tx, job: str, run: int) -> list[str]:
    """What became of the first few, in a run that had no use of any."""
    lines = []
    for seed in first_seeds(tx, job, run, MOST_SEEDS):
        found = find(tx, job, seed, run)
        fate = _fate(found, found.row, in_hand=False) if found.row else _absence(found)
        lines.append(f"the seed {found.url}: {fate}")
    return lines


def refusal(url: str, scope: Scope, rules: ScopeRules) -> str | None:
    """The rule that keeps a URL out of a job, if one does."""
    trap = trap_in(url)
    if trap:
        return f"it is past crawld's limit on {trap}, which ends endless URL spaces"
    rule = scope.refusal(url)
    if rule == "scope":
        return f"scope.mode is {rules.mode}, which covers {', '.join(scope.describe()[:5])}"
    if rule == "exclude":
        return f"it matches the pattern '{scope.excluded_by(url)}' of scope.exclude"
    if rule == "include":
        return "it matches no pattern of scope.include"
    return None


def _absence(found: Finding) -> str:
    url = found.url
    if rule := refusal(url, found.scope, found.job.scope):
        return rule
    robots_rule = _robots_rule(found)
    barred = f"; if one did, {robots_rule} would block it" if robots_rule else ""
    harm = refusal_of(task_for(url, Kind.PAGE), found.job, None)
    if harm:
        barred = f"; nor would it be requested, as {harm.detail}"
    return f"it is in scope, but no link that was followed has led to it{barred}"


def _fate(found: Finding, row: UrlRow, in_hand: bool) -> str:
    limits = found.job.limits
    if row.state is State.PARKED:
        if limits.max_depth is not None and row.depth > limits.max_depth:
            return f"not admitted, as it is deeper than limits.max_depth of {limits.max_depth}"
        if found.waits_for_sitemaps:
            return "waiting for the sitemaps, whose lastmod may spare the request"
        return f"not admitted, as limits.max_pages of {limits.max_pages} was reached"
    if found.dead_end:
        return f"parked in a dead end: {found.dead_end}; {found.dead_end.advice}"
    if row.state is State.PENDING:
        if row.due_in:
            return f"to be retried in {format_duration(round(row.due_in, 1))}"
        return "being fetched, or among the next" if in_hand else "waiting its turn"
    if row.state is State.DEFERRED and not row.outcome:
        return "waiting until all pages are fetched, as no page that said something new embeds it"
    if row.outcome == "expired":
        return "expired: it was still waiting when a limit, a cancel or an edit ended it"
    if row.error == "action":
        return f"not requested, as {row.detail}; if it only reads, put it in scope.allow_actions"
    if row.error == "profile":
        lift = "a pattern for it in scope.include, or `profile: none`, has it requested"
        return f"not requested, by {row.detail}; {lift}"
    rule = _robots_rule(found) if (row.outcome, row.error) == ("blocked", "robots") else None
    if rule:
        return f"blocked by {rule}"
    return f"{row.outcome}: {_answer(row)}" if row.outcome else "waiting for the seeds"


def _answer(row: UrlRow) -> str:
    parts = [
        row.status and f"status {row.status}",
        row.redirect and f"to {row.redirect}",
        row.error and f"{row.error} ({row.detail})",
        row.wall == "challenge" and row.detail,
        row.wall == "login" and "a sign-in form",
        not row.error and not row.wall and row.detail,
    ]
    return ", ".join(part for part in parts if isinstance(part, str))


def _robots_rule(found: Finding) -> str | None:
    job = found.job
    obeyed = found.robots if job.politeness.robots else None
    pattern = Rules(obeyed).disallowing(found.url) if obeyed else None
    return pattern and f"'Disallow: {pattern}' in robots.txt"
