"""How well crawld and trafilatura find the main content of WCXB's pages, and for how much CPU."""

import json
import statistics
import sys
from argparse import Namespace
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from benchmark import wcxb
from benchmark.cost import PEERS, with_baseline
from benchmark.nginx import PORT, Nginx
from benchmark.processes import CRAWLD, Tree

SITE = f"http://127.0.0.1:{PORT}"
PEER = "trafilatura"


class Label(NamedTuple):
    page_type: str
    words: Counter[str]


def measure(nginx: Nginx, options: Namespace) -> dict[str, dict[str, Any]]:
    site = nginx.www / "wcxb"
    labels = {
        name: Label(page["type"], wcxb.words(page["main_content"]))
        for name, page in wcxb.publish(site).items()
    }
    paths = {f"/wcxb/{name}" for name in labels}
    job = nginx.www.with_name("wcxb.yaml")
    job.write_text(json.dumps(job_for(paths)))
    every = with_baseline("crawld markdown", [CRAWLD, "run", job], options)
    every[PEER] = [options.peers / "bin/python", PEERS / "with_trafilatura.py", site]
    commands = {name: command for name, command in every.items() if name in options.crawlers}
    costs = defaultdict(list)
    scores = {}
    for _ in range(options.runs):
        for name, command in commands.items():
            folder = nginx.fresh()
            usage = Tree(command, folder).wait()
            if strays := {hit.path for hit in nginx.hits()} - paths - {"/robots.txt"}:
                sys.exit(f"{name} requested other URLs, such as {sorted(strays)[:5]}")
            found = markdown_by_page(folder)
            if missing := labels.keys() - found.keys():
                sys.exit(f"{name} has no record of some pages, such as {sorted(missing)[:5]}")
            scores[name] = _scores(found, labels)
            costs[name].append(usage.cpu / len(labels) * 1e6)
            print(f"  quality, {name}: {costs[name][-1]:.0f} µs", file=sys.stderr)
    return {
        name: {"cpu_us_a_page": round(statistics.median(costs[name]))} | scores[name]
        for name in commands
    }


def job_for(paths: set[str]) -> dict[str, Any]:
    return {
        "seeds": [SITE + path for path in sorted(paths)],
        "content": "markdown",
        "outputs": ["jsonl"],
        "limits": {"max_depth": 0},
        "scope": {"assets": False},
        "politeness": {"delay": 0, "per_host": 50},
    }


def markdown_by_page(folder: Path) -> dict[str, str]:
    found = {}
    for file in folder.rglob("pages*.jsonl"):
        for line in file.read_bytes().splitlines():
            record = json.loads(line)
            found[PurePosixPath(record["url"]).name] = record["markdown"] or ""
    return found


def _scores(found: dict[str, str], labels: dict[str, Label]) -> dict[str, Any]:
    overall = []
    by_type = defaultdict(list)
    for name, label in labels.items():
        score = wcxb.score(wcxb.words(found[name]), label.words)
        overall.append(score)
        by_type[label.page_type].append(score)
    return _means(overall) | {"by_type": {name: _means(by_type[name]) for name in sorted(by_type)}}


def _means(scores: list[wcxb.Score]) -> dict[str, float]:
    return {
        "pages": len(scores),
        "precision": round(statistics.fmean(score.precision for score in scores), 4),
        "recall": round(statistics.fmean(score.recall for score in scores), 4),
        "f1": round(statistics.fmean(score.f1 for score in scores), 4),
    }
