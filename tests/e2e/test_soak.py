import json
import random
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from tests.support import outside
from tests.support.audits.run import check_manifest
from tests.support.program import PROJECT
from tests.support.rules import Rules, stored
from tests.support.soak.loops import Loops
from tests.support.soak.nodes import Nodes
from tests.support.soak.stores import PostgresStore


def soak(*args):
    command = [sys.executable, "-m", "tests.support.soak", *args]
    with subprocess.Popen(
        command, cwd=PROJECT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            out, err = process.communicate()
        finally:
            process.terminate()  # unlike a kill, this lets it stop its daemon
    return subprocess.CompletedProcess(command, process.returncode, out, err)


@pytest.mark.timeout(600)
def test_a_short_soak_meets_every_trouble_and_makes_no_claim_about_levels():
    outside.program("chromium")
    done = soak("0.1")

    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    work = ("runs", "update_runs", "rendered", "items", "delivered_lines", "leased_records")
    troubles = ("kills", "freezes", "long_freezes", "reloads")
    for name in work + troubles:
        assert summary[name] > 0, name
    assert summary["levels"] == "not judged: that takes 6 minutes or more"


def test_a_run_is_ended_by_another_node_when_its_publisher_is_cut_off(tmp_path, site):
    rules = Rules(site)
    with closing(PostgresStore()) as store, ExitStack() as stack:
        nodes = Nodes(tmp_path, store, 2, random.Random(1), Loops())
        for daemon in nodes.daemons:
            stack.enter_context(closing(daemon)).start()
        crawld = nodes.daemons[0].crawld
        crawld.drop(rules.job(schedule={"every": 3}, outputs=["sqlite"]))

        nodes.cut_off_in_publishing()

        for daemon in nodes.daemons:
            daemon.stop()
    assert nodes.counts["cut_offs_in_publishing"] == 1
    check_manifest(crawld.output())
    fed = [(line["url"],) for line in crawld.output().lines("changes.jsonl")]
    assert fed and sorted(stored(crawld, "SELECT url FROM changes")) == sorted(fed)


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        *(([text], f'MINUTES: "{text}" is not a number above 0') for text in ("soon", "0", "nan")),
        (["1", "--nodes=2"], "several nodes need --database postgres"),
    ],
)
def test_a_soak_refuses_what_it_cannot_do(args, complaint):
    done = soak(*args)

    assert done.returncode == 2
    assert complaint in done.stderr
