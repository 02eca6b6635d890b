"""A scriptable web site on loopback that logs every request, so tests assert on what it saw.

    site = sites()                          # on 127.0.0.1; sites("127.0.0.2") is another host
    site["/"] = page("/a", title="Home")    # a Reply, or a string of HTML
    site["/a"] = [Reply(503), page()]       # in turn; the last one repeats
    site["/b"] = lambda hit: page() if "cookie" in hit.headers else Reply(403)
    site["/c"] = Raw(b"HTTP/1.0 200\\n\\nbytes exactly as given")
    site.default = lambda hit: Reply(404)   # for every other path

It runs on real threads, so it keeps answering whatever the code under test does to a gevent hub.
"""

import contextlib
import html
import itertools
import mimetypes
import re
import socket
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import unquote


@dataclass
class Hit:
    """One request. `end` is taken just before the last byte is sent, so no gap looks too short."""

    method: str
    path: str
    headers: dict[str, str]  # by lower-case name
    body: bytes
    connection: int
    start: float
    end: float | None = None


@dataclass
class Reply:
    status: int = 200
    body: bytes | str = b""
    headers: dict | list = field(default_factory=dict)  # a list of pairs may repeat a name
    delay: float = 0.0
    wait_for: threading.Event | None = None

    def send(self, site, sock, hit):
        site.sleep(self.delay)
        while self.wait_for and not self.wait_for.wait(0.05):
            site.sleep(0)
        body = self.body.encode() if isinstance(self.body, str) else self.body
        pairs = list(self.headers.items() if isinstance(self.headers, dict) else self.headers)
        given = {name.lower() for name, _ in pairs}
        defaults = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(body)}
        pairs += [pair for pair in defaults.items() if pair[0].lower() not in given]
        lines = "".join(f"{name}: {value}\r\n" for name, value in pairs if value is not None)
        head = f"HTTP/1.1 {self.status} Status\r\n{lines}\r\n".encode("latin-1")
        hit.end = time.monotonic()
        sock.sendall(head if hit.method == "HEAD" or self.status == 304 else head + body)
        return True


@dataclass
class Raw:
    """Bytes, or an iterable of them that may never end, with `gap` seconds after each piece."""

    pieces: object
    gap: float = 0.0
    close: bool = True

    def send(self, site, sock, hit):
        for piece in [self.pieces] if isinstance(self.pieces, bytes) else self.pieces:
            hit.end = time.monotonic()
            sock.sendall(piece)
            site.sleep(self.gap)
        return not self.close


def page(*links, title="", text="", head="", **reply):
    anchors = "".join(f'<a href="{html.escape(link)}">link</a> ' for link in links)
    return Reply(body=f"<title>{title}</title>{head}<body><p>{text}</p>{anchors}</body>", **reply)


def redirect(location, status=302, **headers):
    """`redirect("/b", Set_Cookie="k=v")`"""
    extra = {name.replace("_", "-"): value for name, value in headers.items()}
    return Reply(status, headers={"Location": location, **extra})


def trickle(hit=None):
    """An answer that sends one byte of its body every 0.2 s, for ever."""
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
    return Raw(itertools.chain([head], itertools.repeat(b"x")), gap=0.2)


class Site:
    def __init__(self, host="127.0.0.1", tls=None):
        """`tls` is a server-side `ssl.SSLContext`."""
        self.host = host
        self.port = 0
        self.tls = tls
        self.log: list[Hit] = []
        self.default = Reply(404, "not found")
        self._routes = {}
        self._sockets = set()
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self.start()

    def __setitem__(self, path, answer):
        self._routes[path] = list(answer) if isinstance(answer, list) else answer

    def __delitem__(self, path):
        del self._routes[path]

    def url(self, path="/"):
        return f"{'https' if self.tls else 'http'}://{self.host}:{self.port}{path}"

    def hits(self, path):
        return [hit for hit in self.log if hit.path == path]

    def paths(self):
        """Each request's path, in order, without robots.txt."""
        return [hit.path for hit in self.log if hit.path != "/robots.txt"]

    def most_at_once(self):
        edges = [(hit.start, 1) for hit in self.log] + [(h.end, -1) for h in self.log if h.end]
        return max(itertools.accumulate(step for _, step in sorted(edges)), default=0)

    def connections(self):
        """How many are open now."""
        return len(self._sockets)

    def start_gaps(self):
        return [b - a for a, b in itertools.pairwise(sorted(hit.start for hit in self.log))]

    def idle_gaps(self):
        """From the end of each response to the start of the next request."""
        hits = sorted(self.log, key=lambda hit: hit.start)
        return [b.start - a.end for a, b in itertools.pairwise(hits) if a.end]

    def start(self):
        """Listen: again on the same port, after `stop`."""
        self._stopped = threading.Event()
        self._listener = socket.create_server((self.host, self.port), backlog=512)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()

    def stop(self):
        """Refuse new connections, and drop the open ones."""
        self._stopped.set()
        for sock in [self._listener, *self._sockets.copy()]:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)
        self._listener.close()

    def sleep(self, seconds):
        if self._stopped.wait(seconds):
            raise ConnectionAbortedError

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(
                    target=self._serve, args=listener.accept()[:1], daemon=True
                ).start()

    def _serve(self, sock):
        number = next(self._numbers)
        try:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sock = self.tls.wrap_socket(sock, server_side=True) if self.tls else sock
            self._sockets.add(sock)
            with sock.makefile("rb") as file:
                while (hit := _read(file, number)) and not self._stopped.is_set():
                    if not self._answer(hit).send(self, sock, hit):
                        break
        except OSError:
            pass
        finally:
            self._sockets.discard(sock)
            sock.close()

    def _answer(self, hit):
        with self._lock:
            self.log.append(hit)
            answer = self._routes.get(hit.path, self.default)
            if isinstance(answer, list):
                answer = answer.pop(0) if len(answer) > 1 else answer[0]
        answer = answer(hit) if callable(answer) else answer
        return Reply(body=answer) if isinstance(answer, str | bytes) else answer


def _read(file, connection):
    words = file.readline().decode("latin-1").split(" ")
    if len(words) != 3:
        return None
    start, headers = time.monotonic(), {}
    while line := file.readline().decode("latin-1").strip():
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    body = file.read(int(headers.get("content-length", 0)))
    return Hit(words[0], words[1], headers, body, connection, start)


def folder(root):
    """A `default` that serves the files under `root`."""

    def answer(hit):
        path = root / unquote(hit.path.partition("?")[0]).lstrip("/")
        if path.is_dir() and not hit.path.endswith("/"):
            return redirect(f"{hit.path}/", 301)
        path = path / "index.html" if path.is_dir() else path
        if not path.is_file():
            return Reply(404, "not found")
        kind, coding = mimetypes.guess_type(path.name)
        kind = "application/octet-stream" if coding or not kind else kind
        return Reply(body=path.read_bytes(), headers={"Content-Type": kind})

    return answer


def folder_without_outside(root):
    """Like `folder`, but each address outside is one of this server's, under `/outside/`."""

    def answer(hit):
        reply = folder(root)(hit)
        if reply.status == 200 and re.search("html|css|svg", reply.headers["Content-Type"]):
            reply.body = re.sub(rb"""https?://|(?<=["'(=])//""", b"/outside/", reply.body)
        return reply

    return answer
