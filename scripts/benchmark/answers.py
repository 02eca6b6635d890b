"""How well and how fast `search` answers, and what `get` and documents cost."""

import json
import statistics
import subprocess
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import requests
import yaml

from benchmark import documents
from benchmark.nginx import PORT, Nginx
from benchmark.processes import CRAWLD, Tree
from crawld.history.file import open_to_write
from crawld.history.updating import Updater
from crawld.model.files import Manifest
from crawld.model.job import Job
from tests.support.services import OpenSearch

MANUALS = {
    "postgresql": Path("/usr/share/doc/postgresql-doc-15/html"),
    "apache": Path("/usr/share/doc/apache2-doc/manual/en"),
}
QUESTIONS = yaml.safe_load(Path(__file__).with_name("questions.yaml").read_text())
CHUNKS = 1_000_000
HARD_QUERIES = ["table", "the", '"create table"', '"of the"', "server table data file value"]
PAGES = [
    "answers/postgresql/limits.html",
    "answers/apache/mod/core.html",
    "python/library/stdtypes.html",
]

_ORIGIN = f"http://127.0.0.1:{PORT}"


def measure(nginx: Nginx, options: Namespace) -> dict[str, Any]:
    folder = nginx.fresh()  # `documents` clears it away, so that comes last
    for name, manual in MANUALS.items():
        if not manual.is_dir():
            raise SystemExit("`answers` needs Debian's postgresql-doc-15 and apache2-doc")
        (nginx.www / f"answers/{name}").parent.mkdir(exist_ok=True)
        (nginx.www / f"answers/{name}").symlink_to(manual)
        flags = ["--name", name, "--delay", 0, "--outputs", "sqlite"]
        Tree([CRAWLD, "run", f"{_ORIGIN}/answers/{name}/index.html", *flags], folder).wait()
    return {
        "right among the first three": _quality(folder),
        "search": _search_times(folder),
        "get": {page: _get_times(page, nginx, folder, options.peers) for page in PAGES},
        "documents": documents.measure(nginx, options),
    }


def _quality(folder: Path) -> dict[str, int]:
    def ours(manual: str, question: str) -> list[str]:
        command = [CRAWLD, "search", manual, question, "--limit", "3", "--json"]
        return [hit["page_url"] for hit in json.loads(subprocess.check_output(command, cwd=folder))]

    def theirs(collapses: bool) -> Callable[[str, str], list[str]]:
        def ask(manual: str, question: str) -> list[str]:
            fields = ["title", "headings", "text^3"]
            query = {"multi_match": {"query": question, "fields": fields, "type": "most_fields"}}
            body = {"query": query, "size": 3} | (
                {"collapse": {"field": "page"}} if collapses else {}
            )
            hits = server.ask("POST", f"/{manual}/_search", body)["hits"]["hits"]
            return [hit["_source"]["page"] for hit in hits]

        return ask

    with closing(OpenSearch()) as server:
        server.start()
        for manual in MANUALS:
            _fill(server, manual, folder)
        return {
            "questions": sum(map(len, QUESTIONS.values())),
            "crawld": _right(ours),
            "OpenSearch": _right(theirs(collapses=False)),
            "OpenSearch, one hit a page": _right(theirs(collapses=True)),
        }


def _right(ask: Callable[[str, str], list[str]]) -> int:
    return sum(
        any(f"{_ORIGIN}/answers/{manual}/{page}.html" in found for page in pages)
        for manual, questions in QUESTIONS.items()
        for question, pages in questions.items()
        for found in [ask(manual, question)]
    )


def _fill(server: OpenSearch, manual: str, folder: Path) -> None:
    fields = {
        name: {"type": "text", "analyzer": "english"} for name in ("title", "headings", "text")
    }
    server.ask(
        "PUT", f"/{manual}", {"mappings": {"properties": fields | {"page": {"type": "keyword"}}}}
    )
    for page in _feed(folder, manual):
        about = {"page": page["url"], "title": page["title"]}
        lines = [each for chunk in page["chunks"] for each in ({"index": {}}, about | chunk)]
        if lines:
            body = "".join(json.dumps(line) + "\n" for line in lines)
            headers = {"Content-Type": "application/x-ndjson"}
            requests.post(f"{server.url}/{manual}/_bulk", body, headers=headers).raise_for_status()
    server.ask("POST", f"/{manual}/_refresh")


def _feed(folder: Path, manual: str) -> Iterator[dict[str, Any]]:
    with open(folder / f"crawld-data/out/{manual}/latest/changes.jsonl") as feed:
        yield from map(json.loads, feed)


def _search_times(folder: Path) -> dict[str, Any]:
    """The manuals' pages are entered again and again, under other URLs."""
    out = folder / "crawld-data/out"
    pages = [page for manual in MANUALS for page in _feed(folder, manual)]
    copies = -(-CHUNKS // sum(len(page["chunks"]) for page in pages))
    manifest = msgspec.json.decode(
        (out / "apache/latest/manifest.json").read_bytes(), type=Manifest
    )
    (out / "large").mkdir()
    with closing(open_to_write(out / "large/site.sqlite", 1)) as db:
        for run in range(1, copies + 1):
            lines = (page | {"url": f"{page['url']}?copy={run}"} for page in pages)
            (folder / "feed").write_text("".join(json.dumps(line) + "\n" for line in lines))
            job = Job(name="large", content="markdown")
            updater = Updater(db, job, msgspec.structs.replace(manifest, run=run))
            updater.begin(str(run))
            while updater.apply_some(folder / "feed"):
                pass
            updater.end()
        [(chunks,)] = db.execute("SELECT COUNT(*) FROM chunks")

    def seconds(job: str, query: str) -> float:
        walls = (Tree([CRAWLD, "search", job, query], folder).wait().wall for _ in range(3))
        return round(statistics.median(walls), 3)

    asked = [seconds("large", question) for each in QUESTIONS.values() for question in each]
    return {
        "chunks": chunks,
        "file_mb": round((out / "large/site.sqlite").stat().st_size / 1e6),
        "one manual_s": seconds("postgresql", next(iter(QUESTIONS["postgresql"]))),
        "median question_s": statistics.median(asked),
        "slowest question_s": max(asked),
        "common words_s": {query: seconds("large", query) for query in HARD_QUERIES},
    }


def _get_times(page: str, nginx: Nginx, folder: Path, peers: Path) -> dict[str, float]:
    """Seconds of CPU. trafilatura does not fetch from loopback, so it is handed the page."""
    on_stdin = 'exec "$0" --markdown --links < "$1"'
    commands = {
        "crawld": [CRAWLD, "get", f"{_ORIGIN}/{page}"],
        "trafilatura": ["sh", "-c", on_stdin, peers / "bin/trafilatura", nginx.www / page],
    }
    cpu: dict[str, list[float]] = {name: [] for name in commands}
    for name, command in list(commands.items()) * 7:
        tree = Tree(command, folder)
        cpu[name].append(tree.wait().cpu)
        if tree.log.stat().st_size < 1000:
            raise SystemExit(f"{name} printed no page: {tree.log.read_text()}")
    return {name: round(statistics.median(each), 3) for name, each in cpu.items()}
