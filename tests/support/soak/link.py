"""A node's way to PostgreSQL: a relay on loopback that can be cut."""

import contextlib
import socket
import threading


class Link:
    """A cut either holds back all bytes, as a lost route does, or also closes each connection."""

    def __init__(self, server_port):
        self._server = ("127.0.0.1", server_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = set()
        self._refuses = False
        self._flows = threading.Event()
        self._flows.set()
        threading.Thread(target=self._accept, daemon=True).start()

    @contextlib.contextmanager
    def cut(self, closes):
        self._flows.clear()
        self._refuses = closes
        try:
            if closes:
                _shut_down(*self._sockets.copy())
            yield
        finally:
            self._refuses = False
            self._flows.set()

    def close(self):
        _shut_down(self._listener, *self._sockets.copy())
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=(client,), daemon=True).start()

    def _relay(self, client):
        with client, contextlib.suppress(OSError):
            if self._refuses:
                return
            with socket.create_connection(self._server) as server:
                self._sockets.add(client)
                back = threading.Thread(target=self._pass_on, args=(server, client), daemon=True)
                back.start()
                self._pass_on(client, server)
                back.join()
                self._sockets.discard(client)

    def _pass_on(self, source, target):
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                self._flows.wait()
                target.sendall(data)
        self._flows.wait()  # so the server does not learn of a node that has given up
        _shut_down(source, target)


def _shut_down(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
