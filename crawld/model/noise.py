"""What may differ between two readings of a page without being a change."""

import re
from collections.abc import Callable
from functools import lru_cache

from crawld.model.url import cleaner
from crawld.model.values import compile_pattern
from crawld.runtime.regex import regex

_URL_WITH_A_QUERY = regex(r"""://[^\s?;"'<>()]{1,2000}+[?;][^\s"'<>()]*""")


@lru_cache(maxsize=64)
def masker(patterns: tuple[str, ...]) -> Callable[[str], str]:
    """A function that takes out of a text what `changes.ignore` matches. `^` and `$` go by line."""
    subs = [compile_pattern(f"(?m){pattern}").sub for pattern in patterns]

    def mask(text: str) -> str:
        for sub in subs:
            text = sub("", text)
        return text

    return mask


def without_parameters(content: str, drop_params: tuple[str, ...]) -> str:
    """Links to other sites keep theirs in the content. It returns the same object if none has."""
    if "?" not in content and ";" not in content:
        return content
    clean = cleaner(drop_params)

    def steady(url: re.Match[str]) -> str:
        head, mark, fragment = url[0].replace("&amp;", "&").partition("#")
        return url[0] if clean(head) == head else clean(head) + mark + fragment

    without = _URL_WITH_A_QUERY.sub(steady, content)
    return content if without == content else without


def squeezed(text: str) -> str:
    return " ".join(text.split())
