"""One, two and four nodes on one PostgreSQL, with so few fetchers that latency is the limit."""

import json
import signal
import time
from argparse import Namespace
from pathlib import Path

import psycopg

from benchmark import scenarios
from benchmark.nginx import SLOW_PORT, Nginx
from benchmark.processes import CORES, Tree
from benchmark.scenarios import Figures

FETCHERS = 8
HOSTS = 200
WARM_UP, WINDOW = 4, 8
URL = "postgresql://crawld@127.0.0.1:5432/postgres"
# PostgreSQL refuses to run as root, which the benchmark's namespace makes us.
NOT_ROOT = ["unshare", "--map-user=1000", "--map-group=1000"]


def measure(nginx: Nginx, options: Namespace) -> dict[str, Figures]:
    runs = [{count: _once(nginx, count) for count in (1, 2, 4)} for _ in range(options.runs)]
    return {f"{n} nodes": scenarios.summary([run[n] for run in runs], {}) for n in runs[0]}


def _once(nginx: Nginx, count: int) -> Figures:
    folder, nodes = nginx.fresh(), []
    database = start_postgres(folder)
    pools = {"fetcher": {"size": FETCHERS}}
    for place in range(count):
        (home := folder / f"node{place}").mkdir()
        settings = {"database": URL, "output": "../out", "listen": None, "pools": pools}
        nodes.append(scenarios.serve(home, CORES[:2], **settings))
    seeds = [f"http://{host}:{SLOW_PORT}/chain/0.html" for host in scenarios.hosts(HOSTS)]
    job = {"seeds": seeds, "politeness": {"delay": 0}, "content": "html"}
    (home / "data/spool/job.yaml").write_text(json.dumps(job))
    time.sleep(WARM_UP)
    before = (len(nginx.hits()), database.cpu(), _transactions())
    time.sleep(WINDOW)
    after = (len(nginx.hits()), database.cpu(), _transactions())
    for node in nodes:
        node.process.terminate()
    for node in reversed(nodes):
        node.wait()
    database.process.send_signal(signal.SIGINT)
    database.wait()
    pages, cpu, transactions = (new - old for old, new in zip(before, after, strict=True))
    return {
        "pages_a_second": pages / WINDOW,
        "database_cpu_s_per_1000_pages": cpu / pages * 1000,
        "transactions_per_1000_pages": transactions / pages * 1000,
    }


def start_postgres(folder: Path) -> Tree:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    options = ["-D", "pg", "--no-sync", "--auth=trust", "-U", "crawld", "-E", "UTF8", "--no-locale"]
    Tree([*NOT_ROOT, programs / "initdb", *options], folder).wait()
    server = Tree([*NOT_ROOT, programs / "postgres", "-D", ".", "-k", ""], folder / "pg", CORES[:1])
    while "ready to accept" not in server.log.read_text():
        assert server.process.poll() is None, server.log.read_text()
        time.sleep(0.05)
    return server


def _transactions() -> int:
    with psycopg.connect(URL) as connection:
        sql = "SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = 'postgres'"
        return connection.execute(sql).fetchall()[0][0]
