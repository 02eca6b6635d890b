"""What a query finds, and in what order."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawld.model.errors import Invalid
from crawld.search import candidates
from tests.support.indexed import line, removal

PAGES = {
    "/split": "`os.path.splitext(path)` parts a name from its ending.",
    "/paths": "The path of an os is no concern of splitext.",
    "/cpp": "Extensions can be written in C++17.",
    "/c": "Extensions can be written in C, and in C#.",
    "/french": "Le café de l'hôtel à Tromsø, Straße 3.",
    "/decomposed": "Cre\u0300me bru\u0302le\u0301e, \ufb01nely done",
    "/russian": "Настройки сервера ещё не готовы.",
    "/greek": "Η ΟΔΟΣ είναι κλειστή.",
    "/japanese": "東京タワーのバーチャルホストを設定します。",
    "/kyoto": "京都の東にある猫の寺です。",
    "/korean": "서울에서 만나요",
    "/hindi": "यह किताब अच्छी है",
    "/thai": "ยินดีต้อนรับสู่กรุงเทพ",
    "/json": "The operator `->>` gives text, and `%` a rest.",
    "/camel": "A RewriteRule maps addresses.",
    "/link": "See [the guide](http://site.test/hidden_(word)) and max\\_size.",
    "/hamlet": "To be or not to be.",
}


@pytest.fixture
def site(indexed):
    indexed.run(*(line(path, text) for path, text in PAGES.items()))
    return indexed


@pytest.mark.parametrize(
    ("query", "paths"),
    [
        ("os.path.splitext", ["/split", "/paths"]),
        ('"os.path.splitext"', ["/split"]),
        ("C++", ["/cpp"]),
        ("c#", ["/c"]),
        ("C", ["/c"]),
        ('What does the "operator give?', ["/json"]),
        ("“written in C++” extension", ["/cpp"]),
        ('"extensions written"', []),
        ("CAFE hotel", ["/french"]),
        ("tromso", ["/french"]),
        ("strasse", ["/french"]),
        ('"crème brûlée finely"', ["/decomposed"]),
        ("настройка", ["/russian"]),
        ("ЕЩЕ", ["/russian"]),
        ("οδός", ["/greek"]),
        ("東京", ["/japanese"]),
        ("猫", ["/kyoto"]),
        ("ホストの設定は?", ["/japanese"]),
        ("ﾊﾞｰﾁｬﾙ", ["/japanese"]),
        ("서울", ["/korean"]),
        ("किताब", ["/hindi"]),
        ("กรุงเทพ", ["/thai"]),
        ("->>", ["/json"]),
        ("%", ["/json"]),
        ("rewrite rules", ["/camel"]),
        ("rewriterule", ["/camel"]),
        ("max_size", ["/link"]),
        ("hidden", []),
        ('"to be or not"', ["/hamlet"]),
        ("title:guide NEAR(x y) *", ["/link"]),
        ("", []),
    ],
)
def test_a_query_finds_its_pages_and_marks_its_words(site, query, paths):
    assert site.paths(query) == paths
    assert all("[[" in hit.snippet for hit in site.hits(query))


@settings(max_examples=150)
@given(st.text(st.characters() | st.sampled_from("\"'`*+#()-:^{} \0\ud800\u0301\xad\ufdfa東ａ½")))
def test_any_text_is_a_query(site, query):
    scores = [hit.score for hit in site.hits(query)]

    assert scores == sorted(scores, reverse=True)


def test_a_query_past_the_limit_is_refused(site):
    with pytest.raises(Invalid, match="more than 2,000 characters"):
        site.hits("word " * 500)


def test_the_snippet_is_where_the_words_stand_together(indexed):
    filler = "Nothing is said here. " * 30
    indexed.run(
        line("/", f"## Tea\n\nGreen leaves. {filler}Green teas are steeped briefly. {filler}")
    )

    [hit] = indexed.hits("How do I steep green tea?")

    assert "here. [[Green teas]] are [[steeped]] briefly." in hit.snippet
    assert hit.snippet.startswith("… ") and hit.snippet.endswith(" …") and len(hit.snippet) < 280


def test_a_definition_comes_before_mentions_and_lists_of_links(indexed):
    prose = "It is read when the server starts, and applies to all of its sessions from then on."
    indexed.run(
        line("/list", "- [max_age](http://site.test/a)\n- [max_age again](http://site.test/b)"),
        line("/mention", f"Raise `max_age` when `max_age` is too low. {prose}"),
        line("/keys", prose, f"`max_age` (integer)\n\nHow old a page may be. {prose}"),
    )

    assert indexed.paths("max_age") == ["/keys", "/mention", "/list"]


def test_one_page_does_not_take_all_the_first_places(indexed):
    indexed.run(line("/long", *(f"Tea {n}" for n in range(9))), line("/short", "Tea too"))

    assert indexed.paths("tea", 2) == ["/long", "/short"]


def test_a_page_without_text_is_found_by_its_title(indexed):
    indexed.run(line("/scan.pdf", title="Annual report"))

    assert indexed.paths("report") == ["/scan.pdf"]


@pytest.mark.parametrize("query", ["zebra tea cup", "tea cup pot", "kettle", '"tea cup" pot'])
def test_the_best_chunk_is_found_where_there_are_too_many_to_score(indexed, monkeypatch, query):
    monkeypatch.setattr(candidates, "MOST_SCORED", 20)
    common = ["tea kettle", "cup kettle", "pot kettle", "so on", "so forth", "and more", "or less"]
    best = line("/best", "zebra tea cup pot kettle", title="Kettle")
    indexed.run(best, *(line(f"/{n}", common[n % 7]) for n in range(700)))

    assert indexed.paths(query)[0] == "/best"


def test_after_any_edits_the_index_has_just_the_current_words(indexed):
    chance = random.Random(1)
    words = ["alpha", "beta", "gamma", "RewriteRule", "東京"]
    pages = {}
    for _ in range(25):
        path = f"/{chance.randrange(4)}"
        texts = chance.choices(words, k=chance.randrange(5))
        pages[path] = line(path, *texts, title=chance.choice([None, "alpha"])) if texts else None
        indexed.run(pages[path] or removal(path))

        for word in words:
            having = [
                path
                for path, page in pages.items()
                for chunk in (page["chunks"] if page else ())
                if word in (chunk["text"], page["title"])
            ]
            assert sorted(indexed.paths(word, 50)) == sorted(having)
            sql = "SELECT COUNT(*) FROM words WHERE words MATCH ?"
            spelt = '"東 京"' if word == "東京" else word
            assert indexed.db.execute(sql, [spelt]).fetchone() == (len(having),)


def test_an_edit_rewrites_only_its_own_chunk(indexed):
    indexed.run(line("/", "one", "two", "three"))
    indexed.run(line("/", "zero", "one", "three"))

    rows = indexed.db.execute("SELECT id, text FROM chunks ORDER BY place").fetchall()
    assert rows == [(4, "zero"), (1, "one"), (3, "three")]
