from datetime import datetime

import pytest

from crawld.config.job_file import read_jobs
from crawld.model.errors import Invalid
from crawld.model.schedule import Schedule
from crawld.model.settings import Settings
from crawld.outputs.table import NAMES


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        ("2027-03-27T12:00+01:00", ["2027-03-28T03:00+02:00", "2027-03-29T02:30+02:00"]),
        ("2027-10-30T12:00+02:00", ["2027-10-31T02:30+02:00", "2027-11-01T02:30+01:00"]),
        ("2027-10-31T02:10+01:00", ["2027-11-01T02:30+01:00", "2027-11-02T02:30+01:00"]),
    ],
    ids=["a skipped hour", "a repeated hour", "a restart within the repeated hour"],
)
def test_a_change_of_the_clocks_neither_skips_nor_doubles_a_run(now, expected):
    nightly = Schedule(cron="30 2 * * *", timezone="Europe/Paris")

    first = nightly.next_after(at(now))

    assert [first, nightly.next_after(first + 1)] == [at(time) for time in expected]


def test_every_keeps_its_beat_however_late_it_is_asked():
    assert Schedule(every=60).next_after(now=1000.0, due=10.0) == 1030


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("schedule:\n  cron: */5 * * * *", "3: cron: a value that starts with * is read as an"),
        ("schedule: {cron: 0 3 * *}", "needs five fields"),
        ("schedule: {cron: 0 25 * * *}", "bad hour"),
        ("schedule: {cron: 0 3 * * *, timezone: Paris}", "like Europe/Paris"),
        ("schedule: {cron: 0 3 * * *, every: 1h}", "either cron or every"),
        ("extract: {main: 'div['}", 'extract.main: "div[" is not a CSS selector'),
        ("extract: {fields: {by: '>@href'}}", "not a CSS selector"),
        ("outputs: changes\nchanges: {max_removed: 20}", "write it like 20%"),
        ("links: {external: true}", 'links: has no effect unless "links" is among the outputs'),
        ("notify: https://${secret:x}/", "only in its path or query"),
        ("notify: https://a.test/${secret:x}", 'notify: there is no secret "x"'),
    ],
)
def test_bad_recurring_jobs_are_refused_with_the_cause(text, message):
    with pytest.raises(Invalid) as refusal:
        read_jobs(f"seeds: a.test\n{text}".encode(), "job.yaml", Settings(), NAMES)

    assert message in str(refusal.value)
