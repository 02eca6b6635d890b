"""A PostgreSQL of the tests' own, in a temporary folder and on a free loopback port."""

import contextlib
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support import outside
from tests.support.program import wait_until

_POOLER = """
[databases]
* = host=127.0.0.1 port={server} user=crawld
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 1
"""


class Postgres:
    def __init__(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._bin = Path(found[-1] if found else outside.program("initdb", "postgresql")).parent
        self._folder = Path(tempfile.mkdtemp(prefix="crawld-pg-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._names = itertools.count()
        self._run(
            "initdb", "--no-sync", "--auth=trust", "-U", "crawld", "-E", "UTF8", "--no-locale"
        )
        rules = self._folder / "data/pg_hba.conf"
        rules.write_text(f"host all guarded 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
        self.start()

    def start(self):
        # Tests kill the server but never the machine, so it loses nothing without fsync.
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c shared_buffers=16MB -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", self._folder / "log")

    def stop(self):
        """As in a crash."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def new_database(self):
        name = f"test{next(self._names)}"
        self.query(self._url("postgres"), f"CREATE DATABASE {name}")
        return self._url(name)

    def new_guarded_database(self, password):
        """One whose owner, `guarded`, must give a password."""
        url = self.new_database()
        if not self.query(url, "SELECT 1 FROM pg_roles WHERE rolname = 'guarded'"):
            self.query(url, "CREATE ROLE guarded LOGIN")
        self.query(url, f"ALTER ROLE guarded PASSWORD '{password}'")
        self.query(url, f"ALTER DATABASE {url.rpartition('/')[2]} OWNER TO guarded")
        return url.replace("crawld@", "guarded@")

    @contextlib.contextmanager
    def pooled(self, url):
        """The database's URL by way of a PgBouncer whose clients take turns on one session."""
        program = outside.program("pgbouncer")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        config = self._folder / "pgbouncer.ini"
        config.write_text(_POOLER.format(server=self.port, port=port))
        shutil.chown(config, self._user or os.getuid())
        log = self._folder / "pgbouncer.log"
        with log.open("w") as file:
            process = subprocess.Popen([program, config], user=self._user, cwd="/", stderr=file)
        try:
            wait_until(lambda: "process up" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield url.replace(f":{self.port}/", f":{port}/")
        finally:
            process.kill()
            process.wait()

    @staticmethod
    def query(url, sql):
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def _url(self, name):
        return f"postgresql://crawld@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *args):
        command = [self._bin / program, *args, "-D", self._folder / "data"]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)
