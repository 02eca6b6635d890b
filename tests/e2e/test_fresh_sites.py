"""A daemon with a small budget keeps a destination's copy of a real wiki or blog fresh."""

import json
import random
import signal
import time

import pytest

from tests.support.applications import FORMS
from tests.support.program import job, wait_until
from tests.support.site import Reply


def copy_in(hook):
    """What a reader has of each page, after all that it has been sent."""
    copy = {}
    for line in (json.loads(line) for hit in hook.log for line in hit.body.splitlines()):
        copy[line["url"]] = line.get("markdown")
    return {url: text for url, text in copy.items() if text is not None}


def next_run(crawld):
    """One that starts from now on."""
    return crawld.wait_for(run=crawld.api("POST /jobs/job/trigger").json()["run"])


@pytest.mark.parametrize(
    "form", ["mediawiki-pretty-vector-2022", "wordpress-plain-twentytwentyone"]
)
def test_each_kind_of_change_reaches_a_destination_through_kills(crawld, application, sites, form):
    product, options = FORMS[form]
    site = application(product, count=24, **options)
    hook = sites()
    hook.default = Reply(200)
    crawld.configure(destinations={"hook": {"kind": "http", "url": hook.url()}})
    keys = {"outputs": ["changes"], "content": "markdown"}
    crawld.admit().serve().put(job(site.seed, **keys, recrawl={"budget": 3}, deliver=["hook"]))
    crawld.wait_for()

    edited = {site.url_of(site.edit(site.articles[number])) for number in (2, 5)}  # a post, a page
    site.comment(site.articles[10], "The footpath has been open again since the spring.")
    edited.add(site.talk_url_of(site.articles[10]) or site.url_of(site.articles[10]))
    new = site.url_of(site.add())
    before = len(site.requests())
    update = next_run(crawld)

    lines = {line["url"]: line["change"] for line in update.lines("changes.jsonl")}
    lines.pop(site.seed, None)
    assert lines == dict.fromkeys(edited, "changed") | {new: "added"}
    checks = update.manifest["counts"]["asked"].get("checks", 0)  # if a page reads like a notice
    assert update.manifest["partial"] and len(site.requests()) - before - checks <= 22
    assert not crawld.status()["hints"]

    site.move(site.articles[8], "Upper Weir")
    site.delete(site.articles[6])
    chance = random.Random(1)
    for _ in range(4):
        crawld.api("POST /jobs/job/trigger")
        time.sleep(chance.uniform(0, 0.6))
        crawld.stop(signal.SIGKILL)
        crawld.serve()
    crawld.put(job(site.seed, name="afresh", **keys))
    afresh = crawld.wait_for("afresh").lines("changes.jsonl")
    whole = {line["url"]: line["markdown"] for line in afresh}
    wait_until(lambda: next_run(crawld).manifest["partial"] and copy_in(hook) == whole)
