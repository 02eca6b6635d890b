"""Reads WARC files with readers that are not ours."""

import subprocess
import sys
from typing import NamedTuple

from warcio.archiveiterator import ArchiveIterator


class Record(NamedTuple):
    kind: str
    url: str | None
    fields: dict[str, str]
    block: bytes  # as stored: the HTTP head and the payload


def check(paths):
    """Fails unless warcio, FastWARC and gzip all accept every file."""
    paths = [str(path) for path in paths]
    assert paths, "there is no WARC file to check"
    _run("gzip", "-t", *paths)  # warcio passes a file whose last record is cut off
    _run(sys.executable, "-c", "from warcio.cli import main; main()", "check", *paths)
    fastwarc = (sys.executable, "-c", "from fastwarc.cli import main; main()")
    for path in paths:
        _run(*fastwarc, "check", "--verify-payloads", path)


def records(paths):
    found = []
    for path in paths:
        with open(path, "rb") as file:
            for record in ArchiveIterator(file, no_record_parse=True):
                fields = dict(record.rec_headers.headers)
                url = fields.get("WARC-Target-URI")
                found.append(Record(record.rec_type, url, fields, record.raw_stream.read()))
    return found


def responses(paths):
    """The URL and status of each response record, in order."""
    return [(r.url, int(r.block.split()[1])) for r in records(paths) if r.kind == "response"]


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, (command, done.stdout, done.stderr)
