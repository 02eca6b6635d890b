"""The selectors of jobs. CSS is turbohtml's, with the selectors that only lexbor knows."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from turbohtml import Document, Element, Node, SelectorSyntaxError, Text, XPath, parse

from crawld.runtime.regex import regex

if TYPE_CHECKING:
    from jsonpath_rfc9535 import JSONPathQuery

XPATH, JSON = "xpath:", "json:"

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = regex(
    rf"""{_STRING} | \\.
    | (?P<contains>:lexbor-contains\(\s*(?P<text>{_STRING}|[^\s)]+)\s*(?P<any_case>i)?\s*\))
    | (?P<blank>:blank\b(?!-))
    | (?P<current>:current\()
    | (?P<column>\|\|)""",
    re.I | re.X,
)

_PIECE = regex(rf"{_STRING}|/\*.*?(?:\*/|\Z)|\\.|.", re.S)

_LITERAL_OR_PREDICATE = regex(r""""[^"]*"|'[^']*'|\[[^\[\]"']*\]""")  # in XPath

Test = Callable[[Element], bool]


def select(root: Node, selector: str) -> list[Element]:
    """The matches below `root`. Raises turbohtml's SelectorSyntaxError."""
    standard, tests = _translate(selector)
    if not tests:
        return _by_index(root, standard) if isinstance(root, Document) else root.select(standard)
    marked = [
        (element, mark)
        for mark, test in tests.items()
        for element in root.iter_elements(include_self=True)
        if test(element)
    ]
    for element, mark in marked:
        element.attrs[mark] = ""
    try:
        return root.select(standard)
    finally:
        for element, mark in marked:
            del element.attrs[mark]


@lru_cache(maxsize=1000)
def xpath(selector: str) -> XPath:
    """Raises ValueError."""
    compiled = XPath(selector.removeprefix(XPATH).strip())
    try:
        compiled(parse("<p>"))  # which finds some unknown prefixes and functions
    except TypeError as error:
        raise ValueError(str(error)) from None
    return compiled


@lru_cache(maxsize=1000)
def gives_prose(selector: str) -> bool:
    """Whether the strings that it finds are a page's text, and not attributes or JSON."""
    path, found = selector, 1
    while found:
        path, found = _LITERAL_OR_PREDICATE.subn("", path)
    return path.startswith(XPATH) and "@" not in path and "attribute::" not in path


@lru_cache(maxsize=1000)
def json_path(selector: str) -> "JSONPathQuery":
    """Raises ValueError."""
    import jsonpath_rfc9535  # slow to load

    try:
        return jsonpath_rfc9535.compile(selector.removeprefix(JSON).strip())
    except jsonpath_rfc9535.JSONPathError as error:
        raise ValueError(str(error)) from None


def _by_index(tree: Document, selector: str) -> list[Element]:
    """A list of selectors walks the whole tree, where each alone is looked up by its tag."""
    if "," not in selector:
        return tree.select(selector)
    found = list(filter(None, map(tree.select, _choices_in(selector))))
    return tree.select(selector) if len(found) > 1 else found[0] if found else []


@lru_cache(maxsize=1000)
def _choices_in(selector: str) -> list[str]:
    choices = [""]
    depth = 0
    for piece in _PIECE.findall(selector):
        depth += (piece in "([") - (piece in ")]")
        if piece == "," and not depth:
            choices.append("")
        else:
            choices[-1] += piece
    try:
        for choice in choices:
            Element("p").select(choice)
    except SelectorSyntaxError:  # CSS forgives stray brackets in `:is()`
        return [selector]
    return choices


@lru_cache(maxsize=1000)
def _translate(selector: str) -> tuple[str, dict[str, Test]]:
    """A standard selector, and the test for each attribute that stands for a pseudo-class in it."""
    tests: dict[str, Test] = {}

    def standard(token: re.Match[str]) -> str:
        mark = f"crawld-{len(tests)}"
        if token["contains"]:
            tests[mark] = partial(_contains, _unquoted(token["text"]), bool(token["any_case"]))
        elif token["blank"]:
            tests[mark] = _is_blank
        elif token["current"]:
            return ":is("
        elif token["column"]:
            return " :not(*) "  # lexbor accepts this combinator, and matches nothing with it
        else:
            return token[0]
        return f"[{mark}]"

    return _TOKEN.sub(standard, selector), tests


def _unquoted(text: str) -> str:
    if text[0] in "\"'":
        text = text[1:-1]
    return re.sub(r"\\(.)", r"\1", text)


def _contains(wanted: str, any_case: bool, element: Element) -> bool:
    """Only its own text counts, not that of the elements in it."""
    texts = [child.data for child in element.children if isinstance(child, Text)]
    if any_case:
        return any(wanted.lower() in text.lower() for text in texts)
    return any(wanted in text for text in texts)


def _is_blank(element: Element) -> bool:
    return not element.select_one("*") and not element.text.strip()
