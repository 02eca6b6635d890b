"""What a fetch comes to when its body has had to wait for room in the temporary files."""

import gzip

import gevent
import pytest

from crawld.fetch.client import Client
from crawld.fetch.guard import Guard
from crawld.fetch.tls import Trust
from crawld.model.http import Request
from crawld.model.url import authority_of
from crawld.runtime.body import Body
from crawld.runtime.scratch import Scratch, Writer
from tests.support.hub import run_until
from tests.support.program import PATIENCE
from tests.support.site import Raw, Reply

BUDGET = 4_000_000
DATA = bytes(1_000_000)


class WatchedScratch(Scratch):
    asked = 0

    def take_room(self, *args):
        self.asked += 1
        super().take_room(*args)


@pytest.fixture
def fetch_after_a_wait(site, tmp_path):
    """Fetches `/`, with no room until the fetch has asked for some."""
    scratch = WatchedScratch(tmp_path, BUDGET)
    client = Client(Guard(["127.0.0.1/32"]), Trust(), scratch)
    headers = (("Host", authority_of(site.url())),)

    def fetch():
        run_until(lambda: scratch.used == 0)
        with Writer(scratch) as writer:
            held = Body.collect([bytes(BUDGET)], BUDGET, writer)
        scratch.asked = 0
        fetching = gevent.spawn(client.fetch, Request(site.url(), headers, PATIENCE, 10**8))
        run_until(lambda: scratch.asked)
        del held
        return fetching.get(timeout=PATIENCE)

    yield fetch
    client.close()
    scratch.close()


def test_a_compressed_body_larger_than_the_budget_arrives_whole(site, fetch_after_a_wait):
    site["/"] = Reply(body=gzip.compress(5 * DATA, 0), headers={"Content-Encoding": "gzip"})
    assert b"".join(fetch_after_a_wait().body.chunks()) == 5 * DATA


def test_a_hang_up_after_a_wait_is_excused_once_and_then_is_the_servers_own(
    site, fetch_after_a_wait
):
    site["/"] = Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 2000000\r\n\r\n" + DATA)
    assert [fetch_after_a_wait().error for _ in range(2)] == ["local", "incomplete"]


def test_a_body_without_a_length_is_not_taken_for_whole_after_a_wait(site, fetch_after_a_wait):
    head = b"HTTP/1.1 200 OK\r\n\r\n"
    site["/"] = [Raw(head + DATA), Raw(head + 2 * DATA)]

    assert fetch_after_a_wait().error == "local"
    assert fetch_after_a_wait().body.size == 2 * len(DATA)
