"""Limits the routes that need no token: by which names they are asked, and what they tell."""

import ipaddress

from msgspec.structs import replace
from werkzeug.exceptions import Forbidden

from crawld.model.hints import CANNOT_LOG_IN
from crawld.model.settings import Settings, is_among
from crawld.model.shown_urls import with_safe_urls
from crawld.model.status import IN_THE_FIELD, Delivery, JobStatus
from crawld.model.units import quoted
from crawld.model.url import is_address
from crawld.runtime.regex import regex

_PORT = regex(r":[0-9]*$")
_SEE_STATUS = "`crawld status` says why"
# A failure's status and kind. Whatever follows may quote the destination, and through it a page.
_KIND_OF_FAILURE = regex(
    r"(it refuses every page: )?(status \d+(: \w+_exception)?|An error occurred \(\w+\))"
)


def check_host(header: str, address: str, settings: Settings) -> None:
    """Raises Forbidden unless the listener on `address` may be asked with this `Host` header.

    A site can point its own name at this machine, and its pages could then read these routes
    through a visitor's browser. Such a request always bears that name, never an address or none.
    """
    if not settings.api.hosts and not ipaddress.ip_address(address).is_loopback:
        return
    name = _name_in(header)
    known = ("localhost", _name_in(settings.listen or ""), *settings.api.hosts)
    if header and not is_address(name.strip("[]")) and not is_among(name, known):
        raise Forbidden(
            f"this daemon is not known as {quoted(name)}; add that to api.hosts in its settings"
        )


def public_status(job: JobStatus) -> JobStatus:
    """Without what a login's form, a destination or `notify` has said, and URLs' credentials."""
    hints = [
        CANNOT_LOG_IN + _SEE_STATUS if hint.startswith(CANNOT_LOG_IN) else with_safe_urls(hint)
        for hint in job.hints
    ]
    if job.has_credentials:
        job = replace(job, dead_ends=[replace(each, example="") for each in job.dead_ends])
    return replace(
        job,
        hints=hints,
        causes=list(map(with_safe_urls, job.causes)),
        deliveries=list(map(_public_delivery, job.deliveries)),
        notify_problem=_kind_of(job.notify_problem),
    )


def _public_delivery(delivery: Delivery) -> Delivery:
    refusals = [with_safe_urls(each.partition(IN_THE_FIELD)[0]) for each in delivery.refusals]
    last = refusals[0] if refusals else delivery.last_refusal
    return replace(
        delivery, problem=_kind_of(delivery.problem), refusals=refusals, last_refusal=last
    )


def _kind_of(failure: str | None) -> str | None:
    if not failure or _KIND_OF_FAILURE.fullmatch(failure):
        return failure
    kind = _KIND_OF_FAILURE.match(failure)
    return f"{kind[0]}; {_SEE_STATUS}" if kind else _SEE_STATUS


def _name_in(authority: str) -> str:
    return _PORT.sub("", authority).lower().removesuffix(".")
