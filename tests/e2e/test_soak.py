import json
import subprocess
import sys

import pytest

from tests.support import outside
from tests.support.chaos import PROJECT


def soak(*args):
    command = [sys.executable, "-m", "tests.support.soak", *args]
    with subprocess.Popen(
        command, cwd=PROJECT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            out, err = process.communicate()
        finally:
            process.terminate()  # unlike a kill, this lets it stop its daemon
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def test_a_short_soak_meets_every_trouble_and_makes_no_claim_about_levels():
    outside.program("chromium")
    done = soak("0.1")

    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    work = ("runs", "records", "rendered", "feed_lines", "leased_records")
    troubles = ("kills", "freezes", "long_freezes", "reloads")
    for name in work + troubles:
        assert summary[name] > 0, name
    assert summary["levels"] == "not judged: that takes 6 minutes or more"


@pytest.mark.parametrize("minutes", ["soon", "0", "nan"])
def test_a_soak_needs_a_number_of_minutes(minutes):
    done = soak(minutes)

    assert done.returncode == 2
    assert f'MINUTES: "{minutes}" is not a number above 0' in done.stderr
