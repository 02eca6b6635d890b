"""What each feature costs through its command, on an input and on one ten times as large."""

import json
import shutil
import statistics
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmark import wcxb
from benchmark.nginx import PORT, Nginx
from benchmark.processes import CRAWLD, Tree

ORIGIN = f"http://127.0.0.1:{PORT}"
MANUAL = Path("/usr/share/doc/postgresql-doc-15/html")
PAGES = 100  # of the manual, at the smaller size
ALL_FOUR = ["jsonl", "warc", "changes", "links"]
JOBS = {
    "markdown": {},
    "with changes": {"outputs": ["jsonl", "changes"]},
    "with changes and chunks": {"outputs": ["jsonl", "changes"], "chunks": {}},
    "with changes and a webhook": {"outputs": ["jsonl", "changes"], "deliver": ["hook"]},
    "with warc": {"outputs": ["jsonl", "warc"]},
    "with links": {"outputs": ["jsonl", "links"]},
    "all four outputs": {"outputs": ALL_FOUR},
}
SETTINGS = {"destinations": {"hook": {"kind": "http", "url": f"{ORIGIN}/hook"}}}

Step = tuple[str, list[object]]  # a name, and the arguments of crawld


def measure(nginx: Nginx, options: Namespace) -> dict[str, list[float]]:
    """CPU seconds at the two sizes."""
    if not MANUAL.exists():
        sys.exit("`features` needs Debian's postgresql-doc-15")
    (nginx.www / "postgresql").symlink_to(MANUAL)
    costs: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(options.runs):
        for times in (1, 10):
            folder = nginx.fresh()
            (folder / "settings.yaml").write_text(json.dumps(SETTINGS))
            for name, arguments in _steps(nginx.www, folder, times):
                command = [CRAWLD, *arguments, "--config", "settings.yaml"]
                costs[name][times].append(Tree(command, folder).wait(statuses=(0, 3)).cpu)
    return {
        name: [round(statistics.median(each), 2) for each in by_size.values()]
        for name, by_size in costs.items()
    }


def _steps(www: Path, folder: Path, times: int) -> Iterator[Step]:
    def run(name: str, seed: str, keys: dict[str, object]) -> Step:
        job = {"seeds": [seed], "content": "markdown", "politeness": {"delay": 0, "per_host": 8}}
        file = folder / f"{name.replace(' ', '-')}.yaml"
        file.write_text(json.dumps(job | keys))
        return name, ["run", file]

    # Assets would count towards the limit, so that jobs with `warc` would read fewer pages.
    same_pages = {"limits": {"max_pages": PAGES * times}, "scope": {"assets": False}}
    for name, keys in JOBS.items():
        step = run(name, f"{ORIGIN}/postgresql/index.html", keys | same_pages)
        yield step
    yield "all four again, with nothing changed", step[1]
    yield "export", ["export", "all-four-outputs", folder / "site.wacz"]
    yield run("PDFs", _publish_pdfs(www, times), {})
    yield "preview", ["preview", folder / "markdown.yaml", _publish_long_page(www, times)]
    yield "links of a folder", ["links", _write_fragments(folder / "fragments", 500 * times)]


def _publish_pdfs(www: Path, copies: int) -> str:
    """ICDAR 2013's, from the public test data."""
    folder = www / f"pdfs-{copies}"
    folder.mkdir(exist_ok=True)
    for pdf in (wcxb.path().parents[1] / "icdar2013-eu").rglob("*.pdf"):
        for copy in range(copies):
            shutil.copy(pdf, folder / f"{copy}-{pdf.name}")
    links = "".join(f'<a href="{pdf.name}">{pdf.stem}</a>' for pdf in folder.glob("*.pdf"))
    (folder / "index.html").write_text(f"<title>PDFs</title>{links}")
    return f"{ORIGIN}/{folder.name}/index.html"


def _publish_long_page(www: Path, times: int) -> str:
    pages = sorted(MANUAL.glob("sql-*.html"))[: 20 * times]
    (www / "long.html").write_bytes(b"".join(page.read_bytes() for page in pages))
    return f"{ORIGIN}/long.html"


def _write_fragments(folder: Path, pages: int) -> Path:
    """Each page has 50 anchors, and links to one in each of 50 others."""
    folder.mkdir()
    for n in range(pages):
        targets = (f"p{(n * 7 + k * 13) % pages}.html#s{(n + k) % 50}" for k in range(50))
        body = "".join(f'<h2 id=s{k}>{k}</h2><a href="{to}">On</a>' for k, to in enumerate(targets))
        (folder / f"p{n}.html").write_text(f"<title>Page {n}</title>{body}")
    return folder
