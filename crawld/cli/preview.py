"""`crawld preview`: one page through the real fetching and parsing, with nothing stored."""

import contextlib
import tempfile
import time
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from crawld.cli import logs, proxies, views
from crawld.fetch.client import Client
from crawld.fetch.cookies import Cookies
from crawld.fetch.guard import Guard
from crawld.fetch.profile import Profile
from crawld.fetch.tls import Trust
from crawld.frontier.rules import Rules
from crawld.model import leads, listings, policy
from crawld.model.http import Failure, Response
from crawld.model.job import Job
from crawld.model.parsing import Choice, Parsed
from crawld.model.record import record_line
from crawld.model.robots import Robots
from crawld.model.scope import Scope
from crawld.model.settings import Settings
from crawld.model.units import printable
from crawld.model.url import cleaner, host_of, origin_of
from crawld.model.work import Kind, Result, Run, Task, Verdict
from crawld.outputs.table import needs_of
from crawld.runtime.child import ChildDied, Children
from crawld.runtime.deadline import given
from crawld.runtime.scratch import Scratch
from crawld.stages import parser


class _Visit:
    def __init__(self, job: Job, settings: Settings, url: str, scratch: Path) -> None:
        self.children = Children(parser.CHILD_MODULE)
        self._job = job
        self._run = Run(0, 0, replace(job, fetch=replace(job.fetch, retries=0)), 0)
        self._needs = needs_of(job)._replace(content=True, explain=True)
        guard = Guard(settings.network.allow, map(host_of, (url, *job.seeds)))
        self._client = Client(guard, Trust(settings.network.ca_file), Scratch(scratch))
        self._profile = Profile(job, settings)
        self._cookies = Cookies()
        self._parse_time = settings.pools.parser.timeout
        self._rules: dict[str, Rules] = {}

    def follow(self, url: str, kind: Kind) -> tuple[Result, policy.Step]:
        """To the end of its redirects."""
        task = Task(0, 0, 0, "", 0, 0, url, kind, 0)
        while True:
            result = self._get(task)
            step = policy.next_step(result)
            if step.action != "follow":
                return result, step
            task = replace(task, url=step.redirect, referrer=task.url, chain=step.chain)

    def _get(self, task: Task) -> Result:
        result = Result(task, self._run, self._refusal(task) or self._fetch(task))
        if policy.wants_parsing(result):
            parsed = Parsed(error="the parser ran out of time or memory")
            with given(self._parse_time), contextlib.suppress(ChildDied):
                parsed = parser.ask(self.children, result, self._needs, Path())
            result.parsed = parser.with_headers(parsed, result)
        return result

    def _refusal(self, task: Task) -> Verdict | None:
        if task.kind is Kind.ROBOTS or not self._job.politeness.robots:
            return None
        origin = origin_of(task.url)
        if origin not in self._rules:
            robots = self.follow(f"{origin}/robots.txt", Kind.ROBOTS)[1].robots
            self._rules[origin] = Rules(robots or Robots())
        return self._rules[origin].verdict(task.url)

    def _fetch(self, task: Task) -> Response | Failure:
        with given(self._job.fetch.timeout):
            answer = self._client.fetch(self._cookies.attach(0, self._profile.request(task)))
            if isinstance(answer, Response):
                self._cookies.learn(0, task.url, answer)
            return answer
        return Failure("timeout", "no whole response within fetch.timeout")


def preview(settings: Settings, job: Job, url: str, as_json: bool) -> int:
    logs.start("warning")
    proxies.warn_if_ignored([job])
    clean = cleaner(job.scope.drop_params)
    url = clean(url)
    is_seed = url in map(clean, job.seeds)
    with tempfile.TemporaryDirectory() as scratch:
        visit = _Visit(job, settings, url, Path(scratch))
        result, step = visit.follow(url, Kind.SEED if is_seed else Kind.PAGE)
        visit.children.trim()
    record = msgspec.json.decode(record_line(result, step, time.time()))
    parsed = result.parsed or Parsed()
    links = _links(job, parsed, result.task.kind, _scope(job, url, result))
    if as_json:
        views.print_json({"record": record, "main": parsed.choice, "links": links})
    else:
        _show_record(record, job.content)
        if parsed.choice:
            _show_choice(parsed.choice)
        _show_links(links)
    if parsed.main_missing:
        views.say(
            "crawld: extract.main matches nothing, so the content is crawld's guess", err=True
        )
    if parsed.warning == "empty":
        views.say(f"crawld: no text was found. {views.WHY_EMPTY}", err=True)
    if step.wall:
        views.say(f"crawld: this is not the page, but {step.detail or 'a sign-in form'}", err=True)
    if step.error:
        views.say(f"crawld: {result.task.url}: {step.outcome}: {step.detail}", err=True)
    return 0 if step.was_read else 1


def _scope(job: Job, url: str, result: Result) -> Scope:
    """As a run would have it, once `url` has led to `result`."""
    scope = Scope(job.scope, job.seeds)
    if result.task.kind is Kind.SEED:
        root = result.task.url
        if result.parsed and result.parsed.is_sitemap:
            root = listings.root_of(root, result.parsed)
        scope.move(url, root)
    return scope


def _links(job: Job, parsed: Parsed, kind: Kind, scope: Scope) -> list[dict[str, str | None]]:
    """Each link, with the rule that would keep it out of a run."""
    outlinks = leads.outlinks_of(parsed, kind, job)
    found = leads.leads_of(outlinks, scope)
    barred = set(leads.nofollow_links(parsed, kind, job)) - set(found.assets)
    skipped = dict.fromkeys(barred, "nofollow") | found.skipped
    urls = parsed.sitemaps + parsed.links + outlinks.level
    return [{"url": url, "skipped": skipped.get(url)} for url in dict.fromkeys(urls)]


def _show_record(record: dict[str, object], content: str) -> None:
    body = record.pop(content, None)
    chunks = record.pop("chunks", None)
    fields = record.pop("fields")
    assert isinstance(fields, dict)
    for name, value in record.items():
        if value and name not in ("job", "id", "digest", "fetched_at"):
            views.say(f"{name}: {value}")
    for name, value in fields.items():
        views.say(f"fields.{name}: {'(nothing matches)' if value is None else value}")
    if isinstance(body, str):
        click.echo(f"\n--- {content} ---")
        click.echo("\n".join(map(printable, body.expandtabs().splitlines())))
    if isinstance(chunks, list):
        click.echo(f"\n--- {views.plural(len(chunks), 'chunk')} ---")
        for chunk in chunks:
            headings = " > ".join(chunk["headings"])
            views.say(f"{len(chunk['text']):>6,}  {chunk['url']}  {headings}".rstrip())


def _show_choice(choice: Choice) -> None:
    click.echo("\n--- main content ---")
    for element in choice.elements:
        views.say(f"chosen: {element}")
    for pruned in choice.pruned:
        views.say(f"pruned: {pruned.element} ({pruned.why}): {pruned.text}")


def _show_links(links: list[dict[str, str | None]]) -> None:
    click.echo(f"\n--- {views.plural(len(links), 'link')} ---")
    for link in links:
        views.say(
            f"{link['url']}  (skipped: {link['skipped']})" if link["skipped"] else f"{link['url']}"
        )
