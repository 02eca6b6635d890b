"""`render.click` presses "load more" and dismisses banners, and the page stays where it is."""

import itertools
import re

from tests.support.program import job
from tests.support.rendering import rendering
from tests.support.site import Reply, page

INTRO = "A catalogue that has words enough of its own to be read without any script. " * 3
HELPERS = """let n = 1;
    const add = text => list.insertAdjacentHTML("beforeend", `<li>${text}</li>`);
    const load = async () => add(await (await fetch(`/rows/${n++}`)).text());
    const next = async button => { await load(); if (n > 3) button.remove() };"""
MORE = "<button class=more onclick='next(this)'>More</button>"
WHOLE = [0, 1, 2, 3]


def listing(body=MORE, code=""):
    start = f"<!DOCTYPE html><p>{INTRO}</p><ul id=list><li>{row(0)}</ul>"
    return Reply(body=f"{start}{body}<script>{HELPERS}{code}</script>")


def row(number):
    return f"Row {number} of the list, with some words about it that fill a line"


def button(code):
    return f'<button class=more onclick="{code}">More</button>'


def rows(record):
    return [int(number) for number in re.findall(r"Row (\d+)", record["text"])]


def crawl(crawld, site, cases, render=None, **keys):
    for number in range(20):
        site[f"/rows/{number}"] = row(number)
    for name, reply in cases.items():
        site[f"/{name}"] = reply
    seeds = [site.url(f"/{name}") for name in cases]
    render = {"click": [".more", "#accept"], **(render or {})}
    pages = crawld.crawl(rendering(*seeds, render=render, **keys)).pages
    assert {name: pages[f"/{name}"]["error"] for name in cases} == dict.fromkeys(cases)
    return {path[1:]: record for path, record in pages.items()}


def test_a_page_is_clicked_until_it_is_whole(crawld, site):
    numbers = itertools.count(1)
    site["/cursor"] = lambda hit: row(n) if (n := next(numbers)) < 9 else ""
    banner = f"""<div id=veil style='position: fixed'>{"We value your privacy. " * 20}
        <button id=accept onclick='veil.remove()'>OK</button></div>"""
    toggle = "this.nextSibling.innerHTML = this.nextSibling.innerHTML ? '' : '{}'"
    tall = "<div style='height: 3000px'></div>"
    cases = {
        "plain": listing(),
        "banner": listing(button("window.veil || next(this)") + banner),
        "notice": listing(
            f"<div>{'Our shop has moved. ' * 20}{button('this.parentNode.remove()')}</div>{MORE}"
        ),
        "late": listing(
            "<div class=more id=slot></div>",  # or it would not be rendered
            f"slot.className = ''; setTimeout(() => slot.innerHTML = `{MORE}`, 8000)",
        ),
        "replaced": listing(button("n < 4 && load(); this.replaceWith(this.cloneNode(true))")),
        "disabled": listing(
            button(
                "this.disabled = true;"
                "setTimeout(async () => { await load(); this.disabled = n > 3 }, 3000)"
            )
        ),
        "link": listing("<a class=more href=#x onclick='next(this); return false'>More</a>"),
        "paged": listing(button("next(this); history.pushState(0, '', `/paged/${n}`)")),
        "shadow": listing(
            "<div id=host class=more></div>",
            f"host.className = ''; host.attachShadow({{mode: 'closed'}}).innerHTML = `{MORE}`",
        ),
        "toggles": listing("".join(button(toggle.format(row(n))) + "<p></p>" for n in (1, 2, 3))),
        "redrawn": listing(
            "<div id=faq><p class=more></div>",
            """const isOpen = [true, false, false];
            const draw = () => faq.innerHTML = isOpen.map((is, i) => `<div><b class=more
                onclick="isOpen[${i}] ^= 1; draw()">Q</b> ${is ? `Row ${i + 1}` : ""}</div>`
            ).join("");
            draw()""",
        ),
        "observed": listing(
            button("this.remove(); new IntersectionObserver(() => next(this)).observe(list)") * 3
        ),
        "scrolled": listing(
            button("this.hidden = true; load()") + tall,
            """onscroll = () => {
                if (n === 2) load().then(() => document.querySelector(".more").hidden = false) }""",
        ),
    }
    others = {
        "session": listing(button("fetch('/cursor').then(r => r.text()).then(t => t && add(t))")),
        "clock": listing(
            button("fetch('/idle')") + "<p id=time>", "setInterval(() => time.innerText = n++, 90)"
        ),
        "none": listing(""),
    }

    pages = crawl(crawld, site, cases | others)

    assert {name: rows(pages[name]) for name in cases} == dict.fromkeys(cases, WHOLE)
    assert [name for name in pages if pages[name]["truncated"]] == []
    assert "privacy" not in pages["banner"]["text"]
    assert rows(pages["session"]) == list(range(9))
    assert len(site.hits("/idle")) == 1
    assert not pages["none"]["rendered"]


