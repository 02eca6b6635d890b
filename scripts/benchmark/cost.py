"""CPU a page for crawld and its peers, start-up included, in interleaved runs."""

import statistics
import sys
from argparse import Namespace
from pathlib import Path

from benchmark.nginx import PORT, Nginx
from benchmark.processes import CRAWLD, Tree, Usage

SITES = {"generated": "/generated/0.html", "python": "/python/index.html"}
PEERS = Path(__file__).with_name("peers")


def crawld(url: str, *flags: str) -> list[object]:
    return [CRAWLD, "run", url, "--delay", "0", "--per-host", "50", *flags]


def commands(url: str, options: Namespace) -> dict[str, list[object]]:
    python = options.peers / "bin/python"
    ours = {
        "crawld": crawld(url, "--content", "html"),
        "crawld warc": crawld(url, "--outputs", "warc"),
        "crawld text": crawld(url, "--content", "text"),
    }
    for name, (_, *arguments) in list(ours.items()) if options.baseline else ():
        ours[name.replace("crawld", "baseline")] = [options.baseline, *arguments]
    wget = ["--recursive", "--level=0", "--no-parent", "--follow-tags=a", "--quiet", url]
    return ours | {
        "Scrapy": [python, PEERS / "with_scrapy.py", "plain", url],
        "Scrapy tuned": [python, PEERS / "with_scrapy.py", "tuned", url],
        "Crawlee": [python, PEERS / "with_crawlee.py", url],
        "wget": ["wget", *wget],
        "wget2": ["wget2", *wget],
    }


def measure(nginx: Nginx, options: Namespace) -> dict[str, dict[str, dict[str, float]]]:
    results = {}
    for site, path in SITES.items():
        if options.site not in (None, site):
            continue
        usages: dict[str, list[Usage]] = {}
        pages: set[str] = set()
        requests: dict[str, int] = {}
        for _ in range(options.runs):
            for name, command in commands(f"http://127.0.0.1:{PORT}{path}", options).items():
                if options.crawlers and name not in options.crawlers.split(","):
                    continue
                folder = nginx.fresh()
                usage = Tree(command, folder).wait((0, 8))  # wget: 8 if it met a 404
                fetched = nginx.pages()
                if (pages := pages or fetched) != fetched:
                    sys.exit(f"{name} fetched other pages, such as {sorted(pages ^ fetched)[:5]}")
                requests[name] = len(nginx.hits())
                if (files := list(folder.rglob("pages*.jsonl"))) and _lines(files) < len(pages):
                    sys.exit(f"{name} wrote {_lines(files)} records for {len(pages)} pages")
                usages.setdefault(name, []).append(usage)
                print(f"  {site}, {name}: {usage.cpu / len(pages) * 1e6:.0f} µs", file=sys.stderr)
        results[site] = {
            name: _summary(each, len(pages)) | {"requests": requests[name]}
            for name, each in usages.items()
        }
    return results


def _lines(files: list[Path]) -> int:
    return sum(file.read_bytes().count(b"\n") for file in files)


def _summary(usages: list[Usage], pages: int) -> dict[str, float]:
    cpu, wall, peak = map(statistics.median, zip(*usages, strict=True))
    return {
        "pages": pages,
        "cpu_us_a_page": round(cpu / pages * 1e6),
        "pages_a_second": round(pages / wall),
        "peak_mb": round(peak),
    }
