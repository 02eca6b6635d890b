"""Writes out what a browser shows by position alone: powers, indices, formulas and ruby."""

import re

from turbohtml import Element, Text

from crawld.parse.tags import ByTag
from crawld.parse.visible import is_tex
from crawld.runtime.regex import regex

TAGS = ("rt", "rp", "script", "math", "sup", "sub")
FORMULA = "crawld-formula"  # an element that holds TeX

_ORDINAL_ENDINGS = {"st", "nd", "rd", "th", "e", "er", "re", "ème", "o", "a", "tm", "sm"}
_VALUE = regex(r"[-+\u2212(]?[\w.]+(?:\s?[-+\u2212*/,()]\s?[\w.]*)*")
_ONE_TERM = regex(r"[-+\u2212]?\w+|\(.*\)")
_SLASHES = ("/", "\u2044")
_MATHML = {
    "msup": "{}^{}",
    "mover": "{}^{}",
    "msub": "{}_{}",
    "munder": "{}_{}",
    "msubsup": "{}_{}^{}",
    "munderover": "{}_{}^{}",
    "mfrac": "{}/{}",
    "mroot": "{}^(1/{})",
}
_DEEPEST_FORMULA = 50
_DELIMITED_TEX = regex(r"\s*\\[(\[](.*)\\[)\]]\s*", re.S)


def write_out(root: Element, found: ByTag) -> None:
    for node in found["rt"] + found["rp"]:  # they would stand between the characters of a word
        node.extract()
    for script in found["script"]:
        if is_tex(script):
            _replace_script(script)
    for node in root.select(".arithmatex,.math"):  # TeX that a script would have set
        source = _DELIMITED_TEX.fullmatch(node.text)
        if source:
            node.clear()
            node.append(_formula(source[1]))
    for math in found["math"]:
        _replace_math(math)
    for node in found["sup"]:
        _write_raised(node)
    for node in found["sub"]:
        _write_lowered(node)


def _replace_script(script: Element) -> None:
    for node in list(script.previous_siblings)[:3]:
        if isinstance(node, Element) and "MathJax" in (node.attr("class") or ""):
            node.extract()  # a preview of the same formula
    script.replace_with(_formula(script.text))


def _replace_math(math: Element) -> None:
    """KaTeX, MathJax and MediaWiki put a picture of the formula beside its MathML."""
    source = math.select_one('annotation[encoding="application/x-tex"]')
    tex = source.text if source else math.attr("alttext") or _linear(math)
    whole = math.closest(".katex,mjx-container,.mwe-math-element") or math
    if whole.parent:
        whole.replace_with(_formula(tex))


def _formula(tex: str) -> Element:
    return Element(FORMULA, None, [Text(" ".join(tex.split()))])


def _linear(node: Element, depth: int = 0) -> str:
    children = [child for child in node.children if isinstance(child, Element)]
    if node.tag.startswith("annotation"):
        return ""
    if not children or depth > _DEEPEST_FORMULA:
        return node.text.strip()
    parts = [_linear(child, depth + 1) for child in children]
    form = _MATHML.get(node.tag, "")
    if form.count("{}") == len(parts):
        return form.format(*map(_grouped, parts))
    row = "".join(map(_in_a_row, children, parts)) if len(parts) > 1 else parts[0]
    return f"√({row})" if node.tag == "msqrt" else row


def _in_a_row(node: Element, text: str) -> str:
    """A fraction is bracketed, or what follows it would pass for a part of its denominator."""
    return f"({text})" if node.tag == "mfrac" else text


def _write_raised(node: Element) -> None:
    """Footnote marks, numerators, ordinals and trade marks are no powers."""
    text = node.text.strip()
    before = _character_before(node)
    if node.select_one("a") or node.closest("a[href^='#']") or _is_numerator(node):
        if before.isalnum() and text[:1].isalnum():
            node.insert_before(Text(" "))
    elif _VALUE.fullmatch(text) and text.lower() not in _ORDINAL_ENDINGS and before.strip():
        _mark(node, "^")


def _is_numerator(node: Element) -> bool:
    slash = node.next_sibling
    if slash is None or slash.text not in _SLASHES:
        return False
    below = slash.next_sibling
    return isinstance(below, Element) and below.tag == "sub"


def _write_lowered(node: Element) -> None:
    """Digits after a letter need no mark, and H2O can then be searched for."""
    text = node.text.strip()
    before = _character_before(node)
    is_chemical = text.isdigit() and not before.isdigit() and not _is_before_a_digit(node)
    is_index = before.strip() and before not in _SLASHES and _VALUE.fullmatch(text)
    if is_index and not is_chemical and not node.select_one("a"):
        _mark(node, "_")


def _mark(node: Element, sign: str) -> None:
    gap = " " if _is_before_a_digit(node) else ""
    node.text = sign + _grouped(node.text.strip()) + gap


def _is_before_a_digit(node: Element) -> bool:
    after = node.next_sibling
    is_script = isinstance(after, Element) and after.tag in ("sup", "sub")
    return after is not None and not is_script and after.text[:1].isdigit()


def _grouped(text: str) -> str:
    return text if len(text) == 1 or _ONE_TERM.fullmatch(text) else f"({text})"


def _character_before(node: Element) -> str:
    before = node.previous_sibling
    parent = node.parent
    if before is None and isinstance(parent, Element) and parent.tag in ("span", "i", "b"):
        before = parent.previous_sibling
    return before.text[-1:] if before else ""
