"""What it costs to keep a large site fresh, and how well a budget is spent."""

import json
import resource
import signal
import statistics
import sys
import time
from argparse import Namespace
from email.utils import formatdate
from pathlib import Path
from typing import Any

from benchmark import cluster, simulation, sites
from benchmark.nginx import PORT, Nginx
from benchmark.processes import CRAWLD, Tree

SIZES = (50_000, 500_000)
PAGE_SIZE = 10_000  # of the first 50,000; the others are small, to spare the disk
EDITS = 10
UPDATES = 7
SEEDS = range(1, 4)
FEED = '<link rel="alternate" type="application/rss+xml" href="feed.xml">'

Figures = dict[str, float]


def measure(nginx: Nginx, options: Namespace) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for pages in options.pages or SIZES:
        site = generate(nginx.www / f"fresh{pages}", pages)
        for database in ("SQLite", "PostgreSQL"):
            name = f"{pages} pages on {database}"
            results[name] = runs(nginx, nginx.fresh(), site, pages, database != "SQLite")
            print(name, json.dumps(results[name]), file=sys.stderr)
    for name, mixture in simulation.MIXTURES.items():
        for share in (0.2, 0.1):
            years = [simulation.year(mixture, share, seed) for seed in SEEDS]
            results[f"{name}, {share:.0%}"] = _medians(years)
    return results


def runs(
    nginx: Nginx, folder: Path, site: Path, pages: int, on_postgres: bool, output: str = "changes"
) -> dict[str, Figures]:
    database = cluster.start_postgres(folder) if on_postgres else None
    job = {
        "seeds": [f"http://127.0.0.1:{PORT}/{site.name}/0.html"],
        "politeness": {"delay": 0, "per_host": 8},
        "outputs": ["jsonl", output],
        "recrawl": {"budget": 20},
    }
    (folder / "job.yaml").write_text(json.dumps(job))
    (folder / "settings.yaml").write_text(json.dumps({"database": database and cluster.URL}))
    edited = [1]
    _write_feed(site, edited)
    try:
        first = _run(nginx, folder, database, "added", pages)
        updates = []
        for turn in range(UPDATES):
            time.sleep(1)  # nginx's validators go by the second
            edited += [(turn * EDITS + n + 1) * 7919 % pages for n in range(EDITS)]
            for number in edited[-EDITS:]:
                page = site / f"{number}.html"
                page.write_text(page.read_text().replace("</h1>", " anew</h1>"))
            _write_feed(site, edited)
            updates.append(_run(nginx, folder, database, "changed", EDITS))
    finally:
        if database:
            database.process.send_signal(signal.SIGINT)
            database.wait()
    return {"first run": first, "first update": updates[0], "an update": _medians(updates)}


def _run(nginx: Nginx, folder: Path, database: Tree | None, change: str, count: int) -> Figures:
    """With `crawld run`, so start-up counts. What PostgreSQL writes does not."""
    nginx.empty_log()
    written = resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock
    database_cpu = database.cpu() if database else 0.0
    usage = Tree([CRAWLD, "run", "job.yaml", "--config", "settings.yaml"], folder).wait()
    written = resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock - written
    manifest = json.loads(next(folder.glob("*/out/job/latest/manifest.json")).read_text())
    assert manifest["counts"]["changes"][change] == count, manifest
    return {
        "requests": len(nginx.hits()),
        "cpu_s": round(usage.cpu, 2),
        "database_cpu_s": round(database.cpu() - database_cpu, 2) if database else 0.0,
        "written_mb": round(written * 512 / 1e6, 1),
        "peak_mb": round(usage.peak_mb),
    }


def generate(site: Path, pages: int) -> Path:
    """Each page links to the first ten, and to ten more."""
    site.mkdir()
    menu = [f"{n}.html" for n in range(10)]
    for n in range(pages):
        children = [f"{child}.html" for child in range(10 * n + 1, min(10 * n + 11, pages))]
        size = PAGE_SIZE if n < SIZES[0] else 1000
        page = sites.page(f"Page {n}", menu, children, size)
        (site / f"{n}.html").write_text(page.replace("</head>", f"{FEED}</head>"))
    return site


def _write_feed(site: Path, edited: list[int]) -> None:
    items = []
    for number in edited[-5 * EDITS :]:
        date = formatdate((site / f"{number}.html").stat().st_mtime)
        items.append(f"<item><link>{number}.html</link><pubDate>{date}</pubDate></item>")
    (site / "feed.xml").write_text(f"<rss><channel>{''.join(items)}</channel></rss>")


def _medians(some: list[Figures]) -> Figures:
    return {name: statistics.median(each[name] for each in some) for name in some[0]}
