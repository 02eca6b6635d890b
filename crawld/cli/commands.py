"""The commands that need no daemon. Each imports what it needs, so that `--help` is quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crawld.cli.base import PATH, as_json, command, output, seeds
from crawld.search import HITS, MAX_HITS

if TYPE_CHECKING:
    from crawld.model.settings import Settings

_OUTPUTS = "Of jsonl, warc, changes, sqlite, links, items.  [default: jsonl]"
_WHEN = "A date, a time, a duration ago such as 7d, or a run's number."

render = click.option(
    "--render", metavar="WHEN", help="Run pages' scripts: never, needed or always."
)
delay = click.option("--delay", metavar="TIME", help="Between requests to one host.  [default: 1s]")


@command()
@click.option("--listen", metavar="HOST:PORT", help="Where to serve /metrics and /healthz.")
def serve(settings: "Settings", listen: str | None) -> None:
    """Run the daemon, and crawl the jobs dropped in its spool."""
    from crawld import daemon
    from crawld.cli import inputs, logs, proxies

    def log_as(settings: "Settings") -> None:
        logs.start(settings.log.level, settings.log.format)

    load = click.get_current_context().obj
    log_as(settings)
    proxies.warn_if_ignored()
    settings = inputs.with_listen(settings, listen)
    daemon.serve(settings, lambda: inputs.with_listen(load(), listen), log_as)


@command(system_settings=False)
@click.argument("targets", type=PATH, metavar="JOB.yaml | URL...", nargs=-1)
@seeds
@click.option("--name", metavar="NAME", help="The job's name, and its output folder's.")
@click.option("--restart", is_flag=True, help="Cancel the job's unfinished run, and start anew.")
@click.option("--full", is_flag=True, help="Ignore what earlier runs learnt.")
@delay
@click.option("--per-host", metavar="N", help="Requests at once to one host.  [default: 1]")
@click.option("--max-pages", metavar="N", help="Admit no more URLs than this.")
@click.option("--max-depth", metavar="N", help="Follow links no further from a seed than this.")
@click.option("--content", metavar="KIND", help="text, markdown, html or none.  [default: text]")
@click.option("--outputs", metavar="LIST", help=_OUTPUTS)
@render
@output
@as_json
def run(
    settings: "Settings",
    targets: tuple[str, ...],
    seeds: str | None,
    restart: bool,
    full: bool,
    render: str | None,
    as_json: bool,
    **flags: str | None,
) -> int:
    """Crawl once in the foreground, or resume an interrupted crawl."""
    from crawld.cli import foreground, inputs

    if not targets and not seeds:
        raise click.UsageError("give a job file, one or more URLs, or --seeds FILE")
    jobs = inputs.jobs_to_run(targets, seeds, flags, inputs.render_flag(render), settings)
    return foreground.run(settings, jobs, foreground.Start(restart, full), as_json)


@command(system_settings=False)
@click.argument("target", type=PATH, metavar="URL_OR_FOLDER")
@click.option("--external", is_flag=True, help="Check links to other sites too.")
@click.option("--ignore", multiple=True, metavar="PATTERN", help="Leave out URLs that match it.")
@click.option("--base", metavar="URL", help="Where the folder will be published.")
@render
@delay
@output
@as_json
def links(settings: "Settings", target: str, **flags: Any) -> int:
    """Check the links of a site or a folder, and print the problems."""
    from crawld.cli import link_check

    return link_check.check_links(settings, target, link_check.Wishes(**flags))


@command()
@click.argument("files", type=PATH, metavar="JOB.yaml...", nargs=-1)
@click.option("--settings", "of_settings", is_flag=True, help="Check the settings instead.")
@seeds
@as_json
def check(
    settings: "Settings",
    files: tuple[str, ...],
    seeds: str | None,
    of_settings: bool,
    as_json: bool,
) -> None:
    """Check job files or the settings, and list every problem in them."""
    from crawld.cli import inputs, views

    if of_settings and (files or seeds):
        raise click.UsageError("--settings takes no file; name the settings with --config FILE")
    if of_settings:
        from crawld.cli import settings_check

        settings_check.check(settings, as_json)
    elif files:
        views.checked(inputs.load_all(files, settings, inputs.load_seeds(seeds)), as_json)
    else:
        raise click.UsageError("give one or more job files, or --settings")


@command()
@click.argument("targets", type=PATH, metavar="[JOB.yaml] URL", nargs=-1)
@seeds
@render
@as_json
def preview(
    settings: "Settings",
    targets: tuple[str, ...],
    seeds: str | None,
    render: str | None,
    as_json: bool,
) -> int:
    """Fetch one page, and show the record and links that it would give."""
    from crawld.cli import inputs, preview

    if len(targets) not in (1, 2) or inputs.is_file(targets[-1]):
        raise click.UsageError("give a URL, after the job file if you have one")
    file = targets[0] if len(targets) == 2 else None
    job, url = inputs.job_to_preview(file, targets[-1], seeds, inputs.render_flag(render), settings)
    return preview.preview(settings, job, url, as_json)


@command(system_settings=False)
@click.argument("url")
@click.option(
    "--content",
    type=click.Choice(["markdown", "text", "html"]),
    default="markdown",
    show_default=True,
)
@render
@as_json
def get(settings: "Settings", url: str, content: str, render: str | None, as_json: bool) -> None:
    """Print one page or document as Markdown. It stores nothing."""
    from crawld.cli import get, inputs

    job = inputs.job_for_urls([url], {"content": content}, inputs.render_flag(render), settings)
    get.get(settings, job, as_json)


@command(ignore_unknown_options=True, help_option_names=["--help"])  # a word may begin with a dash
@click.argument("job")
@click.argument("words", nargs=-1, required=True)
@click.option(
    "--limit",
    type=click.IntRange(1, MAX_HITS),
    default=HITS,
    metavar="N",
    show_default=True,
    help="How many chunks.",
)
@output
@as_json
def search(
    settings: "Settings", job: str, words: tuple[str, ...], limit: int, as_json: bool
) -> None:
    """Find the passages of a job's pages that best match some words, or a question."""
    from crawld.cli import answers

    answers.search(settings.output_dir, job, " ".join(words), limit, as_json)


