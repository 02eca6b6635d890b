"""With only a seed, the search recipe is right on real MediaWiki, WordPress and DokuWiki."""

import re
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.applications import FORMS, DokuWiki, MediaWiki, WordPress, scoring
from tests.support.feeds import held
from tests.support.program import job

COUNT = 12
BESIDES = 18  # requests for robots.txt, sitemaps and listings, of which a larger site has few more


def search(site, **keys):
    changes = {"dedupe": "canonical", "remove_after": 3, **keys.pop("changes", {})}
    recipe = {"outputs": ["changes"], "content": "markdown", "chunks": {"max_chars": 2000}}
    return job(site.seed, **{**recipe, "changes": changes, **keys})


def lines_of(output):
    return {line["url"]: line for line in output.lines("changes.jsonl")}


def age_of(date):
    return datetime.now(UTC) - datetime.fromisoformat(date)


@pytest.mark.parametrize("form", FORMS)
def test_the_feed_has_each_page_whole_and_then_only_what_changed(crawld, application, form):
    product, options = FORMS[form]
    site = application(product, count=COUNT, **options)

    first = crawld.crawl(search(site, outputs=["sqlite"]))

    feed = lines_of(first)
    assert scoring.missed(site, feed) == [] and scoring.junk(site, feed) == []
    assert scoring.facts_lost(site, feed.values()) == []
    assert scoring.menus_kept(site, feed.values()) == {}
    assert len(site.requests()) <= len(feed) + BESIDES
    assert list(first.manifest["counts"]["profiles"]) == [product.NAME]
    assert crawld.json("status", "job")[0]["hints"] == []
    article = site.articles[2]
    line = feed[site.url_of(article)]
    assert line["title"].startswith(article.title) and "[" not in line["title"]
    assert "## See also\n\n- [" in line["markdown"]
    date = line["published_at" if product is WordPress else "modified_at"]
    assert age_of(date) > timedelta(days=7)

    expected = scoring.make_changes(site)
    second = crawld.crawl(search(site, outputs=["sqlite"]))

    assert scoring.compare_lines(site, second.lines("changes.jsonl"), expected) == ([], [])
    assert held(second) == 0
    report = (second.path / "changes.html").read_text()
    kinds = [kind for kind in re.findall('<article class="(.*)"', report) if kind != "changed"]
    assert kinds == ["added", *["moved"] * (len(expected) == 8), "removed"]
    assert "The same edit on 3 pages" in report and "<del>30</del> <ins>10</ins>" in report
    assert "has been open again" in report and "(gone)" in report


def test_the_rest_of_a_long_category_is_read_though_it_lies_outside_the_seeds_folder(
    crawld, application
):
    site = application(MediaWiki, count=COUNT, pretty=True)
    with (site.data / "LocalSettings.php").open("a") as settings:
        settings.write("$wgCategoryPagingLimit = 5;\n")
    site.write(site.HOME, "See [[:Category:Places]].")
    for article in site.articles:
        site.write(article.title, f"{article.says('paragraph')} [[Category:Places]]")

    feed = lines_of(crawld.crawl(search(site)))

    assert scoring.missed(site, feed, "article") == [] and scoring.junk(site, feed) == []


def test_a_mediawikis_translations_and_a_category_with_a_text_of_its_own_are_read(
    crawld, application
):
    site = application(MediaWiki, count=COUNT)
    site.write(site.HOME, "[[Special:MyLanguage/Saving as .png]] [[:Category:Places]]")
    site.write("Saving as .png", "Choose the format. [[Category:Places]]")
    site.write("Category:Places", " ".join(site.articles[0].paragraphs))

    titles = {line["title"] for line in lines_of(crawld.crawl(search(site))).values()}

    assert {"Saving as .png", "Category:Places"} <= titles


def test_a_wordpress_page_that_nothing_links_to_is_found_unless_the_job_wants_no_sitemap(
    crawld, application
):
    site = application(WordPress, count=COUNT, theme="twentytwentyone")
    unlinked = site.url_of(site.add(17))  # which is a page, and so in no list of posts

    assert unlinked not in lines_of(crawld.crawl(search(site, name="without", sitemaps=False)))
    assert unlinked in lines_of(crawld.crawl(search(site)))


def test_a_dokuwiki_page_that_says_noindex_after_an_edit_stays_as_it_was(crawld, application):
    site = application(DokuWiki, count=COUNT)
    obeying = search(site, changes={"remove_after": 1})
    ignoring = search(site, name="ignoring", changes={"noindex": "ignore"})
    crawld.crawl(obeying, ignoring)
    site.now = lambda: int(time.time())
    url = site.url_of(site.edit(site.articles[2]))
    site.write(site.HOME, "====== Gazetteer ======\n\nAll the [[waterways:aldermoor_lock|places]].")

    output = crawld.crawl(obeying, ignoring)

    assert lines_of(output) == {} and held(output) == 0
    [hint] = crawld.json("status", "job")[0]["hints"]
    assert "just been edited" in hint and "`changes.noindex: ignore`" in hint
    line = lines_of(crawld.output("ignoring", 2))[url]
    assert line["change"] == "changed" and "valid for 10 days" in line["markdown"]


def test_a_feed_that_was_made_without_a_profile_loses_its_junk_and_no_page(crawld, application):
    site = application(DokuWiki, count=COUNT)
    before = lines_of(crawld.crawl(search(site, profile="none")))
    junk = scoring.junk(site, before)
    assert junk and scoring.missed(site, before) == []

    after = lines_of(crawld.crawl(search(site, changes={"max_removed": "100%"})))

    assert sorted(url for url in after if after[url]["change"] == "removed") == sorted(junk)
