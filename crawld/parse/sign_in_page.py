"""Tells a page that only asks its visitor to sign in from one that also has a box for that."""

import re
from collections.abc import Container
from itertools import takewhile

from turbohtml import Document as Tree
from turbohtml import Element, Node

from crawld.model.noise import squeezed
from crawld.model.walls import is_sign_in_url
from crawld.parse.tags import MAIN, heading_before, texts_in
from crawld.parse.visible import HIDING_STYLE
from crawld.runtime.regex import regex

# Characters of text in the page's main part, besides its forms.
MOST_IF_IT_SAYS_SO = 800
MOST_WITHOUT_PASSWORD = 300
MOST_OTHERWISE = 100
LEAST_WITHOUT_HEADING = 200  # of an article that stands beside a box for signing in

PARAGRAPHS_OF_A_WRAPPER = 10  # more than a sidebar or a header has

SIGN_IN = (
    r"(?:(?:log|sign)[- ]?[io]n|anmelden|anmeldung|einloggen|connexion|se connecter"
    r"|iniciar sesi[oó]n|accedi|entrar|inloggen|logga in|zaloguj się|вход|войти"
    r"|登录|登入|ログイン|로그인)"
)
_IS_ITS_NAME = regex(
    rf"(?:\A|[-|·\u2013\u2014] ){SIGN_IN}(?: required)?(?: to .*| ?[-|·\u2013\u2014] .*)?\Z", re.I
)
_SAYS_SO = regex(rf"\b{SIGN_IN}\b|session (?:has )?(?:expired|timed out)", re.I)
_IS_ABOUT_ACCESS = regex(
    r"authori[sz]ed|authenticat|restricted|members only|password|credentials|welcome back", re.I
)
_NAME_FIELD = regex(r"user|e-?mail|identifier|login", re.I)
_SITE_PARTS = (
    "nav,header,footer,aside,dialog,[role=dialog],[role=banner],[role=navigation],[hidden]"
)
_SITE_PART_NAME = regex(r"footer|nav|menu|modal|dropdown|popup|cookie|consent|legal", re.I)
_DOUBTFUL_NAME = regex(r"sidebar|header|widget", re.I)  # wrappers of content have these too
_NOT_PROSE = "label,button,select,script,style,noscript,template"


def asks_to_sign_in(tree: Tree, url: str, title: str | None) -> bool:
    fields = tree.select("input")
    passwords = [field for field in fields if _is_for_a_known_password(field)][:10]
    if not passwords:
        return _asks_without_password(tree, fields, title or "")
    main = _main_of(tree)
    prose = _prose_of(main, MOST_IF_IT_SAYS_SO)
    is_named_so = is_sign_in_url(url) or _is_named_so(tree, title or "")
    central = next((field for field in passwords if _is_central(field, main)), None)
    if not central:
        return is_named_so and len(prose) <= MOST_OTHERWISE
    if any("password" in pre.text for pre in tree.select("pre")):  # it is about such forms
        return False
    if is_named_so or _SAYS_SO.search(title or ""):
        return len(prose) <= MOST_IF_IT_SAYS_SO
    if len(prose) <= MOST_OTHERWISE:
        return True
    says_so = len(prose) <= MOST_IF_IT_SAYS_SO and _SAYS_SO.search(prose) is not None
    return says_so and not _has_article_beside(central, main)


def _has_article_beside(field: Element, main: Element | None) -> bool:
    """Whether only the field's box speaks of signing in, and the rest has a subject of its own."""
    box = _box_of(field, main)
    if not main or not box:
        return False
    prose = _prose_of(main, MOST_IF_IT_SAYS_SO, without={*box, *main.select("a[href]")})
    if _SAYS_SO.search(prose) or _IS_ABOUT_ACCESS.search(prose):
        return False
    has_heading = any(
        box.isdisjoint((each, *each.ancestors)) for each in main.select("h1,h2,h3,article")
    )
    return len(prose) > (MOST_OTHERWISE if has_heading else LEAST_WITHOUT_HEADING)


def _box_of(field: Element, main: Element | None) -> set[Node]:
    """The least part around it that speaks of signing in, with the heading that it stands under."""
    for node in takewhile(lambda each: each != main, field.ancestors):
        if not isinstance(node, Element):
            continue
        heading = heading_before(node)
        if heading and _SAYS_SO.search(heading.text):
            return {heading, node}
        if _SAYS_SO.search(_prose_of(node, MOST_IF_IT_SAYS_SO)):
            return {node}
    return set()


def _asks_without_password(tree: Tree, fields: list[Element], title: str) -> bool:
    """Some sites ask for the name first, hand over by SAML, or only point the way."""
    hands_over = any(field.attr("name") == "SAMLRequest" for field in fields)
    if not hands_over and not _is_named_so(tree, title):
        return False
    main = _main_of(tree)
    asks = any(_is_for_a_name(field) and _is_central(field, main) for field in fields[:50])
    is_plain = hands_over or asks or " required" in title.lower()
    return is_plain and len(_prose_of(main, MOST_WITHOUT_PASSWORD)) <= MOST_WITHOUT_PASSWORD


def _is_named_so(tree: Tree, title: str) -> bool:
    headings = [heading.text.strip() for heading in tree.select("h1")[:1]]
    return any(_IS_ITS_NAME.search(name[:200]) for name in (title, *headings))


def _is_for_a_known_password(field: Element) -> bool:
    """A form that asks for it twice sets a new one."""
    if (field.attr("type") or "").lower() != "password":
        return False
    form = field.closest("form")
    return form is None or len(form.select("input[type=password i]")) == 1


def _is_for_a_name(field: Element) -> bool:
    about = " ".join(field.attr(name) or "" for name in ("type", "name", "autocomplete"))
    return field.attr("type") != "hidden" and _NAME_FIELD.search(about) is not None


def _main_of(tree: Tree) -> Element | None:
    return tree.select_one(MAIN) or tree.select_one("body")


def _is_central(field: Element, main: Element | None) -> bool:
    for node in field.ancestors:
        if node == main:
            return True
        if isinstance(node, Element) and (_is_site_part(node) or _is_hidden_form(node)):
            return False
    return False


def _is_hidden_form(node: Element) -> bool:
    """Discourse has one on every page, for password managers."""
    return node.tag == "form" and HIDING_STYLE.search(node.attr("style") or "") is not None


def _is_site_part(node: Element) -> bool:
    return _is_surely_site_part(node) or _DOUBTFUL_NAME.search(_name_of(node)) is not None


def _is_surely_site_part(node: Element) -> bool:
    return node.matches(_SITE_PARTS) or _SITE_PART_NAME.search(_name_of(node)) is not None


def _name_of(node: Element) -> str:
    return f"{node.attr('id') or ''} {node.attr('class') or ''}"


def _prose_of(main: Element | None, enough: int, without: Container[Node] = ()) -> str:
    """Its text outside menus and controls, read only until it is longer than `enough`."""

    def skips(node: Element) -> bool:
        return node in without or node.matches(_NOT_PROSE) or _is_aside(node)

    prose = ""
    for text in texts_in(main, skips) if main else ():
        prose += f" {squeezed(text.data)}"
        if len(prose) > enough:
            break
    return prose.strip()


def _is_aside(node: Element) -> bool:
    """A wrapper may be named for what it also holds, as in `has-sidebar`."""
    if not _is_site_part(node) or node.select_one("h1,article"):
        return False
    return _is_surely_site_part(node) or len(node.select("p")) < PARAGRAPHS_OF_A_WRAPPER
