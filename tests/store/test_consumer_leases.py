from crawld.api.consumers import Consumers
from crawld.model.consuming import Ask, Filter
from crawld.outputs import transactions
from crawld.store import consumer_leases, jobs, segments
from crawld.store.database import Tx
from tests.support.store import A, start

RECORDS = 3000


def publish(store, one, folder):
    """A run with one 404 among many records, which are too many for the store to make."""
    start(store, A)
    segment = store.write(segments.open_new, "one", one.run.id, "jsonl", "pages-{}.jsonl".format)
    lines = [b'{"url":"/%d","status":%d}\n' % (n, 404 if n == 5 else 200) for n in range(RECORDS)]
    (folder / segment.path).parent.mkdir(parents=True)
    size = (folder / segment.path).write_bytes(b"".join(lines))
    sql = "UPDATE segments SET state = 'sealed', sha256 = '', length = ?, records = ?"
    store.write(Tx.run, sql, size, RECORDS)
    one.finish()


def test_a_poll_with_a_narrow_filter_looks_at_no_offer_twice(store, one, tmp_path, monkeypatch):
    publish(store, one, tmp_path)
    consumers = Consumers(store, tmp_path)
    ask = Ask("job", "group", filter=Filter(status=404))
    loan = consumers.lend(ask)
    scanned_from = []

    def scan(tx, group, wanted, after, real=consumer_leases.scan):
        scanned_from.append(after)
        return real(tx, group, wanted, after)

    monkeypatch.setattr(consumer_leases, "scan", scan)
    assert consumers.lend(ask) is None
    consumers.settle(loan.id, "release")
    assert consumers.lend(ask).records == loan.records

    assert set(scanned_from) == {RECORDS}
    assert len(consumers.lend(Ask("job", "group", limit=1000)).records) == 1000


def test_a_removed_jobs_rows_go(store, one, tmp_path):
    publish(store, one, tmp_path)
    Consumers(store, tmp_path).lend(Ask("job", "group"))

    store.write(jobs.remove, "job")
    while store.write(transactions.prune) or store.write(consumer_leases.prune):
        pass

    for table in ("groups", "cursors", "offers", "result_leases", "urls", "lanes", "specs"):
        assert store.read(Tx.value, f"SELECT COUNT(*) FROM {table}") == 0, table
