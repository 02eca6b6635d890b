"""Each kind of load at a size and at ten times that size, with a small job running beside it."""

import json
import signal
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmark import cluster, scenarios, sites
from benchmark.bystander import Bystander
from benchmark.nginx import LARGE_ROBOTS_PORT, PORT, Nginx
from benchmark.scenarios import Figures

NO_DELAY = {"delay": 0}
SITE = f"http://127.0.0.1:{PORT}"
JOB = "large"
FIRST_MAX_PAGES = 9000

Load = Callable[[Bystander, Path], None]  # is given the daemon's folder, and returns when done


class Work(NamedTuple):
    """`prepare` writes what a site of some size needs, and returns the load."""

    prepare: Callable[[Nginx, int], Load]
    larger_size: int
    on_postgres: bool = False


def jobs_apart(nginx: Nginx, count: int) -> Load:
    return _scheduled_jobs(scenarios.hosts(count))


def jobs_on_one_host(nginx: Nginx, count: int) -> Load:
    return _scheduled_jobs(["127.0.0.1"] * count)


def _scheduled_jobs(hosts: list[str]) -> Load:
    names = [JOB, *(f"job{n}" for n in range(1, len(hosts)))]

    def load(user: Bystander, folder: Path) -> None:
        for name, host in zip(names, hosts, strict=True):
            seed = f"http://{host}:{PORT}/five/{name}/0.html"
            job = {"seeds": [seed], "politeness": NO_DELAY, "schedule": {"every": "1d"}}
            (folder / f"data/spool/{name}.yaml").write_text(json.dumps(job))
        for name in names:
            assert _counts(user, folder, name, 1)["outcomes"]["fetched"] == 5

    return load


def all_outputs(nginx: Nginx, pages: int) -> Load:
    sites.generate_tree(nginx.www / f"tree{pages}", pages)
    job = {
        "name": JOB,
        "seeds": [f"{SITE}/tree{pages}/0.html"],
        "politeness": NO_DELAY | {"per_host": 8},
        "outputs": ["jsonl", "warc", "changes", "links"],
        "limits": {"max_pages": 2 * pages},
    }

    def load(user: Bystander, folder: Path) -> None:
        for run, change in ((1, "added"), (2, "unchanged")):
            user.submit(job)
            counts = _counts(user, folder, JOB, run)
            assert counts["changes"][change] == pages, counts
            assert counts["links"]["broken"] == sites.DEAD_LINKS, counts

    return load


def sitemap_index(nginx: Nginx, urls: int) -> Load:
    sitemap = sites.generate_sitemaps(nginx.www / f"sitemaps{urls}", SITE, urls)
    job = {
        "name": JOB,
        "seeds": [f"{SITE}/listed/"],
        "sitemaps": [sitemap],
        "politeness": {"delay": "100ms"},
        "scope": {"exclude": [f"/section{n}/.*/draft-[0-9]+$" for n in range(100)]},
    }

    def load(user: Bystander, folder: Path) -> None:
        def admitted() -> int:
            status = user.call("status_of_run", job=JOB, run=1)
            return status["pending"] + sum(status["outcomes"].values())

        def all_are_known() -> bool:
            last = sites.listed_url(SITE, urls - 1)
            return "max_pages" in " ".join(user.call("explain", job=JOB, url=last))

        user.submit(job | {"limits": {"max_pages": FIRST_MAX_PAGES}})
        user.wait_until(all_are_known)
        user.submit(job | {"limits": {"max_pages": 2 * urls}})
        user.wait_until(lambda: admitted() > urls)
        user.call("cancel", job=JOB)
        assert sum(_counts(user, folder, JOB, 1)["outcomes"].values()) == urls + 1

    return load


def large_robots(nginx: Nginx, hosts: int) -> Load:
    seeds = [f"http://{host}:{LARGE_ROBOTS_PORT}/five/a/0.html" for host in scenarios.hosts(hosts)]

    def load(user: Bystander, folder: Path) -> None:
        user.submit({"name": JOB, "seeds": seeds, "politeness": NO_DELAY})
        outcomes = _counts(user, folder, JOB, 1)["outcomes"]
        assert (outcomes["fetched"], outcomes["blocked"]) == (4 * hosts, hosts), outcomes

    return load


WORKS = {
    "jobs apart": Work(jobs_apart, 1000),
    "jobs on one host": Work(jobs_on_one_host, 1000),
    "all outputs": Work(all_outputs, 100_000),
    "sitemaps": Work(sitemap_index, 1_000_000),
    "sitemaps on PostgreSQL": Work(sitemap_index, 1_000_000, on_postgres=True),
    "large robots.txt": Work(large_robots, 1000),
}


def measure(nginx: Nginx, options: Namespace) -> dict[str, Any]:
    """Each is run once, since the whole takes long, and most of its figures are worst cases."""
    results: dict[str, Any] = {}
    for name in options.work or WORKS:
        work = WORKS[name]
        smaller = _once(nginx, work, work.larger_size // 10)
        larger = _once(nginx, work, work.larger_size)
        results[name] = {
            work.larger_size // 10: smaller,
            work.larger_size: larger,
            "cpu_grew": round(larger["cpu_s"] / smaller["cpu_s"], 2),
            "memory_grew": round(larger["peak_mb"] / smaller["peak_mb"], 2),
        }
        print(name, json.dumps(results[name]), file=sys.stderr)
    return results


def _once(nginx: Nginx, work: Work, size: int) -> Figures:
    load = work.prepare(nginx, size)
    folder = nginx.fresh()
    database = cluster.start_postgres(folder) if work.on_postgres else None
    daemon = scenarios.serve(folder, database=cluster.URL if database else None)
    try:
        user = Bystander(daemon, folder, job_to_pause=JOB)
        load(user, folder)
        figures = user.finish(nginx)
    finally:
        daemon.process.terminate()
        daemon.wait()
        if database:
            database.process.send_signal(signal.SIGINT)
            database.wait()
    return {name: round(value, 3) for name, value in figures.items()}


def _counts(user: Bystander, folder: Path, job: str, run: int) -> Any:
    """Waits for the run's end."""
    manifest = folder / f"data/out/{job}/{run:06}/manifest.json"
    user.wait_until(manifest.exists)
    if job == JOB:
        user.wait_until(lambda: user.call("status_of_run", job=job, run=run)["finished_at"])
    return json.loads(manifest.read_text())["counts"]
