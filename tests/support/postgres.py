"""A PostgreSQL of the tests' own, in a temporary folder and on a free loopback port."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support import outside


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
        self.start()

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c shared_buffers=16MB"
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
