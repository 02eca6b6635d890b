"""What may differ between two readings of a page without being a change."""

from collections.abc import Callable
from functools import lru_cache

from crawld.model.values import compile_pattern


@lru_cache(maxsize=64)
def masker(patterns: tuple[str, ...]) -> Callable[[str], str]:
    """A function that takes out of a text what `changes.ignore` matches. `^` and `$` go by line."""
    subs = [compile_pattern(f"(?m){pattern}").sub for pattern in patterns]

    def mask(text: str) -> str:
        for sub in subs:
            text = sub("", text)
        return text

    return mask


def squeezed(text: str) -> str:
    return " ".join(text.split())
