"""c-ares asks name servers on loopback, at the port that stands in a mock resolv.conf."""

import socket
import threading

import gevent
import pytest
from gevent.resolver.ares import Resolver as Channel

from crawld.fetch.resolver import Resolver

NAME = "site.test."
A_RECORD = b"\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4"  # for the question's name; the address follows


class NameServer:
    """Gives every name one IPv4 address, while `answering` is set."""

    def __init__(self, address):
        self.address = address
        self.asked = threading.Event()
        self.answering = threading.Event()
        self.answering.set()
        self.sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.sock.bind(("127.0.0.1", 0))
        self.port = self.sock.getsockname()[1]
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def stop(self):
        self.answering.set()
        self.sock.sendto(b"", ("127.0.0.1", self.port))
        self._thread.join()
        self.sock.close()

    def _serve(self):
        while True:
            query, client = self.sock.recvfrom(512)
            if not query:
                return
            self.asked.set()
            self.answering.wait()
            question = query[12 : query.index(b"\0", 12) + 5]
            wants_ipv4 = question.endswith(b"\0\1\0\1")
            answer = A_RECORD + socket.inet_aton(self.address) if wants_ipv4 else b""
            counts = bytes([0, 1, 0, wants_ipv4, 0, 0, 0, 0])
            self.sock.sendto(query[:2] + b"\x81\x80" + counts + question + answer, client)


@pytest.fixture
def servers():
    made = [NameServer("127.0.0.11"), NameServer("127.0.0.12")]
    yield made
    for each in made:
        each.stop()


@pytest.fixture
def conf(tmp_path, servers):
    path = tmp_path / "resolv.conf"
    path.write_text(str(servers[0].port))
    return path


@pytest.fixture
def channels():
    opened = []
    yield opened
    for each in opened:
        each.close()
    gevent.idle()


@pytest.fixture
def resolver(conf, channels):
    def open_channel():
        channels.append(Channel(servers=["127.0.0.1"], udp_port=int(conf.read_text())))
        return channels[-1]

    return Resolver(conf, open_channel)


def still_open(channels):
    return [channel.cares is not None for channel in channels]


def test_a_lookup_after_a_change_asks_the_new_name_server(resolver, conf, servers, channels):
    assert [resolver.look_up(NAME) for _ in range(2)] == [["127.0.0.11"]] * 2

    conf.write_text(str(servers[1].port))

    assert [resolver.look_up(NAME) for _ in range(2)] == [["127.0.0.12"]] * 2
    assert still_open(channels) == [False, True]


@pytest.mark.parametrize("killed", [False, True])
def test_a_lookup_under_way_outlasts_a_change(resolver, conf, servers, channels, killed):
    old, new = servers
    old.answering.clear()
    earlier = gevent.spawn(resolver.look_up, NAME)
    while not old.asked.is_set():
        gevent.sleep(0.01)

    conf.write_text(str(new.port))

    assert resolver.look_up(NAME) == ["127.0.0.12"]
    if killed:
        earlier.kill()
    else:
        old.answering.set()
        assert earlier.get() == ["127.0.0.11"]
    assert resolver.look_up(NAME) == ["127.0.0.12"]
    assert still_open(channels) == [False, True]
