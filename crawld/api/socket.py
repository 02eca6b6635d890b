"""The control socket: one line of JSON in, one line out. File permissions guard it."""

import base64
import contextlib
import logging
import os
import socket
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from crawld.api.crowd import Crowd
from crawld.model.errors import Fatal, Invalid

if TYPE_CHECKING:
    from crawld.api.service import Service  # a client must not load the engine

log = logging.getLogger(__name__)

MAX_REQUEST = 64_000_000
MAX_CLIENTS = 200
PATIENCE = 60.0


class NoDaemon(Fatal):
    """Nothing listens on the socket."""


class Call(msgspec.Struct):
    """The line that a client sends."""

    command: str
    arguments: dict[str, Any] = {}


class Reply(msgspec.Struct):
    """The line that it gets back. `invalid` says that the error is the client's."""

    result: Any = None
    error: str | None = None
    invalid: bool = False


def call(path: Path, command: str, **arguments: Any) -> Any:
    """Ask the daemon that listens at `path`."""
    try:
        with socket.socket(socket.AF_UNIX) as sock, _short(path) as address:
            sock.settimeout(PATIENCE)
            sock.connect(address)
            sock.sendall(msgspec.json.encode(Call(command, arguments)) + b"\n")
            with sock.makefile("rb") as file:
                reply = msgspec.json.decode(file.readline(), type=Reply)
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        fix = "start one with `crawld serve`, or point --data or --config at the right one"
        raise NoDaemon(f"no crawld is running on {path.parent}; {fix}") from None
    except PermissionError:
        raise Fatal(f"not allowed to use {path}; join its group, or use sudo") from None
    except UnicodeEncodeError:
        raise Invalid("an argument is not UTF-8 text") from None
    except (OSError, msgspec.DecodeError):
        raise Fatal(f"the crawld on {path.parent} did not answer; see its log") from None
    if reply.error:
        raise (Invalid if reply.invalid else Fatal)(reply.error)
    return reply.result


def commands_of(service: "Service", questions_only: bool) -> dict[str, Callable[..., Any]]:
    """What the socket takes, by name."""
    questions: dict[str, Callable[..., Any]] = {
        "status": service.status,
        "workers": service.workers,
        "explain": service.explain,
    }
    if questions_only:
        return questions
    return questions | {
        "submit": lambda source, data, seeds: service.submit(source, base64.b64decode(data), seeds),
        "status_of_run": service.status_of_run,
        "pause": service.pause,
        "resume": service.resume,
        "cancel": service.cancel,
        "trigger": service.trigger,
        "remove": service.remove,
        "approve": service.approve,
    }


@contextlib.contextmanager
def listening(path: Path, commands: Mapping[str, Callable[..., Any]]) -> Iterator[None]:
    """Serve `commands`. The caller has the data folder's lock, so any old socket is a dead one."""
    import gevent.socket
    from gevent.server import StreamServer

    crowd = Crowd(MAX_CLIENTS)

    def handle(sock: socket.socket, _: object) -> None:
        sock.settimeout(PATIENCE)
        with contextlib.suppress(OSError), crowd.admitted(sock), sock.makefile("rb") as file:
            line = file.readline(MAX_REQUEST)
            crowd.heard_from(sock)
            if line:
                sock.sendall(msgspec.json.encode(_answer(line, commands)) + b"\n")

    listener: Any = gevent.socket.socket(socket.AF_UNIX)
    try:
        path.unlink(missing_ok=True)
        with _short(path) as address:
            listener.bind(address)
        path.chmod(0o660)
        listener.listen(64)
    except OSError as error:
        listener.close()
        raise Fatal(f"cannot listen on {path}: {error.strerror or error}") from None
    server = StreamServer(listener, handle)
    server.start()
    try:
        yield
    finally:
        server.stop(timeout=0.2)
        path.unlink(missing_ok=True)


def _answer(line: bytes, commands: Mapping[str, Callable[..., Any]]) -> Reply:
    from crawld.store.database import Unavailable

    try:
        request = msgspec.json.decode(line, type=Call)
        if request.command not in commands:
            raise Fatal(f"the crawld running there takes no `{request.command}`")
        return Reply(commands[request.command](**request.arguments))
    except (Fatal, Unavailable, msgspec.DecodeError) as error:
        return Reply(error=str(error), invalid=isinstance(error, Invalid))
    except Exception as error:
        log.exception("bug in a control command")
        return Reply(error=f"the daemon met a bug ({type(error).__name__}); see its log")


@contextlib.contextmanager
def _short(path: Path) -> Iterator[str]:
    """An address for `path`, even where that is longer than a socket's address may be."""
    if len(os.fsencode(path)) < 100:
        yield str(path)
        return
    fd = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{fd}/{path.name}"
    finally:
        os.close(fd)
