"""Addresses are only classified here; the connections go to loopback, by a mock resolver."""

import errno
import re
import socket

import gevent.socket
import pytest

from crawld.fetch.guard import Guard, is_public
from crawld.model.http import FetchError
from crawld.model.url import endpoint_of, resolve

NOT_PUBLIC = """
    0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.31.0.1 192.168.0.1 198.18.0.1 224.0.0.1
    255.255.255.255 :: ::1 fe80::1 fe80::1%lo fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1
    64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1
"""
PUBLIC = "11.0.0.1 172.32.0.1 100.128.0.1 2600::1 ::ffff:11.0.0.1 64:ff9b::b00:1 2002:b00:1::"


def test_addresses_are_classified_by_where_they_lead():
    assert [address for address in NOT_PUBLIC.split() if is_public(address)] == []
    assert [address for address in PUBLIC.split() if not is_public(address)] == []


@pytest.mark.parametrize(
    "host", ["2130706434", "0x7f.2", "0177.0.0.2", "127.0.0.2.", "%31%32%37.2", "[::ffff:7f00:2]"]
)
def test_no_spelling_of_a_refused_address_passes(host):
    guard = Guard(["127.0.0.1/32"], resolve=lambda name: pytest.fail(f"looked up {name}"))
    with pytest.raises(FetchError, match=r"network\.allow"):
        guard.addresses(endpoint_of(resolve(f"http://{host}/"))[0])


def test_a_name_is_looked_up_once_and_checked_for_each_connection(site):
    answers = [["127.0.0.2", "127.0.0.1"], ["127.0.0.2"]]
    guard = Guard(["127.0.0.1/32"], resolve=lambda name: answers.pop(0))
    with guard.connect("site.test", site.port) as sock:
        assert sock.getpeername()[0] == "127.0.0.1"
    with pytest.raises(FetchError, match=r"127\.0\.0\.2 is not a public address"):
        guard.connect("site.test", site.port)


def test_the_next_address_is_tried_when_one_refuses(site):
    guard = Guard(["127.0.0.0/8"], resolve=lambda name: ["127.0.0.2", "127.0.0.1"])
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.2", site.port))
        with guard.connect("site.test", site.port) as sock:
            assert sock.getpeername()[0] == "127.0.0.1"


def test_trust_in_a_host_does_not_extend_to_its_address():
    guard = Guard(trusted_hosts=["seed.test"], resolve=lambda name: ["127.0.0.2"])
    assert guard.addresses("seed.test") == ["127.0.0.2"]
    with pytest.raises(FetchError):
        guard.addresses("other.test")


def test_a_failed_lookup_is_a_dns_failure():
    def fail(name):
        raise socket.gaierror(socket.EAI_NONAME, "unknown name")

    with pytest.raises(FetchError) as caught:
        Guard(resolve=fail).addresses("a..test")
    assert caught.value.failure.error == "dns"


@pytest.fixture
def no_ipv6_route(monkeypatch):
    connect = gevent.socket.socket.connect

    def connect_without_ipv6(sock, address):
        if sock.family == socket.AF_INET6:
            raise OSError(errno.ENETUNREACH, "Network is unreachable")
        connect(sock, address)

    monkeypatch.setattr(gevent.socket.socket, "connect", connect_without_ipv6)


def cause_of_failing(addresses):
    """Why a name with these addresses cannot be reached on a port that is closed."""
    guard = Guard(["127.0.0.0/8", "::1/128"], resolve=lambda name: addresses)
    with socket.socket() as deaf, pytest.raises(FetchError) as caught:
        deaf.bind(("127.0.0.1", 0))
        guard.connect("site.test", deaf.getsockname()[1])
    assert caught.value.failure.error == "connect"
    return caught.value.failure.detail


@pytest.mark.parametrize("addresses", [["127.0.0.1", "::1"], ["::1", "127.0.0.1"]])
def test_an_address_with_no_route_does_not_hide_a_closed_port(no_ipv6_route, addresses):
    assert re.fullmatch(r"127\.0\.0\.1 port \d+: Connection refused", cause_of_failing(addresses))
