"""Finds the form by which a job logs in, and what a browser sends for it by HTML's rules."""

import copy
import re
from bisect import bisect
from enum import IntEnum

import turbohtml
import webencodings
from turbohtml import Document as Tree
from turbohtml import Element, TokenType

from crawld.model.parsing import Document, Form
from crawld.model.selectors import select
from crawld.parse.decoding import decode
from crawld.parse.links import Links, codec_of
from crawld.parse.sign_in_page import SIGN_IN
from crawld.parse.tags import heading_before
from crawld.runtime.regex import regex

_PASSWORD = "input[type=password i]"
_BUTTON = "input[type=submit i],input[type=image i],button:not([type=button i],[type=reset i])"
_CONTROLS = "input,select,textarea,button"
_SAYS_REFUSED = regex(
    r"(?:wrong|invalid|incorrect|bad) (?:\w+ or )?(?:password|credentials|login)"
    r"|password (?:is |was )?(?:wrong|invalid|incorrect)|(?:login|authentication) failed",
    re.I,
)
_SIGN_IN = regex(SIGN_IN, re.I)
_SIGN_UP = regex(
    r"sign[-_ ]?up|\bjoin\b|regist(?!ered|ry)|(?:create|new)[-_ ]?(?:\w+ ){0,2}account"
    r"|konto erstellen|inscri|créer un compte|crear (?:una )?cuenta|cadastr|zarejestruj|регистр"
    r"|注册|註冊|新規登録|会員登録|가입",
    re.I,
)


class _Purpose(IntEnum):
    """What a form says that it is for. The higher, the likelier that it logs in."""

    SIGN_UP = 0
    NEW_PASSWORD = 1  # some forms that log in say so too, to keep browsers from filling them in
    UNKNOWN = 2
    SIGN_IN = 3


def login_form(tree: Tree, data: bytes, links: Links, document: Document) -> Form | None:
    options = document.options
    forms = _controls_by_form(tree, decode(data, (tree.encoding or "utf-8").lower()))
    if options.form:
        chosen = _selected(forms, select(tree, options.form))
    else:
        chosen = _fittest(forms, set(options.form_fields))
    return None if chosen is None else _submitted(chosen, forms[chosen], links, tree, document.url)


def says_refused(tree: Tree) -> bool:
    body = tree.select_one("body")
    return body is not None and _SAYS_REFUSED.search(body.to_text()[:2000]) is not None


def _selected(forms: dict[Element, list[Element]], nodes: list[Element]) -> Element | None:
    owners = {control: form for form, controls in forms.items() for control in controls}
    found = (owners.get(node) or node.closest("form") or node.select_one("form") for node in nodes)
    return next(filter(None, found), None)


def _fittest(forms: dict[Element, list[Element]], fields: set[str]) -> Element | None:
    purposes = {form: _purpose_of(form, controls, fields) for form, controls in forms.items()}
    least = _Purpose.NEW_PASSWORD
    if any(purpose > least for purpose in purposes.values()):
        least = _Purpose.UNKNOWN

    def fit(form: Element) -> tuple[int, int, int]:
        filled = fields.intersection(_names_of(forms[form]))
        unfilled = set(_names_of(forms[form], ":not([type=hidden i])")) - fields
        return len(filled), purposes[form], -len(unfilled)

    return max((form for form in forms if purposes[form] >= least), key=fit, default=None)


def _purpose_of(form: Element, controls: list[Element], fields: set[str]) -> _Purpose:
    """The first sign that speaks decides. A form without a password is no better than a sign-up."""
    passwords = [each for each in controls if each.matches(f"{_PASSWORD}:not(:disabled)")]
    passwords = passwords or [each for each in controls if each.matches(_PASSWORD)]
    asks_twice = len(passwords) > 1 and any(each.attr("name") not in fields for each in passwords)
    if not passwords or asks_twice:
        return _Purpose.SIGN_UP
    hint = passwords[0].attr("autocomplete") or ""
    if "current-password" in hint:
        return _Purpose.SIGN_IN
    button = _button_of(controls)
    heading = form.select_one("legend,h1,h2,h3,h4") or heading_before(form)
    action = (form.attr("action") or "").partition("?")[0].rstrip("/").rpartition("/")[2]
    names = f"{form.attr('id')} {form.attr('name')}"
    for sign in (_label_of(button), action, names, heading.text if heading else ""):
        if _SIGN_IN.search(sign):
            return _Purpose.SIGN_IN
        if _SIGN_UP.search(sign):
            return _Purpose.SIGN_UP
    return _Purpose.NEW_PASSWORD if "new-password" in hint else _Purpose.UNKNOWN


