"""The root of the command line, and what all its commands share."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import click

from crawld import __version__
from crawld.model.errors import Fatal

Command = Callable[..., int | None]

PATH = click.Path(readable=False)  # so that shells complete it; crawld itself says what is wrong

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
output = click.option(
    "--output", type=PATH, metavar="DIR", help="The output folder.  [default: DATA/out]"
)
seeds = click.option(
    "--seeds", type=PATH, metavar="FILE", help="Add seeds from a list or a CSV file; - is stdin."
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="crawld %(version)s")
def cli() -> None:
    """A web crawler that loses nothing and never hangs.

    Try `crawld run https://example.org/`.
    """


def command(system_settings: bool = True, **context: Any) -> Callable[[Command], click.Command]:
    """A command that takes the settings first, returns its exit status and raises Fatal."""

    def decorate(function: Command) -> click.Command:
        @cli.command(function.__name__.replace("_", "-"), context_settings=context)
        @click.option(
            "--config", type=PATH, metavar="FILE", envvar="CRAWLD_CONFIG", help="The settings."
        )
        @click.option(
            "--data", type=PATH, metavar="DIR", help="The data folder.  [default: ./crawld-data]"
        )
        @functools.wraps(function)
        def run(config: str | None, data: str | None, output: str = "", **options: Any) -> None:
            from crawld.cli.inputs import load_settings

            load = click.get_current_context().obj = functools.partial(
                load_settings, config, data, system_settings, output
            )
            try:
                status = function(load(), **options)
            except Fatal as error:
                from crawld.cli import logs

                lead = "" if error.exit_status == 2 else "crawld: "
                for line in str(error).split("\n"):
                    logs.tell("ERROR", lead + line)
                status = error.exit_status
            except KeyboardInterrupt:
                status = 130
            sys.exit(status or 0)

        return run

    return decorate
