"""Turns the bytes of a settings file into settings, or into every problem that it has."""

import os
from pathlib import Path

from msgspec.structs import replace

from crawld.config.binder import Binder
from crawld.config.tree import Malformed, YamlNode, read_documents
from crawld.model.settings import Api, Settings


def read_settings(data: bytes, source: str, folder: Path) -> Settings:
    """Relative paths start at `folder`."""
    binder = Binder(source)
    documents = []
    try:
        documents = read_documents(data)
    except Malformed as error:
        binder.problem("", str(error), error.line)
    if len(documents) > 1:
        binder.problem("", "settings are one document; remove the ---", documents[1].line)
    settings: Settings = binder.bind(documents[0] if documents else YamlNode(1, pairs=[]), Settings)
    binder.raise_problems()

    def anchored(path: str | None) -> str | None:
        return path and os.path.abspath(folder / os.path.expanduser(path))

    return replace(
        settings,
        data=anchored(settings.data),
        spool=anchored(settings.spool),
        output=anchored(settings.output),
        network=replace(settings.network, ca_file=anchored(settings.network.ca_file)),
        api=Api(anchored(settings.api.token_file)),
        secrets={name: replace(s, file=anchored(s.file)) for name, s in settings.secrets.items()},
    )