def test_a_click_neither_leaves_the_page_nor_acts(crawld, site):
    site["/second"] = page(text="Linked from the list's second page")
    site["/search"] = row(4)
    elsewhere = "document.body.innerText = 'Another story, told at length. '.repeat(50)"
    strays = {
        "link": "<a class=more href='/away?do=delete'>Go</a>",
        "blank": "<a class=more target=_blank href='/away?do=edit'>Go</a>",
        "get": "<form action=/away><button class=more>Go</button></form>",
        "post": "<form action=/away method=post><button class=more>Go</button></form>",
        "window": "<form action=/away method=post target=_blank><button class=more>Go</form>",
        "script": button("location = '/away'"),
        "empty": button("location = 'about:blank'"),
        "reload": button("location.reload()"),
        "back": button("history.back()"),
        "popup": button("window.open('/away')"),
        "marked": "<a class=more data-method=post href=/away onclick='fetch(href)'>Go</a>",
        "writes": button(
            "fetch('/away?action=delete'); fetch('/away', {method: 'PUT'});"
            "fetch('/away', {method: 'DELETE'});"
            "fetch('/away', {method: 'POST', body: new URLSearchParams('action=delete')})"
        ),
    }
    replacing = {
        "route": button(f"location.hash = '#/story'; {elsewhere}"),
        "path": button(f"history.pushState(0, '', '/story'); {elsewhere}"),
        "wiped": button("document.body.innerText = 'Leaving'; location = '/away'"),
        "next": button(
            "document.querySelector('p').remove();"
            "list.innerHTML = '<li>Row 1 is <a href=/second>on the second page</a>'"
        ),
    }
    reads = button(
        "this.remove(); fetch('/search', {method: 'POST'}).then(r => r.text()).then(add)"
    )
    cases = {"all": listing("".join(strays.values()) + MORE), "reads": listing(reads)}

    pages = crawl(crawld, site, cases | {name: listing(body) for name, body in replacing.items()})

    assert rows(pages["all"]) == WHOLE and rows(pages["reads"]) == [0, 4]
    assert {name: rows(pages[name]) for name in replacing} == {name: [0] for name in replacing}
    assert [name for name in pages if pages[name]["truncated"]] == []
    assert [path for path in site.paths() if path.startswith(("/away", "/story"))] == []
    assert len(site.hits("/all")) == 1 and "second" in pages


def test_a_page_that_is_cut_short_keeps_what_was_loaded_and_says_so(crawld, site):
    site["/robots.txt"] = Reply(body="User-agent: *\nDisallow: /private")
    site["/broken"] = Reply(503)
    cases = {
        "endless": listing(button("load()")),
        "hangs": listing(button("if (n > 2) while (true); load()")),
        "fails": listing(button("n > 2 ? fetch('/broken') : load()")),
        "refused": listing(button("n > 2 ? fetch('/private') : load()")),
    }

    pages = crawl(crawld, site, cases, {"max_requests": 5, "timeout": "8s"})

    assert [rows(pages[name]) for name in cases] == [list(range(6))] + [[0, 1, 2]] * 3
    assert all(record["truncated"] for record in pages.values())


def test_what_is_waited_for_may_be_behind_a_banner(crawld, site):
    banner = "<button id=accept onclick='this.remove(); load()'>OK</button>"

    pages = crawl(crawld, site, {"shop": listing(banner)}, {"wait_for": "li + li"})

    assert rows(pages["shop"]) == [0, 1]


def test_it_is_an_error_in_a_job_that_does_not_render(crawld, site):
    file = crawld.job_file(job(site.url(), render={"click": [".more"]}))

    assert "has no effect until render.when" in crawld("check", file, status=2).stderr


def test_a_click_sends_no_form_asks_no_more_for_nothing_and_reads_no_link_twice(crawld, site):
    link = (
        "<a class=more href=/rows/1 onclick='next(this); this.href = `/rows/${n}`; return false'>"
    )
    framed = "<iframe name=f></iframe><form target=f method=post action=/sent><button class=more>Go"
    cases = {
        "link": listing(f"{link}More</a>"),
        "form": listing(framed),
        "done": listing(button("fetch('/none').then(() => add('There are no more rows.'))")),
    }
    site["/none"] = "-"

    pages = crawl(crawld, site, cases)

    assert rows(pages["link"]) == WHOLE and pages.keys() == cases.keys()
    assert not site.hits("/sent") and len(site.hits("/none")) < 5
    assert not pages["done"]["truncated"]
