import json
import socket
import subprocess
import sys

import pytest

from crawld.model.parsing import MAX_PAGE, Context, Document, Options
from crawld.parse.document import parse
from crawld.parse.documents.office import MAX_XML
from tests.support import generated
from tests.support.documents import (
    DOCX_TYPE,
    OCTETS,
    archive,
    docx,
    epub,
    odt,
    older,
    paragraph,
    pptx,
    xlsx,
)

COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504)
WORDS = docx(paragraph("Words"))
PICTURE = """<draw:frame><draw:image xlink:href="http://site.test/c.png"/>
    <svg:title>Chart</svg:title></draw:frame>"""
CELL = "<table:table-cell><text:p>{}</text:p></table:table-cell>"
ROW = f"<table:table-row>{CELL}{CELL}</table:table-row>"
REPORT = odt(f"""
    <text:h text:outline-level="2">Results</text:h>
    <text:p>See <text:a xlink:href="../more">more</text:a> on &lt;b&gt;<text:note text:id="n"
        text:note-class="footnote"><text:note-body><text:p>A note</text:p></text:note-body
        ></text:note></text:p>
    <text:list><text:list-item><text:p>Item</text:p></text:list-item></text:list>
    <text:p>{PICTURE}</text:p>
    <table:table><table:table-header-rows>{ROW.format("a", "b")}</table:table-header-rows>
        {ROW.format(1, 2)}</table:table>""")


def read(data, content_type=OCTETS, cut=False, **options):
    url = "http://site.test/files/report"
    return parse(Document("page", url, content_type, data, None, Options(**options), cut))


def content(data, **keys):
    return json.loads(read(data, **keys).content)


@pytest.mark.parametrize("content_type", [OCTETS, "application/zip", "text/html", "", DOCX_TYPE])
@pytest.mark.parametrize(
    "data",
    [
        docx(paragraph("Grüße 東京"), "Report"),
        pptx("Grüße 東京", "Report"),
        xlsx([["Grüße", "東京"]], "Report"),
        odt("<text:p>Grüße 東京</text:p>", "Report"),
    ],
    ids=["docx", "pptx", "xlsx", "odt"],
)
def test_an_office_file_gives_its_title_and_text_whatever_its_type(data, content_type):
    parsed = read(data, content_type)

    assert (parsed.title, json.loads(parsed.content)) == ("Report", "Grüße 東京")
    assert (parsed.error, parsed.warning, parsed.readable) == (None, None, True)


@pytest.mark.parametrize("kind", generated.REPORTS)
def test_a_generated_file_keeps_its_heading_prose_and_table(kind):
    data = generated.REPORTS[kind]()

    text = content(data).splitlines()
    markdown = content(data, content="markdown")

    assert read(data).title == generated.TITLE
    assert {"Results 1", generated.PROSE, "Region Sales", "North 1250"} <= set(text)
    assert "# Results 1\n" in markdown
    assert "| Region | Sales |\n" in markdown
    assert "| North | 1250 |" in markdown


@pytest.mark.parametrize("kind", generated.REPORTS)
def test_a_generated_file_of_hundreds_of_chapters_is_read_to_its_end(kind):
    parsed = read(generated.REPORTS[kind](chapters=300))

    lines = json.loads(parsed.content).splitlines()
    assert "Results 300" in lines
    assert lines.count("North 1250") == 300
    assert not parsed.partial


