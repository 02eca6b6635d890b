import codecs
import csv
import subprocess
import tracemalloc

import pytest
from lxml import etree

from crawld.model.parsing import Refs
from crawld.outputs.links import formats
from crawld.outputs.links.findings import REFERRERS_AT_ONCE
from tests.support import outside
from tests.support.links import HOME, answered, judged, lines_of, sharing


def rows_of(findings):
    return list(csv.DictReader(b"".join(formats.as_csv(findings)).decode().splitlines()))


def test_the_lines_and_rows_keep_their_fields_in_order():
    findings = sharing(pages=1, dead_links=1)

    assert b"".join(formats.as_jsonl(findings)) == (
        b'{"url":"https://a.example/dead/0000","state":"broken","status":404,"error":null,'
        b'"cause":"status 404","redirects":[],'
        b'"referrers":[{"url":"https://a.example/000000","text":"text","line":null}],'
        b'"first_seen":"Monday","failures":1}\n'
    )
    assert b"".join(formats.as_csv(findings)) == (
        b"url,state,status,error,cause,redirects,referrer,text,first_seen,failures,line\r\n"
        b'"https://a.example/dead/0000","broken",404,"","status 404","",'
        b'"https://a.example/000000","text","Monday",1,""\r\n'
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


def saved_with(texts, path):
    edges = [(f"{HOME}a;=1+1", "", text) for text in texts]
    refs = Refs(edges, [], list(range(1, len(texts) + 1)))
    path.write_bytes(b"".join(formats.as_csv(judged({HOME: refs}, [answered(edges[0][0], 404)]))))
    return path


FORMULAS = ["a;=5+5", "a,=5+5", "a\t=5+5", 'a";=5+5;"', 'a",=5+5,"b', "=5+5", "-5+5", " =5+5"]
# What the import dialog proposes: comma, semicolon and tab, and UTF-8. It also runs formulas here.
AS_THE_DIALOG = "--infilter=CSV:44/59/9,34,76,1,,0,false,false,false,false,false,0,true"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "texts"),
    [([], FORMULAS), ([AS_THE_DIALOG], [*FORMULAS, "Руководство", "日本語"])],
    ids=["no options", "the dialog's"],
)
def test_libreoffice_shows_each_text_whole_and_computes_none(tmp_path, flags, texts):
    """With no options, version 7.4 reads any file but UTF-16 as Windows-1252."""
    soffice = outside.program("soffice", "libreoffice-calc")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    path = saved_with(texts, tmp_path / "links.csv")

    command = [soffice, profile, "--headless", *flags, "--convert-to", "html", path]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=300)

    rows = etree.parse(tmp_path / "links.html", etree.HTMLParser()).iter("tr")
    header, *table = (["".join(cell.itertext()) for cell in row] for row in rows)
    assert (header[0], len(header)) == ("url", 11)
    assert [(row[0], row[7].removeprefix("'")) for row in table] == [
        (f"{HOME}a;=1+1", text) for text in texts
    ]


def test_only_a_file_that_excel_would_garble_has_a_byte_order_mark(tmp_path):
    assert saved_with(["Guide"], tmp_path / "a.csv").read_bytes().startswith(b"url,")
    path = saved_with(["Guide", "Руководство"], tmp_path / "b.csv")

    assert path.read_bytes().startswith(codecs.BOM_UTF8 + b"url,")
    with open(path, encoding="utf-8-sig", newline="") as file:
        assert [(row["url"][:8], row["text"]) for row in csv.DictReader(file)][1:] == [
            ("https://", "Руководство")
        ]


def test_a_problems_referrers_are_never_all_in_memory():
    findings = sharing(pages=20_000, dead_links=1)

    tracemalloc.start()
    for chunks in (formats.as_jsonl(findings), formats.as_csv(findings), findings.next_history()):
        assert sum(map(len, chunks)) > 900_000
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 500_000
