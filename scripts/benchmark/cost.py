"""CPU a page for crawld and its peers, start-up included, in interleaved runs."""

import statistics
import sys
from argparse import Namespace
from pathlib import Path

from benchmark.nginx import PORT, TLS_PORT, Nginx
from benchmark.processes import CRAWLD, Tree, Usage

SITES = {
    "generated": f"http://127.0.0.1:{PORT}/generated/0.html",
    "python": f"http://127.0.0.1:{PORT}/python/index.html",
    "https": f"https://127.0.0.1:{TLS_PORT}/python/index.html",
}
ALL_OUTPUTS = "jsonl,warc,changes,links"
STATUSES = (0, 3, 8)  # on a broken link, crawld's link report gives 3 and wget gives 8
PEERS = Path(__file__).with_name("peers")


def crawld(url: str, *flags: str) -> list[object]:
    return [CRAWLD, "run", url, "--delay", "0", "--per-host", "50", *flags]


def commands(url: str, options: Namespace, ca_bundle: Path) -> dict[str, list[object]]:
    """Those of the crawlers that were asked for, by name."""
    python = options.peers / "bin/python"
    ours = {
        "crawld": crawld(url, "--content", "html"),
        "crawld warc": crawld(url, "--outputs", "warc"),
        "crawld text": crawld(url, "--content", "text"),
        "crawld markdown": crawld(url, "--content", "markdown"),
        "crawld markdown all": crawld(url, "--content", "markdown", "--outputs", ALL_OUTPUTS),
    }
    for name, (_, *arguments) in list(ours.items()) if options.baseline else ():
        ours[name.replace("crawld", "baseline")] = [options.baseline, *arguments]
    wget = ["--recursive", "--level=0", "--no-parent", "--follow-tags=a", "--quiet", url]
    if _is_https(url):
        wget += ["--compression=gzip", f"--ca-certificate={ca_bundle}"]
    every = ours | {
        "crawlberg": [python, PEERS / "with_crawlberg.py", url],
        "Scrapy": [python, PEERS / "with_scrapy.py", "plain", url],
        "Scrapy tuned": [python, PEERS / "with_scrapy.py", "tuned", url],
        "Crawlee": [python, PEERS / "with_crawlee.py", url],
        "wget": ["wget", *wget],
        "wget2": ["wget2", *wget],
    }
    names = options.crawlers or every
    if unknown := set(names) - every.keys():
        sys.exit(f"No such crawler: {', '.join(sorted(unknown))}. There are: {', '.join(every)}")
    trust = ["env", f"SSL_CERT_FILE={ca_bundle}"] if _is_https(url) else []
    return {name: [*trust, *command] for name, command in every.items() if name in names}


def measure(nginx: Nginx, options: Namespace) -> dict[str, dict[str, dict[str, float]]]:
    results = {}
    for site, url in SITES.items():
        if options.site not in (None, site):
            continue
        chosen = commands(url, options, nginx.ca_bundle)
        usages: dict[str, list[Usage]] = {}
        pages: set[str] = set()
        requests: dict[str, int] = {}
        for _ in range(options.runs):
            for name, command in chosen.items():
                folder = nginx.fresh()
                usage = Tree(command, folder).wait(STATUSES)
                fetched = nginx.pages()
                if not fetched:
                    sys.exit(f"{name} fetched nothing:\n{(folder / 'log').read_text()[-3000:]}")
                if _is_https(url) and (plain := fetched - _gzipped(nginx)):
                    sys.exit(f"{name} fetched pages without gzip, such as {sorted(plain)[:5]}")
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


def _is_https(url: str) -> bool:
    return url.startswith("https:")


def _gzipped(nginx: Nginx) -> set[str]:
    return {hit.path for hit in nginx.hits() if hit.encoding == "gzip"}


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
