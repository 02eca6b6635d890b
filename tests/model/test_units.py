import random

import pytest

from crawld.model.units import parse_count, parse_duration, parse_size

RIGHT = {
    parse_duration: {"30": 30, "30 s": 30, "500ms": 0.5, "1h30m": 5400, "7D": 604800, ".5": 0.5},
    parse_size: {"1024": 1024, "10MB": 10**7, "1.5 GiB": 3 * 2**29, "1,000": 1000},
    parse_count: {"100": 100, "100.0": 100, "100,000": 100_000, "1e3": 1000},
}
WRONG = {
    parse_duration: ["", "-1", "1,5s", "1h30", "1M", "nan", "1e99", "10MB"],
    parse_size: ["", "-1", "1.5", "1.000", "1,5MB", "1e99", "10s"],
    parse_count: ["", "-1", "1.5", "1.000", "1,00", "10k"],
}
PIECES = [*"0123456789.,_ +-eE\n\0²٣İ", "ms", "s", "h", "MB", "KiB", "e99", "9" * 20, "inf"]


@pytest.mark.parametrize("parse", RIGHT)
def test_quantities_are_read_as_written_or_refused(parse):
    assert {text: parse(text) for text in RIGHT[parse]} == RIGHT[parse]
    for text in WRONG[parse]:
        with pytest.raises(ValueError, match=f'^"{text}"'):
            parse(text)


@pytest.mark.parametrize("parse", RIGHT)
def test_any_text_gives_a_bounded_number_or_a_printable_message(parse):
    rng = random.Random(1)
    for _ in range(20_000):
        text = "".join(rng.choices(PIECES, k=rng.randint(1, 6)))
        try:
            value = parse(text)
        except ValueError as error:
            assert str(error).startswith('"') and str(error).isprintable()
        else:
            assert 0 <= value <= 2**62, text
