"""Selectors of each form, typed fields, structured data, and JSON and XML as pages."""

import json

import msgspec
import pytest

from crawld.model.items import Cursor, ItemField, ItemKind, Selections
from crawld.model.parsing import Context, Document, Options
from crawld.parse.document import parse
from crawld.parse.selecting.numbers import number_in

URL = "http://site.test/shop/list?cursor=a&size=2"
PRODUCT = """<html lang=de><title>T</title><meta property="og:title" content="Kanne">
<script type="application/ld+json">
{"@graph": [{"@type": "Product", "offers": {"price": "1.299"}}]}</script>
<div itemscope itemtype="https://schema.org/Person"><b itemprop=name> Eva </b></div>
<table><tr><th>Weight<td>2 kg</table><del class=o><b>19,99</b></del><!-- sold -->"""


def read(body, media_type="text/html", follow=(), item=None, is_seed=False, **options):
    selections = msgspec.msgpack.encode(Selections({"it": item} if item else {}, follow))
    options = Options(selections=selections if item or follow else b"", **options)
    context = Context(succeeded=True, is_seed=is_seed)
    data = body if isinstance(body, bytes) else body.encode()
    return parse(Document("page", URL, media_type, data, None, options, context=context))


def rows(parsed):
    found = [json.loads(line) for line in parsed.items["it"].lines.splitlines()]
    assert {row.pop("page_url") for row in found} <= {URL}
    return found


@pytest.mark.parametrize(
    ("text", "locale", "number"),
    [
        ("1.299,00 €", None, 1299),
        ("$1,299.50", "de", 1299.5),
        ("1.299 €", "de", 1299),
        ("1.299 €", "en-GB", 1.299),
        ("1,299", "en", 1299),
        ("1.299", None, None),
        ("1.299", "no such", None),
        ("19.99", "de", 19.99),
        ("0,125 kg", None, 0.125),
        ("ab 19,- €", "de", 19),
        ("1\u202f234\u202f567,8", "fr", 1234567.8),
        ("CHF 1'299.00", None, 1299),
        ("₹1,23,456", None, 123456),
        ("\u22125 °C", None, -5),
        ("A-5", None, 5),
        ("$.99", None, 0.99),
        ("Rs.500", None, 500),
        ("19,99 statt 29,99", "de", None),
        ("1.2.3", "en", None),
        ("1.2k", "en", None),
        ("3 Mio. €", "de", None),
        ("\u20135,00", "de", -5),
        ("-EUR 5", "de", -5),
        ("-R$ 5,00", "pt", -5),
        ("- 5,00", "de", None),
        ("5,00-", "de", None),
        ("(5.00)", "en", None),
        ("(12)", "en", 12),
        ("1,2 Tsd.", "de", None),
        ("1.2万", "ja", None),
        ("1½", "en", None),
        ("5 miles", "en", 5),
        ("sold out", "en", None),
        ("9" * 5000, None, None),
    ],
)
def test_a_number_is_read_or_else_is_none(text, locale, number):
    assert number_in(text, locale) == number


@pytest.mark.parametrize(
    ("selector", "value"),
    [
        (".o", "19,99"),
        ("xpath://th[.='Weight']/following-sibling::td", "2 kg"),
        ("xpath://meta/@content", "Kanne"),
        ("xpath:count(//td)", "1"),
        ("xpath:string(//h9)", None),
        ("json:$[?@['@type']=='Product'].offers.price", "1.299"),
        ("json:$[?@['@type']=='Person'].name", "Eva"),
        ("json:$..['og:title']", "Kanne"),
        ("json:$..nothing", None),
        ("xpath://comment()", " sold "),
        ("xpath:/", "Eva Weight 2 kg ~~19,99~~"),
    ],
)
def test_each_form_of_selector_serves_a_field(selector, value):
    assert read(PRODUCT, fields={"it": selector}).fields == {"it": value}


def test_a_column_combinator_matches_nothing_in_an_item():
    item = ItemKind(each="table", fields={"it": "col || td"})
    assert rows(read(PRODUCT, item=item)) == [{"it": None}]


def test_a_sitemap_that_is_not_well_formed_is_no_error_in_a_job_that_selects():
    body = "<urlset><url><loc>http://site.test/a?b&c</loc></url>"
    parsed = read(body, "text/xml", follow=("a.next",), is_seed=True)
    assert (parsed.error, parsed.links) == (None, ["http://site.test/a?b&c"])


def test_a_long_field_is_whole():
    assert read(f"<p>{'x' * 30_000}", fields={"it": "p"}).fields["it"] == "x" * 30_000


