import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.reading import content, read

URL = "http://site.test/d/p"
BOTH = pytest.mark.parametrize("kind", ["markdown", "text"])


def chunks(body, kind="markdown", most=200, **options):
    return json.loads(read(body, kind, chunk_chars=most, part="page", **options).chunks)


def texts(body, kind="markdown", most=200, **options):
    return [chunk["text"] for chunk in chunks(body, kind, most, **options)]


@BOTH
def test_a_section_goes_on_after_a_note_with_a_title(kind):
    body = """<div class=note><h2 id=a>Vacuum</h2><p>One</p>
        <div class=note><h2>Note</h2><p>Aside</p></div><p>Two</p>
        <h3>Freeze</h3><p>Three</p></div>"""

    found = chunks(body, kind)

    assert [chunk["headings"] for chunk in found] == [["Vacuum"], ["Vacuum", "Freeze"]]
    assert found[0]["url"] == f"{URL}#a" and "Aside" in found[0]["text"]


@BOTH
def test_each_section_has_its_headings_and_the_nearest_anchor(kind):
    body = """<p>Lead</p><h1 id="top">Guide</h1>
        <section id="set up"><span id="old"></span><h2>Set <em>up</em></h2><p>One</p>
        <h3>No anchor</h3><p>Two</p></section>
        <h2><a name="use"></a>Use</h2><p>Three</p><a id="end"></a><h2>End</h2>"""

    found = chunks(body, kind)

    assert [(chunk["url"], chunk["headings"]) for chunk in found] == [
        (URL, []),
        (f"{URL}#set%20up", ["Guide", "Set up"]),
        (f"{URL}#set%20up", ["Guide", "Set up", "No anchor"]),
        (f"{URL}#use", ["Guide", "Use"]),
        (f"{URL}#end", ["Guide", "End"]),
    ]
    assert found[3]["text"] == ("## Use\n\nThree" if kind == "markdown" else "Use\nThree")


@BOTH
def test_chunks_leave_the_content_as_it_is(kind):
    body = "<h1>T</h1><table><tr><th>A<th>B<tr><td>1<td>2</table><pre>a\n\nb</pre>"

    assert content(body, kind, chunk_chars=50) == content(body, kind)


@BOTH
def test_code_that_fits_stays_whole_and_its_comments_are_no_headings(kind):
    code = "# a comment\n\n| not | a table |\n" + "x = 1\n" * 20 + "done()"

    found = chunks(f"<h1>T</h1><p>{'word ' * 30}</p><ul><li>Item<pre>{code}</pre></ul>", kind, 300)

    [holder] = [chunk["text"] for chunk in found if "# a comment" in chunk["text"]]
    assert "done()" in holder
    assert {tuple(chunk["headings"]) for chunk in found} == {("T",)}


def test_each_part_of_long_code_has_its_fence():
    lines = [f"print({n})" for n in range(100)]
    code = "\n".join(lines)

    parts = [text.split("\n") for text in texts(f'<pre class="language-py">{code}</pre>')]

    assert {(part[0], part[-1]) for part in parts} == {("```py", "```")}
    assert [line for part in parts for line in part[1:-1]] == lines


@pytest.mark.parametrize(("kind", "header"), [("markdown", 2), ("text", 1)])
def test_a_tables_later_chunks_repeat_its_header(kind, header):
    rows = "".join(f"<tr><td>row {n}<td>value {n}" for n in range(40))
    body = f"<table><tr><th>Name<th>Value{rows}</table>"
    whole = content(body, kind).split("\n")

    parts = [text.split("\n") for text in texts(body, kind)]

    assert len(parts) > 3
    assert all(part[:header] == whole[:header] for part in parts)
    assert [row for part in parts for row in part[header:]] == whole[header:]


@BOTH
@pytest.mark.parametrize("extra", ["", "<pre>a\nb</pre>"])
def test_rows_of_several_blocks_stay_whole_under_their_header(kind, extra):
    rows = "".join(f"<tr><td><p>start{n}</p><td><p>x</p>{extra}<p>end{n}</p>" for n in range(20))

    found = texts(f"<table><tr><td></td><th><p>Header</p>{rows}</table>", kind)

    assert len(found) > 1
    assert all("Header" in text and text.count("start") == text.count("end") for text in found)
    assert sum(text.count("start") for text in found) == 20


def test_a_table_without_a_header_repeats_no_row():
    rows = "".join(f"<tr><td>row {n}.<td>value" for n in range(40))

    assert "".join(texts(f"<table>{rows}</table>")).count("row 0.") == 1


def test_a_signature_stays_with_its_description_and_no_chunk_starts_indented():
    entry = f"<p><code>f(x)</code></p><p>{'Does a thing. ' * 7}</p>"

    found = texts(f"<ul><li><ul><li>{entry * 5}</ul></ul>")

    assert [text.startswith("`f(x)`") for text in found[1:]] == [True] * 4


def test_a_row_that_fits_only_without_its_header_stays_whole():
    row = "long " * 37 + "end"
    body = f"<table><tr><th>Name<th>Value<tr><td>a<td>b<tr><td>c<td>{row}</table>"

    assert f"| c | {row} |" in texts(body)


@BOTH
def test_an_edit_changes_only_its_own_sections_ids(kind):
    def ids(middle):
        words = "<p>Some words that fill the section. </p>" * 12
        body = f"<h2>A</h2>{words}<h2>B</h2>{middle}{words}<h2>C</h2>{words}"
        return {(chunk["headings"][0], chunk["id"]) for chunk in chunks(body, kind)}

    before = ids("")
    after = ids("<p>New</p>")

    assert {section for section, _ in before ^ after} == {"B"}


def test_a_new_anchor_is_a_change():
    def fingerprint(anchor):
        return read(f"<h1 id={anchor}>T</h1><p>Words", chunk_chars=200).fingerprint

    assert fingerprint("a") != fingerprint("b")


def test_plain_text_is_cut_at_paragraphs_and_then_at_sentences():
    text = "Short.\n\n" + "This sentence has six words in. " * 10

    found = texts(text, content_type="text/plain")

    assert found[0] == "Short.\n\n" + ("This sentence has six words in. " * 6).strip()
    assert len(found) == 2


_WORDS = st.lists(st.sampled_from(["alpha", "beta", "x" * 70, "|", "#", "```", "é。"]), max_size=40)
_TAGS = st.sampled_from(
    ["p", "h1", "h3", "pre", "li", "blockquote", "table><tr><th", "tr><td", "td"]
)


@BOTH
@settings(max_examples=200)
@given(st.lists(st.tuples(_TAGS, _WORDS, st.booleans()), max_size=12))
def test_any_page_gives_bounded_chunks_with_distinct_ids_and_no_marks(kind, parts):
    body = "".join(
        f"<{tag}>{' '.join(words)} mark{n}" + (f"</{tag.partition('>')[0]}>" if closed else " ")
        for n, (tag, words, closed) in enumerate(parts)
    )

    found = chunks(body, kind, 100)

    assert all(0 < len(chunk["text"]) <= 100 for chunk in found)
    assert len({chunk["id"] for chunk in found}) == len(found)
    everything = json.dumps(found, ensure_ascii=False)
    assert not any("\ufdd0" <= character <= "\ufdef" for character in everything)
    joined = "".join("".join(chunk["headings"]) + chunk["text"] for chunk in found)
    assert joined.count("alpha") >= content(body, kind, part="page").count("alpha")
