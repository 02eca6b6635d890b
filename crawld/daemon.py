"""Puts an engine in a process: its data folder, its signals and its control socket."""

import contextlib
import gc
import importlib
import logging
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping

import gevent
from gevent.event import Event
from msgspec.structs import replace

from crawld import __version__
from crawld.api import socket as control
from crawld.api.service import Service, describe
from crawld.engine import Engine
from crawld.fetch.profile import read_secret
from crawld.model.errors import Fatal, Invalid
from crawld.model.job import Job
from crawld.model.settings import FIXED, Secret, Settings
from crawld.node.data_folder import check_writable, open_node
from crawld.node.systemd import Systemd
from crawld.runtime.heap import keep_freed_memory
from crawld.store import jobs
from crawld.store.database import Unavailable

log = logging.getLogger(__name__)

DRAIN = 10.0  # seconds that fetches under way get after SIGTERM


class Process:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.stopping = Event()
        self.signal: int | None = None
        self.token: str | None = None  # of the lease routes

    def on_signal(self, number: int) -> None:
        self.signal = number
        self.stopping.set()

    def wait(self, *events: Event, timeout: float | None = None) -> bool:
        """Wait for a signal or one of `events`, and say whether to carry on."""
        vitals = self.engine.node.vitals
        gevent.wait([self.stopping, vitals.died, *events], timeout, count=1)
        if vitals.cause:
            raise vitals.cause
        return not self.stopping.is_set()


@contextlib.contextmanager
def process(
    settings: Settings, only: Mapping[str, Job] | None = None, trusted_hosts: Iterable[str] = ()
) -> Iterator[Process]:
    """A process whose engine is ready to start."""
    with contextlib.ExitStack() as stack:
        try:
            this = Process(Engine(open_node(settings, only, stack), trusted_hosts))
            for number in (signal.SIGTERM, signal.SIGINT):
                stack.callback(gevent.signal_handler(number, this.on_signal, number).cancel)
            stack.enter_context(
                control.listening(settings.control_socket, Service(this.engine).commands())
            )
            keep_freed_memory()
            gc.freeze()  # nothing that is loaded by now will be garbage
            gc.set_threshold(10_000)
            gc.enable()
            yield this
        except Unavailable as error:
            raise Fatal(f"cannot use the database: {error}") from None


def serve(
    settings: Settings, reread: Callable[[], Settings], on_reload: Callable[[Settings], None]
) -> None:
    """`reread` gives the settings as they are now, and raises Invalid if they are bad."""
    hangup = Event()
    gevent.signal_handler(signal.SIGHUP, hangup.set)
    # What a short run loads on demand, a daemon loads now: later it may be out of descriptors.
    for module in (
        "crawld.fetch.jar",
        "crawld.fetch.session",
        "crawld.config.yaml_reader",
        "brotli",
    ):
        importlib.import_module(module)
    from crawld.api.consumers import Consumers
    from crawld.api.spool import Spool
    from crawld.api.web import app as web
    from crawld.api.web import leasing

    check_writable(settings.spool_dir)
    token = _token(settings)
    with process(settings) as this, contextlib.ExitStack() as stack:
        engine, node, this.token = this.engine, this.engine.node, token
        listener = stack.enter_context(web.bind(settings.listen)) if settings.listen else None
        spool = Spool(node, lambda files: _store_files(engine, files))
        engine.start()
        stack.callback(lambda: engine.stop(DRAIN if this.signal == signal.SIGTERM else 1))
        node.vitals.spawn("spool", spool.run)
        where = ""
        if listener and settings.listen:
            app = web.create_app(node.metrics, engine.manager, node.vitals, engine.jobs)
            app.register_blueprint(leasing.routes(Consumers(node), lambda: this.token))
            stack.enter_context(web.serving(listener, app))
            host = settings.listen.rpartition(":")[0]
            where = f", listening on http://{host}:{listener.getsockname()[1]}"
        log.info("crawld %s is ready%s; drop jobs in %s", __version__, where, settings.spool_dir)
        systemd = Systemd(node.vitals)
        systemd.report(engine.jobs(), "READY=1")
        while this.wait(hangup, timeout=systemd.interval):
            if hangup.is_set():
                hangup.clear()
                with systemd.reloading():
                    _reload(this, reread)
                    on_reload(node.settings)
            systemd.report(node.metrics.jobs)
        systemd.stopping()
        log.info("stopping")
        node.vitals.stop("spool")


def _token(settings: Settings) -> str | None:
    path = settings.api.token_file
    return read_secret("api.token_file", Secret(file=path, hosts=("*",))) if path else None


def _reload(this: Process, reread: Callable[[], Settings]) -> None:
    engine, old = this.engine, this.engine.node.settings
    try:
        new = reread()
        new_token = _token(new)
        engine.reload(replace(new, **{key: getattr(old, key) for key in FIXED}))
    except Invalid as error:
        for line in str(error).splitlines():
            log.error("keeping the old settings: %s", line)
        return
    this.token = new_token
    if later := [key for key in FIXED if getattr(new, key) != getattr(old, key)]:
        log.warning("a change of %s takes a restart", ", ".join(later))
    log.info("settings reloaded")


def _store_files(engine: Engine, files: dict[str, list[Job]]) -> None:
    submissions = {receipt: engine.submissions(batch) for receipt, batch in files.items()}
    for accepted in engine.node.store.write(jobs.submit_files, submissions):
        log.info("%s: %s", accepted.job, describe(accepted))
    engine.jobs_changed()
