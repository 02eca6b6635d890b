"""CPU a page for crawld and its peers, start-up included, in interleaved runs."""

import json
import statistics
import sys
from argparse import Namespace
from pathlib import Path

from benchmark import wcxb
from benchmark.nginx import PORT, TLS_PORT, Nginx
from benchmark.processes import CRAWLD, Tree, Usage

VARIED = "wcxb"  # its pages link to the sites that they came from, so none of those is followed
SITES = {
    VARIED: f"http://127.0.0.1:{PORT}/wcxb/index.html",
    "generated": f"http://127.0.0.1:{PORT}/generated/0.html",
    "python": f"http://127.0.0.1:{PORT}/python/index.html",
    "https": f"https://127.0.0.1:{TLS_PORT}/python/index.html",
}
FLAGS = {
    "crawld": ["--content", "html"],
    "crawld warc": ["--outputs", "warc"],
    "crawld text": ["--content", "text"],
    "crawld markdown": ["--content", "markdown"],
    "crawld markdown all": ["--content", "markdown", "--outputs", "jsonl,warc,changes,links"],
}
SCRIPTS = {
    "crawlberg": ["with_crawlberg.py"],
    "pagesift": ["with_pagesift.py"],
    "Scrapy": ["with_scrapy.py", "plain"],
    "Scrapy tuned": ["with_scrapy.py", "tuned"],
    "Crawlee": ["with_crawlee.py"],
}
WGETS = ("wget", "wget2")
RIVALS = {
    "crawld": "Scrapy tuned",
    "crawld text": "Scrapy tuned",
    "crawld markdown": "crawlberg",
    "crawld markdown all": "crawlberg",
}
STATUSES = (0, 3, 8)  # on a broken link, crawld's link report gives 3 and wget gives 8
PEERS = Path(__file__).with_name("peers")

Figures = dict[str, float]


def crawld(target: str, *flags: str) -> list[object]:
    return [CRAWLD, "run", target, "--delay", "0", "--per-host", "50", *flags]


def commands(url: str, options: Namespace, ca_bundle: Path) -> dict[str, list[object]]:
    """Those of the crawlers that were asked for, by name."""
    every = {}
    # No peer fetches assets, as `warc` would by default, and only a job file can turn that off.
    job = ca_bundle.with_name("pages.yaml")
    job.write_text(json.dumps({"seeds": [url], "scope": {"assets": False}}))
    for name, flags in FLAGS.items():
        every |= with_baseline(name, crawld(str(job), *flags), options)
    for name, (script, *arguments) in SCRIPTS.items():
        every[name] = [options.peers / "bin/python", PEERS / script, *arguments, url]
    wget = ["--recursive", "--level=0", "--no-parent", "--follow-tags=a", "--quiet", url]
    trust = []
    if _is_https(url):
        wget += ["--compression=gzip", f"--ca-certificate={ca_bundle}"]
        trust = ["env", f"SSL_CERT_FILE={ca_bundle}"]
    for name in WGETS:
        every[name] = [name, *wget]
    if url == SITES[VARIED]:
        varied = with_baseline("crawld markdown", every["crawld markdown"], options)
        every = {name: [*command, "--max-depth", 1] for name, command in varied.items()} | {
            "crawlberg": [*every["crawlberg"], 1],
            "pagesift": every["pagesift"],
        }
    else:
        del every["pagesift"]
    return {name: [*trust, *command] for name, command in every.items() if name in options.crawlers}


def with_baseline(name: str, command: list[object], options: Namespace) -> dict[str, list[object]]:
    """A command of crawld's by its name, and the same for the earlier commit if there is one."""
    named = {name: command}
    if options.baseline:
        named[baseline_name(name)] = [options.baseline, *command[1:]]
    return named


def baseline_name(name: str) -> str:
    return name.replace("crawld", "baseline")


def measure(nginx: Nginx, options: Namespace) -> dict[str, dict[str, Figures]]:
    return {site: _measure_site(site, nginx, options) for site in options.site or SITES}


def _measure_site(site: str, nginx: Nginx, options: Namespace) -> dict[str, Figures]:
    url = SITES[site]
    if site == VARIED:
        wcxb.publish(nginx.www / VARIED)
    usages: dict[str, list[Usage]] = {}
    pages: set[str] = set()
    requests: dict[str, int] = {}
    for _ in range(options.runs):
        for name, command in commands(url, options, nginx.ca_bundle).items():
            folder = nginx.fresh()
            usage = Tree(command, folder).wait(STATUSES)
            pages = pages or nginx.pages()
            _check_work(name, pages, nginx, folder)
            if _is_https(url):
                _check_gzip(name, nginx)
            requests[name] = len(nginx.hits())
            usages.setdefault(name, []).append(usage)
            print(f"  {site}, {name}: {usage.cpu / len(pages) * 1e6:.0f} µs", file=sys.stderr)
    results = {
        name: _summary(each, len(pages)) | {"requests": requests[name]}
        for name, each in usages.items()
    }
    _add_ratios(results)
    return results


def _check_work(name: str, pages: set[str], nginx: Nginx, folder: Path) -> None:
    """Ends the benchmark unless the crawler fetched just these pages, and wrote them all."""
    fetched = nginx.pages()
    if not fetched:
        sys.exit(f"{name} fetched nothing:\n{(folder / 'log').read_text()[-3000:]}")
    if fetched != pages:
        sys.exit(f"{name} fetched other pages, such as {sorted(pages ^ fetched)[:5]}")
    files = list(folder.rglob("pages*.jsonl"))
    if files and _lines(files) < len(pages):
        sys.exit(f"{name} wrote {_lines(files)} records for {len(pages)} pages")


def _check_gzip(name: str, nginx: Nginx) -> None:
    gzipped = {hit.path for hit in nginx.hits() if hit.encoding == "gzip"}
    plain = nginx.pages() - gzipped
    if plain:
        sys.exit(f"{name} fetched pages without gzip, such as {sorted(plain)[:5]}")


def _add_ratios(results: dict[str, Figures]) -> None:
    """A ratio of 4 means that the rival took four times the CPU that crawld did."""
    for name, figures in results.items():
        rival = RIVALS.get(name)
        if rival in results:
            ratio = results[rival]["cpu_us_a_page"] / figures["cpu_us_a_page"]
            figures[f"cpu of {rival} / this"] = round(ratio, 2)


def _is_https(url: str) -> bool:
    return url.startswith("https:")


def _lines(files: list[Path]) -> int:
    return sum(file.read_bytes().count(b"\n") for file in files)


def _summary(usages: list[Usage], pages: int) -> Figures:
    cpu, wall, peak = map(statistics.median, zip(*usages, strict=True))
    return {
        "pages": pages,
        "cpu_us_a_page": round(cpu / pages * 1e6),
        "pages_a_second": round(pages / wall),
        "peak_mb": round(peak),
    }
