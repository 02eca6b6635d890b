"""Drives the real `crawld` program in a temporary folder, and reads what it wrote."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import requests
import yaml
from prometheus_client.parser import text_string_to_metric_families

COMMAND = [sys.executable, "-m", "crawld"]
PATIENCE = 60
PROJECT = Path(__file__).parents[2]

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_until(condition, timeout=PATIENCE):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.03)
    return value


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def job(*seeds, name="job", **keys):
    """A job with no delay, unless `politeness` gives one."""
    politeness = {"delay": 0, **keys.pop("politeness", {})}
    return {"name": name, "seeds": list(seeds), "politeness": politeness, **keys}


class Output:
    """One run's folder."""

    def __init__(self, path):
        self.path = path

    @property
    def ended(self):
        return (self.path / "manifest.json").exists()

    @property
    def manifest(self):
        return json.loads((self.path / "manifest.json").read_text())

    @property
    def warcs(self):
        return sorted(self.path.glob("*.warc.gz"))

    def lines(self, pattern):
        files = sorted(self.path.glob(pattern))
        return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]

    @property
    def records(self):
        """By URL. Fails if a URL has two."""
        lines = self.lines("pages-*.jsonl")
        records = {record["url"]: record for record in lines}
        assert len(records) == len(lines), "a URL has more than one record"
        return records

    @property
    def pages(self):
        """By path and query, for a run on one site."""
        return {"/" + url.split("/", 3)[3]: record for url, record in self.records.items()}


class Crawld:
    """A data folder with its settings. Only 127.0.0.0/8 is allowed, unless a test says less."""

    def __init__(self, root):
        root.mkdir(parents=True, exist_ok=True)
        self.root = root
        self.data = root / "data"
        self.spool = self.data / "spool"
        self.config = root / "crawld.yaml"
        self.command = COMMAND
        self.env = {**os.environ, "CRAWLD_CONFIG": str(self.config)}
        self.env["AWS_EC2_METADATA_DISABLED"] = "true"  # or boto3 might ask that address for keys
        for name in ("NOTIFY_SOCKET", "JOURNAL_STREAM", "PYTHONDONTWRITEBYTECODE"):
            self.env.pop(name, None)
        self.settings = {
            "data": str(self.data),
            "listen": "127.0.0.1:0",
            "network": {"allow": ["127.0.0.0/8"]},
            "min_free": 0,
        }
        self.daemon = None
        self._started = []
        self.configure()

    @property
    def out(self):
        return Path(self.settings.get("output") or self.data / "out")

    def configure(self, **settings):
        self.settings |= settings
        self.config.write_text(yaml.safe_dump(self.settings))

    def output(self, name="job", run=1):
        return Output(self.out / name / f"{run:06}")

    def job_file(self, *jobs):
        path = self.root / f"{jobs[0].get('name', 'job')}.yaml"
        path.write_text(yaml.safe_dump_all(jobs))
        return path

    def start(self, *args, **options):
        """Start a command in the background. It is killed when the test ends."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        command = [*self.command, *map(str, args)]
        self._started.append(subprocess.Popen(command, cwd=self.root, env=self.env, **options))
        return self._started[-1]

    def __call__(self, *args, status=0, timeout=2 * PATIENCE, **options):
        """Run a command, and check its exit status and that it printed no traceback."""
        process = self.start(*args, **options)
        out, err = process.communicate(timeout=timeout)
        assert "Traceback" not in err, err
        assert status is None or process.returncode == status, (out, err)
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    def json(self, *args):
        return json.loads(self(*args, "--json").stdout)

    def crawl(self, *jobs, status=0):
        """`crawld run` these jobs, and return the output of the first one's newest run."""
        self("run", self.job_file(*jobs), status=status)
        return Output(max((self.out / jobs[0]["name"]).glob("0*")))

    # The daemon

    def serve(self, **options):
        with open(self.root / "daemon.log", "w") as log:
            self.daemon = self.start("serve", stdout=log, stderr=log, **options)
        wait_until(lambda: " is ready" in self.log or self.daemon.poll() is not None)
        assert self.daemon.poll() is None, self.log
        self.url = re.search(r"http://[\d.]+:\d+", self.log)[0]
        return self

    def stop(self, how=signal.SIGTERM):
        self.daemon.send_signal(how)
        return self.daemon.wait(PATIENCE)

    @property
    def log(self):
        return (self.root / "daemon.log").read_text()

    def drop(self, *jobs):
        for each in jobs:
            (self.spool / f"{each['name']}.yaml").write_text(yaml.safe_dump(each))

    def put(self, spec):
        """As `drop`, but by the API, which does not wait for a file to settle. It needs `admit`."""
        url = f"{self.url}/api/v1/jobs/{spec['name']}"
        headers = {"Authorization": f"Bearer {self.token}"}
        request = urllib.request.Request(url, json.dumps(spec).encode(), headers, method="PUT")
        _direct.open(request, timeout=PATIENCE).close()

    def wait_for(self, name="job", run=1, timeout=PATIENCE):
        """Wait until the daemon says that the run has ended, and return its output."""

        def ended():
            assert self.daemon.poll() is None, self.log
            now = self.status(name) if self.output(name, run).ended else None
            return now and (now["run"] > run or now["finished_at"])

        wait_until(ended, timeout)
        return self.output(name, run)

    def get(self, path):
        """The status and the text."""
        try:
            with _direct.open(self.url + path, timeout=PATIENCE) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def admit(self, token="admin's token"):
        """Turn the admin's routes on, before `serve`. Then `api` asks them."""
        (self.root / "admin").write_text(token)
        self.configure(api={**self.settings.get("api", {}), "admin_token_file": "admin"})
        self.token = token
        return self

    def api(self, request, status=200, headers=None, **options):
        """`request` is like `GET /jobs/docs`."""
        method, path = request.split(" ", 1)
        headers = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        with requests.Session() as session:
            session.trust_env = False
            response = session.request(
                method, f"{self.url}/api/v1{path}", headers=headers, timeout=PATIENCE, **options
            )
        assert response.status_code == status, response.text
        return response

    def status(self, name="job"):
        return next((j for j in json.loads(self.get("/api/v1/jobs")[1]) if j["job"] == name), None)

    def metric(self, name, **labels):
        """The sum of the matching samples, or None if there is none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()
            for pipe in filter(None, (process.stdout, process.stderr)):
                pipe.close()
        if self.daemon:
            assert "Traceback" not in self.log, self.log
