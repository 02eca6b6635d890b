"""A URL that is both embedded and linked, in each order in which a run can meet it."""

import pytest
from msgspec.structs import replace

from crawld.model.job import Limits, ScopeRules
from crawld.model.parsing import Parsed
from crawld.model.settlement import settlement_of
from crawld.model.work import Result
from crawld.outputs import transactions
from crawld.store.locked_run import LockedRun
from tests.support.store import OK, A, start


class Crawl:
    """Commits the pages that a test names, each as its links and its assets, or as its target."""

    def __init__(self, store, node, seeds=("",), **limits):
        keys = {"scope": ScopeRules(assets="site"), "limits": Limits(**limits)}
        start(store, *(A + seed for seed in seeds), **keys)
        node.take()
        self._store, self._node = store, node

    def pending(self):
        tasks = (task for task in self._node.claim() if not task.deferred_record)
        return {task.url.removeprefix(A): task for task in tasks}

    def commit(self, pages):
        tasks = self.pending()
        batch = [settlement_of(self._result(tasks[name], pages[name]), 0) for name in pages]
        self._store.write(transactions.commit_batch, self._node.name, batch, ())

    def is_cut_short(self):
        run = self._node.run.id
        return self._store.write(lambda tx: LockedRun(tx, run).cut_short())

    def _result(self, task, page):
        if isinstance(page, str):
            moved = replace(OK, status=302, headers={"location": [A + page]})
            return Result(task, self._node.run, moved, None)
        links, assets = ([A + name for name in names] for names in page)
        return Result(task, self._node.run, OK, Parsed(links=links, assets=assets))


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
    assert set(crawl.pending()) == {"b"}

    crawl.commit({"b": (["far"], [])})

    assert set(crawl.pending()) == {"child"}


@pytest.mark.parametrize("order", [1, -1])
def test_it_has_the_depth_of_the_page_that_embeds_it(store, one, order):
    crawl = Crawl(store, one, seeds=("a", "b"), max_depth=1)
    crawl.commit({"a": ([], ["frame"])})

    for pages in [{"b": (["frame"], [])}, {"frame": (["child"], [])}][::order]:
        crawl.commit(pages)

    assert set(crawl.pending()) == {"child"}
