"""Imports a job's plug-ins, and lets each see a page. As a child's program, it only tries them."""

import importlib
import inspect
import itertools
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import msgspec

from crawld.model.http import media_type_of
from crawld.model.parsing import HTML_TYPES, MAX_PAGE, Document, Parsed
from crawld.model.plugins import Plugin, Trial
from crawld.model.units import format_duration
from crawld.parse.actions import add_links
from crawld.parse.body import body_of
from crawld.parse.digests import digest_of
from crawld.parse.selecting.items import add_items
from crawld.parse.tree import build_tree
from crawld.plugin import Page
from crawld.runtime.child_loop import serve

_TICKS = 10  # in a time limit; a freeze of any length costs one

_loaded: dict[str, tuple[str, Callable[[Page], None]]] = {}  # by source, with the version


class _OutOfTime(BaseException):
    """A plug-in's `except Exception` does not stop it."""


def try_plugin(source: str) -> Trial:
    try:
        module, function = _import(source)
        if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
            raise TypeError("it must be a plain function that calls page.add_item and page.follow")
        inspect.signature(function).bind("page")
        path = module.__file__ or ""
        code = Path(path).read_bytes() if os.path.isfile(path) else b""
    except BaseException as error:
        return Trial(error=f"cannot import {source}: {_described(error)}")
    return Trial(digest_of(source.encode() + code)[:16])


def run_plugins(document: Document, parsed: Parsed) -> None:
    """One that fails costs the page its items and its place in the feed, but not its links."""
    context = document.context
    body = body_of(document)
    is_html = media_type_of(document.content_type) in HTML_TYPES
    page = Page(
        document.url,
        context.status,
        context.headers,
        body,
        dict(parsed.fields),
        lambda _: build_tree(body[:MAX_PAGE], document.content_type, False) if is_html else None,
    )
    for plugin in document.options.plugins:
        try:
            _call(plugin, page)
            _take_results(page, document, parsed)
        except BaseException as error:
            parsed.error, parsed.blames_plugin = f"{plugin.name}: {_described(error)}", True
            return


def _call(plugin: Plugin, page: Page) -> None:
    def on_tick(*_: object) -> None:
        if next(ticks) >= _TICKS or time.process_time() > cpu_limit:
            raise _OutOfTime(f"it took over {format_duration(plugin.time_limit)}")

    if plugin.source not in _loaded:
        _loaded[plugin.source] = plugin.version, _import(plugin.source)[1]
    version, function = _loaded[plugin.source]
    if version != plugin.version:  # Python cannot unload it; the page goes to a new child
        os._exit(0)
    ticks, cpu_limit = itertools.count(1), time.process_time() + plugin.time_limit
    signal.signal(signal.SIGALRM, on_tick)
    signal.setitimer(signal.ITIMER_REAL, plugin.time_limit / _TICKS, plugin.time_limit / _TICKS)
    try:
        function(page)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _take_results(page: Page, document: Document, parsed: Parsed) -> None:
    written = msgspec.json.encode(page.fields)
    if len(written) > 2 * MAX_PAGE:
        raise ValueError("its fields are too large")
    fields = msgspec.json.decode(written)
    if fields != parsed.fields and parsed.fingerprint:
        parsed.fingerprint = digest_of(parsed.fingerprint.encode() + written)
    parsed.fields = fields
    if page._items and not document.options.wants_items:
        raise ValueError('it adds items, so add "items" to the job\'s outputs')
    add_items(page._items, document, parsed)
    add_links(page._links, document, parsed)
    page._items, page._links = [], []


def _import(source: str) -> tuple[ModuleType, Callable[[Page], None]]:
    where, _, name = source.rpartition(":")
    module = _import_file(where) if where.endswith(".py") else importlib.import_module(where)
    return module, getattr(module, name)


def _import_file(path: str) -> ModuleType:
    """Under a name of its own, so that a `json.py` hides no other module."""
    name = f"crawld_plugin_{digest_of(path.encode())[:8]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = path
        try:
            exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _described(error: BaseException) -> str:
    """On one line, with the frames that are not crawld's or Python's importer's."""
    own = str(Path(__file__).parents[1])
    frames = traceback.extract_tb(error.__traceback__)[::-1]
    theirs = [each for each in frames if not each.filename.startswith((own, "<frozen"))]
    places = "; ".join(
        f"{each.filename}, line {each.lineno}, in {each.name}" for each in theirs[:8]
    )
    what = traceback.format_exception_only(error)[-1].strip()[:300]
    what = str(error) if isinstance(error, _OutOfTime) else what
    return f"{what} (traceback, the innermost first: {places})" if places else what


if __name__ == "__main__":
    serve(lambda source: msgspec.msgpack.encode(try_plugin(source.decode())))
