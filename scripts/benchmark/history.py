"""What the `sqlite` output costs on a large site, and how it grows in a year."""

import json
import random
import statistics
import zlib
from argparse import Namespace
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from benchmark import fresh
from benchmark.nginx import PORT, Nginx
from benchmark.processes import CRAWLD, Tree
from crawld.history.file import open_to_write
from crawld.history.updating import Updater
from crawld.model.files import Manifest
from crawld.model.job import Job

PAGES = 100_000
EDITS_A_DAY = 10


def measure(nginx: Nginx, options: Namespace) -> dict[str, Any]:
    results: dict[str, Any] = {"a year": _year(nginx.fresh())}
    for pages in options.pages or [PAGES]:
        site, folder = fresh.generate(nginx.www / f"history{pages}", pages), nginx.fresh()
        figures: dict[str, Any] = fresh.runs(nginx, folder, site, pages, False, "sqlite")
        url = f"http://127.0.0.1:{PORT}/{site.name}/{7919 % pages}.html"  # the first edit's
        questions = {
            "show": ["show", "job", url, "--at", 1],
            "diff": ["diff", "job"],
            "diff of a page": ["diff", "job", url, "--since", 1],
            "log of a page": ["log", "job", url],
        }
        for name, words in questions.items():
            usages = [Tree([CRAWLD, *words], folder).wait() for _ in range(7)]
            figures[name] = {
                "wall_s": round(statistics.median(each.wall for each in usages), 3),
                "cpu_s": round(statistics.median(each.cpu for each in usages), 3),
            }
        results[f"{pages} pages"] = figures
    return results


def _year(folder: Path) -> dict[str, float]:
    """The Python manual is crawled once, and its daily feeds are then made up."""
    seed = f"http://127.0.0.1:{PORT}/python/index.html"
    flags = ["--name", "job", "--delay", 0, "--outputs", "sqlite"]
    Tree([CRAWLD, "run", seed, *flags], folder).wait()
    first = next(folder.glob("*/out/job/000001"))
    manifest = msgspec.json.decode((first / "manifest.json").read_bytes(), type=Manifest)
    lines = list(map(json.loads, (first / "changes.jsonl").read_bytes().splitlines()))
    path, feed = first.with_name("site.sqlite"), folder / "feed"
    at_first, compressed, chance = path.stat().st_size, 0, random.Random(1)
    with closing(open_to_write(path, 1)) as db:
        for run in range(2, 367):
            edited = chance.sample(lines, EDITS_A_DAY)
            for line in edited:
                compressed += len(zlib.compress(line["markdown"].encode()))
                line["markdown"] += f" Edit {run}."
                line["chunks"][-1]["text"] += f" Edit {run}."
            feed.write_text("".join(json.dumps(line) + "\n" for line in edited))
            job = Job(name="job", content="markdown")
            updater = Updater(db, job, msgspec.structs.replace(manifest, run=run))
            updater.begin(str(run))
            updater.apply_some(feed)
            updater.end()
    grown = path.stat().st_size - at_first
    return {"grown_mb": round(grown / 1e6, 1), "compressed_text_mb": round(compressed / 1e6, 1)}
