"""The command line. Each command imports what it needs, so that `--help` is quick."""

import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from crawld import __version__
from crawld.model.errors import Fatal

if TYPE_CHECKING:
    from crawld.model.settings import Settings

Command = Callable[..., int | None]

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="crawld %(version)s")
def cli() -> None:
    """A web crawler that loses nothing and never hangs.

    Try `crawld run https://example.org/`.
    """


def command(system_settings: bool = True) -> Callable[[Command], click.Command]:
    """A command that takes the settings first, returns its exit status and raises Fatal."""

    def decorate(function: Command) -> click.Command:
        @cli.command()
        @click.option("--config", metavar="FILE", envvar="CRAWLD_CONFIG", help="The settings.")
        @click.option("--data", metavar="DIR", help="The data folder.  [default: ./crawld-data]")
        @functools.wraps(function)
        def run(config: str | None, data: str | None, **options: Any) -> None:
            from crawld.cli.inputs import load_settings
            from crawld.model.units import printable

            try:
                status = function(load_settings(config, data, system_settings), **options)
            except Fatal as error:
                lead = "" if error.exit_status == 2 else "crawld: "
                for line in str(error).split("\n"):
                    click.echo(lead + printable(line), err=True)
                status = error.exit_status
            except KeyboardInterrupt:
                status = 130
            sys.exit(status or 0)

        return run

    return decorate


@command()
@click.option("--listen", metavar="HOST:PORT", help="Where to serve /metrics and /healthz.")
def serve(settings: "Settings", listen: str | None) -> None:
    """Run the daemon, and crawl the jobs dropped in its spool."""
    from crawld import daemon
    from crawld.cli import inputs, logs

    logs.start("info")
    daemon.serve(inputs.with_listen(settings, listen))


@command(system_settings=False)
@click.argument("targets", metavar="JOB.yaml | URL...", nargs=-1, required=True)
@click.option("--name", metavar="NAME", help="The job's name, and its output folder's.")
@click.option("--restart", is_flag=True, help="Cancel the job's unfinished run, and start anew.")
@click.option("--delay", metavar="TIME", help="Between requests to one host.  [default: 1s]")
@click.option("--per-host", metavar="N", help="Requests at once to one host.  [default: 1]")
@click.option("--max-pages", metavar="N", help="Admit no more URLs than this.")
@click.option("--max-depth", metavar="N", help="Follow links no further from a seed than this.")
@click.option("--content", metavar="KIND", help="text, markdown, html or none.  [default: text]")
@click.option("--outputs", metavar="LIST", help="Of jsonl, warc, changes, links.  [default: jsonl]")
@click.option("--output", metavar="DIR", help="Where to write.  [default: DATA/out]")
@as_json
def run(
    settings: "Settings",
    targets: tuple[str, ...],
    restart: bool,
    output: str | None,
    as_json: bool,
    **flags: str | None,
) -> int:
    """Crawl once in the foreground, or resume an interrupted crawl."""
    from crawld.cli import foreground, inputs

    settings = inputs.with_output(settings, output)
    return foreground.run(settings, inputs.jobs_to_run(targets, flags, settings), restart, as_json)


@command()
@click.argument("files", metavar="JOB.yaml...", nargs=-1, required=True)
@as_json
def check(settings: "Settings", files: tuple[str, ...], as_json: bool) -> None:
    """Check job files, and list every problem in them."""
    from crawld.cli import inputs, views

    views.checked(inputs.load_all(files, settings), as_json)


@command()
@click.argument("job", required=False)
@as_json
def status(settings: "Settings", job: str | None, as_json: bool) -> None:
    """Show the progress of each job, or of one."""
    from crawld import control
    from crawld.cli import views

    views.status(control.call(settings.control_socket, "status"), job, as_json)


@command()
@as_json
def workers(settings: "Settings", as_json: bool) -> None:
    """Show each worker's state, item and time left."""
    from crawld import control
    from crawld.cli import views

    views.workers(control.call(settings.control_socket, "workers"), as_json)


@command(system_settings=False)
@click.argument("file", metavar="JOB.yaml")
@click.argument("url")
@as_json
def preview(settings: "Settings", file: str, url: str, as_json: bool) -> int:
    """Fetch one page, and show the record and links that it would give."""
    from crawld.cli import inputs, preview

    return preview.preview(settings, *inputs.job_to_preview(file, url, settings), as_json)


def order(settings: "Settings", name: str, **arguments: Any) -> None:
    from crawld import control
    from crawld.cli import views

    views.say(control.call(settings.control_socket, name, **arguments))


@command()
@click.argument("job")
@click.option("--full", is_flag=True, help="Ignore what earlier runs learnt.")
def trigger(settings: "Settings", job: str, full: bool) -> None:
    """Start a run of a job now."""
    order(settings, "trigger", job=job, full=full)


@command()
@click.argument("job")
def remove(settings: "Settings", job: str) -> None:
    """End a job's schedule and its run, and keep its output."""
    order(settings, "remove", job=job)


@command()
@click.argument("job")
def approve(settings: "Settings", job: str) -> None:
    """Release the removals that were held back, in the next run's feed."""
    order(settings, "approve", job=job)
