"""What rendering costs: beside Playwright, on a site that needs none, and over many pages."""

import shutil
import statistics
import sys
import time
from argparse import Namespace
from pathlib import Path

from benchmark import cost
from benchmark.nginx import PORT, Nginx
from benchmark.processes import Tree

DOCSIFY = Path(__file__).parents[2] / "tests/support/js/node_modules/docsify/lib"
CHAPTERS = 100
MANY_CHAPTERS = 500

_INDEX = """<!DOCTYPE html><meta charset="utf-8"><link rel="stylesheet" href="pure.css">
<div id="app"></div><script>window.$docsify = {loadSidebar: true, noEmoji: true}</script>
<script src="docsify.min.js"></script>"""

Figures = dict[str, float]


def measure(nginx: Nginx, options: Namespace) -> dict[str, Figures]:
    if not DOCSIFY.is_dir() or not shutil.which("chromium"):
        sys.exit("`render` needs the Debian package chromium, and `npm ci` in tests/support/js")
    return {
        "docsify": _beside_playwright(nginx, options),
        "python": _where_not_needed(nginx, options),
        "memory": _memory(nginx),
    }


def _beside_playwright(nginx: Nginx, options: Namespace) -> Figures:
    url = _generate(nginx, CHAPTERS)
    python = options.peers / "bin/python"
    commands = {
        "crawld": _rendering(url),
        "playwright": [python, cost.PEERS / "with_playwright.py", url, CHAPTERS],
    }
    costs: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(options.runs):
        for name, command in commands.items():
            folder = nginx.fresh()
            costs[name].append(Tree(command, folder).wait().cpu / CHAPTERS * 1000)
            _check_work(name, folder, CHAPTERS)
    ours, theirs = map(statistics.median, costs.values())
    return {
        "cpu_ms_a_page": round(ours),
        "playwright_cpu_ms_a_page": round(theirs),
        "share": round(ours / theirs, 2),
    }


def _where_not_needed(nginx: Nginx, options: Namespace) -> Figures:
    costs: dict[str, list[float]] = {"never": [], "needed": []}
    for turn in range(3 * options.runs):  # the difference is small beside the noise
        for when, each in sorted(costs.items(), reverse=turn % 2 == 0):
            command = cost.crawld(cost.SITES["python"], "--render", when)
            each.append(Tree(command, nginx.fresh()).wait().cpu)
    never, needed = map(statistics.median, costs.values())
    return {"cpu_s": round(never, 2), "needed_cpu_s": round(needed, 2)}


def _memory(nginx: Nginx) -> Figures:
    """The median of each fifth of the crawl's time, with shared pages counted once."""
    folder = nginx.fresh()
    tree = Tree(_rendering(_generate(nginx, MANY_CHAPTERS)), folder)
    samples = []
    while not any(folder.rglob("manifest.json")) and (size := tree.proportional_mb()):
        samples.append(size)
        time.sleep(0.5)
    tree.wait()
    _check_work("crawld", folder, MANY_CHAPTERS)
    fifth = len(samples) // 5
    medians = (statistics.median(samples[n * fifth : (n + 1) * fifth]) for n in range(5))
    return {f"mb_in_fifth_{n + 1}": round(median) for n, median in enumerate(medians)}


def _rendering(url: str) -> list[object]:
    return cost.crawld(url, "--render", "needed", "--content", "html")


def _generate(nginx: Nginx, chapters: int) -> str:
    root = nginx.www / f"docsify-{chapters}"
    root.mkdir()
    for name in ("docsify.min.js", "themes/pure.css"):
        shutil.copy(DOCSIFY / name, root)
    (root / "index.html").write_text(_INDEX)
    (root / "README.md").write_text("# Manual")
    (root / "_sidebar.md").write_text("".join(f"- [{n}](chapter-{n}.md)\n" for n in range(10)))
    for n in range(chapters):
        sections = "".join(f"## Part {k}\n\n{'Some words. ' * 40}\n\n" for k in range(8))
        onward = "".join(f"[On](chapter-{(2 * n + k) % chapters}.md) " for k in (1, 2))
        (root / f"chapter-{n}.md").write_text(f"# Chapter {n}\n\n{sections}{onward}")
    return f"http://127.0.0.1:{PORT}/{root.name}/"


def _check_work(name: str, folder: Path, chapters: int) -> None:
    lines = [
        line for file in folder.rglob("pages*.jsonl") for line in file.read_text().splitlines()
    ]
    whole = sum("Part 7" in line for line in lines)
    if whole != chapters:
        sys.exit(f"{name} rendered {whole} of {chapters} chapters")
