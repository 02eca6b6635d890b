import random
import signal
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.chaos.ordeal import Ordeal
from tests.support.crashing import steps_of
from tests.support.documents import slow_pdf
from tests.support.program import alive, job, wait_until
from tests.support.site import page

pytestmark = pytest.mark.timeout(600)  # each kill costs a start of the daemon


@pytest.fixture
def ordeal(crawld):
    with closing(Ordeal(crawld, pages=150)) as made:
        yield made


def kill_at_each(ordeal, *phases):
    for step in steps_of(*phases, updates=ordeal.is_update):
        assert ordeal.kill_at(step), f"never reached: {step}"


def test_nothing_is_lost_or_doubled_by_a_kill_at_each_step_of_the_crawl(ordeal):
    ordeal.drop()

    kill_at_each(ordeal, "intake")
    assert ordeal.kill_at("commit: committed", 3)  # so that there is committed output to damage
    kill_at_each(ordeal, "plug-in", "commit")

    ordeal.finish()


def test_nothing_is_lost_or_doubled_by_a_kill_at_each_step_of_the_end(ordeal):
    ordeal.drop()

    kill_at_each(ordeal, "seal", "end")  # test_history.py has the steps of site.sqlite

    ordeal.finish()


def test_an_update_on_postgres_finds_its_news_and_delivers_it_through_kills(crawld, postgres):
    with closing(Ordeal(crawld, 150, postgres.new_database(), budget=10)) as ordeal:
        ordeal.drop()
        ordeal.finish()
        ordeal.drop()

        kill_at_each(ordeal, "update", "deliver")

        ordeal.finish()


def test_nothing_is_lost_or_doubled_by_kills_at_random_moments(ordeal):
    moments = random.Random(1)
    ordeal.drop()

    for _ in range(4):
        ordeal.kill_after(moments.uniform(0, 0.2))

    ordeal.finish()


def test_a_parser_that_is_deep_in_a_page_dies_with_the_daemon(crawld, site):
    site["/"] = slow_pdf()
    crawld.serve().drop(job(site.url(), politeness={"robots": False}))
    children = Path(f"/proc/{crawld.daemon.pid}/task/{crawld.daemon.pid}/children")
    [child] = wait_until(lambda: children.read_text().split())
    wait_until(lambda: int(Path(f"/proc/{child}/stat").read_text().split()[13]) > 100)  # 1 s of CPU

    crawld.stop(signal.SIGKILL)

    wait_until(lambda: not alive(child), timeout=10)


def test_a_page_that_kills_the_process_is_given_up_and_its_neighbours_are_not(crawld, site):
    peace = threading.Event()

    def fatal(_):
        site.sleep(0.2)
        crawld.daemon.kill()
        return page()

    site["/"] = page("/fatal", "/bystander")
    site["/fatal"] = fatal
    site["/bystander"] = lambda _: page(wait_for=None if len(site.hits("/fatal")) > 1 else peace)
    crawld.spool.mkdir(parents=True)
    crawld.drop(job(site.url(), politeness={"per_host": 2}))

    while not crawld.output().ended:
        crawld.daemon = crawld.start("serve")
        wait_until(lambda: crawld.daemon.poll() is not None or crawld.output().ended)

    pages = crawld.output().pages
    assert (pages["/fatal"]["outcome"], pages["/fatal"]["error"]) == ("failed", "internal")
    assert pages["/bystander"]["status"] == 200
    assert len(site.hits("/fatal")) == 7
    crawld.daemon = None


def test_sixteen_kills_from_outside_at_the_first_request_cost_no_page(crawld, site):
    victims = []

    def answer(_):
        if victims:
            victims.pop().kill()
            site.sleep(1)
        return page()

    site.default = answer
    crawld.spool.mkdir(parents=True)
    crawld.drop(job(*(site.url(f"/{n}") for n in range(60)), politeness={"robots": False}))

    for _ in range(16):
        daemon = crawld.start("serve")
        victims.append(daemon)
        assert daemon.wait(60) == -signal.SIGKILL
    output = crawld.serve().wait_for()

    assert [record["status"] for record in output.records.values()] == [200] * 60


DIES_TO_COMMIT = """
import os, signal
from crawld.__main__ import main
from crawld.outputs import jsonl

def record_line(result, step, *args, real=jsonl.record_line):
    if result.task.url.endswith("/fatal") and step.status:
        os.kill(os.getpid(), signal.SIGKILL)
    return real(result, step, *args)

jsonl.record_line = record_line
main()
"""


def test_a_result_that_kills_the_process_as_it_is_committed_is_given_up(crawld, site):
    site["/"] = page("/fatal", "/bystander")
    site["/fatal"] = site["/bystander"] = page()
    crawld.command = [sys.executable, "-c", DIES_TO_COMMIT]
    file = crawld.job_file(job(site.url()))

    statuses = []
    while 0 not in statuses and len(statuses) < 30:
        statuses.append(crawld("run", file, status=None).returncode)

    errors = {path: record["error"] for path, record in crawld.output().pages.items()}
    assert errors == {"/": None, "/fatal": "internal", "/bystander": None}
