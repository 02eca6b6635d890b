import math
import random

import gevent
import pytest
from gevent.event import Event

from crawld.api.web.series import registry_of
from crawld.frontier.throttle import HostThrottle
from crawld.node.metrics import Metrics
from crawld.runtime.manager import Manager
from crawld.runtime.pool import Overrun, Pool
from crawld.runtime.queues import Queue, QueueRegistry

ACTIONS = 3 * ["put"] + 2 * ["turn"] + ["drain", "restore", "size", "late", "abort", "kill"]


class Stage:
    """A pool whose items are `(how, number)`, and each may hold a permit."""

    def __init__(self, size, room=1000, timeout=1000):
        self.inbox, self.outbox = Queue("in", 1000, lambda _: 1), Queue("out", room, lambda _: 1)
        self.pool = Pool("test", self, self.inbox, [self.outbox], size=size, timeout=timeout)
        self.outcomes, self.permits, self.running = [], {}, set()

    def handle(self, item):
        self.running.add(item)
        if item[0] == "raise":
            raise ValueError(item)
        if item[0] == "timeout":
            raise gevent.Timeout
        if item[0] == "hang":
            Event().wait()
        if item[0] == "yield":
            gevent.sleep(0)
        return "done"

    def finish(self, item, outcome):
        self.running.discard(item)
        self.outcomes.append((item, outcome))
        if item in self.permits:
            self.permits[item].release(0)
        self.outbox.put(item)

    def states(self):
        return sorted(worker.state for worker in self.pool.workers.values())


def settle():
    for _ in range(10):
        gevent.sleep(0)


@pytest.mark.parametrize("seeds", [range(100), range(100, 200)], ids=str)
def test_every_item_has_one_outcome_and_no_permit_leaks_whatever_is_killed(seeds):
    for seed in seeds:
        print("seed", seed)
        shake(random.Random(seed))


def shake(rng):
    stage, throttle = Stage(3, room=2), HostThrottle()
    pool = stage.pool
    throttle.resize(6)
    for number in range(200):
        action = rng.choice(ACTIONS)
        if action == "put" and (permit := throttle.acquire(0)):
            item = (rng.choice(["return", "raise", "timeout", "hang", "yield"]), number)
            stage.permits[item] = permit
            stage.inbox.put(item)
        elif action == "turn":
            gevent.sleep(0)
        elif action == "drain":
            while len(stage.outbox):
                stage.outbox.get()
        elif action in ("restore", "size"):
            pool.size = rng.randint(0, 5) if action == "size" else pool.size
            pool.restore()
        elif action == "late":
            pool.kill_overdue(math.inf)
        elif action == "abort":
            pool.abort(rng.choice([RuntimeError, gevent.GreenletExit])())
        elif action == "kill" and pool.workers:
            rng.choice(list(pool.workers.values())).greenlet.kill(block=rng.random() < 0.5)
        assert pool.idle == stage.states().count("idle")
        assert stage.running == {w.item for w in pool.workers.values() if w.state == "run"}
    pool.size = 3
    for _ in range(20):
        pool.kill_overdue(math.inf)
        while len(stage.outbox):
            stage.outbox.get()
        pool.restore()
        settle()
    assert sorted(item for item, _ in stage.outcomes) == sorted(stage.permits)
    assert pool.quiet and stage.inbox.demand == 3
    assert not any(worker.greenlet.dead for worker in pool.workers.values())
    assert [bool(throttle.acquire(0)) for _ in range(7)] == [True] * 6 + [False]
    pool.stop()
    assert not pool.workers and pool.idle == 0


def test_a_worker_that_takes_an_item_as_it_is_retired_keeps_its_deadline():
    stage = Stage(1)
    stage.pool.restore()
    settle()
    stage.inbox.put(("hang", 1))
    stage.pool.size = 0
    stage.pool.restore()
    settle()
    assert not stage.pool.quiet
    stage.pool.kill_overdue(math.inf)
    settle()
    assert [type(outcome) for _, outcome in stage.outcomes] == [Overrun]


def test_idle_and_waiting_workers_are_never_killed():
    stage = Stage(2, room=1)
    stage.pool.restore()
    stage.inbox.put(("return", 1))
    settle()
    assert stage.pool.kill_overdue(math.inf) == []
    stage.pool.abort(gevent.GreenletExit())
    settle()
    stage.pool.restore()
    assert stage.states() == ["idle", "wait"]
    assert (stage.pool.kills, stage.pool.respawns) == (0, 0)
    stage.pool.stop()


def test_the_manager_replaces_an_overdue_worker_and_counts_it():
    stage = Stage(1, timeout=0.01)
    manager = Manager([stage.pool], QueueRegistry())
    registry = registry_of(Metrics(), manager)
    loop = gevent.spawn(manager.run)
    stage.inbox.put(("hang", 1))
    stage.inbox.put(("return", 2))
    assert [stage.outbox.get(), stage.outbox.get()] == [("hang", 1), ("return", 2)]
    loop.kill()
    assert [worker.name for worker in manager.workers()] == ["test-2"]
    for name in ("kills", "respawns"):
        assert registry.get_sample_value(f"crawld_worker_{name}_total", {"pool": "test"}) == 1
    stage.pool.stop()


def test_a_queue_holds_at_most_its_bound_plus_one_item_a_producer():
    queue = Queue("bodies", 1000, len)

    def produce():
        for _ in range(20):
            queue.put(bytes(300))
            queue.wait_for_room()

    producers = [gevent.spawn(produce) for _ in range(3)]
    settle()
    assert queue.full
    for _ in range(60):
        assert queue.weight == 300 * len(queue) <= 1000 + 3 * 300
        queue.get()
        settle()
    assert queue.weight == 0 and all(producer.successful() for producer in producers)
