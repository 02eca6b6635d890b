"""The plug-ins that the settings name. Their code runs only in parser children."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from crawld.model.errors import Invalid
from crawld.model.plugins import Plugin, Trial
from crawld.model.settings import Settings
from crawld.model.units import quoted
from crawld.model.work import Run
from crawld.runtime.child import ChildDied, Children
from crawld.runtime.deadline import given


class Plugins:
    """Each is tried when it is first needed, and not again until the settings are reloaded."""

    def __init__(self, settings: Settings) -> None:
        self._sources = settings.plugins
        self._parser_time = settings.pools.parser.timeout
        self._tried: dict[str, Trial] = {}

    def check(self, names: Iterable[str]) -> None:
        """Raises Invalid with each that cannot be used."""
        errors = {name: self._try(name).error for name in names}
        if problems := [f"plugins.{name}: {error}" for name, error in errors.items() if error]:
            raise Invalid("\n".join(problems))

    def give_to(self, run: Run) -> Run:
        """Their versions join its signature, or a 304 would repeat what an older one gave."""
        names = run.job.plugins
        if not names:
            return run
        time_limit = self._parser_time / 2 / len(names)
        plugins = tuple(
            Plugin(name, self._sources.get(name, ""), self._try(name).version, time_limit)
            for name in names
        )
        versions = "".join(plugin.version for plugin in plugins)
        return replace(run, plugins=plugins, signature=run.signature + versions)

    def _try(self, name: str) -> Trial:
        """A child of its own imports it."""
        if name not in self._sources:
            return Trial(error=f"this node's settings have no plug-in {quoted(name)}")
        if name not in self._tried:
            request = self._sources[name].encode()
            answer = Trial(error="importing it ran out of time, or ended the process")
            children = Children("crawld.parse.plugins")
            with given(self._parser_time), suppress(ChildDied):
                answer = msgspec.msgpack.decode(children.ask(request), type=Trial)
            children.trim()
            self._tried[name] = answer
        return self._tried[name]
