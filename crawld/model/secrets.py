"""Keeps each secret to the hosts that the settings bind it to."""

import re
from collections.abc import Iterator

from crawld.model.job import Job
from crawld.model.settings import Settings
from crawld.model.url import host_of
from crawld.model.values import SECRET, split_proxy


def secret_problems(job: Job, settings: Settings) -> Iterator[tuple[str, str]]:
    """The key and the cause for each secret that is unknown, or that another host would see."""
    return _problems(_templates(job), settings)


def destination_problems(name: str, settings: Settings) -> Iterator[tuple[str, str]]:
    """The same for a destination."""
    destination = settings.destinations[name]
    templates = destination.templates().items()
    found = (
        (f"destinations.{name}.{key}", text, {destination.host} - {""}) for key, text in templates
    )
    return _problems(found, settings)


def readers_of_form(job: Job, url: str) -> set[str]:
    """The hosts that would read a form that is sent to `url`."""
    if job.fetch.proxy and url.startswith("http:"):
        return {host_of(url), _proxy_host(job.fetch.proxy)}
    return {host_of(url)}


def _problems(
    templates: Iterator[tuple[str, str, set[str]]], settings: Settings
) -> Iterator[tuple[str, str]]:
    for key, template, readers in templates:
        for name in SECRET.findall(template):
            secret = settings.secrets.get(name)
            if secret is None:
                yield key, f'there is no secret "{name}"; add it under "secrets" in the settings'
                continue
            unbound = sorted(host for host in readers if not secret.covers(host))
            if unbound:
                yield key, f'secret "{name}" is not bound to {unbound[0]}; see its "hosts"'


def _templates(job: Job) -> Iterator[tuple[str, str, set[str]]]:
    """Each key that may hold a secret, with its value and the hosts that would read it."""
    credentials = job.fetch.credentials()
    with_secrets = {key: value for key, value in credentials.items() if SECRET.search(value)}
    if with_secrets:
        readers = _readers_of_credentials(job)
        for key, template in with_secrets.items():
            yield key, template, readers
    login = job.fetch.login
    if login and login.url:
        for name, template in login.fields.items():
            yield f"fetch.login.fields.{name}", template, readers_of_form(job, login.url)
    if job.fetch.proxy:
        yield "fetch.proxy", job.fetch.proxy, {_proxy_host(job.fetch.proxy)}
    if job.notify:
        yield "notify", job.notify, {host_of(f"http://{job.notify_site}")}


def _readers_of_credentials(job: Job) -> set[str]:
    readers = {host_of(seed) for seed in job.seeds}
    if job.fetch.proxy and any(seed.startswith("http:") for seed in job.seeds):
        readers.add(_proxy_host(job.fetch.proxy))  # a proxy reads plain http
    for name, value in job.fetch.headers.items():
        if name.lower() == "host":
            without_port = re.sub(r":[0-9]*$", "", value.lower())
            readers.add(without_port.strip("[]").rstrip("."))
    return readers


def _proxy_host(proxy: str) -> str:
    origin, _ = split_proxy(proxy)
    return host_of(origin)
