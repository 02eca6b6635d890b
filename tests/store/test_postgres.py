"""Connecting to PostgreSQL: through a pooler, and with a password file."""

from contextlib import closing

import pytest

from crawld.store.database import Database, Tx
from crawld.store.postgres import Postgres
from tests.support.program import job
from tests.support.site import page

SESSION = """
    SELECT current_setting('enable_seqscan'), current_setting('jit'),
        current_setting('idle_in_transaction_session_timeout'),
        (SELECT count(*) FROM pg_prepared_statements)"""


@pytest.fixture
def pooled(postgres):
    with postgres.pooled(postgres.new_database()) as url:
        yield url


def session_in_use(url):
    with closing(Database(Postgres(url, 60))) as store:
        for _ in range(10):
            [session] = store.write(Tx.rows, SESSION)
    return session


def test_settings_hold_in_each_transaction_and_only_a_direct_connection_prepares(postgres, pooled):
    assert session_in_use(postgres.new_database()) == ("off", "off", "10s", 1)
    assert session_in_use(pooled) == ("off", "off", "10s", 0)


def test_a_crawl_through_pgbouncer_leaves_nothing_in_the_session(postgres, pooled, crawld, site):
    site["/"] = page(*map(str, range(30)))
    before = postgres.query(pooled, SESSION)
    crawld.configure(database=pooled)

    crawld.serve().drop(job(site.url()))

    assert len(crawld.wait_for().records) == 31
    assert postgres.query(pooled, SESSION) == before


def test_a_passfile_of_mode_0440_serves_migrate_db_and_a_crawl(postgres, crawld, site):
    site["/"] = page()
    crawld.crawl(job(site.url()))
    passfile = crawld.root / "pgpass"
    url = f"{postgres.new_guarded_database('hunter2')}?passfile={passfile}"
    assert f"{passfile} cannot be read" in crawld("migrate-db", url, status=1).stderr
    passfile.write_text("*:*:*:guarded:hunter2\n")
    passfile.chmod(0o444)
    assert "world access" in crawld("migrate-db", url, status=1).stderr
    passfile.chmod(0o440)

    assert crawld("migrate-db", url).stderr == ""
    crawld.configure(database=url)
    assert crawld.crawl(job(site.url())).path.name == "000002"
