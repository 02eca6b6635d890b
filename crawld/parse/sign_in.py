"""Tells a page that only asks its visitor to sign in from one that also has a box for that."""

import re

from turbohtml import Document as Tree
from turbohtml import Element, Text

from crawld.model.walls import is_sign_in_url

# Characters of text outside forms, links and menus.
MOST_IF_IT_SAYS_SO = 800
MOST_OTHERWISE = 100

_SAYS_SO = re.compile(
    r"\b(?:(?:log|sign)[- ]?[io]n|authenticat\w+|session (?:has )?(?:expired|timed out)"
    r"|anmeld\w+|einloggen|connexion|se connecter|iniciar sesi[oó]n|accedi|entrar|inloggen"
    r"|logga in|zaloguj|вход|войти)\b|登录|登入|ログイン|로그인",
    re.I,
)
_SITE_PARTS = "nav,header,footer,aside,dialog,[role=dialog],[role=banner],[role=navigation]"
_SITE_PART_NAME = re.compile(r"side|header|footer|nav|menu|modal|dropdown|popup|widget", re.I)
_NOT_PROSE = f"{_SITE_PARTS},a,label,button,select,script,style,noscript,template,title"


def asks_to_sign_in(tree: Tree, url: str, title: str | None) -> bool:
    fields = [field for field in tree.select("input") if _is_for_signing_in(field)]
    if not fields or tree.select_one("pre"):  # a page about such forms has their code too
        return False
    heading = tree.select_one("h1")
    names = f"{title or ''}\n{heading.text if heading else ''}"
    if is_sign_in_url(url) or _SAYS_SO.search(names):
        return _has_little_prose(tree, MOST_IF_IT_SAYS_SO)
    main = tree.select_one("main,[role=main],article")
    passwords = [field for field in fields if _is_password(field)]
    is_central = any(_is_central(field, main) for field in passwords[:10])
    return is_central and _has_little_prose(tree, MOST_OTHERWISE)


def _is_password(field: Element) -> bool:
    return (field.attr("type") or "").lower() == "password"


def _is_for_signing_in(field: Element) -> bool:
    """Some sites ask for the name first, and for the password on a second page."""
    purposes = (field.attr("autocomplete") or "").lower().split()
    if not _is_password(field):
        return "username" in purposes
    form = field.closest("form")
    is_repeated = form is not None and len(form.select("input[type=password i]")) > 1
    return not is_repeated and not field.closest("[hidden]")


def _is_central(field: Element, main: Element | None) -> bool:
    around = [node for node in field.ancestors if isinstance(node, Element)]
    if field.closest(_SITE_PARTS) or (main and main not in around):
        return False
    inner = [node for node in around if node.tag not in ("body", "html")]
    return not any(_SITE_PART_NAME.search(f"{e.attr('id')} {e.attr('class')}") for e in inner)


def _has_little_prose(tree: Tree, most: int) -> bool:
    body = tree.select_one("body")
    size = 0
    for node in body.descendants if body else ():
        words = node.data.strip() if isinstance(node, Text) else ""
        if words and node.parent and not node.parent.closest(_NOT_PROSE):
            size += len(words)
            if size > most:
                return False
    return True
