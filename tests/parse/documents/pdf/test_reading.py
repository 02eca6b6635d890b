import json
import random
import socket

import pytest

from tests.support.documents import respelled
from tests.support.drawn import URL, content, field, lines, pdf, prose, raised, read, table, text

RULE = (
    "A complaint must be answered within thirty days of the day on which it has come in, and the "
    "answer must name the office that will hear an appeal against it, with that office's address."
)


def test_headings_paragraphs_and_lists():
    page = [
        text(50, 60, "Complaints", 20, "B"),
        text(50, 100, "1 Deadlines", 14, "B"),
        *prose(50, 120, RULE),
        text(50, 180, "What to send", font="B"),
        *(text(50, 200, "• A letter"), text(70, 212, "• Signed"), text(50, 224, "• A copy")),
        *lines(50, 250, ["3. Post it", "4. Wait"]),
    ]

    assert content(page).split("\n\n") == [
        *("# Complaints", "## 1 Deadlines", RULE, "### What to send"),
        *("- A letter\n  - Signed\n- A copy", "3. Post it\n4. Wait"),
    ]
    assert content(page, kind="text").endswith("A copy\n3. Post it\n4. Wait")


@pytest.mark.parametrize("kind", ["text", "markdown"])
def test_chunks_end_at_paragraphs_and_name_their_page(kind):
    first = [text(50, 160, "Rules", 16, "B"), *prose(50, 190, RULE), *prose(50, 250, RULE.upper())]
    data = pdf(first, [], prose(50, 190, RULE), [text(50, 190, "Fees", 16, "B")], first[1:])

    parsed = read(data, kind, chunk_chars=250)

    chunks = json.loads(parsed.chunks)
    assert [(c["url"], c["headings"], c["text"].splitlines()[-1]) for c in chunks] == [
        (f"{URL}#page=1", ["Rules"], RULE),
        (f"{URL}#page=1", ["Rules"], RULE.upper()),
        (f"{URL}#page=3", ["Rules"], RULE),
        (f"{URL}#page=5", ["Fees"], RULE),
        (f"{URL}#page=5", ["Fees"], RULE.upper()),
    ]
    gap = "\n\n" if kind == "markdown" else "\n"
    assert gap.join(chunk["text"] for chunk in chunks) == json.loads(parsed.content)


def test_a_paragraph_goes_on_past_its_footnote_onto_the_next_page():
    rule = prose(50, 600, RULE, width=50)

    markdown = content([*rule[:2], text(50, 700, "1 By post.", 7)], rule[2:])

    assert markdown == f"{RULE}\n\n1 By post."


def test_a_word_is_whole_across_lines():
    page = lines(50, 100, ["The water for each third-", "country ship is in a reser-", "voir."])

    assert content(page) == "The water for each third-country ship is in a reservoir."


def test_a_raised_mark_is_no_part_of_its_figure():
    page = [
        raised(50, 100, "The census found 83,190,556", "2", " people."),
        raised(50, 130, "That is 10", "6", " more."),
        raised(50, 160, "Each has 40 m", "2", "."),
        raised(50, 700, "", "2", "In 2020."),
    ]

    assert content(page, kind="text").splitlines() == [
        *("The census found 83,190,556[2] people.", "That is 10^6 more.", "Each has 40 m^2."),
        "[2] In 2020.",
    ]


def test_the_values_of_a_form_stand_beside_their_labels():
    labels = ["Name:", "Country:", "Agreed:", "Password:"]
    fields = [
        field(120, 100, "/FT/Tx/V(Ada Byron)"),
        field(120, 130, "/FT/Ch/Ff 131072/Opt[[(se)(Sweden)][(fi)(Finland)]]/V(fi)"),
        field(120, 160, "/FT/Btn/V/Yes/AS/Yes/AP<</N<</Yes<<>>>>>>"),
        field(120, 190, "/FT/Tx/Ff 8192/V(Secret)"),
        field(120, 220, "/FT/Tx/F 2/V(Hidden)"),
    ]
    page = [text(50, 100 + at * 30, label) for at, label in enumerate(labels)]

    found = content(page, kind="text", fields=fields)

    assert found == "Name: Ada Byron\nCountry: Finland\nAgreed: ☑\nPassword:"


def test_a_bad_page_costs_only_itself():
    parsed = read(pdf([text(50, 200, "One.")], None, [text(50, 200, "Three.")]), chunk_chars=200)

    assert (json.loads(parsed.content), parsed.partial) == ("One.\n\nThree.", True)
    assert json.loads(parsed.chunks)[1]["url"] == f"{URL}#page=3"
    assert "none of its pages" in read(pdf(None)).error


