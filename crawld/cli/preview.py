"""`crawld preview`: shows the record and the links that one page would give."""

import time

import click
import msgspec

from crawld.api.one_page import read_one_page, why_unread
from crawld.cli import logs, proxies, views
from crawld.frontier.refusals import refusal_of
from crawld.login.session import LoginFailed
from crawld.model import leads, url_files
from crawld.model.items import PAGE_URL
from crawld.model.job import Job
from crawld.model.parsing import Choice, PageItems, Parsed
from crawld.model.profile import unpack_profiles
from crawld.model.record import record_line
from crawld.model.scope import Scope
from crawld.model.settings import Settings
from crawld.model.units import plural, printable
from crawld.model.url import cleaner
from crawld.model.work import Kind, Result, action_verdict, task_for
from crawld.outputs.table import needs_of

CELL = 50  # characters that are shown

_decode_lines = msgspec.json.Decoder().decode_lines


def preview(settings: Settings, job: Job, url: str, as_json: bool) -> int:
    logs.start("warning")
    proxies.warn_if_ignored([job])
    clean = cleaner(job.scope.drop_params)
    url = clean(url)
    is_seed = url in map(clean, job.seeds)
    kind = Kind.SEED if is_seed else Kind.PAGE
    needs = needs_of(job)._replace(content=True, explain=True)
    try:
        result, step = read_one_page(settings, job, url, kind, needs)
    except LoginFailed as failure:
        views.say(f"crawld: cannot log in: {failure}", err=True)
        return 1
    record = msgspec.json.decode(record_line(result, step, time.time()))
    parsed = result.parsed or Parsed()
    links = _links(job, parsed, result.task.kind, _scope(job, url, result))
    items = {kind: _decode_lines(each.lines) for kind, each in parsed.items.items()}
    if as_json:
        views.print_json({"record": record, "main": parsed.choice, "items": items, "links": links})
    else:
        _show_record(record, job.content)
        if parsed.choice:
            _show_choice(parsed.choice)
        for name, rows in items.items():
            _show_items(name, rows, parsed.items[name])
        _show_links(links)
    if parsed.main_missing:
        views.say(
            "crawld: extract.main matches nothing, so the content is crawld's guess", err=True
        )
    if parsed.warning == "empty":
        views.say(f"crawld: no text was found. {views.WHY_EMPTY}", err=True)
    if step.wall or step.error:
        views.say(f"crawld: {result.task.url}: {why_unread(step)}", err=True)
    return 0 if step.was_read else 1


def _scope(job: Job, url: str, result: Result) -> Scope:
    """As a run would have it, once `url` has led to `result`."""
    scope = Scope(job.scope, job.seeds)
    if result.task.kind is Kind.SEED:
        root = result.task.url
        if result.parsed and result.parsed.is_sitemap:
            root = url_files.root_of(root, result.parsed)
        scope.move(url, root)
    name = result.parsed.profile if result.parsed else None
    for pattern in unpack_profiles(result.run.profiles)[name].scope.also if name else ():
        scope.widen(result.task.url, pattern)
    return scope


def _links(job: Job, parsed: Parsed, kind: Kind, scope: Scope) -> list[dict[str, str | None]]:
    """Each link, with the rule that would keep it out of a run, and an action's sign."""
    outlinks = leads.outlinks_of(parsed, kind, job)
    found = leads.leads_of(outlinks, job, scope)
    barred = set(leads.nofollow_links(parsed, kind, job)) - set(found.assets)
    skipped = dict.fromkeys(barred, "nofollow") | found.skipped
    harms = {url: action_verdict(sign) for url, sign in parsed.actions.items()}
    skipped = {url: leads.rule_for_action(url, job, scope) for url in harms} | skipped
    for url in found.pages + found.assets:
        if harm := refusal_of(task_for(url, Kind.PAGE), job, None):
            harms[url] = harm
            skipped[url] = str(harm.error)
    signs = {url: {"sign": harm.detail} for url, harm in harms.items()}
    for url, rule in leads.unwanted_links(parsed, kind, job).items():
        skipped[url] = scope.refusal(url) or "profile"
        signs[url] = {"sign": rule}
    sitemaps = (
        leads.guessed_sitemaps(parsed, kind, job, scope) if parsed.profile else parsed.sitemaps
    )
    urls = dict.fromkeys([*sitemaps, *parsed.links, *outlinks.level, *harms])
    return [{"url": url, "skipped": skipped.get(url), **signs.get(url, {})} for url in urls]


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
        click.echo(f"\n--- {plural(len(chunks), 'chunk')} ---")
        for chunk in chunks:
            headings = " > ".join(chunk["headings"])
            views.say(f"{len(chunk['text']):>6,}  {chunk['url']}  {headings}".rstrip())


def _show_choice(choice: Choice) -> None:
    click.echo("\n--- main content ---")
    for element in choice.elements:
        views.say(f"chosen: {element}")
    for pruned in choice.pruned:
        views.say(f"pruned: {pruned.element} ({pruned.why}): {pruned.text}")


def _show_items(kind: str, rows: list[dict[str, object]], found: PageItems) -> None:
    click.echo(f"\n--- {plural(len(rows), 'item')} of {kind} ---")
    columns = [name for name in {key: None for row in rows for key in row} if name != PAGE_URL]
    if columns:
        cells = [
            ["" if row.get(c) is None else str(row[c])[:CELL] for c in columns] for row in rows
        ]
        views.table(columns, cells)
    for name in columns:
        unreadable = f", {found.unreadable[name]:,} unreadable" if name in found.unreadable else ""
        views.say(f"{name}: in {found.matched.get(name, 0):,} of {len(rows):,}{unreadable}")


def _show_links(links: list[dict[str, str | None]]) -> None:
    click.echo(f"\n--- {plural(len(links), 'link')} ---")
    for link in links:
        why = "; ".join(filter(None, (link["skipped"], link.get("sign"))))
        views.say(f"{link['url']}  (skipped: {why})" if why else f"{link['url']}")
