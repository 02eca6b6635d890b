"""Hides the credentials in what crawld shows of a job or of its settings."""

from typing import Any

import msgspec

from crawld.model.fetch_keys import HARMLESS_HEADERS
from crawld.model.job import Job
from crawld.model.units import HIDDEN as HIDDEN
from crawld.model.url import authority_of
from crawld.model.values import SECRET, split_proxy


def shown(job: Job) -> dict[str, Any]:
    """The job as plain data, with credentials hidden."""
    data: dict[str, Any] = msgspec.to_builtins(job)
    del data["folder"]
    data["scope"]["assets"] = job.assets
    fetch = data["fetch"]
    hide_credentials(fetch)
    if job.fetch.login:
        fields = job.fetch.login.fields.items()
        fetch["login"]["fields"] = {name: _hidden(value) for name, value in fields}
    if job.fetch.proxy and "@" in job.fetch.proxy:
        fetch["proxy"] = split_proxy(job.fetch.proxy)[0].replace("://", f"://{HIDDEN}@")
    if job.notify:
        data["notify"] = without_target(job.notify)
    return data


def hide_credentials(section: dict[str, Any]) -> None:
    """In the plain data of a section with `headers` or `auth`. A secret's name may show."""
    for group in (section.get("headers", {}), section.get("auth") or {}):
        for name, value in group.items():
            if value and name.lower() not in HARMLESS_HEADERS:
                group[name] = _hidden(value)


def _hidden(credential: str) -> str:
    return credential if SECRET.fullmatch(credential) else HIDDEN


def without_target(webhook: str) -> str:
    """The path and query of such a URL are often its credential."""
    return f"{webhook.partition(':')[0]}://{authority_of(webhook.partition('?')[0])}/{HIDDEN}"
