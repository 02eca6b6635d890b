"""A URL that is both embedded and linked, in each order in which a run can meet it."""

import heapq
import random

import pytest
from msgspec.structs import replace

from crawld.model.job import Limits, ScopeRules
from crawld.model.parsing import Parsed
from crawld.model.settlement import settlement_of
from crawld.model.work import Kind, Result
from crawld.outputs import transactions
from crawld.store import backlog, waiting_assets
from crawld.store.admission import Admission
from crawld.store.database import Tx
from crawld.store.locked_run import LockedRun
from crawld.store.states import ASSET, LINKED, PARKED
from tests.support.store import OK, A, start


class Crawl:
    """Commits the pages that a test names, each as its links and its assets, or as its target."""

    def __init__(self, store, node, seeds=("",), **limits):
        self._store, self._node, self._seeds = store, node, [A + seed for seed in seeds]
        self.edit(**limits)
        node.take()

    def edit(self, **limits):
        start(self._store, *self._seeds, scope=ScopeRules(assets="site"), limits=Limits(**limits))

    def pending(self):
        tasks = (task for task in self._node.claim() if not task.deferred_record)
        return {task.url.removeprefix(A): task for task in tasks}

    def commit(self, pages, **changes):
        tasks = {name: replace(task, **changes) for name, task in self.pending().items()}
        batch = [settlement_of(self._result(tasks[name], pages[name]), 0) for name in pages]
        self._store.write(transactions.commit_batch, self._node.name, batch, ())
        while self._with_run(backlog.has):
            self._with_run(lambda run: Admission(run).work_off_backlog())

    def pending_at_last(self):
        self._with_run(waiting_assets.release_some)
        return self.pending()

    def pages(self):
        sql = f"""SELECT url, depth FROM urls
                  WHERE state <> {PARKED} AND (kind <> {ASSET} OR linked = {LINKED})"""
        return {url.removeprefix(A): depth for url, depth in self._store.read(Tx.rows, sql)}

    def is_cut_short(self):
        return self._with_run(LockedRun.cut_short)

    def kept_out(self, limit):
        return self._with_run(lambda run: run.parked(limit))

    def wait_for_sitemaps(self):
        self._with_run(lambda run: setattr(run.tally, "waits_for_sitemaps", True))

    def _with_run(self, use):
        def locked(tx, run_id):
            run = LockedRun(tx, run_id)
            answer = use(run)
            run.close()
            return answer

        return self._store.write(locked, self._node.run.id)

    def _result(self, task, page):
        if isinstance(page, str):
            moved = replace(OK, status=302, headers={"location": [A + page]})
            return Result(task, self._node.run, moved, None)
        links, parts = ([A + name for name in names] for names in page)
        return Result(task, self._node.run, OK, Parsed(links=links, assets=parts))


@pytest.mark.parametrize("order", [1, -1])
def test_a_redirect_to_it_counts_within_one_batch(store, one, order):
    crawl = Crawl(store, one)
    crawl.commit({"": (["old"], ["frame"])})

    crawl.commit(dict([("old", "frame"), ("frame", (["child"], []))][::order]))

    assert set(crawl.pending()) == {"child"}


@pytest.mark.parametrize(
    ("first", "second"),
    [((["frame"], []), ([], ["frame"])), (([], ["frame"]), (["frame"], []))],
    ids=["linked first", "embedded first"],
)
def test_a_run_that_has_no_place_for_it_is_cut_short(store, one, first, second):
    crawl = Crawl(store, one, seeds=("a", "b"), max_pages=2)

    crawl.commit({"a": first})
    crawl.commit({"b": second})
    crawl.commit({"frame": (["child"], [])})

    assert crawl.pending() == {} and crawl.is_cut_short()


def test_a_shorter_way_to_the_page_that_links_to_it_counts(store, one):
    crawl = Crawl(store, one, seeds=("a", "b"), max_depth=2)
    crawl.commit({"a": (["between"], ["frame"])})
    crawl.commit({"between": (["far"], []), "frame": (["child"], [])})
    crawl.commit({"far": (["frame"], [])})
    assert "frame" not in crawl.pages()

    crawl.commit({"b": (["far"], [])})

    assert crawl.pages()["frame"] == 2 and crawl.kept_out("max_depth") == 1


