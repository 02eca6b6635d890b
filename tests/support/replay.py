"""The tools that open archives: pywb, ReplayWeb.page and wacz."""

import contextlib
import http.client
import shutil
import socket
import subprocess
from pathlib import Path

from werkzeug.http import parse_range_header

from tests.support import outside
from tests.support.browser import visit
from tests.support.program import wait_until
from tests.support.site import Reply
from tests.support.site import folder as files_in

OWN_ENVIRONMENT = Path(__file__).parents[2] / ".venv-pywb/bin"
REPLAY_WEB_PAGE = Path(__file__).parent / "js/node_modules/replaywebpage"


def _program(name):
    found = shutil.which(name, path=OWN_ENVIRONMENT) or shutil.which(name)
    return found or outside.missing(f"{name}, on PATH or in .venv-pywb")


@contextlib.contextmanager
def pywb(folder, outputs, own_index, config=None):
    """Yields `get(timestamp, url)`. With `own_index`, pywb uses crawld's instead of making one.

    Each of `outputs` is a run, or the path of a WACZ file.
    """
    manager = _program("wb-manager")
    folder.mkdir()
    subprocess.run([manager, "init", "runs"], cwd=folder, check=True)
    if config:
        (folder / "config.yaml").write_text(config)
    collection = folder / "collections/runs"
    for output in outputs:
        if isinstance(output, Path):
            subprocess.run(
                [manager, "add", "--unpack-wacz", "runs", output], cwd=folder, check=True
            )
        elif own_index:
            shutil.copy(output.path / "index.cdxj", collection / f"indexes/{output.path.name}.cdxj")
            for file in output.warcs:
                shutil.copy(file, collection / "archive")
        else:
            subprocess.run([manager, "add", "runs", *output.warcs], cwd=folder, check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def listening():
        assert server.poll() is None, "pywb has exited"
        with socket.socket() as sock:
            return sock.connect_ex(("127.0.0.1", port)) == 0

    def get(timestamp, url, posted=None):
        """`posted` is a type and a body."""
        method, headers = ("POST", {"Content-Type": posted[0]}) if posted else ("GET", {})
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, 60)) as connection:
            connection.request(method, f"/runs/{timestamp}id_/{url}", posted and posted[1], headers)
            response = connection.getresponse()
            return response, response.read()

    get.collection = f"http://127.0.0.1:{port}/runs"
    server = subprocess.Popen([_program("wayback"), "-b", "127.0.0.1", "-p", str(port)], cwd=folder)
    try:
        wait_until(listening)
        yield get
    finally:
        server.kill()
        server.wait()


def surt_keys(urls):
    """The index keys that the `surt` package gives, which is how pywb looks URLs up."""
    python = Path(_program("wayback")).with_name("python")
    script = "import sys, surt\nfor line in sys.stdin: print(surt.surt(line.strip()))"
    command = [python, "-c", script]
    return subprocess.check_output(command, input="\n".join(urls), text=True).splitlines()


def validate(wacz):
    done = subprocess.run(
        [_program("wacz"), "validate", "-f", wacz], capture_output=True, text=True
    )
    assert done.returncode == 0 and "Validation succeeded" in done.stdout, done


@contextlib.contextmanager
def replay_web_page(server, wacz):
    """A tab that lists the pages of the file, which `server` is made to serve."""
    if not REPLAY_WEB_PAGE.is_dir():
        outside.missing("`npm ci` in tests/support/js")

    def part_of_file(hit):
        size = wacz.stat().st_size
        [(start, end)] = parse_range_header(hit.headers.get("range", "bytes=0-")).ranges
        wanted = range(size)[start:end]
        first, last = wanted[0], wanted[-1]
        headers = {"Content-Type": "application/wacz", "Accept-Ranges": "bytes"}
        if "range" in hit.headers:
            headers["Content-Range"] = f"bytes {first}-{last}/{size}"
        if hit.method == "HEAD":
            headers["Content-Length"] = last + 1 - first
        with open(wacz, "rb") as file:
            file.seek(first)
            body = b"" if hit.method == "HEAD" else file.read(last + 1 - first)
        return Reply(206 if "range" in hit.headers else 200, body, headers)

    server.default = files_in(REPLAY_WEB_PAGE)
    server["/a.wacz"] = part_of_file
    with visit(server.url(f"/index.html?source={server.url('/a.wacz')}#view=pages")) as tab:
        yield tab


def replayed(tab):
    """The frame in which ReplayWeb.page shows a page."""
    return tab.frame_locator("wr-coll-replay iframe")


def search(tab, words, title):
    """Waits until ReplayWeb.page lists just the page with that title."""
    tab.get_by_placeholder("Search by Page URL, Title, or Text").fill(words)
    found = tab.locator("wr-page-entry")
    wait_until(lambda: found.count() == 1 and found.get_by_role("link", name=title).count())
