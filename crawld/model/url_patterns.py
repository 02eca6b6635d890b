"""Gives each URL a pattern, which the URLs that one piece of a site's code makes will share.

A pattern is the path with its varying parts abstracted, and the names of the parameters: as in
`/calendar/{n}/{n}`, `/wiki/Special:*` or `/shop/*?page`. A page's variants, which are the page
itself with filters, orders and views in any combination, all have one: `/shop/*?*`.
"""

import re
from functools import lru_cache

from crawld.model.url import target_of
from crawld.runtime.regex import regex

VARIANTS = "?*"
MOST_SEGMENTS = 3
MOST_NAMES = 4
LONGEST_NAME = 40

# Parameters that say where in a list or a calendar a page is, and those that say which page it is.
is_paging = re.compile(
    r"pag(?!e_?id)|offset|start|skip|from\Z|cursor|after|next|\Apg\Z", re.I
).search
is_dating = re.compile(r"date|month|week|year|\A(?:day|y?m|y|t|ts|time)\Z", re.I).search
_NAMES = "id|p|t|title|name|topic|thread|article|product|item|sku|doc|file|path"
is_naming = re.compile(rf"(?:\w+id|{_NAMES})\Z", re.I).match
_IS_NO_FILTER = regex(rf"(?:{_NAMES})(?:_?id)?\Z", re.I)  # as `brand_id` may be

_IS_NUMBER = regex(r"[\d_.-]+")
_IS_WORD = regex(r"(?:[\w.~%-](?!\d{3})){1,60}")
_IS_LANGUAGE = regex(r"[a-z]{2}(?:[-_][a-zA-Z]{2})?")
_NAMESPACE = regex(r"[^:/*\d]{1,40}?(?::|%3A)")
_SUFFIX = regex(r"\.[a-z]{2,5}\Z")
_WILDCARDS = {"**": "[^?]*", "*": "[^/?]*", "{n}": r"[\d_.-]+", "/": "/+"}


def pattern_of(url: str, referrer: str | None = None, referrers_pattern: str | None = None) -> str:
    path, _, query = target_of(url).partition("?")
    if not query:
        return _shape_of(path, False)
    parameters = parameters_of(query)
    shape = _shape_of(path, True)
    if referrer and referrer.partition("?")[0] == url.partition("?")[0]:
        theirs = parameters_of(referrer.partition("?")[2])
        if _is_variant(parameters, theirs, is_variants(referrers_pattern or "")):
            return shape + VARIANTS
    names = [_with_namespace(name, parameters[name]) for name in sorted(parameters)[:MOST_NAMES]]
    return f"{shape}?{'&'.join(names)}"


def is_variants(pattern: str) -> bool:
    return pattern.partition("?")[2] == "*"


def is_plain(pattern: str) -> bool:
    """It has neither parameters nor a wiki's namespace."""
    return not any(sign in pattern for sign in ("?", ":", "%3A"))


def is_a_listing(pattern: str) -> bool:
    """Whether its pages are views of something, rather than things."""
    path, _, names = pattern.partition("?")
    return is_variants(pattern) or "/page/{n}" in path or any(map(is_paging, names.split("&")))


def parameters_of(query: str) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in re.split("[&;]", query.partition("#")[0]) if pair)
    return {name: value for name, _, value in pairs}


def options_in(parameters: dict[str, str]) -> dict[str, str]:
    """Those that say neither where in a list nor when."""
    return {n: value for n, value in parameters.items() if not is_paging(n) and not is_dating(n)}


def regex_of(pattern: str, names: list[str]) -> str:
    """For `scope.exclude`. `names` are the parameters that its variants have been seen to add."""
    path, _, query = pattern.partition("?")
    start = "".join(_WILDCARDS.get(each) or _escaped(each) for each in _pieces(path))
    start = f"//[^/]+{start.removesuffix('/+')}/*"
    if not query:
        return rf"{start}(\?([&;]|=[^&;]*)*)?$"
    if is_variants(pattern):
        return rf"{start}\?(.*[&;])?({'|'.join(map(_escaped, names)) or '[^=]*'})([=&;]|$)"
    name = "|".join(map(_regex_of_parameter, query.split("&")))
    count = query.count("&") + 1
    if count == MOST_NAMES:  # its URLs may have others besides
        return rf"{start}\?((.*[&;])?({name})([&;]|$)){{{count}}}"
    return rf"{start}\?[&;]*(({name})([&;]+|$)){{{count},}}$"


def _regex_of_parameter(parameter: str) -> str:
    name, has_namespace, _ = parameter.partition("=")
    rest = "[^&;]*" if len(name) == LONGEST_NAME else "(=[^&;]*)?"
    return f"{_escaped(parameter[:-1])}[^&;]*" if has_namespace else _escaped(name) + rest


def _is_variant(own: dict[str, str], theirs: dict[str, str], of_a_variant: bool) -> bool:
    """Of a link to its page's own path."""
    options, before = options_in(own), options_in(theirs)
    if not options or (len(options) == 1 and any(map(is_naming, options))):
        return False
    if any(_IS_NO_FILTER.match(name) for name, _ in options.items() - before.items()):
        return False
    if of_a_variant or not before:
        return True
    return options.keys() > before.keys() and options.items() >= before.items()


@lru_cache(maxsize=1024)
def _shape_of(path: str, has_query: bool) -> str:
    segments = [each for each in path.split("/") if each]
    # These name a section.
    kept = 1 + bool(len(segments) > 1 and _IS_LANGUAGE.fullmatch(segments[0]))
    shapes: list[str] = []
    for place, segment in enumerate(segments):
        is_last = place == len(segments) - 1
        suffix = _SUFFIX.search(segment) if is_last else None
        is_a_name = (place < kept and (has_query or not is_last)) or (has_query and suffix)
        if _IS_NUMBER.fullmatch(segment):
            shapes.append("{n}")
        elif (is_a_name or segment == "page") and _IS_WORD.fullmatch(segment):
            shapes.append(segment)
        elif namespace := _NAMESPACE.match(segment):
            return "/".join(["", *shapes, namespace[0] + "**"])
        elif shapes[-1:] in (["*"], ["**"]) or place > kept + MOST_SEGMENTS:
            shapes[-1] = "**" + (suffix[0] if suffix else "")
        else:
            shapes.append("*" + (suffix[0] if suffix else ""))
    return "/" + "/".join(shapes if len(shapes) <= kept + MOST_SEGMENTS else [*shapes[:kept], "**"])


def _with_namespace(name: str, value: str) -> str:
    """A wiki's `title=Special:Search` is another kind of page than its `title=Kestrel`."""
    namespace = _NAMESPACE.match(value) if is_naming(name) else None
    is_whole = len(name) < LONGEST_NAME
    return f"{name}={namespace[0]}*" if namespace and is_whole else name[:LONGEST_NAME]


def _pieces(path: str) -> list[str]:
    return re.split(r"(\*\*?|\{n\}|/)", path)


def _escaped(text: str) -> str:
    return re.sub(r"[^\w/=:%~-]", r"\\\g<0>", text)