def test_the_last_pages_of_a_very_long_file_are_read_as_plain_text(monkeypatch):
    monkeypatch.setattr("crawld.parse.documents.pdf.reading.MAX_LAID_OUT", 100)
    last = [text(50, 190, "Fees", 16, "B"), *lines(50, 210, ["For the reser-", "voir."])]

    parsed = read(pdf(prose(50, 190, RULE), last), chunk_chars=500)

    assert [chunk["text"] for chunk in json.loads(parsed.chunks)] == [
        RULE,
        "Fees For the reservoir.",
    ]
    assert not parsed.partial


def test_a_bad_title_costs_only_itself():
    parsed = read(pdf([text(50, 200, "Words")], title="<FEFFD8000041>"))

    assert (parsed.content, parsed.error) == (b'"Words"', None)


def test_what_looks_like_markup_stays_text():
    page = [text(50, 100, "# comment"), text(50, 140, "<b>a</b> and *b*")]

    assert content(page) == "\\# comment\n\n\\<b>a\\</b> and \\*b\\*"
    assert content(page, kind="text") == "# comment\n<b>a</b> and *b*"


@pytest.mark.parametrize("kind", ["text", "markdown", "html"])
def test_new_line_breaks_are_no_change_but_a_new_word_is(kind):
    def fingerprint(*each):
        return read(pdf(lines(50, 100, each)), kind, fingerprint=True).fingerprint

    before = fingerprint("A sea-going ship needs a reservoir.")

    assert fingerprint("A sea-", "going ship needs a reser-", "voir.") == before
    assert fingerprint("A sea-going ship needs no reservoir.") != before


def test_a_scan_is_not_read_and_nothing_is_fetched(monkeypatch):
    monkeypatch.delattr(socket, "socket")

    parsed = read(pdf(["BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"]))

    assert (parsed.content, parsed.warning) == (b'""', "empty")


@pytest.mark.parametrize("seed", range(30))
def test_no_layout_loses_or_repeats_a_word(seed):
    chance = random.Random(seed)
    words = (f"{chance.choice('wW')}{number}x" for number in range(10_000))
    said = []

    def some(most):
        said.extend(new := [next(words) for _ in range(chance.randint(1, most))])
        return " ".join(new)

    page = []
    for _ in range(chance.randint(1, 12)):
        x, y = chance.randrange(20, 300, 40), chance.randrange(20, 650, 6)
        if chance.random() < 0.6:
            each = [some(4) for _ in range(chance.randint(1, 8))]
            page += lines(x, y, each, chance.choice([8, 10, 12]), chance.choice("RRBM"))
        else:
            rows = [[some(2) for _ in range(3)] for _ in range(chance.randint(1, 5))]
            page += table(y, rows, chance.random() < 0.5, chance.random() < 0.5)

    found = content(page, kind="text")

    assert [word for word in said if found.count(word) != 1] == []


def test_a_heading_is_not_joined_to_the_one_before():
    titles = ["1.1 files of a special kind", "1.2 procfs and sysfs"]
    pages = [[text(50, 200, title, 14), *prose(50, 230, RULE)] for title in titles]

    assert content(*pages) == "\n\n".join(f"# {title}\n\n{RULE}" for title in titles)


def test_japanese_that_runs_downwards_keeps_its_order():
    columns = enumerate(["ABCDEF", "GHI", "JKLMN", "OPQRST"])
    page = [line for at, column in columns for line in lines(300 - at * 15, 200, column, font="M")]
    letters = "春はあけぼの夏は夜秋は夕暮れ冬はつとめて"

    assert json.loads(read(respelled(pdf(page), letters)).content) == letters


def test_a_ligature_that_has_only_its_tex_code_is_spelled_out():
    data = respelled(pdf([text(50, 100, "The Brst oDce has a Cat staA")]), "\x1b\x1c\x1d\x1e")

    assert json.loads(read(data).content) == "The first office has a flat staff"


def test_the_sizes_of_a_cover_leave_levels_for_the_sections():
    cover = [text(50, 100 + at * 80, "Cover", 40 - at * 4) for at in range(6)]
    page = [text(50, 200, "Chapter", 16), text(50, 250, "Section", 13), *prose(50, 280, RULE)]

    assert content(cover, page, page).count("\n##### Chapter\n\n###### Section") == 2
