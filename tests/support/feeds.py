"""Jobs with a change feed, and what their feeds say."""

from tests.support.program import job

QUICK = {"retries": 0, "max_outage": 0}


def path_of(url):
    return "/" + url.split("/", 3)[3]


def feed(output):
    """Each page's change, by its path."""
    lines = output.lines("changes.jsonl")
    changes = {path_of(line["url"]): line["change"] for line in lines}
    assert len(changes) == len(lines)
    counts = output.manifest["counts"]["changes"]
    for change in ("added", "changed", "removed"):
        assert counts[change] == list(changes.values()).count(change)
    return changes


def held(output):
    return output.manifest["counts"]["changes"]["held"]


def feeding(site, **keys):
    return job(site.url(), **{"outputs": ["jsonl", "changes"], "fetch": QUICK, **keys})