@command()
@output
def mcp(settings: "Settings") -> None:
    """Let an MCP client search and read the jobs' pages, over standard input and output."""
    from crawld.cli import answers

    answers.serve_mcp(settings.output_dir)


@command()
@click.argument("job")
@click.argument("target", type=PATH, metavar="FILE.wacz | FOLDER")
@click.option("--markdown", is_flag=True, help="Write a file for each current page in FOLDER.")
@click.option(
    "--run", type=click.IntRange(1), metavar="N", help="Which run.  [default: the newest finished]"
)
@output
@as_json
def export(
    settings: "Settings", job: str, target: str, markdown: bool, run: int | None, as_json: bool
) -> None:
    """Write a run's archive as one WACZ file, or a job's pages as Markdown files."""
    if markdown and run:
        raise click.UsageError("--markdown writes the current pages, and takes no --run")
    if markdown:
        from crawld.cli.answers import export_markdown

        export_markdown(settings.output_dir, job, Path(target), as_json)
    else:
        from crawld.cli.export import export_run

        export_run(settings.output_dir, job, run, Path(target), as_json)


@command()
@click.argument("job")
@click.argument("url", required=False)
@output
@as_json
def log(settings: "Settings", job: str, url: str | None, as_json: bool) -> None:
    """List the changes of a job's pages, or of one, newest first."""
    from crawld.cli import history

    history.log(settings.output_dir, job, url, as_json)


@command()
@click.argument("job")
@click.argument("url", required=False)
@click.option("--since", metavar="WHEN", help=f"{_WHEN}  [default: the run before the newest]")
@output
@as_json
def diff(settings: "Settings", job: str, url: str | None, since: str | None, as_json: bool) -> None:
    """Show how a job's pages have changed, or one."""
    from crawld.cli import history

    history.diff(settings.output_dir, job, url, since, as_json)


@command()
@click.argument("job")
@click.argument("url")
@click.option("--at", metavar="WHEN", help=f"{_WHEN}  [default: now]")
@output
@as_json
def show(settings: "Settings", job: str, url: str, at: str | None, as_json: bool) -> None:
    """Print what a page says, or what it said."""
    from crawld.cli import history

    history.show(settings.output_dir, job, url, at, as_json)


@command(system_settings=False)
def schema(settings: "Settings") -> None:
    """Print the job file's JSON Schema, for editors."""
    from crawld.cli import views
    from crawld.config.schema import job_schema
    from crawld.outputs import table

    views.print_json(job_schema(table.NAMES))


@command()
@click.argument("name", required=False)
@as_json
def profiles(settings: "Settings", name: str | None, as_json: bool) -> None:
    """List the profiles of the products that crawld knows, or print one."""
    from crawld.cli.profiles import show_profiles

    show_profiles(settings.profiles, name, as_json)


@command()
@click.argument("url")
def migrate_db(settings: "Settings", url: str) -> None:
    """Copy the SQLite state to an empty PostgreSQL database."""
    from crawld.cli import views
    from crawld.model.errors import Invalid
    from crawld.model.units import plural
    from crawld.model.values import parse_database
    from crawld.node.data_folder import move_to_postgres

    try:
        parse_database(url)
    except ValueError:
        fix = "give one like postgresql://user@host/name, with any @ in a password as %40"
        raise Invalid(f"URL: {fix}") from None
    rows = move_to_postgres(settings, url)
    moved = f"{plural(rows['jobs'], 'job')} and {plural(rows['runs'], 'run')}"
    views.say(f"Copied {moved}. Now set `database` to that URL in the settings, and start crawld.")
