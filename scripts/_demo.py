"""What scripts/demo runs: a crawl, a question and the daemon. It leaves nothing behind."""

import contextlib
import json
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PATIENCE = 60

ROBOTS = "User-agent: *\nDisallow: /private\n"
PAGES = {
    "/": ("Tea", "All about tea.", ["/green", "/black", "/private"]),
    "/green": ("Green tea", "Steep it for two minutes.", ["/", "/old"]),
    "/black": ("Black tea", "Use boiling water.", ["/", "/missing"]),
    "/oolong": ("Oolong", "Steep the same leaves again.", ["/"]),
}
SETTINGS = "data: data\nlisten: 127.0.0.1:0\nnetwork: {allow: [127.0.0.1]}\n"


class Site(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/robots.txt":
            self._send(200, ROBOTS, {"Content-Type": "text/plain"})
        elif self.path == "/old":
            self._send(301, "", {"Location": "/oolong"})
        elif self.path in PAGES:
            title, text, links = PAGES[self.path]
            anchors = " ".join(f'<a href="{link}">{link}</a>' for link in links)
            html = f"<title>{title}</title><main><p>{text}</p></main><nav>{anchors}</nav>"
            self._send(200, html, {"Content-Type": "text/html"})
        else:
            self._send(404, "Not found", {"Content-Type": "text/plain"})

    def _send(self, status: int, body: str, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextlib.contextmanager
def site() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def crawld(folder: Path, *args: str) -> list[str]:
    return [sys.executable, "-m", "crawld", *args, "--config", str(folder / "crawld.yaml")]


@contextlib.contextmanager
def daemon(folder: Path) -> Iterator[Callable[[str], None]]:
    """Gives a function that waits for some words in the daemon's log."""
    log = folder / "daemon.log"
    with log.open("w") as file:
        process = subprocess.Popen(crawld(folder, "serve"), stdout=file, stderr=file)

    def wait_for(words: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while words not in (text := log.read_text()):
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f'The daemon never said "{words}". Its log:\n{text}')
            time.sleep(0.05)
        print(next(line for line in text.splitlines() if words in line))

    try:
        yield wait_for
    finally:
        process.terminate()
        try:
            process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def step(title: str) -> None:
    print(f"\n== {title}", flush=True)


def typed(folder: Path, *args: str) -> None:
    step(shlex.join(["crawld", *args]))
    subprocess.run(crawld(folder, *args), check=True)


def show(run: Path) -> None:
    step("The run's files")
    print(*sorted(path.name for path in run.iterdir()), sep="\n")
    step("One record for each URL")
    lines = [line for path in run.glob("pages-*.jsonl") for line in path.read_bytes().splitlines()]
    records = sorted(map(json.loads, lines), key=lambda record: record["url"])
    for record in records:
        result = record["status"] or record["error"]
        note = record["title"] or record["redirect"] or ""
        print(f"{record['outcome']:<8} {result:<7} {record['url']:<32} {note}".rstrip())
    step("The first of them in full")
    print(json.dumps(records[0], indent=2))


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="crawld-demo-") as name, site() as url:
        folder = Path(name)
        (folder / "crawld.yaml").write_text(SETTINGS)
        typed(folder, "run", url, "--name", "manual", "--outputs", "sqlite", "--delay", "100ms")
        typed(folder, "search", "manual", "How long do I steep green tea?", "--limit", "2")
        step("crawld serve")
        with daemon(folder) as wait_for:
            wait_for("is ready")
            step("Dropping tea.yaml in the spool")
            job = f"seeds: [{url}]\npoliteness: {{delay: 100ms}}\noutputs: [jsonl, warc]\n"
            print(job)
            (folder / "data/spool/tea.yaml").write_text(job)
            wait_for("tea: run 1 finished")
            typed(folder, "status")
            show(folder / "data/out/tea/latest")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