def _button_of(controls: list[Element]) -> Element | None:
    """Enter presses the first, but one form may serve both to sign up and to sign in."""
    buttons = [each for each in controls if each.matches(_BUTTON)]
    labels = {button: _label_of(button) for button in buttons}
    if buttons and _SIGN_UP.search(labels[buttons[0]]):
        return next((each for each in buttons if _SIGN_IN.search(labels[each])), buttons[0])
    return buttons[0] if buttons else None


def _label_of(button: Element | None) -> str:
    if not button:
        return ""
    return button.text.strip() or button.attr("alt") or button.attr("value") or ""


def _controls_by_form(tree: Tree, source: str) -> dict[Element, list[Element]]:
    """The tree must have positions.

    A form has the controls that stand between its tags in the source, wherever they are in the
    tree: one that is opened inside `table` has no children at all.
    """
    forms: dict[Element, list[Element]] = {form: [] for form in tree.select("form")}
    marks: dict[tuple[int, int], Element | None] = {(0, 0): None}
    for token in turbohtml.tokenize(source):
        if token.type == TokenType.END_TAG and token.tag == "form":
            marks[token.line, token.col] = None
    marks.update((form.position, form) for form in forms if form.position)
    places = sorted(marks)
    by_id = {node.attr("id"): node for node in reversed(tree.select("[id]"))}
    for control in tree.select(_CONTROLS):
        if "form" in control.attrs:
            owner = by_id.get(control.attr("form"))
        else:
            opened = marks[places[bisect(places, control.position or (0, 0)) - 1]]
            owner = opened or control.closest("form")
        if owner in forms:
            forms[owner].append(control)
    return forms


def _submitted(form: Element, controls: list[Element], links: Links, page: Tree, url: str) -> Form:
    """With its button pressed. An empty `action` stands for the page's own URL."""
    button = _button_of(controls)

    def attribute(name: str) -> str:
        """A button's `formaction` and the like outrank the form's own."""
        own = button.attr(f"form{name}") if button else None
        return (form.attr(name) or "" if own is None else own).strip()

    action = attribute("action")
    encoding = _encoding_of(form, page)
    enabled = [each for each in controls if each == button or not each.matches(":disabled")]
    return Form(
        action=(links.absolute(action) or "about:invalid") if action else url,
        method=attribute("method").upper() or "GET",
        enctype=attribute("enctype").lower(),
        values=_values(enabled, button, encoding),
        names=_names_of(controls),
        passwords=_names_of(enabled, _PASSWORD),
        files=_names_of(enabled, "input[type=file i]"),
        encoding=codec_of(encoding),
    )


def _names_of(controls: list[Element], selector: str = "*") -> list[str]:
    names = (control.attr("name") for control in controls if control.matches(selector))
    return list(dict.fromkeys(filter(None, names)))


def _encoding_of(form: Element, page: Tree) -> str:
    labels = (form.attr("accept-charset") or "").replace(",", " ").split()
    known = filter(None, map(webencodings.lookup, [*labels, page.encoding or "utf-8"]))
    name: str = next((encoding.name for encoding in known), "utf-8")
    return "utf-8" if name.startswith("utf") or name == "replacement" else name


def _values(
    controls: list[Element], button: Element | None, encoding: str
) -> list[tuple[str, str]]:
    radios = (each for each in controls if each.matches("[type=radio i][checked]"))
    ticked = {each.attr("name"): each for each in radios}
    values = []
    for control in controls:
        name = control.attr("name") or ""
        if control == button and control.matches("input[type=image i]"):
            values += [(f"{name}.{axis}" if name else axis, "0") for axis in "xy"]
        elif not name or (control.matches("[type=radio i]") and control != ticked.get(name)):
            continue
        elif control == button:
            label = "Submit" if control.tag == "input" else ""
            values.append((name, control.attr("value", label) or ""))
        elif control.matches("input[type=hidden i][name=_charset_ i]"):
            values.append((name, encoding.upper() if encoding == "utf-8" else encoding))
        elif control.matches("input[type=file i]"):
            values.append((name, ""))
        else:  # turbohtml reads only what a form contains
            values += Element("form", None, [copy.deepcopy(control)]).form_data()
    return values
