"""A rendered page is read as its styles show it, and with what it loads at its end."""

import pytest

from tests.support.feeds import feed
from tests.support.rendering import rendering, shell
from tests.support.site import Reply, page

STYLED = """<style>.line {display: block} .gone, .pane:not(.on) {display: none}
    .unseen {visibility: hidden} .seen {visibility: visible} .drop {float: left}</style>
    <p><span class=line>2031</span><span class=line>14 March</span>
    <p class=gone>Sold out.</p><p class=unseen>Tooltip</p>
    <p class=unseen><b class=seen>Shown</b></p><p><span class=drop>On</span>ce</p>
    <div class="pane on"><p>Gas</div><div class=pane><p>Wood</div>
    <div class="tab-pane gone">Coal</div><a class=gone href=/menu>Menu</a>"""

LIST = """let pages = 0, isBusy = false;
    const more = async () => {
        if (isBusy || pages === PAGES) return;
        isBusy = true;
        const row = await (await fetch(`/rows/${pages++}`)).text();
        app.insertAdjacentHTML("beforeend", `<p style="height: 1500px">${row}</p>`);
        isBusy = false;
        THEN;
    };
    more();"""
ON_SCROLL = """addEventListener("scroll", () => {
    if (end.getBoundingClientRect().top < innerHeight + 100) more() })"""
IN_VIEW = "new IntersectionObserver(([seen]) => seen.isIntersecting && more()).observe(end)"
FOOT = "<div id=end></div><div style='height: 1300px'></div>"


def listing(site, trigger=ON_SCROLL, pages=4, then=""):
    code = LIST.replace("PAGES", str(pages)).replace("THEN", then)
    site["/"] = shell(code + trigger, FOOT)
    for number in range(60):
        row = f"<a href=/item/{number}>Item {number}</a> of the list, with some words about it"
        site[f"/rows/{number}"] = row
        site[f"/item/{number}"] = page(text="An item")


def items(record):
    return [int(line.split()[1]) for line in record["text"].split("\n")]


def test_it_is_read_by_its_computed_styles(crawld, site):
    site["/"] = Reply(body=STYLED)
    text = rendering(site.url(), when="always")

    pages = crawld.crawl(text).pages
    html = crawld.crawl(text | {"name": "html", "content": "html"}).pages["/"]["html"]

    assert pages["/"]["text"] == "2031 14 March\nShown\nOnce\nGas\nWood\nCoal"
    assert "/menu" in pages
    assert '<p class="gone">Sold out.</p>' in html


@pytest.mark.parametrize("outputs", [["jsonl"], ["jsonl", "warc"]], ids="+".join)
@pytest.mark.parametrize("trigger", [ON_SCROLL, IN_VIEW], ids=["listener", "observer"])
def test_a_list_that_loads_more_at_its_end_is_read_whole(crawld, site, trigger, outputs):
    listing(site, trigger, then="history.replaceState(null, '', `/page/${pages}?at=${pages}`)")

    pages = crawld.crawl(rendering(site.url(), outputs=outputs)).pages

    assert items(pages["/"]) == [0, 1, 2, 3] and "/item/3" in pages


def test_sections_that_load_in_mid_page_are_read(crawld, site):
    parts = "".join(
        f"<section id=s{n}>Loading the part number {n}...</section><hr style='height: 4000px'>"
        for n in "123"
    )
    code = """app.textContent = "The top of a long page, which is there from the start.";
        const fill = async ({target}) => target.textContent = await (await fetch(target.id)).text();
        const observer = new IntersectionObserver(a => a.filter(e => e.isIntersecting).map(fill));
        document.querySelectorAll("section").forEach(each => observer.observe(each));"""
    site["/"] = shell(code, parts)
    for n in "123":
        site[f"/s{n}"] = f"Section {n} came into view."

    text = crawld.crawl(rendering(site.url())).pages["/"]["text"]

    assert text.split("\n")[1:] == [f"Section {n} came into view." for n in "123"]


def test_an_empty_slot_further_up_does_not_bring_back_the_first_story(crawld, site):
    slot = """app.before(Object.assign(document.createElement("div"), {id: "ad"}));
        new IntersectionObserver(([seen]) => seen.isIntersecting && history.pushState(0, "", "/"))
            .observe(ad);"""
    listing(site, slot + IN_VIEW, then="pages > 1 && history.pushState(0, '', `/story/${pages}`)")

    assert items(crawld.crawl(rendering(site.url())).pages["/"]) == [0]


def test_a_job_may_turn_scrolling_off(crawld, site):
    listing(site)

    pages = crawld.crawl(rendering(site.url(), render={"scroll": False})).pages

    assert items(pages["/"]) == [0] and not site.hits("/rows/1")


@pytest.mark.parametrize(
    "then",
    [
        "app.children[pages - 2]?.replaceChildren()",
        "history.pushState(null, '', `/story/${pages}`)",
    ],
    ids=["recycles its rows", "goes on to another story"],
)
def test_a_page_that_scrolling_replaces_keeps_its_first_content_and_gives_the_links(
    crawld, site, then
):
    listing(site, then=then)

    pages = crawld.crawl(rendering(site.url())).pages

    assert items(pages["/"]) == [0] and {"/item/1", "/item/2", "/item/3"} <= pages.keys()


def test_a_list_without_end_is_read_as_far_as_the_limits_allow(crawld, site):
    listing(site, pages=1000)

    record = crawld.crawl(rendering(site.url(), render={"max_requests": 6})).pages["/"]

    assert items(record) == list(range(6)) and record["error"] is None


def test_a_page_that_hangs_when_it_is_scrolled_keeps_what_it_had(crawld, site):
    listing(site, "onscroll = () => { while (true); }")

    record = crawld.crawl(rendering(site.url(), render={"timeout": "8s"})).pages["/"]

    assert items(record) == [0] and record["error"] is None and record["truncated"]


def test_a_list_that_fails_on_its_way_stays_in_the_feed_as_it_was(crawld, site):
    listing(site)
    spec = rendering(site.url(), outputs=["jsonl", "changes"])
    crawld.crawl(spec)
    site["/rows/2"] = Reply(503)

    output = crawld.crawl(spec)

    assert feed(output) == {} and output.pages["/"]["truncated"]
