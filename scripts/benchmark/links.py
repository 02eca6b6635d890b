"""`crawld links` beside lychee, on two manuals' folders: their CPU, and what each finds."""

import json
import shutil
import statistics
import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

from benchmark.nginx import Nginx
from benchmark.processes import CRAWLD, Tree

MANUALS = {
    "python": Path("/usr/share/doc/python3.11/html"),
    "sqlite": Path("/usr/share/doc/sqlite3"),
}

Finding = tuple[str, str]  # the page, and the link


def measure(nginx: Nginx, options: Namespace) -> dict[str, dict[str, object]]:
    if not shutil.which("lychee") or not (MANUALS["sqlite"] / "index.html").exists():
        sys.exit("`links` needs lychee on PATH, as from conda-forge, and Debian's sqlite3-doc")
    return {name: _compare(root, nginx, options.runs) for name, root in MANUALS.items()}


def _compare(root: Path, nginx: Nginx, runs: int) -> dict[str, object]:
    flags = ["--offline", "--include-fragments", "--no-progress", "--format", "json"]
    lychee = ["lychee", *flags, "--output", "found.json", "--root-dir", root, root]
    our_costs = []
    their_costs = []
    for _ in range(runs):
        folder = nginx.fresh()
        our_costs.append(Tree([CRAWLD, "links", root], folder).wait(statuses=(0, 3)).cpu)
        their_costs.append(Tree(lychee, folder).wait(statuses=(0, 2)).cpu)
    ours = _found_by_crawld(next(folder.rglob("links.jsonl")))
    theirs = _found_by_lychee(folder / "found.json", root)
    # crawld names a missing file once for each page, and lychee once for each fragment of it.
    theirs = {_plain(each) if _plain(each) in ours else each for each in theirs}
    our_cpu = statistics.median(our_costs)
    their_cpu = statistics.median(their_costs)
    shares = [our / their for our, their in zip(our_costs, their_costs, strict=True)]
    return {
        "cpu_s": round(our_cpu, 2),
        "lychee_cpu_s": round(their_cpu, 2),
        "share": round(our_cpu / their_cpu, 2),
        "least_share_of_a_run": round(min(shares), 2),
        "most_share_of_a_run": round(max(shares), 2),
        "found_by_both": len(ours & theirs),
        "only_by_crawld": _by_link(ours - theirs),
        "only_by_lychee": _by_link(theirs - ours),
    }


def _found_by_crawld(report: Path) -> set[Finding]:
    problems = map(json.loads, report.read_text().splitlines())
    broken = [problem for problem in problems if problem["state"] == "broken"]
    return {(page["url"], each["url"]) for each in broken for page in each["referrers"]}


def _found_by_lychee(report: Path, root: Path) -> set[Finding]:
    return {
        (page.removeprefix(str(root)), unquote(each["url"]).removeprefix(f"file://{root}"))
        for page, errors in json.loads(report.read_text())["error_map"].items()
        for each in errors
    }


def _plain(finding: Finding) -> Finding:
    page, link = finding
    return page, link.partition("#")[0]


def _by_link(findings: set[Finding]) -> dict[str, int]:
    """How many pages have each link."""
    return dict(Counter(link for _, link in findings).most_common())
