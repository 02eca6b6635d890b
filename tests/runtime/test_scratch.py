import math
import os

import gevent
import pytest
from gevent.event import Event

from crawld.runtime.body import IN_MEMORY, Body, ScratchError
from crawld.runtime.pool import CalledOff, Overrun, Pool
from crawld.runtime.queues import Queue
from crawld.runtime.scratch import PASSES, Scratch, Writer
from tests.support.hub import run_until
from tests.support.program import PATIENCE

MB = 1_000_000
BUDGET = 8 * MB


@pytest.fixture
def scratch(tmp_path):
    scratch = Scratch(tmp_path, BUDGET)
    yield scratch
    scratch.close()


def chunks(size):
    return (bytes(100_000) for _ in range(size // 100_000))


def collect(scratch, source, writer=None):
    with writer or Writer(scratch) as writer:
        return Body.collect(source, 10**9, writer)[0]


def start(scratch, source):
    """A download that has had to wait for room."""
    writer = Writer(scratch)
    download = gevent.spawn(lambda: collect(scratch, source, writer).size)
    run_until(lambda: writer.has_waited)
    return download


def test_many_bodies_at_once_all_arrive_and_stay_within_the_bound(scratch, tmp_path):
    used = []

    def watched():
        for chunk in chunks(2 * MB):
            used.append(scratch.used)
            yield chunk

    downloads = [gevent.spawn(lambda: collect(scratch, watched()).size) for _ in range(60)]
    gevent.joinall(downloads, PATIENCE)

    assert [each.value for each in downloads] == 60 * [2 * MB]
    assert max(used) <= BUDGET * 3 / 4 + PASSES * 2 * MB
    run_until(lambda: scratch.used == 0)
    assert os.listdir(tmp_path) == []


def test_bodies_that_are_each_larger_than_the_budget_get_through(scratch):
    downloads = [gevent.spawn(lambda: collect(scratch, chunks(9 * MB)).size) for _ in range(12)]
    gevent.joinall(downloads, PATIENCE)
    assert [each.value for each in downloads] == 12 * [9 * MB]


def test_a_large_body_waits_until_another_is_let_go_and_a_small_one_does_not(scratch):
    held = collect(scratch, chunks(BUDGET))
    large = start(scratch, chunks(MB))

    assert collect(scratch, [bytes(IN_MEMORY)]).size == IN_MEMORY
    assert not large.ready()
    del held
    assert large.get(timeout=PATIENCE) == MB


def test_a_sender_that_hangs_holds_up_no_other(scratch):
    def hanging():
        yield from chunks(5 * MB)
        hangs.set()
        Event().wait()

    hangs = Event()
    stuck = gevent.spawn(collect, scratch, hanging())
    assert hangs.wait(PATIENCE)
    assert collect(scratch, chunks(3 * MB)).size == 3 * MB
    stuck.kill()


def test_another_run_does_not_wait_behind_one_whose_senders_hang(tmp_path):
    def hanging():
        yield from chunks(MB)
        Event().wait()

    scratch = Scratch(tmp_path, 100 * MB)
    held = collect(scratch, chunks(50 * MB))
    writers = [Writer(scratch, run=1) for _ in range(2 * PASSES)]
    stuck = [gevent.spawn(collect, scratch, hanging(), writer) for writer in writers]
    run_until(lambda: sum(writer.has_waited for writer in writers) >= PASSES)

    other = Writer(scratch, run=2)
    assert collect(scratch, chunks(MB), other).size == MB
    assert not other.has_waited
    gevent.killall(stuck)
    del held
    scratch.close()


def test_downloads_that_fail_or_are_killed_give_back_their_room_and_passes(scratch, tmp_path):
    def failing():
        yield from chunks(5 * MB)
        raise ConnectionError

    for _ in range(PASSES + 1):
        with pytest.raises(ConnectionError):
            collect(scratch, failing())
    run_until(lambda: scratch.used == 0)
    held = collect(scratch, chunks(BUDGET))
    killed = start(scratch, chunks(MB))
    behind = start(scratch, chunks(MB))
    killed.kill()
    del held

    assert behind.get(timeout=PATIENCE) == MB
    run_until(lambda: scratch.used == 0)
    assert os.listdir(tmp_path) == []


def test_a_wait_ends_if_nothing_is_ever_deleted(tmp_path):
    scratch = Scratch(tmp_path, BUDGET, patience=0.01)
    held = collect(scratch, chunks(BUDGET))
    with pytest.raises(ScratchError, match="used up their budget"):
        collect(scratch, chunks(MB))
    scratch.close()
    assert not os.path.exists(held.path)


class Downloader:
    """A pool of one, whose worker waits for room, and hangs once it has it."""

    def __init__(self, scratch):
        self.has_room = Event()
        self.outcomes = []
        self._scratch = scratch
        inbox = Queue("in", 10, lambda _: 1)
        self.pool = Pool("test", self, inbox, size=1, timeout=1000)
        self.pool.restore()
        [self.worker] = self.pool.workers.values()
        inbox.put(MB)
        run_until(lambda: self.worker.state == "wait")

    def handle(self, size):
        collect(self._scratch, chunks(size))
        self.has_room.set()
        Event().wait()

    def finish(self, size, outcome):
        self.outcomes.append(type(outcome))


def test_a_wait_for_room_counts_against_no_deadline(scratch):
    held = collect(scratch, chunks(BUDGET))
    downloader = Downloader(scratch)
    first_deadline = downloader.worker.deadline

    assert downloader.pool.kill_overdue(math.inf) == []
    del held
    assert downloader.has_room.wait(PATIENCE)
    assert downloader.pool.kill_overdue(first_deadline) == []
    downloader.pool.kill_overdue(math.inf)
    run_until(lambda: downloader.outcomes == [Overrun])
    downloader.pool.stop()


def test_a_worker_that_waits_for_room_can_be_called_off(scratch):
    held = collect(scratch, chunks(BUDGET))
    downloader = Downloader(scratch)

    downloader.pool.abort(CalledOff())

    run_until(lambda: downloader.outcomes == [CalledOff])
    assert scratch.used == held.size
    downloader.pool.stop()
