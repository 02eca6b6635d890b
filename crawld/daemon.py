"""Puts an engine in a process: its data folder, its signals, its socket and its listener."""

import contextlib
import functools
import gc
import importlib
import logging
import signal
from collections.abc import Callable, Collection, Iterator, Mapping

import gevent
from gevent.event import Event
from msgspec.structs import replace

from crawld import __version__
from crawld.api import socket as control_socket
from crawld.api.service import Service
from crawld.api.token import Tokens
from crawld.config.profile_files import Profiles
from crawld.engine import Engine
from crawld.fetch.tls import Trust
from crawld.model.errors import Fatal, Invalid
from crawld.model.job import Job
from crawld.model.settings import FIXED, Settings
from crawld.node.current_settings import CurrentSettings
from crawld.node.data_folder import DataFolder, check_writable, open_data_folder
from crawld.node.identity import Identity
from crawld.node.plugins import Plugins
from crawld.node.systemd import Systemd
from crawld.runtime.heap import keep_freed_memory
from crawld.store.database import Unavailable

log = logging.getLogger(__name__)

DRAIN = 10.0  # seconds that fetches under way get after SIGTERM
QUICK_DRAIN = 1.0  # and after anything else

# What a short run loads on demand, a daemon loads at once: later it may be out of descriptors.
_PRELOADED = (
    "crawld.deliver.worker",
    "crawld.login.conversation",
    "crawld.config.yaml_reader",
    "brotli",
)


class Process:
    """An engine that is ready to start, and the signal that has asked it to stop, if any."""

    def __init__(
        self,
        folder: DataFolder,
        settings: Settings,
        only: Mapping[str, Job] | None,
        trusted_hosts: Collection[str],
    ) -> None:
        name = settings.node.name or folder.home
        identity = Identity(name, folder.home, settings.node.labels, only)
        self.folder = folder
        self.settings = CurrentSettings(settings)
        self.engine = Engine(folder, identity, self.settings, trusted_hosts)
        self.service = Service(self.engine, folder, identity, self.settings)
        self.commands = control_socket.commands_of(self.service, questions_only=only is not None)
        self.signal: int | None = None
        self._stopping = Event()

    def on_signal(self, number: int) -> None:
        self.signal = number
        self._stopping.set()

    def wait(self, *events: Event, timeout: float | None = None) -> bool:
        """Wait for a signal or one of `events`, and say whether to carry on."""
        vitals = self.engine.vitals
        gevent.wait([self._stopping, vitals.died, *events], timeout, count=1)
        if vitals.cause:
            raise vitals.cause
        return not self._stopping.is_set()


@contextlib.contextmanager
def open_process(
    settings: Settings, only: Mapping[str, Job] | None = None, trusted_hosts: Collection[str] = ()
) -> Iterator[Process]:
    """`only` are the jobs of a foreground run, which takes no commands but from the keyboard."""
    with contextlib.ExitStack() as stack:
        try:
            process = Process(open_data_folder(settings, stack), settings, only, trusted_hosts)
            for number in (signal.SIGTERM, signal.SIGINT):
                stack.callback(gevent.signal_handler(number, process.on_signal, number).cancel)
            stack.enter_context(control_socket.listening(settings.control_socket, process.commands))
            keep_freed_memory()
            gc.freeze()  # nothing that is loaded by now will be garbage
            gc.set_threshold(10_000)
            gc.enable()
            yield process
        except Unavailable as error:
            raise Fatal(f"cannot use the database: {error}") from None


def serve(
    settings: Settings, reread: Callable[[], Settings], on_reload: Callable[[Settings], None]
) -> None:
    """`reread` gives the settings as they are now, and raises Invalid if they are bad."""
    hangup = Event()
    gevent.signal_handler(signal.SIGHUP, hangup.set)
    for module in _PRELOADED:
        importlib.import_module(module)
    from crawld.api.spool import Spool  # a foreground run needs none of these
    from crawld.api.web import server
    from crawld.api.web.app import create_app

    check_writable(settings.spool_dir)
    tokens = Tokens(settings.api)
    with open_process(settings) as process, contextlib.ExitStack() as stack:
        engine = process.engine
        listener = stack.enter_context(server.bind(settings.listen)) if settings.listen else None
        spool = Spool(process.service, process.settings, engine.metrics, engine.problems)
        engine.start()
        stack.callback(_stop, process)
        engine.run_stages(spool)
        where = ""
        if listener and settings.listen:
            address, port = listener.getsockname()[:2]
            service, folder = process.service, process.folder
            app = create_app(service, engine, spool, folder, tokens, process.settings, address)
            stack.enter_context(server.serving(listener, app))
            host = settings.listen.rpartition(":")[0]
            where = f", listening on http://{host}:{port}"
        reload = functools.partial(_reload, process, reread, tokens, on_reload)
        process.commands["reload"] = reload
        jobs = process.service.jobs()  # now, since once it is ready no outage may end it
        log.info("crawld %s is ready%s; drop jobs in %s", __version__, where, settings.spool_dir)
        systemd = Systemd(engine.vitals, engine.problems)
        systemd.report(jobs, "READY=1")
        while process.wait(hangup, timeout=systemd.interval):
            if hangup.is_set():
                hangup.clear()
                with systemd.reloading(), contextlib.suppress(Invalid):  # it has been logged
                    reload()
            systemd.report(engine.metrics.jobs)
        systemd.stopping()
        log.info("stopping")


def check_files(settings: Settings) -> Plugins:
    """Raises Invalid with each problem in the files that a start or a reload reads.

    Returns the plug-ins, so that they need not be tried again.
    """
    plugins = Plugins(settings)
    problems = []
    for read in (
        lambda: Tokens(settings.api),
        lambda: Trust(settings.network.ca_file),
        lambda: Profiles(settings.profiles),
        lambda: plugins.check(settings.plugins),
    ):
        try:
            read()
        except Invalid as error:
            problems.append(str(error))
    for name, destination in settings.destinations.items():
        try:
            destination.check()
        except Invalid as error:
            problems.append(f"destinations.{name}.url: {error}")
    if problems:
        raise Invalid("\n".join(problems))
    return plugins


def _stop(process: Process) -> None:
    process.engine.stop(DRAIN if process.signal == signal.SIGTERM else QUICK_DRAIN)


def _reload(
    process: Process,
    reread: Callable[[], Settings],
    tokens: Tokens,
    on_reload: Callable[[Settings], None],
) -> list[str]:
    """Returns the keys whose change takes a restart. Raises Invalid, having changed nothing."""
    old = process.settings.get()
    try:
        new = reread()
        plugins = check_files(new)
        new_tokens = Tokens(new.api)
        process.engine.reload(replace(new, **{key: getattr(old, key) for key in FIXED}), plugins)
    except Invalid as error:
        for line in str(error).splitlines():
            log.error("keeping the old settings: %s", line)
        raise
    tokens.replace_with(new_tokens)
    unapplied = [key for key in FIXED if getattr(new, key) != getattr(old, key)]
    if unapplied:
        log.warning("a change of %s takes a restart", ", ".join(unapplied))
    log.info("settings reloaded")
    on_reload(process.settings.get())
    return unapplied
