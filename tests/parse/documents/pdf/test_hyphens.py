import itertools

import pytest

from crawld.parse.documents.pdf.hyphens import Hyphens


@pytest.mark.parametrize(
    ("lines", "elsewhere", "whole"),
    [
        ("third-\ncountry", "", "third-country"),
        ("reser-\nvoir", "", "reservoir"),
        ("co-\noperate", "we co-operate", "co-operate"),
        ("short-\nage", "a shortage", "shortage"),
        ("water-\nrich", "water is rich", "water-rich"),
        ("Baden-\nWürttemberg", "", "Baden-Württemberg"),
        ("COVID-\n19", "", "COVID-19"),
        ("pre-\nand post-war", "", "pre- and post-war"),
        ("long\xad\nitude", "", "longitude"),
        ("東京\n大学", "", "東京大学"),
        ("this -\nthat", "", "this -\nthat"),
    ],
)
def test_a_hyphen_stays_only_if_it_belongs_to_its_word(lines, elsewhere, whole):
    assert Hyphens([lines, elsewhere]).rejoined(lines) == whole


def test_a_long_text_that_breaks_no_word_keeps_its_hyphens():
    words = " ".join(map("".join, itertools.permutations("abcdef")))

    assert Hyphens([words, "sea-\ngoing"]).rejoined("sea-\ngoing") == "sea-going"
