"""What the worker does about refusals, outages and deleted runs, on both databases."""

import random
import threading
from contextlib import closing

import gevent
import pytest

from crawld.deliver import access
from crawld.deliver.webhook import Webhook
from crawld.node.identity import Identity
from crawld.store import deliveries
from crawld.store.database import Tx
from tests.support.delivering import Delivering, Receiver
from tests.support.hub import run_until
from tests.support.program import wait_until
from tests.support.store import A

SITE = {name: f"Text of {name}" for name in "abcdefghij"}


@pytest.fixture
def receiver(site):
    return Receiver(site)


@pytest.fixture
def delivering(tmp_path, receiver):
    with closing(Delivering(tmp_path)) as delivering:
        delivering.configure("http", url=receiver.url, batch=4)
        yield delivering


def refusing(names, status):
    return lambda sent: status if set(sent) & set(names) else 204


def test_no_connection_is_left_open(delivering, receiver, site):
    delivering.run(SITE)
    while delivering.step():
        wait_until(lambda: site.connections() == 0)
    assert receiver.copy == SITE


def test_refused_removals_are_kept_past_their_run_and_tried_with_the_next(delivering, receiver):
    delivering.begin("job", keep_runs=1)
    delivering.run(SITE)
    delivering.deliver()
    rest = {name: SITE[name] for name in "cdefghij"}
    receiver.answer = refusing("ab", 400)
    for _ in range(2):
        delivering.run(rest)
        status = delivering.deliver()
        delivering.prune()
        assert (status.refused, status.backlog) == (2, 0)
        assert sorted(status.refusals) == [f"{A}a: status 400", f"{A}b: status 400"]

    receiver.answer = refusing("", 400)
    delivering.run(rest)
    assert str(delivering.deliver()) == "d: up to date"
    assert receiver.copy == rest


@pytest.mark.parametrize(("status", "refused"), [(413, "abc"), (413, "abcdefghij"), (422, "abcd")])
def test_refused_pages_hold_up_no_others(delivering, receiver, status, refused):
    receiver.answer = refusing(refused, status)
    delivering.run(SITE)

    state = delivering.deliver()

    assert (state.run, state.refused) == (1, len(refused))
    assert receiver.copy.keys() == SITE.keys() - set(refused)


def test_a_receiver_that_refuses_all_is_waited_for_only_until_the_next_run(delivering, receiver):
    receiver.answer = refusing(SITE, 400)
    delivering.run(SITE)
    assert delivering.deliver().problem == "it refuses every page: status 400"

    delivering.run(SITE | {"new": "New"})

    assert delivering.deliver().refused == len(SITE)
    assert receiver.copy == {"new": "New"}


def test_a_place_in_a_deleted_run_is_not_taken_for_one_in_the_next(delivering, receiver):
    delivering.begin("job", keep_runs=1)
    delivering.run(SITE)
    delivering.step()
    delivering.is_named = False
    edited = {name: f"A longer text of {name}" for name in SITE}
    delivering.run(edited)
    delivering.prune()
    delivering.is_named = True
    delivering.run(edited)

    assert str(delivering.deliver()) == "d: up to date"
    assert (receiver.copy, receiver.torn) == (edited, [])


@pytest.mark.parametrize(("most", "left_over"), [(3, ""), (2, "a")])
def test_the_removals_of_runs_that_were_deleted_meanwhile_are_sent(
    delivering, receiver, monkeypatch, most, left_over
):
    monkeypatch.setattr(deliveries, "MOST_OLD_REMOVALS", most)
    delivering.begin("job", keep_runs=1)
    delivering.run(SITE)
    delivering.deliver()
    for names in ("bcdefghij", "defghij", "cdefghij", "cdefghij", "cdefghij"):
        delivering.is_named = False
        delivering.run(rest := {name: SITE[name] for name in names})
        delivering.prune()
    delivering.is_named = True
    delivering.run(rest)

    status = delivering.deliver()

    assert receiver.copy.keys() == {*rest, *left_over}
    assert (status.refused, "may keep pages" in str(status)) == (0, bool(left_over))


@pytest.mark.parametrize("is_daemon", [True, False])
def test_a_loss_of_all_pages_is_shown_until_it_is_made_up_for(
    delivering, receiver, monkeypatch, is_daemon
):
    monkeypatch.setattr(Identity, "is_daemon", is_daemon)
    delivering.begin("job", keep_runs=1)
    for _ in range(2):
        delivering.run(SITE)
        delivering.deliver()
        delivering.prune()
    receiver.copy = {}
    losses = iter([True])
    monkeypatch.setattr(Webhook, "prepare", lambda *_: (next(losses, False), None))
    delivering.run(SITE)
    status = delivering.deliver()
    assert str(status) == "d: it has lost its pages, and gets the rest with the next run"
    assert status.lacks_pages
    assert delivering.store.read(Tx.value, "SELECT wanted FROM jobs") == is_daemon

    delivering.run(SITE)

    assert (str(delivering.deliver()), receiver.copy) == ("d: up to date", SITE)