def test_structured_data_is_one_list_and_a_bad_block_costs_only_itself():
    page = PRODUCT + '<script type="application/ld+json">{oops</script>'

    found = json.loads(read(page, structured_data=True).structured_data)

    assert [each["@type"] for each in found] == ["Product", "Person", "OpenGraph"]


def test_an_items_fields_stay_together_and_are_counted():
    cards = """<html lang=de>
        <a class=card href=1><h3>Kanne</h3><del>1.299 €</del><b>999,50 €</b><i>neu</i><i>rot</i>
          <time datetime=2031-03-14>gestern</time><p>Nr. K-17 <u>fein</u></p></a>
        <a class=card href=2><h3>Tasse</h3><b>auf Anfrage</b></a>"""
    fields = {
        "name": "h3",
        "link": "@href",
        "old": ItemField(select="del", type="number"),
        "price": ItemField(select="b", type="number", required=True),
        "tags": ItemField(select="i", all=True),
        "on": ItemField(select="time", type="date"),
        "code": ItemField(select="xpath:.//p", pattern=r"K-(\d+)", type="number"),
        "about": ItemField(select="p", type="html"),
    }

    parsed = read(cards, item=ItemKind(each=".card", fields=fields))

    first, second = rows(parsed)
    assert list(first.values()) == [
        *("Kanne", "http://site.test/shop/1", 1299, 999.5, ["neu", "rot"]),
        *("2031-03-14T00:00:00.000Z", 17, "Nr. K-17 <u>fein</u>"),
    ]
    assert second == dict.fromkeys(fields) | {
        "name": "Tasse",
        "link": first["link"][:-1] + "2",
        "tags": [],
    }
    found = parsed.items["it"]
    assert (found.count, found.incomplete, found.unreadable) == (2, 1, {"price": 1})
    assert (found.matched["name"], found.matched["price"]) == (2, 1)


def test_a_number_for_programs_is_not_read_in_the_pages_language():
    item = ItemKind(fields={"price": ItemField(select="json:$..price", type="number")})

    assert rows(read(PRODUCT, item=item)) == [{"price": None}]


@pytest.mark.parametrize(
    ("path", "number"),
    [
        ("//b/text()", 1299),
        ("normalize-space(//b[@id='a]'])", 1299),
        ("substring-before(//p[b[@id]], '@')", 1299),
        ("string(//b/@data-kg)", None),
        ("//b[text()]/@data-kg", None),
        ("string(//b/attribute::data-kg)", None),
    ],
)
def test_only_the_text_that_xpath_gives_is_read_in_the_pages_language(path, number):
    html = "<html lang=de><p><b id='a]' data-kg=1.250>1.299</b>@"
    item = ItemKind(fields={"it": ItemField(select=f"xpath:{path}", type="number")})

    assert rows(read(html, item=item)) == [{"it": number}]


def test_json_is_a_page_with_items_links_and_a_cursor():
    body = json.dumps(
        {
            "list": [
                {"id": 1, "tags": ["a", "b"], "url": "/p/1"},
                {"id": 2, "url": "/p?do=delete"},
            ],
            "cursor": "b/+ &",
            "next": None,
        }
    )
    fields = {"id": ItemField(select="json:$.id", type="number")}
    fields["tags"] = ItemField(select="json:$.tags", all=True)
    follow = ("json:$..url", "json:$.next", Cursor(select="json:$.cursor", param="cursor"))

    parsed = read(body, "application/json", follow, ItemKind(each="json:$.list[*]", fields=fields))

    assert json.loads(parsed.content) == body
    assert rows(parsed) == [{"id": 1, "tags": ["a", "b"]}, {"id": 2, "tags": []}]
    assert parsed.links == ["http://site.test/p/1", URL.replace("=a", "=b%2F%2B%20%26")]
    assert list(parsed.actions) == ["http://site.test/p?do=delete"]


@pytest.mark.parametrize("media_type", ["application/xml", "application/rss+xml"])
def test_xml_is_read_by_its_own_rules_and_without_its_namespaces(media_type):
    body = """<?xml version='1.0' encoding='ISO-8859-1'?><!DOCTYPE List [<!ENTITY co "B">]>
        <List xmlns="urn:a" xmlns:g="urn:g" g:next='2'><Row><Name><![CDATA[A &]]> &co; £</Name>
        <g:price>5</g:price><at><style>Main</style><city>Rome</city></at></Row></List>"""
    item = ItemKind(each="xpath://Row", fields={"name": "xpath:Name", "price": "price", "at": "at"})

    parsed = read(body.encode("latin-1"), media_type, ("xpath:/List/@next",), item)

    assert rows(parsed) == [{"name": "A & B £", "price": "5", "at": "Main Rome"}]
    assert parsed.links == ["http://site.test/shop/2"]


