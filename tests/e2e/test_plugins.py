"""Plug-ins, with the example of the docs."""

import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

from tests.support.program import job, wait_until
from tests.support.site import Reply, page

EXAMPLE = re.search(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/plugins.md").read_text(), re.S
)[1]
UNRULY = """
import os, sys

def helper():
    raise KeyError("no price")

def see(page):
    what = page.url.rpartition("/")[2]
    page.add_item("seen", {what or "home": page.status, "type": page.headers["content-type"]})
    page.follow("/home?action=delete")
    if what == "raises":
        helper()
    while what == "hangs":
        try:
            sum(range(1000))
        except Exception:
            pass
    if what == "eats":
        bytearray(3 * 2**30)
    if what == "exits":
        sys.exit(1)
    if what == "crashes":
        os._exit(1)
    if what == "unwritable":
        page.fields["it"] = object()
"""


def install(crawld, code, function, **settings):
    (crawld.root / "shop.py").write_text(code)
    crawld.configure(plugins={"mine": f"shop.py:{function}"}, **settings)


def test_only_so_many_of_the_fields_that_a_plugin_makes_up_are_counted(crawld, site):
    site["/"] = page()
    install(crawld, "def see(page): page.fields.update({str(n): 1 for n in range(1500)})", "see")

    crawld.crawl(job(site.url(), plugins=["mine"]))

    assert len(crawld.output().manifest["counts"]["fields"]) == 1000


def test_the_example_works_and_an_edit_has_its_pages_read_afresh(crawld, site):
    def listing(name, following):
        state = json.dumps({"products": [{"name": name, "cents": 250}], "next": following})
        reply = Reply(body=f"<p>{name}<script>var state = {state};</script>", headers={"ETag": "1"})
        return lambda hit: Reply(304) if "if-none-match" in hit.headers else reply

    site["/"], site["/?page=2"] = listing("Tea", 2), listing("Cup", None)
    spec = job(site.url(), plugins=["mine"], outputs=["jsonl", "items", "sqlite"])
    install(crawld, EXAMPLE, "prices")
    crawld.admit().serve().put(spec)

    def prices(run):
        rows = crawld.wait_for(run=run).lines("items-prices.jsonl")
        return {row["name"]: row["euros"] for row in rows}

    assert prices(1) == {"Tea": 2.5, "Cup": 2.5}
    assert crawld.output().pages["/"]["fields"] == {"products": 1}
    assert crawld.metric("crawld_items_total", item="prices") == 2
    crawld("trigger", "job")
    assert prices(2) == prices(1) and "if-none-match" in site.log[-1].headers
    install(crawld, EXAMPLE.replace("/ 100", "/ 10").replace("= len(", "= 1 + len("), "prices")
    crawld("reload")
    crawld("trigger", "job")
    assert prices(3) == {"Tea": 25, "Cup": 25}
    assert "fields.products: [-1-] {+2+}" in crawld("diff", "job").stdout
    assert re.search(
        r"name +euros\nTea +25", crawld("preview", crawld.job_file(spec), site.url()).stdout
    )
    install(crawld, "import no_such_module", "prices")
    assert "no_such_module" in crawld("reload", status=2).stderr


def test_a_reload_imports_it_once(crawld):
    imports = crawld.root / "imports"
    install(crawld, f"print('x', file=open({str(imports)!r}, 'a'), flush=True)\nsee = print", "see")
    crawld.serve()
    imports.write_text("")
    crawld("reload")
    assert imports.read_text() == "x\n"


def test_one_that_misbehaves_costs_one_page(crawld, site):
    troubles = ["/raises", "/hangs", "/eats", "/exits", "/crashes", "/unwritable"]
    site["/"], site["/raises"] = page(*troubles), page("/beyond")
    site.default = page(text="Text")
    install(crawld, UNRULY, "see", pools={"parser": {"timeout": 5}})
    crawld.serve().drop(job(site.url(), plugins=["mine"], outputs=["jsonl", "items"]))

    output = crawld.wait_for()

    errors = {path: record["error"] for path, record in output.pages.items()}
    assert errors == {"/": None, "/beyond": None, **dict.fromkeys(troubles, "plugin")}
    table = (output.path / "items-seen.csv").read_text().splitlines()
    assert table[0] == '"home","type","beyond","page_url"' and len(table) == 3
    said = crawld("explain", "job", site.url("/raises")).stdout
    assert re.search(r"KeyError: 'no price'.*shop.py, line 5, in helper; .* in see", said)
    assert re.search(r"took over 2.5s.*in see", crawld("explain", "job", site.url("/hangs")).stdout)


FREEZES = """
import os, signal

def see(page):
    open(f"{os.path.dirname(__file__)}/frozen-{os.getpid()}", "w").close()
    os.kill(os.getppid(), signal.SIGSTOP)
    os.kill(os.getpid(), signal.SIGSTOP)
    page.fields["woke"] = True
"""


def test_a_freeze_does_not_use_up_its_time(crawld, site):
    site["/"] = page(text="Text")
    install(crawld, FREEZES, "see", pools={"parser": {"timeout": 5}})
    crawld.serve().drop(job(site.url(), plugins=["mine"]))
    [frozen] = wait_until(lambda: list(crawld.root.glob("frozen-*")))
    child = int(frozen.name.removeprefix("frozen-"))
    wait_until(lambda: ") T " in Path(f"/proc/{child}/stat").read_text())

    time.sleep(2.6)
    os.kill(child, signal.SIGCONT)
    crawld.daemon.send_signal(signal.SIGCONT)

    record = crawld.wait_for().pages["/"]
    assert (record["error"], record["fields"]) == (None, {"woke": True})


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def see(:", "SyntaxError"),
        ("def see(page): yield", "plain function"),
        ("", "no attribute 'see'"),
        ("import os; os._exit(1)", "ended"),
    ],
)
def test_one_that_cannot_be_imported_is_refused(crawld, site, code, cause):
    install(crawld, code, "see")

    assert re.match(f"plugins.mine: .*{cause}", crawld("check", "--settings", status=2).stderr)
    assert (
        cause in crawld("run", crawld.job_file(job(site.url(), plugins=["mine"])), status=2).stderr
    )


def test_a_job_can_only_name_one(crawld, site):
    for name in ("shop.py:see", "other"):
        spec = job(site.url(), plugins=[name])
        assert "plugins: " in crawld("check", crawld.job_file(spec), status=2).stderr
