"""pywb, serving some runs' WARC files on loopback."""

import contextlib
import http.client
import shutil
import socket
import subprocess
from pathlib import Path

from tests.support import outside
from tests.support.program import wait_until

OWN_ENVIRONMENT = Path(__file__).parents[2] / ".venv-pywb/bin"


def _program(name):
    found = shutil.which(name, path=OWN_ENVIRONMENT) or shutil.which(name)
    return found or outside.missing("pywb, on PATH or in .venv-pywb")


@contextlib.contextmanager
def pywb(folder, outputs, own_index, config=None):
    """Yields `get(timestamp, url)`. With `own_index`, pywb uses crawld's instead of making one."""
    manager = _program("wb-manager")
    folder.mkdir()
    subprocess.run([manager, "init", "runs"], cwd=folder, check=True)
    if config:
        (folder / "config.yaml").write_text(config)
    collection = folder / "collections/runs"
    for output in outputs:
        if own_index:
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
