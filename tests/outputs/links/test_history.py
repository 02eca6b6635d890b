import msgspec
import pytest

from crawld.outputs import transactions
from crawld.outputs.links import history
from crawld.store import jobs, migrations, nodes, runs
from crawld.store.database import Database, Tx
from tests.support.links import HOME, judged, lines_of
from tests.support.store import LEASE, A, start

ROWS = [b"%d" % number for number in range(7)]


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(history, "SLICE_ROWS", 3)
    monkeypatch.setattr(history, "SLICE_BYTES", 100)


def seal(store, node):
    start(store, A)
    store.write(nodes.join, nodes.Member(node.name), LEASE)
    node.take()
    node.commit(node.claim())
    node.sweep()
    return store.write(runs.claim_sealed, node.name, None)


def end(store, sealed, rows):
    store.write(history.write, sealed.run, "job", 0, rows)
    steps = [lambda run: history.move_head(len(rows), run)]
    store.write(transactions.end_run, sealed.run, sealed.manifest, steps)


def remembered(store, job="job"):
    return [row for rows in history.read(store, job) for row in rows]


def stored(store):
    return store.read(Tx.value, "SELECT COUNT(*) FROM link_history")


def prune(store):
    """How many rows there were after each transaction."""
    counts = []
    while store.write(transactions.prune):
        counts.append(stored(store))
    return counts


def test_a_slice_is_limited_in_rows_and_in_bytes(store, one):
    rows = [*ROWS[:3], bytes(100), bytes(60), bytes(60), b"last"]
    end(store, seal(store, one), rows)

    assert list(history.read(store, "job")) == [rows[:3], rows[3:4], rows[4:6], rows[6:]]
    assert history.next_slice(iter(rows)) == rows[:3]
    assert history.next_slice(iter(rows[4:])) == rows[4:6]


def test_the_history_changes_only_when_a_run_ends_and_only_by_its_last_attempt(store, one):
    end(store, seal(store, one), ROWS)
    sealed = seal(store, one)

    store.write(history.write, sealed.run, "job", 0, [b"a", b"b", b"c"])
    assert remembered(store) == ROWS
    end(store, sealed, [b"x", b"y"])
    store.write(history.write, sealed.run, "job", 0, [b"from a node that lost the run"])
    assert remembered(store) == [b"x", b"y"]


def test_an_earlier_runs_rows_are_pruned_in_slices(store, one):
    end(store, seal(store, one), ROWS)
    end(store, seal(store, one), [b"new"])

    assert prune(store)[:3] == [5, 2, 1]
    assert remembered(store) == [b"new"]


def test_the_history_outlasts_runs_that_make_no_report(store, one):
    end(store, seal(store, one), ROWS)
    for _ in range(2):
        sealed = seal(store, one)
        store.write(transactions.end_run, sealed.run, sealed.manifest)
        prune(store)

    assert remembered(store) == ROWS


@pytest.mark.parametrize("in_mid_run", [False, True])
def test_removing_a_job_deletes_its_history(store, one, in_mid_run):
    end(store, seal(store, one), ROWS)
    sealed = seal(store, one) if in_mid_run else None

    store.write(jobs.remove, "job")
    prune(store)
    if sealed:
        assert remembered(store) == ROWS
        end(store, sealed, ROWS)
        prune(store)

    assert stored(store) == 0
    assert store.read(Tx.value, "SELECT COUNT(*) FROM link_history_heads") == 0


def format_1_problem(url):
    return {
        "url": url,
        "state": "broken",
        "status": 404,
        "error": None,
        "cause": "status 404",
        "redirects": [],
        "referrers": [{"url": HOME, "text": "text"}],
        "first_seen": "Sunday",
        "failures": 4,
    }


def test_the_problems_of_format_1_carry_over_unless_their_job_was_removed(clock, monkeypatch):
    store = Database(clock)
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "MIGRATIONS", migrations.MIGRATIONS[:1])
        store.write(migrations.migrate)
    for job, removed in [("a", 0), ("b", 0), ("removed", 1)]:
        sql = "INSERT INTO jobs (name, spec, removed) VALUES (?, ?, ?)"
        store.write(Tx.run, sql, job, b"{}", removed)
        for number in range(7):
            problem = msgspec.json.encode(format_1_problem(f"{A}{job}/{number}"))
            store.write(Tx.run, "INSERT INTO problems VALUES (?, ?)", job, problem)

    migrations.prepare(store)

    assert stored(store) == 14
    for job in "ab":
        lines = lines_of(judged({}, [], remembered(store, job)))
        assert [line["url"] for line in lines] == [f"{A}{job}/{number}" for number in range(7)]
        assert all(line["first_seen"] == "Sunday" for line in lines)
        referrers = [{"url": HOME, "text": "text", "line": None}]
        assert all(line["referrers"] == referrers for line in lines)
    store.close()
