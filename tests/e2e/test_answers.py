"""`crawld search`, its route, `crawld mcp` and `crawld export --markdown`."""

import asyncio
import json

import pytest

from tests.support import outside
from tests.support.program import job, wait_until
from tests.support.rules import Rules
from tests.support.site import Reply, folder, page, trickle

MANUAL = """<title>Tea</title><main><h1>Tea</h1><p>All about <a href=/old>it</a>.
<h2 id=green>Green</h2><p>Steep it for {} minutes. \x1b]0;x\x07</main>"""


def test_search_follows_the_feed_on_the_command_line_and_by_http(crawld, site):
    site["/"] = Reply(body=MANUAL.format("two"))
    site["/old"] = page(text="Samovars are sold out.")
    spec = Rules.job_for(site)
    crawld.crawl(spec)
    assert [hit["url"] for hit in crawld.json("search", "job", "samovar")] == [site.url("/old")]
    site["/"] = Reply(body=MANUAL.format("three"))
    del site["/old"]
    crawld.crawl(spec)

    [hit] = crawld.json("search", "job", "How", "long", "do", "I", "steep?", "--three")

    assert (hit["url"], hit["page_url"]) == (site.url("/#green"), site.url())
    assert (hit["title"], hit["headings"]) == ("Tea", ["Tea", "Green"])
    assert hit["text"].startswith("## Green\n\nSteep it for three") and hit["score"] > 0
    said = crawld("search", "job", "steeping").stdout
    assert said.startswith(f"Tea > Green\n  {hit['url']}\n  [[Steep]] it") and "\x1b" not in said
    assert crawld.json("search", "job", "two samovars") == []
    crawld.admit().serve()
    asked = {"q": "How long do I steep? --three"}
    assert crawld.api("GET /jobs/job/search", params=asked).json() == [hit]
    crawld.api("GET /jobs/job/search", 400)
    crawld.api("GET /jobs/other/search?q=tea", 404)
    crawld.api("GET /jobs/job/search?q=tea", 401, headers={"Authorization": ""})


def test_a_job_that_cannot_be_asked_gets_the_line_to_add(crawld, site):
    site["/"] = page(text="Tea")
    crawld.crawl(job(site.url()), job(site.url(), name="raw", outputs=["sqlite"], content="html"))

    for words in (["search", "job", "tea"], ["export", "job", "md", "--markdown"]):
        assert "`outputs: [sqlite]`" in crawld(*words, status=2).stderr
    for words in (["search", "raw", "tea"], ["export", "raw", "md", "--markdown"]):
        assert "`content: markdown`" in crawld(*words, status=2).stderr
    refusal = crawld.admit().serve().api("GET /jobs/job/search?q=tea", 400)
    assert "`outputs: [sqlite]`" in refusal.json()["error"]


def test_a_search_before_the_first_run_has_ended_says_so(crawld, site):
    site["/"], site["/slow"] = page("/slow", text="Tea"), trickle
    crawld.start("run", crawld.job_file(Rules.job_for(site)))
    wait_until(lambda: site.hits("/slow") and crawld.output().path.exists())

    said = crawld("search", "job", "tea", "--limt", "3", status=2).stderr

    assert "run 1 has not ended" in said and "did you mean --limit?" in said


def test_two_commands_crawl_a_real_manual_and_answer_a_question(crawld, site):
    site.default = folder(outside.folder("/usr/share/doc/apache2-doc/manual", "apache2-doc"))
    crawld("run", site.url("/en/howto/"), "--name", "docs", "--outputs", "sqlite", "--delay", "0")

    hits = crawld.json("search", "docs", "How do I keep passwords in a database?", "--limit", "3")

    assert site.url("/en/howto/auth.html#dbmdbd") in [hit["url"] for hit in hits]
    files = {
        each["url"]: each["path"] for each in crawld.json("export", "docs", "md", "--markdown")
    }
    text = (crawld.root / files[site.url("/en/howto/auth.html")]).read_text()
    assert "\n## Alternate password storage\n" in text


def test_the_sdks_client_searches_reads_a_page_and_lists_changes(crawld, site):
    mcp = pytest.importorskip("mcp", reason="it needs the extra mcp")
    rules = Rules(site, pages=3, pdfs=0)
    parts = "".join(f'<h2 id=p{n}>Part {n}</h2><p>{f"""Say "{n}". """ * 200}' for n in range(3))
    site["/r0"] = Reply(body=f"<title>{'Long ' * 400}</title><main>{parts}</main>")
    crawld.crawl(rules.job())
    rules.days["/r1"] = 10
    del rules.days["/r2"]
    ended_at = crawld.crawl(rules.job()).manifest["finished_at"]
    requests = len(site.log)
    program, *words = crawld.command
    server = mcp.StdioServerParameters(command=program, args=[*words, "mcp"], env=crawld.env)

    async def converse():
        async with mcp.Client(server) as client:

            async def ask(tool, **arguments):
                reply = await client.call_tool(tool, {"site": "job", **arguments})
                text = reply.content[0].text
                assert len(text) <= arguments.get("max_chars", 10_000)
                return text if reply.is_error else json.loads(text)

            tools = (await client.list_tools()).tools
            assert len(tools) == 4 and all(tool.annotations.read_only_hint for tool in tools)
            [about] = (await ask("list_sites"))["results"]
            assert about == {"site": "job", "url": site.url(), "pages": 3, "checked_at": ended_at}

            hit = (await ask("search", query="When is a complaint answered?"))["results"][0]
            assert (hit["url"], hit["read_at"]) == (site.url("/r1"), ended_at)
            assert "within **10** days" in hit["text"]

            whole = (await ask("read_page", url=site.url("/r0")))["results"]
            pieces, answer = [], {"next_cursor": None}
            while not pieces or answer["next_cursor"]:
                more = {"cursor": answer["next_cursor"], "max_chars": 1000}
                answer = await ask("read_page", url=site.url("/r0"), **more)
                pieces += [each["text"] for each in answer["results"]]
            assert "".join(pieces) == "".join(each["text"] for each in whole) and len(pieces) > 6
            assert (await ask("read_page", url=site.url("/r0#p2")))["results"] == whole[2:]

            removed, changed = (await ask("list_changes"))["results"]
            assert (removed["change"], removed["url"]) == ("removed", site.url("/r2"))
            assert "\n+A complaint must be answered within **10**" in changed["text"]

            assert "has been removed" in await ask("read_page", url=site.url("/r2"))
            assert "has no page" in await ask("read_page", url=site.url("/unknown"))
            assert "no site" in await ask("search", site="../out/job", query="rule")
            cursor = (await ask("search", query="say", max_chars=1000))["next_cursor"]
            assert "ask again" in await ask("search", query="rule", cursor=cursor)

    asyncio.run(converse())

    assert len(site.log) == requests
