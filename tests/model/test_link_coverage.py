import pytest

from crawld.model.link_coverage import LinkCoverage, is_too_little, warnings_of


@pytest.mark.parametrize(
    ("pages", "kept_from", "refused", "is_little"),
    [
        (1, 1, 0, True),
        (9, 9, 0, True),
        (1, 0, 10, True),
        (0, 0, 0, False),
        (1, 0, 1, False),
        (9, 3, 0, False),
        (500, 20_000, 0, False),
    ],
)
def test_a_check_is_too_little_only_beside_what_it_left(pages, kept_from, refused, is_little):
    assert is_too_little(pages, kept_from, refused) == is_little


def test_one_url_is_spoken_of_as_one():
    coverage = LinkCoverage(pages=5, unchecked=1, external=1)

    assert warnings_of("finished", None, {}, coverage) == [
        "1 URL that the pages link to was not checked"
    ]
    assert coverage.about_external("--external").startswith("1 URL on another site was not")
