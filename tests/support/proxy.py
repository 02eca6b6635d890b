"""A forward proxy on loopback, for absolute-form requests and CONNECT. It reaches only loopback."""

import base64
import contextlib
import select
import socket
from urllib.parse import urlsplit

from tests.support.site import Reply, Site


class Proxy(Site):
    """`log` holds what clients asked of it. With a `login`, "user:password", it demands that."""

    def __init__(self, host="127.0.0.1", login=None, tls=None):
        super().__init__(host, tls)
        wanted = login and f"Basic {base64.b64encode(login.encode()).decode()}"
        self.default = lambda hit: (
            _Relay() if hit.headers.get("proxy-authorization") == wanted else Reply(407)
        )


class _Relay:
    """Passes bytes on untouched, and closes each side when the other does."""

    def send(self, proxy, client, hit):
        tunnel = hit.method == "CONNECT"
        url = urlsplit(f"//{hit.path}" if tunnel else hit.path)
        host = "127.0.0.1" if url.hostname.endswith(".test") else url.hostname
        assert host.startswith("127.0.0.")
        try:
            server = socket.create_connection((host, url.port))
        except OSError:
            return Reply(502).send(proxy, client, hit)
        with server:
            if tunnel:
                client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            else:
                server.sendall(_forwarded(hit, url.netloc))
            return _pump(client, server, tunnel)


def _forwarded(hit, authority):
    lines = "".join(f"{k}: {v}\r\n" for k, v in hit.headers.items() if not k.startswith("proxy-"))
    target = hit.path.removeprefix(f"http://{authority}")
    return f"{hit.method} {target} HTTP/1.1\r\n{lines}\r\n".encode("latin-1") + hit.body


def _pump(client, server, tunnel):
    """Returns true if the client has a further request for the proxy."""
    with contextlib.suppress(OSError, ValueError):
        while True:
            ready = select.select([server, client], [], [])[0][0]
            if ready is client and not tunnel:
                return True
            if not (data := ready.recv(65536)):
                break
            (client if ready is server else server).sendall(data)
    return False