def test_a_redirect_to_it_needs_no_place(store, one):
    crawl = Crawl(store, one, max_pages=2)
    crawl.commit({"": (["old", "frame"], ["frame"])})

    crawl.commit({"old": "frame", "frame": ([], [])})

    assert crawl.pages() == {"": 0, "old": 1, "frame": 1} and not crawl.is_cut_short()


@pytest.mark.parametrize(("limit", "low"), [("max_pages", 2), ("max_depth", 1)])
def test_a_limit_that_is_raised_lets_it_in(store, one, limit, low):
    crawl = Crawl(store, one, **{limit: low})
    crawl.commit({"": (["a"], [])})
    crawl.commit({"a": (["frame"], ["frame", "picture"])})
    crawl.commit({"frame": (["child"], [])})
    assert set(crawl.pending()) == {"picture"} and crawl.kept_out(limit) == 1

    crawl.edit(**{limit: 100})

    assert set(crawl.pending()) == {"picture", "child"} and crawl.kept_out(limit) == 0


def test_a_late_link_through_its_redirect_drops_parameters(store, one):
    crawl = Crawl(store, one, seeds=("a", "b"))
    crawl.commit({"a": ([], ["old"])})
    crawl.commit({"old": "new?utm_source=x"})

    crawl.commit({"b": (["old"], [])})

    assert set(crawl.pages()) == {"a", "b", "old", "new"}


def test_one_that_waited_for_sitemaps_as_a_link_is_fetched_as_an_asset(store, one):
    crawl = Crawl(store, one, seeds=("a", "b"))
    crawl.wait_for_sitemaps()
    crawl.commit({"a": (["picture", "page"], [])})

    crawl.commit({"b": ([], ["picture"])})

    assert set(crawl.pending()) == {"picture"}


def test_the_redirect_of_a_forbidden_one_leads_to_no_page(store, one):
    crawl = Crawl(store, one, seeds=("a", "b"))
    crawl.commit({"a": ([], ["old"])})
    crawl.commit({"old": "new"}, kind=Kind.ASSET, is_forbidden=True)

    crawl.commit({"b": (["old"], [])})

    assert "new" not in crawl.pages()


def test_a_long_chain_of_them_becomes_pages_step_by_step(store, one):
    crawl = Crawl(store, one, seeds=("a", "b"))
    names = [str(n) for n in range(400)]
    crawl.commit({"a": ([], names)})
    while some := [name for name in crawl.pending() if name in names]:
        crawl.commit({name: ([str(int(name) + 1)], []) for name in some})

    crawl.commit({"b": (["0"], [])})

    assert crawl.pages()["400"] == 401


def random_site(chance):
    names = [str(n) for n in range(9)]
    site = {}
    for place, name in enumerate(["", *names]):
        links, frames, parts = (chance.sample(names, chance.randint(0, n)) for n in (2, 1, 2))
        is_redirect = 0 < place < len(names) and chance.random() < 0.3
        site[name] = (
            chance.choice(names[place:]) if is_redirect else (links + frames, frames + parts)
        )
    return site


def depths_by_links(site, max_depth):
    depths = {}
    found = [(0, "")]
    while found:
        depth, name = heapq.heappop(found)
        if name not in depths and depth <= max_depth:
            depths[name] = depth
            is_redirect = isinstance(site[name], str)
            for target in [site[name]] if is_redirect else site[name][0]:
                heapq.heappush(found, (depth + (not is_redirect), target))
    return depths


@pytest.mark.parametrize("seed", range(12))
def test_in_any_order_the_pages_are_those_that_links_alone_reach(store, one, seed):
    chance = random.Random(seed)
    site, max_depth = random_site(chance), chance.randint(1, 3)
    crawl = Crawl(store, one, max_depth=max_depth, max_pages=chance.choice([2, 4, None]))
    fetched = set()

    for _ in ("within max_pages", "with that lifted"):
        while pending := sorted(crawl.pending() or crawl.pending_at_last()):
            batch = chance.sample(pending, chance.randint(1, min(3, len(pending))))
            crawl.commit({name: site[name] for name in batch})
            fetched.update(batch)
        crawl.edit(max_depth=max_depth)

    assert crawl.pages() == depths_by_links(site, max_depth)
    assert {
        url for name in fetched if type(site[name]) is tuple for url in site[name][1]
    } <= fetched
