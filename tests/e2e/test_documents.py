"""PDFs, office files and plain text in a crawl, and the warning for those that have no text."""

import json
import random

from tests.support import generated
from tests.support.documents import (
    DOCX_TYPE,
    OCTETS,
    archive,
    docx,
    paragraph,
    pdf,
    understated,
    xlsx,
)
from tests.support.living import conditional
from tests.support.program import job, wait_until
from tests.support.site import Reply, page


def file(body, content_type=OCTETS, status=200, **headers):
    return Reply(status, body, {"Content-Type": content_type, **headers})


def serve(site, files):
    """With a home page that links to each. They answer conditional requests."""
    site["/"] = page(*files, text="Files")
    site.default = conditional(lambda hit: files.get(hit.path, Reply(404)))


def test_documents_are_read_by_their_bytes(crawld, site):
    photo = {"word/media/photo.jpg": random.Random(0).randbytes(11_000_000)}
    files = {
        "/pdf": file(pdf("Words")),
        "/docx": file(docx(paragraph("Words")), DOCX_TYPE),
        "/xlsx": file(xlsx([["Words"]]), "application/zip"),
        "/large": file(docx(paragraph("Words"), parts=photo)),
        "/untyped": file("Words", None),
        "/zip": file(archive({"a.txt": "Words"})),
        "/broken.pdf": file(pdf("Words")[:60]),
        "/broken.docx": file(docx(paragraph("Words"))[:-30]),
    }
    serve(site, files)

    pages = crawld.crawl(job(site.url(), fetch={"max_size": "20MB"})).pages

    read = {path: (pages[path]["text"], pages[path]["error"]) for path in files}
    assert read == dict.fromkeys(files, ("Words", None)) | {
        "/zip": (None, None),
        "/broken.pdf": (None, "parse"),
        "/broken.docx": (None, "parse"),
    }
    assert not any(record["truncated"] or record["warning"] for record in pages.values())


def test_a_document_that_cannot_be_read_is_counted_in_the_summary_and_the_manifest(crawld, site):
    serve(site, {"/good.pdf": file(pdf("Words")), "/bad.pdf": file(pdf("Words")[:60])})

    summary = crawld("run", crawld.job_file(job(site.url()))).stdout

    assert "errors   1 parse" in summary
    manifest = json.loads((crawld.out / "job/latest/manifest.json").read_text())
    assert manifest["counts"]["errors"] == {"parse": 1}


def test_zip_bombs_fail_alone(crawld, site):
    bomb = docx(paragraph("x") * 3_000_000)
    files = {f"/{kind}": file(report()) for kind, report in generated.REPORTS.items()}
    bombs = {"/bomb": file(bomb), "/liar": file(understated(bomb, "word/document.xml"))}
    serve(site, bombs | files)

    pages = crawld.crawl(job(site.url())).pages

    assert [pages[path]["error"] for path in bombs] == ["parse", "parse"]
    assert all(generated.PROSE in pages[path]["text"] for path in files)


def test_a_document_is_revalidated_and_changes_only_with_its_words(crawld, site):
    files = {path: file(docx(paragraph("Words"))) for path in ("/same", "/saved", "/edited")}
    serve(site, files)
    feed = job(site.url(), outputs=["jsonl", "changes"])
    crawld.crawl(feed)
    files["/saved"] = file(docx(paragraph("Words"), parts={"docProps/app.xml": "<Properties/>"}))
    files["/edited"] = file(docx(paragraph("Others")))

    second = crawld.crawl(feed)

    assert "if-none-match" in site.hits("/same")[1].headers
    assert second.pages["/same"]["text"] == "Words"
    [line] = second.lines("changes.jsonl")
    assert (line["change"], line["url"], line["text"]) == ("changed", site.url("/edited"), "Others")


def test_empty_pages_and_documents_are_marked_and_counted_also_after_a_304(crawld, site):
    empty = {"/scan": file(pdf()), "/docx": file(docx("")), "/txt": file(" \n", "text/plain")}
    empty["/app"] = file("<div id=root></div><script>start()</script>", "text/html")
    others = {
        "/words": file(pdf("Words")),
        "/gone": file("", "text/html", 404),
        "/moved": file("", "text/plain", 302, Location="/words"),
        "/image": file(b"\x89PNG\r\n", "image/png"),
        "/style": file("", "text/css"),
        "/script": file("", "text/javascript"),
    }
    serve(site, empty | others)
    crawld.serve().drop(job(site.url(), outputs=["jsonl", "changes"]))
    first = crawld.wait_for()
    crawld("trigger", "job")
    second = crawld.wait_for(run=2)

    assert "if-none-match" in site.hits("/scan")[1].headers
    for run in (first, second):
        warnings = {path: record["warning"] for path, record in run.pages.items()}
        assert warnings == dict.fromkeys(empty, "empty") | dict.fromkeys(["/", *others])
        assert run.manifest["counts"]["warnings"] == {"empty": 4}
    marked = {line["url"] for line in first.lines("changes.jsonl") if line["warning"] == "empty"}
    assert marked == set(map(site.url, empty))
    assert crawld.status()["warnings"] == {"empty": 4}
    labels = {"job_name": "job", "warning": "empty"}
    wait_until(lambda: crawld.metric("crawld_page_warnings_total", **labels) == 8)


def test_a_summary_gives_advice_only_if_many_pages_are_empty(crawld, site):
    files = {f"/{number}": file("Words", "text/plain") for number in range(8)}
    files["/0"] = file(pdf())
    serve(site, files)
    path = crawld.job_file(job(site.url()))

    few = crawld("run", path).stdout
    files["/1"] = file(pdf())
    many = crawld("run", path).stdout

    assert "warnings 1 empty" in few
    assert "no text" not in few
    assert "no text was found in 2 pages" in many
    assert "crawld preview" in many


def test_preview_shows_the_warning(crawld, site):
    site["/scan"] = file(pdf())
    path = crawld.job_file(job(site.url()))

    shown = crawld("preview", path, site.url("/scan"))

    assert "warning: empty" in shown.stdout
    assert "OCR" in shown.stderr
    assert crawld.json("preview", path, site.url("/scan"))["record"]["warning"] == "empty"
