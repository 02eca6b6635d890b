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
from tests.support.rendering import rendering, showing
from tests.support.site import page

ROOT = Path(__file__).parents[2]
UNIT = ROOT / "systemd/crawld.service"
NODE_UNIT = UNIT.with_name("crawld@.service")
DROP_IN = UNIT.with_name("browser.conf")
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


def lines_of(unit):
    lines = unit.read_text().replace("\\\n", " ").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def directive(name, unit=UNIT):
    return [line.partition("=")[2] for line in lines_of(unit) if line.startswith(f"{name}=")]


def all_calls():
    return set(re.findall(r"(?m)^ +(\w+)$", analyze("syscall-filter").stdout))


def allowed_calls(*drop_ins):
    listing = analyze("syscall-filter").stdout
    groups = dict(re.findall(r"(?m)^(@\S+)\n((?: .*\n)+)", re.sub(r" *#.*\n", "", listing)))

    def expand(names):
        return {c for n in names.split() for c in (expand(groups[n]) if n[0] == "@" else [n])}

    allowed = set()
    for line in [
        each for unit in (UNIT, *drop_ins) for each in directive("SystemCallFilter", unit)
    ]:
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

    def install(self, *flags, status=0):
        env = {**os.environ, **OFFLINE, "PYTHON": str(self.python)}
        env.pop("PYTHONPATH", None)
        command = (ROOT / "scripts/install", "--root", self.root, *flags)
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


both_units = pytest.mark.parametrize("unit", [UNIT, NODE_UNIT], ids=["one", "each"])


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


def test_the_units_differ_only_in_what_names_a_node():
    shared = "\n".join(line for line in lines_of(NODE_UNIT) if not line.startswith("ExecStartPre="))
    shared = shared.replace("%i.yaml --data /var/lib/crawld/nodes/%i", "crawld.yaml")
    for particular in (", node %i", "-%i", " postgresql.service"):
        shared = shared.replace(particular, "")

    assert shared.splitlines() == lines_of(UNIT)


@both_units
def test_a_reload_asks_the_daemon_that_the_unit_started(unit):
    [start] = directive("ExecStart", unit)

    assert directive("ExecReload", unit) == [start.replace(" serve ", " reload ")]


def test_an_upgrade_leaves_a_disabled_service_off(server):
    systemctl = ("systemctl", f"--root={server.root}")
    server.install()
    call(*systemctl, "is-enabled", "crawld.service")
    call(*systemctl, "disable", "crawld.service")

    server.install()

    assert call(*systemctl, "is-enabled", "crawld.service", status=1).stdout == "disabled\n"


def test_a_member_can_drop_a_job_for_a_node(server, site):
    site["/"] = page()
    server.install()
    uid, gid = server.id_in("passwd"), server.id_in("group")
    [step] = directive("ExecStartPre", NODE_UNIT)
    step = step.replace("uid=crawld", f"uid={uid}").replace("gid=crawld", f"gid={gid}")
    step = step.replace("/var/", f"{server.root}/var/").replace("%i", "a")
    call(*step.lstrip("-+").split(), umask=0o027)
    crawld = Crawld(server.settings.parent)
    crawld.data = server.root / "var/lib/crawld/nodes/a"
    crawld.configure(data=str(crawld.data))
    crawld.env.pop("PYTHONPATH", None)
    crawld.command = [*as_user(uid), "env", server.program]
    try:
        crawld.serve(umask=0o027)
        drop = (*as_user(MEMBER, gid), "tee", crawld.data / "spool/job.yaml")
        call(*drop, input=yaml.safe_dump(job(site.url())), umask=0o027)

        assert len(crawld.wait_for().records) == 1
    finally:
        crawld.close()


def test_an_old_sqlite_stops_the_install(server):
    pretence = "import sqlite3; sqlite3.sqlite_version_info = (3, 34, 1)"
    server.python.write_text(f"{server.python.read_text()}echo '{pretence}' >old.pth\n")

    assert "needs SQLite 3.35" in server.install(status=1).stderr
    assert not server.program.is_symlink()


def test_with_the_drop_in_an_ordinary_user_renders_in_chromiums_sandbox(server, site):
    if call(*as_user(STRANGER), "unshare", "--user", "true", status=None).returncode:
        pytest.skip("this kernel gives ordinary users no namespaces")
    site["/"] = showing("Here")
    server.install("--browser")
    units = server.root / "etc/systemd/system"
    assert (units / "crawld@.service.d/browser.conf").read_text() == DROP_IN.read_text()
    assert "crawld" not in analyze("verify", "--recursive-errors=no", units / UNIT.name).stderr
    crawld = Crawld(server.settings.parent)
    crawld.data = server.root / "var/lib/crawld"
    crawld.configure(data=str(crawld.data))
    crawld.env.pop("PYTHONPATH", None)
    log = server.root / "calls"
    user = [*as_user(server.id_in("passwd")), "--no-new-privs", "--bounding-set=-all"]
    # Calls that the unit does not allow fail, as they would under it.
    refused = ",".join(f"?{name}" for name in sorted(all_calls() - allowed_calls(DROP_IN)))
    strace = [outside.program("strace"), "-f", "-qq", "-o", log, f"--inject={refused}:error=EPERM"]
    crawld.command = [*user, "env", *strace, server.program]
    log.touch()
    log.chmod(0o666)
    try:
        output = crawld.crawl(rendering(site.url(), render={"timeout": "2m"}))
    finally:
        crawld.close()

    assert output.pages["/"]["text"] == "Here"
    trace = log.read_text()
    assert "--no-sandbox" not in trace
    assert "chroot(" in trace
    namespaces = {name.lower() for name in re.findall(r"CLONE_NEW(\w+)", trace)}
    assert namespaces == set(directive("RestrictNamespaces", DROP_IN)[-1].split())
