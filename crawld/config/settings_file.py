"""Turns the bytes of a settings file into settings, or into every problem that it has."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from crawld.config.binder import Binder, Kinds
from crawld.config.tree import Malformed, YamlNode, read_documents
from crawld.model.hiding import HIDDEN
from crawld.model.secrets import destination_problems
from crawld.model.settings import Settings
from crawld.model.values import parse_path


def read_settings(data: bytes, source: str, folder: Path, kinds: Kinds | None = None) -> Settings:
    """Relative paths start at `folder`. `kinds` are the kinds of destination that there are."""
    binder = Binder(source, kinds=kinds)
    documents = []
    try:
        documents = read_documents(data)
    except Malformed as error:
        binder.problem("", str(error), error.line)
    if len(documents) > 1:
        binder.problem("", "settings are one document; remove the ---", documents[1].line)
    settings: Settings = binder.bind(documents[0] if documents else YamlNode(1, pairs=[]), Settings)

    def anchored(key: str, path: str | None) -> str | None:
        try:
            return path and os.path.abspath(folder / os.path.expanduser(parse_path(path)))
        except ValueError as error:
            binder.problem(key, str(error))
            return None

    network = settings.network
    browser = settings.browser
    if "/" in (browser.path or ""):  # a bare name is looked up on PATH
        browser = replace(browser, path=anchored("browser.path", browser.path))
    settings = replace(
        settings,
        data=anchored("data", settings.data),
        spool=anchored("spool", settings.spool),
        output=anchored("output", settings.output),
        profiles=anchored("profiles", settings.profiles),
        plugins={
            name: anchored(f"plugins.{name}", source) if ".py:" in source else source
            for name, source in settings.plugins.items()
        },
        network=replace(network, ca_file=anchored("network.ca_file", network.ca_file)),
        browser=browser,
        api=replace(
            settings.api,
            token_file=anchored("api.token_file", settings.api.token_file),
            admin_token_file=anchored("api.admin_token_file", settings.api.admin_token_file),
        ),
        secrets={
            name: replace(secret, file=anchored(f"secrets.{name}.file", secret.file) or secret.file)
            for name, secret in settings.secrets.items()
        },
    )
    for name in settings.destinations:
        for key, cause in destination_problems(name, settings):
            binder.problem(key, cause, binder.lines.get(key) or binder.lines["destinations"])
    binder.raise_problems()
    return settings


def shown(settings: Settings) -> dict[str, Any]:
    """The settings as plain data, with the folders that follow from them, and no password."""
    data: dict[str, Any] = msgspec.to_builtins(settings)
    data["spool"] = str(settings.spool_dir)
    data["output"] = str(settings.output_dir)
    if settings.database:
        data["database"] = _without_passwords(settings.database)
    data["destinations"] = {name: each.shown() for name, each in settings.destinations.items()}
    return data


def _without_passwords(url: str) -> str:
    """By position and not by parsing, so that a password with stray punctuation is hidden too."""

    def parameter(match: re.Match[str]) -> str:
        is_secret = re.search("password|secret|_key", unquote(match[1]), re.IGNORECASE)
        return f"{match[1]}={HIDDEN}" if is_secret else match[0]

    url = re.sub(r"(?<=[?&])([\w%]+)=[^&]*", parameter, url)
    # The @ in the path of a node's credential does not end a password.
    login, start, passfile = url.partition("passfile=")
    return re.sub(r"(://[^:/]*:).*@", rf"\1{HIDDEN}@", login, count=1) + start + passfile
