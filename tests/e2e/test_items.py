"""The `items` output, with `scope.follow`."""

import codecs
import csv
import json
import sys

import pytest
import yaml

from tests.support import outside
from tests.support.applications import WordPress
from tests.support.catalogue import Catalogue
from tests.support.feeds import feed, feeding, held
from tests.support.program import COMMAND, PROJECT, job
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
        if not path.startswith("/list") or path.endswith("gone"):
            return Reply(404, "<li>Not found")
        card = f"<li data-name='{NAMES[place]}'><b class={self.price_class}>1.00{place} €</b>"
        button = f"<button data-next='/list?at={place + 1}'>Mehr</button>" * (place < 4)
        links = "<a href=/list/gone>x</a><a href=/list?offset=0>1</a>"
        return Reply(body=f"<html lang=de><ul>{card}</ul>{button}{links}", headers={"ETag": tag})


@pytest.fixture
def shop(site):
    return Shop(site)


def assert_whole(output):
    products = sorted(output.lines("items-products.jsonl"), key=lambda row: row["price"])
    assert [(row["name"], row["price"]) for row in products] == [
        *zip(NAMES, range(1000, 1005), strict=True)
    ]
    assert sorted(int(row["id"]) for row in output.lines("items-stock.jsonl")) == list(range(60))
    with open(output.path / "items-products.csv", encoding="utf-8-sig", newline="") as file:
        table = sorted(csv.DictReader(file), key=lambda row: row["price"])
    assert [row["name"] for row in table] == [NAMES[0], f"'{NAMES[1]}", *NAMES[2:]]
    assert (output.path / "items-products.csv").read_bytes().startswith(codecs.BOM_UTF8)
    assert (output.path / "items-stock.csv").read_bytes().isascii()
    assert output.manifest["counts"]["items"] == {"products": 5, "stock": 60}
    records = {file["name"]: file["records"] for file in output.manifest["files"]}
    assert records["items-products.csv"] == records["items-products.jsonl"] == 5


def test_each_item_is_written_once_and_again_after_a_304(crawld, shop, database):
    crawld.configure(database=database)
    assert_whole(crawld.crawl(shop.job))

    second = crawld.crawl(shop.job)

    assert_whole(second)
    assert second.manifest["counts"]["fields"]["products.price"] == 5


def kill_at(crawld, spec, step, nth):
    crawld.command = [sys.executable, "-m", "tests.support.crashing", step, str(nth)]
    crawld.env["PYTHONPATH"] = str(PROJECT)
    crawld.crawl(spec, status=-9)
    crawld.command = COMMAND


def test_a_kill_loses_no_item_and_doubles_none(crawld, shop):
    kill_at(crawld, shop.job, "commit: JSONL synced", 3)

    assert_whole(crawld.crawl(shop.job))


def test_the_recipe_gets_all_of_a_shop_through_kills(crawld, site):
    outside.program("chromium")
    catalogue = Catalogue(site)
    recipe = (PROJECT / "etc/jobs/catalogue.yaml").read_text()
    spec = yaml.safe_load(recipe.replace("https://example.org/", site.url()))
    spec = job(*spec.pop("seeds"), **spec)
    for step in ("commit: half a write", "commit: committed", "end: index written"):
        kill_at(crawld, spec, step, 1 if step.startswith("end") else 2)

    crawld.crawl(spec)  # which publishes that run, and makes another

    output = crawld.output(run=1)
    for kind, rows in catalogue.rows().items():
        with open(output.path / f"items-{kind}.csv", encoding="utf-8-sig", newline="") as file:
            table = csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC)
            found = [[row[name] for name in rows[0]] for row in table]
        expected = [["" if cell is None else cell for cell in row.values()] for row in rows]
        assert sorted(found) == sorted(expected)
    site["/more?from=3"] = Reply(500)
    spec["extract"]["items"]["products"]["pages"] = "/sale"
    assert crawld.crawl(spec, status=1).manifest["reason"] == "items_lost"


def test_json_selectors_list_the_posts_of_a_real_wordpress(crawld, application):
    site = application(WordPress, count=12)
    fields = {"title": "json:$.title.rendered", "link": "json:$.link"}
    fields["on"] = {"select": "json:$.date_gmt", "type": "date", "required": True}
    spec = job(
        f"{site.seed}?rest_route=/wp/v2/posts&per_page=5",
        outputs=["items"],
        extract={"items": {"posts": {"each": "json:$[*]", "fields": fields}}},
    )

    posts = crawld.crawl(spec).lines("items-posts.jsonl")

    links = [post["link"] for post in posts]
    assert len(links) == len(set(links)) and len({post["page_url"] for post in posts}) > 1
    assert len(set(map(site.url_of, site.articles)) & set(links)) > 5


def test_a_redesign_fails_the_run_and_latest_keeps_the_good_data(crawld, shop):
    first = crawld.crawl(shop.job)
    shop.price_class = "cost"

    said = crawld("run", crawld.job_file(shop.job), status=1).stdout

    assert "failed (fields)" in said and "products.name: 5, products.price: 0" in said
    assert (crawld.out / "job/latest").resolve() == first.path


def test_an_endless_cursor_ends_and_a_table_that_breaks_off_replaces_no_whole_one(crawld, site):
    def answer(hit):
        place = int(hit.path.partition("=")[2] or 0)
        body = json.dumps({"rows": [{"id": min(place, 5)}], "cursor": place + 1})
        return Reply(body=body, headers={"Content-Type": "application/json"})

    site.default, site["/robots.txt"] = answer, Reply(404)
    spec = job(
        site.url("/api"),
        outputs=["items"],
        scope={"follow": [{"select": "json:$.cursor", "param": "cursor"}]},
        extract={"items": {"rows": {"each": "json:$.rows[*]", "fields": {"id": "json:$.id"}}}},
    )
    whole = crawld.crawl(spec)
    assert whole.manifest["counts"]["items"] == {"rows": 6} and len(site.log) < 100
    site["/api?cursor=3"] = Reply(403)

    assert crawld.crawl(spec, status=1).manifest["reason"] == "items_lost"

    assert (crawld.out / "job/latest").resolve() == whole.path
    crawld("run", crawld.job_file(spec), "--full")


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
        ({"scope": {"follow": ["xpath:./g:price"]}}, "is not XPath"),
        ({"scope": {"follow": ["a::attr(href)"]}}, "a@href"),
        ({"scope": {"follow": [{"select": "json:$[", "parm": "a"}]}}, 'did you mean "param"'),
    ],
)
def test_a_bad_job_is_told_its_fault(crawld, shop, keys, problem):
    assert problem in crawld("check", crawld.job_file(shop.job | keys), status=2).stderr
