import random
import signal
import threading
from pathlib import Path

import pytest

from tests.support.chaos import HOSTS, Ordeal, alive
from tests.support.crashing import STEPS
from tests.support.program import job, wait_until
from tests.support.site import page


@pytest.fixture
def ordeal(crawld, sites):
    crawld.configure(lease="1h")  # so that a restart that waited for old leases would never end
    return Ordeal(crawld, [sites(f"127.0.0.{n + 1}") for n in range(HOSTS)], pages=300)


@pytest.mark.parametrize("stage", ["intake", "commit", "seal", "end"])
def test_nothing_is_lost_or_doubled_by_a_kill_at_each_step(ordeal, stage):
    ordeal.drop()
    if stage == "commit":  # so that there is committed output to damage
        assert ordeal.kill_at("commit: committed", 3)

    for step in STEPS:
        if step.startswith(stage):
            assert ordeal.kill_at(step), f"never reached: {step}"

    ordeal.finish()


def test_nothing_is_lost_or_doubled_by_kills_at_random_moments(ordeal):
    moments = random.Random(1)
    ordeal.drop()

    for _ in range(6):
        ordeal.kill_after(moments.uniform(0, 0.4))

    ordeal.finish()


def test_a_parser_that_is_deep_in_a_page_dies_with_the_daemon(crawld, site):
    site["/"] = "<div>" * 400_000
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
