"""The `items` output, with `scope.follow`."""

import csv
import json
import os
import sys

import pytest

from tests.support.feeds import feed, feeding, held
from tests.support.program import COMMAND, job
from tests.support.site import Reply, page

NAMES = ["Kanne", '=1+1;"x"\nneu', "Чашка", "Sieb", "Dose"]


class Shop:
    """Five cards over pages that only a button leads to, and an API whose last cursor repeats."""

    def __init__(self, site):
        self.price_class = "price"
        site.default = self._answer
        products = {
            "pages": "/list",
            "each": "li",
            "fields": {
                "name": "@data-name",
                "price": {"select": ".price", "type": "number", "required": True},
            },
        }
        stock = {"pages": "/api", "each": "json:$.stock[*]", "fields": {"id": "json:$.id"}}
        self.job = job(
            site.url("/list"),
            site.url("/api"),
            outputs=["items"],
            scope={"follow": ["button@data-next", {"select": "json:$.more", "param": "after"}]},
            extract={"items": {"products": products, "stock": stock}},
        )

    def _answer(self, hit):
        path, _, place = hit.path.partition("=")
        place, tag = int(place or 0), f'"{self.price_class}"'
        if hit.headers.get("if-none-match") == tag:
            return Reply(304)
        if path.startswith("/api"):
            body = json.dumps({"stock": [{"id": place}], "more": min(place + 1, 59)})
            return Reply(body=body, headers={"Content-Type": "application/json", "ETag": tag})
        if not path.startswith("/list"):
            return Reply(404, "<li>Not found")
        card = f"<li data-name='{NAMES[place]}'><b class={self.price_class}>1.00{place} €</b>"
        button = f"<button data-next='/list?at={place + 1}'>Mehr</button>" * (place < 4)
        return Reply(
            body=f"<html lang=de><ul>{card}</ul>{button}<a href=/list/../gone>x</a>",
            headers={"ETag": tag},
        )


@pytest.fixture
def shop(site):
    return Shop(site)


def assert_whole(output):
    products = sorted(output.lines("items-products.jsonl"), key=lambda row: row["price"])
    assert [(row["name"], row["price"]) for row in products] == [
        *zip(NAMES, range(1000, 1005), strict=True)
    ]
    assert sorted(int(row["id"]) for row in output.lines("items-stock.jsonl")) == list(range(60))
    with open(output.path / "items-products.csv", newline="") as file:
        table = sorted(csv.DictReader(file), key=lambda row: row["price"])
    assert [row["name"] for row in table] == [NAMES[0], f"'{NAMES[1]}", *NAMES[2:]]
    assert output.manifest["counts"]["items"] == {"products": 5, "stock": 60}
    records = {file["name"]: file["records"] for file in output.manifest["files"]}
    assert records["items-products.csv"] == records["items-products.jsonl"] == 5


def test_each_item_is_written_once_and_again_after_a_304(crawld, shop):
    assert_whole(crawld.crawl(shop.job))

    second = crawld.crawl(shop.job)

    assert_whole(second)
    assert second.manifest["counts"]["fields"]["products.price"] == 5


@pytest.mark.parametrize("step", [("commit: JSONL synced", "3"), ("end: index written", "1")])
def test_a_kill_loses_no_item_and_doubles_none(crawld, shop, step):
    crawld.command = [sys.executable, "-m", "tests.support.crashing", *step]
    crawld.env["PYTHONPATH"] = os.getcwd()
    crawld.crawl(shop.job, status=-9)
    crawld.command = COMMAND

    assert_whole(crawld.crawl(shop.job))


def test_a_redesign_fails_the_run_and_latest_keeps_the_good_data(crawld, shop):
    first = crawld.crawl(shop.job)
    shop.price_class = "cost"

    said = crawld("run", crawld.job_file(shop.job), status=1).stdout

    assert "failed (fields)" in said and "products.name: 5, products.price: 0" in said
    assert (crawld.out / "job/latest").resolve() == first.path


def test_changes_that_only_empty_a_field_are_held_until_they_are_approved(crawld, site):
    def serve(name, title="Tea"):
        site["/"] = page(*map(str, range(12)))
        site.default = lambda hit: page(title=title, text=f"{hit.path} <b class={name}>5</b>")

    spec = feeding(site, extract={"fields": {"price": ".price", "old": "del"}})
    serve("price")
    assert crawld.crawl(spec).manifest["counts"]["fields"] == {"price": 12, "old": 0}
    serve("price", title="Teas")
    assert len(feed(crawld.crawl(spec))) == 12
    serve("cost", title="Teas")

    for _ in range(2):
        output = crawld.crawl(spec)
        assert (feed(output), held(output)) == ({}, 12)

    crawld("approve", "job")
    assert len(feed(crawld.crawl(spec))) == 12


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"outputs": ["jsonl"]}, 'extract.items: has no effect unless "items"'),
        ({"extract": {}}, '"items" needs extract.items'),
        ({"recrawl": {"budget": 5}}, "only some of the items"),
        ({"scope": {"follow": ["$.next"]}}, "begin it with json:"),
        ({"scope": {"follow": ["xpath://["]}}, "is not XPath"),
        ({"scope": {"follow": [{"select": "json:$[", "parm": "a"}]}}, 'did you mean "param"'),
    ],
)
def test_a_bad_job_is_told_its_fault(crawld, shop, keys, problem):
    assert problem in crawld("check", crawld.job_file(shop.job | keys), status=2).stderr
