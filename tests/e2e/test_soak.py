import contextlib
import json
import subprocess
import sys

import pytest

from tests.support import outside
from tests.support.program import PROJECT

WORK = ("runs", "update_runs", "rendered", "items", "site_database_checks", "delivered_lines")
TROUBLES = ("kills", "long_freezes", "reloads", "abandoned_leases")


@contextlib.contextmanager
def soaking(*args):
    command = [sys.executable, "-m", "tests.support.soak", *args]
    with subprocess.Popen(
        command, cwd=PROJECT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()  # unlike a kill, this lets it stop its daemons


def summary_of(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    return json.loads(out)


def test_short_soaks_meet_every_trouble_and_make_no_claim_about_levels():
    """They run side by side, since each mostly waits."""
    outside.program("chromium")
    outside.folder("/usr/lib/postgresql", "postgresql")
    with soaking("0.1") as one, soaking("0.1", "--database=postgres", "--nodes=2") as two:
        alone, cluster = summary_of(one), summary_of(two)

    for summary in (alone, cluster):
        assert [name for name in WORK + TROUBLES if not summary[name]] == []
        assert summary["levels"] == "not judged: that takes 6 minutes or more"
    assert cluster["cut_offs"] > cluster["cut_offs_in_publishing"] > 0


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        *(([text], f'MINUTES: "{text}" is not a number above 0') for text in ("soon", "0", "nan")),
        (["1", "--nodes=2"], "several nodes need --database postgres"),
    ],
)
def test_a_soak_refuses_what_it_cannot_do(args, complaint):
    with soaking(*args) as process:
        _, err = process.communicate()

    assert process.returncode == 2
    assert complaint in err
