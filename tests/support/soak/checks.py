"""How a check of the soak fails."""

SHOWN = 5


class Failed(Exception):
    """Something that crawld promises did not hold."""


def require(condition, message):
    if not condition:
        raise Failed(message)


def require_same(found, expected, what):
    """Compares two sets, and names a few of the differences."""
    missing = sorted(expected - found)
    extra = sorted(found - expected)
    require(not missing, f"{what}: {len(missing)} missing, such as {missing[:SHOWN]}")
    require(not extra, f"{what}: {len(extra)} too many, such as {extra[:SHOWN]}")
