"""Differences between versions, and what is made of them for a person."""

import random
import subprocess

import pytest

from crawld.history.aligning import aligned
from crawld.history.diffs import Comparer
from crawld.history.file import Version
from tests.support import outside

COMPARER = Comparer((), ("visit",), "markdown")


def edits(old, new):
    return list(COMPARER.edits(Version(content=old), Version(content=new)))


def told(old, new):
    return [(each.reading("old"), each.reading("new")) for each in edits(old, new)]


def pairs_of_lists():
    chance = random.Random(1)
    for _ in range(60):
        kinds = chance.choice([3, 50, 10**6])
        old = [str(chance.randrange(kinds)) for _ in range(chance.choice([0, 1, 20, 600]))]
        new = list(old)
        for _ in range(chance.randrange(12)):
            start, source = (chance.randint(0, len(each)) for each in (new, old))
            new[start : start + chance.randrange(4)] = [*old[source:][:3], "x"][
                chance.randrange(5) :
            ]
        yield old, new


def test_the_stretches_cover_both_sides_by_turns():
    for old, new in pairs_of_lists():
        stretches = aligned(old, new)

        assert [each.is_same for each in stretches] == [not n % 2 for n in range(len(stretches))]
        assert [piece for _, a, b, _, _ in stretches for piece in old[a:b]] == old
        assert [piece for _, _, _, c, d in stretches for piece in new[c:d]] == new
        assert all(old[a:b] == new[c:d] for is_same, a, b, c, d in stretches if is_same)


def test_patch_can_apply_a_unified_diff(tmp_path):
    for old, new in pairs_of_lists():
        texts = ["".join(f"{line}\n" for line in lines) for lines in (old, new)]
        (tmp_path / "page").write_text(texts[0])

        diff = COMPARER.unified("page", *(Version(content=text) for text in texts))

        command = [outside.program("patch"), "--fuzz=0", "page"]
        subprocess.run(command, input=diff.encode(), cwd=tmp_path, check=True, capture_output=True)
        assert (tmp_path / "page").read_text() == texts[1]


@pytest.mark.parametrize("every", [1, 2])
def test_each_row_of_a_long_table_is_compared(every):
    rows = range(6000)
    old = "\n".join(f"| item{n} | 1.{n} |" for n in rows)
    new = "\n".join(f"| item{n} | {1 + (not n % every)}.{n} |" for n in rows)

    came = [text for each in edits(old, new) for kind, text in each.pieces if kind == "new"]

    assert came == [f"2.{n} " for n in rows[::every]]


def test_a_links_target_is_shown_beside_a_word_but_not_its_passing_parameters():
    text = "Pay {} [our bank](http://a.test/{}), see [more](http://b.test/?visit={})"

    assert told(text.format("teh", "a", 1), text.format("the", "b", 2)) == [
        ("Pay teh our bank, see more", "Pay the our bank, see more"),
        ("http://a.test/a", "http://a.test/b"),
    ]
    assert told(text.format("to", "a", 1), text.format("to", "a", 2)) == []


def test_a_short_line_is_placed_by_the_one_above():
    [edit] = edits("## Ferry\n\nOpen", "## Ferry\n\nClosed")

    assert (edit.lead, edit.reading("new")) == ("Ferry /", "Closed")


def test_edits_are_the_same_only_in_the_same_words():
    def gist(text):
        return edits(text.format(30), text.format(10))[0].key

    rule = "Answer within {} days."
    assert gist(f"On dogs. {rule} Woof.") == gist(f"On cats. {rule} Miaow.")
    assert gist(rule) != gist("The highest fine is {} euros.")
