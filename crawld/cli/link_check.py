"""`crawld links`: one link check of a site or a folder, with no job file.

Its store lasts only as long as it does, so it needs no lock on the data folder.
"""

import os
import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from crawld import daemon
from crawld.cli import (
    foreground,
    inputs,
    link_history,
    link_problems,
    logs,
    proxies,
    static_site,
    views,
)
from crawld.config.binder import read_flag
from crawld.config.job_file import check_again, name_for
from crawld.model import values
from crawld.model.errors import Invalid
from crawld.model.folder import Folder
from crawld.model.hints import is_about_a_server
from crawld.model.job import Job, LinkRules, OutputName, Render, ScopeRules
from crawld.model.settings import Settings
from crawld.model.status import JobStatus, exit_status
from crawld.model.units import plural, printable
from crawld.model.url import host_of, target_of
from crawld.store import jobs as job_store


class Wishes(NamedTuple):
    """The flags of `crawld links`, as they were typed."""

    external: bool
    ignore: Sequence[str]
    base: str | None
    render: str | None
    delay: str | None
    as_json: bool


def check_links(settings: Settings, target: str, wishes: Wishes) -> int:
    logs.start_in_foreground(settings.log)
    patterns = tuple(read_flag("--ignore", each, values.Pattern) for each in wishes.ignore)
    job = Job(
        outputs=(OutputName("links"),),
        content="none",
        links=LinkRules(external=wishes.external, ignore=patterns),
        render=inputs.render_flag(wishes.render) or Render(),
    )
    job = inputs.with_flags(job, {"delay": wishes.delay})
    check_again(job, settings)
    if "://" not in target:
        return _check_folder(settings, job, target, wishes)
    if wishes.base:
        raise Invalid("--base says where a folder will be published; a URL needs none")
    seeds = inputs.seeds_in([target])
    job = replace(job, name=f"links-{name_for(seeds[0])}"[:200], seeds=seeds).without_idle_routes()
    proxies.warn_if_ignored([job])
    with link_history.reports_of(seeds[0], settings.output_dir, job.name) as name:
        return _check(settings, replace(job, name=name), wishes.as_json)


def _check_folder(settings: Settings, job: Job, target: str, wishes: Wishes) -> int:
    if not os.path.isdir(target):
        lack = "it is a file; give its folder" if os.path.exists(target) else "no such folder"
        raise Invalid(f"{target}: {lack}. For a site, give a URL that starts with https://")
    if wishes.delay and not wishes.external and not job.renders:
        raise Invalid("--delay has no effect on a folder without --external")
    base = _base(wishes.base) if wishes.base is not None else None
    mount = target_of(base) if base else "/"
    site = static_site.StaticSite(Path(target), mount, for_browser=job.renders)
    pages = site.pages(leave_out={settings.output_dir.resolve()})
    if not pages:
        raise Invalid(f"{target} has no HTML file; give the folder that the site was built in")
    job = replace(
        job,
        seeds=tuple(static_site.ORIGIN + page for page in pages),
        scope=ScopeRules(mode="host"),
        folder=Folder(static_site.ORIGIN + mount, base, printable(os.path.abspath(target))),
    )
    politeness = replace(settings.politeness, own_hosts=(static_site.HOST,))
    settings = replace(settings, politeness=politeness)
    # By its way from the output folder, so that the two may move together.
    place = os.path.relpath(Path(target).resolve(), settings.output_dir.resolve())
    with link_history.reports_of(place, settings.output_dir, _name_for_folder(target)) as name:
        return _check(settings, replace(job, name=name), wishes.as_json, site)


def _base(text: str) -> str:
    url: str = read_flag("--base", text, values.Url)
    if "?" in url or url.endswith((".html", ".htm")):
        raise Invalid("--base: give the URL of the folder itself, like https://example.org/docs/")
    return url if url.endswith("/") else f"{url}/"


def _name_for_folder(target: str) -> str:
    try:
        return values.parse_name(f"links-{Path(target).resolve().name}")
    except ValueError:
        return "links"


def _check(
    settings: Settings, job: Job, as_json: bool, site: static_site.StaticSite | None = None
) -> int:
    with tempfile.TemporaryDirectory(prefix="crawld-links-") as state:
        settings = replace(
            settings, data=state, output=str(settings.output_dir), database=None, min_free=0
        )
        trusted = () if site else (host_of(job.seeds[0]),)
        with daemon.open_process(settings, {job.name: job}, trusted) as process:
            if site:
                process.engine.client.stand_ins[static_site.ORIGIN] = site.answer
            store = process.folder.store
            link_history.load(store, job, settings.output_dir)
            accepted = store.write(job_store.submit, process.service.submission(job))
            [run], _ = foreground.crawl(process, {job.name: accepted.run})
            if not run.finished_at:
                views.say("Interrupted; no report was made.", err=True)
                return 128 + (process.signal or signal.SIGINT)
            link_history.save(store, job, settings.output_dir)
            if run.reason == "no_usable_seed" and not job.folder:
                foreground.say_why_no_seed_was_usable(run)
    _report(run, job, site.name if site else "", as_json)
    return exit_status([run])


def _report(run: JobStatus, job: Job, checked_folder: str, as_json: bool) -> None:
    folder = Path(run.output)
    if not run.links:  # the report could not be made, and the log has said why
        return
    if as_json:
        link_problems.print_as_json(folder)
    else:
        link_problems.print_by_page(folder, checked_folder)
        checked = plural(run.outcomes["fetched"], "URL")
        if job.folder:
            checked = plural(len(job.seeds), "page")
        *others, last = (
            f"{n:,} {state}" for state, n in run.links.items() if n or state != "fixed"
        )
        counts = f"{', '.join(others)} and {last}"
        if run.all_clear:
            views.say(f"{run.all_clear}.")
        views.say(f"{checked} checked: {counts}. The report is {folder / 'links.html'}")
    if run.link_coverage.external:
        views.say(f"{run.link_coverage.about_external('--external')}.", err=as_json)
    hints = [hint for hint in run.hints if not (job.folder and is_about_a_server(hint))]
    warnings = [*run.unchecked, *hints]
    if run.has_many_empty_pages and not job.renders:
        empty = plural(run.warnings["empty"], "page")
        warnings.append(f"no text was found in {empty}; if scripts make links, use --render needed")
    if job.folder and not job.folder.base:
        warnings += link_problems.lack_of_base(folder, checked_folder)
    for warning in warnings:
        named = warning.replace(job.folder.root, "/") if job.folder else warning
        views.say(f"warning: {named}", err=True)
