"""Turns the bytes of a job file into jobs, or into every problem that it has."""

from collections.abc import Sequence
from operator import attrgetter
from pathlib import PurePath

from msgspec.structs import replace

from crawld.config.binder import Binder
from crawld.config.browser import find_browser
from crawld.config.profile_files import check_name
from crawld.config.recrawl import check_recrawl
from crawld.config.tree import Malformed, YamlNode, read_documents
from crawld.model import url as urls
from crawld.model.errors import Invalid
from crawld.model.items import NO_PARTIAL_TABLE
from crawld.model.job import Job, Render
from crawld.model.keys import fields_of
from crawld.model.secrets import secret_problems
from crawld.model.settings import Settings
from crawld.model.units import format_duration, quoted
from crawld.model.values import parse_name

MAX_JOBS = 1000

_ADD_A_DESTINATION = 'add it under "destinations" in the settings'
_FOR_CONTENT = (
    *("markdown", "chunks"),
    *(
        f"extract.{key}"
        for key in ("part", "lists", "structured_data", "published_at", "modified_at")
    ),
)
_ADVICE = {
    "output": (
        'the kinds of file are "outputs"; '
        'their folder is a local one, set by "output" in the settings or by --output'
    ),
}


def read_jobs(
    data: bytes,
    source: str,
    settings: Settings,
    outputs: Sequence[str],
    more_seeds: Sequence[str] = (),
    render: Render | None = None,
    name: str = "",
) -> list[Job]:
    """`source` is the file's name: it heads each message, and names a job that has no name.

    `outputs` are the names of the outputs that there are. `more_seeds` come from `--seeds`, and
    `render` has the `when` of `--render`. With a `name`, the file must be that one job.
    """
    binder = Binder(source, outputs, _ADVICE)
    documents: list[YamlNode] = []
    try:
        documents = read_documents(data)
        if not documents:
            binder.problem("seeds", "the file is empty; a job needs at least one seed URL")
        elif len(documents) > MAX_JOBS:
            raise Malformed(documents[MAX_JOBS].line, f"more than {MAX_JOBS:,} jobs in one file")
        elif len(documents) > 1 and more_seeds:
            raise Malformed(documents[1].line, "--seeds needs a file with just one job")
        elif len(documents) > 1 and name:
            raise Malformed(documents[1].line, "send one job at a time")
    except Malformed as error:
        binder.problem("", str(error), error.line)
    binder.raise_problems()

    jobs: dict[str, Job] = {}
    for document in documents:
        if (document.text or "").startswith(urls.WEB):
            fix = 'put them under "seeds:", each on a line that starts with "- "'
            binder.problem("", f"this is a list of URLs, not a job; {fix}", document.line)
            continue
        job: Job = binder.bind(document, Job, name=name)
        job = job.with_what_sqlite_brings(names_content=_has_key(document, "content"))
        if name and job.name != name:
            binder.problem("name", f"is not {quoted(name)}, as the URL says; remove it")
        if more_seeds:
            job = replace(job, seeds=tuple(dict.fromkeys((*job.seeds, *more_seeds))))
        if render:
            job = replace(job, render=replace(job.render, when=render.when))
        if not job.name and not binder.faulted("name"):
            if len(documents) > 1:
                binder.problem("name", "is missing; in a file of several jobs, each needs one")
            job = replace(job, name=_default_name(source, binder))
        elif job.name and job.name in jobs:
            binder.problem("name", f'"{job.name}" is used twice in this file; rename one')
        if document.pairs is not None:
            _check(job, binder, settings)
            _check_render(job, binder, settings, is_flagged=render is not None)
            _check_outputs(job, binder, outputs)
            _check_delivery(job, binder, settings)
        jobs[job.name] = job.without_idle_routes()
    binder.raise_problems()
    return list(jobs.values())


def check_again(job: Job, settings: Settings) -> None:
    """After flags have changed it. Raises Invalid if they leave a key without what it needs."""
    binder = Binder("")
    _check_chunks(job, binder)
    _check_items(job, binder)
    check_recrawl(job, binder)
    _check_delivery(job, binder, settings)
    _check_render(job, binder, settings, is_flagged=True)
    binder.raise_problems()


def name_for(seed: str) -> str:
    return urls.host_of(seed).replace(":", "_").lstrip(".-")[:200] or "job"


def _has_key(document: YamlNode, name: str) -> bool:
    return any(key.text == name for key, _ in document.pairs or ())


def _default_name(source: str, binder: Binder) -> str:
    try:
        return parse_name(PurePath(source).stem.strip())
    except ValueError:
        binder.problem("name", "is missing, and the file's name is not usable as one; add it")
        return ""


