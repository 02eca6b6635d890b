from tests.support.program import job
from tests.support.site import page


def test_a_job_dropped_in_the_spool_gives_a_record_for_each_page(crawld, site):
    site["/"] = page("/a", "/missing", title="Home", text="Welcome")
    site["/a"] = page("/", title="A")

    crawld.serve().drop(job(site.url()))

    pages = crawld.wait_for().pages
    assert {path: record["status"] for path, record in pages.items()} == {
        "/": 200,
        "/a": 200,
        "/missing": 404,
    }
    assert (pages["/"]["title"], pages["/"]["text"]) == ("Home", "Welcome\nlink link")
    assert sorted(site.paths()) == ["/", "/a", "/missing"]
    assert crawld.stop() == 0