def test_a_batch_that_takes_too_long_is_split(delivering, receiver, site, monkeypatch):
    receiver.answer = lambda names: 504 if len(names) > 1 else 204
    delivering.run(SITE)
    assert delivering.deliver().run == 1
    assert receiver.copy == SITE

    monkeypatch.setattr(access, "TIMEOUT", 0.2)
    site.log.clear()
    receiver.answer = lambda names: site.sleep(60)
    delivering.run({})
    assert "no answer within" in delivering.deliver().problem
    wait_until(lambda: [hit.body.count(b"\n") for hit in site.log] in ([4, 1], [1, 4]))


class Mishaps:
    """Each public method is a thing that may happen to a job's delivery."""

    def __init__(self, delivering, receiver, seed):
        self._delivering, self._receiver = delivering, receiver
        self._random = random.Random(seed)
        self._frozen = []
        self.site = {}
        self.reload()
        self.crawl()

    def crawl(self):
        for name in self._random.sample(list(SITE), self._random.randrange(7)):
            self.site[name] = "é" * self._random.randrange(1, 99)
            if self._random.random() < 0.3:
                del self.site[name]
        self._delivering.run(self.site)
        self._delivering.prune()

    def work(self):
        for _ in range(self._random.randrange(1, 6)):
            self._delivering.step()
        self._delivering.prune()

    def refuse(self):
        names = self._random.sample(list(SITE), self._random.choice([1, 3, 10]))
        self._receiver.answer = refusing(names, self._random.choice([400, 413, 422, 503, 504]))

    def recover(self):
        self._receiver.answer = refusing("", 400)

    def reload(self):
        self._delivering.configure("http", url=self._receiver.url, batch=self._random.randint(1, 4))

    def kill(self):
        """With a request under way, which the receiver takes or not."""
        greenlet, gate = self._catch(self._delivering.worker, self._random.choice([204, 500]))
        greenlet.kill()
        self._open(gate)
        self.reload()

    def freeze(self):
        """Another node's request hangs on its way, and arrives after later ones."""
        worker = self._delivering.new_worker(f"frozen {len(self._frozen)}")
        self._frozen.append(self._catch(worker, 204))

    def thaw(self):
        while self._frozen:
            greenlet, gate = self._frozen.pop()
            self._open(gate)
            greenlet.get()

    def drop_for_a_while(self):
        """From the job's `deliver`, perhaps in the middle of a run."""
        self._delivering.step()
        for is_named in (False, False, True):
            self._delivering.is_named = is_named
            self.crawl()

    def _catch(self, worker, status):
        gate, threads = threading.Event(), []

        def hold(names):
            threads.append(threading.current_thread())
            gate.wait()
            return status

        usual, self._receiver.answer = self._receiver.answer, hold
        self._delivering.store.write(Tx.run, "UPDATE deliveries SET not_before = 0")
        greenlet = gevent.spawn(worker.step)
        run_until(lambda: threads or greenlet.ready())
        self._receiver.answer = usual
        return greenlet, (gate, threads)

    def _open(self, gate):
        event, threads = gate
        event.set()
        run_until(lambda: not any(thread.is_alive() for thread in threads))


def test_a_receiver_that_recovers_ends_equal_to_the_site(tmp_path, database, site):
    usual = ["crawl"] * 3 + ["work"] * 3 + ["refuse", "refuse", "recover", "reload", "kill"]
    with closing(Delivering(tmp_path, database)) as delivering:
        for seed in range(4 if database else 12):
            may_miss_runs = seed % 2
            delivering.begin(f"job{seed}", keep_runs=[1, 1, 2, None][seed // 2 % 4])
            receiver = Receiver(site)
            mishaps = Mishaps(delivering, receiver, seed)
            choices = usual + ["freeze", "freeze", "thaw", "drop_for_a_while"] * may_miss_runs
            for name in random.Random(seed).choices(choices, k=20):
                getattr(mishaps, name)()

            mishaps.recover()
            mishaps.thaw()
            mishaps.crawl()
            status = delivering.deliver()

            assert (receiver.torn, status.backlog, status.refused) == ([], 0, 0), seed
            assert receiver.copy == mishaps.site, seed


def test_a_late_batch_is_made_good_though_its_node_has_lost_the_database(
    tmp_path, postgres, receiver
):
    url = postgres.new_database()
    with closing(Delivering(tmp_path, url)) as delivering:
        delivering.configure("http", url=receiver.url)
        delivering.run({"a": "Old"})
        mishaps = Mishaps(delivering, receiver, seed=0)
        mishaps.freeze()
        delivering.run({"a": "New"})
        delivering.deliver()
        ours = "application_name = 'crawld' AND datname = current_database()"
        postgres.query(url, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {ours}")

        mishaps.thaw()
        assert receiver.copy == {"a": "Old"}
        delivering.deliver()

        assert receiver.copy == {"a": "New"}
