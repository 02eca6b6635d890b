"""Fills in the pages' templates, so that all data stays text and each text stays short."""

import base64
import hashlib
from functools import cache
from importlib import resources
from urllib.parse import quote

import jinja2

from crawld.model.shown_urls import abridged, with_shown_urls
from crawld.model.units import format_duration, format_size, format_time, plural, seconds_of
from crawld.node.activity import format_rate
from crawld.runtime.regex import regex

MAX_TEXT = 1000  # characters: enough for a URL and its cause

# Messages mark a command with backticks. Those within a word, such as a URL, are just text.
_CODE = regex(r"(?<![^\s(])`(.{1,1000}?)`(?![^\s,;:.)])")
_INLINE = {"style": "page.css", "script": "page.js"}


def fill(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)


@cache
def policy() -> str:
    """The Content-Security-Policy, which admits the pages' own style and script by their hashes."""
    own = [f"{tag}-src 'sha256-{_hash_of(_source(name))}'" for tag, name in _INLINE.items()]
    shut = [f"{name} 'none'" for name in ("default-src", "base-uri", "form-action")]
    # The icon is an empty data: URL, so that browsers do not ask for one.
    return "; ".join([*shut, *own, "connect-src 'self'", "img-src data:", "frame-ancestors 'none'"])


def in_url(name: str) -> str:
    return quote(name, safe="", errors="replace")


def _hash_of(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _shown(value: object) -> object:
    """Every value passes here on its way into a page, before it is escaped."""
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, str) and not hasattr(value, "__html__"):  # else escaped already
        return abridged(with_shown_urls(value), MAX_TEXT)
    return value


def _relative(moment: float | str, now: float, past: str) -> str:
    seconds = round(seconds_of(moment) - now)
    if not seconds:
        return "now"
    span = format_duration(abs(seconds))
    return f"in {span}" if seconds > 0 else f"{span} {past}"


@cache
def _source(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_source),
        autoescape=True,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals.update({tag: _source(name) for tag, name in _INLINE.items()})
    environment.filters.update(
        duration=format_duration,
        size=format_size,
        time=format_time,
        relative=_relative,
        rate=format_rate,
        around_code=_CODE.split,
        plural=plural,
        in_url=in_url,
    )
    return environment
