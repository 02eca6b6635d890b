import csv
import tracemalloc

import pytest

from crawld.outputs.links import formats
from crawld.outputs.links.findings import REFERRERS_AT_ONCE
from tests.support.links import HOME, answered, judged, lines_of, sharing


def rows_of(findings):
    return list(csv.DictReader(b"".join(formats.as_csv(findings)).decode().splitlines()))


def test_the_lines_and_rows_keep_their_released_shape():
    findings = sharing(pages=1, dead_links=1)

    assert b"".join(formats.as_jsonl(findings)) == (
        b'{"url":"https://a.example/dead/0000","state":"broken","status":404,"error":null,'
        b'"cause":"status 404","redirects":[],'
        b'"referrers":[{"url":"https://a.example/000000","text":"text","line":null}],'
        b'"first_seen":"Monday","failures":1}\n'
    )
    assert b"".join(formats.as_csv(findings)) == (
        b"url,state,status,error,cause,redirects,referrer,text,first_seen,failures\r\n"
        b"https://a.example/dead/0000,broken,404,,status 404,,"
        b"https://a.example/000000,text,Monday,1\r\n"
    )


@pytest.mark.parametrize("pages", [REFERRERS_AT_ONCE, 2 * REFERRERS_AT_ONCE + 1])
def test_every_referrer_is_listed_and_remembered(pages):
    findings = sharing(pages, dead_links=2)
    urls = [f"{HOME}{number:06}" for number in range(pages)]

    assert [row["referrer"] for row in rows_of(findings)] == 2 * urls
    assert findings.csv_rows == 2 * pages
    next_run = judged({}, [], list(findings.next_history()))
    assert next_run.counts["fixed"] == 2
    for line in lines_of(findings) + lines_of(next_run):
        assert [referrer["url"] for referrer in line["referrers"]] == urls


def test_a_dead_seed_has_a_row_and_no_referrers():
    findings = judged({}, [answered(HOME, 404)])

    assert [line["referrers"] for line in lines_of(findings)] == [[]]
    assert [(row["url"], row["referrer"]) for row in rows_of(findings)] == [(HOME, "")]


def test_a_problems_referrers_are_never_all_in_memory():
    findings = sharing(pages=20_000, dead_links=1)

    tracemalloc.start()
    for chunks in (formats.as_jsonl(findings), formats.as_csv(findings), findings.next_history()):
        assert sum(map(len, chunks)) > 900_000
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 500_000
