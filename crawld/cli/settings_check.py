"""`crawld check --settings`: finds what a daemon would refuse, without asking one."""

import os
from pathlib import Path

from msgspec.structs import replace

from crawld import daemon
from crawld.cli import views
from crawld.config.settings_file import shown
from crawld.model.settings import Api, Settings

CREDENTIALS = "/run/credentials"


def check(settings: Settings, as_json: bool) -> None:
    """The settings have been read by now, which leaves the files that they name."""
    api = Api(_if_in_sight(settings.api.token_file), _if_in_sight(settings.api.admin_token_file))
    network = replace(settings.network, ca_file=_if_in_sight(settings.network.ca_file))
    daemon.check_files(replace(settings, api=api, network=network))
    if as_json:
        views.print_json(shown(settings))
    else:
        views.say("The settings are valid.")


def _if_in_sight(path: str | None) -> str | None:
    """A service's credentials exist only while it runs, and are hidden from other users."""
    if path and Path(path).is_relative_to(CREDENTIALS):
        folder = os.path.dirname(path)
        if not os.access(folder, os.X_OK):
            views.say(f"crawld: {path} was not checked: only the service can see it", err=True)
            return None
    return path