def _check(job: Job, binder: Binder, settings: Settings) -> None:
    if not job.seeds and not binder.faulted("seeds"):
        example = "like seeds: [https://example.org/], or --seeds"
        binder.problem("seeds", f"a job needs at least one URL, {example}")
    _check_timeout(job, "fetch.timeout", "fetcher", binder, settings)
    _check_robots_for_assets(job, binder)
    try:
        check_name(job.profile, settings.profiles)
    except Invalid as error:
        binder.problem("profile", str(error))
    for name in (name for name in job.plugins if name not in settings.plugins):
        known = ", ".join(settings.plugins)
        fix = f"the settings have {known}" if known else 'add it under "plugins" in the settings'
        binder.problem("plugins", f"there is no plug-in {quoted(name)}; {fix}")
    may_be_markdown = job.content == "markdown" or binder.faulted("content")
    if job.markdown != Job().markdown and not may_be_markdown:
        binder.problem("markdown", "has no effect unless content is markdown; set that")
    if job.extract.part and job.content == "none" and "changes" not in job.outputs:
        binder.problem("extract.part", "has no effect with content: none; remove one")
    _check_chunks(job, binder)
    _check_items(job, binder)
    check_recrawl(job, binder)
    for key, cause in secret_problems(job, settings):
        section = key.rpartition(".")[0]
        binder.problem(key, cause, binder.lines.get(key) or binder.lines.get(section))


def _check_timeout(job: Job, key: str, pool: str, binder: Binder, settings: Settings) -> None:
    most = getattr(settings.pools, pool).timeout
    if key in binder.lines and attrgetter(key)(job) > most:
        limit = f"the {pool} pool's timeout of {format_duration(most)}"
        binder.problem(key, f"is above {limit}; lower it, or raise that setting")


def _check_robots_for_assets(job: Job, binder: Binder) -> None:
    if job.politeness.robots_for_assets:
        return
    key = "politeness.robots_for_assets"
    may_have_assets = job.assets or job.renders or binder.faulted("scope.assets")
    if not job.politeness.robots:
        binder.problem(key, "has no effect with robots: false; remove one")
    elif not may_have_assets:
        binder.problem(key, "has no effect unless assets are fetched; set scope.assets: true")


def _check_render(job: Job, binder: Binder, settings: Settings, is_flagged: bool) -> None:
    if not job.renders:
        if job.render != Render() and not is_flagged and not binder.faulted("render.when"):
            binder.problem("render", "has no effect until render.when is needed or always")
        return
    _check_timeout(job, "render.timeout", "renderer", binder, settings)
    try:
        find_browser(settings.browser)
    except Invalid as error:
        binder.problem("render.when", str(error))


def _check_chunks(job: Job, binder: Binder) -> None:
    if job.chunks and job.content not in ("text", "markdown"):
        binder.problem("chunks", "needs content: markdown or text; set that")


def _check_items(job: Job, binder: Binder) -> None:
    is_output = job.writes_items
    if job.extract.items and not is_output and not binder.faulted("outputs"):
        binder.problem("extract.items", 'has no effect unless "items" is among the outputs')
    elif is_output and not (job.extract.items or job.plugins or "extract.items" in binder.lines):
        binder.problem(
            "outputs", '"items" needs extract.items, which says what an item is, or a plug-in'
        )
    elif is_output and job.updates:
        binder.problem("recrawl.budget", NO_PARTIAL_TABLE)


def _check_delivery(job: Job, binder: Binder, settings: Settings) -> None:
    may_have_feed = "changes" in job.outputs or binder.faulted("outputs")
    for name in job.deliver:
        destination = settings.destinations.get(name)
        if not destination:
            known = ", ".join(settings.destinations)
            fix = f"the settings have {known}" if known else _ADD_A_DESTINATION
            binder.problem("deliver", f"there is no destination {quoted(name)}; {fix}")
        elif destination.reads_feed and not may_have_feed:
            binder.problem("deliver", f'{name} takes the change feed; add "changes" to the outputs')


def _check_outputs(job: Job, binder: Binder, outputs: Sequence[str]) -> None:
    """A section that is named after an output belongs to it."""
    if binder.faulted("outputs"):
        return
    if not job.outputs:
        binder.problem("outputs", "is empty, so nothing would be written; name at least one")
        return
    if {"jsonl", "changes"}.isdisjoint(job.outputs):
        for key in _FOR_CONTENT:
            if attrgetter(key)(job) != attrgetter(key)(Job()):
                binder.problem(key, 'has no effect unless "jsonl" or "changes" is an output')
    for name in outputs:
        is_set = name in fields_of(Job) and getattr(job, name) != getattr(Job(), name)
        if is_set and name not in job.outputs:
            binder.problem(
                name, f'has no effect unless "{name}" is among the outputs; add it there'
            )