@pytest.mark.parametrize("kind", generated.REPORTS)
def test_half_of_a_generated_file_is_an_error(kind):
    data = generated.REPORTS[kind]()

    assert "damaged" in read(data[: len(data) // 2]).error


@pytest.mark.parametrize("suffix", ["doc", "xls", "ppt"])
def test_the_older_formats_are_read_and_a_broken_one_is_an_error(suffix):
    assert content(older(suffix)) == f"Results\n{generated.PROSE}"
    assert read(older(suffix)[:1500], "application/msword").error


@pytest.mark.parametrize("content_type", [OCTETS, "text/rtf", "application/msword"])
def test_rich_text_is_read_whatever_its_type(content_type):
    assert content(rb"{\rtf1\ansi Gr\'fc\'dfe\par}", content_type=content_type) == "Grüße"


def test_an_e_book_gives_its_title_and_text():
    data = epub("<h1>Results</h1><p>Words</p>", "Report")

    assert read(data).title == "Report"
    assert content(data, content="markdown").endswith("# Results\n\nWords")


def test_a_scan_is_empty():
    for data in (generated.scan("PDF"), generated.scan_in_word()):
        parsed = read(data)

        assert (parsed.warning, parsed.error, parsed.content) == ("empty", None, b'""')


def test_text_has_no_marks_of_markdown():
    assert content(REPORT) == "Results\nSee more on <b>[1]\nItem\na b\n1 2\n[1] A note"


def test_markdown_has_the_structure_and_absolute_links():
    lines = content(REPORT, content="markdown").splitlines()

    assert {"## Results", "- Item", "| a | b |", "| 1 | 2 |"} <= set(lines)
    assert "![Chart](http://site.test/c.png)" in lines
    assert lines[2].startswith(r"See [more](http://site.test/more) on \<b")


def test_markdown_can_be_without_links_and_images():
    markdown = content(REPORT, content="markdown", markdown_links=False, markdown_images=False)

    assert "See more on" in markdown
    assert "site.test" not in markdown


def test_selectors_do_not_apply_and_links_are_not_followed():
    parsed = read(REPORT, main="h2", drop=("li",), fields={"heading": "h2"}, assets=True)

    assert parsed.content == read(REPORT).content
    assert (parsed.fields, parsed.links, parsed.assets) == ({}, [], [])


@pytest.mark.parametrize("kind", ["text", "markdown"])
@pytest.mark.parametrize(
    "data", [docx(paragraph(" ")), xlsx([]), odt(f"<text:p>{PICTURE}</text:p>")], ids=range(3)
)
def test_a_file_without_text_is_empty_even_if_its_pictures_have_names(data, kind):
    parsed = read(data, content=kind)

    assert (parsed.warning, parsed.error) == ("empty", None)


@pytest.mark.parametrize("kind", ["text", "markdown", "html", "none"])
def test_the_fingerprint_follows_the_words_and_the_title_and_not_the_bytes(kind):
    def fingerprint(data):
        return read(data, content=kind, fingerprint=True).fingerprint

    saved_again = docx(paragraph("Words"), parts={"docProps/app.xml": "<Properties/>"})

    assert fingerprint(WORDS) == fingerprint(saved_again)
    assert fingerprint(WORDS) != fingerprint(docx(paragraph("Other words")))
    assert fingerprint(WORDS) != fingerprint(docx(paragraph("Words"), "Title"))


def test_a_file_is_not_read_for_a_job_that_wants_no_text():
    assert read(WORDS[:-30], content="html").error is None
    assert content(WORDS, content="none", fingerprint=True) is None


@pytest.mark.parametrize(
    "data",
    [
        archive({"word/notes.txt": "Words"}),
        archive({"notes.txt": "Words"})[:-30],
        archive({"[Content_Types].xml": "<Types/>", "lib/a.dll": ""}),
        COMPOUND_FILE,
    ],
    ids=["zip", "cut zip", "nupkg", "msi"],
)
def test_another_archive_is_an_error_only_under_the_type_of_a_document(data):
    parsed = read(data, "application/zip")

    assert (parsed.error, parsed.warning, parsed.content) == (None, None, b"null")
    assert not parsed.readable
    assert read(data, DOCX_TYPE).error


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (WORDS[:-30], "damaged"),
        (REPORT[:-30], "damaged"),
        (docx("", parts={"word/document.xml": "no XML"}), "malformed"),
        (COMPOUND_FILE + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
        (odt("", encrypted=True), "encrypted"),
    ],
    ids=["cut docx", "cut odt", "bad part", "encrypted docx", "encrypted odt"],
)
def test_a_broken_file_is_an_error_that_names_the_cause(data, cause):
    parsed = read(data)

    assert cause in parsed.error
    assert parsed.warning is None


def test_the_error_of_a_file_that_was_cut_names_the_limit():
    assert "fetch.max_size" in read(WORDS[:200], cut=True).error


def test_broken_properties_cost_only_the_title():
    parsed = read(docx(paragraph("Words"), "<unclosed>"))

    assert (parsed.title, parsed.content) == (None, b'"Words"')


def test_a_zip_bomb_is_refused_without_being_unpacked():
    assert "unpacks to more than" in read(docx(" " * MAX_XML)).error


def test_a_long_file_is_read_up_to_the_limit_and_marked():
    parsed = read(docx(paragraph("x" * (MAX_PAGE // 10)) * 11 + paragraph("late")))

    assert parsed.partial
    assert 0.9 * MAX_PAGE < len(parsed.content) <= MAX_PAGE
    assert b"late" not in parsed.content


def test_nothing_is_sent_to_the_librarys_hosted_service(monkeypatch):
    monkeypatch.delattr(socket, "socket")
    monkeypatch.delattr(socket, "getaddrinfo")
    monkeypatch.delattr("anydoc.to_markdown")
    monkeypatch.delattr("anydoc.to_markdown_bytes")

    assert read(odt(f"<text:p>{PICTURE}</text:p>"), content="markdown").warning == "empty"


def test_a_parser_loads_the_library_only_for_a_document():
    code = "import sys, crawld.parse.__main__; print('anydoc' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"


@pytest.mark.parametrize("kind", generated.OTHER_OPEN_FILES)
def test_open_document_sheets_and_slides_are_read(kind):
    assert content(generated.OTHER_OPEN_FILES[kind]()) == generated.PROSE


def test_a_refresh_header_does_not_cost_a_file_its_text():
    context = Context(refresh="0; url=/thanks", succeeded=True)
    document = Document(
        "page", "http://site.test/a", DOCX_TYPE, WORDS, None, Options(), context=context
    )
    assert json.loads(parse(document).content) == "Words"
