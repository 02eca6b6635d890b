import pytest

from crawld.model.patterns import any_of


@pytest.mark.parametrize(
    ("patterns", "found"),
    [
        ((), False),
        (("x", "^/a$", "y"), True),
        (("(?i)x", "A"), False),
        (("x|y", "^a"), False),
        ((r"\Qx", r"\Qa\E"), True),
        (("(?P<n>x)", "(?P<n>a)"), True),
    ],
)
def test_patterns_mean_together_what_they_mean_apart(patterns, found):
    assert bool(any_of(patterns)("/a")) == found
