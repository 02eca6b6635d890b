"""The commands that talk to a running crawld."""

import os
from typing import TYPE_CHECKING, Any

import click

from crawld.cli.base import PATH, as_json, command, seeds
from crawld.model.errors import Fatal

if TYPE_CHECKING:
    from crawld.model.settings import Settings


def ask(settings: "Settings", name: str, **arguments: Any) -> Any:
    from crawld.api import socket as control_socket

    return control_socket.call(settings.control_socket, name, **arguments)


def tell(settings: "Settings", name: str, **arguments: Any) -> None:
    from crawld.cli import views

    views.say(ask(settings, name, **arguments))


def _owns_the_state(settings: "Settings") -> bool:
    """Only its owner opens the database, or its files would change hands."""
    state = settings.state_dir
    return os.path.isdir(state) and state.stat().st_uid == os.geteuid()


def job_names(context: click.Context, _: click.Parameter, start: str) -> list[str]:
    from crawld.cli.inputs import load_settings

    try:
        settings = load_settings(context.params.get("config"), context.params.get("data"), True)
        return [j["job"] for j in ask(settings, "status")["jobs"] if j["job"].startswith(start)]
    except Fatal:
        return []


job_name = click.argument("job", shell_complete=job_names)


@command()
@click.argument("job", required=False, shell_complete=job_names)
@as_json
def status(settings: "Settings", job: str | None, as_json: bool) -> None:
    """Show the progress of each job, or of one."""
    import msgspec

    from crawld.api.socket import NoDaemon
    from crawld.cli import views
    from crawld.model.status import Overview

    try:
        overview = msgspec.convert(ask(settings, "status"), Overview)
    except NoDaemon:
        if not _owns_the_state(settings):
            raise
        from crawld.api.offline import stored_status

        overview = stored_status(settings)
        views.say(f"No crawld is running on {settings.data}; this is what is stored.", err=True)
    views.status(overview, job, as_json)


@command()
@as_json
def workers(settings: "Settings", as_json: bool) -> None:
    """Show each worker's state, item and time left."""
    from crawld.cli import views

    views.workers(ask(settings, "workers"), as_json)


@command()
@job_name
@click.argument("url", required=False)
@as_json
def explain(settings: "Settings", job: str, url: str | None, as_json: bool) -> None:
    """Say what a job waits for, or why a URL was or was not fetched."""
    from crawld.cli import inputs, views

    url = url and inputs.seeds_in([url])[0]
    lines = ask(settings, "explain", job=job, url=url)
    if as_json:
        views.print_json({"job": job, "url": url, "explanation": lines})
    else:
        for place, line in enumerate(lines):
            views.say(f"  {line}" if place else f"{job}: {line}")


@command()
@click.argument("file", type=PATH, metavar="JOB.yaml")
@click.option("--wait", is_flag=True, help="Wait for the run to end, and exit as `run` would.")
@seeds
def submit(settings: "Settings", file: str, wait: bool, seeds: str | None) -> int:
    """Hand a job to the daemon, and start a run."""
    import base64

    from crawld.cli import inputs, views, waiting

    data = base64.b64encode(inputs.read_file(file)).decode()
    more_seeds = "\n".join(inputs.load_seeds(seeds))
    accepted = ask(settings, "submit", source=file, data=data, seeds=more_seeds)
    for *_, message in accepted:
        views.say(message, err=wait)
    return waiting.wait(settings, {job: run for job, run, _ in accepted}) if wait else 0


def _add_command(name: str, summary: str) -> None:
    """One that only passes a job's name on."""

    def send(settings: "Settings", job: str) -> None:
        tell(settings, name, job=job)

    send.__name__ = name
    send.__doc__ = summary
    command()(job_name(send))


_add_command("pause", "Start no more of a job's fetches, or runs, until it is resumed.")
_add_command("resume", "Let a paused job carry on.")
_add_command("cancel", "End a job's run, and publish what it has fetched.")
_add_command("remove", "End a job's schedule and its run, and keep its output.")


@command()
@job_name
@click.argument("urls", nargs=-1, metavar="[URL]...")
@click.option("--full", is_flag=True, help="Ignore what earlier runs learnt.")
@as_json
def trigger(
    settings: "Settings", job: str, urls: tuple[str, ...], full: bool, as_json: bool
) -> None:
    """Start a run of a job now, or of just some of its pages."""
    from crawld.cli import inputs, views

    _, run, message = ask(settings, "trigger", job=job, full=full, urls=inputs.seeds_in(urls))
    if as_json:
        views.print_json({"job": job, "message": message, "run": run})
    else:
        views.say(message)


@command()
@job_name
def approve(settings: "Settings", job: str) -> None:
    """Release the removals and changes that were held back, in the next feed."""
    from crawld.api.socket import NoDaemon
    from crawld.cli import views

    try:
        tell(settings, "approve", job=job)
    except NoDaemon:
        if not _owns_the_state(settings):
            raise
        from crawld.api.service import approve_alone

        views.say(approve_alone(settings, job))


@command()
def reload(settings: "Settings") -> None:
    """Have the daemon read its settings again, and fail if it refuses them."""
    from crawld.cli import logs

    unapplied = ask(settings, "reload")
    if unapplied:
        logs.tell("WARNING", f"crawld: a change of {', '.join(unapplied)} takes a restart")