@pytest.mark.parametrize(("charset", "codec"), [("", "utf-16"), ("; charset=cp1251", "cp1251")])
def test_a_feeds_own_element_comes_before_a_prefixed_one_in_any_encoding(charset, codec):
    body = '<rss xmlns:m="urn:m"><item><m:title>Clip</m:title><title>Чай</title></item></rss>'
    item = ItemKind(each="item", fields={"title": "title", "clip": "m_title"})

    parsed = read(body.encode(codec), f"application/xml{charset}", item=item, is_seed=True)

    assert rows(parsed) == [{"title": "Чай", "clip": "Clip"}]


def test_xml_has_its_text_unless_it_is_a_sitemap_and_reads_no_other_file(tmp_path):
    (tmp_path / "secret").write_text("hidden")
    body = f'<!DOCTYPE a [<!ENTITY it SYSTEM "file://{tmp_path}/secret">]><a>&it;</a>'

    parsed = read(body, "application/xml", fields={"it": "a"})

    assert json.loads(parsed.content) == body and not parsed.fields["it"]
    assert not read("<urlset></urlset>", "application/xml").readable


def test_a_feed_that_is_a_seed_and_json_by_a_wrong_type_give_items():
    feed = "<rss><channel><item><title>Tea</title><link>http://site.test/a</link></item></channel></rss>"
    parsed = read(
        feed, "text/xml", item=ItemKind(each="item", fields={"it": "title"}), is_seed=True
    )
    assert (rows(parsed), parsed.links) == ([{"it": "Tea"}], ["http://site.test/a"])

    assert rows(read('{"a": "b"}', item=ItemKind(fields={"it": "json:$.a"}))) == [{"it": "b"}]


@pytest.mark.parametrize(
    ("html", "kind", "value"),
    [
        ("<b></b><b>two</b>", "text", "two"),
        ("<b><i>19</i><i>99</i></b>", "number", None),
        ("<b content=1299.5>1.299,50</b>", "number", 1299.5),
        ("<b lang=en>1.299</b>", "number", 1.299),
        ("<b href=''>l</b>", "url", None),
        ("<b>March 5, 2024 2:30 PM</b>", "date", "2024-03-05T14:30:00.000Z"),
        ("<b>Tue, 5 Mar 2024 3pm</b>", "date", "2024-03-05T15:00:00.000Z"),
        ("<b>Posted 2024-03-05 14:30:45 +02:00</b>", "date", "2024-03-05T12:30:45.000Z"),
        ("<b>5. März 2024 14:30 CET</b>", "date", "2024-03-05T13:30:00.000Z"),
        ("<b>5 March 2024, 14:00-15:30</b>", "date", "2024-03-05T14:00:00.000Z"),
        ("<b>2031-03-04T10:00+02</b>", "date", "2031-03-04T08:00:00.000Z"),
        ("<b>4. Juli 2031, 14.30 Uhr MESZ</b>", "date", "2031-07-04T12:30:00.000Z"),
        ("<b>4. März 2031 um 14 Uhr</b>", "date", "2031-03-04T14:00:00.000Z"),
        ("<b>14:30, 4 March 2031</b>", "date", "2031-03-04T14:30:00.000Z"),
        ("<b>March 4, 2031 3:00 p.m. PT</b>", "date", None),
        ("<b>2031-03-04 10:00 Europe/Berlin</b>", "date", None),
        ("<b>5,00 €-</b>", "number", None),
        ("<b>25/03/2024</b>", "date", "2024-03-25T00:00:00.000Z"),
        ("<b>3/4/2024</b>", "date", None),
    ],
)
def test_a_match_is_read_as_its_type(html, kind, value):
    item = ItemKind(fields={"it": ItemField(select="b", type=kind)})

    assert rows(read(f"<html lang=de>{html}", item=item)) == [{"it": value}]


def test_json_ld_is_read_as_pages_wrap_it():
    blocks = ['//<![CDATA[\n{"name": "a\nb"}\n//]]>', '<!-- [{"name": "c"}] -->']
    page = "".join(f'<script type="application/ld+json">{block}</script>' for block in blocks)

    assert read(page, lists={"it": "json:$[*].name"}).fields == {"it": ["a b", "c"]}


@pytest.mark.parametrize("media_type", ["application/json", "application/xml"])
def test_data_that_is_broken_is_an_error_only_where_selectors_need_it(media_type):
    assert "it is not" in read('{"a": <b', media_type, ("json:$.a",)).error
    assert not read('{"a": <b', media_type).error
