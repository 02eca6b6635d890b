"""The systemd files and the installer, as far as they can be checked without a live systemd.

The installer is only ever given a root of its own, and downloads nothing.
"""

import os
import re
import shutil
import site as python_site
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from tests.support import outside
from tests.support.program import Crawld, job, wait_until
from tests.support.site import page

ROOT = Path(__file__).parents[2]
UNIT = ROOT / "systemd/crawld.service"
MEMBER, STRANGER = 61001, 61002

# Stands in for python3: an environment that it makes borrows the packages of this one.
BORROWING_PYTHON = """#!/bin/sh
[ "$2" = venv ] || exec {python} "$@"
{python} -m venv --without-pip "$3" && cd "$3"/lib/python*/site-packages &&
    echo '{packages}' >borrowed.pth
"""
OFFLINE = {
    "PIP_NO_INDEX": "1",
    "PIP_NO_DEPS": "1",
    "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards
    "PIP_IGNORE_INSTALLED": "1",
    "PIP_NO_CACHE_DIR": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}


def call(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert status is None or done.returncode == status, done.stdout + done.stderr
    return done


def analyze(*args):
    return call(outside.program("systemd-analyze", "systemd"), *args)


def directive(name):
    return re.findall(rf"(?m)^{name}=(.*)$", UNIT.read_text())


def allowed_calls():
    listing = analyze("syscall-filter").stdout
    groups = dict(re.findall(r"(?m)^(@\S+)\n((?: .*\n)+)", re.sub(r" *#.*\n", "", listing)))

    def expand(names):
        return {c for n in names.split() for c in (expand(groups[n]) if n[0] == "@" else [n])}

    allowed = set()
    for line in directive("SystemCallFilter"):
        allowed = allowed - expand(line[1:]) if line[0] == "~" else allowed | expand(line)
    return allowed


def as_user(uid, *groups):
    extra = f"--groups={groups[0]}" if groups else "--clear-groups"
    return [outside.program("setpriv", "util-linux"), f"--reuid={uid}", f"--regid={uid}", extra]


def python_for_anyone():
    """This version of Python, from outside root's home."""
    name = f"/usr/bin/python3.{sys.version_info.minor}"
    for python in (os.path.realpath(sys.executable), name):
        probe = [*as_user(STRANGER), "env", python, "-c", "import ssl, sqlite3, venv"]
        if call(*probe, status=None, cwd="/").returncode == 0:
            return python
    return None


class Server:
    """A root with crawld installed below it."""

    def __init__(self, folder):
        self.root = folder / "root"
        self.home = self.root / "opt/crawld"
        self.program = self.root / "usr/local/bin/crawld"
        self.settings = self.root / "etc/crawld/crawld.yaml"
        self.python = folder / "python"
        python = python_for_anyone() or pytest.skip("other users cannot run this Python")
        packages = "\n".join(python_site.getsitepackages())
        self.python.write_text(BORROWING_PYTHON.format(python=python, packages=packages))
        self.python.chmod(0o755)

    def install(self, status=0):
        env = {**os.environ, **OFFLINE, "PYTHON": str(self.python)}
        env.pop("PYTHONPATH", None)
        command = (ROOT / "scripts/install", "--root", self.root)
        return call(*command, env=env, status=status, umask=0o077)

    def id_in(self, database):
        return int(re.search(r"(?m)^crawld:x:(\d+)", (self.root / "etc" / database).read_text())[1])

    def access(self, path):
        info = (self.root / path).stat()
        return info.st_uid, info.st_gid, stat.S_IMODE(info.st_mode)


@pytest.fixture
def server():
    if os.geteuid() != 0:
        pytest.skip("making users takes root")
    outside.program("systemd-sysusers", "systemd")
    with tempfile.TemporaryDirectory() as folder:  # others may not enter pytest's own
        os.chmod(folder, 0o755)
        yield Server(Path(folder))


both_units = pytest.mark.parametrize(
    "unit", [UNIT, UNIT.with_name("crawld@.service")], ids=["one", "each"]
)


@both_units
def test_systemd_accepts_the_unit_without_a_warning(unit):
    done = analyze("verify", "--recursive-errors=no", unit)

    assert "crawld" not in done.stderr


@both_units
def test_the_units_exposure_is_at_most_two(unit):
    report = analyze("security", "--offline=true", unit).stdout

    assert float(re.search(r"Overall exposure level .*: ([\d.]+)", report)[1]) <= 2.0


def test_a_crawl_asks_the_kernel_for_nothing_that_the_sandbox_refuses(crawld, site, tmp_path):
    site["/"] = page("/large", title="Home")
    site["/large"] = page(title="large " * 400_000)  # goes by way of a temporary file
    log = tmp_path / "calls"
    crawld.command = [outside.program("strace"), "-f", "-qq", "-o", log, *crawld.command]

    by_name = site.url().replace("127.0.0.1", "localhost")
    output = crawld.crawl(job(by_name, outputs=["jsonl", "warc"], content="markdown"))

    assert [record["status"] for record in output.records.values()] == [200, 200]
    trace = log.read_text()
    calls = set(re.findall(r"(?m)^\d+ +(\w+)\(", trace))
    assert "PR_SET_PDEATHSIG" in trace, "no parser child was traced"
    assert calls - allowed_calls() <= {"fchown"}  # SQLite calls it only as root
    families = set(re.findall(r" socket\((\w+)", trace))
    assert families <= set(directive("RestrictAddressFamilies")[0].split())
    assert not re.findall(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", trace)


def test_an_installed_daemon_serves_its_group_and_outlives_an_upgrade(server, site):
    site["/"] = page(title="Home")
    server.install()
    uid, gid = server.id_in("passwd"), server.id_in("group")
    assert server.access("var/lib/crawld") == (uid, gid, 0o750)
    assert server.access("var/spool/crawld") == (uid, gid, 0o3770)
    assert server.access("etc/crawld/secrets") == (0, 0, 0o700)
    assert (server.root / "etc/systemd/system/crawld.service").read_text() == UNIT.read_text()
    assert server.settings.read_text() == (ROOT / "etc/crawld.yaml").read_text()
    completion = server.root / "usr/local/share/bash-completion/completions/crawld"
    assert "crawld" in call("bash", "-c", f". {completion}; complete -p crawld").stdout

    crawld = Crawld(server.settings.parent)
    crawld.data, spool = server.root / "var/lib/crawld", server.root / "var/spool/crawld"
    crawld.configure(data=str(crawld.data), spool=str(spool))
    crawld.env.pop("PYTHONPATH", None)
    crawld.command = [*as_user(uid), "env", server.program]
    member, stranger = ([*user, "env"] for user in (as_user(MEMBER, gid), as_user(STRANGER)))
    edited, first = server.settings.read_text(), (server.home / "current").resolve()
    try:
        crawld.serve(umask=int(directive("UMask")[0], 8))
        shutil.copytree(first / "bin", server.home / "releases/stale")
        server.install()

        assert server.settings.read_text() == edited
        assert (server.home / "previous").resolve() == first
        second = server.program.resolve().parents[1]
        assert set(server.home.glob("releases/*")) == {first, second} != {first}

        # The daemon starts its first parser child only now, after the upgrade.
        text = yaml.safe_dump(job(site.url()))
        call(*member, "tee", spool / "job.yaml", input=text, umask=0o027)
        records = next(crawld.wait_for().path.glob("pages-*.jsonl"))
        assert '"Home"' in call(*member, "cat", records).stdout
        status = (server.program, "status", "--config", server.settings)
        assert "finished" in call(*member, *status).stdout
        call(*member, "tee", spool / "bad.yaml", input="seeds: 3")
        wait_until((spool / "rejected/bad.yaml").exists)
        assert "seeds" in call(*member, "cat", spool / "rejected/bad.yaml.error").stdout

        call(*member, "ls", crawld.data / "state", status=2)
        call(*stranger, *status, status=1)
        call(*stranger, "cat", records, status=1)
        call(*stranger, "touch", spool / "other.yaml", status=1)
        assert crawld.stop() == 0
    finally:
        crawld.close()


def test_settings_that_the_new_version_refuses_stop_the_install_before_any_change(server):
    server.settings.parent.mkdir(parents=True)
    server.settings.write_text("min_fre: 1GB\n")

    done = server.install(status=1)

    assert "min_fre" in done.stderr
    assert list(server.home.glob("releases/*")) == []
    assert not server.program.is_symlink()
    assert not (server.root / "etc/systemd").exists()
